"""Sample inputs for the benchmark's networks, and those networks as ONNX Runtime quantises them."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from bench.catalog import Model
from bench.tensors import Tensor

Inputs = dict[str, Tensor]


class Feed:
    """Calibration samples, as ONNX Runtime's quantiser reads them."""

    def __init__(self, samples: Sequence[Inputs]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> Inputs | None:
        return next(self._samples, None)


def _image(random: np.random.Generator) -> Tensor:
    """Noise with a photograph's spectrum: it falls with frequency, and is much the same in each colour."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(224), np.fft.fftfreq(224))) + 1 / 224
    noise = random.normal(size=(1, 1, 224, 224)) + 0.3 * random.normal(size=(1, 3, 224, 224))
    image = np.fft.ifft2(np.fft.fft2(noise) / frequency).real
    return np.asarray((image / image.std()).clip(-2.1, 2.6), np.float32)


def samples_for(model: Model, folder: Path, count: int, seed: int) -> list[Inputs]:
    random = np.random.default_rng(seed)
    names = [port.name for port in onnx.load(model.path(folder), load_external_data=False).graph.input]

    def sample(name: str) -> Tensor:
        if not model.dims:
            return _image(random)
        shape = tuple(model.dims.values())
        return (
            random.integers(1000, 30000, shape)
            if name == "input_ids"
            else np.full(shape, int("mask" in name))
        )

    return [{name: sample(name) for name in names} for _ in range(count)]


def quantize_with_ort(source: Path, target: Path, form: str, samples: Sequence[Inputs]) -> Path:
    """`form` is QDQ, QOperator or dynamic. Activations are uint8, and weights int8."""
    if target.exists():
        return target
    logging.disable(logging.WARNING)
    model = onnx.load(source)
    del model.graph.value_info[:]
    draft = target.with_suffix(".draft.onnx")
    if form == "dynamic":
        quantization.quantize_dynamic(model, draft)
    else:
        # Its operator form fails on ResNet-50's dead channels if each has its own scale.
        quantization.quantize_static(
            model,
            draft,
            Feed(samples),
            quantization.QuantFormat[form],
            per_channel=form == "QDQ" and model.opset_import[0].version >= 13,
            activation_type=quantization.QuantType.QUInt8,
        )
    return draft.replace(target)
