"""Small TFLite models that between them have every operator. As a program, it writes them into a folder."""

import sys

import numpy as np

from tflite_models import RELU, RELU6, SAME, VALID, Net

ALL = ["float32", "int8", "uint8"]
CASES = []


def case(dtypes, steps=0):
    """`steps` is how far a quantised result may be from LiteRT's."""
    return lambda build: CASES.extend((build, dtype, steps) for dtype in dtypes) or build


def strides(y, x):
    return {"strideH": y, "strideW": x}


@case(ALL)
def convolutions(net):
    x = net.input(2, 11, 9, 12)
    yield net.add("CONV_2D", [x, *net.weights(x, (20, 3, 3, 12))], "Conv2D", padding=SAME, **strides(2, 1))
    yield net.add(
        "CONV_2D",
        [x, *net.weights(x, (9, 2, 3, 12))],
        "Conv2D",
        padding=VALID,
        dilationHFactor=2,
        fusedActivationFunction=RELU6,
        **strides(1, 2),
    )
    for multiplier in (1, 2):
        weights = net.weights(x, (1, 3, 3, 12 * multiplier), 3)
        yield net.add(
            "DEPTHWISE_CONV_2D",
            [x, *weights],
            "DepthwiseConv2D",
            depthMultiplier=multiplier,
            result={"scale": 0.004},
            **strides(multiplier, 1),
        )
    weights, bias = net.weights(x, (5, 3, 3, 12))
    for padding, size in [(SAME, [22, 18]), (VALID, [23, 19])]:
        yield net.add(
            "TRANSPOSE_CONV",
            [net.ints([2, *size, 5]), weights, x, bias],
            "TransposeConv",
            padding=padding,
            **strides(2, 2),
        )


@case(["int8", "uint8"])
def a_sum_that_takes_all_its_bits(net):
    x = net.input(2, 21, 19, 3)
    weights, bias = net.weights(x, (20, 1, 1, 3))
    biases = np.array([2**30, -(2**30), *range(18)], np.int32)
    net.model.buffers[net.graph.tensors[bias].buffer].data = biases.view(np.uint8)
    for scale in (0.002, 0.02):
        yield net.add("CONV_2D", [x, weights, bias], "Conv2D", result={"scale": scale}, **strides(1, 1))


@case(ALL)
def dense(net):
    x = net.input(3, 40, 33)
    yield net.add("FULLY_CONNECTED", [x, *net.weights(x, (50, 33))], "FullyConnected", keepNumDims=True)
    yield net.add(
        "FULLY_CONNECTED", [x, net.weights(x, (7, 66))[0], -1], "FullyConnected", fusedActivationFunction=RELU
    )


@case(["float32", "int8"])
def batch_matmuls(net):
    for adj_x, adj_y in [(False, False), (False, True), (True, False), (True, True)]:
        a, b = net.input(2, *(19, 24)[:: -1 if adj_x else 1]), net.input(2, *(24, 21)[:: -1 if adj_y else 1])
        yield net.add("BATCH_MATMUL", [a, b], "BatchMatMul", adjX=adj_x, adjY=adj_y, result={"scale": 0.3})


@case(ALL)
def pools_and_sums(net):
    x = net.input(2, 9, 8, 11)
    for code in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        yield net.add(code, [x], "Pool2D", x, filterHeight=3, filterWidth=2, **strides(2, 1))
        yield net.add(
            code,
            [x],
            "Pool2D",
            x,
            filterHeight=9,
            filterWidth=8,
            padding=VALID,
            fusedActivationFunction=RELU,
            **strides(1, 1),
        )
    for axes in ([1, 2], [-1], [0, 2]):
        yield net.add(
            "MEAN", [x, net.ints(axes)], "Reducer", keepDims=len(axes) == 1, result={"scale": 0.005}
        )
        yield net.add("SUM", [x, net.ints(axes)], "Reducer", result={"scale": 0.2})
    for code in ("REDUCE_MAX", "REDUCE_MIN"):
        yield net.add(code, [x, net.ints([1])], "Reducer", x)
    for code, kind in [("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")]:
        yield net.add(code, [x, net.ints(3)], kind, outputType=2, result={"dtype": "int32"})


