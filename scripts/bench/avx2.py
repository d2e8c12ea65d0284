"""Measures as on a processor that has only AVX2. Its pipes and caches are still this one's."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from bench.checkout import llvm_tool


def add_avx2_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--avx2", action="store_true", help="hold hone and its peers to AVX2")


def target_for(args: argparse.Namespace) -> str:
    """With --avx2, this program first starts again, since the peers look at the processor as they load."""
    if not args.avx2:
        return "host"
    args.work /= "avx2"
    shim = args.work.absolute() / "hide_avx512.so"
    if os.environ.get("LD_PRELOAD") != str(shim):
        args.work.mkdir(parents=True, exist_ok=True)
        source = Path(__file__).with_name("hide_avx512.c")
        subprocess.run([llvm_tool("clang"), "-shared", "-fPIC", source, "-o", shim], check=True)
        os.execve(
            sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"LD_PRELOAD": str(shim)}
        )
    return "x86-64-v3"
