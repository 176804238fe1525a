import json
import runpy

import jsonschema
import pytest
import yaml

from quant.config.load import bundled
from tests.support import DEMO_CONFIG, ROOT


def faults(text):
    schema = json.loads((ROOT / "docs/config.schema.json").read_text(encoding="utf-8"))
    return [fault.json_path for fault in jsonschema.Draft202012Validator(schema).iter_errors(yaml.safe_load(text))]


def test_the_reference_is_current():
    pages = runpy.run_path(str(ROOT / "scripts/write_config_docs.py"))["pages"]()
    assert (ROOT / "docs/config.md").read_text(encoding="utf-8") == pages[ROOT / "docs/config.md"]


@pytest.mark.parametrize("path", [*bundled().values(), DEMO_CONFIG], ids=lambda path: path.stem)
def test_the_json_schema_takes_the_bundled_configs(path):
    assert faults(path.read_text(encoding="utf-8")) == []


def test_the_json_schema_takes_intels_config(shared):
    assert faults((shared / "reference/intel_yolov4.yaml").read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{tuning: {accuracy_criterion: {relative: 1%}}, quantization: {calibration: {sampling_size: '8,16'}}}", []),
        ("tuning: {exit_policy: {max_trails: 3}}", ["$.tuning.exit_policy"]),
        ("preprocess: {size: large}", ["$.preprocess.size"]),
    ],
)
def test_the_json_schema_tells_short_forms_from_mistakes(text, expected):
    assert faults(text) == expected
