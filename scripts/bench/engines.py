"""What is timed: hone's library, and the peers that read ONNX."""

import ctypes
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import onnxruntime as ort
import openvino as ov

from bench.errors import BenchError
from bench.reference import Reference
from bench.tensors import Tensor, aligned
from bench.tuning import LIBRARY_NAME


class Engine(Protocol):
    """Reads the inputs that it was made with, in place, and leaves its results in `outputs`."""

    @property
    def outputs(self) -> list[Tensor]: ...

    def run(self) -> None: ...


class HoneLibrary:
    """A generated library, through its C interface. Its session lasts as long as the process."""

    def __init__(self, folder: Path, inputs: Mapping[str, Tensor], threads: int) -> None:
        library = ctypes.CDLL(str(folder.resolve() / f"lib{LIBRARY_NAME}.so"))
        create, self._run, self._error, read_manifest = (
            library[f"{LIBRARY_NAME}_{function}"] for function in ("create", "run", "error", "manifest")
        )
        self._error.restype = read_manifest.restype = ctypes.c_char_p
        self._library = library
        manifest = json.loads(read_manifest())
        self._session = ctypes.c_void_p()

        self.flop: int = sum(manifest["kernels"][task]["flop"] for task in manifest["steps"])

        sizes = {
            extent: size
            for value in manifest["inputs"]
            if value["name"] in inputs
            for extent, size in zip(value["shape"], inputs[value["name"]].shape, strict=False)
            if isinstance(extent, str)
        }
        taken = [
            (it["name"], it["dtype"], [sizes.get(e, e) for e in it["shape"]]) for it in manifest["inputs"]
        ]
        given = [(name, tensor.dtype.name, list(tensor.shape)) for name, tensor in inputs.items()]
        if taken != given:
            raise BenchError(f"the library's inputs are {taken}, and the model's are {given}")
        dims = (ctypes.c_int64 * len(sizes))(*(sizes[dim["name"]] for dim in manifest["dims"]))
        self._inputs = list(inputs.values())
        self._ports = manifest["outputs"]
        self._buffers = [
            aligned(self._shape(index, "output_shape", index, dims), port["dtype"])
            for index, port in enumerate(self._ports)
        ]

        self._check(create(threads, ctypes.byref(self._session)))
        addresses = [[tensor.ctypes.data for tensor in tensors] for tensors in (self._inputs, self._buffers)]
        self._arguments = (self._session, *((ctypes.c_void_p * len(a))(*a) for a in addresses), dims)

    @property
    def outputs(self) -> list[Tensor]:
        return [
            np.ndarray(self._shape(index, "result_shape", self._session, index), buffer.dtype, buffer)
            for index, buffer in enumerate(self._buffers)
        ]

    def _shape(self, index: int, function: str, *arguments: object) -> list[int]:
        """The manifest's, or where that is dynamic, what this function of the library gives."""
        declared = self._ports[index]["shape"]
        if all(isinstance(extent, int) for extent in declared):
            return list(declared)
        shape = (ctypes.c_int64 * len(declared))()
        self._check(self._library[f"{LIBRARY_NAME}_{function}"](*arguments, shape))
        return list(shape)

    def _check(self, status: int) -> None:
        if status != 0:
            raise BenchError(f"the library failed: {self._error(status).decode()}")

    def run(self) -> None:
        self._check(self._run(*self._arguments))


class OnnxRuntime:
    """At its fastest: every optimisation on, and inputs and outputs bound once."""

    title = "ONNX Runtime"
    version = str(ort.__version__)

    def __init__(self, model: Path, dims: Mapping[str, int], reference: Reference, threads: int) -> None:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        # hone knows these extents when it compiles, so its peer does too.
        for name, extent in dims.items():
            options.add_free_dimension_override_by_name(name, extent)
        self._session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])

        self._inputs = reference.inputs
        self.outputs = [aligned(tensor.shape, tensor.dtype) for tensor in reference.outputs]
        self._binding = self._session.io_binding()
        for name, tensor in self._inputs.items():
            self._binding.bind_input(name, "cpu", 0, tensor.dtype, tensor.shape, tensor.ctypes.data)
        for value, tensor in zip(self._session.get_outputs(), self.outputs, strict=True):
            self._binding.bind_output(value.name, "cpu", 0, tensor.dtype, tensor.shape, tensor.ctypes.data)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)


class OpenVino:
    """For latency. Its own choice of precision is bfloat16 on processors that have that."""

    title = "OpenVINO"
    version = str(ov.__version__).split("-")[0]

    def __init__(
        self,
        model: Path,
        dims: Mapping[str, int],
        reference: Reference,
        threads: int,
        is_float32: bool = True,
    ) -> None:
        del dims
        core = ov.Core()
        network = core.read_model(model)
        network.reshape({name: list(tensor.shape) for name, tensor in reference.inputs.items()})
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        if is_float32:
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        # Pinned, it would keep this process's thread on one core for the other engines too.
        settings["ENABLE_CPU_PINNING"] = False
        self._request = core.compile_model(network, "CPU", settings).create_infer_request()

        self._inputs = reference.inputs
        self.outputs = [aligned(tensor.shape, tensor.dtype) for tensor in reference.outputs]
        for name, tensor in self._inputs.items():
            self._request.set_tensor(name, ov.Tensor(tensor, shared_memory=True))
        for index, tensor in enumerate(self.outputs):
            self._request.set_output_tensor(index, ov.Tensor(tensor, shared_memory=True))

    def run(self) -> None:
        self._request.infer(share_outputs=True)


@dataclass(frozen=True)
class OtherLibrary:
    """Another of hone's libraries for the same model, as a peer."""

    title: str
    folder: Path
    version: str = ""

    def __call__(self, model: Path, dims: Mapping[str, int], reference: Reference, threads: int) -> Engine:
        del model, dims
        return HoneLibrary(self.folder, reference.inputs, threads)


class Peer(Protocol):
    """Makes an engine for an ONNX file."""

    @property
    def title(self) -> str: ...

    @property
    def version(self) -> str: ...

    def __call__(
        self, model: Path, dims: Mapping[str, int], reference: Reference, threads: int
    ) -> Engine: ...


@runtime_checkable
class Converting(Protocol):
    """A peer that must convert the file first."""

    def convert(self, model: Path, reference: Reference) -> None: ...
