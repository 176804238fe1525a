import json
import re
import shutil

import numpy as np
import onnx
import pytest

import quant
from quant import pipeline
from quant.detection.decoders import yolov4
from quant.evaluation.bootstrap import Loss
from quant.evaluation.detector import Detector
from quant.files import sha256
from quant.quantizer import backend
from quant.report.record import read_report
from quant.tuning.judge import Judge
from tests.support import DEMO_MODEL, contents, write_config


def report_of(model):
    return read_report(model.with_name(f"{model.stem}_run") / "report.json")


def test_a_labelled_run_leaves_a_model_with_its_figures_and_test_sets(tuned):
    report = report_of(tuned)
    assert (report.format, report.verdict, report.metric) == (1, "met", "AP")
    assert report.images == {"calibration": 4, "search": 4, "report": 8}
    assert len(report.int8.figures) == 12
    assert report.fp32.figures["AP50"] >= 0.7
    assert report.loss == pytest.approx(report.fp32.figures["AP"] - report.int8.figures["AP"])
    assert (report.int8.sha256, report.int8.bytes) == (sha256(tuned.read_bytes()), tuned.stat().st_size)
    assert {path.name for path in tuned.parent.iterdir()} == {"int8.onnx", "int8_run"}
    files = ("input_0.pb", "output_0.pb", "output_1.pb", "output_2.pb", "tags.json")
    assert {f"test_data_set_{n}/{name}" for n in range(3) for name in files} < contents(
        tuned.parent / "int8_run"
    ).keys()


def test_the_summary_has_the_verdict_first_and_is_quiet_when_piped(cli, flags, monkeypatch):
    monkeypatch.setattr(pipeline, "time_as_configured", lambda *_: [3.0, 2.0])
    code, out, err = cli("tune", **flags)
    assert (code, err) == (0, "")
    assert out.startswith("Goal met")
    assert all(words in out for words in ("8 images are too few", "AP50", "(1.50x)", "int8_run/report.html"))


def test_a_slower_result_is_said_first(cli, flags, monkeypatch):
    monkeypatch.setattr(pipeline, "time_as_configured", lambda *_: [2.0, 3.0])
    assert cli("tune", **flags)[1].startswith("The INT8 model is slower")


@pytest.mark.parametrize(
    ("error", "policy", "verdict", "words"),
    [
        (0.2, {"max_trials": 1}, "within_noise", "less than the noise"),
        (0.001, {"performance_only": True}, "not_enforced", "performance_only"),
    ],
)
def test_a_loss_over_the_goal_that_is_no_failure(error, policy, verdict, words, cli, flags, tmp_path, monkeypatch):
    monkeypatch.setattr(Judge, "ap_loss", lambda *_: Loss(0.3, error))
    flags |= {"config": write_config(tmp_path / "c.yaml", tuning={"exit_policy": policy})}
    code, out, _ = cli("tune", **flags | {"output_model": tmp_path / "new.onnx"})
    report = report_of(tmp_path / "new.onnx")
    assert (code, report.verdict, len(report.trials)) == (0, verdict, 1)
    assert words in out
    assert "Goal met" not in out


def test_a_missed_goal_leaves_the_output_and_names_the_best_candidate(cli, flags, tuned, monkeypatch):
    monkeypatch.setattr(Judge, "ap_loss", lambda *_: Loss(0.3, 0.001))
    tuned.write_bytes(b"earlier")
    before, best = contents(tuned.parent), tuned.with_name("int8_missed.onnx")
    code, _, err = cli("tune", **flags)
    assert code == 1
    assert "Goal missed" in err
    assert str(best) in err
    assert before.items() <= contents(tuned.parent).items()
    assert report_of(best).verdict == "missed"
    assert quant.verify(best).outcome == "match"


