"""Reductions, norms, and operators that go by the order along an axis."""

import numpy as np

from differential.elementwise import add_arithmetic
from differential.graph import FLOATS, NUMBERS, WIDE_INTEGERS
from differential.rounding import EPSILON, LARGEST, LEAST, size_of


def total(run, terms, axes):
    if terms.dtype.kind != "f":
        return terms.sum(axes, terms.dtype, keepdims=True)
    return run.sum(terms.sum(axes, keepdims=True), size_of(terms).sum(axes, keepdims=True))


def mean(run, terms, axes):
    count = terms.size // terms.sum(axes).size
    if terms.dtype.kind == "f":
        return total(run, terms, axes) / count
    whole = terms.astype(object).sum(axes, keepdims=True)
    return np.abs(whole) // count * np.where(whole < 0, -1, 1)


def product(run, terms, axes, multiply=lambda terms, axes: terms.prod(axes, terms.dtype, keepdims=True)):
    value = multiply(terms, axes)
    if terms.dtype.kind != "f":
        return value
    # In some order, the large terms or the small ones may meet first.
    sizes = np.where(size_of(terms) > 0, np.abs(terms), 1)
    strays = (multiply(np.maximum(sizes, 1), axes) > LARGEST) | (multiply(np.minimum(sizes, 1), axes) < 1e-37)
    return run.near(value, EPSILON * np.abs(value) * (4 + terms.size / terms.sum(axes).size), strays)


def log_sum_exp(run, x, axes):
    peak = np.nan_to_num(x.max(axes, keepdims=True), nan=0, posinf=0, neginf=0)
    return run.function(np.log(total(run, np.exp(x - peak), axes)) + peak, 8 * EPSILON)


REDUCTIONS = {
    "ReduceSum": total,
    "ReduceMean": mean,
    "ReduceProd": product,
    "ReduceMax": lambda run, x, axes: run.either_zero(x.max(axes, keepdims=True)),
    "ReduceMin": lambda run, x, axes: run.either_zero(x.min(axes, keepdims=True)),
    "ReduceL1": lambda run, x, axes: total(run, np.abs(x), axes),
    "ReduceSumSquare": lambda run, x, axes: total(run, x * x, axes),
}
OF_FLOATS = {
    "ReduceL2": lambda run, x, axes: np.sqrt(np.abs(total(run, x * x, axes))),
    "ReduceLogSum": lambda run, x, axes: run.function(np.log(total(run, x, axes))),
    "ReduceLogSumExp": log_sum_exp,
}


def add_reduction(g, name, x, axes):
    reference = (REDUCTIONS | OF_FLOATS)[name]
    return g.add(name, [x, g.constant(axes, np.int64)], lambda run, x, _: reference(run, x, axes))


def reduction(g):
    name = g.one_of(*REDUCTIONS, *OF_FLOATS, "ReduceMean")
    x = g.pick(FLOATS if name in OF_FLOATS else FLOATS + WIDE_INTEGERS)
    add_reduction(g, name, x, tuple(g.rng.permutation(x.rank)[: g.between(1, x.rank)].tolist()))


def running_total(g):
    x = g.pick(FLOATS + WIDE_INTEGERS)
    axis = g.axis_of(x)

    def reference(run, x, _):
        sums = x.cumsum(axis, x.dtype)
        return run.sum(sums, size_of(x).cumsum(axis)) if x.dtype.kind == "f" else sums

    g.add("CumSum", [x, g.constant(axis)], reference)


def order(g):
    x = g.pick(NUMBERS)
    axis = g.axis_of(x)
    if g.chance(0.6):
        name, function = g.one_of(("ArgMax", np.argmax), ("ArgMin", np.argmin))
        g.add(name, [x], lambda run, x: function(x, axis, keepdims=True), [np.int64], axis=axis)
        return
    count = g.between(1, min(x.shape[axis], 5))

    def smallest(run, x, _):
        indices = np.argsort(x, axis, kind="stable").take(range(count), axis)
        return np.take_along_axis(x, indices, axis), indices

    g.add("TopK", [x, g.constant([count])], smallest, [x.dtype, np.int64], axis=axis, largest=0)


