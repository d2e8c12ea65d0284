"""The operators that decoders are published with, each by itself and beside ONNX Runtime."""

import numpy as np
import onnx
import pytest

from decoders import angles, codes
from driver import (
    EMULATED_TARGETS,
    assert_close,
    assert_right,
    build_and_load,
    expected_outputs,
    hone,
    random,
    refusal,
    run_library,
    save_model,
)

TYPES = {"float32": "float", "float16": "float16", "int64": "int64", "int32": "int32"}


def save_node(node, feed, weights, outputs="float[] y"):
    inputs = ", ".join(f"{TYPES[it.dtype.name]}{list(it.shape) or ''} {name}" for name, it in feed.items())
    return save_model(f"({inputs}) => ({outputs}) {{ {node} }}", weights)


@pytest.mark.parametrize("past", [0, 21])
@pytest.mark.parametrize("fresh", [1, 19])
@pytest.mark.parametrize(
    ("attributes", "more"),
    [
        ("scale = 0.5, softcap = 0.7", ""),
        ("local_window_size = 6, smooth_softmax = 1", ""),
        ("do_rotary = 1, rotary_interleaved = 1", ", cosines, sines"),
        ("do_rotary = 1", ", cosines, sines, positions, bias, sinks"),
    ],
)
def test_group_query_attention(attributes, more, fresh, past):
    # ONNX Runtime takes a second prompt only for one sequence.
    batch = 1 if past and fresh > 1 else 2
    feed = {
        "q": 3 * random(batch, fresh, 6 * 32),
        "k": random(batch, fresh, 2 * 32),
        "v": random(batch, fresh, 2 * 32, seed=1),
        "keys": random(batch, 2, past, 32),
        "values": random(batch, 2, past, 32, seed=1),
        "ends": np.full(batch, past + fresh - 1, np.int32),
        "total": np.array(past + fresh, np.int32),
        "positions": np.tile(np.arange(fresh) * (2 if past else 1) + past, (batch, 1)),
        "bias": random(batch, 1, fresh, past + fresh),
        "sinks": 2 * random(6),
    }
    node = f"""y, all_keys, all_values = com.microsoft.GroupQueryAttention<num_heads = 6, kv_num_heads = 2,
        {attributes}>(q, k, v, keys, values, ends, total{more})"""
    hone(
        "build",
        save_node(node, feed, angles(), "float[] y, float[] all_keys, float[] all_values"),
        "-o",
        "out",
    )
    assert_right(feed)


@pytest.mark.parametrize(
    ("attributes", "shape", "positions"),
    [
        ("interleaved = 0", (2, 5, 48), np.array([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])),
        ("interleaved = 1", (2, 3, 5, 16), np.array([7])),
        ("num_heads = 2, rotary_embedding_dim = 16", (1, 5, 48), np.array([[0, 1, 2, 3, 79]])),
    ],
)
def test_rotary_embedding(attributes, shape, positions):
    feed = {"x": random(*shape), "positions": positions}
    node = f"y = com.microsoft.RotaryEmbedding<{attributes}>(x, positions, cosines, sines)"
    hone("build", save_node(node, feed, angles()), "-o", "out")
    assert_right(feed)


