"""Checks and times one built library beside its peers."""

import multiprocessing
import statistics
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

from bench.catalog import Model
from bench.engines import Engine, HoneLibrary, Peer
from bench.errors import BenchError
from bench.footprint import Footprint, measure_footprint
from bench.peak import Peak
from bench.reference import Reference, compute_reference
from bench.tensors import TOLERANCE, aligned, relative_error
from bench.timing import Speedup, speedup, time_in_turns


@dataclass(frozen=True)
class Comparison:
    """By engine: "hone", or the name of a peer."""

    milliseconds: dict[str, float]
    quickest_ms: float  # Of hone's rounds.
    error: dict[str, float]
    speedup_over: dict[str, Speedup]
    # Of that round, counting a convolution as its plain sum, so that Winograd's algorithm can pass 1.
    share_of_peak: float
    footprint: dict[str, Footprint]


def _checked_error(name: str, engine: Engine, reference: Reference) -> float:
    error = relative_error(engine.outputs, reference.outputs)
    if error > TOLERANCE:
        raise BenchError(f"{name} is wrong by {error:.1e} of the largest output; {TOLERANCE:.0e} is allowed")
    return error


@dataclass(frozen=True)
class _Contest:
    model: Model
    folder: Path
    library: Path
    peers: Mapping[str, Peer]
    threads: int
    reference: Reference

    def load_hone(self) -> HoneLibrary:
        return HoneLibrary(self.library, self.reference.inputs, self.threads)

    def load(self, name: str) -> Engine:
        if name == "hone":
            return self.load_hone()
        return self.peers[name](self.model.path(self.folder), self.model.dims, self.reference, self.threads)

    def footprint(self, name: str) -> Footprint:
        return measure_footprint(lambda: self.load(name))


def _compare(contest: _Contest, rounds: int, footprints: dict[str, Footprint]) -> Comparison:
    # Passing between processes loses the inputs' alignment.
    for name, tensor in contest.reference.inputs.items():
        contest.reference.inputs[name] = aligned(tensor.shape, tensor.dtype)
        contest.reference.inputs[name][...] = tensor
    reference, hone, peak = contest.reference, contest.load_hone(), Peak()
    engines: dict[str, Engine] = {"hone": hone} | {name: contest.load(name) for name in contest.peers}

    # Both the first run and the last are checked: one shows unwritten memory, the other leftover state.
    for name, engine in engines.items():
        engine.run()
        _checked_error(name, engine, reference)
    seconds = time_in_turns(
        {name: engine.run for name, engine in engines.items()} | {"peak": peak.run}, rounds
    )
    del seconds["peak"]
    return Comparison(
        milliseconds={name: 1e3 * statistics.median(times) for name, times in seconds.items()},
        quickest_ms=1e3 * min(seconds["hone"]),
        error={name: _checked_error(name, engine, reference) for name, engine in engines.items()},
        speedup_over={name: speedup(seconds["hone"], seconds[name]) for name in contest.peers},
        share_of_peak=hone.flop / min(seconds["hone"]) / peak.flop_per_second() / contest.threads,
        footprint=footprints,
    )


def compare(
    model: Model, folder: Path, library: Path, peers: Mapping[str, Peer], threads: int, rounds: int
) -> Comparison:
    """Each step runs in a new process, so that none inherits another's threads, and a crash costs one row."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        try:
            reference = fresh.submit(compute_reference, model.path(folder), model.dims).result()
            contest = _Contest(model, folder, library, peers, threads, reference)
            footprints = {name: fresh.submit(contest.footprint, name).result() for name in ("hone", *peers)}
            return fresh.submit(_compare, contest, rounds, footprints).result()
        except BrokenProcessPool as error:
            raise BenchError(f"the process that ran {library} crashed") from error
