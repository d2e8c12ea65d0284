"""Times engines against each other on a machine whose speed drifts.

The engines take turns in short warm bursts. A round's bursts are close enough in time to see the same
clock, so the figure to trust is the median of the rounds' ratios, and not the ratio of two medians.
"""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

WARM_SECONDS = 0.02
BURST_SECONDS = 0.08
MIN_BURST_RUNS = 3
# A longer run is a burst by itself: it warms its own caches, and the clock drifts over several.
LONG_RUN_SECONDS = 0.15


def _wait_for_idle_workers() -> None:
    """A thread pool spins after a run (ONNX Runtime's for 45 ms), on the cores that the next engine needs."""
    pause = 0.02
    for _ in range(50):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return


def _repeat(run: Callable[[], object], seconds: float, min_runs: int) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < min_runs or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return times


def count_busy_threads(run: Callable[[], object]) -> int:
    """Those that work at least a quarter as long as the busiest one."""

    def nanoseconds() -> dict[Path, int]:
        return {
            file: int(file.read_text().split()[0]) for file in Path("/proc/self/task").glob("*/schedstat")
        }

    _wait_for_idle_workers()
    before = nanoseconds()
    _repeat(run, BURST_SECONDS, 1)
    spent = [total - before.get(thread, 0) for thread, total in nanoseconds().items()]
    return sum(4 * own >= max(spent) for own in spent)


def time_in_turns(runs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    """For each engine, the median seconds of a run in each round."""
    names = list(runs)
    medians: dict[str, list[float]] = {name: [] for name in names}
    long = max(_repeat(run, 0, 1)[0] for run in runs.values()) > LONG_RUN_SECONDS
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            _wait_for_idle_workers()
            if not long:
                _repeat(runs[name], WARM_SECONDS, 1)
            burst = _repeat(runs[name], BURST_SECONDS, 1 if long else MIN_BURST_RUNS)
            medians[name].append(statistics.median(burst))
    return medians


@dataclass(frozen=True)
class Speedup:
    median: float
    lower_quartile: float
    upper_quartile: float


def speedup(ours: Sequence[float], theirs: Sequence[float]) -> Speedup:
    ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
    lower, median, upper = statistics.quantiles(ratios, method="inclusive")
    return Speedup(median, lower, upper)
