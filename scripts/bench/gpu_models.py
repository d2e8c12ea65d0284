"""The tasks and the small networks that scripts/gpu-check packs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnx.parser


@dataclass(frozen=True)
class Model:
    name: str
    graph: str  # In ONNX's own syntax, from its inputs on.
    weights: dict[str, Any] = field(default_factory=dict)
    precision: str = "fp32"
    peer: dict[str, Any] | None = None  # What gpu_box/peers.py times beside it.

    def proto(self) -> onnx.ModelProto:
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> g {self.graph}')
        for name, value in self.weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return model


def random(*shape: int) -> Any:
    """Scaled so that a sum over all axes but the first stays near 1."""
    values = np.random.default_rng(shape).normal(size=shape) / np.sqrt(np.prod(shape[1:]))
    return values.astype(np.float32)


def _matmul(m: int, k: int, n: int, precision: str, turned: bool = False) -> Model:
    """With "float16" its tensors are that, and with "fp16" they are float32 and hone converts them."""
    right = f"{n}, {k}" if turned else f"{k}, {n}"
    kind = "float16" if precision == "float16" else "float"
    ports = f"({kind}[{m}, {k}] a, {kind}[{right}] b) => ({kind}[{m}, {n}] c)"
    graph = f"{ports} {{ c = Gemm<transB = {int(turned)}>(a, b) }}"
    peer = {"kind": "matmul", "m": m, "k": k, "n": n, "turned": turned, "halves": kind == "float16"}
    name = f"matmul {m}x{k}x{n} {'NT' if turned else 'NN'} {precision}"
    return Model(name, graph, {}, "fp16" if kind == "float16" else precision, peer)


def _conv(channels: int, side: int, kernel: int, groups: int, precision: str) -> Model:
    """The transpose makes its data channels-last, as it is inside a network."""
    pad = kernel // 2
    graph = f"""(float[8, {side}, {side}, {channels}] x) => (float[8, {side}, {side}, {channels}] y) {{
        a = Transpose<perm = [0, 3, 1, 2]>(x)
        b = Conv<group = {groups}, pads = [{pad}, {pad}, {pad}, {pad}]>(a, w)
        y = Transpose<perm = [0, 2, 3, 1]>(b)
    }}"""
    weights = {"w": random(channels, channels // groups, kernel, kernel)}
    peer = {"kind": "conv", "data": [8, channels, side, side], "kernel": kernel, "groups": groups}
    name = f"{'depthwise' if groups > 1 else 'conv'} {kernel}x{kernel} 8x{channels}x{side}x{side} {precision}"
    return Model(name, graph, weights, precision, peer)


def _unary(kind: str, operation: str, side: int, weights: dict[str, Any]) -> Model:
    graph = f"(float[{side}, {side}] x) => (float[rows, columns] y) {{ y = {operation} }}"
    return Model(f"{kind} {side}x{side}", graph, weights, peer={"kind": kind, "side": side})


def tasks(small: bool, has_tf32: bool) -> list[Model]:
    large, tokens, width, channels, side = (64, 16, 32, 8, 6) if small else (4096, 128, 768, 128, 28)
    integers = Model(
        f"matmul {large}x{width}x{width} int8",
        f"(uint8[{large}, {width}] a) => (int32[{large}, {width}] c) {{ c = MatMulInteger(a, w) }}",
        {"w": np.random.default_rng(0).integers(-127, 127, (width, width), np.int8)},
    )
    return [
        *(
            _matmul(large, large, large, precision)
            for precision in ["fp32", "float16", "fp16"] + ["tf32"] * has_tf32
        ),
        _matmul(tokens, width, 4 * width, "fp32", turned=True),
        integers,
        _conv(channels, side, 3, 1, "fp32"),
        _conv(channels, side, 3, 1, "fp16"),
        _conv(channels, 2 * side, 3, channels, "fp32"),
        _unary("softmax", "Softmax(x)", large, {}),
        _unary("norm", "LayerNormalization(x, w, w)", large, {"w": random(large)}),
        _unary("transpose", "Transpose(x)", large, {}),
        _unary("pad", "Pad(x, w)", large, {"w": [1, 1, 1, 1]}),
    ]


def networks(small: bool) -> list[Model]:
    side, tokens, width = (8, 8, 16) if small else (64, 64, 128)
    classifier = f"""(float[1, 3, {side}, {side}] x) => (float[1, 100] y) {{
        a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, stem)
        b = Relu(a)
        c = Conv<group = 32, pads = [1, 1, 1, 1]>(b, depthwise)
        d = Conv<pads = [1, 1, 1, 1]>(c, full)
        e = Add(d, b)
        f = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(e)
        g = GlobalAveragePool(f)
        h = Flatten(g)
        y = Gemm<transB = 1>(h, dense)
    }}"""
    filters = {
        "stem": random(32, 3, 3, 3),
        "depthwise": random(32, 1, 3, 3),
        "full": random(32, 32, 3, 3),
        "dense": random(100, 32),
    }
    rows = f"float[1, 2, {tokens}, {width}]"
    attention = f"""({rows} x) => ({rows} y) {{
        q = MatMul(x, w)
        k = Transpose<perm = [0, 1, 3, 2]>(x)
        products = MatMul(q, k)
        s = Mul(products, tenth)
        p = Softmax(s)
        a = MatMul(p, x)
        b = Add(a, x)
        y = LayerNormalization(b, scale, scale)
    }}"""
    matrices = {"w": random(width, width), "scale": random(width), "tenth": np.float32(0.1)}
    return [
        Model(f"{name}_{precision}", graph, weights, precision)
        for name, graph, weights in (("classifier", classifier, filters), ("attention", attention, matrices))
        for precision in ("fp32", "fp16")
    ]
