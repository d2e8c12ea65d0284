"""The tuned models in PyTorch, with random weights. As in their ONNX files, batch norms are folded away."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def _resnet50(torch: Any, tensor: Callable[..., Any]) -> Callable[[], Any]:
    functional = torch.nn.functional

    def conv(inputs: int, outputs: int, side: int, stride: int = 1) -> Callable[[Any], Any]:
        weights, bias = tensor(outputs, inputs, side, side) / (side * inputs**0.5), tensor(outputs)
        return lambda x: functional.conv2d(x, weights, bias, stride, side // 2)

    def bottleneck(inputs: int, width: int, stride: int) -> Callable[[Any], Any]:
        a, b, c = conv(inputs, width, 1), conv(width, width, 3, stride), conv(width, 4 * width, 1)
        skip = conv(inputs, 4 * width, 1, stride) if inputs != 4 * width else lambda x: x
        return lambda x: c(b(a(x).relu_()).relu_()).add_(skip(x)).relu_()

    image, stem, dense = tensor(1, 3, 224, 224), conv(3, 64, 7, 2), tensor(1000, 2048) / 2048
    blocks, channels = [], 64
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for number in range(count):
            blocks.append(bottleneck(channels, width, 2 if number == 0 and width > 64 else 1))
            channels = 4 * width

    def run() -> Any:
        x = functional.max_pool2d(stem(image).relu_(), 3, 2, 1)
        for block in blocks:
            x = block(x)
        return functional.linear(x.mean((2, 3)), dense)

    return run


def _minilm(torch: Any, tensor: Callable[..., Any]) -> Callable[[], Any]:
    functional = torch.nn.functional
    tokens, width, heads = 128, 384, 12
    table, places, scale = tensor(30522, width), tensor(1, tokens, width), tensor(width)
    words, mask = torch.arange(tokens, device=table.device)[None], tensor(tokens)[None, None, None] * 0
    sizes = ((3 * width, width), (width, width), (4 * width, width), (width, 4 * width))
    layers = [[(tensor(n, k) / k**0.5, tensor(n)) for n, k in sizes] for _ in range(6)]

    def run() -> Any:
        x = functional.layer_norm(functional.embedding(words, table) + places, [width], scale, scale)
        for together, out, up, down in layers:
            q, k, v = functional.linear(x, *together).view(1, tokens, 3, heads, -1).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)
            x = functional.layer_norm(functional.linear(mixed, *out) + x, [width], scale, scale)
            hidden = functional.gelu(functional.linear(x, *up))
            x = functional.layer_norm(functional.linear(hidden, *down) + x, [width], scale, scale)
        return x

    return run


# Each takes the module, and a function that makes a tensor of a shape. It gives one run.
MODELS = {"minilm": _minilm, "resnet50": _resnet50}
