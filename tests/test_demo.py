"""The committed INT8 demo model and its test set, as a release stores them."""

import quant
from quant.files import sha256
from quant.zoo.sets import read_tags
from tests.support import ROOT, needs_qemu

FOLDER = ROOT / "test_data_set"


def test_the_set_is_tagged_with_its_model():
    tags = read_tags(FOLDER / "test_data_set_0")
    assert tags.model_sha256 == sha256((FOLDER / "shapes_yolov4-int8.onnx").read_bytes())
    assert (tags.avx512_vnni, tags.vnni_only) == (True, False)


def test_the_set_replays():
    assert [check.outcome for check in quant.verify(FOLDER).checks] == ["match"]


@needs_qemu
def test_the_set_replays_without_vnni():
    assert [check.outcome for check in quant.verify(FOLDER, emulate="avx2").checks] == ["match", "match"]
