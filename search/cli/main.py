"""The entry point. Nothing heavy is imported until the arguments are known, so `--help` is immediate."""

import signal
import sys
import time
from collections.abc import Sequence

from search.cli.arguments import parser
from search.errors import SearchError

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    started = time.time()
    arguments = parser().parse_args(argv)
    arguments.started = started
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from search.cli import commands

        getattr(commands, f"{arguments.command}_command")(arguments)
    except SearchError as error:
        return _fail(str(error), error.exit_code)
    except BrokenPipeError:
        return 0
    except OSError as error:
        return _fail(f"{error.strerror}: {error.filename}" if error.filename else str(error), 1)
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        return INTERRUPTED
    return 0


def _fail(message: str, code: int) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return code
