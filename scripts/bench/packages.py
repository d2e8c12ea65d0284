"""Large packages, installed only when something needs them."""

import importlib
import subprocess
import sys
from pathlib import Path

from bench.errors import BenchError


def install(name: str, venv: Path = Path(sys.prefix)) -> None:
    """Adds scripts/requirements/NAME.txt to this environment, or to another."""
    if subprocess.call([Path(__file__).parents[1] / "lib" / "venv", venv, name]) != 0:
        raise BenchError(f"cannot install the packages of scripts/requirements/{name}.txt")
    importlib.invalidate_caches()
