"""TFLite models, against LiteRT's reference kernels."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from bench.checkout import ROOT
from driver import assert_close, hone, refusal, run_library
from tflite_cases import CASES, strides
from tflite_models import RELU6, SAME, VALID, Net, run_reference


@pytest.mark.parametrize(("build", "dtype", "steps"), CASES)
def test_operators_agree_with_litert(build, dtype, steps):
    net = Net(dtype)
    hone("build", net.save(list(build(net))), "-o", "out")
    inputs = net.sample()
    wrong = []
    for output, found, wanted in zip(
        net.graph.outputs, run_library(inputs), run_reference(inputs), strict=True
    ):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            assert_close([found], [wanted])
        elif np.abs(found.astype(int) - wanted).max() > steps:
            wrong += [
                net.model.operatorCodes[it.opcodeIndex].builtinCode
                for it in net.graph.operators
                if output in it.outputs
            ]
    assert wrong == []


def test_inputs_of_different_stored_sizes_keep_them():
    net = Net("float32")
    hone("build", net.save([net.add("RELU", [net.input(size, 4)]) for size in (-1, -5)]), "-o", "out")
    assert [port["shape"] for port in json.loads(Path("out/model.json").read_text())["inputs"]] == [
        [1, 4],
        [5, 4],
    ]


def test_the_cases_and_the_docs_have_every_operator():
    names = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}
    used = set()
    for build, dtype, _ in CASES:
        list(build(net := Net(dtype)))
        used |= {names[code.builtinCode] for code in net.model.operatorCodes}
    listed = (ROOT / "docs/tflite.md").read_text().split("## Operators")[1].split("##")[0]
    assert sorted(used) == re.findall(r"`([A-Z]\w*)`", listed) == hone("operators", "--tflite")


def test_a_uint8_classifier_is_tuned_and_stays_exact():
    net = Net("uint8")
    x = net.add("QUANTIZE", [net.input(1, 224, 224, 3, dtype="float32")], result={"scale": 0.007})
    logits = net.add(
        "CONV_2D",
        [x, *net.weights(x, (8, 3, 3, 3))],
        "Conv2D",
        padding=SAME,
        result={"scale": 0.01},
        **strides(2, 2),
    )
    rows = net.add("RESHAPE", [logits, net.ints([-1, 8])], like=logits)
    shares = net.add("SOFTMAX", [rows], "Softmax", beta=1.0, result={"scale": 1 / 256, "zero": 0})
    hone(
        "tune",
        net.save([rows, net.add("DEQUANTIZE", [shares], result={"dtype": "float32"})]),
        "--trials",
        40,
        "-o",
        "out",
    )
    assert hone("db", "sql", "SELECT DISTINCT status FROM trial_log") == [{"status": "ok"}]
    inputs = net.sample()
    found, wanted = run_library(inputs), run_reference(inputs)
    np.testing.assert_array_equal(found[0], wanted[0])
    np.testing.assert_allclose(found[1], wanted[1], rtol=0, atol=1 / 256)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_dynamic_batch_is_bound_or_keeps_its_stored_size(dtype):
    net = Net(dtype)
    x = net.input(-1, 19, 19, 3)
    y = net.add(
        "CONV_2D",
        [x, *net.weights(x, (16, 3, 3, 3))],
        "Conv2D",
        padding=VALID,
        fusedActivationFunction=RELU6,
        **strides(1, 1),
    )
    whole = {"dtype": "int32"}
    shape = net.add("SHAPE", [y], "Shape", outType=2, result=whole)
    batch = net.add(
        "STRIDED_SLICE",
        [shape, *map(net.ints, ([0], [1], [1]))],
        "StridedSlice",
        shrinkAxisMask=1,
        result=whole,
    )
    flat = net.add("PACK", [batch, net.ints(-1)], "Pack", valuesCount=2, result=whole | {"shape": [2]})
    model = net.save([y, net.add("RESHAPE", [y, flat], like=y)])
    for flags, sizes in [
        ([], [1]),
        (["--dim", "batch=1..9"], [1, 2, 5, 9]),
        (["--shape", "t0=3x19x19x3"], [3]),
    ]:
        hone("build", model, "-o", "out", *flags)
        for inputs in map(net.sample, sizes):
            assert_close(run_library(inputs), run_reference(inputs))


def test_a_fixed_inputs_shape_leaves_the_batch_its_stored_size():
    net = Net("float32")
    model = net.save([net.add("ADD", [net.input(-1, 4), net.input(1, 4)], "Add")])
    hone("build", model, "-o", "out", "--shape", "t1=1x4")
    assert_close(run_library(inputs := net.sample()), run_reference(inputs))


def test_a_library_states_its_ports_scales():
    net = Net("int8")
    hone("build", net.save([net.add("RELU", [net.input(4, scale=0.25, zero=-3)])]), "-o", "out")
    port = json.loads(Path("out/model.json").read_text())["inputs"][0]
    assert (port["dtype"], port["scale"], port["zero_point"]) == ("int8", 0.25, -3)
    assert "#define MODEL_ZERO_POINT_OF_INPUT_T0 (-3)" in Path("out/model.h").read_text()


def test_bad_files_are_refused_with_the_cause():
    for scale in (0, -0.5, np.nan):
        net = Net("int8")
        message = refusal("tasks", net.save([net.add("RELU", [net.input(4, scale=scale, zero=0)])]))
        assert "tensor 't0': a scale must be finite and above zero" in message

    net = Net("float32")
    outputs = [net.add(code, [net.input(4)]) for code in ("CUSTOM", "SVDF")]
    net.model.operatorCodes[0].customCode = "TFLite_Detection_PostProcess"
    message = refusal("tasks", net.save(outputs))
    assert "the custom operator TFLite_Detection_PostProcess" in message
    assert "SVDF" in message

    whole = Path("model.tflite").read_bytes()
    for length in (8, len(whole) // 2, len(whole) - 9):
        Path("cut.tflite").write_bytes(whole[:length])
        assert "truncated or damaged" in refusal("tasks", "cut.tflite")
