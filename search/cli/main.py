"""The entry point. Nothing heavy is imported until the arguments are known, so `--help` is immediate."""

import atexit
import gc
import signal
import sys
import time
from collections.abc import Sequence

from search.cli.arguments import parser
from search.errors import SearchError
from search.libraries import collect_rarely

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    started = time.time()
    arguments = parser().parse_args(argv)
    arguments.started = started
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    collect_rarely()
    atexit.register(gc.freeze)  # or leaving takes a second
    try:
        from search.cli import commands

        getattr(commands, f"{arguments.command}_command")(arguments)
    except SearchError as error:
        return _fail(error, f"Error: {error}", error.exit_code)
    except BrokenPipeError:
        return 0
    except OSError as error:
        cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror or error
        return _fail(error, f"Error: {cause}", 1)
    except KeyboardInterrupt as error:
        return _fail(error, "\nStopped.", INTERRUPTED)
    return 0


def _fail(error: BaseException, message: str, code: int) -> int:
    print(message, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    return code
