"""TVM as a peer: the same ONNX file through its own pipeline for fixed shapes, with weights packed ahead."""

import importlib.metadata
import multiprocessing
import os
import shutil
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines import Engine
from bench.errors import BenchError, progress
from bench.packages import install
from bench.reference import Reference
from bench.tensors import Tensor

# Half its default, so that its cost model is trained several times within minutes.
TRIALS_IN_A_BATCH = 32


def _import(model: Path, dims: Mapping[str, int]) -> Any:
    import onnx
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    proto = onnx.load(model)
    shapes = {
        value.name: [
            dims.get(extent.dim_param, extent.dim_value) for extent in value.type.tensor_type.shape.dim
        ]
        for value in proto.graph.input
    }
    module = relax.transform.DecomposeOpsForInference()(from_onnx(proto, shapes))
    module = relax.get_pipeline("zero")(relax.transform.CanonicalizeBindings()(module))
    return relax.transform.AttachAttrLayoutFreeBuffers()(module)


def _start_quickly(folder: Path) -> None:
    """TVM starts workers for each batch. They keep their bytecode, and do not find PyTorch to import it."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    (folder / "torch.py").write_text("raise ImportError\n")
    sys.path.insert(0, str(folder))
    os.environ["PYTHONPATH"] = str(folder.absolute())


def _tune(model: Path, dims: Mapping[str, int], threads: int, seconds: float, folder: Path) -> None:
    os.environ["TVM_NUM_THREADS"] = str(threads)
    _start_quickly(folder)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    import tvm
    from tvm import relax
    from tvm.ir.utils import derived_object
    from tvm.s_tir import meta_schedule as ms

    batch_ends: list[float] = []

    def out_of_time() -> bool:
        return bool(batch_ends) and batch_ends[-1] - batch_ends[0] >= seconds

    # It counts only trials, so this ends the search. Its start-up and its first batch are free.
    def stop_in_time(*_: Any) -> None:
        batch_ends.append(time.monotonic())
        if out_of_time():
            raise TimeoutError

    stopper = type("Stopper", (ms.measure_callback.PyMeasureCallback,), {"apply": stop_in_time})
    cpu = tvm.target.codegen.llvm_get_system_cpu()
    with tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": threads}) as target:
        module = _import(model, dims)
        try:
            ms.relax_integration.tune_relax(
                module,
                {},
                target,
                str(folder),
                max_trials_global=10**6,
                num_trials_per_iter=TRIALS_IN_A_BATCH,
                measure_callbacks=[*ms.MeasureCallback.create("default"), derived_object(stopper)()],
            )
        except RuntimeError:  # Which is what TVM makes of the TimeoutError.
            if not out_of_time():
                raise
        module = relax.transform.MetaScheduleApplyDatabase(str(folder), enable_warning=True)(module)
        module = relax.transform.FoldConstant()(relax.transform.SplitLayoutRewritePreproc()(module))
        tvm.compile(module, target).export_library(str(folder / "draft.so"))
    (folder / "draft.so").replace(folder / "model.so")


class _Machine:
    def __init__(self, library: Path, reference: Reference, threads: int) -> None:
        os.environ |= {"TVM_NUM_THREADS": str(threads), "TVM_BIND_THREADS": "0"}
        _start_quickly(library.parent)
        import tvm

        self._main = tvm.relax.VirtualMachine(tvm.runtime.load_module(str(library)), tvm.cpu())["main"]
        self._inputs = [tvm.runtime.tensor(tensor) for tensor in reference.inputs.values()]
        self._is_tuple = len(reference.outputs) > 1
        self._result: Any = None

    @property
    def outputs(self) -> list[Tensor]:
        return [np.from_dlpack(tensor) for tensor in (self._result if self._is_tuple else [self._result])]

    def run(self) -> None:
        self._result = self._main(*self._inputs)


@dataclass(frozen=True)
class MetaSchedule:
    folder: Path
    seconds: float
    title: str = "TVM"

    @property
    def version(self) -> str:
        install("tvm")
        return importlib.metadata.version("apache-tvm")

    def tune(self, model: Path, dims: Mapping[str, int], threads: int) -> None:
        """A finished tuning is kept, and one that was cut short starts again."""
        if (self.folder / "model.so").exists():
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        progress(f"Tuning {model} with MetaSchedule")
        arguments = (model, dims, threads, self.seconds, self.folder)
        process = multiprocessing.get_context("spawn").Process(target=_tune, args=arguments)
        process.start()
        process.join()
        if not (self.folder / "model.so").exists():
            raise BenchError(f"TVM ended with status {process.exitcode}; its logs are in {self.folder}")

    def __call__(self, model: Path, dims: Mapping[str, int], reference: Reference, threads: int) -> Engine:
        del model, dims
        return _Machine(self.folder / "model.so", reference, threads)