@case(ALL)
def arithmetic(net):
    x, y = net.input(1, 20, 20, 9), net.input(1, 20, 20, 9, scale=0.05)
    for other in (y, net.constant(9)):
        yield net.add("ADD", [x, other], "Add", fusedActivationFunction=RELU, result={"scale": 0.04})
        yield net.add("SUB", [x, other], "Sub")
        yield net.add("MUL", [x, other], "Mul")
    for code in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"):
        yield net.add(code, [y])
    yield net.add("LEAKY_RELU", [x], "LeakyRelu", alpha=0.2)
    yield net.add("PRELU", [x, net.constant(1, 1, 9)])
    low = -128 * (net.dtype == "int8") if net.dtype != "float32" else None
    yield net.add("LOGISTIC", [y], result={"scale": 1 / 256, "zero": low})
    yield net.add("TANH", [y], result={"scale": 1 / 128, "zero": None if low is None else low + 128})
    for code in ("MAXIMUM", "MINIMUM"):
        yield net.add(code, [x, net.add("RELU", [y], like=x)], like=x)


@case(["int8", "uint8"])
def round_scales(net):
    """Their ratios meet ties, or just miss them."""
    zero = 128 * (net.dtype == "uint8")
    x, y = (net.input(1, 40, 40, 4, scale=scale, zero=zero) for scale in (0.25, 0.1))
    for scale in (0.1, 0.2, 0.4, 0.5):
        result = {"scale": scale, "zero": zero}
        yield from (net.add(code, [x], result=result) for code in ("RELU", "QUANTIZE"))
        yield net.add("QUANTIZE", [net.add("DEQUANTIZE", [x], result={"dtype": "float32"})], result=result)
        yield net.add("LEAKY_RELU", [x], "LeakyRelu", alpha=0.2, result=result)
        yield net.add("PRELU", [x, y], result=result)
        yield from (net.add(code.upper(), [x, y], code, result=result) for code in ("Add", "Sub", "Mul"))
        yield net.add("MEAN", [x, net.ints([3])], "Reducer", result=result)
        weights = net.tensor([9, 1, 1, 4], scale=0.1, zero=zero, data=zero + net.random.integers(-3, 4, 36))
        bias = net.tensor([9], "int32", 0.025, 0, np.zeros(9))
        yield net.add("CONV_2D", [x, weights, bias], "Conv2D", result=result, **strides(1, 1))
        matrix = net.tensor([9, 4], scale=0.1, zero=zero, data=zero + net.random.integers(-3, 4, 36))
        yield net.add("FULLY_CONNECTED", [x, matrix, bias], "FullyConnected", result=result)
        if net.dtype == "int8":
            yield net.add("BATCH_MATMUL", [x, matrix], "BatchMatMul", adjY=True, result=result)


@case(["int8", "uint8"])
def conversions(net):
    x = net.input(4, 300)
    for dtype in ("int8", "uint8"):
        yield net.add("QUANTIZE", [x], result={"dtype": dtype})
    real = net.add("DEQUANTIZE", [x], result={"dtype": "float32"})
    yield real
    yield net.add("QUANTIZE", [net.input(4, 300, dtype="float32")], result={"scale": 0.005})


