"""The four stages in order: preprocess, tune, evaluate, write test sets."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from quant.arrays import Feed
from quant.data.dataset import Image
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
from quant.report.folder import PAGE, REPORT, check_run_folder, claiming, missed_path_of, publishing, run_folder_of
from quant.report.page import SHOWN_SCORE, most_changed, render_page
from quant.report.record import Machine, Measured, Report
from quant.report.verdict import decide, sentences, too_few_images
from quant.runtime import VERSION
from quant.tuning.judge import Judge
from quant.tuning.search import Search, Trial
from quant.version import __version__
from quant.zoo.cpu import this_cpu
from quant.zoo.sets import write_sets

_TEST_SETS = 3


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
            splits = split(data_path, subject.config)
            analysis = analyse(subject.detector.model, subject.config)
            classes = check_and_match(subject, splits.data, splits.search + splits.held_out)
            backend = calibrate(analysis, subject.detector.feeder, splits.calibration, subject.cache)
            search = Search(backend, Judge(subject.detector, splits.search, classes, subject.cache))
            best = search.run()
            judge = Judge(subject.detector, splits.held_out, classes, subject.cache)
            model = backend.build(best.plan)
            found = judge.detect(model, "Running the INT8 model")
            report = _evaluate(subject, splits, backend, search, best, judge, model, found, output)
            output = output.with_name(report.int8.file)
            _publish(subject, judge, splits, model, found, report, output)
    if report.verdict == "missed":
        where = (
            f"{as_path(output_model)} was not written. The best candidate is {output}, with {run_folder_of(output)}."
        )
        raise GoalMissedError("\n".join([*sentences(report), *report.notes, where]))
    return report


def _evaluate(
    subject: Subject,
    splits: Splits,
    backend: Backend,
    search: Search,
    best: Trial,
    judge: Judge,
    model: bytes,
    found: list[Detections],
    output: Path,
) -> Report:
    config, fp32 = subject.config, subject.detector.model
    figures: tuple[dict[str, float | None], dict[str, float | None]]
    if judge.classes is None:
        loss, classes = judge.agreement_loss(model, "Measuring agreement"), []
        figures = {"agreement": 1.0}, {"agreement": 1 - loss.value}
    else:
        score = judge.score(found)
        loss, classes = judge.ap_loss(score), sections.class_changes(splits.data, judge.reference_score, score)
        figures = judge.reference_score.figures, score.figures
    allowed, census, (cpu, vnni) = judge.allowed_loss(), backend.census(best.plan), this_cpu()
    verdict = decide(loss, allowed, enforced=not config.tuning.exit_policy.performance_only)
    sensitivity = sections.sensitivity(search.groups(), best.plan)
    times = time_as_configured([fp32, model], config, subject.detector.feeder.size)
    names = subject.path.name, (missed_path_of(output) if verdict == "missed" else output).name
    before, after = (
        Measured(file=name, sha256=sha256(content), bytes=len(content), milliseconds=time, figures=own)
        for name, content, time, own in zip(names, (fp32, model), times, figures, strict=True)
    )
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
        trials=sections.trials(search.trials, best, backend),
        classes=classes,
        sensitivity=sensitivity,
        learned_layers=census.learned,
        integer_layers=census.integer,
        floats=census.floats,
        notes=[*subject.notes, *backend.pins.notes],
        machine=Machine(cpu=cpu, avx512_vnni=vnni, threads=timing_threads(config), versions=versions),
        config_name=subject.config_name,
        config=sections.settings(config),
        plan=best.plan.to_json(),
    )


def _confident_feeds(subject: Subject, images: Sequence[Image], found: Sequence[Detections]) -> Iterator[Feed]:
    confidence = [each.scores[each.scores > SHOWN_SCORE].sum() + each.scores.max(initial=0) for each in found]
    for position in sorted(range(len(images)), key=lambda i: -confidence[i])[:_TEST_SETS]:
        yield subject.detector.feeder.feed([read_bgr(images[position])])[0]


def _publish(
    subject: Subject, judge: Judge, splits: Splits, model: bytes, found: list[Detections], report: Report, path: Path
) -> None:
    names = {label: category.name for label, category in subject.classes(found[0].class_count).items()}
    names |= {label: splits.data.categories[position].name for label, position in (judge.classes or {}).items()}
    with publishing(path, model) as folder:
        write_sets(folder, model, _confident_feeds(subject, judge.images, found))
        write_synced(folder / PAGE, render_page(report, most_changed(judge.images, judge.reference, found, names)))
        write_synced(folder / REPORT, report.model_dump_json(indent=2).encode() + b"\n")
