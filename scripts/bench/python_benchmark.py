"""The Python module beside ONNX Runtime's. Each measurement starts from an empty cache."""

import argparse
import contextlib
import functools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

import hone
from bench import catalog, python_drop_ins
from bench.engines import HoneLibrary
from bench.errors import BenchError, exit_with
from bench.flags import add_common_flags
from bench.make_models import ensure_model
from bench.reference import compute_reference
from bench.timing import speedup, time_in_turns
from bench.tuning import LIBRARY_NAME, call_hone

# Prints the seconds to import, and from there those to the open session and to its first answer.
OPEN = """
import sys, time, numpy
feed = dict(numpy.load("feed.npz"))
start = time.perf_counter()
import {0}
imported = time.perf_counter()
session = {0}.InferenceSession(sys.argv[1])
opened = time.perf_counter()
session.run(None, feed)
print(imported - start, opened - imported, time.perf_counter() - imported)
"""


def _minilm(args: argparse.Namespace) -> Path:
    return ensure_model(catalog.select(["minilm"])[0], args.models)


def _sentences(batch: int, length: int, seed: int = 0) -> dict[str, Any]:
    tokens = np.random.default_rng(seed).integers(1000, 20_000, (batch, length))
    return {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
    }


def _open_in_new_process(module: str, model: Path) -> list[float]:
    return list(
        map(float, subprocess.check_output([sys.executable, "-c", OPEN.format(module), model]).split())
    )


def calls(args: argparse.Namespace) -> None:
    """A model that does next to nothing shows what a call itself costs."""
    import onnx.parser

    text = "g (float[n] a, float[n] b, float[n] c) => (float[n] y) { y = Sum(a, b, c) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {text}'), "sum.onnx")
    feed = {name: np.ones(8, np.float32) for name in "abc"}
    build = [
        args.hone,
        "build",
        "sum.onnx",
        "--dim=n=1..64",
        "--threads=1",
        "--name",
        LIBRARY_NAME,
        "-o",
        "out",
    ]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    sessions = {
        "hone.InferenceSession": hone.InferenceSession("sum.onnx", threads=1),
        "hone.load": hone.load("out"),
        "ONNX Runtime": ort.InferenceSession("sum.onnx"),
    }
    runs: dict[str, Any] = {name: functools.partial(own.run, None, feed) for name, own in sessions.items()}
    runs["NAME_run through ctypes"] = HoneLibrary(Path("out"), feed, 1).run
    print("| Call | Microseconds |\n|---|--:|")
    for name, seconds in time_in_turns(runs, args.rounds).items():
        print(f"| {name} | {1e6 * statistics.median(seconds):.1f} |")


def opening(args: argparse.Namespace) -> None:
    print("| Network | Empty cache: answer, s | Cached: open, ms | Answer | ONNX Runtime: open | Answer |")
    print("|---|--:|--:|--:|--:|--:|")
    imports: dict[str, list[float]] = {"hone": [], "onnxruntime": []}
    for model in catalog.select(["networks"]):
        path = ensure_model(model, args.models)
        feed: Any = compute_reference(path, model.dims).inputs
        np.savez("feed.npz", **feed)
        cells = [f"{_open_in_new_process('hone', path)[2]:.1f}"]
        rounds = [{module: _open_in_new_process(module, path) for module in imports} for _ in range(5)]
        for module, seconds in imports.items():
            medians = np.median([own[module] for own in rounds], axis=0)
            seconds.append(medians[0])
            cells += [f"{1000 * own:.0f}" for own in medians[1:]]
        print(f"| {model.name} | {' | '.join(cells)} |", flush=True)
    for module, seconds in imports.items():
        print(f"import {module}: {1000 * statistics.median(seconds):.0f} ms")


def sizes(args: argparse.Namespace) -> None:
    """MiniLM on 1,000 batches of 1 to 8 sentences, of 1 to 128 tokens. Every tenth is compared."""
    session, theirs = hone.InferenceSession(_minilm(args)), ort.InferenceSession(_minilm(args))
    start, worst = time.perf_counter(), 0.0
    for number, (batch, length) in enumerate(np.random.default_rng(0).integers(1, (9, 129), (1000, 2))):
        feed = _sentences(batch, length, number)
        (found,) = session.run(None, feed)
        if number % 10 == 0:
            (expected,) = theirs.run(None, feed)
            worst = max(worst, np.abs(found - expected).max() / np.abs(expected).max())
    print(f"{session.compilations} compilations in {time.perf_counter() - start:.0f} s; error {worst:.1e}")
    if not worst <= 1e-4:
        raise BenchError("the outputs differ from ONNX Runtime's")


def fleet(args: argparse.Namespace) -> None:
    """A library for two targets beside each one's own. It is timed against the one whose code it takes."""
    targets = ["x86-64-v3", "x86-64-v4"]
    print("| Network | Size, of the larger | Runs as | Speed, of its own | Loading, ms | Its own |")
    print("|---|--:|---|--:|--:|--:|")
    for model in catalog.select(["networks"]):
        path = ensure_model(model, args.models)
        flags = [f"--dim={name}={extent}" for name, extent in model.dims.items()]
        folders = {name: Path(model.name, name) for name in ("both", *targets)}
        for name, folder in folders.items():
            wanted = [f"--target={own}" for own in targets if name in (own, "both")]
            call_hone(
                [
                    args.hone,
                    "build",
                    path,
                    *flags,
                    *wanted,
                    "--threads=1",
                    "--name",
                    LIBRARY_NAME,
                    "-o",
                    folder,
                ]
            )
        size = {name: (folder / f"lib{LIBRARY_NAME}.so").stat().st_size for name, folder in folders.items()}
        feed = compute_reference(path, model.dims).inputs
        here = targets["avx512f" in Path("/proc/cpuinfo").read_text()]
        runs, loading = {}, []
        for name in ("both", here):
            start = time.perf_counter()
            runs[name] = HoneLibrary(folders[name], feed, 1).run
            loading.append(f"{1000 * (time.perf_counter() - start):.0f}")
        seconds = time_in_turns(runs, args.rounds)
        growth = size["both"] / max(size[own] for own in targets)
        ratio = speedup(seconds["both"], seconds[here]).median
        print(f"| {model.name} | {growth:.3f} | {here} | {ratio:.3f} | {' | '.join(loading)} |", flush=True)
        shutil.rmtree(model.name)


def main() -> int:
    parts: dict[str, Callable[[argparse.Namespace], None]] = {
        "calls": calls,
        "opening": opening,
        "sizes": sizes,
        "fleet": fleet,
        "drop-ins": lambda args: python_drop_ins.compare(args.models),
        "torch": lambda _: python_drop_ins.check_torch(),
    }
    parser = argparse.ArgumentParser(prog="scripts/python-benchmark", description=__doc__)
    parser.add_argument("part", choices=parts)
    add_common_flags(parser)
    args = parser.parse_args()
    args.models = args.models.absolute()
    args.models.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["HONE_CACHE"] = f"{folder}/cache"
        parts[args.part](args)
    return 0


if __name__ == "__main__":
    exit_with(main)
