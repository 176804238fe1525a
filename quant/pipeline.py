"""The four stages in order: preprocess, tune, evaluate, write test sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from quant.arrays import Feed
from quant.data.images import read_bgr
from quant.detection.decoders import Decoder
from quant.detection.detections import Detections
from quant.errors import GoalMissedError
from quant.evaluation.latency import time_as_configured, timing_threads
from quant.files import StrPath, as_path, check_destination, sha256, write_synced
from quant.intake.sanity import check_and_match
from quant.intake.splits import Splits, split
from quant.intake.subject import Subject, naming, open_subject
from quant.quantizer.backend import Backend, analyse, calibrate
from quant.report import sections
from quant.report.folder import (
    PAGE,
    REPORT,
    TEST_SETS,
    check_run_folder,
    claiming,
    missed_path_of,
    publishing,
    run_folder_of,
)
from quant.report.page import SHOWN_SCORE, most_changed, render_page
from quant.report.record import Machine, Measured, Report
from quant.report.verdict import decide, sentences, too_few_images
from quant.runtime import VERSION
from quant.tuning.judge import Judge
from quant.tuning.search import Search, Trial
from quant.version import __version__
from quant.zoo.cpu import saturates, this_cpu
from quant.zoo.sets import write_sets

_SATURATED = (
    "full_range_weights makes the model VNNI-only, but this CPU has no VNNI: the figures and the test sets are of "
    "saturated outputs. Tune on a CPU with VNNI, or delete quantization.full_range_weights."
)


@dataclass(frozen=True, eq=False)
class _Tuned:
    """What the search leaves for the last two stages. `judge` has the held-out images, and `found` is on those."""

    subject: Subject
    splits: Splits
    backend: Backend
    search: Search
    best: Trial
    model: bytes
    judge: Judge
    found: list[Detections]


def tune(
    input_model: StrPath,
    config: StrPath | None,
    data_path: StrPath,
    output_model: StrPath,
    *,
    decoder: Decoder | None = None,
    scheduler: str | None = None,
) -> Report:
    """Write the fastest INT8 model found that meets the config's goal, and a run folder beside it.

    If the goal is missed, `output_model` stays as it was, and GoalMissedError says where the best candidate is.
    """
    with naming(input_model, config):
        subject, output = open_subject(input_model, config, decoder, scheduler, to_quantize=True), as_path(output_model)
        with claiming(output, subject.files, len(subject.detector.model) // 3):
            for path in (output, missed_path_of(output)):
                check_destination(path, subject.files)
                check_run_folder(path, subject.files)
            tuned = _search(subject, split(data_path, subject.config))
            report = _evaluate(tuned, output)
            _publish(tuned, report, written := output.with_name(report.int8.file))
    if report.verdict == "missed":
        where = f"{output} was not written. The best candidate is {written}, with {run_folder_of(written) / PAGE}."
        raise GoalMissedError("\n".join([*sentences(report), *report.notes, where]))
    return report


def _search(subject: Subject, splits: Splits) -> _Tuned:
    analysis = analyse(subject.detector.model, subject.config)
    classes = check_and_match(subject, splits.data, splits.search + splits.held_out)
    backend = calibrate(analysis, subject.detector.feeder, splits.calibration, subject.cache)
    search = Search(backend, Judge(subject.detector, splits.search, classes, subject.cache))
    best = search.run()
    model, judge = backend.build(best.plan), Judge(subject.detector, splits.held_out, classes, subject.cache)
    return _Tuned(subject, splits, backend, search, best, model, judge, judge.detect(model, "Running the INT8 model"))


def _evaluate(tuned: _Tuned, output: Path) -> Report:
    subject, splits, backend, judge = tuned.subject, tuned.splits, tuned.backend, tuned.judge
    config, fp32, model, plan = subject.config, subject.detector.model, tuned.model, tuned.best.plan
    figures: tuple[dict[str, float | None], dict[str, float | None]]
    if judge.classes is None:
        loss, classes = judge.agreement_loss(model, "Measuring agreement"), []
        figures = {"agreement": 1.0}, {"agreement": 1 - loss.value}
    else:
        score = judge.score(tuned.found)
        loss, classes = judge.ap_loss(score), sections.class_changes(splits.data, judge.reference_score, score)
        figures = judge.reference_score.figures, score.figures
    allowed, census, (cpu, vnni) = judge.allowed_loss(), backend.census(plan), this_cpu()
    verdict = decide(loss, allowed, enforced=not config.tuning.exit_policy.performance_only)
    sensitivity = sections.sensitivity(tuned.search.groups, plan)
    times = time_as_configured([fp32, model], config, subject.detector.feeder.size)
    names = subject.path.name, (missed_path_of(output) if verdict == "missed" else output).name
    before, after = (
        Measured(file=name, sha256=sha256(content), bytes=len(content), milliseconds=time, figures=own)
        for name, content, time, own in zip(names, (fp32, model), times, figures, strict=True)
    )
    notes = [*subject.notes, *backend.pins.notes]
    if config.quantization.full_range_weights and saturates():
        notes.append(_SATURATED)
    versions = {"quant": __version__, "onnxruntime": VERSION} | {n: version(n) for n in ("onnx", "neural-compressor")}
    return Report(
        format=1,
        verdict=verdict,
        metric="agreement" if judge.classes is None else "AP",
        allowed_loss=allowed,
        loss=loss.value,
        interval=loss.interval,
        too_few_images=too_few_images(loss, allowed, len(judge.images)),
        fp32=before,
        int8=after,
        data=splits.data.source.name,
        images={"calibration": len(splits.calibration), "search": len(splits.search), "report": len(judge.images)},
        trials=sections.trials(tuned.search.trials, tuned.best, backend),
        classes=classes,
        sensitivity=sensitivity,
        learned_layers=census.learned,
        integer_layers=census.integer,
        floats=census.floats,
        notes=notes,
        machine=Machine(cpu=cpu, avx512_vnni=vnni, threads=timing_threads(config), versions=versions),
        config_name=subject.config_name,
        config=sections.settings(config),
        plan=plan.to_json(),
    )


def _confident_feeds(tuned: _Tuned) -> Iterator[Feed]:
    confidence = [each.scores[each.scores > SHOWN_SCORE].sum() + each.scores.max(initial=0) for each in tuned.found]
    for position in sorted(range(len(confidence)), key=lambda i: -confidence[i])[:TEST_SETS]:
        yield tuned.subject.detector.feeder.feed([read_bgr(tuned.judge.images[position])])[0]


def _publish(tuned: _Tuned, report: Report, path: Path) -> None:
    judge, found, categories = tuned.judge, tuned.found, tuned.splits.data.categories
    names = {label: category.name for label, category in tuned.subject.classes(found[0].class_count).items()}
    names |= {label: categories[position].name for label, position in (judge.classes or {}).items()}
    page = render_page(report, most_changed(judge.images, judge.reference, found, names))
    with publishing(path, tuned.model) as folder:
        write_sets(folder, tuned.model, _confident_feeds(tuned))
        write_synced(folder / PAGE, page)
        write_synced(folder / REPORT, report.model_dump_json(indent=2).encode() + b"\n")
