"""The oracle: ONNX Runtime with its optimiser off, since that has faults of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from bench.tensors import Tensor, sample


@dataclass(frozen=True)
class Reference:
    inputs: dict[str, Tensor]
    outputs: list[Tensor]
    output_names: list[str]

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for name, tensor in self.inputs.items():
            np.save(folder / f"input_{name}.npy", tensor)
        for index, tensor in enumerate(self.outputs):
            np.save(folder / f"output_{index}.npy", tensor)


def _dtype(onnx_type: str) -> str:
    element = onnx_type.removeprefix("tensor(").removesuffix(")")
    return {"float": "float32", "double": "float64"}.get(element, element)


def open_oracle(model: Path) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def compute_reference(model: Path, dims: Mapping[str, int]) -> Reference:
    session = open_oracle(model)
    inputs = {
        value.name: sample(
            value.name, [dims.get(extent, extent) for extent in value.shape], _dtype(value.type)
        )
        for value in session.get_inputs()
    }
    return Reference(inputs, session.run(None, inputs), [value.name for value in session.get_outputs()])
