"""ONNX Runtime's own operators, against its own results."""

import math
import re

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from driver import assert_close, assert_right, hone, random, refusal, run_library, save_model

rng = np.random.default_rng(0)
VALUES = {
    **{name: random(2, 5, 12, seed=seed) for seed, name in enumerate(("x", "skip"))},
    **{name: random(12, seed=seed) for seed, name in enumerate(("gamma", "beta", "bias"))},
    **{name: random(2, 7, 12, seed=seed) for seed, name in enumerate(("keys", "values"))},
    **{name: random(2, 3, 4, 4, seed=seed) for seed, name in enumerate(("past_keys", "past_values"))},
    "one_query": random(2, 1, 12),
    "one_skip": random(5, 12),
    "qkv": random(12, 36),
    "qkv_bias": random(36),
    "past": random(2, 2, 3, 4, 4),
    "ends": np.int32([3, 5]),
    "ends_starts": np.int32([4, 5, 1, 2]),
    "padding": np.int32([[1, 1, 1, 0, 0], [0, 0, 0, 0, 0]]),
    "kept": np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]]),
    "long_padding": np.int32([[1] * 9, [0, 0] + [1] * 7]),
    "key_padding": np.int32([[1] * 7, [1] * 4 + [0] * 3]),
    "pairs": rng.integers(0, 2, (2, 5, 5), np.int32) | np.eye(5, dtype=np.int32),
    "score_bias": random(1, 3, 5, 5),
    "ids": rng.integers(0, 9, (2, 5), np.int32),
    "segments": rng.integers(0, 2, (2, 5), np.int32),
    "words": random(9, 12),
    "places": random(10, 12),
    "kinds": random(2, 12),
    "image": random(1, 4, 6, 6),
    "filters": random(4, 4, 3, 3),
    "shift": random(4),
    "matrix": random(5, 12, seed=3),
    "stack": random(5, 2, 12),
    "bytes": rng.integers(0, 255, (2, 5, 12), np.uint8),
    "byte_qkv": rng.integers(-60, 60, (12, 36), np.int8),
    "unit": np.float32(0.01),
    "middle": np.uint8(128),
    "wide": random(3, 40),
    "nibbles": rng.integers(0, 255, (6, 3, 8), np.uint8),
    "octets": rng.integers(0, 255, (6, 3, 16), np.uint8),
    "scales": random(18),
    "packed_zeros": rng.integers(0, 255, 12, np.uint8),
    "float_zeros": random(18, seed=1) * 8,
    "six": random(6),
    "points": random(5, 12, seed=4),
    "far": 1000 + random(5, 12, seed=5),
}
INPUTS = {"x", "skip", "keys", "values", "ids", "image", "bytes", "wide", "ends", "padding", "kept", "past"}
INPUTS |= {"points", "far"}


@pytest.mark.parametrize(
    "node",
    [
        "y = Gelu(x)",
        "y = BiasGelu(x, bias)",
        "y = FastGelu(x)",
        "y = FastGelu(x, bias)",
        "y = QuickGelu(x)",
        "y = QuickGelu<alpha = 1.0>(x)",
        "y = SkipLayerNormalization(x, skip, gamma)",
        'y, "", "", z = SkipLayerNormalization<epsilon = 0.1>(x, one_skip, gamma, beta, bias)',
        'y, "", "", z = SkipSimplifiedLayerNormalization<epsilon = 0.1>(x, skip, gamma, bias)',
        "y, n = EmbedLayerNormalization(ids, segments, words, places, kinds, gamma, beta, kept)",
        'y, n, z = EmbedLayerNormalization<epsilon = 0.1>(ids, "", words, places, "", gamma, beta, "", ids)',
        'y = CDist<metric = "sqeuclidean">(points, words)',
        'y = CDist<metric = "euclidean">(points, words)',
        "y = FusedMatMul<alpha = 0.5, transB = 1>(x, keys)",
        "y = FusedMatMul<transA = 1>(x, matrix)",
        "y = FusedMatMul<transBatchA = 1, transB = 1>(stack, keys)",
        "y = FusedMatMul<transBatchB = 1, transA = 1>(x, stack)",
        'y = FusedGemm<transB = 1, activation = "LeakyRelu", activation_alpha = 0.3>(wide, wide)',
        'y = FusedConv<activation = "Relu", pads = [1, 1, 1, 1]>(image, filters, shift, image)',
        'y = FusedConv<activation = "Clip", activation_params = [-0.5, 1.0]>(image, filters)',
        'y = FusedConv<activation = "HardSigmoid", activation_params = [0.3, 0.4]>(image, filters, shift)',
        "y = Attention<num_heads = 3>(x, qkv, qkv_bias)",
        "y = Attention<num_heads = 3, scale = 0.3>(x, qkv, qkv_bias, ends)",
        "y = Attention<num_heads = 3>(x, qkv, qkv_bias, ends_starts)",
        "y = Attention<num_heads = 3, mask_filter_value = -3.0>(x, qkv, qkv_bias, padding)",
        'y = Attention<num_heads = 3>(x, qkv, qkv_bias, pairs, "", score_bias)',
        "y = Attention<num_heads = 2, qkv_hidden_sizes = [8, 8, 20]>(x, qkv, qkv_bias, kept)",
        "y, z = Attention<num_heads = 3, unidirectional = 1>(x, qkv, qkv_bias, long_padding, past)",
        "y = QAttention<num_heads = 3>(bytes, byte_qkv, qkv_bias, unit, unit, ends, middle)",
        "y = MultiHeadAttention<num_heads = 3>(x, keys, values, qkv_bias, key_padding)",
        'y = MultiHeadAttention<num_heads = 3, unidirectional = 1>(x, skip, x, "", kept, score_bias)',
        "y = MultiHeadAttention<num_heads = 3, unidirectional = 1>(x, keys, values)",
        "y = MultiHeadAttention<num_heads = 3, unidirectional = 1>(one_query, keys, values)",
        "y = MultiHeadAttention<num_heads = 3>(x, past_keys, past_values, qkv_bias)",
        """y, z, v = MultiHeadAttention<num_heads = 3, unidirectional = 1>(
            x, skip, x, qkv_bias, "", "", past_keys, past_values)""",
        "y = MatMulNBits<K = 40, N = 6, bits = 4, block_size = 16>(wide, nibbles, scales)",
        'y = MatMulNBits<K = 40, N = 6, block_size = 16>(wide, nibbles, scales, packed_zeros, "", six)',
        "y = MatMulNBits<K = 40, N = 6, bits = 4, block_size = 16>(wide, nibbles, scales, float_zeros)",
        "y = MatMulNBits<K = 40, N = 6, bits = 8, block_size = 16>(wide, octets, scales)",
    ],
)
def test_an_operator_gives_what_onnx_runtime_gives(node):
    hone("build", save_node(node.replace("= ", "= com.microsoft.", 1)), "-o", "out")
    assert_right(feed_of(node))


