"""Checks and times one built library beside its peers."""

import dataclasses
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.catalog import Model
from bench.engines import Converting, Engine, HoneLibrary, OtherLibrary, Peer
from bench.errors import BenchError, progress
from bench.footprint import Footprint, measure_footprint
from bench.peak import Peak
from bench.processes import in_new_process
from bench.reference import Reference, compute_reference
from bench.tensors import PEER_TOLERANCE, TOLERANCE, aligned, relative_error
from bench.timing import Speedup, count_busy_threads, speedup, time_in_turns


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
    # Why each of the other peers has no figures.
    left_out: dict[str, str]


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

    def is_ours(self, name: str) -> bool:
        return name == "hone" or isinstance(self.peers[name], OtherLibrary)

    def checked_error(self, name: str, engine: Engine) -> float:
        error = relative_error(engine.outputs, self.reference.outputs)
        allowed = TOLERANCE if self.is_ours(name) else PEER_TOLERANCE
        if error > allowed:
            raise BenchError(
                f"{name} is wrong by {error:.1e} of the largest output; {allowed:.0e} is allowed"
            )
        return error

    def try_alone(self, name: str) -> Footprint:
        try:
            engine, footprint = measure_footprint(lambda: self.load(name))
            self.checked_error(name, engine)
            if (busy := count_busy_threads(engine.run)) > self.threads:
                raise BenchError(f"{name} ran on {busy} threads, and was given {self.threads}")
        except Exception as error:  # Each peer has classes of its own, which may not pass between processes.
            raise BenchError(str(error).strip().partition("\n")[0] or repr(error)) from error
        return footprint


def _compare(contest: _Contest, rounds: int, footprints: dict[str, Footprint]) -> Comparison:
    # Passing between processes loses the inputs' alignment.
    for name, tensor in contest.reference.inputs.items():
        contest.reference.inputs[name] = aligned(tensor.shape, tensor.dtype)
        contest.reference.inputs[name][...] = tensor
    hone, peak = contest.load_hone(), Peak()
    engines: dict[str, Engine] = {name: contest.load(name) for name in footprints if name != "hone"}
    engines = {"hone": hone, **engines}

    # Both the first run and the last are checked: one shows unwritten memory, the other leftover state.
    for name, engine in engines.items():
        engine.run()
        contest.checked_error(name, engine)
    seconds = time_in_turns(
        {name: engine.run for name, engine in engines.items()} | {"peak": peak.run}, rounds
    )
    del seconds["peak"]
    return Comparison(
        milliseconds={name: 1e3 * statistics.median(times) for name, times in seconds.items()},
        quickest_ms=1e3 * min(seconds["hone"]),
        error={name: contest.checked_error(name, engine) for name, engine in engines.items()},
        speedup_over={name: speedup(seconds["hone"], seconds[name]) for name in engines if name != "hone"},
        share_of_peak=hone.flop / min(seconds["hone"]) / peak.flop_per_second() / contest.threads,
        footprint=footprints,
        left_out={},
    )


def compare(
    model: Model, folder: Path, library: Path, peers: Mapping[str, Peer], threads: int, rounds: int
) -> Comparison:
    """A peer that cannot convert the model, or that fails or is wrong when it runs alone, is left out.

    Each step runs in a new process, so that none inherits another's threads, and a crash ends only that step.
    """
    reference = in_new_process("the reference", compute_reference, model.path(folder), model.dims)
    contest = _Contest(model, folder, library, peers, threads, reference)
    footprints, left_out = {}, {}
    for name in ("hone", *peers):
        try:
            if isinstance(peer := peers.get(name), Converting):
                peer.convert(model.path(folder), reference)
            footprints[name] = in_new_process(name, contest.try_alone, name)
        except BenchError as error:
            if contest.is_ours(name):
                raise
            progress(f"{model.name}: {name} is left out: {error}")
            left_out[name] = str(error)
    comparison = in_new_process(str(library), _compare, contest, rounds, footprints)
    return dataclasses.replace(comparison, left_out=left_out)
