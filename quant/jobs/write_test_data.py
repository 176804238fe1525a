"""Tagged test sets for any model."""

from pathlib import Path

from quant.data.images import read_bgr
from quant.errors import QuantError
from quant.files import StrPath, as_path, new_folder, write_synced
from quant.graph.load import read_model
from quant.intake.splits import sample_images
from quant.intake.subject import naming, open_subject
from quant.runtime import Session, random_feed
from quant.zoo.sets import find_sets, write_sets


def write_test_data(
    input_model: StrPath,
    output_dir: StrPath,
    *,
    config: StrPath | None = None,
    data_path: StrPath | None = None,
    count: int = 1,
) -> list[Path]:
    """Fill a new folder with a copy of the model and `count` sets, from images or else from seeded random inputs."""
    source, output = as_path(input_model), as_path(output_dir)
    with naming(source, config), new_folder(output) as folder:
        if data_path is not None:
            subject = open_subject(source, config)
            subject.log_notes()
            images = sample_images(data_path, count, subject.config.tuning.random_seed)
            model, feeder = subject.detector.model, subject.feeder()
            feeds = (feeder.feed([read_bgr(image)])[0] for image in images)
        elif config is not None:
            raise QuantError("A config says how to feed images. Give --data_path too, or neither for random inputs.")
        else:
            inputs = Session(model := read_model(source).content).inputs
            feeds = (random_feed(inputs, seed) for seed in range(count))
        write_sets(folder, model, feeds)
        write_synced(folder / f"{source.stem}.onnx", model)
    return find_sets(output)
