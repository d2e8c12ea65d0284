"""Builds published models unchanged, compares each with ONNX Runtime on real inputs, and times both.

Each engine has one thread. The exit status is 1 if a model is refused or wrong.
"""

import argparse
import re
import shlex
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench.engines import HoneLibrary, OnnxRuntime
from bench.errors import BenchError, UsageError, exit_with, progress
from bench.flags import add_common_flags
from bench.make_models import ensure_model
from bench.timing import speedup, time_in_turns
from bench.tuning import LIBRARY_NAME, call_hone
from bench.zoo_checks import ask_oracle, judge, passed_inputs
from bench.zoo_models import MODELS, ZooModel


@dataclass(frozen=True)
class Row:
    name: str
    build_seconds: float
    error: float
    tolerance: float
    milliseconds: float
    ratio: float


def measure(model: ZooModel, args: argparse.Namespace) -> Row:
    path = ensure_model(model.file, args.models / "zoo").absolute()
    references = ask_oracle(model, path, model.make_inputs(args.models))
    folder = (args.work / "zoo" / model.name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    library, log = folder / "library", folder / "hone.db"
    flags = [*shlex.split(model.flags), "--threads", "1", "--name", LIBRARY_NAME]

    def build(file: Path, output: Path) -> None:
        call_hone([args.hone, "build", file, *flags, "-o", output], folder)  # From the log there, if any.

    with tempfile.TemporaryDirectory() as empty:
        start = time.monotonic()
        call_hone([args.hone, "build", path, *flags, "-o", library], Path(empty))
        build_seconds = time.monotonic() - start
    if args.time:
        for file in folder.glob("hone.db*"):
            file.unlink()
        call_hone([args.hone, "tune", path, *flags, "-o", library, "--db", log, "--time", args.time])
    elif log.exists():
        build(path, library)
    verdict = judge(model, path, library, references, build)

    # ONNX Runtime is told the dimensions that hone is.
    fixed = {name: int(size) for name, size in re.findall(r"--dim (\S+)=(\d+)(?= |$)", model.flags)}
    ours = HoneLibrary(library, passed_inputs(model, references[0]), 1)
    times = time_in_turns(
        {"ours": ours.run, "theirs": OnnxRuntime(path, fixed, references[0], 1).run}, args.rounds
    )
    milliseconds = 1e3 * statistics.median(times["ours"])
    ratio = speedup(times["ours"], times["theirs"]).median
    return Row(model.name, build_seconds, verdict.error, verdict.tolerance, milliseconds, ratio)


def main() -> int:
    known = {model.name: model for model in MODELS}
    parser = argparse.ArgumentParser(
        prog="scripts/zoo", description=__doc__, epilog="models: " + " ".join(known)
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    parser.add_argument(
        "--time", metavar="3m", help="tune each afresh (default: build from its last log, if any)"
    )
    add_common_flags(parser)
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in known]:
        raise UsageError(f"no model is named {unknown[0]}; there are {' '.join(known)}")

    print("| Model | Untuned build, s | Error | Tolerance | hone, ms | ONNX Runtime's time over hone's |")
    print("|---|--:|--:|--:|--:|--:|", flush=True)
    rows = []
    for name in args.names or known:
        try:
            row = measure(known[name], args)
        except BenchError as error:
            progress(f"error: {name}: {error}")
            continue
        rows.append(row)
        checked = f"{row.build_seconds:.0f} | {row.error:.1e} | {row.tolerance:.1e}"
        print(f"| {name} | {checked} | {row.milliseconds:.3g} | {row.ratio:.2f} |", flush=True)
    if rows:
        print(f"| Geometric mean | | | | | {statistics.geometric_mean(row.ratio for row in rows):.2f} |")
    wrong = [row.name for row in rows if not row.error <= row.tolerance]
    if wrong:
        progress(f"error: beyond the tolerance: {' '.join(wrong)}")
    return 1 if wrong or len(rows) < len(args.names or known) else 0


if __name__ == "__main__":
    exit_with(main)
