"""Matrix products, convolutions, pools and attention."""

import itertools

import numpy as np

from differential.elementwise import add_dequantize, add_quantize
from differential.graph import FLOATS, WIDE_INTEGERS
from differential.rounding import size_of
from differential.rows import mean, softmax_of


def bilinear(run, function, a, b):
    value = function(a, b)
    return run.sum(value, function(size_of(a), size_of(b))) if value.dtype.kind == "f" else value


def times(a, b):
    return np.einsum("...ik,...kj->...ij", a, b)


def matmul(g):
    x = g.pick(2 * FLOATS + WIDE_INTEGERS, (2, 3, 4))
    shape = (*g.one_of((), (), x.shape[:-2]), x.shape[-1], g.one_of(1, 3, 16, 20))
    other = g.given(g.numbers(shape, x.dtype, is_wild=g.chance(0.3)))
    operator, attributes = g.one_of(("MatMul", {}), ("Einsum", {"equation": "...ik,...kj->...ij"}))
    if operator == "Einsum" and other.rank != x.rank:
        operator, attributes = "MatMul", {}
    g.add(operator, [x, other], lambda run, a, b: bilinear(run, times, a, b), **attributes)


def dense(g):
    """A matmul that is large enough for the paired microkernel, with operands that try its guard."""
    x = g.pick(
        ("float32",),
        (2, 3),
        lambda value: value.shape[-1] >= 32 and value.shape[-2] >= 4,
        lambda dtype: thinned(g, g.numbers((g.between(4, 20), g.one_of(32, 50, 100, 384)), dtype)),
    )
    weights = g.numbers((x.shape[-1], g.one_of(24, 40, 70)), x.dtype, is_wild=g.chance(0.2))
    weights = thinned(g, weights.T).T
    g.add("MatMul", [x, g.constant(weights)], lambda run, a, b: bilinear(run, times, a, b))


def large_dense(g):
    """Likewise for Strassen's algorithm."""
    x = g.input(thinned(g, g.numbers((g.between(32, 41), g.one_of(128, 131, 200)), "float32")))
    weights = thinned(g, g.numbers((128, x.shape[-1]), x.dtype, is_wild=g.chance(0.2))).T
    g.add("MatMul", [x, g.constant(weights)], lambda run, a, b: bilinear(run, times, a, b))


def thinned(g, matrix):
    """As it is, or with its weight in few places: pruned, triangular, rounded or of very unlike columns."""
    return g.one_of(
        matrix,
        matrix,
        np.maximum(matrix, 0),
        np.where(g.rng.random(matrix.shape) < g.one_of(0.02, 0.2, 0.9), matrix, 0),
        np.triu(matrix),
        np.round(matrix),
        matrix * 10 ** g.rng.uniform(-4, 4, matrix.shape[-1]),
    ).astype(matrix.dtype)


def gemm(g):
    x = g.pick(FLOATS, (2,))
    columns = g.one_of(2, 17)

    def reference(run, a, b, c):
        return run.sum(bilinear(run, times, a, b.T) * 0.5 + c * 2, np.abs(c) * 2)

    operands = [x, g.weights((columns, x.shape[1]), x.dtype), g.weights([columns], x.dtype)]
    g.add("Gemm", operands, reference, alpha=0.5, beta=2.0, transB=1)


def integer_matmul(g):
    x = g.pick(("uint8", "int8"), (2, 3))
    other = g.given(g.numbers((x.shape[-1], g.one_of(3, 32)), g.one_of("uint8", "int8")))
    if g.chance(0.5):
        operands = [x, other, g.given(g.numbers((), x.dtype)), g.given(g.numbers((), other.dtype))]
        g.add(
            "MatMulInteger",
            operands,
            lambda run, a, b, p, q: times(a - np.int64(p), b - np.int64(q)),
            [np.int32],
        )
        return
    operands = [add_dequantize(g, each, "float32") for each in (x, other)]
    add_quantize(g, g.add("MatMul", operands, lambda run, a, b: bilinear(run, times, a, b)), x.dtype)


