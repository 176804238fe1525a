"""Laying out the demo's model, config and data, as a user's own would be."""

from pathlib import Path

from quant.demo.shapes import write_dataset
from quant.files import new_folder


def demo_inputs(folder: Path) -> tuple[Path, Path, Path]:
    """Return the model, the config and the data, which is generated under `folder` unless it is there."""
    here, data = Path(__file__).parent, folder / "shapes"
    if not data.exists():
        with new_folder(data) as new:
            write_dataset(new)
    return here / "shapes_yolov4.onnx", here / "demo.yaml", data
