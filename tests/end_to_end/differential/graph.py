"""A graph that is being made up, with the reference of each node."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from differential.rounding import Run

OPSET = 24
FLOATS = ("float32", "float32", "float32", "float16")
SIGNED = ("int32", "int64", "int8", "int16")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
WIDE_INTEGERS = ("int32", "int64", "uint32", "uint64")
NUMBERS = 2 * FLOATS + INTEGERS
MOST_ELEMENTS = 20_000


@dataclass(eq=False)
class Value:
    name: str
    plain: np.ndarray
    is_exact: bool = True  # Whether every right implementation gives it the same bits.

    shape = property(lambda self: self.plain.shape)
    rank = property(lambda self: self.plain.ndim)
    dtype = property(lambda self: self.plain.dtype)


def extremes_of(dtype):
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [np.inf, 0, info.smallest_subnormal, info.tiny / 100, info.tiny, info.max, info.max / 3, 300]
        sizes += [1, 0.5, 2.5] + ([1e9, 1e20, 1e-20, 95] if dtype == np.float32 else [])
        return np.array([np.nan, np.nan, *sizes, *(-size for size in sizes)], dtype)
    info = np.iinfo(dtype)
    return np.array(
        [0, 1, info.min, info.min + 1, info.max, info.max - 1, info.max // 3, info.min // 2], dtype
    )


def widened(array):
    return array.astype(np.float64) if array is not None and array.dtype.kind == "f" else array


class Graph:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.prefix = f"g{seed}_"
        self.inputs, self.constants, self.results = [], [], []
        self.nodes = []  # Each is its NodeProto, operands, results and reference.
        self.faults = set()
        self.names = 0

    def one_of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, share):
        return self.rng.random() < share

    def axis_of(self, value):
        return self.between(-value.rank, value.rank - 1)

    def shape(self, rank):
        shape = [self.one_of(1, 2, 3, 4, 5, 7, 8, 9, 16, 17) for _ in range(rank)]
        if self.chance(0.3):
            shape[self.between(0, rank - 1)] = self.one_of(33, 64, 100, 300, 1100 if rank < 3 else 24)
        while np.prod(shape) > MOST_ELEMENTS // 4:
            shape[int(np.argsort(shape)[-2])] //= 2
        return tuple(shape)

    def numbers(self, shape, dtype, is_wild=True):
        """Ordinary values of one scale, most often with a few extreme ones among them."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind == "f":
            tiny = float(np.finfo(dtype).tiny)
            scale = self.one_of(1, 1, 1, 1, 3, 30, 300, tiny / 4) if is_wild else 1
            values = (self.rng.standard_normal(shape) + self.one_of(0, 0, 0, 3 * is_wild)) * scale
        else:
            info = np.iinfo(dtype)
            most = min(self.one_of(3, 100, info.max) if is_wild else 3, info.max)
            values = self.rng.integers(max(-most, info.min), most, shape, dtype, endpoint=True)
        values = np.array(values, dtype)
        if is_wild and values.size:
            count = self.one_of(0, 1, 1, 3, values.size // 10)
            values.flat[self.rng.integers(values.size, size=count)] = self.rng.choice(
                extremes_of(dtype), count
            )
        return values

    def _value(self, array, among, is_exact=True):
        self.names += 1
        among.append(Value(f"{self.prefix}{self.names}", np.asarray(array), is_exact))
        return among[-1]

    def input(self, array):
        return self._value(array, self.inputs)

    def constant(self, array, dtype=None):
        return self._value(np.asarray(array, dtype), self.constants)

    def given(self, array):
        return self.one_of(self.input, self.constant, self.constant)(array)

    def weights(self, shape, dtype):
        return self.given(self.numbers(shape, dtype, is_wild=False))

    def pick(self, dtypes, ranks=(1, 2, 3, 4), suits=lambda value: True, make=None):
        """A recent result if one suits, so that nodes form chains, or else a new input."""
        known = [
            value
            for value in self.results
            if value.dtype.name in dtypes
            and value.rank in ranks
            and 0 < value.plain.size <= MOST_ELEMENTS
            and suits(value)
        ]
        if known and self.chance(0.9):
            return known[-1] if self.chance(0.7) else self.one_of(*known)
        dtype = self.one_of(*dtypes)
        return self.input(make(dtype) if make else self.numbers(self.shape(self.one_of(*ranks)), dtype))

    def partner(self, value, dtype=None):
        """A second operand that broadcasts to the first."""
        dtype = np.dtype(dtype or value.dtype)
        alike = [other for other in self.results if other.shape == value.shape and other.dtype == dtype]
        if alike and self.chance(0.4):
            return self.one_of(*alike)
        shape = [self.one_of(extent, extent, 1) for extent in value.shape][self.between(0, value.rank) :]
        return self.given(self.numbers(shape, dtype))

    def add(self, operator, operands, reference, dtypes=None, **attributes):
        """`reference` gets a Run and the operands, floats as float64. Results default to the first's type."""
        dtypes = dtypes or [operands[0].dtype]

        def compute(run, arrays):
            results = reference(run, *map(widened, arrays))
            results = results if isinstance(results, tuple) else (results,)
            return [np.asarray(result).astype(dtype) for result, dtype in zip(results, dtypes, strict=True)]

        name = f"{self.prefix}{operator}_{len(self.nodes)}"
        arrays = [operand and operand.plain for operand in operands]
        run = Run()
        run.node = name
        plain = compute(run, arrays)
        self.faults |= run.faults
        is_exact = run.is_exact and all(operand is None or operand.is_exact for operand in operands)
        results = [self._value(array, self.results, is_exact) for array in plain]
        names = [operand.name if operand else "" for operand in operands]
        proto = onnx.helper.make_node(
            operator, names, [result.name for result in results], name, **attributes
        )
        self.nodes.append((proto, operands, results, compute))
        return results[0]

    def add_by_onnx(
        self, operator, operands, finish=lambda run, result, *operands: result, dtypes=None, **attributes
    ):
        """With the reference that ONNX ships, in float64. `finish` adds what error it may have."""
        names = [f"x{k}" if operand else "" for k, operand in enumerate(operands)]
        evaluator = ReferenceEvaluator(
            onnx.helper.make_node(operator, names, ["y"], **attributes), opsets={"": OPSET}
        )

        def reference(run, *arrays):
            return finish(run, evaluator.run(None, dict(zip(names, arrays, strict=True)))[0], *arrays)

        return self.add(operator, operands, reference, dtypes, **attributes)

    def outputs(self):
        used = {operand for _, operands, _, _ in self.nodes for operand in operands}
        return [value for number, value in enumerate(self.results) if value not in used or number % 5 == 4]

    def evaluate(self, run):
        values = {value: value.plain for value in self.inputs + self.constants} | {None: None}
        for proto, operands, results, compute in self.nodes:
            run.node = proto.name
            values |= zip(results, compute(run, [values[operand] for operand in operands]), strict=True)
        return [values[output] for output in self.outputs()]


def model_of(graphs):
    """The graphs side by side."""

    def declared(values):
        return [
            onnx.helper.make_tensor_value_info(
                value.name, onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
            )
            for value in values
        ]

    joined = onnx.helper.make_graph(
        [node[0] for graph in graphs for node in graph.nodes],
        "random",
        declared(value for graph in graphs for value in graph.inputs),
        declared(value for graph in graphs for value in graph.outputs()),
        [
            onnx.numpy_helper.from_array(value.plain, value.name)
            for graph in graphs
            for value in graph.constants
        ],
    )
    return onnx.helper.make_model(joined, opset_imports=[onnx.helper.make_opsetid("", OPSET)])
