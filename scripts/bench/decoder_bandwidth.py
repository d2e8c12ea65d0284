"""How fast so many threads can read memory, which bounds how fast any engine can generate."""

import ctypes
import subprocess
import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bench.checkout import llvm_tool
from bench.tensors import aligned

# Beyond any cache. Its parts are not a power of two apart, so that the streams fall in different sets.
BYTES = 1_000_120_320
STREAMS = (1, 2, 4, 8)


class MemoryReader:
    """Takes its turns among the engines, so that it meets the same neighbours."""

    def __init__(self, threads: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            source, library = Path(__file__).with_suffix(".c"), f"{folder}/read.so"
            flags = ["-O2", "-march=native", "-shared", "-fPIC"]
            subprocess.run([llvm_tool("clang"), *flags, source, "-o", library], check=True)
            self._read = ctypes.CDLL(library).read_memory
        self._read.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
        self._parts = [aligned([BYTES // threads], np.uint8) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads)
        # One stream does not keep every core's prefetchers busy, and too many defeat them.
        self._streams = min(STREAMS, key=self._best_seconds)

    def _best_seconds(self, streams: int) -> float:
        self._streams = streams
        return min(timeit.repeat(self.run, number=1, repeat=3))

    def run(self) -> None:
        list(self._pool.map(lambda part: self._read(part.ctypes.data, part.size, self._streams), self._parts))
