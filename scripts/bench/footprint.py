"""What an engine takes to give its first result."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.engines import Engine


@dataclass(frozen=True)
class Footprint:
    load_ms: float  # To the end of the first run, with the files in the page cache.
    peak_mb: float  # Resident, mapped weights included, above what the process held before.


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure_footprint(load: Callable[[], Engine]) -> tuple[Engine, Footprint]:
    """Needs a process that has loaded no engine."""
    before, start = _megabytes("VmRSS"), time.perf_counter()
    engine = load()
    engine.run()
    seconds = time.perf_counter() - start
    engine.run()
    return engine, Footprint(1e3 * seconds, _megabytes("VmHWM") - before)
