"""`hone quantize`."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from driver import expected_outputs, hone, random, refusal, run_library, save_model
from quantized_models import floats_inside, sample_images, save_network

FLAGS = ["--calibration", "samples.npz", "-o", "int8.onnx"]


def cosine(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def constants_named(ending):
    tensors = onnx.load("int8.onnx").graph.initializer
    return [onnx.numpy_helper.to_array(tensor) for tensor in tensors if tensor.name.endswith(ending)]


@pytest.mark.parametrize(
    "flags",
    [[], ["--percentile", "99.9"], ["--method", "entropy"], ["--power-of-two"]],
)
def test_the_model_is_standard_accurate_and_all_integers(flags):
    model = save_network(save_as_external_data=True, location="weights")
    np.savez_compressed("samples.npz", image=sample_images(24).astype(np.float64))
    report = hone("quantize", model, *FLAGS, *flags)
    assert [layer["type"] for layer in report["layers"]] == ["Conv"] * 5 + ["Gemm", "MatMul"]
    assert all(0 < layer["error"] < 0.1 and layer["precision"] == "int8" for layer in report["layers"])
    inputs = {"image": sample_images(1, seed=1)[0]}
    (exact,) = expected_outputs(inputs)
    Path("weights").unlink()
    onnx.checker.check_model("int8.onnx", full_check=True)
    assert not floats_inside("int8.onnx")
    hone("build", "int8.onnx", "-o", "out")
    assert (
        min(
            report["cosine"],
            *(cosine(exact, it[0]) for it in (run_library(inputs), expected_outputs(inputs, "int8.onnx"))),
        )
        > 0.998
    )
    powers = all((np.frexp(scales)[0] == 0.5).all() for scales in constants_named("_scale"))
    assert powers == (flags == ["--power-of-two"])


def test_the_methods_clip_an_outlier_and_the_worst_layer_can_stay_in_float():
    weights = {"a": random(64, 64), "b": random(64, 64, seed=1)}
    model = save_model(
        """(float[n, 64] x, float[n, 64] y) => (float[n, 64] z) {
            p = MatMul(x, a) q = MatMul(y, b) z = Add(p, q) }""",
        weights,
    )
    spiked = random(8, 500, 64)
    spiked[0, 0, 0] = 30
    np.savez("samples.npz", x=random(8, 500, 64, seed=1), y=spiked)
    reach = {}
    for method in ("minmax", "percentile", "entropy"):
        hone("quantize", model, *FLAGS, "--method", method)
        reach[method] = 255 * constants_named("y_scale")[0]
    assert reach["minmax"] == pytest.approx(31, abs=0.01)
    assert (reach["percentile"], reach["entropy"]) == pytest.approx((2, 2), abs=0.3)
    layers = hone("quantize", model, *FLAGS, "--float-layers", 1)["layers"]
    assert {layer["layer"]: layer["precision"] for layer in layers} == {"p": "int8", "q": "fp32"}
    assert not constants_named("y_scale")


@pytest.mark.parametrize("layer", ["MatMul", "Gemm"])
def test_the_bias_takes_off_what_rounding_adds(layer):
    model = save_model(
        f"(float[256, 64] x) => (float[256, 8] y) {{ y = {layer}(x, w) }}", {"w": random(64, 8)}
    )
    np.savez("samples.npz", x=random(4, 256, 64) + 9)
    hone("quantize", model, *FLAGS)
    inputs = {"x": random(256, 64, seed=1) + 9}
    errors = expected_outputs(inputs, "int8.onnx")[0] - expected_outputs(inputs)[0]
    assert np.abs(errors.mean(0)).max() < 0.02


def test_other_sizes_batched_weights_and_a_residual_from_the_input():
    model = save_model(
        """(float[2, n, 8] x) => (float[2, n, 8] y) {
            a = MatMul(x, batched) b = Add(a, x) c = Relu(b) d = MatMul(c, batched)
            shape = Shape(x) n = Gather(shape, one) count = Cast<to = 1>(n) scaled = Div(w, count)
            y = MatMul(d, scaled) }""",
        {"batched": random(2, 8, 8), "w": random(8, 8), "one": 1},
    )
    np.savez("samples.npz", x=random(30, 2, 4, 8))
    assert [layer["layer"] for layer in hone("quantize", model, *FLAGS)["layers"]] == ["a", "d"]
    assert len(constants_named("x_scale") + constants_named("a_scale")) == 2
    inputs = {"x": random(2, 9, 8)}
    (found,), (exact,) = ort.InferenceSession("int8.onnx").run(None, inputs), expected_outputs(inputs)
    assert np.linalg.norm(found - exact) < 0.3 * np.linalg.norm(exact)


def test_each_output_is_judged_apart_on_samples_that_chose_no_scale():
    model = save_model(
        """(float[32, 16] x) => (float[32, 16] large, float[32, 4] small, int64[32, 1] label) {
            large = Mul(x, thousand)  small = MatMul(x, w)  label = ArgMax<axis = 1>(small) }""",
        {"thousand": np.float32(1000), "w": random(16, 4)},
    )
    samples = random(8, 32, 16)
    samples[[3, 6]] *= 1.1
    np.savez("samples.npz", x=samples)
    report = hone("quantize", model, *FLAGS)
    assert 255 * constants_named("x_scale")[0] == pytest.approx(2, abs=0.01)

    hone("build", "int8.onnx", "-o", "out")
    _, exact, labels = map(np.array, zip(*(expected_outputs({"x": x}) for x in samples[[3, 6]]), strict=True))
    _, rough, found = map(np.array, zip(*(run_library({"x": x}) for x in samples[[3, 6]]), strict=True))
    errors = [0, np.linalg.norm(rough - exact) / np.linalg.norm(exact), np.mean(found != labels)]
    assert [output["error"] for output in report["outputs"]] == pytest.approx(errors, rel=1e-3)
    assert (report["held_out"], report["output_error"]) == pytest.approx((2, max(errors)), rel=1e-3)
    assert report["label_agreement"] == pytest.approx(1 - errors[2])

    written = Path("int8.onnx").read_bytes()
    samples[[3, 6]] *= 4
    np.savez("samples.npz", x=samples)
    assert "output 'small' has an error of" in hone("quantize", model, *FLAGS, status=1)
    assert Path("int8.onnx").read_bytes() == written


@pytest.mark.parametrize(("declared", "ending"), [("int64", "ArgMax<axis = 1>"), ("float", "Identity")])
def test_a_model_whose_labels_change_is_not_written(declared, ending):
    """One large feature adds the same to every score, and leaves the others no steps."""
    weights, samples = random(16, 10), random(8, 20, 16)
    weights[0], samples[..., 0] = 1, 3000
    text = f"(float[20, 16] x) => ({declared}[] y) {{ scores = MatMul(x, w)  y = {ending}(scores) }}"
    model = save_model(text, {"w": weights})
    np.savez("samples.npz", x=samples)
    error = hone("quantize", model, *FLAGS, status=1)
    assert "of its 40 labels" in error
    assert "'scores'" in error
    assert sorted(path.name for path in Path().iterdir()) == ["model.onnx", "samples.npz"]
    report = hone("quantize", model, *FLAGS, "--min-agreement", "0", "--max-output-error", "100%")
    assert report["label_agreement"] < 0.5
    assert report["cosine"] is None if declared == "int64" else report["cosine"] > 0.999


def test_integer_samples_keep_the_bits_that_a_double_would_lose():
    text = """(int64[20, 16] ids) => (float[20, 10] y) {
        small = Sub(ids, base)  x = Cast<to = 1>(small)  y = MatMul(x, w) }"""
    model = save_model(text, {"base": np.int64(2**60), "w": random(16, 10)})
    samples = 2**60 + np.random.default_rng(0).integers(100, size=(8, 20, 16))
    np.savez("samples.npz", ids=samples)
    hone("quantize", model, *FLAGS)
    inputs = {"ids": samples[0]}
    assert cosine(expected_outputs(inputs, "int8.onnx")[0], expected_outputs(inputs)[0]) > 0.999


def test_bad_samples_and_flags_are_named_and_nothing_is_written():
    model = save_network()
    holed = sample_images(3)
    holed[2, 0, 1, 1, 1] = np.nan
    for arrays, words in [
        ({"image": holed[:0]}, "holds no samples"),
        ({"image": holed[:1]}, "at least two are needed"),
        ({"image": holed}, "sample 2 holds NaN"),
        ({"image": holed[:2, 0]}, "its shape is 2x3x20x20, and must be SAMPLESx1x3x20x20"),
        ({"image": np.zeros((2, 1, 3, 20, 20), np.uint8)}, "it is uint8, and the input is float32"),
        ({"picture": holed}, "no array for the input 'image'; it has 'picture'"),
    ]:
        np.savez("samples.npz", **arrays)
        assert words in refusal("quantize", model, *FLAGS)
    for contents in (b"", Path("samples.npz").read_bytes()[:-40]):
        Path("samples.npz").write_bytes(contents)
        assert "not a .npz file" in refusal("quantize", model, *FLAGS)
    np.savez("samples.npz", image=sample_images(2))
    assert "would replace an input" in refusal("quantize", model, *FLAGS[:3], model)
    assert "--method takes" in refusal("quantize", model, *FLAGS, "--method", "best")
    assert not Path("int8.onnx").exists()
    for _ in range(2):
        hone("quantize", model, *FLAGS)
    assert "quantised already" in refusal("quantize", "int8.onnx", *FLAGS[:3], "twice.onnx")
