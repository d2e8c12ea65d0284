"""Measures a real `hone serve` whose agents are simulated: they speak the protocol, and run nothing.

`load` keeps many jobs running, and reports the trials committed each second and the server's memory.
`spread` times one job on one device and on several.
"""

import argparse
import contextlib
import json
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

from bench.checkout import BIN
from bench.errors import BenchError, exit_with
from bench.report import table

CHANNELS = [32, 48, 64, 80, 96, 112, 128, 144, 160]


def save_network(path: Path) -> None:
    """Eight different convolutions. Each size of its input makes other tasks."""
    layers = range(len(CHANNELS) - 1)
    body = " ".join(f"c{k} = Conv<pads = [1, 1, 1, 1]>(x{k}, w{k}) x{k + 1} = Relu(c{k})" for k in layers)
    ports = f"(float[1, {CHANNELS[0]}, h, w] x0) => (float[1, {CHANNELS[-1]}, h, w] x{len(layers)})"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> g {ports} {{ {body} }}')
    for k in layers:
        weights = np.random.default_rng(k).uniform(-0.1, 0.1, (CHANNELS[k + 1], CHANNELS[k], 3, 3))
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype(np.float32), f"w{k}"))
    onnx.save(model, path)


@dataclass(frozen=True)
class Farm:
    folder: Path
    address: str
    pid: int

    def hone(self, *arguments: object) -> Any:
        command = [str(BIN / "hone"), *map(str, arguments), "--server", self.address, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder)
        if done.returncode != 0:
            raise BenchError(done.stderr)
        return json.loads(done.stdout)

    def tune(self, number: int, trials: int, *flags: str) -> Any:
        sizes = ["--dim", f"h={14 + number % 40}", "--dim", f"w={14 + number // 40}"]
        return self.hone("tune", "model.onnx", *sizes, "--trials", trials, *flags)

    def committed(self) -> int:
        with contextlib.closing(sqlite3.connect(self.folder / "farm.db")) as log:
            return int(log.execute("SELECT coalesce(max(rowid), 0) FROM trials").fetchone()[0])

    def megabytes(self) -> tuple[float, float]:
        """The server's resident memory, and its workers' with shared pages counted once."""

        def field(pid: object, name: str) -> float:
            with contextlib.suppress(OSError, IndexError):
                return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split(name)[1].split()[0]) / 1024
            return 0

        workers = subprocess.run(
            ["pgrep", "-P", str(self.pid)], capture_output=True, text=True
        ).stdout.split()
        return field(self.pid, "Rss:"), sum(field(pid, "Pss:") for pid in workers)

    def processor_seconds(self) -> float:
        """The server's own, without its workers'."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / 100


@contextlib.contextmanager
def running(*command: object, cwd: Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(list(map(str, command)), cwd=cwd, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def start_farm(args: argparse.Namespace, agents: int) -> Iterator[Farm]:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        save_network(folder / "model.onnx")
        flags: list[object] = ["--listen", "127.0.0.1:0", "--db", "farm.db", "--log-level", "error"]
        flags += [] if args.compile else ["--worker", BIN / "simulated-farm"]
        server = stack.enter_context(running(BIN / "hone", "serve", *flags, cwd=folder))
        assert server.stderr
        farm = Farm(folder, server.stderr.readline().split()[-1], server.pid)
        flags = ["--server", farm.address, "--count", agents]
        flags += ["--candidate-time" if args.each_candidate else "--order-time", args.measuring]
        stack.enter_context(running(BIN / "simulated-farm", "agents", *flags, cwd=folder))
        while sum(device["state"] == "idle" for device in farm.hone("devices")) < agents:
            time.sleep(0.2)
        yield farm


def load(args: argparse.Namespace) -> None:
    rows = []
    numbers = count()
    with ThreadPoolExecutor(args.jobs) as users, start_farm(args, args.agents) as farm:
        ending = False

        def keep_one_job_running(first_trials: int) -> None:
            farm.tune(next(numbers), first_trials)
            while not ending:
                farm.tune(next(numbers), args.trials)

        # Their first jobs differ in length, so that jobs do not start and end in step.
        loops = [
            users.submit(keep_one_job_running, args.trials * (k + 1) // args.jobs) for k in range(args.jobs)
        ]
        start = time.monotonic()
        before = (start, 0, 0.0)
        for period in range(1, 7):
            peaks = (0.0, 0.0)
            while time.monotonic() < start + period * args.seconds / 6:
                time.sleep(2)
                server, workers = farm.megabytes()
                peaks = (max(peaks[0], server), max(peaks[1], workers))
            now = (time.monotonic(), farm.committed(), farm.processor_seconds())
            seconds, trials, busy = (new - old for new, old in zip(now, before, strict=True))
            figures = [now[0] - start, trials / seconds, 100 * busy / seconds, *peaks]
            rows.append([f"{figure:.0f}" for figure in figures])
            before = now
        for loop in loops:
            if loop.done():
                loop.result()
        ending = True
        jobs = farm.hone("jobs", "list")
        # A job may still be on its way, and its user would wait minutes for a server that has gone.
        while not all(loop.done() for loop in loops):
            for job in farm.hone("jobs", "list"):
                if job["state"] in ("queued", "running"):
                    with contextlib.suppress(BenchError):  # It may have ended since.
                        farm.hone("jobs", "cancel", job["id"])
    print("\n".join(table(["Until (s)", "Trials/s", "Server CPU %", "Server MB", "Workers MB"], rows)))
    done = sum(job["state"] == "done" for job in jobs)
    print(f"\n{before[1] / (before[0] - start):.0f} trials/s in all; {before[1]} trials; {done} jobs done")


def spread(args: argparse.Namespace) -> None:
    seconds = {}
    for agents in (1, args.agents):
        with start_farm(args, agents) as farm:
            start = time.monotonic()
            farm.tune(0, args.trials)
            seconds[agents] = time.monotonic() - start
    rows = [[str(agents), f"{taken:.1f}", f"{seconds[1] / taken:.2f}"] for agents, taken in seconds.items()]
    print("\n".join(table(["Devices", "Seconds", "Speed-up"], rows)))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/farm-benchmark", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for action, agents, trials in [(load, 200, 2000), (spread, 8, 1000)]:
        command = commands.add_parser(action.__name__)
        command.set_defaults(action=action)
        command.add_argument("--agents", type=int, default=agents)
        command.add_argument("--trials", type=int, default=trials, help="of each job")
        command.add_argument("--measuring", default="200ms", help="what an agent takes for an order")
        command.add_argument("--each-candidate", action="store_true", help="or for each candidate in it")
        command.add_argument("--compile", action="store_true", help="compile for real")
        if action is load:
            command.add_argument("--jobs", type=int, default=20, help="at once")
            command.add_argument("--seconds", type=float, default=300)
    args = parser.parse_args()
    args.action(args)
    return 0


if __name__ == "__main__":
    exit_with(main)
