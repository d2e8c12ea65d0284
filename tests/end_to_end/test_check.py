"""`hone check`."""

import numpy as np
import pytest

from driver import expected_outputs, hone, input_flags, random, refusal, save_classifier, save_model


def layer(weights, path="model.onnx"):
    return save_model("(float[n, 16] x) => (float[n, 16] y) { y = MatMul(x, w) }", {"w": weights}, path=path)


def test_a_library_agrees_with_its_model():
    hone("build", save_classifier(), "-o", "out")
    (row,) = hone("check", "out", "model.onnx")
    assert row["output"] == "scores"
    assert 0 < row["error"] < 1e-5 < row["tolerance"]


@pytest.mark.parametrize("change", [0.01, np.nan])
def test_one_other_weight_is_found(change):
    hone("build", layer(random(16, 16)), "--dim=n=1..500", "-o", "out")
    other = random(16, 16)
    other[3, 5] += change
    error = hone("check", "out", layer(other, "other.onnx"), status=1)
    assert "output 'y': its error is" in error
    assert "try real ones with --input" in error


def test_the_tolerance_can_be_given():
    hone("build", layer(random(16, 16)), "--dim=n=4", "-o", "out")
    layer(random(16, 16) * 1.01, "other.onnx")
    hone("check", "out", "other.onnx", "--tolerance=2%")
    hone("check", "out", "other.onnx", "--tolerance=0.5%", status=1)


def test_stored_outputs_take_the_place_of_the_interpreter():
    hone("build", layer(random(16, 16)), "--dim=n=1..9", "-o", "out")
    feed = {"x": random(5, 16)}
    (y,) = expected_outputs(feed)
    for name, stored in (("right", y), ("shifted", y + 0.01), ("short", y[:4])):
        np.save(name, stored)
    hone("check", "out", *input_flags(feed), "--expected=y=right.npy")
    assert "its error is" in hone("check", "out", *input_flags(feed), "--expected=y=shifted.npy", status=1)
    assert "should be float32[4x16]" in hone(
        "check", "out", *input_flags(feed), "--expected=y=short.npy", status=1
    )
    assert "add --input x=FILE.npy" in refusal("check", "out", "--expected=y=right.npy")
    assert "the outputs are y" in refusal("check", "out", *input_flags(feed), "--expected=z=right.npy")


def test_another_model_disagrees():
    hone("build", layer(random(16, 16)), "--dim=n=2", "-o", "out")
    save_model("(float[n, 16] z) => (float[n, 16] y) { y = Relu(z) }", path="other.onnx")
    assert "differ in their inputs or outputs" in hone("check", "out", "other.onnx", status=1)


def test_made_up_values_that_the_model_refuses_are_no_verdict():
    hone("build", save_model("(int64[64] a, int64[64] b) => (int64[64] y) { y = Div(a, b) }"), "-o", "out")
    assert "give it real ones with --input" in refusal("check", "out", "model.onnx")
