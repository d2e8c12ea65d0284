"""One core's peak of multiply-adds, measured with the probe that the tuner uses."""

import ctypes
import statistics
import subprocess
import tempfile

from bench.checkout import ROOT, llvm_tool

SOURCES = {"c++": ["device_agent/runner/peak.cc", "device_agent/runner/timing.cc"], "c": ["runtime/cpu.c"]}


class Peak:
    """Takes its turns among the engines, so that it meets the same clock."""

    def __init__(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            objects: list[str] = []
            for language, files in SOURCES.items():
                standard = "-std=c++20" if language == "c++" else "-std=c11"
                for file in files:
                    objects.append(f"{folder}/{len(objects)}.o")
                    flags = ["-x", language, standard, "-fPIC", "-I.", "-c", file, "-o", objects[-1]]
                    subprocess.run(["ccache", llvm_tool("clang"), *flags], cwd=ROOT, check=True)
            subprocess.run([llvm_tool("clang++"), "-shared", *objects, "-o", f"{folder}/peak.so"], check=True)
            self._sample = ctypes.CDLL(f"{folder}/peak.so").hone_sample_peak
        self._sample.restype = ctypes.c_double
        self._samples: list[float] = []

    def run(self) -> None:
        self._samples.append(self._sample())

    def flop_per_second(self) -> float:
        """Neighbours only ever slow a core down, so this is from the quickest samples."""
        return statistics.quantiles(self._samples, n=20)[-1]
