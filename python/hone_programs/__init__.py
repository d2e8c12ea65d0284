"""hone's programs, in bin/ beside this file. Apart from `hone`, so that a command starts without NumPy."""

import os
import signal
import sys
from pathlib import Path

FOLDER = Path(__file__).absolute().with_name("bin")


def _become(name: str) -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(FOLDER / name, [str(FOLDER / name), *sys.argv[1:]])


def hone() -> None:
    _become("hone")


def hone_agent() -> None:
    _become("hone-agent")
