"""What a TFLite file says beside its arithmetic: signatures, options, and the tags of old converters."""

import json
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from driver import assert_close, hone, refusal, run_library
from tflite_cases import strides
from tflite_models import RELU, Net, make, run_reference

WHOLE = {"dtype": "int32"}


def signature(key, graph, inputs, outputs):
    def aliases(names):
        return [make("TensorMap", name=name, tensorIndex=number) for name, number in names.items()]

    return make(
        "SignatureDef",
        signatureKey=key,
        subgraphIndex=graph,
        inputs=aliases(inputs),
        outputs=aliases(outputs),
    )


def save_two_graphs(keys):
    """The second graph subtracts, and gives its result under two names."""
    net, other = Net("float32"), Net("float32")
    other.graph.outputs = [other.add("NEG", [other.input(4)])]
    other.graph.operators[0].opcodeIndex = 1
    a, b = net.input(4), net.input(4)
    y = net.add("SUB", [a, b], "Sub")
    net.model.operatorCodes += other.model.operatorCodes
    net.model.subgraphs.insert(0, other.graph)
    both = [
        signature(keys[0], 0, {"x": 0}, {"negative": 1}),
        signature(keys[1], 1, {"cost": b, "price": a}, {"gain": y, "profit": y}),
    ]
    net.model.signatureDefs = [it for it in both if it.signatureKey]
    return net.save([y])


@pytest.mark.parametrize("keys", [("", "only"), ("init", "serving_default")])
def test_a_signature_gives_the_graph_and_the_names(keys):
    model = save_two_graphs(keys)
    hone("build", model, "-o", "out")
    manifest = json.loads(Path("out/model.json").read_text())
    names = [port["name"] for port in manifest["inputs"] + manifest["outputs"]]
    assert names == ["price", "cost", "gain", "profit"]
    inputs = {"cost": np.float32([1, 2, 3, 4]), "price": np.float32([9, 9, 9, 9])}
    wanted = Interpreter(model).get_signature_runner(keys[1])(**inputs)
    assert_close(run_library(inputs), [wanted["gain"], wanted["profit"]])


def test_among_signatures_with_no_default_a_flag_chooses():
    model = save_two_graphs(("encode", "decode"))
    for flags in ([], ["--signature", "other"]):
        assert "encode and decode with --signature" in refusal("tasks", model, *flags)
    x = np.float32([1, 2, 3, 4])
    hone("tune", model, "--signature", "decode", "--trials", 1, "-o", "out")
    assert_close(run_library({"price": 3 * x, "cost": x}), [2 * x, 2 * x])
    hone("build", model, "--signature", "encode", "-o", "out")
    assert_close(run_library({"x": x}), [-x])


@pytest.mark.parametrize("tag", ["int8", "uint8"])
def test_a_hybrid_layers_weights_are_signed_whatever_their_tag(tag):
    net = Net("float32")
    x = net.input(1, 5, 5, 16)
    steps = net.values((6, 1, 1, 16), "int8").clip(-127)
    kernels, matrix = (
        net.tensor(it.shape, tag, scale=0.01, zero=0, data=it.view(tag)) for it in (steps, steps[:, 0, 0])
    )
    bias = net.tensor([6], data=np.zeros(6))
    outputs = [
        net.add("CONV_2D", [x, kernels, bias], "Conv2D", **strides(1, 1)),
        net.add("FULLY_CONNECTED", [x, matrix, bias], "FullyConnected", keepNumDims=True),
    ]
    hone("build", net.save(outputs), "-o", "out")
    inputs = net.sample()
    exact = inputs["t0"] @ (steps[:, 0, 0].T * np.float32(0.01))
    assert_close(run_library(inputs), [exact, exact])
    # LiteRT also rounds the data to 8 bits.
    np.testing.assert_allclose(run_reference(inputs), [exact, exact], atol=0.03)


