"""Tunes each model, checks its library's answers, and times it beside its default and hone's peers.

A finished tuning is not repeated, so after an interruption the same command carries on.
"""

import argparse
import datetime
import platform
import re
import subprocess
from pathlib import Path

from bench import catalog, report
from bench.avx2 import add_avx2_flag, target_for
from bench.comparison import compare
from bench.engines import OtherLibrary, Peer
from bench.errors import BenchError, exit_with, progress
from bench.flags import add_common_flags
from bench.make_models import ensure_model
from bench.metaschedule import MetaSchedule
from bench.peers import PEERS
from bench.tuning import build_library, file_digest, make_library


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=__doc__,
        epilog=catalog.listing(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", default=["networks"], metavar="MODEL", help="model or group (default: networks)")
    add("--threads", type=int, default=1, metavar="N", help="for hone and its peers alike (default: 1)")
    add("--time", default="3m", help="tuning time for each model (default: 3m)")
    add("--no-tune", action="store_true", help="build from the log of an earlier run")
    add("--peer", action="append", choices=PEERS, help="time only this peer; may repeat (default: all)")
    add_avx2_flag(parser)
    add("--tvm", type=float, metavar="MINUTES", help="also tune each model with TVM's MetaSchedule")
    add_common_flags(parser)
    add("--json", action="store_true", help="print JSON instead of Markdown")
    args = parser.parse_intermixed_args()
    if args.threads < 1:
        parser.error("--threads must be at least 1")
    args.target = target_for(args)
    return args


def _peers(model: catalog.Model, args: argparse.Namespace) -> dict[str, Peer]:
    peers = {name: PEERS[name] for name in args.peer or PEERS}
    if args.tvm is None:
        return peers
    folder = args.work / model.name / f"tvm-{args.tvm:g}m-threads-{args.threads}"
    return peers | {"tvm": MetaSchedule(folder, 60 * args.tvm)}


def _conditions(hone: Path, peers: dict[str, Peer], threads: int, avx2: bool) -> report.Conditions:
    printed = subprocess.run([hone, "--version"], capture_output=True, text=True, check=False).stdout
    versions = {"hone": f"{printed.removeprefix('hone').strip()} (binary {file_digest(hone)})".strip()}
    versions |= {name: peer.version for name, peer in peers.items()}
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    today = datetime.date.today().isoformat()
    titles = {name: peer.title for name, peer in peers.items()}
    cpu_name = cpu[1] if cpu else platform.machine()
    return report.Conditions(today, cpu_name, threads, versions, titles, avx2)


def _benchmark(model: catalog.Model, args: argparse.Namespace) -> report.Row:
    try:
        ensure_model(model, args.models)
        budget = None if args.no_tune else args.time
        library, tuning = make_library(
            args.hone, model, args.models, args.work, args.threads, budget, target=args.target
        )
        default = library.with_name(f"{library.name}-default")
        build_library(args.hone, model, args.models, default, None, args.threads, args.target)
        peers = {report.DEFAULT: OtherLibrary("hone's default", default), **_peers(model, args)}
        if isinstance(tvm := peers.get("tvm"), MetaSchedule):
            tvm.tune(model.path(args.models), model.dims, args.threads)
        comparison = compare(model, args.models, library, peers, args.threads, args.rounds)
    except (BenchError, OSError) as error:
        progress(f"{model.name} failed: {error}")
        return report.Row(model.name, model.group, failure=str(error))
    progress(f"{model.name}: " + ", ".join(f"{e} {ms:.3f} ms" for e, ms in comparison.milliseconds.items()))
    return report.Row(model.name, model.group, tuning, comparison)


def main() -> int:
    args = _parse_arguments()
    models = catalog.select(args.names)
    conditions = _conditions(args.hone, _peers(models[0], args), args.threads, args.avx2)
    rows = [_benchmark(model, args) for model in models]
    print((report.as_json if args.json else report.as_markdown)(conditions, rows))
    return 1 if any(row.failure for row in rows) else 0


if __name__ == "__main__":
    exit_with(main)