def softmax_of(run, x, axis):
    shifted = x - x.max(axis, keepdims=True)
    powers = np.exp(shifted)
    value = powers / powers.sum(axis, keepdims=True)
    return run.near(value, EPSILON * (32 + size_of(shifted)) * value + LEAST)


def softmax(g):
    x = g.pick(FLOATS)
    axis = g.axis_of(x)

    def logarithm(run, x):
        shifted = (x - x.max(axis, keepdims=True)).astype(np.float32).astype(np.float64)
        return run.function(shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)), 8 * EPSILON)

    if g.chance(0.7):
        g.add("Softmax", [x], lambda run, x: softmax_of(run, x, axis), axis=axis)
    else:
        g.add("LogSoftmax", [x], logarithm, axis=axis)


def standardized(run, x, axes, centres=True):
    centred = x - mean(run, x, axes) if centres else x
    return run.function(centred / np.sqrt(mean(run, centred * centred, axes) + 1e-5))


def affine(run, x, scale, bias, dtype):
    scaled = run.near(
        x * scale,
        np.finfo(dtype).eps * np.abs(x * scale) + np.finfo(dtype).smallest_subnormal * np.abs(scale),
    )
    return run.near(
        scaled + bias, 4 * EPSILON * (size_of(scaled) + np.abs(bias)), size_of(scaled) > np.finfo(dtype).max
    )


def layer_norm(g):
    x = g.pick(FLOATS)
    axis = g.between(0, x.rank - 1)
    axes = tuple(range(axis, x.rank))
    scale, bias = (g.weights(x.shape[axis:], x.dtype) for _ in range(2))
    if g.chance(0.6):
        g.add(
            "LayerNormalization",
            [x, scale, bias],
            lambda run, v, s, b: affine(run, standardized(run, v, axes), s, b, x.dtype),
            axis=axis,
        )
    else:
        g.add(
            "RMSNormalization",
            [x, scale],
            lambda run, v, s: affine(run, standardized(run, v, axes, False), s, 0, x.dtype),
            axis=axis,
        )


def layer_norm_written_out(g):
    x = g.pick(FLOATS)
    centred = add_arithmetic(g, "Sub", x, add_reduction(g, "ReduceMean", x, (-1,)))
    variance = add_reduction(g, "ReduceMean", add_arithmetic(g, "Mul", centred, centred), (-1,))
    raised = add_arithmetic(g, "Add", variance, g.constant(1e-5, x.dtype))
    add_arithmetic(g, "Div", centred, g.add("Sqrt", [raised], lambda run, x: run.function(np.sqrt(x))))


def channel_norm(g):
    x = g.pick(FLOATS, (3, 4))
    channels = x.shape[1]
    spread = (channels,) + (1,) * (x.rank - 2)
    scale, bias = (g.weights([channels], x.dtype) for _ in range(2))
    groups = g.one_of(*(count for count in (1, 2, 4, channels) if channels % count == 0))

    def by_groups(run, v, s, b):
        standard = standardized(run, v.reshape(len(v), groups, -1), 2).reshape(v.shape)
        return affine(run, standard, s.reshape(spread), b.reshape(spread), x.dtype)

    def by_batch(run, v, s, b, centre, variance):
        s, b, centre, variance = (each.reshape(spread) for each in (s, b, centre, variance))
        factor = s / np.sqrt(variance + 1e-5)
        return run.sum((v - centre) * factor + b, (size_of(v) + np.abs(centre)) * np.abs(factor) + np.abs(b))

    if g.chance(0.5):
        variance = g.constant(g.rng.uniform(0.1, 2, channels), x.dtype)
        g.add("BatchNormalization", [x, scale, bias, g.weights([channels], x.dtype), variance], by_batch)
    elif groups == channels:
        g.add("InstanceNormalization", [x, scale, bias], by_groups)
    else:
        g.add("GroupNormalization", [x, scale, bias], by_groups, num_groups=groups)


FAMILIES = [
    reduction,
    reduction,
    reduction,
    running_total,
    order,
    softmax,
    layer_norm,
    layer_norm_written_out,
    channel_norm,
]
