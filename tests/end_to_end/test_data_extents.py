"""Extents that depend on data."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from driver import (
    EMULATED_TARGETS,
    assert_close,
    assert_right,
    assert_right_on_each,
    build_and_load,
    expected_outputs,
    hone,
    random,
    refusal,
    save_model,
    sql,
)


def test_non_zero_finds_none_some_and_all():
    model = save_model("(float[n, 3, 37] x) => (int64[3, k] y) { y = NonZero(x) }")
    feeds = [
        {"x": np.maximum(random(n, 3, 37), least) - least}
        for n in (2, 1, 0, 700)
        for least in (0, 0.99, 1, -2)
    ]
    assert_right_on_each(model, feeds, "--dim", "n=0..700")


def test_what_one_mask_selects_can_be_worked_on_together_and_put_back():
    model = save_model(
        """(float[n] x, float[n] z) => (float[n] y) {
            m1 = Greater(x, zero)  i1 = NonZero(m1)  t1 = Transpose(i1)  a = GatherND(x, t1)
            m2 = Less(zero, x)  b = Compress(z, m2)
            c = Mul(a, b)  d = Softmax(c)  y = ScatterND(z, t1, d)
        }""",
        {"zero": np.float32(0)},
    )
    feeds = [{"x": random(n) - shift, "z": random(n, seed=1)} for n in (50, 1, 200) for shift in (0, 2)]
    assert_right_on_each(model, feeds, "--dim", "n=1..200")


@pytest.mark.parametrize(
    "nodes",
    ["a = Slice(k, first, second)  y = Sub(k, a)", "y = Reshape(k, pairs)", "a, b = Split(k)  y = Sub(a, b)"],
)
def test_a_selection_is_cut_and_broadcast(nodes):
    weights = {
        name: it for name, it in {"first": [0], "second": [1], "pairs": [-1, 2]}.items() if name in nodes
    }
    model = save_model(f"(float[7] x, bool[7] m) => (float[] y) {{ k = Compress(x, m)  {nodes} }}", weights)
    assert_right_on_each(model, [{"x": random(7), "m": np.arange(7) < count} for count in (4, 0, 2, 6)])


def test_extents_that_the_model_needs_equal_are_checked():
    model = save_model(
        """(float[4] x, bool[4] p, bool[4] q) => (float[k] y) {
            a = Compress(x, p)  [second] b = Compress(x, q)  y = Add(a, b) }"""
    )
    session = build_and_load(model)["Session"]()
    x, two = np.float32([1, 2, 4, 8]), np.array([True, False, True, False])
    with pytest.raises(ValueError, match="node 'second': a shape that depends on data does not suit it"):
        session.run(x, two, np.ones(4, bool))
    assert_close(session.run(x, two, ~two), [np.float32([3, 12])])


@pytest.mark.parametrize("attributes", ["sorted = 1", "sorted = 0", "axis = 0, sorted = 0", "axis = 1"])
def test_unique(attributes):
    model = save_model(
        f"""(int64[n, 4] x) => (int64[] y, int64[] first, int64[] inverse, int64[] counts) {{
            y, first, inverse, counts = Unique<{attributes}>(x) }}"""
    )
    feeds = [{"x": (random(n, 4) * spread).astype(np.int64)} for n in (30, 1, 7) for spread in (1.5, 0, 100)]
    assert_right_on_each(model, feeds, "--dim", "n=1..30@30")


def suppression_feed(images, classes, count, most=10, overlap=0.3, least=0.2):
    centres, sizes = random(images, count, 2) * 4, random(images, count, 2, seed=1) * 3
    return {
        "boxes": np.concatenate([centres - sizes, centres + sizes], 2),
        "scores": np.round(random(images, classes, count), 1),  # With ties.
        "most": np.int64([most]),
        "overlap": np.float32([overlap]),
        "least": np.float32([least]),
    }


def suppression_model(images, classes, centred=0):
    return save_model(
        f"""(float[{images}, n, 4] boxes, float[{images}, {classes}, n] scores, int64[1] most,
             float[1] overlap, float[1] least) => (int64[k, 3] y) {{
            y = NonMaxSuppression<center_point_box = {centred}>(boxes, scores, most, overlap, least) }}"""
    )


@pytest.mark.parametrize(("images", "classes", "centred"), [(1, 1, 0), (2, 3, 0), (1, 5, 1)])
def test_suppression(images, classes, centred):
    rules = [(10, 0.3, 0.2), (2**62, 0.6, -2), (0, 0.5, 0), (5, 0, 0), (5, 1, 0), (5, 0.5, 2)]
    feeds = [suppression_feed(images, classes, count, *rule) for count in (90, 1, 300) for rule in rules]
    assert_right_on_each(suppression_model(images, classes, centred), feeds, "--dim", "n=1..300@90")


@pytest.mark.parametrize("target", EMULATED_TARGETS)
def test_suppression_runs_on_every_target(target):
    hone("build", suppression_model(1, 3), "--dim", "n=40", "--target", target, "-o", "out")
    assert_right(suppression_feed(1, 3, 40), flags=["--emulate"])


def test_every_kernel_of_a_filter_passes_its_trials():
    hone("tune", suppression_model(1, 3), "--dim", "n=500", "--trials", 120, "--threads", 1, "-o", "out")
    assert sql("SELECT DISTINCT status FROM trial_log") == [("ok",)]
    assert_right(suppression_feed(1, 3, 500))


@pytest.mark.parametrize(
    ("nodes", "numbers"),
    [
        ("k = Slice(p, first, second)  y, i = TopK<axis = 0>(x, k)", [(2, 0), (0, 0), (6, 0)]),
        ("a, b = Split(p)  y = Slice(x, a, b)", [(1, 4), (-2, 2**63 - 1), (4, 1), (-99, -1)]),
        ("a, b = Split(p)  y = Slice(x, a, b, second, back)", [(3, 0), (-1, -(2**62)), (0, 3)]),
        ("y = Reshape(x, p)", [(3, 8), (-1, 2), (0, -1), (24, 1)]),
        ("a, b = Split(p)  s = Concat<axis = 0>(a, second)  y = Reshape(x, s)", [(24, 0), (-1, 0)]),
        ("s = Concat<axis = 0>(p, second)  y = Expand(x, s)", [(3, 6), (2, 1), (0, 6)]),
        ("y = Tile(x, p)", [(1, 2), (3, 1)]),
        ("s = Concat<axis = 0>(p, p)  y = Pad(x, s)", [(1, 2), (-1, 3), (0, -2)]),
        ("y = ConstantOfShape(p)", [(3, 2), (0, 5)]),
        (
            "f = Cast<to = 1>(p)  a = Gather(f, zero)  b = Gather(f, one)  y = Range(a, b, step)",
            [(1, 9), (5, 2), (-3, 0)],
        ),
    ],
)
def test_arguments_that_shape_a_result_may_come_at_run_time(nodes, numbers):
    weights = {"first": [0], "second": [1], "back": [-2], "zero": 0, "one": 1, "step": np.float32(0.75)}
    model = save_model(
        f"(float[6, 4] x, int64[2] p) => (float[] y) {{ {nodes} }}",
        {k: v for k, v in weights.items() if k in nodes},
    )
    assert_right_on_each(model, [{"x": random(6, 4), "p": np.int64(p)} for p in numbers], "--max-extent", 24)


def predicting_model():
    """Repeats each row for as long as it predicts, as a voice does with phonemes, and filters the result."""
    return save_model(
        """(float[1, 8, n] x, float[n] durations) => (float[1, 8, frames] y) {
            whole = Cast<to = 7>(durations)  ends = CumSum(whole, zero)
            total = ReduceSum<keepdims = 0>(whole)
            [frames] time = Range(zero, total, one)  column = Unsqueeze(ends, second)
            starts = Sub(ends, whole)  begun = Unsqueeze(starts, second)
            early = Less(time, column)  late = GreaterOrEqual(time, begun)  inside = And(early, late)
            path = Cast<to = 1>(inside)  spread = MatMul(x, path)  y = Conv(spread, w)
        }""",
        {"zero": 0, "one": 1, "second": [1], "w": random(8, 8, 3)},
    )


def test_a_predicted_length_needs_a_bound_and_passing_it_is_a_status():
    assert "needs a bound, in 'frames'" in refusal(
        "build", predicting_model(), "--dim", "n=1..9", "-o", "out"
    )
    session = build_and_load("model.onnx", "--dim", "n=1..9", "--max-extent", 20)["Session"]()
    for durations in ([3, 1, 4], [20], [20, 1], [1e9, 5], [1], [2] * 9):
        feed = {"x": random(1, 8, len(durations)), "durations": np.float32(durations)}
        if 2 <= sum(durations) <= 20:
            assert_close(session.run(feed), expected_outputs(feed))
        else:
            with pytest.raises(
                ValueError, match=r"'frames#0' depends on data, and is outside the range \d\.\.20"
            ):
                session.run(feed)


def test_the_c_interface_gives_the_bound_before_a_run_and_the_shape_after_it():
    hone("build", predicting_model(), "--dim", "n=2", "--max-extent", 20, "-o", "out")
    library, session, shape = (
        ctypes.CDLL(Path("out/libmodel.so").resolve()),
        ctypes.c_void_p(),
        (ctypes.c_int64 * 3)(),
    )
    assert library.model_create(1, ctypes.byref(session)) == 0
    assert (library.model_output_shape(0, None, shape), list(shape)) == (0, [1, 8, 18])
    assert library.model_result_shape(session, 0, shape) == 3
    for durations, status in (([4, 3], 0), ([40, 3], 13)):
        tensors = [random(1, 8, 2), np.float32(durations), np.full(8 * 18 + 1, 7, np.float32)]
        inputs, outputs = (
            (ctypes.c_void_p * 2)(*(it.ctypes.data for it in part)) for part in (tensors[:2], tensors[2:])
        )
        assert library.model_run(session, inputs, outputs, None) == status
        assert tensors[2][-1] == 7
        assert (library.model_result_shape(session, 0, shape), list(shape)) == (3 if status else 0, [1, 8, 5])
    library.model_destroy(session)


def test_a_model_that_predicts_a_length_is_tuned():
    hone(
        "tune",
        predicting_model(),
        "--dim",
        "n=1..50@20",
        "--max-extent",
        400,
        "--trials",
        60,
        "--threads",
        1,
        "-o",
        "out",
    )
    assert sql("SELECT DISTINCT status FROM trial_log") == [("ok",)]
    assert_right({"x": random(1, 8, 20), "durations": random(20) * 3 + 5})
