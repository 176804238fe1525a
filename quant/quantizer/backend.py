"""The way in: from a float model and a config to checked INT8 models, one for each Plan."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from quant.arrays import Feed
from quant.cache import Cache, Entry
from quant.config.schema import Config
from quant.data.dataset import Image
from quant.data.images import read_bgr
from quant.errors import ModelError
from quant.evaluation.detector import in_batches
from quant.evaluation.feeder import Feeder
from quant.evaluation.passes import images_key
from quant.files import sha256
from quant.graph.load import check_model
from quant.graph.prepare import prepare
from quant.quantizer.body import Body, find_body
from quant.quantizer.candidate import Candidate, Quantizer
from quant.quantizer.census import Census, take_census
from quant.quantizer.grids import Calibration
from quant.quantizer.importance import importances
from quant.quantizer.pins import Pins, read_pins
from quant.quantizer.plan import Plan
from quant.quantizer.recipes import first_plan
from quant.quantizer.statistics import Statistics, gather
from quant.quantizer.writer import opset_needed, write_model
from quant.runtime import Session, in_parallel


@dataclass(frozen=True, eq=False)
class Analysis:
    """All that is known before any image is seen."""

    digest: str
    config: Config
    body: Body
    pins: Pins


def analyse(model: bytes, config: Config) -> Analysis:
    qdq = config.model.framework == "onnxrt_qdq"
    prepared = prepare(model, opset_needed(qdq=qdq))
    body = find_body(prepared)
    if not body.learned:
        reasons = "; ".join(f"{names[0]}: {why}" for why, names in take_census(body, Plan(), {}).floats.items())
        raise ModelError(f"The model has no Conv, Gemm or MatMul that can be quantized. {reasons}")
    return Analysis(sha256(model), config, body, read_pins(config.quantization, prepared.origins, body, qdq=qdq))


@dataclass(frozen=True, eq=False)
class Backend:
    """`key` identifies the float model and its statistics. `sample` is the feed on which each result is tried."""

    key: tuple[object, ...]
    quantizer: Quantizer
    pins: Pins
    sample: Feed
    cache: Cache

    @property
    def body(self) -> Body:
        return self.quantizer.body

    def first_plan(self) -> Plan:
        return first_plan(self.body, self.pins, self.quantizer.calibration)

    def census(self, plan: Plan) -> Census:
        return take_census(self.body, plan, self.pins.reasons)

    def candidate(self, plan: Plan) -> Candidate:
        with threadpool_limits(1):  # The order of a sum, and so the model's bytes, must not depend on the cores.
            return self.quantizer.candidate(plan)

    def build(self, plan: Plan) -> bytes:
        """Write the model, and check, load and run it."""

        def compute() -> Entry:
            check_model(model := write_model(self.candidate(plan)))
            Session(model).run(self.sample)
            return {"model": np.frombuffer(model, np.uint8)}

        return self.cache.fetch(("model", self.key, plan.to_json()), compute)["model"].tobytes()


def _feeds(feeder: Feeder, batches: Sequence[Sequence[Image]]) -> Iterable[Feed]:
    return in_parallel(lambda batch: feeder.feed([read_bgr(image) for image in batch])[0], batches)


def calibrate(analysis: Analysis, feeder: Feeder, images: Sequence[Image], cache: Cache) -> Backend:
    body, pins, seed = analysis.body, analysis.pins, analysis.config.tuning.random_seed
    key = (analysis.digest, body.graph.opset, feeder.settings, images_key(images), seed)
    batches = in_batches(images, feeder.batch)
    with threadpool_limits(1):
        entry = cache.fetch(("statistics", key), lambda: gather(body, _feeds(feeder, batches), len(batches), seed))
        statistics = Statistics.from_entry(entry, body)
        unseen = set(body.tensors) - statistics.values.keys()
        empty = {layer.name for layer in body.layers if unseen.intersection((*layer.inputs, layer.output))}
        calibration = Calibration(statistics, importances(body.without(empty), statistics), body.depths_left)
    reasons = {name: f"quantization.{source}" for name, source in pins.reasons.items()}
    reasons |= dict.fromkeys(empty, "its tensors were empty on every calibration image")
    pins = replace(pins, plan=pins.plan.joined(Plan(floats=frozenset(empty))), reasons=reasons)
    return Backend(key, Quantizer(body, calibration), pins, next(iter(_feeds(feeder, batches[:1]))), cache)
