"""Runs the program `hone`. Compiling stays in its own process, so its faults cannot end the caller's."""

import contextlib
import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import hone_programs
from hone._options import to_flags

PROGRAM = hone_programs.FOLDER / "hone"
_BAD_INPUT = 2


def run(
    command: Sequence[str],
    options: Mapping[str, Any],
    argument: str | None = None,
    *,
    folder: Path | None = None,
    is_job: bool = False,
) -> Any:
    """The command's JSON value. It raises ValueError if the input is at fault, and else RuntimeError.

    A job shows its progress, and hears the terminal's Ctrl-C. Other commands stop only if the caller does.
    """
    # On a terminal the program draws a table. Elsewhere it writes lines, and a notebook sees only sys.stderr.
    draws = is_job and sys.stderr is not None and sys.stderr.isatty()
    with tempfile.TemporaryDirectory(prefix="hone-") as scratch, tempfile.TemporaryFile() as answer:
        words = [*command, "--json", *to_flags(options, Path(scratch))]
        last_line = ""
        with subprocess.Popen(
            [PROGRAM, *words, *([] if argument is None else ["--", argument])],
            cwd=folder,
            start_new_session=not is_job,
            stdin=subprocess.DEVNULL,
            stdout=answer,
            stderr=None if draws else subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                for last_line in process.stderr or ():
                    if is_job:
                        print(last_line, end="", file=sys.stderr, flush=True)
                process.wait()
            except BaseException:
                _stop(process, is_job)
                raise
        answer.seek(0)
        text = answer.read()
    if process.returncode == 0:
        return json.loads(text)
    if process.returncode < 0 or not text:
        raise RuntimeError(f"hone {command[0]} ended with status {process.returncode}: {last_line.strip()}")
    raise (ValueError if process.returncode == _BAD_INPUT else RuntimeError)(json.loads(text)["error"])


def _stop(process: subprocess.Popen[str], is_job: bool) -> None:
    """Ctrl-C has usually reached a job too, and a second one would keep it from being cancelled."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(2 if is_job else 0)
    process.send_signal(signal.SIGINT)
    process.communicate()
