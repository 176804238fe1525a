"""Printing. Whatever comes from a user's files is shown as text, never as markup or as control codes."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from quant.progress import listening


def plain(text: object) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda code: ascii(code[0])[1:-1], str(text))


def say(*lines: object) -> None:
    for line in lines:
        print(plain(line))


def complain(*lines: object) -> None:
    for line in lines:
        print(plain(line), file=sys.stderr)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = (Column(name, justify="right" if i else "left", overflow="fold") for i, name in enumerate(header))
    shown = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        shown.add_row(*(Text(plain(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 400)
    with console.capture() as captured:
        console.print(shown)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n")


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the current step with the time left, unless standard error is piped."""
    if not sys.stderr.isatty():
        yield
        return
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    tasks: dict[str, TaskID] = {}

    def show(label: str, done: int, total: int) -> None:
        if label not in tasks:
            bars.start()
            tasks[label] = bars.add_task(label, total=total)
        bars.update(tasks[label], completed=done)
        if done == total:
            bars.remove_task(tasks.pop(label))
        if not tasks:
            bars.stop()

    try:
        with listening(show):
            yield
    finally:
        bars.stop()
