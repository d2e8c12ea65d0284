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


def add_models_flag(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--models", type=Path, default=catalog.DEFAULT_FOLDER, metavar="DIR", help="default: models/")


def add_place_flags(parser: argparse.ArgumentParser) -> None:
    add_models_flag(parser)
    add = parser.add_argument
    add("--work", type=Path, default=BUILD / "benchmark", metavar="DIR", help="default: build/benchmark/")
    add("--hone", type=_program, default=f"{BIN}/hone", metavar="PATH", help="default: build/bin/hone")


def add_common_flags(parser: argparse.ArgumentParser, rounds: int = 21) -> None:
    meaning = f"bursts for each engine (default: {rounds})"
    parser.add_argument("--rounds", type=_rounds, default=rounds, metavar="N", help=meaning)
    add_place_flags(parser)
