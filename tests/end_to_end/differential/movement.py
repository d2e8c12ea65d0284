"""Operators that move elements, or read and write where another tensor says."""

import numpy as np

from differential.graph import FLOATS, NUMBERS, WIDE_INTEGERS
from differential.rounding import size_of


def view(g):
    x = g.pick(NUMBERS)
    axis = g.between(0, x.rank - 1)
    start, step = g.between(0, x.shape[axis] - 1), g.one_of(1, 1, 2, -1)
    name, operands, attributes = g.one_of(
        ("Transpose", [], {"perm": g.rng.permutation(x.rank).tolist()}),
        ("Reshape", [g.one_of([-1], [x.shape[0], -1], [1, x.shape[-1], 1, -1])], {}),
        ("Flatten", [], {"axis": axis}),
        ("Slice", [[start], [10**6 * step], [axis], [step]], {}),
        ("Tile", [[2 if k == axis else 1 for k in range(x.rank)]], {}),
        ("Expand", [[3 if extent == 1 else 1 for extent in x.shape]], {}),
    )
    g.add_by_onnx(name, [x, *map(g.constant, operands)], **attributes)


def concat(g):
    x = g.pick(NUMBERS)
    axis = g.axis_of(x)
    other = g.given(g.numbers(x.plain.take([0, 0], axis).shape, x.dtype))
    g.add_by_onnx("Concat", [x, other, x][: g.between(2, 3)], axis=axis)


def pad(g):
    x = g.pick(NUMBERS)
    pads = [g.between(0, min(extent - 1, 2)) for extent in 2 * x.shape]
    operands = [x, g.constant(pads), g.constant(g.numbers((), x.dtype))]
    g.add_by_onnx("Pad", operands, mode=g.one_of("constant", "constant", "edge", "reflect", "wrap"))


def triangle(g):
    x = g.pick(NUMBERS, (2, 3, 4))
    g.add("Trilu", [x, g.constant(1)], lambda run, x, k: np.triu(x, k))


def indices_for(g, shape, low, high):
    """Now and then one is just out of range."""
    values = g.rng.integers(low, high + 1, shape)
    if g.chance(0.3):
        values.flat[0] = g.one_of(low - 1, high + 1)
    return g.input(values)


def checked(run, indices, low, high):
    run.fail_if((indices < low) | (indices > high))
    return np.clip(indices, low, high)


def gather(g):
    x = g.pick(NUMBERS)
    axis = g.axis_of(x)
    limits = (-x.shape[axis], x.shape[axis] - 1)
    name, function, shape = g.one_of(
        ("Gather", np.take, [3]), ("GatherElements", np.take_along_axis, x.shape)
    )
    g.add(
        name,
        [x, indices_for(g, shape, *limits)],
        lambda run, x, i: function(x, checked(run, i, *limits), axis),
        axis=axis,
    )


def scatter(g):
    x = g.pick(FLOATS + WIDE_INTEGERS)
    limits = (-x.shape[0], x.shape[0] - 1)
    count = g.one_of(1, 4, 40 if x.plain.size < 500 else 2)
    name, function = g.one_of(("add", np.add), ("max", np.maximum), ("min", np.minimum))

    def applied(x, indices, updates):
        result = x.copy()
        function.at(result, indices[:, 0], updates)
        return result

    def reference(run, x, indices, updates):
        indices = checked(run, indices, *limits)
        result = applied(x, indices, updates)
        if name == "add" and x.dtype.kind == "f":
            return run.sum(result, applied(size_of(x), indices, size_of(updates)))
        return run.either_zero(result)

    operands = [x, indices_for(g, (count, 1), *limits), g.given(g.numbers((count, *x.shape[1:]), x.dtype))]
    g.add("ScatterND", operands, reference, reduction=name)


def cache_update(g):
    cache = g.pick(NUMBERS, (3, 4))
    count = g.between(1, cache.shape[-2])
    room = cache.shape[-2] - count

    def reference(run, cache, update, starts):
        result = cache.copy()
        for batch, start in enumerate(checked(run, starts, 0, room)):
            result[batch, ..., start : start + count, :] = update[batch]
        return result

    update = g.input(g.numbers((*cache.shape[:-2], count, cache.shape[-1]), cache.dtype))
    g.add("TensorScatter", [cache, update, indices_for(g, cache.shape[:1], 0, room)], reference)


def reverse_sequences(g):
    x = g.pick(NUMBERS, (2, 3))

    def reference(run, x, lengths):
        result = x.copy()
        for batch, length in enumerate(checked(run, lengths, 0, len(x))):
            result[:length, batch] = x[:length, batch][::-1]
        return result

    g.add("ReverseSequence", [x, indices_for(g, x.shape[1:2], 0, x.shape[0])], reference)


def one_hot(g):
    x = g.pick(("int32", "int64"), (1, 2))

    def reference(run, x, depth, values):
        return values[(np.where(x < 0, x + 4, x)[..., None] == np.arange(4)).astype(int)]

    values = g.constant(g.numbers([2], g.one_of(*FLOATS)))
    g.add("OneHot", [x, g.constant(4), values], reference, [values.dtype])


FAMILIES = [
    view,
    view,
    view,
    concat,
    pad,
    triangle,
    gather,
    scatter,
    cache_update,
    reverse_sequences,
    one_hot,
]
