"""Write docs/config.md and docs/config.schema.json from the schema. A test keeps them current."""

import json
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from quant.config.load import section_in
from quant.config.schema import Config
from quant.config.values import Section

DOCS = Path(__file__).resolve().parents[1] / "docs"
OPENING = """# Config reference

<!-- Written by scripts/write_config_docs.py. -->

`--config` takes a YAML file or the name of a [bundled config](families.md). The schema is Neural Compressor 1.x's with
more keys, so a YAML file from its YOLOv4 example runs as it is. Every key is optional. `model.name` brings that
family's `preprocess` and `postprocess` values, which replace the defaults below:

```yaml
model:
  name: yolov5
tuning:
  accuracy_criterion:
    absolute: 0.003
```

- An unknown key, or an `op_wise` pattern that matches no node, is an error that gives the nearest real name.
- A list may be one value or `"a,b"`. A fraction may be `1%`. Fixed words may be in any case.
- A setting that costs speed or accuracy is obeyed, and the summary says what to delete.
- Editors can check a file against [config.schema.json](config.schema.json). With the YAML language server, start it
  with `# yaml-language-server: $schema=PATH/config.schema.json`.
"""


def _words(annotation: Any) -> Iterator[str]:
    if typing.get_origin(annotation) is typing.Literal:
        yield from typing.get_args(annotation)
    else:
        yield from (word for part in typing.get_args(annotation) for word in _words(part))


def _rows(section: type[Section], prefix: str) -> Iterator[tuple[str, str | None]]:
    """Yield each key with its table row, or with None if it is ignored."""
    for name, field in section.model_fields.items():
        key, inner = prefix + name, section_in(field.annotation)
        if field.json_schema_extra:
            yield key, None
            continue
        if field.description:
            plain = field.default[0] if isinstance(field.default, tuple) and len(field.default) == 1 else field.default
            unset = inner or plain is None or field.is_required()
            default = "" if unset else f"`{plain if isinstance(plain, str) else json.dumps(plain)}`"
            words = ", ".join(f"`{word}`" for word in _words(field.annotation))
            yield key, f"| `{key}` | {default} | {f'{words}. ' if ',' in words else ''}{field.description} |"
        if inner and typing.get_origin(field.annotation) is not dict:
            yield from _rows(inner, f"{key}.")


def reference() -> str:
    rows = dict(_rows(Config, ""))
    table = "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *filter(None, rows.values())])
    ignored = "\n".join(f"- `{key}`" for key, row in rows.items() if row is None)
    return f"{OPENING}\n## Keys\n\n{table}\n\n## Accepted without effect\n\nA run names these once.\n\n{ignored}\n"


def pages() -> dict[Path, str]:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Config.model_json_schema()
    return {DOCS / "config.md": reference(), DOCS / "config.schema.json": json.dumps(schema, indent=1) + "\n"}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
