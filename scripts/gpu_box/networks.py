"""Runs a packed library through its C interface, against ONNX Runtime's results."""

from __future__ import annotations

import ctypes
from array import array
from pathlib import Path

from gpu_box.driver import CheckError, Gpu


def _compare(found: bytes, expected: bytes, tolerance: float, how: str) -> None:
    wanted = array("f", expected)
    limit = tolerance * max(map(abs, wanted))
    for position, value in enumerate(array("f", found)):
        if not abs(value - wanted[position]) <= limit:
            raise CheckError(f"{how}, element {position} is {value}, and should be {wanted[position]}")


def check_network(gpu: Gpu, data: Path, folder: Path, name: str, tolerance: float) -> float:
    """The library is in `folder`. Gives the nanoseconds of one run on tensors that are on the GPU."""
    library = ctypes.CDLL(str(folder / f"lib{name}.so"))
    explain = library[f"{name}_error"]
    explain.restype = ctypes.c_char_p

    def call(function: str, *arguments: object) -> None:
        status = library[f"{name}_{function}"](*arguments)
        if status != 0:
            raise CheckError(f"{name}_{function}: {explain(status).decode()}")

    given = [file.read_bytes() for file in sorted(data.glob(f"{name}.input*"))]
    expected = (data / f"{name}.expected").read_bytes()
    session = ctypes.c_void_p()
    call("create", 0, ctypes.byref(session))
    result = ctypes.create_string_buffer(len(expected))
    call(
        "run",
        session,
        (ctypes.c_char_p * len(given))(*given),
        ctypes.byref(ctypes.cast(result, ctypes.c_void_p)),
        None,
    )
    _compare(result.raw, expected, tolerance, "from the host")

    sources = (ctypes.c_void_p * len(given))(*map(gpu.upload, given))
    target = gpu.upload(bytes(len(expected)))

    def enqueue() -> None:
        call("run_device", session, sources, ctypes.byref(target), None, gpu.stream)

    cost = gpu.time(enqueue, 4)
    gpu.time_as_graph(enqueue, 1)
    call("finish", session, gpu.stream)
    _compare(gpu.download(target, len(expected)), expected, tolerance, "on the device")
    library[f"{name}_destroy"](session)
    return cost
