"""Where hone's source and programs are, and how they were built."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("HONE_BUILD", "build")
BIN = BUILD / "bin"


def setting(name: str) -> str:
    """One of CMake's, such as HONE_LLVM."""
    (value,) = re.findall(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return str(value)


def llvm_tool(name: str) -> str:
    """Of the version that hone was built with."""
    return f"{name}-{setting('HONE_LLVM')}"
