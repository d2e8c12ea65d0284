"""Unpacks hone itself, and tunes whole models with its server, its agent and its tuner."""

from __future__ import annotations

import json
import math
import os
import re
import subprocess
import tarfile
from pathlib import Path
from typing import Any

from gpu_box.driver import CheckError
from gpu_box.weights import write_weights


class Tuner:
    def __init__(self, data: Path, work: Path, ordinal: int) -> None:
        self._data, self._work = data, work
        for archive in data.glob("hone-*.tar*"):
            with tarfile.open(archive) as files:
                for member in files:
                    file = work / Path(member.name).name
                    file.write_bytes(files.extractfile(member).read())  # type: ignore[union-attr]
                    file.chmod(0o755)
        # A local job takes the first GPU that it can see.
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        self._environment = {
            **os.environ,
            "LD_LIBRARY_PATH": ":".join(filter(None, [str(work), os.environ.get("LD_LIBRARY_PATH")])),
            "CUDA_VISIBLE_DEVICES": visible.split(",")[ordinal] if visible else str(ordinal),
        }

    def hone(self, *arguments: object) -> str:
        command = [str(self._work / "hone"), *map(str, arguments), "--db", "hone.db"]
        done = subprocess.run(command, cwd=self._work, env=self._environment, capture_output=True, text=True)
        if done.returncode != 0:
            raise CheckError((done.stdout + done.stderr).strip()[-500:])
        return done.stdout

    def _ask(self, question: str) -> Any:
        return json.loads(self.hone("db", "sql", question, "--json"))

    def tune(self, model: dict[str, Any], target: str, budget: list[str]) -> Any:
        """Gives the job. Its library is in a folder of the model's name."""
        name = model["name"]
        (self._work / f"{name}.onnx").write_bytes((self._data / f"{name}.onnx").read_bytes())
        write_weights(model["weights"], self._work / f"{name}.weights")
        flags = ["--target", target, "--precision", "fp16", "--name", name, "-o", name, "--json"]
        return json.loads(self.hone("tune", f"{name}.onnx", *model["flags"], *flags, *budget))

    def failed_trials(self, job: str) -> list[str]:
        rows = self._ask(
            f"SELECT task, schedule, detail FROM trial_log WHERE job = '{job}' AND status <> 'ok'"
        )
        return [f"{row['task']} {row['schedule']}: {row['detail']}" for row in rows]

    def products(self, job: str) -> dict[tuple[int, ...], float]:
        """The best cost of each plain GEMM in the job's plan, with its epilogue, by M, K and N."""
        costs: dict[tuple[int, ...], float] = {}
        for row in self._ask(f"SELECT task, shape, cost FROM job_kernels WHERE job = '{job}' AND cost > 0"):
            numbers = [int(number) for number in re.findall(r"\d+", row["shape"])]
            if row["task"].startswith("matmul") and len(numbers) == 3:
                size = tuple(numbers)
            elif row["task"].startswith("conv") and numbers[6:] == [1, 1]:
                size = (numbers[0] * numbers[2] * numbers[3], numbers[1], numbers[4])
            else:
                continue
            costs[size] = min(row["cost"], costs.get(size, math.inf))
        return costs
