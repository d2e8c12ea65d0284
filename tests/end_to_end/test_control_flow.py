"""Branches, loops and recurrent layers that run with the model."""

import json
import re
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
)

YES, NO = np.array(True), np.array(False)
ZERO, ONE = np.int64([0]), np.int64([1])


def test_a_branch_follows_its_data():
    model = save_model(
        """(float[n, 8] x) => (float[n, 8] y, float[n, 8] z) {
            total = ReduceSum<keepdims = 0>(x)  positive = Greater(total, zero)  shared = Tanh(x)
            a, z = If(positive) <
                then_branch = t () => (float[] p, float[] q) { p = MatMul(shared, w)  q = Identity(x) },
                else_branch = e () => (float[] r, float[] s) { r = Neg(shared)  s = Mul(r, shared) }>
            y = Add(a, shared)
        }""",
        {"zero": np.float32(0), "w": random(8, 8)},
    )
    feeds = [{"x": random(n, 8) + shift} for n in (1, 5, 9) for shift in (1, -1)]
    assert_right_on_each(model, feeds, "--dim", "n=1..9")


def test_branches_may_differ_in_their_extents_and_nest():
    model = save_model(
        """(bool outer, bool inner, float[6] x) => (float[] y) {
            a = If(outer) <
                then_branch = t () => (float[] p) {
                    p = If(inner) <then_branch = u () => (float[] q) { q = Concat<axis = 0>(x, x) },
                                   else_branch = v () => (float[] r) {
                                       k = Greater(x, zero)  r = Compress(x, k) }> },
                else_branch = e () => (float[] s) { s = Slice(x, first, second) }>
            y = Exp(a)
        }""",
        {"zero": np.float32(0), "first": ZERO, "second": ONE},
    )
    assert_right_on_each(
        model, [{"outer": a, "inner": b, "x": random(6)} for a in (YES, NO) for b in (NO, YES)]
    )


def test_a_branch_may_follow_a_dynamic_dimension():
    model = save_model(
        """(float[n] x) => (float[] y) {
            s = Shape(x)  long = Greater(s, four)
            y = If(long) <then_branch = t () => (float[] p) { p = Slice(x, first, four) },
                          else_branch = e () => (float[] q) { q = Concat<axis = 0>(x, x) }>
        }""",
        {"first": ZERO, "four": np.int64([4])},
    )
    assert_right_on_each(model, [{"x": random(n)} for n in range(1, 9)], "--dim", "n=1..8")


def test_a_branch_that_is_not_taken_meets_no_bad_input():
    model = save_model(
        """(int64[2] x, int64 d) => (int64[2] y) {
            safe = Greater(d, zero)
            y = If(safe) <then_branch = t () => (int64[] p) { p = Div(x, d) },
                          else_branch = e () => (int64[] q) { q = Neg(x) }>
        }""",
        {"zero": np.int64(0)},
    )
    assert_right_on_each(model, [{"x": np.int64([7, 9]), "d": np.array(d)} for d in (0, 2)])


def test_a_branch_that_suits_no_size_fails_only_the_runs_that_take_it():
    model = save_model(
        """(bool c, float[6] x) => (float[] y) {
            [choice] y = If(c) <then_branch = t () => (float[] p) { p = Reshape(x, four) },
                          else_branch = e () => (float[] q) { q = Neg(x) }>
        }""",
        {"four": np.int64([4])},
    )
    session = build_and_load(model)["Session"]()
    with pytest.raises(ValueError, match="node 'choice': a shape that depends on data does not suit it"):
        session.run(YES, random(6))
    assert_close(session.run(NO, random(6)), [-random(6)])


# The two carried values swap, so that each is read after the other has been overwritten.
SWAPPING = """(int64 trips, float limit, float[3, 4] x) => (float[3, 4] a, float[3, 4] b, float[] all) {
    before = Sigmoid(x)
    a, b, all = Loop(trips, yes, x, before) <body = b (int64 i, bool go, float[] p, float[] q)
        => (bool more, float[] q2, float[] p2, float[] seen) {
            step = Cast<to = 1>(i)  turned = MatMul(q, w)  moved = Add(turned, before)  q2 = Add(moved, step)
            p2 = Identity(p)  seen = Transpose(q2)
            more = Less(step, limit) }>
}"""


def swapping_model():
    return save_model(SWAPPING, {"yes": YES, "w": random(4, 4)})


def swapping_feed(trips, limit):
    return {"trips": np.array(trips), "limit": np.array(limit, np.float32), "x": random(3, 4)}


