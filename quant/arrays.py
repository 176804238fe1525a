"""Names for the array types in signatures. Docstrings give shapes and element types."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Feed: TypeAlias = dict[str, Array]
Shape: TypeAlias = tuple[int, ...]
Size: TypeAlias = tuple[int, int]
"""Height and width in pixels."""
