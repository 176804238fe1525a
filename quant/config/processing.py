"""The sections that say how a detector is fed and decoded."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from quant.config.values import Fraction, Section, Several, Word

Side = Annotated[int, Field(gt=0, le=8192)]


class Preprocess(Section):
    size: Several[Side] = Field(
        default=(640,), max_length=2, description="Input side, or `[height, width]`, where the model leaves it open."
    )
    layout: Word[Literal["auto", "nchw", "nhwc"]] = Field(default="auto", description="`auto` finds the colour axis.")
    color: Word[Literal["rgb", "bgr"]] = Field(default="rgb", description="Channel order.")
    resize: Word[Literal["letterbox", "zoo_letterbox", "corner", "stretch"]] = Field(
        default="letterbox",
        description="`letterbox` centres the image; `zoo_letterbox` does so with the rounding and clipping of the "
        "Model Zoo's YOLOv4; `corner` pads right and bottom.",
    )
    pad_value: int = Field(default=114, ge=0, le=255, description="Grey level of the padding.")
    mean: Several[float] = Field(
        default=(0.0,), description="Subtracted from 0..255 pixels: one value, or one a channel."
    )
    std: Several[PositiveFloat] = Field(default=(255.0,), description="Divides the pixels after `mean`.")

    @model_validator(mode="after")
    def _one_or_three(self) -> Self:
        if {len(self.mean), len(self.std)} - {1, 3}:
            raise ValueError("mean and std take one value or three")
        return self


class DefaultBoxes(Section):
    aspect_ratios: tuple[Several[PositiveFloat], ...] = Field(description="For each feature map, the ratios beside 1.")
    feature_maps: tuple[Several[Side], ...] = Field(description="Each feature map's side, or `[rows, columns]`.")
    scales: Several[PositiveFloat] = Field(
        description="Box sizes as fractions of the input: one for each map and one more, or only the smallest and the "
        "largest map's."
    )
    steps: Several[PositiveFloat] | None = Field(
        default=None, description="Pixels between cells. Absent: input / map size."
    )
    weights: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat] = Field(
        default=(10, 10, 5, 5), description="Divisors of the regressed x, y, width and height."
    )

    @model_validator(mode="after")
    def _one_a_map(self) -> Self:
        maps = len(self.feature_maps)
        if len(self.aspect_ratios) != maps or len(self.steps or self.feature_maps) != maps:
            raise ValueError(f"aspect_ratios and steps need one entry for each of the {maps} feature_maps")
        if len(self.scales) not in (2, maps + 1):
            raise ValueError(f"scales needs 2 or {maps + 1} values")
        return self


class Postprocess(Section):
    decoder: Word[str] | None = Field(default=None, description="The decoder of a bundled family.")
    anchors: tuple[Several[PositiveFloat], ...] | None = Field(
        default=None, description="For each head, finest first: width, height, width, height... in input pixels."
    )
    xy_scale: Several[PositiveFloat] | None = Field(
        default=None, description="YOLOv4's centre scale: one, or one a head."
    )
    strides: Several[PositiveInt] = Field(default=(8, 16, 32), description="YOLOX: the strides of its rows, in order.")
    default_boxes: DefaultBoxes | None = Field(default=None, description="SSD: how to build the boxes for raw heads.")
    box_format: Word[Literal["xyxy", "yxyx", "xywh", "cxcywh"]] = Field(
        default="xyxy", description="Of a `boxes` output."
    )
    box_units: Word[Literal["auto", "pixels", "fraction"]] = Field(
        default="auto", description="Of a `boxes` output. `auto` reads an image's boxes as fractions if none passes 2."
    )
    labels: Word[Literal["index", "category_id"]] = Field(
        default="index",
        description="Whether the model's labels count its classes from 0, or are the data's category ids.",
    )
    score_threshold: Fraction = Field(default=0.001, description="Detections must score above this.")
    nms: Word[Literal["hard", "soft", "none"]] = Field(default="hard", description="`none` for models with NMS inside.")
    iou_threshold: Fraction = Field(default=0.65, description="Hard NMS drops boxes that overlap a better one by more.")
    sigma: PositiveFloat = Field(default=0.3, description="Soft NMS multiplies scores by exp(-IoU^2 / sigma).")
    max_detections: PositiveInt = Field(default=100, description="The most detections kept for an image.")
