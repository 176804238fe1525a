"""Deciding and wording a run's outcome, once for the terminal, the page and the model card."""

from quant.evaluation.bootstrap import Loss
from quant.report.record import Report, Verdict

_FEWEST_IMAGES = 100
"""Below this, the bootstrap itself is unreliable."""


def decide(loss: Loss, allowed: float, *, enforced: bool) -> Verdict:
    if loss.value <= allowed:
        return "met"
    if not enforced:
        return "not_enforced"
    return "within_noise" if loss.interval[0] <= allowed else "missed"


def too_few_images(loss: Loss, allowed: float, images: int) -> bool:
    """Tell whether the data cannot separate a model that loses nothing from one that loses all it may."""
    low, high = loss.interval
    return images < _FEWEST_IMAGES or (low <= allowed < high and high - loss.value > allowed)


def points(fraction: float | None) -> str:
    return "n/a" if fraction is None else f"{100 * fraction:z.2f}"


def slowdown(fp32_milliseconds: float, int8_milliseconds: float) -> list[str]:
    """A sentence if the result is slower than its source, else none."""
    times = f"{int8_milliseconds:.2f} ms against {fp32_milliseconds:.2f} ms"
    return [f"The INT8 model is slower than the FP32 one here: {times}."] * (int8_milliseconds > fp32_milliseconds)


def sentences(report: Report) -> list[str]:
    opening = {
        "met": "Goal met",
        "within_noise": "Over the goal, but by less than the noise",
        "missed": "Goal missed",
        "not_enforced": "Over the goal, which performance_only does not enforce",
    }[report.verdict]
    (low, high), count = report.interval, report.images["report"]
    lines = [
        *slowdown(report.fp32.milliseconds, report.int8.milliseconds),
        f"{opening}: the loss is {points(report.loss)} points of {report.metric} (95% interval {points(low)} to "
        f"{points(high)}) on {count} held-out images, and {points(report.allowed_loss)} are allowed.",
    ]
    if report.too_few_images:
        lines.append(f"{count} images are too few to tell a loss of this size with confidence. More would settle it.")
    return lines


def comparison(report: Report) -> list[tuple[str, str, str]]:
    """Rows of a figure's name, FP32's value and INT8's."""
    both, threads = (report.fp32, report.int8), report.machine.threads
    rows = [(name, *(points(each.figures[name]) for each in both)) for name in report.fp32.figures]
    latency = f"{report.fp32.milliseconds:.2f} ms", f"{report.int8.milliseconds:.2f} ms ({report.speedup:.2f}x)"
    rows.append((f"Latency, {threads} thread{'s' * (threads > 1)}", *latency))
    rows.append(("Size", *(f"{each.bytes / 1e6:.2f} MB" for each in both)))
    return [(name, before, after) for name, before, after in rows]
