"""Slices and transposes that rewrites, packing and fusion must see through, or leave alone."""

import numpy as np

from driver import assert_right, assert_right_on_each, hone, random, save_model, sql


def test_weights_that_are_sliced_at_a_dynamic_start_are_not_packed():
    model = save_model(
        """(float[n, 2] x, float[n, 16, 4, 4] image) => (float[n, 16] y, float[] z) {
            start = Shape<end = 1>(x)  stop = Add(start, two)  rows = Slice(w, start, stop)
            y = MatMul(x, rows)
            last = Add(start, sixteen)  taps = Slice(filters, start, last)  z = Conv<group = 16>(image, taps)
        }""",
        {"w": random(6, 16), "filters": random(20, 1, 3, 3), "two": [2], "sixteen": [16]},
    )
    feeds = [{"x": random(n, 2), "image": random(n, 16, 4, 4)} for n in (1, 3, 4)]
    assert_right_on_each(model, feeds, "--dim", "n=1..4")


def test_a_query_may_be_a_rotated_concat():
    model = save_model(
        """(float[1, 2, 2, 4] a, float[1, 2, 2, 4] b, float[1, 2, 16] k, float[1, 2, 16] v, int32[1] last,
            int32 total) => (float[1, 2, 16] y) {
            c = Concat<axis = 3>(a, b)  s = Neg(c)
            high = Slice(s, half, whole, axis)  low = Slice(s, zero, half, axis)
            r = Concat<axis = 3>(high, low)  q = Reshape(r, shape)
            y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>(
                q, k, v, "", "", last, total) }""",
        {"zero": [0], "half": [4], "whole": [8], "axis": [3], "shape": [1, 2, 16]},
    )
    hone("build", model, "-o", "out")
    feed = {"a": random(1, 2, 2, 4), "b": random(1, 2, 2, 4, seed=1)}
    feed |= {"k": random(1, 2, 16), "v": random(1, 2, 16, seed=1)}
    assert_right(feed | {"last": np.array([1], np.int32), "total": np.array(2, np.int32)})


def test_an_image_that_lies_by_columns_gets_no_wrong_fusion():
    model = save_model(
        """(float[1, 32, 32, 32] x, float[1, 32, 32, 32] z) => (float[1, 32, 32, 32] y) {
            t = Transpose<perm = [0, 3, 2, 1]>(x)  s = Add(t, z)
            y = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(s) }"""
    )
    hone("tune", model, "--trials", 12)
    assert sql("SELECT DISTINCT status FROM trial_log") == [("ok",)]


def test_sixteen_axes_may_be_swapped_in_pairs():
    shape, order = [2] * 16, [axis ^ 1 for axis in range(16)]
    model = save_model(f"(float{shape} x) => (float[] y) {{ y = Transpose<perm = {order}>(x) }}")
    assert_right_on_each(model, [{"x": random(*shape)}])
