"""The errors that users see. Each message names the cause and, where there is one, the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class QuantError(Exception):
    """Input that the pipeline cannot use."""


class ConfigError(QuantError):
    """A config that is malformed, or does not fit the model."""


class DataError(QuantError):
    """Images or labels that are missing, damaged or inconsistent."""


class ModelError(QuantError):
    """A file that is not a usable ONNX detector."""


class GoalMissedError(QuantError):
    """No candidate met the accuracy goal. The message says where the best one is."""


def nearest(word: str, choices: Iterable[str], count: int = 1) -> str:
    """Quote the choices that are most like `word`."""
    return ", ".join(map(repr, get_close_matches(word, sorted(choices), count, cutoff=0)))


def some(items: Iterable[object], count: int = 5, separator: str = ", ") -> str:
    """List the first items and count the rest."""
    texts = [str(item) for item in items]
    rest = [f"and {len(texts) - count} more"] if len(texts) > count else []
    return separator.join(texts[:count] + rest)
