import gzip

import onnx
import pytest

from quant.errors import ModelError
from quant.graph import load
from quant.graph.load import check_model, read_model
from tests.graphs import error, model, quantized

MODEL = model("y = Conv(x, w16x3x3x3, b16)")


@pytest.fixture
def split_model(tmp_path):
    """A model whose weights are in a side file."""
    (path := tmp_path / "folder/m.onnx").parent.mkdir()
    onnx.save(onnx.load_from_string(MODEL), path, save_as_external_data=True, location="weights", size_threshold=0)
    return path


def edit_reference(path, **changes):
    proto = onnx.load(path, load_external_data=False)
    for entry in proto.graph.initializer[0].external_data:
        entry.value = changes.get(entry.key, entry.value)
    path.write_bytes(proto.SerializeToString())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xef\xbb\xbf\n<!DOCTYPE html><html>", "web page. Download the raw file"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
        (b"PK\x03\x04\x00\x00archive/data.pkl", "PyTorch checkpoint.*Export"),
        (b"\x80\x02\x8a\nl\xfc", "PyTorch checkpoint"),
        (gzip.compress(MODEL, mtime=0), "Unpack it"),
        (b"\x89HDF\r\n", "Keras"),
        (MODEL[:900], "cut-off"),
        (MODEL[:-6], "cut-off"),
        (b"", "empty file"),
        (b"person\nbicycle\n", "not an ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(tmp_path, content, message):
    (path := tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(ModelError, match=f"m.onnx: .*{message}"):
        read_model(path)


@pytest.mark.parametrize(("name", "message"), [("absent.onnx", "cannot read"), (".", "not a file")])
def test_a_path_without_a_file(tmp_path, name, message):
    with pytest.raises(ModelError, match=message):
        read_model(tmp_path / name)


@pytest.mark.parametrize("qdq", [False, True])
def test_a_quantized_model_is_told_from_a_float_one(tmp_path, qdq):
    (tmp_path / "fp32").write_bytes(MODEL)
    (tmp_path / "int8").write_bytes(quantized(MODEL, qdq)[0])
    assert [read_model(tmp_path / name).quantized for name in ("fp32", "int8")] == [False, True]


def test_external_weights_are_inlined(split_model):
    result = read_model(split_model)
    assert result.side_files == (split_model.with_name("weights"),)
    result.side_files[0].unlink()
    assert error(MODEL, result.content) == 0


def test_a_download_cache_of_links_is_read(split_model, tmp_path):
    for name in ("m.onnx", "weights"):
        (tmp_path / "snapshot").mkdir(exist_ok=True)
        (tmp_path / "snapshot" / name).symlink_to(split_model.with_name(name))
    assert error(MODEL, read_model(tmp_path / "snapshot/m.onnx").content) == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"location": "gone"}, "gone is missing"),
        ({"location": "x" * 300}, "cannot be read|is missing"),
        ({"location": "a\0b"}, "cannot be read|is missing"),
        ({"location": "../outside"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "ABSOLUTE"}, "outside the model's folder"),
        ({"offset": "100000"}, "cut off"),
        ({"offset": "-1"}, "cut off"),
        ({"length": "many"}, "not a number"),
        ({"length": str(2**40)}, "over the limit"),
    ],
)
def test_a_bad_reference_to_weights(split_model, tmp_path, changes, message):
    (outside := tmp_path / "outside").write_bytes(split_model.with_name("weights").read_bytes())
    split_model.with_name("link").symlink_to(outside)
    edit_reference(split_model, **{key: value.replace("ABSOLUTE", str(outside)) for key, value in changes.items()})
    with pytest.raises(ModelError, match=message):
        read_model(split_model)


def test_a_file_over_the_limit_is_refused(tmp_path):
    with (path := tmp_path / "m.onnx").open("wb") as file:
        file.truncate(load.MAX_BYTES + 1)
    with pytest.raises(ModelError, match="over the limit of 2000 MiB"):
        read_model(path)


def test_an_invalid_result_is_refused():
    with pytest.raises(ModelError, match="not valid ONNX"):
        check_model(model("y = Relu(nowhere)", outputs="float[1] y"))
