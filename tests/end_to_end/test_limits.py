"""Each limit in docs/models.md lets a model at it through, and refuses one past it."""

import numpy as np
import onnx
import onnx.parser
import pytest

from driver import hone, refusal, save_model


def save_nested(depth, calls=1):
    """Each function calls the one below it so many times."""
    header = '<domain: "f", opset_import: ["": 17, "f": 1]>'
    functions = [f"{header} F0 (v0) => (v1) {{ v1 = Neg(v0) }}"]
    for level in range(1, depth):
        body = " ".join(f"v{k + 1} = f.F{level - 1}(v{k})" for k in range(calls))
        functions.append(f"{header} F{level} (v0) => (v{calls}) {{ {body} }}")
    graph = f"g (float[2] x) => (float[2] y) {{ y = f.F{depth - 1}(x) }}"
    text = f'<ir_version: 10, opset_import: ["": 17, "f": 1]> {graph} {" ".join(functions)}'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    return "model.onnx"


def test_nesting():
    assert hone("tasks", save_nested(32))
    assert "nest more than 32 deep" in refusal("tasks", save_nested(33))


def test_functions_that_expand_to_a_billion_nodes():
    assert "500000" in refusal("tasks", save_nested(10, calls=10)).replace(",", "")


@pytest.mark.parametrize(
    ("within", "past", "words"),
    [([1] * 16, [1] * 17, "16"), ([1 << 17, 1 << 17], [1 << 17, (1 << 17) + 1], "elements")],
)
def test_rank_and_size(within, past, words):
    text = "(float[1] x) => (float[] y) { y = Expand(x, shape) }"
    assert hone("tasks", save_model(text, {"shape": within}))
    error = refusal("tasks", save_model(text, {"shape": past}))
    assert "node 'y'" in error
    assert words in error


def test_iterations_of_a_loop_that_has_to_be_unrolled():
    text = """(float[2] x) => (float[2] y) {
        items = SequenceConstruct(x)
        last = Loop<body = b (int64 i, bool go, seq(float[2]) v) => (bool on, seq(float[2]) w) {
            on = Identity(go)  w = Identity(v)
        }>(count, always, items)
        y = ConcatFromSequence<axis = 0>(last)
    }"""
    assert hone("tasks", save_model(text, {"count": np.int64(10_000), "always": True}))
    assert "10000" in refusal("tasks", save_model(text, {"count": np.int64(10_001), "always": True}))


def test_a_huge_constant_is_left_to_run_time():
    text = "(float[1] x) => (float[] y) { n = Range(zero, end, one)  y = Add(x, n) }"
    numbers = {"zero": np.float32(0), "one": np.float32(1)}
    assert len(hone("tasks", save_model(text, numbers | {"end": np.float32(100)}))) == 1
    assert hone("tasks", save_model(text, numbers | {"end": np.float32(1 << 30)}))[0]["kind"] == "compute"
