"""Functions of single elements, casts and quantisation. Each function adds a node or a few."""

import math

import numpy as np
import onnx

from differential.graph import FLOATS, INTEGERS, NUMBERS, SIGNED, UNSIGNED
from differential.rounding import EPSILON, LARGEST, size_of

erf = np.vectorize(math.erf, otypes=[float])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.logaddexp(x, 0)


EXACT = {"Abs": np.abs, "Neg": np.negative, "Ceil": np.ceil, "Floor": np.floor, "Round": np.rint}
SMOOTH = {
    "Acos": np.arccos, "Acosh": np.arccosh, "Asin": np.arcsin, "Asinh": np.arcsinh, "Atan": np.arctan,
    "Atanh": np.arctanh, "Cos": np.cos, "Cosh": np.cosh, "Erf": erf, "Exp": np.exp, "Log": np.log,
    "Sin": np.sin, "Sinh": np.sinh, "Tan": np.tan, "Tanh": np.tanh, "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal, "Softplus": softplus, "Softsign": lambda x: x / (1 + np.abs(x)),
}  # fmt: skip

# These subtract from 1 by their definitions, so their errors are absolute: in units of 1, or of x.
OF_ONE = {
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Selu": lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x)),
    "HardSigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
}
OF_X = {
    "Gelu": lambda x: x * (0.5 + 0.5 * erf(x / math.sqrt(2))),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Swish": lambda x: x * sigmoid(x),
    "Mish": lambda x: x * np.tanh(softplus(x)),
}


def exact_function(g):
    name = g.one_of(*EXACT)
    x = g.pick(FLOATS + SIGNED if name in ("Abs", "Neg") else FLOATS)
    g.add(name, [x], lambda run, x: EXACT[name](x))


def smooth_function(g):
    name = g.one_of(*SMOOTH, "Exp", "Log")
    g.add(name, [g.pick(FLOATS)], lambda run, x: run.function(SMOOTH[name](x)))


def activation(g):
    x = g.pick(FLOATS)
    name = g.one_of(
        *OF_ONE, *OF_X, "Sigmoid", "Relu", "Relu", "LeakyRelu", "ThresholdedRelu", "Sign", "Shrink"
    )
    references = {
        "Sigmoid": lambda run, x: run.function(sigmoid(x), 1 / LARGEST),
        "Relu": lambda run, x: run.either_zero(np.maximum(x, 0)),
        "Sign": lambda run, x: run.either_zero(np.sign(x)),
        "LeakyRelu": lambda run, x: run.function(np.where(x < 0, x * 0.01, x)),
        "ThresholdedRelu": lambda run, x: np.where(x > 1, x, 0),
        "Shrink": lambda run, x: np.where(np.abs(x) > 0.5, x, 0),
    }
    references |= dict.fromkeys(OF_ONE, lambda run, x: run.function(OF_ONE[name](x), 4 * EPSILON))
    references |= dict.fromkeys(OF_X, lambda run, x: run.function(OF_X[name](x), 4 * EPSILON * size_of(x)))
    g.add(name, [x], references[name])


def silu_written_out(g):
    x = g.pick(FLOATS)
    gate = g.add("Sigmoid", [x], lambda run, x: run.function(sigmoid(x), 4 * EPSILON))
    add_arithmetic(g, "Mul", x, gate)


def truncated_quotient(run, a, b):
    run.fail_if(b == 0)
    b = np.where(b == 0, np.ones_like(b), b)
    return (a - np.fmod(a, b)) // b


def add_arithmetic(g, name, a, b):
    function = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}[name]
    if a.dtype.kind != "f":
        return g.add(name, [a, b], truncated_quotient if name == "Div" else lambda run, a, b: function(a, b))
    if a.is_exact and b.is_exact:
        return g.add(name, [a, b], lambda run, a, b: function(a, b))
    # After an inexact node, a compiler may fold or regroup it.
    step = np.finfo(a.dtype).eps
    return g.add(name, [a, b], lambda run, a, b: run.near(function(a, b), step * np.abs(function(a, b))))


def arithmetic(g):
    x = g.pick(NUMBERS)
    add_arithmetic(g, g.one_of("Add", "Sub", "Mul", "Div"), *g.rng.permutation([x, g.partner(x)]))


def near_identity(g):
    """What an optimiser is tempted to drop."""
    x = g.pick(FLOATS)
    name, value = g.one_of(("Add", 0.0), ("Add", -0.0), ("Sub", -0.0), ("Mul", 1), ("Mul", 0), ("Add", 1e-40))
    y = add_arithmetic(g, name, x, g.constant(np.full(g.one_of((), x.shape[-1:]), value, x.dtype)))
    g.add("Reciprocal", [y], lambda run, y: run.function(1 / y))


def variadic(g):
    name = g.one_of("Max", "Min", "Sum", "Mean")
    x = g.pick(NUMBERS if name in ("Max", "Min") else FLOATS)

    def reference(run, *terms):
        terms = np.stack(np.broadcast_arrays(*terms))
        if name in ("Max", "Min"):
            return run.either_zero(terms.max(axis=0) if name == "Max" else terms.min(axis=0))
        return run.sum(terms.sum(axis=0), size_of(terms).sum(axis=0)) / (len(terms) if name == "Mean" else 1)

    g.add(name, [x, *(g.partner(x) for _ in range(g.between(1, 3)))], reference)


