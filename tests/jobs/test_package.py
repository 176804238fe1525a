import os
import shutil
import subprocess
import sys
from itertools import pairwise

import pytest
import yaml
from markdown_it import MarkdownIt

import quant
from quant.report.record import read_report
from tests.jobs import zoo_contract
from tests.support import ROOT, contents, needs_qemu, write_config, write_text

SECTIONS = ["Description", "Model", "Source", "Inference", "Dataset", "Validation accuracy", "Quantization"]
SECTIONS += ["Test Data Creation", "References", "Contributors", "License"]


def check_emulated(bundle):
    subprocess.run(["qemu-x86_64", "-cpu", "Haswell-v4", sys.executable, zoo_contract.__file__, bundle], check=True)


def card(model, folder, **stated):
    """Return the front matter, and the text's tokens as a Markdown reader sees them."""
    quant.package(model, folder, **stated)
    matter, _, text = (folder / "README.md").read_text(encoding="utf-8").removeprefix("---\n").partition("\n---\n")
    return yaml.safe_load(matter), MarkdownIt().enable("table").parse(text)


def texts(tokens, tag):
    return [
        "".join(x.content for x in inner.children)
        for outer, inner in pairwise(tokens)
        if outer.tag == tag and outer.nesting == 1
    ]


@pytest.mark.parametrize(("framework", "suffix"), [("onnxrt_qlinearops", "-int8"), ("onnxrt_qdq", "-qdq")])
def test_a_bundle_keeps_the_zoos_contract(framework, suffix, flags, tuned, tmp_path):
    quant.tune(**flags | {"config": write_config(tmp_path / "c.yaml", model={"framework": framework})})
    files = quant.package(tuned, tmp_path / "bundle")
    assert len(files) == 4
    assert files[-1].name.startswith("shapes_yolov4-") and files[-1].name.endswith(f"{suffix}.tar.gz")
    zoo_contract.check_bundle(tmp_path / "bundle")


@needs_qemu
def test_a_bundle_keeps_the_contract_on_an_emulated_cpu(tuned, tmp_path):
    quant.package(tuned, tmp_path / "bundle")
    check_emulated(tmp_path / "bundle")


@needs_qemu
@pytest.mark.parametrize(
    ("model", "family"),
    [("ssd_mobilenet_v1_w8_nms", "ssd-mobilenet"), ("yolov4_tiny_nhwc", "yolov4-tiny"), ("yolov5n_mish", "yolov5")],
)
def test_bundles_of_real_models(model, family, shared, tmp_path):
    (tmp_path / "photos").mkdir()
    for image in sorted((shared / "coco/val2017").iterdir())[:4]:
        shutil.copy(image, tmp_path / "photos")
    policy = {"exit_policy": {"performance_only": True}}
    config = write_config(tmp_path / "c.yaml", ROOT / f"configs/{family}.yaml", tuning=policy)
    quant.tune(shared / f"models/{model}.onnx", config, tmp_path / "photos", tmp_path / "int8.onnx")
    quant.package(tmp_path / "int8.onnx", tmp_path / "bundle")
    zoo_contract.check_bundle(tmp_path / "bundle")
    check_emulated(tmp_path / "bundle")


def test_a_bundle_has_the_same_bytes_whenever_and_wherever_it_is_made(tuned, tmp_path):
    quant.package(tuned, tmp_path / "first")
    moved = shutil.move(tuned.parent / "int8_run", tmp_path / "moved")
    for path in moved.rglob("*.pb"):
        os.utime(path, (1e9, 1e9))
        path.chmod(0o600)
    write_text(moved / "test_data_set_0/private.txt", "not for the bundle")
    quant.package(tuned, tmp_path / "second", run_dir=moved)
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    assert next((tmp_path / "first").glob("*.tar.gz")).read_bytes()[4:8] == bytes(4)  # gzip's time stamp.


def test_the_card_has_the_zoos_sections_and_this_runs_figures(tuned, tmp_path):
    matter, tokens = card(tuned, tmp_path / "bundle")
    report, cells = read_report(tuned.parent / "int8_run/report.json"), texts(tokens, "td")
    ap = round(100 * report.int8.figures["AP"], 2)
    assert texts(tokens, "h2") == SECTIONS
    assert cells[5] == f"{ap:.2f} (COCO box AP@[0.50:0.95])"
    assert cells[cells.index("AP50") + 1] == f"{100 * report.fp32.figures['AP50']:.2f}"
    assert any(f"{report.speedup:.2f}x" in text and report.machine.cpu in text for text in texts(tokens, "p"))
    assert matter["model-index"][0]["results"][0]["metrics"][0]["value"] == ap
    assert matter["pipeline_tag"] == "object-detection"


@pytest.mark.parametrize(("stated", "identifier"), [(None, None), ("Apache-2.0", "apache-2.0"), ("Ours only", "other")])
def test_a_licence_is_never_guessed(stated, identifier, tuned, tmp_path):
    matter, tokens = card(tuned, tmp_path / "bundle", license=stated)
    assert (matter.get("license"), texts(tokens, "p")[-1]) == (identifier, stated or "Not stated.")


@pytest.mark.parametrize("text", ["<b>A</b> | *b* _c_ [d](e) `f` &amp;\n---\n## G", "- a", "1. a", "---"])
def test_a_users_text_stays_text(text, tuned, tmp_path):
    matter, tokens = card(tuned, tmp_path / "bundle", contributor=text, source=text, dataset=text, license=text)
    assert texts(tokens, "h2") == SECTIONS
    assert texts(tokens, "p")[-2:] == [" ".join(text.split())] * 2
    assert matter["model-index"][0]["results"][0]["dataset"]["type"] == text


@pytest.mark.parametrize(
    ("spoil", "name", "words"),
    [
        (lambda model, run: model.write_bytes(model.read_bytes() + b"\x32\x01x"), None, "another model"),
        (lambda model, run: shutil.rmtree(run), None, "--run_dir"),
        (lambda model, run: shutil.copy(run / "test_data_set_0/input_0.pb", run / "test_data_set_1"), None, "replay"),
        (lambda model, run: write_text(model.parent / "bundle/mine", ""), None, "not an empty folder"),
        (lambda model, run: None, "../up", "cannot name a bundle"),
        (lambda model, run: None, "sequoia", "'seq'"),
    ],
)
def test_a_refusal_writes_nothing(spoil, name, words, cli, tuned):
    spoil(tuned, tuned.parent / "int8_run")
    before = contents(tuned.parent)
    code, _, err = cli("package", input_model=tuned, output_dir=tuned.parent / "bundle", name=name)
    assert code == 2
    assert words in err
    assert contents(tuned.parent) == before
