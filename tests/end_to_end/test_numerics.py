"""Overflow inside an operator, faults that pass for numbers, and rewrites that change an answer."""

import runpy

import numpy as np
import pytest

from driver import assert_right, hone, needs_hexagon, random, refusal, run_library, save_model

TYPES = {"float32": "float", "float64": "double"}


def build(nodes, inputs, weights=None, flags=(), opset=24):
    """The result is `y`, of the first input's type unless `nodes` starts with another and a colon."""
    result, _, nodes = nodes.rpartition(":")
    types = {name: TYPES.get(value.dtype.name, value.dtype.name) for name, value in inputs.items()}
    declared = ", ".join(f"{types[name]}{list(value.shape)} {name}" for name, value in inputs.items())
    save_model(
        f"({declared}) => ({result or next(iter(types.values()))}[] y) {{ {nodes} }}", weights, opset=opset
    )
    hone("build", "model.onnx", "-o", "out", *flags)


def result_of(nodes, weights=None, **inputs):
    build(nodes, inputs, weights)
    return run_library(inputs)[0]


def full(shape, value, dtype=np.float16):
    return np.full(shape, value, dtype)


def test_a_float16_layer_norm_written_out_does_not_overflow():
    x = (300 + 4 * random(2, 768)).astype(np.float16)
    y = result_of(
        "m = ReduceMean(x, last) c = Sub(x, m) s = Mul(c, c) "
        "v = ReduceMean(s, last) r = Sqrt(v) y = Div(c, r)",
        {"last": [-1]},
        x=x,
    )
    wide = x.astype(np.float64)
    centred = wide - wide.mean(-1, keepdims=True).astype(np.float16)
    np.testing.assert_allclose(y, centred / np.sqrt((centred**2).mean(-1, keepdims=True)), rtol=3e-3)


@pytest.mark.parametrize(
    ("nodes", "inputs", "expected"),
    [
        ("y = ReduceMean(x)", {"x": full(768, 300)}, 300),
        ("y = Mean(x, x, x)", {"x": full(1, 60000)}, 60000),
        ("n = Neg(x) y = Sum(x, x, n)", {"x": full(1, 60000)}, 60000),
        ("y = ReduceProd(x)", {"x": np.float16([1024, 1024, 2**-10, 2**-10] * 2)}, 1),
        ('y = Einsum<equation = "i,i->">(x, z)', {"x": full(2, 300), "z": np.float16([300, -299])}, 300),
        (
            'y = ScatterElements<reduction = "add">(x, i, u)',
            {"x": full(1, 0), "i": full(4096, 0, np.int64), "u": full(4096, 1)},
            4096,
        ),
        (
            'y = ScatterElements<reduction = "add">(x, i, u)',
            {"x": np.float32([2**24]), "i": full(5000, 0, np.int64), "u": full(5000, 1, np.float32)},
            2**24 + 5000,
        ),
        ("y = Gemm<alpha = 3.0>(x, z)", {"x": np.int64([[2**60 + 1]]), "z": np.int64([[1]])}, 3 * 2**60 + 3),
        ("y = GlobalLpPool<p = 10>(x)", {"x": full((1, 1, 1), 1e4)}, 1e4),
        ("y = Shrink<bias = 2.0>(x)", {"x": np.int64([2**60 + 1, 0, -5])}, [2**60 - 1, 0, -3]),
        ("y = Pow(x, e)", {"x": full(1, -1), "e": np.int64([2049])}, -1),
        ("y = Pow(x, e)", {"x": np.float32([-1]), "e": np.int64([2**24 + 1])}, -1),
        ("y = ReduceMean(x)", {"x": full(5, 2_000_000_000, np.int32)}, 2_000_000_000),
        ("y = ReduceMean(x)", {"x": np.int64([2**63 - 1, 2**63 - 1, 2**63 - 2])}, 2**63 - 2),
        ("y = ReduceMean(x)", {"x": np.int64([-9, 1, 1])}, -2),
        ("y = ReduceMean(x)", {"x": full(3, 2**64 - 1, np.uint64)}, 2**64 - 1),
        (
            "y = Pow(x, e)",
            {"x": np.int64([3, -7, 10, -1, 2]), "e": np.int64([39, 21, 18, -3, -1])},
            [3**39, -(7**21), 10**18, -1, 0],
        ),
        ("y = Pow(x, e)", {"x": np.int64([3, 10**14 - 1]), "e": np.float32([39, 0.5])}, [3**39, 10**7 - 1]),
        (
            "y = Mod<fmod = 1>(x, z)",
            {"x": np.float64([1e300]), "z": np.float64([3e-310])},
            np.fmod(1e300, 3e-310),
        ),
    ],
)
def test_nothing_overflows_or_rounds_inside_an_operator(nodes, inputs, expected):
    assert result_of(nodes, **inputs).ravel().tolist() == np.ravel(expected).tolist()


