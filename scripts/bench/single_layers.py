"""Writes models of one layer."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def _save(graph: onnx.GraphProto, path: Path) -> None:
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


def write_matmul(extents: tuple[int, ...], layout: str, path: Path) -> None:
    *batch, m, n, k = extents
    transposed = {"a": layout[0] == "T", "b": layout[1] == "T"}
    shapes = {
        "a": (k, m) if transposed["a"] else (m, k),
        "b": (n, k) if transposed["b"] else (k, n),
        "c": (m, n),
    }
    a, b, c = (helper.make_tensor_value_info(x, TensorProto.FLOAT, [*batch, *shapes[x]]) for x in "abc")
    if batch:
        # Gemm has no batch, but ONNX Runtime fuses these transposes into its MatMul.
        rank = len(batch) + 2
        swap = [*range(rank - 2), rank - 1, rank - 2]
        nodes = [helper.make_node("Transpose", [x], [f"{x}_t"], perm=swap) for x in "ab" if transposed[x]]
        nodes.append(helper.make_node("MatMul", [f"{x}_t" if transposed[x] else x for x in "ab"], ["c"]))
    else:
        trans_a, trans_b = map(int, transposed.values())
        nodes = [helper.make_node("Gemm", ["a", "b"], ["c"], transA=trans_a, transB=trans_b)]
    _save(helper.make_graph(nodes, path.stem, [a, b], [c]), path)


def write_layer(data: tuple[int, ...], filters: tuple[int, ...], path: Path) -> None:
    random = np.random.default_rng(0)
    weights = random.standard_normal(filters) / math.sqrt(math.prod(filters[1:]))
    constants = {"w": weights, "b": random.standard_normal(filters[0])}
    if len(data) == 2:
        layer = helper.make_node("Gemm", ["x", "w", "b"], ["sum"], transB=1)
    else:
        groups, pads = data[1] // filters[1], [filters[2] // 2] * 4
        layer = helper.make_node("Conv", ["x", "w", "b"], ["sum"], group=groups, pads=pads)
    result = (data[0], filters[0], *data[2:])
    graph = helper.make_graph(
        [layer, helper.make_node("Relu", ["sum"], ["y"])],
        path.stem,
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, data)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, result)],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()],
    )
    _save(graph, path)