def names_in(node):
    return re.findall(r"\w+", node[node.rindex("(") :])


def feed_of(node):
    return {name: VALUES[name] for name in names_in(node) if name in INPUTS}


def save_node(node):
    inputs = [
        f"{it.dtype.name.replace('float32', 'float')}{list(it.shape)} {name}"
        for name, it in feed_of(node).items()
    ]
    outputs = [
        f"{'int32' if name == 'n' else 'float'}[] {name}" for name in re.findall(r"\w+", node.split("=")[0])
    ]
    weights = {name: VALUES[name] for name in names_in(node) if name not in INPUTS}
    return save_model(f"({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {node} }}", weights)


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / np.sqrt(2)).astype(np.float32)) / 2


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


X, BIAS = VALUES["x"], VALUES["bias"]


# ONNX Runtime has these only for GPUs.
@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("y = BiasAdd(x, bias, skip)", X + BIAS + VALUES["skip"]),
        ("y = BiasSplitGelu(x, bias)", (X + BIAS)[..., :6] * gelu((X + BIAS)[..., 6:])),
        ("y = BiasSoftmax<axis = 2, is_inner_broadcast = 0>(x, matrix)", softmax(X + VALUES["matrix"])),
        (
            "y = BiasSoftmax<axis = 2, is_inner_broadcast = 1>(x, kinds)",
            softmax(X + VALUES["kinds"][:, None]),
        ),
    ],
)
def test_an_operator_gives_what_its_specification_says(node, expected):
    hone("build", save_node(node.replace("= ", "= com.microsoft.", 1)), "-o", "out")
    assert_close(run_library(feed_of(node)), [expected])


def test_cdist_is_squared_by_default_and_does_not_cancel():
    node, far = "y = com.microsoft.CDist(far, far)", VALUES["far"]
    hone("build", save_model(f"(float[5, 12] far) => (float[] y) {{ {node} }}"), "-o", "out")
    assert_close(run_library({"far": far}), [((far[:, None] - far) ** 2).sum(-1)])


def test_cdist_does_not_store_its_differences():
    model = save_model(
        "(float[100, 64] a, float[500, 64] b) => (float[] y) { y = com.microsoft.CDist(a, b) }"
    )
    assert [task["shape"] for task in hone("tasks", model)] == ["100x64"]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ("float[3] a, float[4, 3] b", "rank"),
        ("float[2, 3] a, float[1, 4, 3] b", "rank"),
        ("int32[2, 3] a, int32[4, 3] b", "float"),
        ("float[2, 3] a, int32[4, 3] b", "float"),
        ("float[2, 3] a, float[4, 1] b", "one type and length"),
        ("float16[2, 3] a, float[4, 3] b", "not float16[2x3] and float32[4x3]"),
    ],
)
def test_cdist_refuses_inputs_that_do_not_suit_it(inputs, cause):
    model = save_model(f"({inputs}) => (float[] y) {{ y = com.microsoft.CDist(a, b) }}")
    assert cause in str(refusal("build", model, "-o", "out"))


def test_a_model_that_onnx_runtime_has_optimised_and_saved():
    model = save_model(
        """(float[1, 4, 6, 6] image) => (float[] y) {
            c = Conv(image, filters, shift)  r = LeakyRelu<alpha = 0.2>(c)  f = Flatten<axis = 2>(r)
            t = Transpose(f)  p = MatMul(f, t)  h = Div(p, three)  s = Sigmoid(h)  g = Mul(h, s)
            q = Pow(g, two)  m = ReduceMean<axes = [-1]>(q)  e = Add(m, three)  d = Sqrt(e)  n = Div(g, d)
            y = Mul(n, shift) }""",
        {
            "filters": VALUES["filters"],
            "shift": VALUES["shift"],
            "two": np.float32(2),
            "three": np.float32(3),
        },
    )
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "optimized.onnx"
    ort.InferenceSession(model, options)
    fused = {node.op_type for node in onnx.load("optimized.onnx").graph.node}
    assert fused >= {"FusedConv", "FusedMatMul", "QuickGelu", "SimplifiedLayerNormalization"}
    hone("build", "optimized.onnx", "-o", "out")
    assert_right({"image": VALUES["image"]})
