"""From a path or a bundled name to a validated Config."""

import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from quant.config.schema import Config
from quant.config.values import Section
from quant.config.yaml_file import read_mapping
from quant.errors import ConfigError, nearest, some
from quant.files import StrPath, as_path


def bundled() -> dict[str, Path]:
    """Map each bundled family to its file: inside the package in a wheel, beside it in a checkout."""
    here = Path(__file__).parent
    folder = here / "bundled" if (here / "bundled").is_dir() else here.parents[1] / "configs"
    return dict(sorted((path.stem, path) for path in folder.glob("*.yaml")))


def load_config(source: StrPath) -> Config:
    """Read a config file or, where there is no such file, the bundled config of that name."""
    path, families = as_path(source), bundled()
    if not path.is_file() and path.parent in (Path(), Path("configs")):
        path = families.get(_family(path.name).removesuffix(".yaml").removesuffix(".yml"), path)
    if not path.exists():
        raise ConfigError(f"{path}: no such config file. The bundled configs are {', '.join(families)}.")
    document = read_mapping(path, ConfigError)
    config = _validate(document, path)
    family = families.get(_family(config.model.name or ""))
    if family is None:
        if config.model.name and config.postprocess.decoder is None:
            raise ConfigError(
                f"{path}: model.name: {config.model.name!r} is not a bundled family. The nearest is "
                f"{nearest(config.model.name, families)}. Name one, set postprocess.decoder, or leave the name out."
            )
        return config
    defaults = read_mapping(family, ConfigError)
    for section in ("preprocess", "postprocess"):
        given = getattr(config, section).model_dump(exclude_unset=True)
        document[section] = {**defaults.get(section, {}), **given}
    return _validate(document, path)


def ignored_keys(section: Section, prefix: str = "") -> Iterator[str]:
    """Name the keys that were given and have no effect."""
    for key, field in type(section).model_fields.items():
        value = getattr(section, key)
        if isinstance(value, Section):
            yield from ignored_keys(value, f"{prefix}{key}.")
        elif field.json_schema_extra and key in section.model_fields_set:
            yield prefix + key


def section_in(annotation: Any) -> type[Section] | None:
    """Find the section that a field holds, also inside an optional or a mapping."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, typing.get_args(annotation))), None)


def _family(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _validate(document: dict[Any, Any], path: Path) -> Config:
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        faults = [fault for fault in error.errors() if fault["type"] != "too_short" or not fault["input"]]
        raise ConfigError(some((f"{path}: {_explain(fault)}" for fault in faults), separator="\n")) from error


def _section_at(keys: list[str]) -> type[Section]:
    section: type[Section] = Config
    remaining = iter(keys)
    for key in remaining:
        annotation = section.model_fields[key].annotation
        section = section_in(annotation) or section
        if typing.get_origin(annotation) is dict:
            next(remaining)  # A node name or an op type.
    return section


def _explain(fault: ErrorDetails) -> str:
    keys = [key for key in fault["loc"] if isinstance(key, str) and key != "[key]"]
    where = ".".join(keys)
    if fault["type"] == "extra_forbidden":
        best = nearest(keys[-1].lower(), _section_at(keys[:-1]).model_fields)
        return f"unknown key {where if where.isprintable() else repr(where)}. The nearest valid key is {best}."
    if fault["type"] == "model_type":
        return f"{where}: expected indented `key: value` lines, not {fault['input']!r:.60}."
    given = "" if isinstance(fault["input"], dict) else f" (given: {fault['input']!r:.60})"
    return f"{where}: {fault['msg'].removeprefix('Value error, ')}{given}."
