"""What a right result may be.

An operator's reference is exact, or is a float64 value with a bound on its error. A graph is worked out
once plainly, and then many times with each value moved by its bound. The spread of those runs is the
tolerance, so it is zero after exact operators and wide only where the graph is ill-conditioned.
"""

import numpy as np

EPSILON = 2.0**-23
LEAST = 2.0**-149
LARGEST = float(np.finfo(np.float32).max)


class Run:
    """One way to round. With no generator, it is the plain one."""

    def __init__(self, rng=None):
        self.rng = rng
        self.node = None
        self.faults = set()
        self.is_exact = True

    def fail_if(self, condition):
        if np.any(condition):
            self.faults.add(self.node)

    def either_zero(self, value):
        """For operators that do not say which zero they give."""
        if self.rng is None or value.dtype.kind != "f":
            return value
        return np.where((value == 0) & (self.rng.random(value.shape) < 0.5), -value, value)

    def near(self, value, error, overflows=False):
        """Where float32 `overflows` on the way, the order of the work decides, and anything may come."""
        value = np.asarray(value, np.float64)
        self.is_exact = False
        if self.rng is None:
            return value
        error = np.nan_to_num(error, nan=0, posinf=0)
        # Evenly spaced moves alone could fall in step with a later Mod or Sin.
        even, anywhere = self.rng.choice([-1, 0, 1], value.shape), self.rng.uniform(-1, 1, value.shape)
        moved = value + np.where(self.rng.random(value.shape) < 0.6, even, anywhere) * error
        moved = np.where((np.abs(value) <= error) & (self.rng.random(value.shape) < 0.3), 0, moved)
        anything = self.rng.choice([np.nan, np.inf, -np.inf, 0, 1, -1, LARGEST, -LARGEST], value.shape)
        return self.either_zero(np.where(overflows, anything, moved))

    def function(self, value, absolute=0):
        return self.near(value, 8 * EPSILON * np.abs(value) + LEAST + absolute)

    def sum(self, value, size):
        """`size` is the sum of the finite terms' magnitudes."""
        return self.near(value, 24 * EPSILON * size + 64 * LEAST, size > LARGEST)


def size_of(value):
    return np.where(np.isfinite(value), np.abs(value), 0)


def judge(found, runs):
    """Which elements are wrong, and which ones the runs pin down. The first run is the plain one."""
    runs = np.stack(runs)
    matches = ((runs == found) | ((runs != runs) & (found != found))).any(axis=0)
    found, runs = found.astype(np.longdouble), runs.astype(np.longdouble)
    kinds = np.where(np.isfinite(runs), 0, np.nan_to_num(np.sign(runs), nan=2))
    one_kind = (kinds == kinds[0]).all(axis=0)
    spread = size_of(runs - runs[0]).max(axis=0)
    right = matches | ~one_kind | (np.abs(found - runs[0]) <= 3 * spread)
    return ~right, one_kind & (spread <= 0.01 * size_of(runs[0]) + 1e-4)
