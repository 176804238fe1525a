"""report.json. AP, agreement and their losses are fractions. Files are named without their folders."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from quant.errors import QuantError
from quant.files import MIB, read_limited

FORMAT = 1
Verdict = Literal["met", "within_noise", "missed", "not_enforced"]


class Measured(BaseModel):
    """`figures` are COCO's twelve, or only `agreement`. One is None where the data has no such objects."""

    file: str
    sha256: str
    bytes: int
    milliseconds: float
    figures: dict[str, float | None]


class TrialRecord(BaseModel):
    integer_layers: int
    movement: float
    measured_loss: float
    estimated_loss: float
    chosen: bool


class ClassChange(BaseModel):
    name: str
    objects: int
    fp32: float
    int8: float


class Sensitivity(BaseModel):
    """`share` is of the movement that all groups cause under the first Plan."""

    layers: list[str]
    share: float
    treatment: str


class Machine(BaseModel):
    cpu: str
    avx512_vnni: bool
    threads: int
    versions: dict[str, str]


class Report(BaseModel):
    format: Literal[1]
    verdict: Verdict
    metric: Literal["AP", "agreement"]
    allowed_loss: float
    loss: float
    interval: tuple[float, float]
    too_few_images: bool
    fp32: Measured
    int8: Measured
    data: str
    images: dict[Literal["calibration", "search", "report"], int]
    trials: list[TrialRecord]
    classes: list[ClassChange]
    sensitivity: list[Sensitivity]
    learned_layers: int
    integer_layers: int
    floats: dict[str, list[str]]
    notes: list[str]
    machine: Machine
    config_name: str
    config: dict[str, Any]
    plan: dict[str, Any]

    @property
    def speedup(self) -> float:
        return self.fp32.milliseconds / self.int8.milliseconds


def read_report(path: Path) -> Report:
    try:
        return Report.model_validate_json(read_limited(path, 64 * MIB, "a run's report"))
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("format",) and fault["type"] == "literal_error":
            raise QuantError(f"{path}: format {fault['input']!r:.20} is not {FORMAT}. Upgrade quant.") from error
        where = "".join(f"{key}: " for key in fault["loc"])
        raise QuantError(f"{path}: the report is damaged: {where}{fault['msg']}.") from error
