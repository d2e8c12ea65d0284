"""Where scripts/quantized-benchmark and scripts/snapdragon-benchmark run hone, and keep their models."""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from bench import catalog
from bench.engines import HoneLibrary
from bench.errors import BenchError, progress
from bench.make_models import ensure_model
from bench.quantizing import Inputs, quantize_with_ort, samples_for
from bench.timing import speedup, time_in_turns
from bench.tuning import LIBRARY_NAME


class Bench:
    def __init__(self, args: argparse.Namespace, folder: str) -> None:
        self.args = args
        self.work: Path = args.work / folder
        self.work.mkdir(parents=True, exist_ok=True)

    def hone(self, *arguments: object) -> Any:
        progress(" ".join(map(str, ["hone", *arguments])))
        done = subprocess.run(
            [self.args.hone, *map(str, arguments), "--json"], capture_output=True, text=True, cwd=self.work
        )
        if done.returncode != 0:
            raise BenchError(json.loads(done.stdout)["error"])
        return json.loads(done.stdout)

    def library(self, path: Path, dims: Mapping[str, int], *flags: str) -> Path:
        folder = self.work.absolute() / "-".join([path.stem, *(flag.strip("-") for flag in flags)])
        command = ["build"] if self.args.time is None else ["tune", "--time", self.args.time]
        sizes = [f"--dim={name}={extent}" for name, extent in dims.items()]
        self.hone(
            *command, path.absolute(), "-o", folder, "--name", LIBRARY_NAME, "--threads", 1, *sizes, *flags
        )
        return folder

    def network(self, name: str) -> tuple[catalog.Model, Path, list[Inputs]]:
        (model,) = catalog.select([name])
        return model, ensure_model(model, self.args.models), samples_for(model, self.args.models, 16, 0)

    def int8(self, name: str, form: str) -> Path:
        _, path, samples = self.network(name)
        return quantize_with_ort(path, self.work / f"{name}-{form}.onnx", form, samples)

    def race(
        self, name: str, ours: HoneLibrary, peers: Mapping[str, Callable[[], object]]
    ) -> Iterator[list[str]]:
        seconds = time_in_turns({"hone": ours.run, **peers}, self.args.rounds)
        for peer in peers:
            times = [f"{1e3 * statistics.median(seconds[engine]):.3g}" for engine in ("hone", peer)]
            yield [name, peer, *times, f"{speedup(seconds['hone'], seconds[peer]).median:.2f}"]
