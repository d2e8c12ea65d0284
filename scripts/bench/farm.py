"""Measures a real `hone serve`. Simulated agents and compile workers take their time, and do no work.

`load` keeps many jobs running, and reports the trials committed each second and the server's memory.
`spread` times one job on one device and on several, and compares what they find.
`real` times one job with a real agent and real compiling, by the server alone and with a builder.
"""

import argparse
import contextlib
import json
import os
import re
import shlex
import sqlite3
import subprocess
import tempfile
import time
import urllib.request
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

# What a real agent and a real compiler take for this network, on a Zen 3 core.
CANDIDATE_TIME, RUN_OFF_TIME, COMPILE_TIME = "16ms", "24ms", "88ms"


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
    metrics: str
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

    def candidates(self) -> dict[str, int]:
        """By what supplied their code."""
        with urllib.request.urlopen(self.metrics) as page:
            found = re.findall(r'hone_candidates_total{origin="(\w+)"} (\d+)', page.read().decode())
        return {origin: int(number) for origin, number in found}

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


def wait_for_quiet() -> None:
    """Hundreds of simulated workers take this machine's cores while they start."""

    def idle_ticks() -> int:
        return int(Path("/proc/stat").read_text().split()[4])

    for _ in range(60):
        before = idle_ticks()
        time.sleep(0.5)
        if idle_ticks() - before > 25 * (os.cpu_count() or 1):
            return


def simulated_worker(folder: Path, compile_time: str) -> list[object]:
    script = folder / "worker"
    flags = shlex.join(["--compile-time", compile_time] if compile_time else [])
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(str(BIN / "simulated-farm"))} "$@" {flags}\n')
    script.chmod(0o755)
    return ["--worker", script]


@contextlib.contextmanager
def start_farm(args: argparse.Namespace, agents: int, builders: int) -> Iterator[Farm]:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        save_network(folder / "model.onnx")

        def start(program: str, *flags: object) -> subprocess.Popen[str]:
            return stack.enter_context(running(BIN / program, *flags, cwd=folder))

        worker = [] if args.compile else simulated_worker(folder, args.compile_time)
        places = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--db", "farm.db"]
        server = start("hone", "serve", *places, "--log-level", "error", *worker)
        assert server.stderr
        address, metrics = (server.stderr.readline().split()[-1] for _ in range(2))
        farm = Farm(folder, address, metrics, server.pid)
        for _ in range(builders):
            start("hone", "builder", "--server", farm.address, "--cores", args.builder_cores, *worker)
        if args.action is real:
            start("hone-agent", "--server", farm.address)
        else:
            times = ["--candidate-time", args.candidate_time, "--run-off-time", args.run_off_time]
            start(
                "simulated-farm", "agents", "--server", farm.address, "--count", agents, "--landscape", *times
            )
        while sum(device["state"] == "idle" for device in farm.hone("devices")) < agents or (
            builders and len(farm.hone("builders")) < builders
        ):
            time.sleep(0.2)
        wait_for_quiet()
        yield farm


def load(args: argparse.Namespace) -> None:
    rows = []
    numbers = count()
    with ThreadPoolExecutor(args.jobs) as users, start_farm(args, args.agents, args.builders) as farm:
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


def time_jobs(args: argparse.Namespace, farms: list[tuple[int, int]]) -> None:
    """One job on each farm, of so many agents and builders. The first is the one to beat."""
    print("| Devices | Builders | Seconds | Speed-up | Kernels' ms | Server's ms a trial | Server compiled |")
    print("|--:" * 7 + "|")
    first = 0.0
    for agents, builders in farms:
        with start_farm(args, agents, builders) as farm:
            start, busy = time.monotonic(), farm.processor_seconds()
            trials = farm.tune(0, args.trials)["trials"]
            seconds, busy = time.monotonic() - start, farm.processor_seconds() - busy
            (kernels,) = farm.hone("db", "sql", "SELECT sum(count * cost) AS cost FROM job_kernels")
            own = farm.candidates().get("server", "")
        if trials != args.trials:
            raise BenchError(f"the job ran out of schedules after {trials} trials")
        first = first or seconds
        ratios = f"{first / seconds:.2f} | {kernels['cost'] / 1e6:.3f}"
        print(
            f"| {agents} | {builders} | {seconds:.1f} | {ratios} | {1000 * busy / trials:.2f} | {own} |",
            flush=True,
        )


def spread(args: argparse.Namespace) -> None:
    time_jobs(args, [(agents, args.builders) for agents in args.agents])


def real(args: argparse.Namespace) -> None:
    time_jobs(args, [(1, 0), (1, 1)] * args.rounds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/farm-benchmark", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for action, trials in [(load, 2000), (spread, 10_000), (real, 400)]:
        command = commands.add_parser(action.__name__)
        command.set_defaults(action=action)
        add = command.add_argument
        add("--trials", type=int, default=trials, help="of each job")
        add("--builder-cores", type=int, default=os.cpu_count() if action is real else 16, help="of each")
        if action is real:
            command.set_defaults(compile=True)
            add("--rounds", type=int, default=3)
            continue
        add("--candidate-time", default=CANDIDATE_TIME, help="what an agent takes for each")
        add("--run-off-time", default=RUN_OFF_TIME, help="or for each in a run-off")
        add("--compile-time", default="" if action is load else COMPILE_TIME, help="of a candidate")
        add("--compile", action="store_true", help="compile for real")
        add("--builders", type=int, default=0 if action is load else 12)
        if action is load:
            add("--agents", type=int, default=200)
            add("--jobs", type=int, default=20, help="at once")
            add("--seconds", type=float, default=300)
        else:
            add("--agents", type=int, nargs="+", default=[1, 64], help="of each farm")
    args = parser.parse_args()
    args.action(args)
    return 0


if __name__ == "__main__":
    exit_with(main)