@pytest.mark.parametrize(
    ("code", "dtype"), [("GATHER", "int16"), ("GATHER", "int64"), ("GATHER_ND", "int32")]
)
def test_a_negative_index_fails_the_run(code, dtype):
    net = Net("float32")
    model = net.save([net.add(code, [net.input(5, 3), net.input(2, 1, dtype=dtype)])])
    hone("tune", model, "--trials", 2, "-o", "out")
    inputs = net.sample() | {"t1": np.array([[4], [0]], dtype)}
    assert_close(run_library(inputs), run_reference(inputs))
    np.save("input_1.npy", np.array([[4], [-1]], dtype))
    flags = ["--input", "t0=input_0.npy", "--input", "t1=input_1.npy", "--output-dir", "results"]
    assert "bad input" in refusal("run", "out", *flags)


def test_the_place_of_an_extreme_is_a_nans():
    net = Net("float32")
    x = net.input(4)
    outputs = [net.add(code, [x, net.ints(0)], result=WHOLE) for code in ("ARG_MAX", "ARG_MIN")]
    hone("build", net.save(outputs), "-o", "out")
    assert run_library({"t0": np.float32([0, np.nan, 5, -5])}) == [1, 1]


def bytes_of(net, shape, dtype, zero):
    return net.tensor(shape, dtype, zero=zero, data=np.ones(shape))


FAULTS = {
    "only complex numbers": lambda net, x: net.add("COMPLEX_ABS", [x]),
    "3 inputs, and takes at most 2": lambda net, x: net.add("ADD", [x, x, x], "Add"),
    "options of another operator": lambda net, x: net.add("ADD", [x, x], "Mul", fusedActivationFunction=RELU),
    "or of a later version": lambda net, x: net.add("RELU", [x], "Cumsum", reverse=True),
    "fused activation": lambda net, x: net.add(
        "L2_NORMALIZATION", [x], "L2Norm", fusedActivationFunction=RELU
    ),
    "neither SAME nor VALID": lambda net, x: net.add(
        "MAX_POOL_2D", [x], "Pool2D", padding=2, filterHeight=1, filterWidth=1, **strides(1, 1)
    ),
    "neither REFLECT": lambda net, x: net.add("MIRROR_PAD", [x, net.ints([[0, 0]] * 4)], "MirrorPad", mode=2),
    "both align_corners": lambda net, x: net.add(
        "RESIZE_BILINEAR", [x, net.ints([3, 3])], "ResizeBilinear", alignCorners=True, halfPixelCenters=True
    ),
    "give it 4 outputs": lambda net, x: net.add("SPLIT", [net.ints(3), x], "Split", count=2, numSplits=4)[0],
    "give it 3 inputs": lambda net, x: net.add("PACK", [x, x], "Pack", valuesCount=3),
    "ask for int64": lambda net, x: net.add(
        "ARG_MAX", [x, net.ints(3)], "ArgMax", outputType=4, result=WHOLE
    ),
    "index -1 is negative": lambda net, x: net.add("GATHER", [x, net.ints([-1])], "Gather", axis=1),
    "the zero point 0": lambda net, x: net.add("FULLY_CONNECTED", [x, bytes_of(net, [3, 4], "uint8", 128)]),
    "must be int8": lambda net, x: net.add(
        "DEPTHWISE_CONV_2D", [x, bytes_of(net, [1, 1, 1, 4], "uint8", 0)], "DepthwiseConv2D", **strides(1, 1)
    ),
    "16-bit inputs": lambda net, _: net.add(
        "CONCATENATION",
        [net.input(2, dtype="int16", zero=0)],
        result={"dtype": "int16", "scale": 1, "zero": 0},
    ),
    "declared with the shape [1, 16]": lambda net, x: net.add("RELU", [x], result={"shape": [1, 16]}),
}


@pytest.mark.parametrize("words", FAULTS)
def test_what_would_be_ignored_is_refused(words):
    net = Net("float32")
    assert words in refusal("tasks", net.save([FAULTS[words](net, net.input(1, 2, 2, 4))]))


def test_an_option_of_a_later_format_is_refused():
    class LaterOptions(schema.SoftmaxOptionsT):
        def Pack(self, builder):  # noqa: N802
            builder.StartObject(2)
            builder.PrependInt32Slot(1, 7, 0)
            return builder.EndObject()

    net = Net("float32")
    y = net.add("SOFTMAX", [net.input(4)], "Softmax")
    net.graph.operators[0].builtinOptions = LaterOptions()
    assert "field 2 of its options" in refusal("tasks", net.save([y]))