def test_plain_photos_give_agreement_and_never_ap(cli, flags, shapes, tuned, tmp_path):
    photos = shutil.copytree(shapes, tmp_path / "photos", ignore=shutil.ignore_patterns("annotations"))
    code, out, _ = cli("tune", **flags | {"data_path": photos})
    assert code == 0
    assert report_of(tuned).int8.figures.keys() == {"agreement"}
    quant.package(tuned, tmp_path / "bundle")
    page = re.sub(r'src="[^"]*"', "", (tuned.parent / "int8_run/report.html").read_text())
    for text in (out, page, (tmp_path / "bundle/README.md").read_text()):
        assert "agreement" in text
        assert not re.search(r"\bm?AP", text)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_wrong_config_stops_before_calibration(labelled, cli, flags, shapes, tmp_path, monkeypatch):
    monkeypatch.delattr(pipeline, "calibrate")
    wrong = {"preprocess": {"std": 1}} if labelled else {"postprocess": {"score_threshold": 0.99999999}}
    flags["config"] = write_config(tmp_path / "wrong.yaml", **wrong)
    if not labelled:
        flags["data_path"] = shutil.copytree(shapes / "train2017", tmp_path / "photos")
    code, _, err = cli("tune", **flags)
    assert code == 2
    assert all(words in err for words in ("wrong.yaml", "pixel range", "colour order", "decoder"))


def test_a_users_own_decoder_is_what_is_measured(flags, tmp_path):
    def without_circles(outputs, size, settings):
        found = yolov4.decode(outputs, size, settings)
        return found[found.labels > 0]

    report = quant.tune(**flags, decoder=without_circles)
    assert {each.name: each.fp32 > 0.5 for each in report.classes} == {
        "circle": False,
        "square": True,
        "triangle": True,
    }


def test_a_config_in_neural_compressors_style(cli, flags, tuned, tmp_path):
    last = [node.name for node in onnx.load(DEMO_MODEL).graph.node if node.op_type == "Conv"][-1]
    pinned = {"activation": {"dtype": ["fp32"]}, "weight": {"dtype": ["fp32"]}}
    loader = {"dataset": {"root": "/home/someone/coco"}}
    config = write_config(
        tmp_path / "intel.yaml",
        model={"framework": "onnxrt_qlinearops", "inputs": "image", "outputs": "boxes,scores"},
        quantization={
            "op_wise": {re.escape(last): pinned},
            "calibration": {"sampling_size": "2,4", "dataloader": loader},
        },
        evaluation={"accuracy": {"metric": {"COCOmAPv2": {"anno_path": "/home/someone/map.yaml"}}}},
        tuning={"accuracy_criterion": {"relative": "25%"}, "workspace": {"path": str(tmp_path / "workspace")}},
    )
    code, out, err = cli(
        "tune", **flags | {"config": config, "data_path": None}, dataset_location=flags["data_path"] / "val2017"
    )
    report = report_of(tuned)
    assert code == 0
    assert (out + err).count("model.inputs") == 1
    assert report.allowed_loss == pytest.approx(0.25 * report.fp32.figures["AP"])
    assert report.integer_layers == report.learned_layers - 1
    assert any(last in names for reason, names in report.floats.items() if "op_wise" in reason)
    assert any((tmp_path / "workspace").iterdir())
    quant.package(tuned, tmp_path / "bundle")
    written = b"".join(filter(None, (contents(tuned.parent) | contents(tmp_path / "bundle")).values()))
    for private in ("/home/someone", tmp_path, flags["data_path"], DEMO_MODEL.parent):
        assert str(private).encode() not in written


@pytest.mark.parametrize("goal", [0.2, 0.3])
def test_a_second_run_repeats_no_finished_work(goal, flags, tuned, tmp_path, monkeypatch):
    earlier = tuned.read_bytes()
    monkeypatch.delattr(Detector, "candidates")
    monkeypatch.delattr(backend, "gather")
    monkeypatch.delattr(backend, "write_model")
    flags["config"] = write_config(tmp_path / "c.yaml", tuning={"accuracy_criterion": {"absolute": goal}})
    assert quant.tune(**flags).allowed_loss == goal
    assert tuned.read_bytes() == earlier


def test_the_same_inputs_give_the_same_bytes_with_no_cache(flags, tuned, tmp_path, monkeypatch):
    def untimed():
        report = json.loads((tuned.parent / "int8_run/report.json").read_text())
        report["fp32"]["milliseconds"] = report["int8"]["milliseconds"] = None
        return contents(tuned.parent) | {"int8_run/report.json": report, "int8_run/report.html": None}

    earlier = untimed()
    monkeypatch.setenv("QUANT_CACHE_DIR", str(tmp_path / "empty"))
    quant.tune(**flags)
    assert untimed() == earlier


def test_test_sets_hold_images_with_confident_detections(tuned):
    for folder in (tuned.parent / "int8_run").glob("test_data_set_*"):
        heads = [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in folder.glob("output_*.pb")]
        assert max(np.max(head[..., 4]) for head in heads) > 0.5
