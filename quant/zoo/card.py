"""The README of a bundle: the Model Zoo's sections, under front matter for Hugging Face."""

import re
import shlex
from dataclasses import dataclass
from typing import Any

import jinja2
import yaml

from quant.report.record import Report
from quant.report.verdict import comparison, points, sentences

_MARKUP = re.compile(r"[\\`*\[\]<>|#~&$]|(?<![^\W_])_|_(?![^\W_])|^[-+](?!\d)")


@dataclass(frozen=True)
class Statements:
    """What only the contributor knows. None of it is guessed."""

    license: str | None = None
    source: str | None = None
    dataset: str | None = None
    contributor: str | None = None


@dataclass(frozen=True)
class _Block:
    """Text for a fenced block, where Markdown's escapes would show."""

    text: str

    def __str__(self) -> str:
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", self.text)), default=0))
        return f"{fence}\n{self.text.rstrip()}\n{fence}"


def _as_text(value: object) -> str:
    if isinstance(value, _Block):
        return str(value)
    text = _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", text)  # This would start a numbered list.


def _front_matter(report: Report, name: str, stated: Statements) -> dict[str, Any]:
    matter: dict[str, Any] = {}
    if stated.license:  # Hugging Face takes only identifiers here. The card's text has the licence as it was stated.
        matter["license"] = stated.license.lower() if re.fullmatch(r"[A-Za-z0-9.+-]+", stated.license) else "other"
    matter |= {"library_name": "onnx", "pipeline_tag": "object-detection", "tags": ["onnx", "int8", "quantized"]}
    if report.metric == "AP":
        data = stated.dataset or report.data
        metric = {"type": "mAP", "name": "COCO box AP@[0.50:0.95]", "value": float(points(report.int8.figures["AP"]))}
        dataset = {"name": f"{report.images['report']} held-out images of {data}", "type": data}
        result = {"task": {"type": "object-detection"}, "dataset": dataset, "metrics": [metric]}
        matter["model-index"] = [{"name": name, "results": [result]}]
    return matter


def render_card(report: Report, entry: dict[str, Any], stated: Statements, *, vnni_only: bool) -> str:
    """`entry` is the bundle's manifest entry."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("quant.zoo", "."),
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["points"] = points
    templates.filters["yaml"] = lambda value: _Block(yaml.safe_dump(value, sort_keys=False, default_flow_style=None))
    flags = {"input_model": report.fp32.file, "config": report.config_name, "data_path": "DATA"}
    command = ["quant", "tune", *(f"--{flag}={value}" for flag, value in flags.items())]
    body = templates.get_template("card.md").render(
        report=report,
        entry=entry,
        stated=stated,
        vnni_only=vnni_only,
        verdict=sentences(report),
        rows=comparison(report),
        settings={key: value for key, value in report.config.items() if key not in ("preprocess", "postprocess")},
        command=_Block(shlex.join([*command, f"--output_model={report.int8.file}"])),
    )
    return f"---\n{yaml.safe_dump(_front_matter(report, entry['model'], stated), sort_keys=False)}---\n\n{body}"