@pytest.mark.parametrize(("attribute", "divides_in"), [("", np.float16), ("<precision = 1>", np.float32)])
def test_a_float16_quantize_divides_in_the_precision_that_the_file_asks_for(attribute, divides_in):
    x, scale = np.linspace(0, 25, 2000).astype(np.float16), np.float16(0.1)
    y = result_of(f"uint8: y = QuantizeLinear{attribute}(x, scale)", {"scale": scale}, x=x)
    np.testing.assert_array_equal(y, np.rint(x.astype(divides_in) / divides_in(scale)))


def test_an_image_of_24_million_pixels_has_its_mean():
    np.testing.assert_allclose(
        result_of("y = GlobalAveragePool(x)", x=full((1, 1, 4000, 6000), 0.7, np.float32)), 0.7, rtol=1e-5
    )


@pytest.mark.parametrize(
    "nodes",
    [
        "y = MaxPool<kernel_shape = [2, 2]>(x)",
        "y = GlobalMaxPool(x)",
        "y = ReduceMax(x)",
        "y = ReduceMin(x)",
        "m = ReduceSum<keepdims = 0>(x) y = Clip(zeros, m)",
        'y = ScatterElements<reduction = "max">(zeros, places, x)',
        'g = Reshape(x, pairs) y = GridSample<mode = "nearest">(zeros, g)',
    ],
)
def test_nan_is_not_swallowed(nodes):
    weights = {
        "zeros": full((1, 1, 2, 2), 0, np.float32),
        "places": full((1, 1, 2, 2), 0, np.int64),
        "pairs": [1, 1, 2, 2],
    }
    assert np.isnan(result_of(nodes, weights, x=np.float32([[[[1, np.nan], [2, 3]]]]))).any()


def test_a_max_pool_gives_the_index_of_a_nan():
    x = np.float32([[[1, np.nan, 2]]])
    assert result_of("int64: m, y = MaxPool<kernel_shape = [3]>(x)", x=x).item() == 1


def test_a_transposed_convolution_keeps_a_nan_inside_its_window():
    x = random(1, 1, 4, 4)
    x[0, 0, 1, 1] = np.nan
    y = result_of("y = ConvTranspose<strides = [2, 2]>(x, w)", {"w": random(1, 1, 3, 3)}, x=x)
    assert np.isnan(y[0, 0, 2:5, 2:5]).all()
    assert np.isnan(y).sum() == 9


INDEX, LENGTH, DIVISION, NAN = (
    "an index is out",
    "a length is out",
    "an integer is divided by zero",
    "NaN cannot",
)
CACHE = {"x": random(1, 4, 2), "u": random(1, 2, 2)}
SEQUENCE = {"x": random(3, 1, 2), "w": random(1, 2, 2)}


@pytest.mark.parametrize(
    ("nodes", "inputs", "good", "bad", "cause"),
    [
        ("y = Div(x, v)", {"x": np.int32([7])}, np.int32([2]), np.int32([0]), DIVISION),
        ("y = Mod(x, v)", {"x": np.uint8([7])}, np.uint8([2]), np.uint8([0]), DIVISION),
        ("y = Pow(x, v)", {"x": np.int64([0])}, np.int64([0]), np.int64([-1]), DIVISION),
        ("int32: y = Cast<to = 6>(v)", {}, np.float32([np.inf]), np.float32([np.nan]), NAN),
        (
            "uint8: y = QuantizeLinear(v, s)",
            {"s": np.float32([1])},
            np.float32([np.inf]),
            np.float32([np.nan]),
            NAN,
        ),
        ("y = TensorScatter(x, u, v)", CACHE, np.int64([2]), np.int64([3]), INDEX),
        ("y = TensorScatter(x, u, v)", CACHE, np.int64([0]), np.int64([-1]), INDEX),
        ("y = ReverseSequence(x, v)", {"x": random(3, 1)}, np.int64([3]), np.int64([4]), LENGTH),
        ("y = RNN<hidden_size = 2>(x, w, w, , v)", SEQUENCE, np.int32([3]), np.int32([4]), LENGTH),
        ("y = Attention(x, x, x, , , , v)", {"x": random(1, 1, 3, 2)}, np.int64([3]), np.int64([4]), LENGTH),
        ("y = NegativeLogLikelihoodLoss(x, v)", {"x": random(1, 3)}, np.int64([2]), np.int64([-1]), INDEX),
        (
            "y = MaxUnpool<kernel_shape = [2]>(x, v)",
            {"x": random(1, 1, 1)},
            np.int64([[[1]]]),
            np.int64([[[-1]]]),
            INDEX,
        ),
        (
            "y = RoiAlign<sampling_ratio = 1>(x, r, v)",
            {"x": random(1, 1, 2, 2), "r": random(1, 4)},
            np.int64([0]),
            np.int64([1]),
            INDEX,
        ),
    ],
)
def test_bad_input_names_its_node_and_leaves_the_session_usable(nodes, inputs, good, bad, cause):
    build(nodes, inputs | {"v": good}, flags=["--name", "net"])
    with runpy.run_path("out/net.py")["Session"]() as session:
        before = session.run(inputs | {"v": good})
        with pytest.raises(ValueError, match=f"^bad input: node 'y': {cause}"):
            session.run(inputs | {"v": bad})
        np.testing.assert_array_equal(session.run(inputs | {"v": good}), before)


