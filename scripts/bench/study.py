"""Times several of hone's libraries for one model side by side, on one thread.

  curve MODEL [SECONDS...]   latency against tuning time, as a table and a plot
  transfer KNOWN NEW         NEW built from KNOWN's log, against NEW tuned and NEW with its defaults
  lengths MODEL [LENGTH...]  one library for every sequence length, against a fixed one for each of these

A finished tuning is not repeated, so after an interruption the same command carries on.
"""

import argparse
import dataclasses
import shutil
from itertools import pairwise
from pathlib import Path

from bench import catalog
from bench.comparison import Comparison, compare
from bench.engines import OtherLibrary, Peer
from bench.errors import UsageError, exit_with
from bench.flags import add_common_flags
from bench.make_models import ensure_model
from bench.peers import PEERS
from bench.report import table
from bench.tuning import build_library, make_library

LENGTH = "sequence_length"


def _model(name: str, args: argparse.Namespace) -> catalog.Model:
    model, *others = catalog.select([name])
    if others:
        raise UsageError(f"{name} is a group; name one model")
    ensure_model(model, args.models)
    return model


def _table(comparison: Comparison, peers: dict[str, Peer], own_title: str) -> list[str]:
    body = [[own_title, f"{comparison.milliseconds['hone']:.2f}", "1"]]
    for name, ratio in comparison.speedup_over.items():
        spread = f"{ratio.median:.3f} ({ratio.lower_quartile:.2f} to {ratio.upper_quartile:.2f})"
        body.append([peers[name].title, f"{comparison.milliseconds[name]:.2f}", spread])
    return table(["Library", "ms", "Relative time (quartiles)"], body)


def _curve(args: argparse.Namespace) -> list[str]:
    """Each job carries on from the log of the one before it."""
    model, work = _model(args.model, args), args.work / "curve"
    marks = sorted({0, *args.seconds})
    libraries = {mark: work / model.name / f"after-{mark}s" for mark in marks}
    build_library(args.hone, model, args.models, libraries[0], None)
    for before, mark in pairwise(marks):
        if not libraries[mark].exists():
            library, _ = make_library(args.hone, model, args.models, work, 1, f"{mark - before}s", again=True)
            shutil.move(library, libraries[mark])

    peers: dict[str, Peer] = {str(mark): OtherLibrary(f"{mark} s", libraries[mark]) for mark in marks[-2::-1]}
    comparison = compare(model, args.models, libraries[marks[-1]], peers | PEERS, 1, args.rounds)
    last = comparison.milliseconds["hone"]
    scaled = {name: round(last * ratio.median, 2) for name, ratio in comparison.speedup_over.items()}
    plot = [
        "xychart-beta",
        f'  title "{model.name}: hone, and ONNX Runtime (the flat line)"',
        f'  x-axis "Seconds of tuning" {marks}',
        f'  y-axis "ms" 0 --> {1.1 * max(scaled.values()):.0f}',
        f"  line {[scaled.get(str(mark), round(last, 2)) for mark in marks]}",
        f"  line {[scaled['onnxruntime']] * len(marks)}",
    ]
    return [*_table(comparison, peers | PEERS, f"{marks[-1]} s"), "", "```mermaid", *plot, "```"]


def _transfer(args: argparse.Namespace) -> list[str]:
    known, new = _model(args.known, args), _model(args.new, args)
    make_library(args.hone, known, args.models, args.work, 1, args.time)
    tuned, _ = make_library(args.hone, new, args.models, args.work, 1, args.time)
    folder: Path = args.work / new.name
    build_library(args.hone, new, args.models, folder / "default", None)
    counts = build_library(
        args.hone, new, args.models, folder / "transferred", args.work / known.name / "hone.db"
    )
    sources = ", ".join(f"{counts[source]} {source}" for source in ("tuned", "transferred", "default"))
    peers: dict[str, Peer] = {
        "transferred": OtherLibrary(f"From the log of {known.name} ({sources})", folder / "transferred"),
        "default": OtherLibrary("Defaults", folder / "default"),
    }
    return _table(compare(new, args.models, tuned, peers, 1, args.rounds), peers, f"Tuned for {args.time}")


def _lengths(args: argparse.Namespace) -> list[str]:
    model, work = _model(args.model, args), args.work / "lengths"
    if LENGTH not in model.dims:
        raise UsageError(f"{model.name} has no {LENGTH}")
    ranges = {LENGTH: f"1..{max(args.lengths)}"}
    dynamic, _ = make_library(args.hone, model, args.models, work / "dynamic", 1, args.time, ranges=ranges)
    body = []
    for length in args.lengths:
        sized = dataclasses.replace(model, dims={**model.dims, LENGTH: length})
        fixed, _ = make_library(args.hone, sized, args.models, work / str(length), 1, args.fixed_time)
        peers: dict[str, Peer] = {"fixed": OtherLibrary("Fixed", fixed)}
        peers |= {name: PEERS[name] for name in ("onnxruntime", "openvino")}
        comparison = compare(sized, args.models, dynamic, peers, 1, args.rounds)
        leads = [comparison.speedup_over.get(name) for name in peers]
        cells = [f"{lead.median:.2f}x" if lead else "left out" for lead in leads]
        body.append([str(length), f"{comparison.milliseconds['hone']:.2f}", *cells])
    return table(["Length", "hone ms", "Speed, of the fixed build", "Of ONNX Runtime", "Of OpenVINO"], body)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/study", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    studies = parser.add_subparsers(required=True)
    curve, transfer, lengths = (studies.add_parser(name) for name in ("curve", "transfer", "lengths"))
    curve.add_argument("model")
    curve.add_argument("seconds", nargs="*", type=int, default=[30, 180, 900])
    transfer.add_argument("known")
    transfer.add_argument("new")
    transfer.add_argument("--time", default="3m", help="tuning time for each model (default: 3m)")
    lengths.add_argument("model")
    lengths.add_argument("lengths", nargs="*", type=int, default=[8, 37, 128, 512])
    lengths.add_argument("--time", default="3m", help="tuning time for the dynamic library (default: 3m)")
    lengths.add_argument("--fixed-time", default="45s", help="for each fixed one (default: 45s)")
    for study, run in ((curve, _curve), (transfer, _transfer), (lengths, _lengths)):
        add_common_flags(study)
        study.set_defaults(run=run)
    args = parser.parse_args()
    print("\n".join(args.run(args)))
    return 0


if __name__ == "__main__":
    exit_with(main)