@case(ALL)
def movements(net):
    x = net.input(2, 6, 4, 8)

    def add(code, *inputs, kind=None, **fields):
        return net.add(code, [x, *map(net.ints, inputs)], kind, x, **fields)

    yield add("RESHAPE", [3, -1, 2])
    yield add("RESHAPE", kind="Reshape", newShape=[-1])
    yield net.add("SQUEEZE", [add("EXPAND_DIMS", -2)], "Squeeze", x)
    yield add("TRANSPOSE", [3, 0, 2, 1])
    yield add("PAD", [[0, 0], [1, 2], [2, 0], [0, 3]])
    for mode in (0, 1):
        yield add("MIRROR_PAD", [[0, 0], [1, 2], [2, 0], [0, 3]], kind="MirrorPad", mode=mode)
    yield add("SLICE", [1, 2, 0, 3], [1, -1, 2, 4])
    yield add(
        "STRIDED_SLICE",
        [0, -2, 1, 7],
        [9, 0, 2, 0],
        [1, -1, 1, -3],
        kind="StridedSlice",
        endMask=8,
        shrinkAxisMask=4,
    )
    yield add(
        "STRIDED_SLICE", [0, 0, 1], [0, 0, 5], [1, 1, 2], kind="StridedSlice", ellipsisMask=1, newAxisMask=2
    )
    yield add("GATHER", [[3, 0], [1, 1]], kind="Gather", axis=2)
    yield add("GATHER_ND", [[1, 5], [0, 2]])
    yield add("TILE", [1, 2, 1, 3])
    yield add("BROADCAST_TO", [3, 2, 6, 4, 8])
    yield add("SPACE_TO_DEPTH", kind="SpaceToDepth", blockSize=2)
    yield add("DEPTH_TO_SPACE", kind="DepthToSpace", blockSize=2)
    spread = add("SPACE_TO_BATCH_ND", [2, 3], [[1, 1], [2, 0]])
    yield spread
    yield net.add("BATCH_TO_SPACE_ND", [spread, net.ints([2, 3]), net.ints([[0, 1], [1, 1]])], like=x)
    halves = net.add("SPLIT", [net.ints(3), x], "Split", x, 2, numSplits=2)
    yield net.add("PACK", halves[::-1], "Pack", x, valuesCount=2, axis=1)
    yield from add("SPLIT_V", [1, -1, 2], 1, kind="SplitV", count=3, numSplits=3)
    yield from add("UNPACK", kind="Unpack", count=2, num=2)
    yield net.add(
        "CONCATENATION", [x, halves[0]], "Concatenation", None if net.dtype == "uint8" else x, axis=-1
    )
    for corners, centres in [(False, False), (True, False), (False, True)]:
        yield add(
            "RESIZE_NEAREST_NEIGHBOR",
            [13, 3],
            kind="ResizeNearestNeighbor",
            alignCorners=corners,
            halfPixelCenters=centres,
        )
        if net.dtype != "uint8":
            yield add(
                "RESIZE_BILINEAR",
                [13, 3],
                kind="ResizeBilinear",
                alignCorners=corners,
                halfPixelCenters=centres,
            )


@case(ALL, steps=1)
def through_float(net):
    x = net.input(1, 5, 7, 30, scale=0.06)
    low = None if net.dtype == "float32" else -128 * (net.dtype == "int8")
    yield net.add("SOFTMAX", [x], "Softmax", beta=0.7, result={"scale": 1 / 256, "zero": low})
    yield net.add("LOG_SOFTMAX", [x], result={"scale": 1 / 16, "zero": None if low is None else low + 255})
    yield net.add(
        "L2_NORMALIZATION",
        [x],
        "L2Norm",
        result={"scale": 1 / 128, "zero": None if low is None else low + 128},
    )
    yield net.add("RESIZE_BILINEAR", [x, net.ints([9, 9])], "ResizeBilinear", x)
    yield net.add("GELU", [x], "Gelu", approximate=True)


@case(["float32"])
def functions(net):
    x, y = net.input(3, 1, 50), net.input(3, 1, 50)
    positive = net.add("EXP", [x])
    for code in ("ABS", "CEIL", "COS", "ELU", "FLOOR", "NEG", "ROUND", "SIN", "SQUARE"):
        yield net.add(code, [x])
    for code in ("LOG", "RSQRT", "SQRT"):
        yield net.add(code, [positive])
    yield from (
        net.add("POW", [positive, y]),
        net.add("SQUARED_DIFFERENCE", [x, y]),
        net.add("DIV", [y, positive], "Div"),
    )
    yield net.add("REDUCE_PROD", [positive, net.ints([0])], "Reducer")
    truth = {"dtype": "bool"}
    tests = [
        net.add(code, [x, y], result=truth)
        for code in ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL")
    ]
    yield from tests
    yield from (net.add(code, [tests[0], tests[5]], result=truth) for code in ("LOGICAL_AND", "LOGICAL_OR"))
    yield net.add("SELECT_V2", [net.add("LOGICAL_NOT", [tests[0]], result=truth), x, y])
    yield net.add("CAST", [tests[2]])
    yield net.add("PADV2", [x, net.ints([[1, 0], [0, 0], [2, 2]]), net.constant()])
    yield net.add(
        "FILL", [net.add("SHAPE", [x], "Shape", outType=2, result={"dtype": "int32"}), net.constant()]
    )
    yield net.add("COMPLEX_ABS", [net.add("RFFT2D", [x, net.ints([1, 64])], result={"dtype": "complex64"})])


if __name__ == "__main__":
    for build, dtype, _ in CASES:
        net = Net(dtype)
        net.save(list(build(net)), f"{sys.argv[1]}/{build.__name__}-{dtype}")