def clip(g):
    x = g.pick(NUMBERS)
    bounds = [g.given(g.numbers((), x.dtype)) for _ in range(2)]
    g.add(
        "Clip", [x, *bounds], lambda run, x, low, high: run.either_zero(np.minimum(np.maximum(x, low), high))
    )


def selection(g):
    x = g.pick(NUMBERS)
    tests = {"Less": np.less, "Equal": np.equal, "GreaterOrEqual": np.greater_equal}
    if x.dtype.kind == "f":
        tests |= {"IsNaN": np.isnan, "IsInf": np.isinf}
    name = g.one_of(*tests)
    operands = [x] if name.startswith("Is") else [x, g.partner(x)]
    mask = g.add(name, operands, lambda run, *operands: tests[name](*operands), [bool])
    if g.chance(0.3):
        mask = g.add("Xor", [mask, g.partner(mask)], lambda run, a, b: a ^ b)
    g.add("Where", [mask, x, g.partner(x)], lambda run, *operands: np.where(*operands), [x.dtype])


def bits(g):
    if g.chance(0.6):
        x = g.pick(INTEGERS)
        name, function = g.one_of(
            ("BitwiseAnd", np.bitwise_and), ("BitwiseOr", np.bitwise_or), ("BitwiseXor", np.bitwise_xor)
        )
        g.add(name, [x, g.partner(x)], lambda run, a, b: function(a, b))
    else:
        x = g.pick(UNSIGNED)
        direction, function = g.one_of(("LEFT", np.left_shift), ("RIGHT", np.right_shift))
        g.add("BitShift", [x, g.partner(x)], lambda run, a, b: function(a, b), direction=direction)


def modulo(g):
    x = g.pick(NUMBERS)
    fmod = x.dtype.kind == "f" or g.chance(0.5)

    def reference(run, a, b):
        run.fail_if(x.dtype.kind != "f" and b == 0)
        return run.either_zero(np.fmod(a, b) if fmod else np.mod(a, b))

    g.add("Mod", [x, g.partner(x)], reference, fmod=int(fmod))


def integer_power(run, base, exponent):
    run.fail_if((base == 0) & (exponent < 0))

    def one(b, e):
        return pow(b, abs(e), 2**64) if e >= 0 or abs(b) == 1 else 0

    return np.vectorize(one, otypes=[np.uint64])(base.astype(object), exponent.astype(object))


def power(g):
    x = g.pick((*FLOATS, "int32", "int64"))
    if x.dtype.kind != "f":
        exponent = g.given(g.rng.integers(g.one_of(0, 0, -2), 41, g.one_of((), x.shape)))
        g.add("Pow", [x, exponent], integer_power)
        return
    exponent = (
        g.partner(x, g.one_of(x.dtype, "float32", "int32"))
        if g.chance(0.5)
        else g.constant(g.one_of(2, 3, -1, 0.5, 1), x.dtype)
    )

    def reference(run, base, exponent):
        # NumPy would take a lone exponent of 0.5 for a square root, which differs at minus infinity.
        value = np.power(base, exponent + np.zeros_like(base))
        return run.function(value, np.finfo(x.dtype).eps * np.abs(value))

    g.add("Pow", [x, exponent], reference)


def saturated(run, x, dtype):
    run.fail_if(np.isnan(x))
    info = np.iinfo(dtype)
    return np.clip(np.nan_to_num(x).astype(np.longdouble), info.min, info.max).astype(dtype)


def cast(g):
    x = g.pick((*NUMBERS, "bool"))
    to = np.dtype(g.one_of(*NUMBERS, "bool"))
    leaves_floats = x.dtype.kind == "f" and to.kind in "iu"
    number = onnx.helper.np_dtype_to_tensor_dtype(to)
    g.add("Cast", [x], lambda run, x: saturated(run, x, to) if leaves_floats else x, [to], to=number)


def parameters(g, real, whole):
    return [g.constant(g.one_of(0.013, 0.1, 0.25, 0.7), real), g.constant(g.numbers((), whole))]


def add_quantize(g, x, whole):
    def reference(run, value, scale, zero_point):
        steps = (value / scale).astype(x.dtype).astype(np.float64)
        # Integer arithmetic may stand in for floats that were dequantised, and is right to 1/100 of a step.
        return saturated(run, np.rint(steps if x.is_exact else run.near(steps, 0.01)) + zero_point, whole)

    return g.add("QuantizeLinear", [x, *parameters(g, x.dtype, whole)], reference, [whole])


def add_dequantize(g, x, real):
    return g.add(
        "DequantizeLinear",
        [x, *parameters(g, real, x.dtype)],
        lambda run, x, scale, zero_point: run.function((x.astype(np.int64) - zero_point) * scale),
        [real],
    )


def quantization(g):
    x = g.pick((*FLOATS, "uint8", "int8"))
    if x.dtype.kind == "f":
        x = add_quantize(g, x, g.one_of("uint8", "int8", "uint8", "int16"))
    if g.chance(0.9):
        add_dequantize(g, x, g.one_of(*FLOATS))


FAMILIES = [
    exact_function, smooth_function, smooth_function, activation, activation, silu_written_out,
    arithmetic, arithmetic, arithmetic, near_identity, variadic, clip, selection, bits, modulo, power, cast,
    quantization, quantization,
]  # fmt: skip
