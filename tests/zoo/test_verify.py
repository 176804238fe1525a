"""Finding the model and its sets in whatever `quant verify` is given."""

import shutil
import tarfile

import onnx
import pytest

import quant


@pytest.mark.parametrize(
    "path", ["tuned/int8.onnx", "tuned/int8_run", "bundle", "bundle/m-*.tar.gz", "bundle/m-*.onnx"]
)
def test_each_result_of_a_run_is_replayed(path, cli, tuned, tmp_path):
    quant.package(tuned, tmp_path / "bundle", name="m")
    code, out, _ = cli("verify", *tmp_path.glob(path))
    assert code == 0
    assert out.count("on this CPU: matches") == 3


def test_a_bundles_model_is_held_to_its_manifest(cli, tuned, tmp_path):
    quant.package(tuned, tmp_path / "bundle")
    (model,) = (tmp_path / "bundle").glob("*.onnx")
    model.write_bytes(model.read_bytes()[:-1])
    code, out, _ = cli("verify", tmp_path / "bundle")
    assert code == 1
    assert f"{model.name} has another SHA-256" in out


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(("change", "outcome"), [(0, "match"), (1, "mismatch")])
def test_an_untagged_tarball(named, change, outcome, plain, alter, tmp_path):
    (folder := plain / "test_data_set_0").joinpath("tags.json").unlink()
    alter(folder / "output_1.pb", change)
    tensors = [onnx.load_tensor(folder / f"input_{number}.pb") for number in range(2)]
    for number, tensor in enumerate(tensors[::-1] if named else tensors):  # Names win over numbers.
        tensor.name = tensor.name if named else ""
        onnx.save_tensor(tensor, folder / f"input_{number}.pb")
    (plain / "._m.onnx").write_bytes(b"left by macOS")
    with tarfile.open(tmp_path / "zoo.tar.gz", "w:gz") as tarball:
        tarball.add(plain, "m")
    assert quant.verify(tmp_path / "zoo.tar.gz").outcome == outcome


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("test_data_set_0", None, "nothing can be verified"),
        ("test_data_set_0/output_1.pb", None, "2 outputs, but there are 1"),
        ("test_data_set_0/output_1.pb", b"\xff", "not a whole TensorProto"),
        ("test_data_set_0/output_1.pb", b"", "not a whole TensorProto"),
        ("test_data_set_0/tags.json", b"{}", "tags are damaged"),
        ("m.onnx", None, "expected one model"),
        ("second.onnx", b"", "expected one model"),
    ],
)
def test_nothing_passes_by_being_absent(name, content, words, cli, plain):
    if content is not None:
        (plain / name).write_bytes(content)
    elif (plain / name).is_dir():
        shutil.rmtree(plain / name)
    else:
        (plain / name).unlink()
    code, out, err = cli("verify", plain)
    assert (code, out) == (2, "")
    assert words in err
