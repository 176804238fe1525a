import json
import shutil

import numpy as np
import PIL.Image
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import quant
from quant.detection.draw import colour_of
from tests.support import DEMO_MODEL, contents


def test_each_class_is_drawn_in_its_colour(shapes, config, tmp_path):
    for result in quant.detect(DEMO_MODEL, config, shapes / "train2017", output_dir=tmp_path, min_score=0.5):
        pixels, (left, _, right, bottom) = np.asarray(PIL.Image.open(result.drawing), int), result.detections.xyxy[0]
        edge = pixels[int(bottom), int(left) + 2 : int(right) - 2].mean(0)
        source = np.asarray(PIL.Image.open(result.image), int)[int(bottom), int(left) + 2 : int(right) - 2].mean(0)
        label = result.detections.labels[0]
        assert np.abs(edge - colour_of(label)).sum() < np.abs(source - colour_of(label)).sum()
        assert result.names[0] == ("circle", "square", "triangle")[label]
        assert result.detections.scores.min() > 0.5


@pytest.mark.parametrize("with_ids", [True, False])
def test_pycocotools_takes_the_results(with_ids, cli, shapes, config, tmp_path):
    outputs = {
        "output_dir": tmp_path,
        "output_json": tmp_path / "results.json",
        "data_path": shapes if with_ids else None,
    }
    assert cli("detect", shapes / "val2017", input_model=DEMO_MODEL, config=config, **outputs)[0] == 0
    truth = COCO(shapes / "annotations/instances_val2017.json")
    evaluation = COCOeval(truth, truth.loadRes(str(tmp_path / "results.json")), "bbox")
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        step()
    ids = {row["category_id"] for row in json.loads((tmp_path / "results.json").read_text())}
    assert ids == ({1, 2, 3} if with_ids else {0, 1, 2})
    assert (evaluation.stats[1] > 0.7) == with_ids


def test_images_of_one_name_get_a_drawing_each(shapes, config, tmp_path):
    images = [shapes / split / "000000000001.jpg" for split in ("train2017", "val2017")]
    quant.detect(DEMO_MODEL, config, images, output_dir=tmp_path)
    assert len(set(contents(tmp_path).values())) == 2


@pytest.mark.parametrize("output", [{"output_dir": "."}, {"output_json": "a.jpg"}])
def test_no_input_is_replaced(output, shapes, config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.jpg", "a.boxes.jpg"):
        shutil.copy(shapes / "val2017/000000000001.jpg", name)
    before = contents(tmp_path)
    with pytest.raises(quant.QuantError, match="replace an input"):
        quant.detect(DEMO_MODEL, config, ".", **output)
    assert contents(tmp_path) == before


def test_the_family_that_was_used_is_named(shapes, caplog):
    quant.detect(DEMO_MODEL, None, shapes / "val2017/000000000001.jpg")
    assert "fit only yolov4" in caplog.text
