"""Checks and times one built library beside its peers."""

import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

from bench.catalog import Model
from bench.engines import PEERS, Engine, HoneLibrary
from bench.errors import BenchError
from bench.reference import Reference, compute_reference
from bench.tensors import TOLERANCE, relative_error
from bench.timing import Speedup, speedup, time_in_turns
from bench.tuning import LIBRARY_NAME


@dataclass(frozen=True)
class Comparison:
    """By engine: "hone", or a key of PEERS."""

    milliseconds: dict[str, float]
    error: dict[str, float]
    speedup_over: dict[str, Speedup]


def _checked_error(name: str, engine: Engine, reference: Reference) -> float:
    error = relative_error(engine.outputs, reference.outputs)
    if error > TOLERANCE:
        raise BenchError(f"{name} is wrong by {error:.1e} of the largest output; {TOLERANCE:.0e} is allowed")
    return error


def _compare(model: Model, folder: Path, library: Path, threads: int, rounds: int) -> Comparison:
    path = model.path(folder)
    reference = compute_reference(path, model.dims)
    engines: dict[str, Engine] = {"hone": HoneLibrary(library, LIBRARY_NAME, reference.inputs, threads)}
    engines |= {name: peer(path, model.dims, reference, threads) for name, peer in PEERS.items()}

    # Both the first run and the last are checked: one shows unwritten memory, the other leftover state.
    for name, engine in engines.items():
        engine.run()
        _checked_error(name, engine, reference)
    seconds = time_in_turns({name: engine.run for name, engine in engines.items()}, rounds)
    return Comparison(
        milliseconds={name: 1e3 * statistics.median(times) for name, times in seconds.items()},
        error={name: _checked_error(name, engine, reference) for name, engine in engines.items()},
        speedup_over={name: speedup(seconds["hone"], seconds[name]) for name in PEERS},
    )


def compare(model: Model, folder: Path, library: Path, threads: int, rounds: int) -> Comparison:
    """Runs in a new process, so that no model inherits another's threads, and a crash costs one row."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_compare, model, folder, library, threads, rounds).result()
        except BrokenProcessPool as error:
            raise BenchError(f"the process that ran {library} crashed") from error
