"""Reading YAML within limits, with duplicate keys refused."""

from pathlib import Path
from typing import Any

import yaml

from quant.errors import QuantError
from quant.files import MIB, read_limited

MAX_BYTES = MIB
MAX_DEPTH = 32
MAX_VALUES = 100_000
_CHARACTERS_A_VALUE = 100
_HINTS = {
    "\t": " YAML is indented with spaces, not tabs.",
    "\xa0": " Replace the no-break spaces, which come with text copied from web pages, by plain ones.",
}


class _Loader(yaml.SafeLoader):
    """Leaves values as text for their reader to type. YAML 1.1 would make `no` False and `0416` 270."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        start: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"the key {key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
        return node


def _check_size(content: bytes) -> None:
    """Count values as if aliases were written out, without building anything."""
    count, sizes = 0, dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_A_VALUE
            count += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # An alias inside its own anchor has no end.
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        if len(opened) > MAX_DEPTH:
            raise yaml.YAMLError(f"nesting is over the limit of {MAX_DEPTH} levels")
        if count > MAX_VALUES:
            raise yaml.YAMLError(f"with its aliases written out, it is over the limit of {MAX_VALUES:,} values")


def read_mapping(path: Path, error: type[QuantError]) -> dict[Any, Any]:
    """Read one document of nested mappings, lists, strings and None."""
    content = read_limited(path, MAX_BYTES, "a YAML file", error)
    try:
        _check_size(content)
        documents = [document for document in yaml.load_all(content, _Loader) if document is not None]
    except yaml.MarkedYAMLError as cause:
        line = f", line {cause.problem_mark.line + 1}" if cause.problem_mark else ""
        hint = "".join(text for character, text in _HINTS.items() if character.encode() in content)
        raise error(f"{path}{line}: {cause.problem}.{hint}") from cause
    except yaml.reader.ReaderError as cause:
        raise error(f"{path}: byte {cause.position} is not text. Save the file as UTF-8.") from cause
    except (yaml.YAMLError, ValueError) as cause:
        raise error(f"{path}: {cause}.") from cause
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise error(f"{path}: expected one YAML document of `key: value` lines.")
    return documents[0]
