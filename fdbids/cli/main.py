"""Runs one level, and turns whatever goes wrong into a message and an exit code."""

import errno
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from types import FrameType

from fdbids.cli.parser import parse
from fdbids.cli.settings import Settings
from fdbids.errors import FdbidsError, from_os_error
from fdbids.execution import collect_rarely

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def _interrupt(number: int, _frame: FrameType | None) -> None:
    raise KeyboardInterrupt(number)


def _run(settings: Settings) -> int:
    if sys.platform == "win32":
        raise FdbidsError(
            "fdbids runs on Linux and macOS, and not on Windows. Use WSL, or the container "
            "(docs/install.md)."
        )
    logging.basicConfig(format="%(message)s")
    logging.getLogger("fdbids").setLevel(logging.DEBUG if settings.verbose else logging.INFO)
    # Work is spread over processes, each with one thread: --nprocs then holds, and sums
    # come out the same whatever it is.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    # Matplotlib would keep its font list in HOME, and take the user's styles from there.
    os.environ["MPLCONFIGDIR"] = str(settings.out_dir / ".fdbids" / "matplotlib")
    signal.signal(signal.SIGTERM, _interrupt)
    collect_rarely()
    return import_module(f"fdbids.cli.{settings.level}").run(settings)


def run_levels(read_settings: Callable[[], Sequence[Settings]]) -> int:
    """Run levels until one fails, and return the exit code."""
    try:
        return next(filter(None, map(_run, read_settings())), 0)
    except KeyboardInterrupt as stop:
        print("fdbids: stopped. Finished results are kept; run again to go on.", file=sys.stderr)
        return 128 + (stop.args[0] if stop.args else signal.SIGINT)
    except (FdbidsError, OSError) as cause:
        if isinstance(cause, OSError) and cause.errno == errno.EPIPE:
            return 128 + signal.SIGPIPE
        error = from_os_error(cause) if isinstance(cause, OSError) else cause
        print(f"fdbids: error: {error}", file=sys.stderr)
        return error.exit_code


def main(argv: Sequence[str] | None = None) -> int:
    return run_levels(lambda: [parse(argv)])
