"""Tells whoever listens how far a long step has come. The library itself prints nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]
"""Called with a step's label, the items done and their total."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of everything inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    listener = _listener.get()
    if listener:
        listener(label, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        if listener:
            listener(label, done, total)
