"""Calibrate and write, with no labels and no search."""

from dataclasses import dataclass

from quant.evaluation.latency import time_models
from quant.files import MIB, StrPath, as_path, write_atomically
from quant.intake.splits import sample_images
from quant.intake.subject import naming, open_subject
from quant.quantizer.backend import analyse, calibrate
from quant.quantizer.census import Census
from quant.report.folder import claiming

_TIMED_RUNS, _LARGE = 3, 100 * MIB
"""A large model is timed once: its runs are slow, and vary less."""


@dataclass(frozen=True)
class Quantized:
    """The pairs are FP32's and INT8's. The times are rough, and for one thread."""

    census: Census
    bytes: tuple[int, int]
    milliseconds: tuple[float, float]
    notes: tuple[str, ...]


def quantize(input_model: StrPath, config: StrPath | None, data_path: StrPath, output_model: StrPath) -> Quantized:
    """Write the Plan that a search would start from. Its accuracy is not measured."""
    with naming(input_model, config):
        subject, output = open_subject(input_model, config, to_quantize=True), as_path(output_model)
        fp32, settings = subject.detector.model, subject.config
        with claiming(output, subject.files, len(fp32) // 3):
            count = max(settings.quantization.calibration.sampling_size)
            images, feeder = sample_images(data_path, count, settings.tuning.random_seed), subject.feeder()
            backend = calibrate(analyse(fp32, settings), feeder, images, subject.cache)
            plan = backend.first_plan()
            model, census, notes = backend.build(plan), backend.census(plan), (*subject.notes, *backend.pins.notes)
            del backend  # Its weights and statistics make room for the timing.
            runs = _TIMED_RUNS if len(fp32) < _LARGE else 1
            before, after = time_models([fp32, model], threads=1, runs=runs, warmup=1, size=feeder.size)
            write_atomically(output, model)
    return Quantized(census, (len(fp32), len(model)), (before, after), notes)
