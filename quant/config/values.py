"""The building blocks of the schema, which take values in the forms that people write them."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, GetJsonSchemaHandler, model_validator
from pydantic_core import CoreSchema

T = TypeVar("T")


class Section(BaseModel):
    """A mapping in which an unknown key is an error, and a key with no value takes its default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list | tuple) else [value]


def _percent(value: Any) -> Any:
    return float(value.strip()[:-1]) / 100 if isinstance(value, str) and value.strip().endswith("%") else value


@dataclass(frozen=True)
class _AlsoWritten:
    """Lets the JSON Schema accept text that matches `pattern`, and in place of a list its one item."""

    pattern: str

    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        plain = handler(core)
        return {"anyOf": [plain, *filter(None, [plain.get("items")]), {"type": "string", "pattern": self.pattern}]}


Word = Annotated[T, BeforeValidator(_lower)]
"""A fixed word, in any case."""
Several = Annotated[tuple[T, ...], BeforeValidator(_as_list), Field(min_length=1), _AlsoWritten(",")]
"""One value, a list, or "a,b"."""
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_percent), _AlsoWritten("%$")]
"""0.01 or 1%."""


def ignored() -> Any:
    """Declare a key of Neural Compressor's schema that has no meaning here."""
    return Field(default=None, description="Accepted and ignored.", json_schema_extra={"ignored": True})