@pytest.mark.parametrize(
    "target", ["host", "aarch64-linux", pytest.param("hexagon-v66", marks=needs_hexagon), "cuda-sm80"]
)
def test_every_target_names_the_first_node_that_met_bad_input(target):
    inputs = {"x": np.int32([[4, 5]]), "i": np.int32([1, 0]), "d": np.int32([1, 1])}
    build(
        "picked = Gather<axis = 1>(x, i) s = ReduceSum(picked) y = Div(s, d)",
        inputs,
        flags=["--target", target],
    )
    for changed, node in (
        ({"d": np.int32([1, 0])}, "y"),
        ({"i": np.int32([2, 0]), "d": np.int32([0, 0])}, "picked"),
    ):
        flags = ["--emulate"] * (target != "host")
        for name, value in (inputs | changed).items():
            np.save(f"{name}.npy", value)
            flags += ["--input", f"{name}={name}.npy"]
        assert f"bad input: node '{node}'" in refusal("run", "out", "--output-dir", "results", *flags)


def test_a_model_whose_made_up_inputs_divide_by_zero_is_tuned_and_timed():
    inputs = {"a": np.arange(100, dtype=np.int32), "b": full(100, 3, np.int32)}
    build("d = Sub(a, b) y = Div(a, d)", inputs)
    assert hone("tune", "model.onnx", "--trials", 4, "-o", "out")["trials"] >= 2
    assert hone("bench", "out", "--time", "10ms")["median"] > 0


def test_a_constant_divisor_of_zero_is_bad_input():
    build("y = Mod(x, zero)", {"x": np.int64([7])}, {"zero": 0}, ["--name", "net"])
    with pytest.raises(ValueError, match=f"node 'y': {DIVISION}"):
        runpy.run_path("out/net.py")["Session"]().run(np.int64([7]))


def test_a_constant_divided_by_zero_is_refused():
    model = save_model(
        "(int64[1] x) => (int64[1] y) { q = Div(one, zero) y = Add(x, q) }", {"one": 1, "zero": 0}
    )
    assert "node 'q' (Div): it divides by zero" in refusal("tasks", model)


def test_an_entropy_with_a_denormal_guard_is_zero_at_zero():
    x = np.float32([0, 1e-42, 0.5])
    y = result_of("s = Add(x, tiny) l = Log(s) y = Mul(x, l)", {"tiny": np.float32(1e-40)}, x=x)
    np.testing.assert_allclose(y, x * np.log(x + np.float32(1e-40)), rtol=1e-4)


def test_adding_zero_still_clears_the_sign_of_a_zero():
    y = result_of(
        "s = Add(x, zeros) y = Reciprocal(s)", {"zeros": np.float32([0, 0])}, x=np.float32([-0.0, 2])
    )
    assert y.tolist() == [np.inf, 0.5]


@pytest.mark.parametrize("product", ["MatMul(x, matrix)", "Conv(x, taps)", "Conv(x, taps, bias)"])
@pytest.mark.parametrize("back", ["y = Sub(s, large)", "h = Mul(s, two) d = Sub(h, larger) y = Div(d, two)"])
def test_a_large_constant_still_rounds_a_product(product, back):
    weights = {
        "matrix": 9 * random(6, 6),
        "taps": 9 * random(4, 4, 1),
        "bias": random(4),
        "two": np.float32(2),
    }
    weights |= {"large": np.float32(3 << 22), "larger": np.float32(3 << 23)}
    x = random(1, 4, 6)
    plain = result_of(f"y = {product}", weights, x=x)
    np.testing.assert_array_equal(
        result_of(f"p = {product} s = Add(p, large) {back}", weights, x=x), np.rint(plain)
    )


