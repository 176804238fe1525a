"""Every key of the config, with its default. docs/config.md and the JSON Schema are generated from here."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from quant.config.processing import Postprocess, Preprocess
from quant.config.values import Fraction, Section, Several, Word, ignored

Method = Literal["mse", "minmax", "percentile", "entropy", "kl"]
DEFAULT_LOSS = 0.005


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return pattern


class Model(Section):
    name: str | None = Field(
        default=None, description="The bundled family whose pre- and postprocessing defaults apply."
    )
    framework: Word[Literal["onnxrt_qlinearops", "onnxrt_qoperator", "onnxrt_qdq"]] = Field(
        default="onnxrt_qlinearops", description="QOperator form for onnxruntime, or QDQ form for other runtimes."
    )
    classes: Several[str] | None = Field(
        default=None, description="Class names in the model's order, where neither the model nor the data gives it."
    )
    inputs: Any = ignored()
    outputs: Any = ignored()


class Activation(Section):
    dtype: Several[Word[Literal["uint8", "int8", "fp32", "fp16", "bf16"]]] | None = Field(
        default=None,
        description="`fp32` alone pins to float, `uint8` alone to integers. With both, the search decides.",
    )
    algorithm: Several[Word[Method]] | None = Field(
        default=None, description="As `calibration.method`. The first is used."
    )
    scheme: Several[Word[Literal["asym", "sym"]]] | None = Field(
        default=None, description="`sym` alone centres ranges on 0."
    )
    granularity: Several[Word[Literal["per_channel", "per_tensor"]]] | None = Field(
        default=None, description="`per_tensor` alone turns per-channel equalization off."
    )

    @model_validator(mode="after")
    def _writable(self) -> Self:
        if self.dtype and not {"uint8", "fp32"} & set(self.dtype):
            raise ValueError("dtype must allow uint8 or fp32")
        return self


class Weight(Section):
    dtype: Several[Word[Literal["int8", "uint8", "fp32", "fp16", "bf16"]]] | None = Field(
        default=None, description="`fp32` alone pins to float, `int8` alone to integers."
    )
    granularity: Several[Word[Literal["per_channel", "per_tensor"]]] | None = Field(
        default=None, description="`per_tensor` alone gives all filters one scale."
    )
    scheme: Several[Word[Literal["sym", "asym"]]] | None = Field(default=None, description="Must allow `sym`.")
    algorithm: Several[Word[Literal["minmax"]]] | None = Field(default=None, description="Weights always use `minmax`.")

    @model_validator(mode="after")
    def _writable(self) -> Self:
        if self.dtype and not {"int8", "fp32"} & set(self.dtype):
            raise ValueError("dtype must allow int8 or fp32")
        if self.scheme and "sym" not in self.scheme:
            raise ValueError("scheme must allow sym: the fast kernels need a zero point of 0")
        return self


class NodeSettings(Section):
    activation: Activation = Activation()
    weight: Weight = Weight()


class Calibration(Section):
    sampling_size: Several[PositiveInt] = Field(
        default=(128,), description="Calibration images. Of several, the largest."
    )
    method: Word[Method] = Field(
        default="mse", description="`mse` minimises the error after the activation. `kl` is another name for `entropy`."
    )
    percentile: float = Field(default=99.999, gt=50, le=100, description="The share of values that `percentile` keeps.")
    dataloader: Any = ignored()


class Recipes(Section):
    first_conv_or_matmul_quantization: bool = Field(
        default=True, description="False keeps the first learned layers float."
    )
    last_conv_or_matmul_quantization: bool = Field(
        default=True, description="False keeps the last learned layers float."
    )
    pre_post_process_quantization: bool = Field(
        default=True, description="What precedes the first and follows the last learned layers is float either way."
    )


class Quantization(Section):
    approach: Word[Literal["post_training_static_quant"]] = Field(
        default="post_training_static_quant", description="The only approach."
    )
    calibration: Calibration = Calibration()
    full_range_weights: bool = Field(
        default=False,
        description="Weights within ±127, not ±64. The model is then right only with VNNI, and is marked so.",
    )
    recipes: Recipes = Recipes()
    model_wise: NodeSettings = Field(default=NodeSettings(), description="Settings for every node.")
    optype_wise: dict[str, NodeSettings] = Field(default={}, description="Op type to settings as in `model_wise`.")
    op_wise: dict[Annotated[str, AfterValidator(_regex)], NodeSettings] = Field(
        default={},
        description="The input model's node name, or a regex that matches all of it, to settings. These win.",
    )


class Instances(Section):
    cores_per_instance: PositiveInt = Field(default=1, description="Threads for timing, at most the cores allowed.")
    num_of_instance: Any = ignored()
    inter_num_of_threads: Any = ignored()
    intra_num_of_threads: Any = ignored()
    kmp_blocktime: Any = ignored()
    kmp_affinity: Any = ignored()
    kmp_settings: Any = ignored()


class Performance(Section):
    warmup: NonNegativeInt = Field(default=2, description="Untimed runs of each model.")
    iteration: PositiveInt = Field(default=20, description="Timed runs of each model.")
    configs: Instances = Instances()
    dataloader: Any = ignored()


class Accuracy(Section):
    metric: Any = ignored()
    configs: Any = ignored()
    dataloader: Any = ignored()
    postprocess: Any = ignored()


class Evaluation(Section):
    accuracy: Accuracy = Accuracy()
    performance: Performance = Performance()
    scheduler: str | None = Field(
        default=None, description="Address of a Dask scheduler whose workers run the evaluation."
    )


class Criterion(Section):
    absolute: Fraction | None = Field(
        default=None, description=f"AP that may be lost, as a fraction. Default {DEFAULT_LOSS}."
    )
    relative: Fraction | None = Field(
        default=None, description="Or the share of the FP32 AP that may be lost: 0.01 or `1%`."
    )
    higher_is_better: bool = Field(default=True, description="Always true of AP.")

    @model_validator(mode="after")
    def _only_one(self) -> Self:
        if self.absolute is not None and self.relative is not None:
            raise ValueError("give absolute or relative, not both")
        if not self.higher_is_better:
            raise ValueError("higher_is_better must be true: the metric is AP")
        return self

    def allowed_loss(self, baseline: float) -> float:
        if self.relative is not None:
            return self.relative * baseline
        return DEFAULT_LOSS if self.absolute is None else self.absolute


class ExitPolicy(Section):
    timeout: NonNegativeFloat = Field(
        default=0,
        description="Seconds after which no new trial starts. 0: no limit. The first success always ends the search.",
    )
    max_trials: PositiveInt = Field(default=8, description="The most candidates tried.")
    performance_only: bool = Field(default=False, description="Take the first candidate, whatever it loses.")


class Workspace(Section):
    path: str | None = Field(default=None, description="The cache folder, in place of the user's.")
    resume: str | None = Field(default=None, description="An earlier run's cache folder, used in place of `path`.")


class Tuning(Section):
    accuracy_criterion: Criterion = Criterion()
    exit_policy: ExitPolicy = ExitPolicy()
    random_seed: NonNegativeInt = Field(
        default=1978, description="Seeds the choice of images and pixels, and the bootstrap."
    )
    workspace: Workspace = Workspace()
    strategy: Any = ignored()
    objective: Any = ignored()
    tensorboard: Any = ignored()


class Config(Section):
    version: Annotated[float, Field(ge=1, lt=2)] = Field(default=1.0, description="The config format.")
    device: Word[Literal["cpu"]] = Field(default="cpu", description="The only device.")
    model: Model = Model()
    preprocess: Preprocess = Preprocess()
    postprocess: Postprocess = Postprocess()
    quantization: Quantization = Quantization()
    evaluation: Evaluation = Evaluation()
    tuning: Tuning = Tuning()