@pytest.mark.parametrize("zeros", ["", ", zeros"])
@pytest.mark.parametrize("bits", [4, 8])
def test_gather_block_quantized_of_bytes(bits, zeros):
    feed = {"ids": np.array([[0, 29, 3], [-1, 7, 7]])}
    weights = {"table": codes(30, 8 * bits), "scales": random(30, 4), "zeros": codes(30, bits // 2, seed=1)}
    node = (
        f"y = com.microsoft.GatherBlockQuantized<bits = {bits}, block_size = 16>(table, ids, scales{zeros})"
    )
    hone("build", save_node(node, feed, weights), "-o", "out")
    assert_right(feed)


@pytest.mark.parametrize("zeros", ["", ", zeros"])
@pytest.mark.parametrize("kind", [onnx.TensorProto.INT4, onnx.TensorProto.UINT4])
def test_gather_block_quantized_of_nibbles(kind, zeros):
    feed = {"ids": np.array([2, 0], np.int32)}
    node = f"""y = com.microsoft.GatherBlockQuantized<block_size = 16, gather_axis = 1, quantize_axis = 0>(
        table, ids, scales{zeros})"""
    model = onnx.load(save_node(node, feed, {"scales": random(2, 3, 4)}))
    for name, shape in {"table": [24, 3, 4], "zeros": [2, 3, 4]}.items():
        stored = codes(int(np.prod(shape)) // 2).tobytes()
        model.graph.initializer.append(
            onnx.TensorProto(name=name, data_type=kind, dims=shape, raw_data=stored)
        )
    onnx.save(model, "model.onnx")
    hone("build", "model.onnx", "-o", "out")
    assert_right(feed)


def save_block_product(bits, level, rows="n", block=32, zeros=False, depth=256):
    blocks = -(-depth // block)
    weights = {
        "w": codes(44, blocks, block * bits // 8),
        "scales": np.round(random(44, blocks) * 64) / 64,
        "zeros": codes(44, -(-blocks * bits // 8), seed=1),
    }
    return save_model(
        f"""(float[{rows}, {depth}] x) => (float[] y) {{ y = com.microsoft.MatMulNBits<K = {depth}, N = 44,
            bits = {bits}, block_size = {block}, accuracy_level = {level}>(
            x, w, scales{", zeros" * zeros}) }}""",
        weights,
    )


def relative_error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize(("block", "zeros", "depth"), [(32, False, 256), (128, True, 300), (16, True, 64)])
@pytest.mark.parametrize("bits", [4, 8])
def test_data_is_rounded_only_where_the_file_allows_it(bits, block, zeros, depth):
    x = random(13, depth)
    [exact] = expected_outputs({"x": x}, save_block_product(bits, 0, 13, block, zeros, depth))
    hone("build", "model.onnx", "-o", "out")
    assert_close(run_library({"x": x}), [exact])
    hone("build", save_block_product(bits, 4, 13, block, zeros, depth), "-o", "out")
    # Uniform data in steps of 1/127 is off by 1/254 of its size.
    assert 1e-3 < relative_error(run_library({"x": x})[0], exact) < 5e-3


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_rounded_rows_keep_their_own_extremes(bits):
    session = build_and_load(save_block_product(bits, 4), "--dim=n=1..8")["Session"]()
    x = np.sign(random(6, 256))
    x[1] = 0
    x[2] *= 1e-20
    x[3] = 1e20
    x[4, 7] = np.nan
    x[5, 200] = np.inf
    [found] = session.run(x)
    [exact] = expected_outputs({"x": x}, save_block_product(bits, 0))
    for row in range(4):
        assert_close([found[row]], [exact[row]])
    assert not np.isfinite(found[4:]).any()


@pytest.mark.parametrize("target", EMULATED_TARGETS)
def test_every_target_takes_weights_in_blocks(target):
    hone("build", save_block_product(4, 0, 3, zeros=True), f"--target={target}", "-o", "out")
    assert_right({"x": random(3, 256)}, flags=["--emulate"])


def test_data_of_another_width_is_refused():
    text = """(float[2, 40] x) => (float[] y) {
        y = com.microsoft.MatMulNBits<K = 64, N = 2, block_size = 32>(x, w, s) }"""
    model = save_model(text, {"w": codes(2, 2, 16), "s": random(2, 2)})
    assert "does not have K columns" in refusal("build", model, "-o", "out")


def test_float16_scales_may_be_more_than_the_importer_would_convert():
    columns, blocks = 1 << 14, 1025
    text = f"""(float16[1, {16 * blocks}] x) => (float16[] y) {{
        y = com.microsoft.MatMulNBits<K = {16 * blocks}, N = {columns}, bits = 2,
            block_size = 16>(x, w, s) }}"""
    weights = {"w": np.zeros((columns, blocks, 4), np.uint8), "s": np.ones((columns, blocks), np.float16)}
    assert f"1x{16 * blocks}x{columns}" in [
        task["shape"] for task in hone("tasks", save_model(text, weights))
    ]


def test_a_very_deep_product_of_blocks_keeps_its_rows_apart_on_i8mm():
    blocks = 8193
    text = f"""(float[32, {16 * blocks}] x) => (float[] y) {{
        y = com.microsoft.MatMulNBits<K = {16 * blocks}, N = 4, block_size = 16, accuracy_level = 4>(x, w, s)
    }}"""
    model = save_model(text, {"w": codes(4, blocks, 8), "s": random(4, blocks)})
    hone("build", model, "--target", "aarch64-linux+i8mm", "-o", "out")
    hone("check", "out", model, "--emulate")
