"""report.html: one file that needs no network and runs no script."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import jinja2

from quant.data.dataset import Image
from quant.data.images import read_bgr
from quant.detection.detections import Detections
from quant.detection.draw import draw
from quant.evaluation.movement import movements
from quant.report.record import Report
from quant.report.verdict import comparison, points, sentences

SHOWN_SCORE = 0.25
_PICTURES, _LONGEST_SIDE = 6, 560


@dataclass(frozen=True)
class Picture:
    """Both models' boxes on one image, as base64 JPEG."""

    name: str
    fp32: str
    int8: str


def most_changed(
    images: Sequence[Image], before: Sequence[Detections], after: Sequence[Detections], names: Mapping[int, str]
) -> list[Picture]:
    def encode(image: Image, found: Detections) -> str:
        pixels, stream = read_bgr(image), io.BytesIO()
        ratio = _LONGEST_SIDE / max(pixels.shape)
        pixels = cv2.resize(
            pixels, [max(1, round(side * ratio)) for side in pixels.shape[1::-1]], None, 0, 0, cv2.INTER_AREA
        )
        shown = replace(found, xyxy=found.xyxy * ratio)[found.scores > SHOWN_SCORE]
        draw(pixels, shown, names).save(stream, "JPEG", quality=80)
        return base64.b64encode(stream.getvalue()).decode()

    visible = [found[found.scores > SHOWN_SCORE] for found in before]
    worst = (-movements(visible, after)[:, 0]).argsort(kind="stable")[:_PICTURES]
    return [Picture(images[i].path.name, encode(images[i], before[i]), encode(images[i], after[i])) for i in worst]


def render_page(report: Report, pictures: Sequence[Picture]) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("quant.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["points"] = points
    classes = sorted(report.classes, key=lambda change: change.int8 - change.fp32)
    page = templates.get_template("page.html").render(
        report=report,
        verdict=sentences(report),
        rows=comparison(report),
        classes=classes,
        pictures=pictures,
        shown_score=SHOWN_SCORE,
    )
    return page.encode(errors="replace")