def test_a_loop_ends_by_its_count_or_by_its_condition():
    feeds = [swapping_feed(trips, limit) for trips, limit in ((5, 100), (8, 2), (1, 100), (8, 100), (3, 0))]
    assert_right_on_each(swapping_model(), feeds, "--max-extent", 8)


def test_a_loop_of_no_iterations_gives_its_first_values():
    a, _, history = build_and_load(swapping_model(), "--max-extent", 8)["Session"]().run(swapping_feed(0, 9))
    assert_close([a], [random(3, 4)])
    assert history.shape == (0, 4, 3)


@pytest.mark.parametrize("target", EMULATED_TARGETS)
def test_a_loop_runs_on_every_target(target):
    hone("build", swapping_model(), "--max-extent", 8, "--target", target, "-o", "out")
    assert_right(swapping_feed(7, 4), flags=["--emulate"])


GROWING = """(float[1] x, float limit) => (float[] y) {
    y = Loop("", yes, x) <body = b (int64 i, bool go, float[] tokens) => (bool more, float[] longer) {
        next = ReduceSum(tokens)  longer = Concat<axis = 0>(tokens, next)
        last = Squeeze(next)  more = Less(last, limit) }>
}"""


def test_a_carried_value_may_grow_up_to_the_bound_and_no_further():
    model = save_model(GROWING, {"yes": YES})
    assert "--max-extent" in refusal("build", model, "-o", "out")
    session = build_and_load(model, "--max-extent", 6)["Session"]()
    for limit in (1, 16, 17, np.inf, 3):
        feed = {"x": np.float32([1]), "limit": np.array(limit, np.float32)}
        if limit <= 16:
            assert_close(session.run(feed), expected_outputs(feed))
        else:
            with pytest.raises(ValueError, match=r"outside the range 0\.\.6 that"):
                session.run(feed)


def test_loops_nest_and_read_rows_by_their_counters():
    model = save_model(
        """(float[n, 5, 4] x) => (float[4] y, float[n, 5] sums) {
            s = Shape<end = 1>(x)  rows = Squeeze(s)
            y, sums = Loop(rows, "", start) <body = o (int64 i, bool go, float[] total)
                => (bool on, float[] after, float[] own) {
                on = Identity(go)  plane = Gather(x, i)  scaled = Exp(plane)
                after, own = Scan(total, scaled) <num_scan_inputs = 1, scan_input_directions = [1],
                    body = s (float[4] t, float[4] row) => (float[4] u, float sum) {
                        mixed = Tanh(t)  u = Add(mixed, row)  sum = ReduceSum<keepdims = 0>(u) }> }>
        }""",
        {"start": random(4)},
    )
    assert_right_on_each(model, [{"x": random(n, 5, 4)} for n in (3, 1, 7)], "--dim", "n=1..7")


