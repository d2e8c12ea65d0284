"""What hone infers about a model's dimensions, and the one refusal that lists what it cannot."""

import shlex

import numpy as np
import pytest

from driver import assert_right, assert_right_on_each, build_and_load, hone, random, refusal, save_model


def suggested_flags(error):
    words = shlex.split(error.splitlines()[-1])
    assert words[:3] == ["hone", "tune", "model.onnx"]
    return words[3:]


def decoder_step():
    return save_model(
        """(float[b, total] mask, float[batch, new] x, float[batch, past] cache) => (float[] y) {
            all = Concat<axis = 1>(cache, x)  y = Mul(all, mask) }"""
    )


@pytest.mark.parametrize("more", [[], ["--dim=total=1..12", "--dim=b=1..3"]])
def test_dimensions_that_follow_from_others_need_no_flag(more):
    feeds = [
        {"mask": random(batch, past + new), "x": random(batch, new), "cache": random(batch, past)}
        for batch, new, past in ((2, 3, 5), (1, 1, 0), (3, 4, 8))
    ]
    assert_right_on_each(
        decoder_step(), feeds, "--dim=batch=1..3", "--dim=new=1..4", "--dim=past=0..8", *more
    )


def test_sizes_that_break_a_relation_are_a_status():
    library = build_and_load(decoder_step(), "--dim=batch=2", "--dim=new=1..4", "--dim=past=0..8")
    assert [dim["name"] for dim in library["manifest"]["dims"]] == ["total", "new", "past"]
    assert library["manifest"]["inputs"][0]["shape"] == [2, "total"]
    with pytest.raises(ValueError, match="does not agree with the others"):
        library["Session"]().run(random(2, 7), random(2, 3), random(2, 5))
    hone("check", "out", "model.onnx")


def test_a_model_with_a_relation_is_tuned():
    hone(
        "tune",
        decoder_step(),
        "--dim=batch=2",
        "--dim=new=1..40",
        "--dim=past=0..80",
        "--trials=20",
        "-o",
        "out",
    )
    assert_right({"mask": random(2, 8), "x": random(2, 3), "cache": random(2, 5)})


def test_a_step_is_inferred_for_each_axis():
    model = save_model(
        """(float[1, 2, h, w] x) => (float[] y) {
            a = MaxPool<kernel_shape = [3, 3], strides = [2, 3], pads = [1, 1, 1, 1]>(x)
            b = MaxPool<kernel_shape = [3, 1], strides = [4, 1], pads = [1, 0, 1, 0]>(a)
            c = Resize(b, "", taller)  d = Add(a, c)  e = Resize(d, "", both)  y = Add(x, e) }""",
        {"taller": np.float32([1, 1, 4, 1]), "both": np.float32([1, 1, 2, 3])},
    )
    library = build_and_load(model, "--dim=h=1..100", "--dim=w=3..60")
    assert [(dim["min"], dim["max"], dim["step"]) for dim in library["manifest"]["dims"]] == [
        (8, 96, 8),
        (3, 60, 3),
    ]
    assert_right({"x": random(1, 2, 40, 21)})
    with pytest.raises(ValueError, match="outside the range"):
        library["Session"]().run(random(1, 2, 41, 21))


def test_a_range_is_never_narrowed_in_silence():
    model = save_model(
        """(float[1, 1, n] x) => (float[] y) {
            a = Conv(x, w)  s = Shape<start = 2>(a)  p = Slice(positions, first, s)  y = Add(a, p) }""",
        {"w": random(1, 1, 10), "positions": random(50), "first": [0]},
    )
    error = refusal("build", model, "--dim=n=1..100", "-o", "out")
    assert "the window 10 does not fit" in error
    assert suggested_flags(error) == ["--dim", "n=10..59"]
    assert_right_on_each(model, [{"x": random(1, 1, n)} for n in (10, 59)], *suggested_flags(error))


def test_the_suggested_command_works():
    model = save_model(
        """(float[batch, channels, length] x, float[?, 3] z, int64 count)
            => (float[] y, int64[] r, float[] t) {
            y = Conv(x, w)  r = Range(zero, count, one)  t = Relu(z) }""",
        {"w": random(2, 5, 7), "zero": 0, "one": 1},
    )
    flags = suggested_flags(refusal("build", model, "-o", "out"))
    assert flags == shlex.split(
        "--dim batch=1 --dim channels=5 --dim length=7 --shape z=1,3 --max-extent 1024"
    )
    hone("build", model, *flags, "-o", "out")


def test_one_refusal_lists_everything():
    model = save_model(
        """(float[n, 4] x, string[1] text, int64 count)
            => (float[] y, float[] z, int64[] r, string[] s, float[] t) {
            [unknown] a = TfIdfVectorizer(x)  [misspelt] b = Softmax<axsi = 1>(a)  y = Relu(b)
            [training] z = Dropout(x, half, yes)  [counted] r = Range(zero, count, one)
            [joined] s = StringConcat(text, text)
            t = Loop(count, "", x) <body = b (int64 i, bool go, float[] p) => (bool on, float[] q) {
                on = Identity(go)  [inner] q = ImageDecoder(p) }> }""",
        {"half": np.float32(0.5), "yes": np.array(True), "zero": 0, "one": 1},
        opset=20,
    )
    error = refusal("build", model, "-o", "out")
    for cause in (
        "TfIdfVectorizer, in 'unknown'",
        "StringConcat, in 'joined'",
        "ImageDecoder, in 'inner'",
        "input 'text': the element type string is not supported",
        "node 'misspelt' (Softmax): the operator has no attribute axsi",
        "node 'training' (Dropout): training mode is not supported",
        "does not fix n",
        "needs a bound, in 'counted'",
    ):
        assert cause in error
    assert suggested_flags(error) == ["--dim", "n=1", "--max-extent", "1024"]
