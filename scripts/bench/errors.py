"""The one error that these scripts report without a traceback."""

import sys
from collections.abc import Callable
from typing import NoReturn


class BenchError(Exception):
    """Says what went wrong and, where it can, how to mend it."""


class UsageError(BenchError):
    """The call itself is wrong."""


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def exit_with(main: Callable[[], int]) -> NoReturn:
    """Runs a script's body, and gives it hone's own exit statuses."""
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        progress(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