def recurrent_model(kind, direction, lengths=""):
    directions, gates = 1 + (direction == "bidirectional"), {"LSTM": 4, "GRU": 3, "RNN": 1}[kind]
    return save_model(
        f"""(float[t, 2, 6] x {", int32[2] lengths" if lengths else ""}) => (float[] y, float[] h) {{
            y, h = {kind}<hidden_size = 20, direction = "{direction}">(x, w, r, b {lengths})
        }}""",
        {
            "w": random(directions, gates * 20, 6),
            "r": random(directions, gates * 20, 20) / 4,
            "b": random(directions, gates * 40),
        },
    )


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN"])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_a_recurrent_layer_takes_any_length(kind, direction):
    feeds = [{"x": random(t, 2, 6), "lengths": np.int32([t, (t + 1) // 2])} for t in (9, 1, 40)]
    assert_right_on_each(recurrent_model(kind, direction, ", lengths"), feeds, "--dim", "t=1..40@9")


def test_a_library_does_not_grow_with_the_length_of_its_recurrence():
    def steps_and_bytes(length):
        hone("build", recurrent_model("LSTM", "bidirectional"), "--dim", f"t={length}", "-o", "out")
        return len(json.loads(Path("out/model.json").read_text())["steps"]), Path(
            "out/libmodel.so"
        ).stat().st_size

    short, long = steps_and_bytes(48), steps_and_bytes(48_000)
    assert long[0] == short[0]
    assert long[1] < 1.1 * short[1]
    assert_right({"x": random(48_000, 2, 6)})


def test_a_loop_is_tuned():
    job = hone(
        "tune",
        recurrent_model("LSTM", "forward"),
        "--dim",
        "t=200",
        "--trials",
        40,
        "--threads",
        1,
        "-o",
        "out",
    )
    assert job["tuned_cost"] > 0
    assert_right({"x": random(200, 2, 6)})


NUMBERS = {
    "zero": 0,
    "one": 1,
    "three": 3,
    "first": ZERO,
    "second": ONE,
    "third": [3],
    "yes": YES,
    "nothing": np.float32(0),
}


def save_with_numbers(text, **weights):
    return save_model(
        text, {name: it for name, it in NUMBERS.items() if re.search(rf"\b{name}\b", text)} | weights
    )


@pytest.mark.parametrize(
    ("guard", "nodes"),
    [
        ("Greater(count, zero)", "i = ArgMax(k)  p = Gather(k, i)"),
        ("Greater(count, three)", "p, i = TopK(k, third)"),
        ("Equal(count, one)", "s = Squeeze(k, first)  p = Mul(x, s)"),
        ("Greater(count, zero)", "d = Div(three, count)  e = Unsqueeze(d, first)  p = Slice(x, first, e)"),
    ],
)
@pytest.mark.parametrize("selection", ["Identity(x)", "Compress(x, m)"])
def test_what_a_branch_needs_of_the_sizes_holds_only_where_it_is_taken(selection, guard, nodes):
    model = save_with_numbers(
        f"""(float[n] x) => (float[] y) {{ m = Greater(x, nothing)  k = {selection}  count = Size(k)
            c = {guard}
            y = If(c) <then_branch = t () => (float[] p) {{ {nodes} }},
                       else_branch = e () => (float[] q) {{ q = Neg(k) }}> }}"""
    )
    feeds = [{"x": random(n) + shift} for n in (5, 1, 2, 6) for shift in (0, 2, -2)]
    assert_right_on_each(model, feeds, "--dim", "n=1..6")


def test_a_loop_may_shrink_its_value_to_nothing():
    model = save_with_numbers(
        """(float[9] x) => (float[] left, float[] tops) {
            left, tops = Loop("", yes, x) <body = b (int64 i, bool go, float[] p)
                => (bool more, float[] q, float[] top) {
                best = ArgMax<keepdims = 0>(p)  top = Gather(p, best)  lower = Less(p, top)
                q = Compress(p, lower)  count = Size(q)  more = Greater(count, zero) }> }"""
    )
    assert_right_on_each(model, [{"x": random(9)}, {"x": np.round(random(9))}], "--max-extent", 9)


@pytest.mark.parametrize("after", ["y = Identity(last)", "both = Add(keys, values)  y = MatMul(both, w)"])
def test_two_caches_that_start_empty_grow_together(after):
    model = save_with_numbers(
        f"""(float[1, 16] x, int64 trips) => (float[] y) {{
            last, keys, values = Loop(trips, "", x, empty, empty) <body = b (
                    int64 i, bool go, float[] q, float[] k, float[] v)
                => (bool on, float[] r, float[] k2, float[] v2) {{
                on = Identity(go)  a = MatMul(q, w)  h = MatMul(a, w)  b = Tanh(h)
                k2 = Concat<axis = 0>(k, a)  v2 = Concat<axis = 0>(v, b)
                t = Transpose(k2)  s = MatMul(q, t)  p = Softmax(s)  r = MatMul(p, v2) }}>
            {after} }}""",
        empty=random(0, 16),
        w=random(16, 16) / 2,
    )
    assert_right_on_each(
        model, [{"x": random(1, 16), "trips": np.array(n)} for n in (5, 1, 8)], "--max-extent", 8
    )


def test_two_branches_on_one_condition_agree_in_their_extents():
    def choice(name):
        return f"""{name} = If(c) <then_branch = t () => (float[] p) {{ p = Concat<axis = 0>(x, x) }},
                                   else_branch = e () => (float[] q) {{ q = Exp(x) }}>"""

    model = save_model(f"(bool c, float[3] x) => (float[] y) {{ {choice('a')} {choice('b')} y = Add(a, b) }}")
    assert_right_on_each(model, [{"c": c, "x": random(3)} for c in (YES, NO)])


def test_only_the_iterations_that_run_count_toward_the_bound():
    session = build_and_load(swapping_model(), "--max-extent", 8)["Session"]()
    with pytest.raises(ValueError, match="--max-extent"):
        session.run(swapping_feed(9, 100))
    for feed in (swapping_feed(2**63 - 1, 3), swapping_feed(100, 7)):
        assert_close(session.run(feed), expected_outputs(feed))


def test_a_loop_collects_slices_by_its_counter():
    model = save_with_numbers(
        """(float[5] x, int64 trips) => (float[] y) {
            y = Loop(trips, yes) <body = b (int64 i, bool go) => (bool on, float[] s) {
                on = Identity(go)  a = Unsqueeze(i, first)  z = Add(a, one)  s = Slice(x, a, z) }> }"""
    )
    assert_right_on_each(model, [{"x": random(5), "trips": np.array(n)} for n in (3, 5)], "--max-extent", 20)


def test_bad_input_ends_a_loop_that_waits_for_its_data():
    model = save_with_numbers(
        """(int64[3] links) => (int64 y) {
            y = Loop(trips, yes, zero) <body = b (int64 i, bool go, int64 at) => (bool more, int64 next) {
                far = Gather(links, at)  wrong = Gather(links, far)
                next = Min(wrong, zero)  more = Equal(next, zero) }> }""",
        trips=2**31 - 2,
    )
    with pytest.raises(ValueError, match="an index is out of range"):
        build_and_load(model)["Session"]().run(np.int64([7, 0, 0]))


def test_an_inner_branchs_sizes_do_not_hold_in_its_sibling():
    model = save_model(
        """(bool a, bool b, float[n] x, float[n] y) => (float[] z) {
            z = If(a) <then_branch = outer () => (float[] u) {
                    u = If(b) <then_branch = fixed () => (float[] p) { r = Reshape(x, four)  p = Add(r, y) },
                               else_branch = free () => (float[] q) { q = Neg(y) }> },
                else_branch = other () => (float[] v) { v = Identity(y) }> }""",
        {"four": [4]},
    )
    feeds = [
        {"a": np.array(True), "b": np.array(n == 4), "x": random(n), "y": random(n, seed=1)}
        for n in (7, 2, 4)
    ]
    assert_right_on_each(model, feeds, "--dim", "n=1..8")


def test_a_loop_may_end_on_the_length_of_what_it_carries():
    model = save_model(
        """(bool c, float[1] x) => (float[] y) {
            y = Loop("", c, x) <body = b (int64 i, bool go, float[?] t) => (bool more, float[?] longer) {
                longer = Concat<axis = 0>(t, x)  size = Size(longer)  more = Less(size, five) }> }""",
        {"five": np.int64(5)},
    )
    assert_right_on_each(model, [{"c": np.array(True), "x": random(1)}], "--max-extent", 8)


@pytest.mark.parametrize(("count", "starts"), [(10, (1, -1)), (2**63 - 1, (1, 0.01))])
def test_a_counted_loop_may_break(count, starts):
    model = save_model(
        """(float x) => (float y) {
            y = Loop(count, "", x) <body = b (int64 i, bool go, float p) => (bool more, float q) {
                q = Add(p, p)  more = Less(q, limit) }> }""",
        {"count": np.int64(count), "limit": np.float32(5)},
    )
    assert_right_on_each(model, [{"x": np.array(x, np.float32)} for x in starts], "--max-extent", 16)


def test_a_loop_that_can_never_end_is_refused():
    model = save_model(
        """(float x) => (float y) {
            y = Loop("", "", x) <body = b (int64 i, bool go, float p) => (bool on, float q) {
                q = Add(p, p)  on = Identity(go) }> }"""
    )
    assert "it has no end" in refusal("build", model, "-o", "out")


def test_a_loops_counter_has_the_rank_that_its_body_declares():
    model = save_model(
        """(float[3, 4] x) => (float[] y) {
            y = Loop(three, yes) <body = b (int64[1] i, bool go) => (bool on, float[1, 4] s) {
                on = Identity(go)  row = Gather(x, i)  s = Softmax<axis = 0>(row) }> }""",
        {"three": np.int64(3), "yes": True},
    )
    assert_right_on_each(model, [{"x": random(3, 4)}])


@pytest.mark.parametrize(("start", "limit", "step", "length"), [(0.1, 1.1, 0.1, 11), (0.2, 0.8, 0.2, 3)])
def test_a_float_ranges_length_is_computed_in_float64(start, limit, step, length):
    """The lengths are those of ONNX's reference. In float32 they would be 10 and 4."""
    model = save_model(
        "(float a) => (float[] fixed, float[] found) { fixed = Range(s, e, d)  found = Range(a, e, d) }",
        {"s": np.float32(start), "e": np.float32(limit), "d": np.float32(step)},
    )
    found = build_and_load(model, "--max-extent", 16)["Session"]().run(np.array(start, np.float32))
    assert_close(found, [np.float32(start + step * np.arange(length))] * 2)
