"""The little of CUDA's driver that the check calls itself."""

from __future__ import annotations

import ctypes
import re
import statistics
from collections.abc import Callable
from typing import Any


class CheckError(Exception):
    """Says what went wrong."""


class Gpu:
    def __init__(self, ordinal: int) -> None:
        try:
            self._driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise CheckError(f"NVIDIA's driver does not load: {error}") from error
        self.call("cuInit", 0)
        self._device = self.make("cuDeviceGet", ordinal, kind=ctypes.c_int)
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", name, 255, self._device)
        self.name = name.value.decode()

    def call(self, function: str, *arguments: Any) -> None:
        result = self._driver[function](*arguments)
        if result != 0:
            raise CheckError(f"{function} gave the error {result}")

    def make(self, function: str, *arguments: Any, kind: Any = ctypes.c_void_p) -> Any:
        """Calls a function whose first parameter takes its result."""
        made = kind()
        self.call(function, ctypes.byref(made), *arguments)
        return made

    def enter_context(self) -> None:
        self.call("cuCtxPushCurrent_v2", self.make("cuDevicePrimaryCtxRetain", self._device))
        self.stream = self.make("cuStreamCreate", 1)

    def record(self, target: str) -> dict[str, Any]:
        """As an agent describes it to the log."""
        cores, cache, major, minor = (
            self.make("cuDeviceGetAttribute", number, self._device, kind=ctypes.c_int).value
            for number in (16, 38, 75, 76)
        )
        words = re.sub("nvidia|geforce|tesla|[^a-z0-9]", " ", self.name.lower()).split()
        key = "-".join(["nvidia", *words] + [target] * (target != f"cuda-sm{major}{minor}"))
        return {
            "key": key,
            "description": self.name,
            "target": target,
            "cores": cores,
            "features": f"sm_{major}{minor}",
            "caches": f"L2 {cache >> 10}K",
            "accelerator": "",
        }

    def upload(self, data: bytes) -> Any:
        address = self.make("cuMemAlloc_v2", ctypes.c_size_t(len(data)))
        self.call("cuMemcpyHtoDAsync_v2", address, data, ctypes.c_size_t(len(data)), self.stream)
        self.call("cuStreamSynchronize", self.stream)
        return address

    def download(self, address: Any, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoHAsync_v2", data, address, ctypes.c_size_t(size), self.stream)
        self.call("cuStreamSynchronize", self.stream)
        return data.raw

    def time(self, enqueue: Callable[[], object], times: int) -> float:
        """Nanoseconds for one call: the median of five batches."""
        start, end = (self.make("cuEventCreate", 0) for _ in range(2))
        samples = []
        for _ in range(5):
            self.call("cuEventRecord", start, self.stream)
            for _ in range(times):
                enqueue()
            self.call("cuEventRecord", end, self.stream)
            self.call("cuStreamSynchronize", self.stream)
            samples.append(float(self.make("cuEventElapsedTime", start, end, kind=ctypes.c_float).value))
        return statistics.median(samples) * 1e6 / times

    def time_as_graph(self, enqueue: Callable[[], object], times: int = 10) -> float:
        """As the runner does it, so that Python's pace is no part of the time."""
        enqueue()
        self.call("cuStreamBeginCapture_v2", self.stream, 1)
        graph = ctypes.c_void_p()
        try:
            for _ in range(times):
                enqueue()
        finally:
            self.call("cuStreamEndCapture", self.stream, ctypes.byref(graph))
        replay = self.make("cuGraphInstantiateWithFlags", graph, ctypes.c_ulonglong(0))
        return self.time(lambda: self.call("cuGraphLaunch", replay, self.stream), 1) / times
