"""The flags that scripts/benchmark and scripts/study share."""

import argparse
import os
from pathlib import Path

from bench import catalog
from bench.checkout import BIN, BUILD


def _program(text: str) -> Path:
    if not Path(text).is_file() or not os.access(text, os.X_OK):
        raise argparse.ArgumentTypeError(f"{text} is not a program; run scripts/setup, or name one")
    return Path(text).absolute()


def _rounds(text: str) -> int:
    if not text.isdigit() or int(text) < 2:
        raise argparse.ArgumentTypeError("it must be a number, and at least 2")
    return int(text)


def add_common_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rounds", type=_rounds, default=21, metavar="N", help="bursts for each engine (default: 21)")
    add("--models", type=Path, default=catalog.DEFAULT_FOLDER, metavar="DIR", help="default: models/")
    add("--work", type=Path, default=BUILD / "benchmark", metavar="DIR", help="default: build/benchmark/")
    add("--hone", type=_program, default=f"{BIN}/hone", metavar="PATH", help="default: build/bin/hone")
