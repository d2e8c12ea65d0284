"""bfloat16, and floats and integers of 8 bits and fewer, against the ml_dtypes package."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

from driver import assert_close, assert_right, build_and_load, hone, random, save_model

FLOATS = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float4_e2m1fn"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]


def onnx_type(name):
    number = helper.np_dtype_to_tensor_dtype(np.dtype(name))
    return number, helper.tensor_dtype_to_string(number).split(".")[1].lower()


def every_value(name):
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(name).bits
    return np.arange(2**bits, dtype=np.uint16 if bits > 8 else np.uint8).view(name)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


@pytest.mark.parametrize("name", FLOATS + INTEGERS)
def test_every_value_comes_in_is_stored_and_goes_out(name):
    values = every_value(name)
    kind = f"{onnx_type(name)[1]}[{len(values)}]"
    model = save_model(
        f"""({kind} x) => (float[] given, float[] stored, {kind} same) {{
            given = Cast<to = 1>(x)  stored = Cast<to = 1>(w)  same = Identity(x) }}""",
        {"w": values},
        opset=25,
    )
    library = build_and_load(model)
    assert library["manifest"]["inputs"][0]["format"] == name
    given, stored, same = library["Session"]().run(values)
    with np.errstate(invalid="ignore"):
        for found in (given, stored, same.view(name).astype(np.float32)):
            assert_same(found, values.astype(np.float32))


@pytest.mark.parametrize("saturates", [0, 1])
@pytest.mark.parametrize("name", FLOATS)
def test_a_cast_rounds_to_the_nearest_and_ties_to_even(name, saturates):
    with np.errstate(invalid="ignore", over="ignore"):
        values = every_value(name).astype(np.float32)
        values = np.unique(values[np.isfinite(values)])
        ties = values[:-1] / 2 + values[1:] / 2
        x = np.concatenate(
            [values, ties, np.nextafter(ties, 0), ties * np.float32(1.001), values * 2, [np.inf, -0.0]],
            dtype=np.float32,
        )
        largest = values[-1] if saturates and name != "bfloat16" else np.inf
        expected = np.clip(x, -largest, largest).astype(name).astype(np.float32)
    model = save_model(
        f"""(float[{len(x)}] x) => (float[] y) {{
            n = Cast<to = {onnx_type(name)[0]}, saturate = {saturates}>(x)  y = Cast<to = 1>(n) }}""",
        opset=25,
    )
    assert_same(build_and_load(model)["Session"]().run(x)[0], expected)


def test_each_operator_on_bfloat16_rounds_once():
    def rounded(x):
        return x.astype("bfloat16").astype(np.float32)

    x, w = rounded(random(4, 300)), rounded(random(300, 8))
    model = save_model(
        "(bfloat16[4, 300] x) => (bfloat16[8, 4] y) { p = MatMul(x, w)  s = Mul(p, p)  y = Transpose(s) }",
        {"w": w.astype("bfloat16")},
    )
    (y,) = build_and_load(model)["Session"]().run(x.astype("bfloat16"))
    assert_close([y.view("bfloat16").astype(np.float32)], [rounded(rounded(x.astype(float) @ w) ** 2).T])


@pytest.mark.parametrize("name", ["int4", "uint4"])
def test_weights_of_four_bits_in_blocks(name):
    def codes(*shape):
        return np.random.default_rng(0).choice(every_value(name), shape)

    model = save_model(
        """(float[3, 33] x) => (float[3, 5] y) {
            w = DequantizeLinear<axis = 0, block_size = 16>(codes, scales, zeros)  y = MatMul(x, w) }""",
        {"codes": codes(33, 5), "scales": random(3, 5) + 2, "zeros": codes(3, 5)},
        opset=21,
    )
    hone("build", model, "-o", "out")
    assert_right({"x": random(3, 33)})


@pytest.mark.parametrize("operator", ["RMSNormalization", "SimplifiedLayerNormalization"])
@pytest.mark.parametrize("narrow", ["bfloat16", "float16"])
@pytest.mark.parametrize("is_scale_narrow", [False, True])
def test_an_rms_norm_has_its_scales_type(operator, narrow, is_scale_narrow):
    data, result = ("float32", narrow) if is_scale_narrow else (narrow, "float32")
    x = random(2, 16).astype(data)
    model = save_model(
        f"({onnx_type(data)[1]}[2, 16] x) => ({onnx_type(result)[1]}[] y) {{ y = {operator}(x, scale) }}",
        {"scale": np.full(16, 2, result)},
        opset=23,
    )
    (y,) = build_and_load(model)["Session"]().run(x)
    x = x.astype(np.float32)
    expected = (2 * x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5)).astype(result)
    assert_close([y.view(result).astype(np.float32)], [expected.astype(np.float32)])


@pytest.mark.parametrize("narrow", ["bfloat16", "float16"])
def test_a_skip_norms_statistics_stay_float32(narrow):
    x = random(1, 2, 16).astype(narrow)
    model = save_model(
        f"""({narrow}[1, 2, 16] x) => ({narrow}[1, 2, 16] y, float[1, 2, 1] mean, float[1, 2, 1] factor) {{
            y, mean, factor = com.microsoft.SkipLayerNormalization(x, x, scale) }}""",
        {"scale": np.ones(16, narrow)},
    )
    total = 2 * x.astype(np.float32)
    found = build_and_load(model)["Session"]().run(x)
    assert_close(found[1:], [total.mean(2, keepdims=True), 1 / total.std(2, keepdims=True)])


def test_bits_may_be_cast_from_a_constant_to_float16_and_from_a_bool_to_float8():
    model = save_model(
        """(float16[2] x, bool[2] flags) => (float16[2] y, float8e4m3fn[2] z) {
            h = BitCast<to = 10>(bits)  y = Add(x, h)  z = BitCast<to = 17>(flags) }""",
        {"bits": np.float16([1, -2]).view(np.uint16)},
        opset=26,
    )
    y, z = build_and_load(model)["Session"]().run(np.float16([4, 4]), np.array([True, False]))
    assert (y.tolist(), z.view(np.uint8).tolist()) == ([5, 2], [1, 0])
