"""Quantised ONNX models, in each of the forms that ONNX Runtime's quantiser writes."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime import quantization as ort

from bench.quantizing import Feed
from driver import assert_right, expected_outputs, hone, random, refusal, run_library, save_model
from quantized_models import floats_inside, sample_images, save_network

SIGNED, UNSIGNED = ort.QuantType.QInt8, ort.QuantType.QUInt8


def integers(dtype, *shape, seed=0):
    info = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(info.min, info.max + 1, shape).astype(dtype)


def assert_as_accurate_as_ort(samples):
    exact, ours, theirs = (
        np.array([run(inputs)[0] for inputs in samples])
        for run in (expected_outputs, run_library, lambda inputs: expected_outputs(inputs, "int8.onnx"))
    )
    assert np.linalg.norm(ours - exact) <= 1.1 * np.linalg.norm(theirs - exact)


@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel"),
    [
        ("QDQ", SIGNED, SIGNED, True),
        ("QDQ", UNSIGNED, UNSIGNED, False),
        ("QOperator", UNSIGNED, SIGNED, True),
        ("QOperator", SIGNED, SIGNED, False),
    ],
)
def test_a_static_model_stays_in_integers_and_is_as_accurate(form, activations, weights, per_channel):
    samples = [{"image": image} for image in sample_images(48)]
    ort.quantize_static(
        save_network(),
        "int8.onnx",
        Feed(samples),
        ort.QuantFormat[form],
        per_channel=per_channel,
        activation_type=activations,
        weight_type=weights,
        reduce_range=form == "QOperator",  # Or the oracle would saturate on AVX2.
    )
    assert not floats_inside("int8.onnx")
    hone("tune", "int8.onnx", "--trials", 40, "-o", "out")
    assert hone("db", "sql", "SELECT DISTINCT status FROM trial_log") == [{"status": "ok"}]
    assert_as_accurate_as_ort(samples)


def test_a_dynamically_quantised_model_is_as_accurate():
    ort.quantize_dynamic(save_network(), "int8.onnx", weight_type=UNSIGNED)
    assert hone("show", "int8.onnx")["text"].count("widened") >= 7
    hone("build", "int8.onnx", "-o", "out")
    samples = [{"image": image} for image in sample_images(48)]
    assert_as_accurate_as_ort(samples)


LAYERS = {
    "conv": "Conv<pads = [1, 1, 1, 1], strides = [2, 1]>(a, w, bias)",
    "depthwise": "Conv<pads = [1, 1, 1, 1], group = 8>(a, taps)",
    "add": "Add(a, b)",
    "sub": "Sub(a, b)",
    "mul": "Mul(a, b)",
    "concat": "Concat<axis = 1>(a, b)",
    "pad": "Pad(a, pads, value)",
    "max_pool": "MaxPool<kernel_shape = [2, 2]>(a)",
    "average_pool": "AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(a)",
    "global_pool": "GlobalAveragePool(a)",
    "mean": "ReduceMean<axes = [1]>(a)",
    "sigmoid": "Sigmoid(a)",
    "leaky": "LeakyRelu(a)",
    "softmax": "Softmax<axis = 3>(a)",
    "matmul": "MatMul(a, b)",
}


@pytest.mark.parametrize(
    ("dtype", "scales"),
    [("uint8", (0.023, 0.031, 0.017)), ("int8", (0.041, 0.01, 0.3)), ("uint8", (1 / 32, 1 / 64, 1 / 16))],
)
def test_each_layer_is_within_a_step_and_exact_on_powers_of_two(dtype, scales):
    middle = 128 * (dtype == "uint8")
    constants = {f"s{k}": np.float32(scale) for k, scale in enumerate(scales)}
    constants |= {f"z{k}": np.dtype(dtype).type(middle + offset) for k, offset in enumerate((-9, 14, 3))}
    constants |= {
        "ws": np.float32(scales[1] / 2.0 ** np.arange(2, 10)),
        "pads": [0, 0, 1, 2, 0, 0, 2, 1],
        "value": np.float32(0.7),
    }
    constants |= {
        "wq": integers("int8", 8, 8, 3, 3),
        "tq": integers("int8", 8, 1, 3, 3),
        "bq": np.int32(integers("int8", 8)) * 40,
    }
    constants["bs"] = constants["ws"] * constants["s0"]
    body = """a = DequantizeLinear(x, s0, z0) b = DequantizeLinear(y, s1, z1)
        w = DequantizeLinear<axis = 0>(wq, ws)
        taps = DequantizeLinear<axis = 0>(tq, ws) bias = DequantizeLinear<axis = 0>(bq, bs)"""
    body += "".join(
        f" f_{name} = {call} {name} = QuantizeLinear(f_{name}, s2, z2)" for name, call in LAYERS.items()
    )
    outputs = ", ".join(f"{dtype}[?, ?, ?, ?] {name}" for name in LAYERS)
    model = save_model(
        f"({dtype}[1, 8, 12, 12] x, {dtype}[1, 8, 12, 12] y) => ({outputs}) {{ {body} }}", constants
    )
    assert "float32[" not in hone("show", model)["text"]
    hone("build", model, "-o", "out")
    inputs = {"x": integers(dtype, 1, 8, 12, 12), "y": integers(dtype, 1, 8, 12, 12, seed=1)}
    for name, found, wanted in zip(LAYERS, run_library(inputs), expected_outputs(inputs), strict=True):
        apart = np.abs(found.astype(int) - wanted)
        is_exact = scales[0] == 1 / 32 and name not in ("average_pool", "global_pool", "softmax")
        assert apart.max() <= (0 if is_exact else 1), name
        assert apart.mean() < 0.05, name
    assert json.loads(Path("out/model.json").read_text())["outputs"][0]["zero_point"] == middle + 3


def test_a_power_of_two_rescale_has_no_multiplication():
    constants = {
        "s": np.float32(0.25),
        "t": np.float32(16),
        "z": np.uint8(7),
        "w": integers("int8", 9, 5),
        "n": np.int8(0),
    }
    model = save_model(
        "(uint8[3, 9] x) => (uint8[3, 5] y) { y = QLinearMatMul(x, s, z, w, s, n, t, z) }", constants
    )
    (formula,) = re.findall(r"rescale \{(.*)\}", hone("show", model)["text"])
    assert not re.search(r"\*|multiply", formula)


@pytest.mark.parametrize("layout", ["NN", "NT", "TN", "TT"])
@pytest.mark.parametrize(("left", "right"), [("uint8", "int8"), ("int8", "uint8")])
def test_a_product_of_two_inputs_is_exact_in_each_layout_with_no_transpose(layout, left, right):
    first, second = (1 if letter == "N" else -1 for letter in layout)
    shapes = [(2, *(37, 70)[::first]), (2, *(70, 21)[::second])]
    views = [f"{'Identity' if letter == 'N' else 'Transpose<perm = [0, 2, 1]>'}" for letter in layout]
    constants = {"s": np.float32(1), "p": np.dtype(left).type(5), "q": np.dtype(right).type(100)}
    model = save_model(
        f"""({left}{list(shapes[0])} x, {right}{list(shapes[1])} y) => (float[2, 37, 21] z) {{
            a = DequantizeLinear(x, s, p) b = DequantizeLinear(y, s, q) c = {views[0]}(a) d = {views[1]}(b)
            z = MatMul(c, d) }}""",
        constants,
    )
    assert "transpose" not in hone("show", model)["text"]
    assert layout in [task["layout"] for task in hone("tasks", model)]
    hone("build", model, "-o", "out")
    inputs = {"x": integers(left, *shapes[0]), "y": integers(right, *shapes[1])}
    np.testing.assert_array_equal(run_library(inputs), expected_outputs(inputs))


@pytest.mark.parametrize("target", ["host", "x86-64-v3"])
def test_pairs_do_not_saturate_pads_keep_their_value_and_ties_go_to_even(target):
    model = save_model(
        """(uint8[4, 64] a, uint8[1, 1, 2, 2] x, float[6] f)
            => (int32[4, 16] sums, int32[1, 1, 2, 2] padded, uint8[6] steps) {
            sums = MatMulInteger(a, b) wider = Pad(x, pads) padded = ConvInteger(wider, w, ten)
            steps = QuantizeLinear(f, half, ten) }""",
        {
            "b": np.full((64, 16), 127, np.int8),
            "w": np.ones((1, 1, 3, 3), np.uint8),
            "ten": np.uint8(10),
            "pads": [0, 0, 1, 1] * 2,
            "half": np.float32(0.5),
        },
    )
    hone("build", model, "--target", target, "-o", "out")
    inputs = {"a": np.full((4, 64), 255, np.uint8), "x": np.full((1, 1, 2, 2), 10, np.uint8)}
    sums, padded, steps = run_library(inputs | {"f": np.float32([0.25, 0.75, -0.25, -0.75, np.inf, -1e30])})
    assert (set(sums.flat), set(padded.flat), list(steps)) == (
        {64 * 255 * 127},
        {-50},
        [10, 12, 10, 8, 255, 0],
    )


@pytest.mark.parametrize("channels", [916, 1000])
def test_the_largest_sums_are_exact_with_and_without_winograd(channels):
    weights = np.zeros((2, channels, 3, 3), np.uint8)
    weights[1] = integers("uint8", channels, 3, 3)
    model = save_model(
        f"""(uint8[1, {channels}, 6, 6] x) => (int32[1, 2, 6, 6] y) {{
            y = ConvInteger<pads = [1, 1, 1, 1]>(x, w, p, q) }}""",
        {"w": weights, "p": np.uint8(0), "q": np.uint8(255)},
    )
    assert hone("tasks", model)[0]["default"].get("algorithm") == ("winograd3" if channels == 916 else None)
    hone("build", model, "-o", "out")
    for data in (np.full((1, channels, 6, 6), 255), 255 * (integers("int8", 1, channels, 6, 6) > 0)):
        assert_right({"x": data.astype(np.uint8)})


def test_the_ends_of_int32_and_a_16_bit_softmax_are_right():
    constants = {"fine": np.float32(2**-24), "one": np.float32(1), "z": np.int8(0), "s": np.float32(0.0555)}
    model = save_model(
        """(int32[3] x, uint8[4, 2000] logits) => (int8[3] y, uint16[4, 2000] shares) {
            a = DequantizeLinear(x, fine) y = QuantizeLinear(a, one, z)
            b = DequantizeLinear(logits, s) c = Softmax(b) shares = QuantizeLinear(c, step, none) }""",
        constants | {"step": np.float32(1 / 65535), "none": np.uint16(0)},
        opset=21,
    )
    hone("build", model, "-o", "out")
    inputs = {"x": np.int32([2**31 - 1, -(2**31), 3 << 24]), "logits": np.zeros((4, 2000), np.uint8)}
    inputs["logits"][:, 0] = 255
    ends, shares = run_library(inputs)
    assert list(ends) == [127, -128, 3]
    assert np.abs(shares.astype(int) - expected_outputs(inputs)[1]).max() <= 1


@pytest.mark.parametrize("between", [0.03, 0.713])
def test_rescales_in_a_row_keep_each_rounding(between):
    model = save_model(
        """(uint8[256] x) => (uint8[16, 16] y) {
            a = DequantizeLinear(x, s, z) b = QuantizeLinear(a, t, z) c = Reshape(b, shape)
            d = DequantizeLinear(c, t, z) y = QuantizeLinear(d, u, z) }""",
        {
            "s": np.float32(0.09),
            "t": np.float32(between),
            "u": np.float32(0.11),
            "z": np.uint8(100),
            "shape": [16, 16],
        },
    )
    assert hone("show", model)["text"].count("rescale") == 2
    hone("build", model, "-o", "out")
    inputs = {"x": np.arange(256, dtype=np.uint8)}
    assert np.abs(run_library(inputs)[0].astype(int) - expected_outputs(inputs)[0]).max() <= 1


def test_onnx_runtimes_fused_dynamic_matmuls_import():
    model = save_model(
        """(float[5, 32] x, uint8[5, 32] a) => (float[5, 9] y, float[5, 9] z) {
            y = com.microsoft.DynamicQuantizeMatMul(x, w, s, q, bias)
            z = com.microsoft.MatMulIntegerToFloat(a, w, t, s, p, q, bias) }""",
        {
            "w": integers("uint8", 32, 9),
            "s": random(9) + 2,
            "q": integers("uint8", 9),
            "t": np.float32(0.1),
            "p": np.uint8(9),
            "bias": random(9),
        },
    )
    proto = onnx.load(model)
    proto.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(proto, model)
    hone("build", model, "-o", "out")
    assert_right({"x": random(5, 32), "a": integers("uint8", 5, 32)})


@pytest.mark.parametrize("scale", [0, -1, np.inf])
def test_a_scale_must_be_above_zero(scale):
    model = save_model("(float[4] x) => (uint8[4] y) { y = QuantizeLinear(x, s) }", {"s": np.float32(scale)})
    assert "(QuantizeLinear): a scale must be finite and above zero" in refusal("tasks", model)


def test_bf16_needs_its_instructions_and_is_in_the_manifest():
    model = save_model("(float[8, 64] x) => (float[8, 48] y) { y = MatMul(x, w) }", {"w": random(64, 48)})
    assert "needs a target with bf16" in refusal(
        "tasks", model, "--precision", "bf16", "--target", "x86-64-v4"
    )
    flags = ["--precision", "bf16", "--target", "x86-64-v4+bf16"]
    assert "vdpbf16ps" in hone("show", model, "--stage", "asm", *flags)["text"]
    assert "vdpbf16ps" not in hone("show", model, "--stage", "asm", *flags[2:])["text"]
    hone("build", model, "-o", "out", *flags)
    assert json.loads(Path("out/model.json").read_text())["precision"] == "bf16"


def test_a_rescale_by_a_half_keeps_its_offsets_fraction():
    model = save_model(
        """(uint8[256] x) => (uint8[256] y) {
            d = DequantizeLinear(x, half)  a = Add(d, offset)  y = QuantizeLinear(a, one) }""",
        {"half": np.float32(0.5), "offset": np.float32(0.3), "one": np.float32(1)},
    )
    hone("build", model, "-o", "out")
    assert_right({"x": np.arange(256, dtype=np.uint8)})


def test_dequantised_bytes_may_be_reduced_over_nothing():
    model = save_model(
        """(uint8[n] x, uint8[1, 1, 2] line) => (float[1] most, float[1, 1, 1] mean) {
            d = DequantizeLinear(x, half)  most = ReduceMax(d)  e = DequantizeLinear(line, half)
            mean = AveragePool<kernel_shape = [2], dilations = [3], pads = [1, 1], count_include_pad = 1>(e)
        }""",
        {"half": np.float32(0.5)},
        opset=19,
    )
    hone("build", model, "--dim", "n=0..8", "-o", "out")
    found = run_library({"x": np.zeros(0, np.uint8), "line": np.ones((1, 1, 2), np.uint8)})
    assert [output.item() for output in found] == [-np.inf, 0]


def test_a_padded_pool_of_an_empty_line_is_not_moved():
    model = save_model(
        """(uint8[1, 1, n] bytes, float[1, 1, n] x) => (float[] a, float[] b) {
            d = DequantizeLinear(bytes, half)  a = MaxPool<kernel_shape = [2], pads = [1, 1]>(d)
            r = Relu(x)  b = MaxPool<kernel_shape = [2], pads = [1, 1]>(r) }""",
        {"half": np.float32(0.5)},
    )
    hone("build", model, "--dim", "n=0..4", "-o", "out")
    found = run_library({"bytes": np.zeros((1, 1, 0), np.uint8), "x": np.zeros((1, 1, 0), np.float32)})
    assert [output.item() for output in found] == [-np.inf, -np.inf]
