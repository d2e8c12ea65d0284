"""Kinds of model that compilers get wrong, with their siblings, against ONNX Runtime unoptimised."""

import itertools

import numpy as np
import onnx
import onnx.parser
import pytest

from driver import assert_right, hone, random, refusal, run_library, save_model


def check(nodes, inputs, weights=None, opset=17):
    """Each (operator, operands) pair is an output. A bare string is a node on the way."""
    lines = [
        node if isinstance(node, str) else f"y{i} = {node[0]}({node[1]})" for i, node in enumerate(nodes)
    ]
    model = onnx.load(save_model(f"() => () {{ {' '.join(lines)} }}", weights, opset=opset))
    for name, value in inputs.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, value.shape))
    model.graph.output.extend(
        onnx.ValueInfoProto(name=f"y{i}") for i, node in enumerate(nodes) if not isinstance(node, str)
    )
    onnx.save(model, "model.onnx")
    hone("build", "model.onnx", "-o", "out")
    assert_right(inputs)


def variants(operator, operands, **attributes):
    """The operator with every combination of the attributes' values."""
    for values in itertools.product(*attributes.values()):
        text = ", ".join(
            f"{name} = {value!r}".replace("'", '"') for name, value in zip(attributes, values, strict=True)
        )
        yield f"{operator}<{text}>", operands


def test_pools_at_the_edges():
    # Equal pads only: ONNX Runtime 1.24 counts an average with the wrong one otherwise.
    shared = {
        "kernel_shape": [[3, 2]],
        "strides": [[2, 2]],
        "pads": [[0, 0, 0, 0], [1, 1, 1, 1]],
        "ceil_mode": [0, 1],
    }
    nodes = [
        *variants("AveragePool", "x", **shared, count_include_pad=[0, 1]),
        *variants("MaxPool", "x", **shared),
    ]
    check(nodes, {"x": random(1, 9, 6, 7) - 2}, opset=19)


def test_a_pad_before_a_pool_keeps_its_value():
    pools = [
        ("MaxPool<kernel_shape = [2, 2]>", "p"),
        ("AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>", "p"),
    ]
    check(["p = Pad(x, pads)", *pools], {"x": random(1, 3, 4, 4) - 2}, {"pads": [0, 0, 1, 1, 0, 0, 1, 1]})


def test_same_padding_counts_dilations():
    # ONNX Runtime refuses this, so the explicit pads are the reference.
    x, w = random(1, 2, 9, 8), random(4, 2, 3, 2)
    for rule, pads in (("SAME_UPPER", [2, 1, 2, 2]), ("SAME_LOWER", [2, 2, 2, 1])):
        text = "(float[1, 2, 9, 8] x) => (float[1, 4, 9, 8] y) {{ y = Conv<dilations = [2, 3], {}>(x, w) }}"
        hone("build", save_model(text.format(f'auto_pad = "{rule}"'), {"w": w}), "-o", "out")
        save_model(text.format(f"pads = {pads}"), {"w": w})
        assert_right({"x": x})


def test_transposed_convolutions():
    nodes = variants(
        "ConvTranspose",
        "x, w",
        strides=[[2, 3], [1, 2]],
        dilations=[[1, 1], [2, 3]],
        group=[1, 2],
        pads=[[1, 0, 0, 2]],
        output_padding=[[0, 1]],
    )
    check(list(nodes), {"x": random(2, 4, 5, 4)}, {"w": random(4, 3, 3, 2)})


def test_reshapes_copy_zeros_for_constants_too():
    nodes = [
        "c = Reshape(w, shape)",
        "r = Reshape(x, shape)",
        ("Add", "r, c"),
        ("Reshape<allowzero = 1>", "empty, shape2"),
    ]
    check(
        nodes,
        {"x": random(2, 3, 4), "empty": random(3, 0)},
        {"w": random(2, 6, 2), "shape": [0, -1], "shape2": [0, 5]},
    )


def test_negative_indices_count_from_the_end():
    nodes = [
        *variants("Gather", "x, i", axis=[0, -1]),
        ("Gather<axis = 1>", "x, last"),
        ("Gather", "w, i"),
        ("GatherND", "x, i"),
    ]
    nodes += [("GatherElements<axis = 1>", "x, i"), ("ScatterElements<axis = 1>", "x, i, u")]
    check(
        nodes,
        {"x": random(3, 4), "i": np.array([[-1, 0], [2, -3]]), "u": random(2, 2)},
        {"last": -1, "w": random(3, 5)},
    )


@pytest.mark.parametrize("bias", [(), (6,), (1, 6), (4, 1), (4, 6)])
def test_gemm_with_any_bias_before_a_batch_norm(bias):
    nodes = [
        "g = Gemm<alpha = 0.5, beta = 3.0, transB = 1>(x, w, c)",
        ("BatchNormalization", "g, s, b, m, v"),
    ]
    statistics = {name: random(6, seed=ord(name)) + 2 for name in "sbmv"}
    check(nodes, {"x": random(4, 5)}, {"w": random(6, 5), "c": random(*bias), **statistics})


def test_matmuls_broadcast_take_vectors_and_see_through_transposes():
    nodes = [("MatMul", operands) for operands in ("a, b", "v, b", "a, v", "v, v", "v, w")]
    for order in itertools.permutations(range(3)):
        name = "t" + "".join(map(str, order))
        nodes += [
            f"{name} = Transpose<perm = {list(order)}>(b)",
            ("MatMul", f"{name}, b"),
            ("MatMul", f"b, {name}"),
        ]
    check(nodes, {"a": random(2, 1, 3, 4), "b": random(4, 4, 4), "v": random(4)}, {"w": random(2, 4, 3)})


