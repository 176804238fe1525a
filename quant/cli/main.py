"""The `quant` command: runs one job, and turns whatever ends it into a message and an exit code."""

import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence

from quant.cli.arguments import build_parser
from quant.cli.exit_codes import Exit
from quant.errors import GoalMissedError, QuantError


def _ending(error: BaseException) -> tuple[Exit, str]:
    if isinstance(error, KeyboardInterrupt):
        return Exit.INTERRUPTED, "Interrupted. Run the same command again to go on from the work that was finished."
    if isinstance(error, GoalMissedError):
        return Exit.FAILED_CHECK, str(error)
    if isinstance(error, QuantError):
        return Exit.BAD_INPUT, f"error: {error}"
    if isinstance(error, OSError):
        return Exit.SYSTEM, f"error: {error.filename}: {error.strerror}." if error.filename else f"error: {error}."
    if isinstance(error, MemoryError):
        return Exit.SYSTEM, "error: out of memory."
    return Exit.INTERNAL, f"internal error: {error!r}. Please report it, with the output of --verbose."


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # OpenCV would write its own line about each damaged image, and start threads beside ours.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from quant.cli import commands, screen

        with screen.progress_bars():
            code = getattr(commands, arguments.command.replace("-", "_"))(arguments)
        sys.stdout.flush()
        return int(code or Exit.OK)
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.SYSTEM
    except (Exception, KeyboardInterrupt) as error:
        from quant.cli.screen import complain

        if arguments.verbose:
            traceback.print_exc()
        code, message = _ending(error)
        complain(message)
        return int(code)
    finally:
        signal.signal(signal.SIGTERM, earlier)
