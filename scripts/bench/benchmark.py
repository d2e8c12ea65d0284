"""Tunes each model, checks its library's answers, and times it beside hone's peers.

A finished tuning is not repeated, so after an interruption the same command carries on.
"""

import argparse
import datetime
import os
import platform
import re
import subprocess
from pathlib import Path

from bench import catalog, report
from bench.comparison import compare
from bench.engines import PEERS
from bench.errors import BenchError, UsageError, exit_with, progress
from bench.make_models import ensure_model
from bench.tuning import file_digest, make_library


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=__doc__,
        epilog=catalog.listing(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, build = parser.add_argument, catalog.ROOT / "build"
    add("names", nargs="*", default=["networks"], metavar="MODEL", help="model or group (default: networks)")
    add("--threads", type=int, default=1, metavar="N", help="for hone and its peers alike (default: 1)")
    add("--time", default="3m", help="tuning time for each model (default: 3m)")
    add("--no-tune", action="store_true", help="build from the log of an earlier run")
    add("--rounds", type=int, default=21, metavar="N", help="bursts for each engine (default: 21)")
    add("--models", type=Path, default=catalog.DEFAULT_FOLDER, metavar="DIR", help="default: models/")
    add("--work", type=Path, default=build / "benchmark", metavar="DIR", help="default: build/benchmark/")
    add("--hone", type=Path, default=build / "bin" / "hone", metavar="PATH", help="default: build/bin/hone")
    add("--json", action="store_true", help="print JSON instead of Markdown")
    args = parser.parse_args()
    if args.threads < 1 or args.rounds < 2:
        parser.error("--threads must be at least 1, and --rounds at least 2")
    args.hone = args.hone.absolute()
    return args


def _conditions(hone: Path, threads: int) -> report.Conditions:
    if not hone.is_file() or not os.access(hone, os.X_OK):
        raise UsageError(f"{hone} is not a program; run scripts/setup, or name one with --hone")
    printed = subprocess.run([hone, "--version"], capture_output=True, text=True, check=False).stdout
    versions = {"hone": f"{printed.removeprefix('hone').strip()} (binary {file_digest(hone)})".strip()}
    versions |= {name: peer.version for name, peer in PEERS.items()}
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    today = datetime.date.today().isoformat()
    return report.Conditions(today, cpu[1] if cpu else platform.machine(), threads, versions)


def _benchmark(model: catalog.Model, args: argparse.Namespace) -> report.Row:
    try:
        ensure_model(model, args.models)
        budget = None if args.no_tune else args.time
        library, tuning = make_library(args.hone, model, args.models, args.work, args.threads, budget)
        comparison = compare(model, args.models, library, args.threads, args.rounds)
    except (BenchError, OSError) as error:
        progress(f"{model.name} failed: {error}")
        return report.Row(model.name, model.group, failure=str(error))
    progress(f"{model.name}: " + ", ".join(f"{e} {ms:.3f} ms" for e, ms in comparison.milliseconds.items()))
    return report.Row(model.name, model.group, tuning, comparison)


def main() -> int:
    args = _parse_arguments()
    models = catalog.select(args.names)
    conditions = _conditions(args.hone, args.threads)
    rows = [_benchmark(model, args) for model in models]
    print((report.as_json if args.json else report.as_markdown)(conditions, rows))
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    exit_with(main)
