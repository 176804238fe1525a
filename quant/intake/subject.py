"""A model file with the config that goes with it."""

import ast
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quant.cache import Cache, default_folder
from quant.config.load import bundled, ignored_keys, load_config
from quant.config.schema import Config
from quant.data.classes import known_classes, match_classes
from quant.data.dataset import Category, Dataset
from quant.detection.decoders import Decoder
from quant.errors import ConfigError, ModelError, some
from quant.evaluation.detector import Detector
from quant.evaluation.feeder import Feeder
from quant.files import StrPath, as_path
from quant.graph.load import Model, read_model
from quant.intake.family import fitting_families
from quant.runtime import Session


@dataclass(frozen=True, eq=False)
class Subject:
    """`files` are all that were read, which no output may replace."""

    path: Path
    detector: Detector
    config_name: str
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    class_names: tuple[str, ...] | None

    @property
    def config(self) -> Config:
        return self.detector.config

    @property
    def cache(self) -> Cache:
        workspace = self.config.tuning.workspace
        folder = workspace.resume or workspace.path
        # Neural Compressor's `resume` names a snapshot file inside the workspace.
        path = as_path(folder) if folder else default_folder()
        return Cache(path.parent if path.is_file() or path.suffix == ".snapshot" else path)

    def feeder(self) -> Feeder:
        """For jobs that do not run the detector: the session that tells its input is not kept."""
        return Feeder.of(Session(self.detector.model, optimize=False).inputs, self.config.preprocess)

    def log_notes(self) -> None:
        """For jobs whose result has no place for them."""
        for note in self.notes:
            logging.getLogger("quant").warning(note)

    def classes(self, count: int | None) -> dict[int, Category]:
        return known_classes(self.class_names, count, by_id=self.config.postprocess.labels == "category_id")

    def classes_in(self, data: Dataset, count: int | None) -> dict[int, int]:
        return match_classes(data, self.class_names, count, by_id=self.config.postprocess.labels == "category_id")


@contextmanager
def naming(model: StrPath, config: StrPath | None = None) -> Iterator[None]:
    """Put the file's name before each error about a model or a config that does not have it yet."""
    try:
        yield
    except (ModelError, ConfigError) as error:
        path = model if isinstance(error, ModelError) else config
        if path is None or str(error).startswith(str(as_path(path))):
            raise
        raise type(error)(f"{as_path(path)}: {error}") from error


def _names_in(model: Model) -> tuple[str, ...] | None:
    """Read the class names that Ultralytics' exporters store as a Python literal."""
    try:
        names = ast.literal_eval(model.metadata.get("names", ""))
        return tuple(str(names[label]) for label in range(len(names))) or None
    except (ValueError, SyntaxError, TypeError, KeyError, RecursionError, MemoryError):
        return None


def _only_family(model: Model) -> str:
    families = fitting_families(Session(model.content))
    if len(families) == 1:
        return families[0]
    if families:
        raise ConfigError(f"The model fits more than one family. Choose with --config: {', '.join(families)}.")
    raise ConfigError(
        f"The model fits no bundled family. Give --config: a YAML file, or one of {', '.join(bundled())}."
    )


def open_subject(
    input_model: StrPath,
    config: StrPath | None,
    decoder: Decoder | None = None,
    scheduler: str | None = None,
    *,
    to_quantize: bool = False,
) -> Subject:
    settings = None if config is None else load_config(config)
    model, notes = read_model(path := as_path(input_model)), []
    if to_quantize and model.quantized:
        raise ModelError(f"{path}: this model is already quantized. Give the FP32 model that it was made from.")
    if config is None or settings is None:
        settings = load_config(bundled()[config := _only_family(model)])
        notes.append(f"No --config was given. The model's shapes fit only {config}, so that config was used.")
    if ignored := list(ignored_keys(settings)):
        notes.append(f"These config keys have no effect here: {some(ignored, 20)}.")
    if scheduler:
        evaluation = settings.evaluation.model_copy(update={"scheduler": scheduler})
        settings = settings.model_copy(update={"evaluation": evaluation})
    names = settings.model.classes or _names_in(model)
    files = (path, as_path(config), *model.side_files)
    return Subject(path, Detector(model.content, settings, decoder), as_path(config).name, files, tuple(notes), names)
