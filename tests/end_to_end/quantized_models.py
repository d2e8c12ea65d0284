"""A float network to quantise, and a look at what the optimiser makes of it."""

import re

import numpy as np

from driver import hone, random, save_model


def sample_images(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 1, 3, 20, 20)).astype(np.float32)


def save_network(**options):
    shapes = {
        "stem": (16, 3, 3, 3),
        "taps": (16, 1, 3, 3),
        "mix": (16, 16, 1, 1),
        "gate": (16, 16, 1, 1),
        "side": (8, 16, 3, 3),
    }
    shapes |= {"hidden": (40, 24 * 4 * 4), "last": (40, 10), "bias": (16,), "shift": (40,)}
    return save_model(
        """(float[1, 3, 20, 20] image) => (float[1, 10] scores) {
            a = Conv<pads = [1, 1, 1, 1]>(image, stem, bias) b = Relu(a)
            c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
            d = Conv<group = 16, pads = [1, 1, 1, 1]>(c, taps) e = Sigmoid(d)
            f = Conv(e, mix) g = Add(f, c) h = Relu(g)
            i = GlobalAveragePool(h) j = Conv(i, gate) k = Sigmoid(j) l = Mul(h, k)
            m = Conv<pads = [1, 1, 1, 1]>(l, side) n = Concat<axis = 1>(l, m)
            o = AveragePool<kernel_shape = [3, 3], strides = [2, 2]>(n) p = Flatten(o)
            q = Gemm<transB = 1>(p, hidden, shift) r = Relu(q) scores = MatMul(r, last)
        }""",
        {
            name: random(*shape, seed=seed) / np.float32(np.prod(shape[1:]) ** 0.4)
            for seed, (name, shape) in enumerate(shapes.items())
        },
        **options,
    )


def floats_inside(model):
    """The optimised graph's float tensors between its first quantise and its last dequantise."""
    nodes = [
        line
        for line in hone("show", model)["text"].splitlines()
        if line.startswith("%") and "= constant" not in line
    ]
    first = next(k for k, line in enumerate(nodes) if " quantize " in line)
    last = max(k for k, line in enumerate(nodes) if " dequantize " in line)
    return [line for line in nodes[first:last] if re.match(r"%\d+: float", line)]
