"""What the Model Zoo asks of a contribution, checked with onnx and onnxruntime alone. The argument is a bundle."""

import hashlib
import json
import re
import sys
import tarfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def check_manifest(bundle, name, model, session):
    entry = json.loads((bundle / "manifest.json").read_text())
    metadata = entry["metadata"]
    assert (entry["model"], entry["opset_version"]) == (name, model.opset_import[0].version)
    assert entry["onnx_version"] and metadata["tags"]
    for prefix, file in (("model", entry["model_path"]), ("model_with_data", metadata["model_with_data_path"])):
        content = (bundle / file).read_bytes()
        assert metadata[f"{prefix}_sha"] == hashlib.sha256(content).hexdigest()
        assert metadata[f"{prefix}_bytes"] == len(content)
    for kind, ports in (("inputs", session.get_inputs()), ("outputs", session.get_outputs())):
        assert metadata["io_ports"][kind] == [{"name": x.name, "shape": x.shape, "type": x.type} for x in ports]


def check_set(files, folder, session):
    def read(kind, ports):
        assert sum(path.startswith(f"{folder}/{kind}_") for path in files) == len(ports)
        tensors = [onnx.TensorProto.FromString(files[f"{folder}/{kind}_{n}.pb"]) for n in range(len(ports))]
        assert [tensor.name for tensor in tensors] == [port.name for port in ports]
        return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}

    outputs = session.run(None, read("input", session.get_inputs()))
    for found, expected in zip(outputs, read("output", session.get_outputs()).values(), strict=True):
        tolerance = 1e-3 if expected.dtype.kind == "f" else 0
        assert expected.size
        np.testing.assert_allclose(found, expected, tolerance, tolerance, strict=True)


def check_bundle(bundle, most_sets=None):
    (path,) = bundle.glob("*.onnx")
    name, model = path.stem, onnx.load(path)
    onnx.checker.check_model(model)
    assert model.opset_import[0].domain == ""
    assert re.fullmatch(rf".+-{model.opset_import[0].version}-(int8|qdq)", name)
    session = onnxruntime.InferenceSession(path)
    check_manifest(bundle, name, model, session)
    with tarfile.open(bundle / f"{name}.tar.gz") as tarball:
        files = {entry.name: tarball.extractfile(entry).read() for entry in tarball if entry.isfile()}
        tarball.fileobj.seek(257)
        assert tarball.fileobj.read(8) == tarfile.GNU_MAGIC
    assert {file: files[file] for file in files if file.endswith(".onnx")} == {f"{name}/{path.name}": path.read_bytes()}
    assert not any("seq" in file for file in files)
    folders = sorted({file.rpartition("/")[0] for file in files if file.startswith(f"{name}/test")})
    assert folders[0] == f"{name}/test_data_set_0"
    for folder in folders[:most_sets]:
        check_set(files, folder, session)


if __name__ == "__main__":
    check_bundle(Path(sys.argv[1]), most_sets=1)  # An emulated CPU takes seconds for each.
