"""TFLite operators on dynamic extents, against LiteRT's reference kernels."""

import runpy

import numpy as np
import pytest

from driver import assert_close, hone, refusal, run_library
from tflite_models import Net, run_reference

WHOLE = {"dtype": "int32"}


def assert_right_at(net, sizes):
    with runpy.run_path("out/model.py")["Session"]() as session:
        for inputs in map(net.sample, sizes):
            assert_close(session.run(inputs), run_reference(inputs))


def test_a_squeeze_without_axes_needs_one_rank_at_every_size():
    net = Net("float32")
    model = net.save([net.add("SQUEEZE", [net.input(-1, 3, 1)], "Squeeze")])
    assert "its rank would depend on a dynamic dimension" in refusal("tasks", model, "--dim", "batch=1..4")
    for dim, size in [("1", 1), ("2..4", 2)]:
        hone("build", model, "--dim", f"batch={dim}", "-o", "out")
        inputs = net.sample(size)
        assert_close(run_library(inputs), run_reference(inputs))


def test_a_reshape_and_a_split_infer_an_extent_beside_a_sum():
    net = Net("float32")
    x = net.add("PAD", [net.input(-2, 6), net.ints([[1, 0], [0, 0]])])
    shape = net.add("SHAPE", [x], "Shape", outType=2, result=WHOLE)
    rows = net.add("SLICE", [shape, net.ints([0]), net.ints([1])], result=WHOLE)
    wanted = net.add(
        "CONCATENATION", [rows, net.ints([-1, 2])], "Concatenation", result=WHOLE | {"shape": [3]}
    )
    parts = net.add("SPLIT_V", [x, net.ints([-1, 1]), net.ints(0)], "SplitV", count=2, numSplits=2)
    hone("build", net.save([net.add("RESHAPE", [x, wanted]), *parts]), "--dim", "batch=1..5", "-o", "out")
    assert_right_at(net, [1, 2, 5])


def test_a_shape_keeps_the_effect_of_a_cast():
    net = Net("float32")
    shape = net.add("SHAPE", [net.input(-2)], "Shape", outType=2, result=WHOLE)
    short = net.add("CAST", [shape], result={"dtype": "int16"})
    model = net.save([net.add("FILL", [net.add("CAST", [short], result=WHOLE), net.constant()])])
    assert "does not fit in int16" in refusal("tasks", model, "--dim", "batch=1..70000")


@pytest.mark.parametrize("dim", ["1..8", "3"])
def test_an_output_may_be_declared_at_another_batch(dim):
    def declared_as(shape):
        net = Net("float32")
        return net, net.save([net.add("RELU", [net.input(-1, 4)], result={"shape": shape})])

    net, model = declared_as([1, 4])
    hone("build", model, "--dim", f"batch={dim}", "-o", "out")
    assert_right_at(net, [3])
    assert "declared with the shape [1, 8]" in refusal(
        "tasks", declared_as([1, 8])[1], "--dim", f"batch={dim}"
    )


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(("corners", "centres"), [(False, False), (True, False), (False, True)])
def test_a_dynamic_image_is_resized(dtype, corners, centres):
    net = Net(dtype)
    x = net.input(1, -9, -9, 2)
    shape = net.add("SHAPE", [x], "Shape", outType=2, result=WHOLE)
    sides = net.add("SLICE", [shape, net.ints([1]), net.ints([2])], result=WHOLE)
    scaled = net.add("MUL", [sides, net.ints([1, 3])], "Mul", result=WHOLE | {"shape": [2]})
    outputs = [
        net.add(code, [x, size], kind, x, alignCorners=corners, halfPixelCenters=centres)
        for code, kind in [
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        ]
        for size in (net.ints([14, 23]), scaled)
    ]
    hone("build", net.save(outputs), "--dim", "t0_1=1..64", "--dim", "t0_2=1..64", "-o", "out")
    assert_right_at(net, range(1, 65))


def test_bilinear_resizing_spans_the_range_of_floats():
    net = Net("float32")
    y = net.add("RESIZE_BILINEAR", [net.input(1, 1, 2, 1), net.ints([1, 4])], "ResizeBilinear")
    hone("build", net.save([y]), "-o", "out")
    inputs = {"t0": np.float32([-3e38, 3e38]).reshape(1, 1, 2, 1)}
    np.testing.assert_array_equal(run_library(inputs)[0].ravel(), np.float32([-3e38, 0, 3e38, 3e38]))
