"""Aligned buffers, seeded inputs, and the measure of a wrong answer."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bench.errors import BenchError

Tensor = NDArray[Any]

ALIGNMENT = 64
TOLERANCE = 1e-4
# MNN's float32 is off by nearly 1e-3, and leaving a peer out would flatter hone. The report shows each error.
PEER_TOLERANCE = 5e-3


def aligned(shape: Sequence[int], dtype: DTypeLike) -> Tensor:
    """A buffer that starts on a cache line, filled with what no model computes (NaN, or -1)."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.full(size + ALIGNMENT, 0xFF, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)


def sample(name: str, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
    """A plausible value for the input of this name; always the same one."""
    random = np.random.default_rng(list(name.encode()))
    tensor = aligned(shape, dtype)
    if np.issubdtype(dtype, np.floating):
        tensor[...] = random.standard_normal(shape)
    elif name == "input_ids":
        tensor[...] = random.integers(1000, 30000, shape)
    elif name == "attention_mask":
        # Some padding, or a library that ignored the mask would pass.
        tensor[...] = np.arange(shape[-1]) < shape[-1] - shape[-1] // 8
    elif name == "token_type_ids":
        tensor[...] = np.arange(shape[-1]) >= shape[-1] // 2
    else:
        raise BenchError(
            f"no rule makes a value for the {np.dtype(dtype)} input '{name}'; add one to {__file__}"
        )
    return tensor


def relative_error(outputs: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The worst output's largest absolute error over its largest value; infinite if it holds a NaN."""
    found_types, expected_types = ([f"{t.dtype}{list(t.shape)}" for t in ts] for ts in (outputs, expected))
    if found_types != expected_types:
        raise BenchError(f"the outputs are {', '.join(found_types)}, not {', '.join(expected_types)}")
    worst = 0.0
    for found, wanted in zip(outputs, expected, strict=True):
        largest = float(np.abs(wanted).max())
        if not 0 < largest < math.inf:
            raise BenchError("a reference output is all zero or not finite, so it checks nothing")
        error = float(np.abs(found.astype(np.float64) - wanted).max()) / largest
        worst = max(worst, math.inf if math.isnan(error) else error)
    return worst
