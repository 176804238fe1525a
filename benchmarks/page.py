"""The table and the plot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure
from tools import NAMES, Made

from quant.runtime import cores
from quant.zoo.cpu import this_cpu

START, END = "<!-- measured -->", "<!-- end -->"


@dataclass(frozen=True)
class Row:
    """`tool` is `FP32` where nothing was `made`. `milliseconds` are on one thread and on two."""

    tool: str
    made: Made | None
    ap: float | None
    milliseconds: tuple[float, float]
    bytes: int


Results = dict[str, Sequence[Row]]
"""Each model's rows, FP32's first."""


def _cells(row: Row, fp32: Row, inc: Row | None) -> list[str]:
    lost = "" if row.ap is None or fp32.ap is None or row is fp32 else f"{100 * (fp32.ap - row.ap):z.2f}"
    against = [
        " / ".join(f"{theirs / own:.2f}x" for theirs, own in zip(other.milliseconds, row.milliseconds, strict=True))
        if other and other is not row and row is not fp32
        else ""
        for other in (fp32, inc)
    ]
    effort = f"{row.made.seconds:.0f} s, {row.made.peak_bytes / 2**30:.2f} GiB" if row.made else ""
    ap, latency = "" if row.ap is None else f"{100 * row.ap:.2f}", f"{row.milliseconds[0]:.1f}"
    cells = [NAMES.get(row.tool, row.tool), ap, lost, latency, *against, f"{row.bytes / 1e6:.1f}", effort]
    return [f"**{cell}**" if cell and row.tool == "quant" else cell for cell in cells]


def _table(results: Results) -> str:
    header = ["Model", "Tool", "AP", "Loss", "ms", "Against FP32", f"Against {NAMES['inc']}", "MB", "To make"]
    lines = [header, ["---"] * len(header)]
    for name, rows in results.items():
        inc = next((row for row in rows if row.tool == "inc"), None)
        shown = re.sub(r"[^\w.+-]", " ", name)
        lines += [[f"`{shown}`" if row is rows[0] else "", *_cells(row, rows[0], inc)] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plot(results: Results, path: Path) -> None:
    scored = {name: rows for name, rows in results.items() if rows[0].ap is not None}
    columns = min(3, len(scored))
    figure = Figure((3.6 * columns, 3 * -(-len(scored) // columns) + 0.4), layout="constrained")
    for number, (name, rows) in enumerate(scored.items(), 1):
        axes = figure.add_subplot(-(-len(scored) // columns), columns, number, xlabel="Speed against FP32", ylabel="AP")
        axes.set_title(name, parse_math=False)
        for row, marker in zip(rows, "sDx^o"[: len(rows) - 1] + "*", strict=True):
            speed, label = rows[0].milliseconds[0] / row.milliseconds[0], NAMES.get(row.tool, row.tool)
            axes.scatter(speed, 100 * (row.ap or 0), 180 if marker == "*" else 45, marker=marker, label=label)
        axes.margins(0.12)
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(path, dpi=90)


def write_page(results: Results, page: Path) -> None:
    """Replace what lies between START and END, and keep the rest of the page."""
    cpu, vnni = this_cpu()
    machine = f"{cpu}, {cores()} cores, {'with' if vnni else 'without'} AVX-512 VNNI"
    parts = [f"{machine}. onnxruntime {version('onnxruntime')}. Speeds are on one thread / on two.", _table(results)]
    if any(rows[0].ap is not None for rows in results.values()):
        _plot(results, picture := page.with_suffix(".png"))
        parts.append(f"![Speed against AP]({picture.name})")
    before, _, rest = (page.read_text(encoding="utf-8") if page.exists() else "").partition(START)
    page.write_text("\n\n".join([before + START, *parts, END + (rest.partition(END)[2] or "\n")]), encoding="utf-8")