@needs_hexagon
def test_a_float16_on_a_hexagon_takes_no_sign_from_its_neighbour():
    x = np.float16([np.inf, 1, -np.inf, 2])
    weights = {"z": np.float16(0), "w": np.float16([-1, -2, -1, -2])}
    build("a = Asinh(x) y = Max(a, w, z, z)", {"x": x}, weights, ["--target", "hexagon-v66"])
    np.testing.assert_array_equal(run_library({"x": x}, flags=["--emulate"])[0], np.maximum(np.arcsinh(x), 0))


@needs_hexagon
def test_a_hexagon_loop_that_spills_its_counter_reads_the_new_value():
    x = (3 * random(867)).astype(np.float16)
    build("float: a = Cast<to = 1>(x) y = Sin(a)", {"x": x}, flags=["--target", "hexagon-v66"])
    np.testing.assert_allclose(
        run_library({"x": x}, flags=["--emulate"])[0], np.sin(np.float32(x)), atol=1e-6
    )


def test_a_large_constant_still_rounds_between_quantised_tensors():
    weights = {"s": np.float32(0.1), "t": np.float32(0.01), "large": np.float32(3 << 22)}
    nodes = "a = DequantizeLinear(x, s) b = Add(a, large) c = Sub(b, large) "
    nodes += "d = DequantizeLinear(z, s) e = Add(c, d)"
    y = result_of(
        f"{nodes} y = QuantizeLinear(e, t)", weights, x=np.uint8([3, 7, 14, 18]), z=full(4, 0, np.uint8)
    )
    assert y.tolist() == [0, 100, 100, 200]


def test_a_quotient_of_a_product_is_exact_before_a_floor():
    x = np.float32([[41 * k, 0] for k in range(1, 9)])
    y = result_of(
        "p = MatMul(x, w) q = Div(p, d) y = Floor(q)", {"w": np.float32([[1], [1]]), "d": np.float32(41)}, x=x
    )
    assert y.ravel().tolist() == list(range(1, 9))


def test_a_selection_guards_a_cast_or_a_division():
    weights = {"none": np.int64(-1), "zero": np.int64(0)}
    x = np.float32([1, np.nan, 3])
    assert result_of(
        "int64: n = IsNaN(x) c = Cast<to = 7>(x) y = Where(n, none, c)", weights, x=x
    ).tolist() == [1, -1, 3]
    divided = "n = Greater(x, zero) q = Div(x, z) r = Neg(q) y = Where(n, r, none)"
    assert result_of(divided, weights, x=np.int64([6, 0]), z=np.int64([2, 0])).tolist() == [-3, -1]
    np.save("input_0.npy", np.int64([6, 6]))
    error = refusal(
        "run", "out", "--input", "x=input_0.npy", "--input", "z=input_1.npy", "--output-dir", "results"
    )
    assert f"node 'q': {DIVISION}" in error


def test_a_region_outside_the_image_reads_no_nan():
    weights = {"r": np.float32([[10, 10, 12, 12]]), "b": [0]}
    assert (
        result_of(
            "y = RoiAlign<sampling_ratio = 1>(x, r, b)", weights, x=np.float32([[[[1, 2], [3, np.nan]]]])
        ).item()
        == 0
    )


def test_a_large_raw_channel_hides_no_sentinel_in_a_small_one():
    x, w = random(1, 64, 24, 24), random(64, 64, 3, 3)
    x[:, 0], w[:, 0] = 1e6, 1e-6
    clean = result_of("y = Conv(x, w)", {"w": w}, x=x)
    x[0, 1, 9, 9] = 1e7
    moved = np.abs(run_library({"x": x})[0] - clean).max(axis=(0, 1)) > 1e-3
    assert moved.sum() == 9


def test_a_scatter_adds_booleans_with_or():
    model = save_model(
        """(bool[3] x, int64[3] i, bool[3] u) => (bool[3] y) {
            y = ScatterElements<reduction = "add">(x, i, u) }""",
        opset=18,
    )
    hone("build", model, "-o", "out")
    [y] = run_library({"x": np.array([True, False, False]), "i": np.array([0, 1, 1]), "u": np.ones(3, bool)})
    assert y.tolist() == [True, True, False]


def test_weights_with_a_denormal_may_multiply_themselves():
    weights = random(1024, 1024)
    weights[0, 0] = 1e-40
    text = "(float[1, 1024] x) => (float[1, 1024] y) { p = MatMul(w, w)  y = MatMul(x, p) }"
    hone("build", save_model(text, {"w": weights}), "-o", "out")
    assert_right({"x": random(1, 1024)})
