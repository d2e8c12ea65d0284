"""Resampling, recurrences, transforms and losses, by the reference that ONNX ships."""

import numpy as np

from differential.graph import FLOATS
from differential.rounding import EPSILON, size_of


def pick_tame(g, shape, suits):
    """These operators do not say in what order infinities meet, so their inputs have none."""

    def make(dtype):
        values = g.numbers(shape, dtype, is_wild=False)
        values.flat[g.between(0, values.size - 1)] = g.one_of(0, np.nan, np.finfo(dtype).tiny / 8, 300)
        return values

    def is_tame(value):
        return value.plain.size < 300 and suits(value) and not (np.abs(value.plain) > 1000).any()

    return g.pick(FLOATS, (len(shape),), is_tame, make)


def within(steps):
    """Of the largest input."""
    return lambda run, result, x, *_: run.near(
        result, steps * EPSILON * (size_of(x).max() + size_of(result)) + 1e-43
    )


def resize(g):
    x = pick_tame(g, (1, 2, 3, 4), lambda value: min(value.shape[2:]) > 1)
    operands = [x, None, None, g.constant([*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]])]
    if g.chance(0.4):
        # ONNX's reference multiplies the other neighbour by zero, which would spread a NaN.
        g.add("Resize", operands, lambda run, x, *_: x.repeat(2, 2).repeat(2, 3))
    else:
        g.add_by_onnx("Resize", operands, within(16), mode=g.one_of("linear", "cubic"))


def grid_sample(g):
    x = pick_tame(g, (1, 2, 5, 4), lambda value: max(value.shape[2:]) < 10)
    grid = g.given(g.rng.uniform(-1.2, 1.2, (x.shape[0], 2, 3, 2)).astype(x.dtype))
    g.add_by_onnx("GridSample", [x, grid], within(64))


def recurrence(g):
    x = pick_tame(g, (3, 2, 4), lambda value: value.shape[0] < 5)
    name, gates = g.one_of(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    weights = [
        g.constant(g.numbers((1, gates * 5, width), x.dtype, is_wild=False) / 4) for width in (x.shape[2], 5)
    ]

    def finish(run, result, x, *_):
        return run.near(result, 32 * EPSILON * (1 + size_of(x).sum(-1).max()))

    g.add_by_onnx(name, [x, *weights], finish, hidden_size=5)


def fourier(g):
    x = pick_tame(g, (2, 12, 2), lambda value: value.shape[2] <= 2)

    def finish(run, result, x):
        # By the formula a NaN reaches both parts of every bin, where NumPy's FFT skips the products by zero.
        return within(16 * x.shape[1])(run, result + 0 * x.sum((1, 2), keepdims=True), x)

    g.add_by_onnx("DFT", [x], finish)


def rotation(g):
    x = pick_tame(g, (1, 2, 3, 8), lambda value: value.shape[3] % 2 == 0)
    angles = g.rng.uniform(-3, 3, (x.shape[0], x.shape[2], x.shape[3] // 2))
    tables = [g.constant(function(angles), x.dtype) for function in (np.cos, np.sin)]
    g.add_by_onnx("RotaryEmbedding", [x, *tables], within(4))


def loss(g):
    x = pick_tame(g, (6, 4), lambda value: True)
    labels = g.input(g.rng.integers(x.shape[1], size=x.shape[0]))
    g.add_by_onnx("NegativeLogLikelihoodLoss", [x, labels], within(16))


FAMILIES = [resize, grid_sample, recurrence, fourier, rotation, loss]