def test_an_input_may_be_an_output():
    hone(
        "build",
        save_model("(float[3] x, float[2] unused) => (float[3] y, float[3] x) { y = Neg(x) }"),
        "-o",
        "out",
    )
    assert_right({"x": random(3), "unused": random(2)})


@pytest.mark.parametrize("size", ["scales", ", sizes"])
def test_resize_in_each_mode(size):
    mappings = {
        "coordinate_transformation_mode": ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    }
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    nodes = [
        *variants("Resize", f"x, , {size}", **mappings, nearest_mode=roundings),
        *variants("Resize", f"x, , {size}", **mappings, mode=["linear", "cubic"]),
    ]
    check(
        nodes,
        {"x": random(1, 2, 6, 5)},
        {"scales": np.array([1, 1, 0.5, 2], np.float32), "sizes": [1, 2, 9, 2]},
    )


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_and_its_kin_changed_meaning(opset):
    nodes = [
        node
        for name in ("Softmax", "LogSoftmax", "Hardmax")
        for node in [(name, "x"), *variants(name, "x", axis=[0, 1, -1])]
    ]
    check(nodes, {"x": random(2, 3, 4)}, opset=opset)


def test_top_k_and_running_sums_of_long_rows_with_ties():
    nodes = [f"v{i}, i{i} = TopK<largest = {i % 2}, axis = 1>(x, k{i // 2})" for i in range(4)]
    nodes += [("Identity", f"{kind}{i}") for kind in "vi" for i in range(4)]
    nodes += variants("CumSum", "x, one", exclusive=[0, 1], reverse=[0, 1])
    check(nodes, {"x": np.round(random(2, 301, 2) * 40)}, {"k0": [7], "k1": [301], "one": 1})


@pytest.mark.parametrize(
    ("operator", "gates", "extra"),
    [("LSTM", 4, ""), ("GRU", 3, ""), ("GRU", 3, ", linear_before_reset = 1"), ("RNN", 1, "")],
)
def test_recurrent_layers_in_both_directions_with_ragged_batches(operator, gates, extra):
    attributes = f'hidden_size = 5, direction = "bidirectional"{extra}'
    nodes = [
        f"all, last = {operator}<{attributes}>(x, w, r, b, lengths, h)",
        ("Identity", "all"),
        ("Identity", "last"),
    ]
    weights = {"w": random(2, 5 * gates, 4), "r": random(2, 5 * gates, 5), "b": random(2, 10 * gates)}
    check(
        nodes, {"x": random(6, 3, 4), "lengths": np.array([6, 1, 4], np.int32), "h": random(2, 3, 5)}, weights
    )


def test_einsum():
    equations = {
        "bij,bjk->kbi": "a, b",
        "...ij,...jk": "a, b",
        "bij,bjk,k->i": "a, b, v",
        "bii->b": "b",
        "i,j": "v, v",
        "bij,bij->bi": "a, a",
    }
    check(
        [(f'Einsum<equation = "{text}">', operands) for text, operands in equations.items()],
        {"a": random(2, 2, 4), "b": random(2, 4, 4), "v": random(4)},
    )


def test_a_branch_on_a_shape_is_settled():
    branches = (
        "then_branch = a () => (float[2] t) { t = Neg(x) }, else_branch = b () => (float[2] e) { e = Abs(x) }"
    )
    check(["n = Size(x)", "big = Greater(n, one)", (f"If<{branches}>", "big")], {"x": random(2)}, {"one": 1})
    assert "control" not in hone("show", "model.onnx", "--stage", "imported")["text"]


def test_local_functions_take_attributes_and_may_not_recurse():
    header = '<ir_version: 10, opset_import: ["": 17, "my": 1]>'
    function = '<domain: "my", opset_import: ["": 17, "my": 1]> leak <slope: float = 0.25> (p) => (q)'
    graph = "g (float[9] x) => (float[9] y, float[9] z) { y = my.leak(x)  z = my.leak<slope = 3.0>(y) }"
    onnx.save(
        onnx.parser.parse_model(f"{header} {graph} {function} {{ q = LeakyRelu<alpha: float = @slope>(p) }}"),
        "model.onnx",
    )
    hone("build", "model.onnx", "-o", "out")
    assert_right({"x": random(9)})
    onnx.save(onnx.parser.parse_model(f"{header} {graph} {function} {{ q = my.leak(p) }}"), "model.onnx")
    assert "nest more than" in refusal("tasks", "model.onnx")


@pytest.mark.parametrize(("name", "dtype", "most"), [("float", np.float32, 30), ("double", np.float64, 150)])
def test_fmod_is_exact_however_large_the_quotient(name, dtype, most):
    model = save_model(f"({name}[400] a, {name}[400] b) => ({name}[400] c) {{ c = Mod<fmod = 1>(a, b) }}")
    hone("build", model, "-o", "out")
    a, b = (random(400, seed=s).astype(dtype) * dtype(10) ** (most * random(400, seed=s + 2)) for s in (0, 1))
    np.testing.assert_array_equal(run_library({"a": a, "b": b})[0], np.fmod(a, b))


def test_local_functions_of_one_name_are_told_apart_by_their_overloads():
    header = '<ir_version: 10, opset_import: ["": 17, "my": 1]>'
    graph = "g (float[9] x) => (float[9] y, float[9] z) { y = my.f:Neg(x)  z = my.f:Abs(x) }"
    functions = [
        f'<domain: "my", overload: "{name}", opset_import: ["": 17]> f (p) => (q) {{ q = {name}(p) }}'
        for name in ("Neg", "Abs")
    ]
    onnx.save(onnx.parser.parse_model(" ".join([header, graph, *functions])), "model.onnx")
    hone("build", "model.onnx", "-o", "out")
    x = random(9)
    np.testing.assert_array_equal(run_library({"x": x}), [-x, np.abs(x)])
