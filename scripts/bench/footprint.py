"""What an engine takes to give its first result."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # It loads the peers, which a caller of `megabytes` may be about to weigh.
    from bench.engines import Engine


@dataclass(frozen=True)
class Footprint:
    load_ms: float  # To the end of the first run, with the files in the page cache.
    peak_mb: float  # Resident, mapped weights included, above what the process held before.


def megabytes(field: str) -> float:
    """This process's VmRSS, or VmHWM for the most that it has been."""
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def measure_footprint(load: Callable[[], Engine]) -> tuple[Engine, Footprint]:
    """Needs a process that has loaded no engine."""
    before, start = megabytes("VmRSS"), time.perf_counter()
    engine = load()
    engine.run()
    seconds = time.perf_counter() - start
    engine.run()
    return engine, Footprint(1e3 * seconds, megabytes("VmHWM") - before)
