"""The peers that cannot read ONNX. Each model is converted once, and kept in `converted/` beside it."""

import importlib.metadata
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines import Engine
from bench.errors import BenchError, progress
from bench.reference import Reference
from bench.tensors import Tensor
from bench.tuning import file_digest


def _folder(model: Path, converter: str) -> Path:
    version = importlib.metadata.version(converter)
    return model.parent / "converted" / f"{model.stem}-{file_digest(model)}-{converter}-{version}"


def _convert(model: Path, converter: str, command: list[Any], wanted: list[str]) -> None:
    """Keeps the `wanted` files that `command` writes, in a working folder that has the model."""
    folder = _folder(model, converter)
    if folder.exists():
        return
    progress(f"Converting {model} with {converter}")
    folder.parent.mkdir(exist_ok=True)
    log = folder.with_name(f"{folder.name}.log")
    with tempfile.TemporaryDirectory(prefix=".making-", dir=folder.parent) as name, log.open("w") as stream:
        # A converter looks for external weights in its working folder, and writes drafts beside the model.
        scratch, kept = Path(name), Path(name) / "kept"
        for file in model.parent.glob(f"{model.name}*"):
            (scratch / file.name).symlink_to(file.absolute())
        status = subprocess.call(command, cwd=scratch, stdout=stream, stderr=stream)
        if status != 0 or not all((scratch / file).exists() for file in wanted):
            raise BenchError(f"{converter} cannot convert it; see {log}")
        kept.mkdir()
        for file in scratch.iterdir():
            if file.name.startswith(tuple(wanted)):
                file.rename(kept / file.name)
        kept.rename(folder)


def _narrowed(tensor: Tensor) -> Tensor:
    """Neither peer has 64-bit integers."""
    return tensor.astype(np.int32) if tensor.dtype == np.int64 else tensor


class _MnnModule:
    def __init__(self, file: Path, reference: Reference, threads: int) -> None:
        from MNN import expr, nn

        # Loading ignores its own `thread_num` and takes four threads, unless it has a runtime manager.
        settings = {"backend": "CPU", "precision": "high", "numThread": threads}
        self._runtime = nn.create_runtime_manager((settings,))
        names = list(reference.inputs), reference.output_names
        self._module = nn.load_module_from_file(
            str(file), *names, runtime_manager=self._runtime, shape_mutable=False
        )
        self._inputs = [
            expr.const(
                tensor, list(tensor.shape), expr.NCHW, expr.float if tensor.dtype.kind == "f" else expr.int
            )
            for tensor in map(_narrowed, reference.inputs.values())
        ]
        self._to_planar = lambda result: expr.convert(result, expr.NCHW)
        self._results: list[Any] = []

    @property
    def outputs(self) -> list[Tensor]:
        planar = list(map(self._to_planar, self._results))
        return [np.array(result.read()) for result in planar]

    def run(self) -> None:
        self._results = self._module.forward(self._inputs)


class Mnn:
    """At its high precision, which is float32 on every processor."""

    title = "MNN"
    version = importlib.metadata.version("mnn")

    def convert(self, model: Path, reference: Reference) -> None:
        del reference
        # The `mnnconvert` script would report its use over the network. This is the function that it calls.
        program = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"]
        flags = ["-f", "ONNX", "--MNNModel", "model.mnn", "--modelFile"]
        _convert(model, "mnn", [*program, *flags, model.name], ["model.mnn"])

    def __call__(self, model: Path, dims: Mapping[str, int], reference: Reference, threads: int) -> Engine:
        del dims
        return _MnnModule(_folder(model, "mnn") / "model.mnn", reference, threads)


class _NcnnNet:
    def __init__(self, folder: Path, reference: Reference, threads: int) -> None:
        import ncnn

        self._net = ncnn.Net()
        self._net.opt.num_threads = threads
        for form in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
            setattr(self._net.opt, f"use_{form}", False)
        if self._net.load_param(str(folder / "model.param")) or self._net.load_model(
            str(folder / "model.bin")
        ):
            raise BenchError("it cannot load the converted model")
        # ncnn's tensors have no batch axis.
        arrays = [
            _narrowed(tensor[0] if len(tensor) == 1 else tensor) for tensor in reference.inputs.values()
        ]
        self._inputs = [ncnn.Mat(array).clone() for array in arrays]
        self._shapes = [tensor.shape for tensor in reference.outputs]
        self._results: list[Any] = []

    @property
    def outputs(self) -> list[Tensor]:
        return [
            np.array(mat).reshape(shape) for (_, mat), shape in zip(self._results, self._shapes, strict=True)
        ]

    def run(self) -> None:
        with self._net.create_extractor() as extractor:
            for index, mat in enumerate(self._inputs):
                extractor.input(f"in{index}", mat)
            self._results = [extractor.extract(f"out{index}") for index in range(len(self._shapes))]
        if any(status for status, _ in self._results):
            raise BenchError("it cannot run the converted model")


class Ncnn:
    """With float32 weights and tensors, where its defaults have 16 bits."""

    title = "ncnn"
    version = importlib.metadata.version("ncnn").removeprefix("1.0.")

    def convert(self, model: Path, reference: Reference) -> None:
        # The program itself, since the package's Python needs PyTorch.
        program = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
        shapes = [
            f"{list(t.shape)}{t.dtype.kind}{8 * t.itemsize}".replace(" ", "")
            for t in reference.inputs.values()
        ]
        flags = [f"inputshape={','.join(shapes)}", "fp16=0", "ncnnparam=model.param", "ncnnbin=model.bin"]
        _convert(model, "pnnx", [program, model.name, *flags], ["model.param", "model.bin"])

    def __call__(self, model: Path, dims: Mapping[str, int], reference: Reference, threads: int) -> Engine:
        del dims
        return _NcnnNet(_folder(model, "pnnx"), reference, threads)
