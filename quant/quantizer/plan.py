"""The choices that make one candidate. With the float model and its statistics, they fix every byte."""

from dataclasses import dataclass, fields, replace
from typing import Any


@dataclass(frozen=True)
class Plan:
    """Every set holds layer names. A layer in none of them is integer, with the fastest recipe."""

    floats: frozenset[str] = frozenset()
    bridged: frozenset[str] = frozenset()
    """Activations computed in float, channels-last, between two integer layers."""
    unrounded: frozenset[str] = frozenset()
    """Integer Convs that hand their sums to a bridged activation without rounding them to uint8."""
    equalized: frozenset[str] = frozenset()
    """Layers whose output gets a scale for each channel even where that costs a multiplication."""
    refined: frozenset[str] = frozenset()
    """1 x 1 heads whose most important filters get back what rounding took from their weights."""
    pinned: frozenset[str] = frozenset()
    """The floats that the config asks for. Such a Conv stays a Conv, where its user will look for it."""
    ranges: frozenset[tuple[str, str]] = frozenset()
    """Pairs of a layer and the calibration method of its output, where that is not `method`."""
    symmetric: frozenset[str] = frozenset()
    one_activation_scale: frozenset[str] = frozenset()
    one_weight_scale: frozenset[str] = frozenset()
    method: str = "mse"
    percentile: float = 99.999
    weight_limit: int = 64
    qdq: bool = False

    def joined(self, other: "Plan") -> "Plan":
        """Add the dearer recipes of `other`."""
        recipes = ("floats", "bridged", "unrounded", "equalized", "refined")
        return replace(self, **{name: getattr(self, name) | getattr(other, name) for name in recipes})

    def to_json(self) -> dict[str, Any]:
        """Sorted, so that equal plans give equal text in every process."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: sorted(value) if isinstance(value, frozenset) else value for name, value in values.items()}