def random_window(g, x, most_pad=lambda taps: 2):
    """Attributes with which the window fits."""
    window = {"kernel_shape": [], "strides": [], "dilations": [], "pads": []}
    for extent in x.shape[2:]:
        taps, dilation = g.one_of(1, 2, 3, 3, 5), g.one_of(1, 1, 2)
        taps = min(taps, (extent - 1) // dilation + 1)
        for name, value in zip(
            window, (taps, g.one_of(1, 1, 2, 3), dilation, g.between(0, most_pad(taps))), strict=True
        ):
            window[name].append(value)
    return window | {"pads": 2 * window["pads"]}


def taps_of(x, window, padding):
    """As [batch, channel, outputs..., tap]."""
    axes = x.ndim - 2
    padded = np.pad(
        x, [(0, 0), (0, 0), *((pad, pad) for pad in window["pads"][:axes])], constant_values=padding
    )
    reach = [
        (taps - 1) * step + 1 for taps, step in zip(window["kernel_shape"], window["dilations"], strict=True)
    ]
    view = np.lib.stride_tricks.sliding_window_view(padded, reach, range(2, x.ndim))
    view = view[(..., *(slice(None, None, step) for step in window["strides"] + window["dilations"]))]
    return view.reshape(*view.shape[: x.ndim], -1)


def convolve(x, weights, window, groups):
    taps = taps_of(x, window, 0)
    grouped = taps.reshape(len(x), groups, -1, *taps.shape[2:])
    sums = np.einsum(
        "ngc...t,goct->ngo...", grouped, weights.reshape(groups, -1, weights.shape[1], taps.shape[-1])
    )
    return sums.reshape(len(x), -1, *taps.shape[2:-1])


def conv(g):
    x = g.pick(FLOATS, (3, 4), lambda value: value.plain.size < 5000)
    channels = x.shape[1]
    groups = g.one_of(1, 1, channels)
    window = random_window(g, x)
    weights = g.weights(
        (channels if groups > 1 else g.one_of(3, 16), channels // groups, *window["kernel_shape"]), x.dtype
    )
    add_conv(g, x, weights, window, groups)


def add_conv(g, x, weights, window, groups=1):
    stride = max(window["strides"])

    def reference(run, x, w, bias):
        sums = bilinear(run, lambda a, b: convolve(a, b, window, groups), x, w)
        if groups == 1 and x.shape[1] >= 8 and stride <= 2 and stride < max(window["kernel_shape"]):
            # Winograd's error follows the norm of the output's own window. In a window of zeros, it
            # follows the neighbours, if those are ordinary.
            norm = np.sqrt(convolve(size_of(x) ** 2, np.ones_like(w), window, groups))
            beside_zeros = np.where(norm < 1e-19, 1e-6 * min(size_of(x).max(), 300), 0)
            sums = run.near(sums, (5e-5 if stride == 1 else 5e-6) * norm + beside_zeros, norm > 1e37)
        return run.function(sums + bias.reshape(-1, *[1] * (x.ndim - 2)))

    g.add("Conv", [x, weights, g.weights(weights.shape[:1], x.dtype)], reference, group=groups, **window)


def winograd(g):
    def image(dtype):
        return g.numbers((1, g.one_of(8, 16, 20), g.between(5, 18), g.between(5, 18)), dtype)

    x = g.pick(FLOATS, (4,), lambda value: value.shape[1] >= 8 and min(value.shape[2:]) > 4, image)
    window = {
        "kernel_shape": g.one_of([3, 3], [3, 3], [3, 3], [5, 5], [1, 3], [2, 2]),
        "strides": [1, 1],
        "dilations": [1, 1],
        "pads": [g.one_of(0, 1, 1, 2)] * 4,
    }
    shape = (g.one_of(16, 40), x.shape[1], *window["kernel_shape"])
    add_conv(g, x, g.constant(g.numbers(shape, x.dtype, is_wild=False)), window)


def strided_winograd(g):
    pixels = g.input(g.numbers((1, g.between(29, 40), g.between(29, 40), g.one_of(16, 20)), "float32"))
    x = g.add("Transpose", [pixels], lambda run, x: x.transpose(0, 3, 1, 2), perm=[0, 3, 1, 2])
    window = {
        "kernel_shape": g.one_of([3, 3], [3, 3], [3, 3], [5, 5], [4, 4]),
        "strides": [2, 2],
        "dilations": [1, 1],
        "pads": [g.one_of(0, 1, 1, 2)] * 4,
    }
    shape = (32, x.shape[1], *window["kernel_shape"])
    add_conv(g, x, g.constant(g.numbers(shape, x.dtype, is_wild=False)), window)


def conv_transpose(g):
    x = g.pick(FLOATS, (3, 4), lambda value: value.plain.size < 2000)
    axes = x.rank - 2
    kernel, strides, dilations = (
        [g.between(1, most) for _ in range(axes)] for most in (5, 4, g.one_of(1, 3))
    )

    def scatter(x, w):
        reaches = [(extent - 1) * stride + 1 for extent, stride in zip(x.shape[2:], strides, strict=True)]
        result = np.zeros((len(x), w.shape[1], *(reaches + (np.array(kernel) - 1) * dilations)))
        for tap in itertools.product(*map(range, kernel)):
            starts = np.multiply(tap, dilations)
            places = map(slice, starts, starts + reaches, strides)
            result[(..., *places)] += np.einsum("nc...,co->no...", x, w[(..., *tap)])
        return result

    operands = [x, g.weights((x.shape[1], g.one_of(1, 4), *kernel), x.dtype)]
    g.add(
        "ConvTranspose",
        operands,
        lambda run, x, w: bilinear(run, scatter, x, w),
        strides=strides,
        dilations=dilations,
    )


def pool(g):
    x = g.pick(FLOATS, (3, 4))
    window = random_window(g, x, lambda taps: taps // 2)
    spatial = tuple(range(2, x.rank))
    name, reference, attributes = g.one_of(
        ("MaxPool", lambda run, x: run.either_zero(taps_of(x, window, -np.inf).max(-1)), window),
        (
            "AveragePool",
            lambda run, x: mean(run, taps_of(x, window, 0), -1)[..., 0],
            window | {"count_include_pad": 1},
        ),
        ("GlobalMaxPool", lambda run, x: run.either_zero(x.max(spatial, keepdims=True)), {}),
        ("GlobalAveragePool", lambda run, x: mean(run, x, spatial), {}),
    )
    g.add(name, [x], reference, **attributes)


def attention(g):
    queries = g.pick(FLOATS, (4,), lambda value: value.plain.size < 5000)
    shape = (*queries.shape[:2], g.one_of(3, 20), queries.shape[3])
    keys, values = (g.input(g.numbers(shape, queries.dtype, is_wild=g.chance(0.3))) for _ in range(2))

    def reference(run, q, k, v):
        return bilinear(run, times, softmax_of(run, bilinear(run, times, q, k.swapaxes(2, 3)) * 0.25, -1), v)

    g.add("Attention", [queries, keys, values], reference, scale=0.25)


FAMILIES = [matmul, matmul, dense, gemm, integer_matmul, conv, winograd, conv_transpose]
FAMILIES += [pool, pool, attention]
