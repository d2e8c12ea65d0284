"""Times a task in cuBLAS, or in PyTorch, which takes convolutions to cuDNN."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import random
import struct
import sys
from pathlib import Path
from typing import Any

from gpu_box.driver import CheckError, Gpu
from gpu_box.torch_models import MODELS

# From cuBLAS's headers.
FLOAT, HALF = 0, 2
COMPUTE_FLOAT, COMPUTE_TF32 = 68, 77
DEFAULT_ALGORITHM = -1


def _find_cublas(gpu: Gpu) -> Any:
    newest = gpu.make("cuDriverGetVersion", kind=ctypes.c_int).value // 1000
    places = [
        Path("/usr/local/cuda/lib64"),
        *(found for entry in sys.path for found in Path(entry).glob("nvidia/*/lib")),
    ]
    names = [f"libcublas.so.{version}" for version in range(newest, 10, -1)]
    for name in names + [str(place / name) for place in places for name in names]:
        with contextlib.suppress(OSError):
            return ctypes.CDLL(name)
    return None


def _time_cublas(gpu: Gpu, cublas: Any, peer: dict[str, Any], precision: str) -> float:
    """In fp16 its operands are always float16, so only hone's task on float16 tensors is like for like."""

    def call(function: str, *arguments: object) -> None:
        status = cublas[function](*arguments)
        if status != 0:
            raise CheckError(f"{function} gave the status {status}")

    def matrix(count: int) -> Any:
        # Zeros would draw less power, and run at a higher clock.
        row = struct.pack(
            "4099" + ("e" if precision == "fp16" else "f"), *(random.uniform(-1, 1) for _ in range(4099))
        )
        return gpu.upload(row * (count // 4099 + 1))

    m, k, n, turned = peer["m"], peer["k"], peer["n"], peer["turned"]
    a, b, c = matrix(m * k), matrix(k * n), gpu.upload(bytes(4 * m * n))
    handle = ctypes.c_void_p()
    call("cublasCreate_v2", ctypes.byref(handle))
    call("cublasSetStream_v2", handle, gpu.stream)
    kind = HALF if precision == "fp16" else FLOAT
    result = HALF if peer["halves"] else FLOAT
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
    # Its matrices are column-major, so it computes the transposed product.
    arguments = (
        handle,
        int(turned),
        0,
        n,
        m,
        k,
        one,
        b,
        kind,
        k if turned else n,
        a,
        kind,
        k,
        zero,
        c,
        result,
        n,
    )
    compute = COMPUTE_TF32 if precision == "tf32" else COMPUTE_FLOAT
    return gpu.time_as_graph(lambda: call("cublasGemmEx", *arguments, compute, DEFAULT_ALGORITHM))


def _torch_operation(torch: Any, tensor: Any, peer: dict[str, Any]) -> Any:
    functional = torch.nn.functional
    if peer["kind"] in MODELS:
        return MODELS[peer["kind"]](torch, tensor)
    if peer["kind"] == "conv":
        x, channels, kernel = tensor(*peer["data"]), peer["data"][1], peer["kernel"]
        w = tensor(channels, channels // peer["groups"], kernel, kernel)
    else:
        x, w = tensor(peer["side"], peer["side"]), tensor(peer["side"])
    return {
        "conv": lambda: functional.conv2d(x, w, padding=peer["kernel"] // 2, groups=peer["groups"]),
        "softmax": lambda: functional.softmax(x, -1),
        "norm": lambda: functional.layer_norm(x, w.shape, w, w),
        "transpose": lambda: x.t().contiguous(),
        "pad": lambda: functional.pad(x, (1, 1, 1, 1)),
    }[peer["kind"]]


def _time_torch(peer: dict[str, Any], precision: str, ordinal: int) -> float:
    import torch

    torch.cuda.set_device(ordinal)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False

    def tensor(*shape: int) -> Any:
        made = torch.randn(
            shape, device="cuda", dtype=torch.float16 if precision == "fp16" else torch.float32
        )
        return made.to(memory_format=torch.channels_last) if len(shape) == 4 else made

    operation = _torch_operation(torch, tensor, peer)
    operation()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(10):
            operation()
    samples = []
    for _ in range(5):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        samples.append(float(start.elapsed_time(end)))
    return sorted(samples)[2] * 1e6 / 10


def time_peer(gpu: Gpu, ordinal: int, peer: dict[str, Any], precision: str) -> tuple[str, float | None]:
    """Its name and its nanoseconds, or why there are none."""
    try:
        if peer["kind"] == "matmul":
            cublas = _find_cublas(gpu)
            if cublas is None:
                return "no cuBLAS", None
            return "cuBLAS", _time_cublas(gpu, cublas, peer, precision)
        if importlib.util.find_spec("torch") is None:
            return "no PyTorch", None
        return "PyTorch", _time_torch(peer, precision, ordinal)
    except Exception as error:  # Whatever a peer does, hone's results stand.
        return f"the peer failed: {str(error).partition(chr(10))[0]}", None
