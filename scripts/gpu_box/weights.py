"""Makes up a model's weights, so that only its graph has to travel."""

from __future__ import annotations

import random
from array import array
from collections.abc import Sequence
from pathlib import Path

PERIOD = 65537  # A prime, so that no two rows of a matrix are alike.


def write_weights(tensors: Sequence[Sequence[float]], file: Path) -> None:
    """Each tensor is its count of float32s, their mean and their spread. They lie end to end."""
    generator = random.Random(0)
    # Only random() gives the same numbers in every version of Python.
    noise = [(generator.random() - 0.5) * 12**0.5 for _ in range(2 * PERIOD)]
    with file.open("wb") as out:
        for count, mean, spread in tensors:
            start = int(generator.random() * PERIOD)
            block = array("f", (mean + spread * it for it in noise[start : start + min(int(count), PERIOD)]))
            out.write((block * (int(count) // PERIOD + 1))[: int(count)].tobytes())
