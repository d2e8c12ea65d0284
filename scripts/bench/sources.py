"""The ways in which a benchmark model's ONNX file comes to be."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.errors import BenchError
from bench.packages import install


class Source(Protocol):
    def write(self, path: Path) -> None:
        """Writes the model to `path`, and any external weights beside it."""


@dataclass(frozen=True)
class HubFile:
    """A file as it is published on Hugging Face."""

    repository: str
    file: str

    def write(self, path: Path) -> None:
        from huggingface_hub import hf_hub_download

        try:
            downloaded = hf_hub_download(self.repository, self.file)
        except OSError as error:
            raise BenchError(f"cannot download {self.file} of {self.repository}: {error}") from error
        shutil.copyfile(downloaded, path)


@dataclass(frozen=True)
class Timm:
    """An image classifier of timm, by its `architecture.weights` name."""

    name: str
    batch: int = 1
    side: int = 224


@dataclass(frozen=True)
class TextEncoder:
    """A BERT-like model of transformers, exported with its batch and sequence length symbolic."""

    repository: str


@dataclass(frozen=True)
class Transformer:
    """Any other model of transformers, with one input of a fixed shape. `part` picks a submodule."""

    repository: str
    input: str
    shape: tuple[int, ...]
    part: str = ""


@dataclass(frozen=True)
class Seeded:
    """A function of bench.networks or of torchvision.models, with seeded random weights."""

    name: str
    shape: tuple[int, ...] = (1, 3, 224, 224)


TorchNetwork = Timm | TextEncoder | Transformer | Seeded


@dataclass(frozen=True)
class TorchExport:
    """A network as one of PyTorch's two exporters writes it."""

    network: TorchNetwork
    dynamo: bool

    def write(self, path: Path) -> None:
        # PyTorch is gigabytes, so it is installed only for the models that need it.
        install("export")
        from bench.torch_export import export

        export(self.network, path, dynamo=self.dynamo)


def _save(graph: onnx.GraphProto, path: Path) -> None:
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


@dataclass(frozen=True)
class Matmul:
    """One product of two inputs, written so that ONNX Runtime runs it as one GEMM with no transpose."""

    extents: tuple[int, ...]
    layout: str

    def write(self, path: Path) -> None:
        *batch, m, n, k = self.extents
        transposed = {"a": self.layout[0] == "T", "b": self.layout[1] == "T"}
        shapes = {
            "a": (k, m) if transposed["a"] else (m, k),
            "b": (n, k) if transposed["b"] else (k, n),
            "c": (m, n),
        }
        a, b, c = (helper.make_tensor_value_info(x, TensorProto.FLOAT, [*batch, *shapes[x]]) for x in "abc")
        if batch:
            # Gemm has no batch, but ONNX Runtime fuses these transposes into its MatMul.
            rank = len(batch) + 2
            swap = [*range(rank - 2), rank - 1, rank - 2]
            nodes = [helper.make_node("Transpose", [x], [f"{x}_t"], perm=swap) for x in "ab" if transposed[x]]
            nodes.append(helper.make_node("MatMul", [f"{x}_t" if transposed[x] else x for x in "ab"], ["c"]))
        else:
            trans_a, trans_b = map(int, transposed.values())
            nodes = [helper.make_node("Gemm", ["a", "b"], ["c"], transA=trans_a, transB=trans_b)]
        _save(helper.make_graph(nodes, path.stem, [a, b], [c]), path)


@dataclass(frozen=True)
class Layer:
    """A dense layer, or a convolution that keeps the image's size, with seeded weights, a bias and a ReLU."""

    data: tuple[int, ...]
    weights: tuple[int, ...]  # Output channels first.

    def write(self, path: Path) -> None:
        random = np.random.default_rng(0)
        weights = random.standard_normal(self.weights) / math.sqrt(math.prod(self.weights[1:]))
        constants = {"w": weights, "b": random.standard_normal(self.weights[0])}
        if len(self.data) == 2:
            layer = helper.make_node("Gemm", ["x", "w", "b"], ["sum"], transB=1)
        else:
            groups, pads = self.data[1] // self.weights[1], [self.weights[2] // 2] * 4
            layer = helper.make_node("Conv", ["x", "w", "b"], ["sum"], group=groups, pads=pads)
        result = (self.data[0], self.weights[0], *self.data[2:])
        graph = helper.make_graph(
            [layer, helper.make_node("Relu", ["sum"], ["y"])],
            path.stem,
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.data)],
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, result)],
            [numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()],
        )
        _save(graph, path)
