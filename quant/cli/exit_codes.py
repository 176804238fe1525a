"""docs/cli.md explains each."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED_CHECK = 1
    BAD_INPUT = 2
    CANNOT_COMPARE = 3
    SYSTEM = 4
    INTERNAL = 70
    INTERRUPTED = 130
