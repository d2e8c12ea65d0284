"""Checks, times and tunes what was packed. The exit status is 1 if anything fails."""

from __future__ import annotations

import argparse
import json
import secrets
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from gpu_box.driver import CheckError, Gpu
from gpu_box.networks import check_network
from gpu_box.peers import time_peer
from gpu_box.runner import Runner, Verdict
from gpu_box.tuning import Tuner

FOLDER = Path(__file__).resolve().parents[1]
BATCH = 6


class Rival(NamedTuple):
    """Something of hone's, and what a peer does in its place."""

    name: str
    cost: float
    peer: dict[str, Any]
    precision: str


class Tuned(NamedTuple):
    name: str
    tolerance: float
    products: dict[tuple[int, ...], float]


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())


def _measure(
    runner: Runner, task: dict[str, Any], numbers: list[int], run_off: bool = False
) -> list[Verdict]:
    with zipfile.ZipFile(FOLDER / "data" / task["file"]) as objects:
        codes = [objects.read(task["candidates"][number]["code_hash"]) for number in numbers]
        return runner.measure(objects.read("workload"), codes, run_off)


def _start_runner(ordinal: int, task: dict[str, Any]) -> Runner:
    """In its sandbox, unless this machine's driver works only outside it."""
    runners = [Runner(FOLDER / "runner", ordinal, confined) for confined in (True, False)]
    problems: list[str] = []
    for runner in runners:
        try:
            problem = _measure(runner, task, [0])[0].detail
        except CheckError as error:
            problem = str(error)
        if not problem:
            if problems:
                print(f"In the sandbox: {problems[0]}. An agent here needs --allow-unconfined.")
            return runner
        problems.append(problem)
        runner.close()
    return runners[1]


def _try_candidates(runner: Runner, task: dict[str, Any], deadline: float) -> dict[int, Verdict]:
    """By the candidates' numbers. The default is the first, and the best few are timed again beside it."""
    verdicts: dict[int, Verdict] = {}
    count = len(task["candidates"])
    for first in range(0, count, BATCH):
        if first == 0 or time.monotonic() < deadline:
            numbers = list(range(first, min(first + BATCH, count)))
            verdicts.update(zip(numbers, _measure(runner, task, numbers)))
    right = sorted((n for n in verdicts if verdicts[n].status == "ok"), key=lambda n: verdicts[n].cost)
    finalists = [n for n in right if n == 0 or n in right[:3]]
    verdicts.update(zip(finalists, _measure(runner, task, finalists, run_off=True)))
    return verdicts


def _best_of(verdicts: dict[int, Verdict]) -> int | None:
    return min(
        (n for n in verdicts if verdicts[n].status == "ok"), key=lambda n: verdicts[n].cost, default=None
    )


def _records(
    task: dict[str, Any], verdicts: dict[int, Verdict], device: dict[str, Any]
) -> list[dict[str, Any]]:
    """One job in the form of `hone db export`."""
    job, key, now = secrets.token_hex(6), task["task"]["key"], _now()
    setting = {
        "target": device["target"],
        "threads": device["cores"],
        "codegen_version": task["codegen_version"],
    }
    default = verdicts[0].cost or None
    records = [
        {"type": "task", **task["task"]},
        {"type": "space", "task": key, **setting, "knobs": task["knobs"]},
        {
            "type": "job",
            "id": job,
            "model": task["name"],
            "model_hash": "",
            "options": {},
            "name": "gpu_check",
            "device": device["key"],
            **setting,
            "unit": "ns",
            "hone_version": task["hone_version"],
            "state": "done",
            "kernels": 0,
            "user": "gpu-check",
            "started_at": now,
            "ended_at": now,
        },
    ]
    for number, verdict in verdicts.items():
        records.append(
            {
                "type": "trial",
                "id": secrets.token_hex(8),
                "job": job,
                "task": key,
                "agent": "gpu-check",
                **task["candidates"][number],
                "status": verdict.status,
                "detail": verdict.detail or None,
                "cost": verdict.cost or None,
                "relative_cost": verdict.cost / default if verdict.cost and default else None,
                "measured_at": now,
            }
        )
    best = _best_of(verdicts)
    if best is not None:
        records.append(
            {
                "type": "winner",
                "task": key,
                "device": device["key"],
                **setting,
                "job": job,
                "schedule": task["candidates"][best]["schedule"],
                "cost": verdicts[best].cost,
                "decided_at": now,
            }
        )
    return records


def _check_tasks(
    args: argparse.Namespace, tasks: list[dict[str, Any]], device: dict[str, Any]
) -> tuple[dict[str, float], int]:
    """Gives each task's best cost, and the number of failures."""
    end = time.monotonic() + args.seconds
    runner = _start_runner(args.gpu, tasks[-1])
    costs, failures = {}, 0
    with args.results.open("w") as results:
        print(
            json.dumps({"type": "hone_log", "format": 1}),
            json.dumps({"type": "device", **device}),
            sep="\n",
            file=results,
        )
        for done, task in enumerate(tasks):
            try:
                verdicts = _try_candidates(
                    runner, task, time.monotonic() + (end - time.monotonic()) / (len(tasks) - done)
                )
            except CheckError as error:
                print(f"FAILED {task['name']}: {error}")
                failures += 1
                continue
            print(*map(json.dumps, _records(task, verdicts, device)), sep="\n", file=results, flush=True)
            for number, verdict in verdicts.items():
                if verdict.status != "ok":
                    schedule = json.dumps(task["candidates"][number]["schedule"])
                    print(f"FAILED {task['name']} {schedule}: {verdict.detail}")
                    failures += 1
            best = _best_of(verdicts)
            if best is None:
                continue
            cost = costs[task["name"]] = verdicts[best].cost
            print(
                f"{task['name']}: {len(verdicts)} tried; default {verdicts[0].cost / 1e3:.1f} us, "
                f"best {cost / 1e3:.1f} us, "
                f"{task['task']['flop'] / cost / 1e3:.2f} Tflop/s, {task['bytes'] / cost:.0f} GB/s, "
                f"{json.dumps(task['candidates'][best]['schedule'])}",
                flush=True,
            )
    runner.close()
    return costs, failures


def _tune_models(args: argparse.Namespace, contents: dict[str, Any], work: Path) -> tuple[list[Tuned], int]:
    """Gives those that have a library, and the number of failures."""
    budget = ["--trials", str(args.tuning_trials)] if args.tuning_trials else ["--time", args.tuning_time]
    tuned, failures = [], []
    try:
        tuner = Tuner(FOLDER / "data", work, args.gpu)
        for model in contents["tuned"]:
            try:
                job = tuner.tune(model, contents["target"], budget)
                print(f"{model['name']}: tuned in {job['trials']} trials", flush=True)
                failures += [f"{model['name']} {trial}" for trial in tuner.failed_trials(job["job"])]
                tuned.append(Tuned(model["name"], model["tolerance"], tuner.products(job["job"])))
            except CheckError as error:
                failures.append(f"{model['name']}: {error}")
        with args.results.open("a") as results:
            results.write(tuner.hone("db", "export"))
    except (CheckError, tarfile.TarError) as error:
        failures.append(f"hone itself: {error}")
    for failure in failures:
        print(f"FAILED {failure}")
    return tuned, len(failures)


def _check_library(gpu: Gpu, folder: Path, name: str, tolerance: float) -> float | None:
    """Its cost, if it is right."""
    try:
        cost = check_network(gpu, FOLDER / "data", folder, name, tolerance)
    except CheckError as error:
        print(f"FAILED {name}: {error}")
        return None
    print(f"{name}: right, {cost / 1e3:.1f} us", flush=True)
    return cost


def _check(args: argparse.Namespace) -> int:
    contents = json.loads((FOLDER / "data/contents.json").read_text())
    gpu = Gpu(args.gpu)
    print(f"{gpu.name}, with code for {contents['target']}")
    costs, failures = _check_tasks(args, contents["tasks"], gpu.record(contents["target"]))
    rivals = [
        Rival(task["name"], costs[task["name"]], task["peer"], task["precision"])
        for task in contents["tasks"]
        if task["name"] in costs and task["peer"]
    ]
    with tempfile.TemporaryDirectory() as work:
        # A GPU may allow only one context, so this process takes its own after hone's runner has ended.
        tuned, failed = _tune_models(args, contents, Path(work))
        failures += failed
        gpu.enter_context()
        for network in contents["networks"]:
            failures += _check_library(gpu, FOLDER / "data", network["name"], network["tolerance"]) is None
        for name, tolerance, products in tuned:
            cost = _check_library(gpu, Path(work, name), name, tolerance)
            failures += cost is None
            rivals += [Rival(name, cost, {"kind": name}, "fp16")] if cost else []
            for (m, k, n), best in products.items():
                like = {"kind": "matmul", "m": m, "k": k, "n": n, "turned": True, "halves": True}
                rivals.append(Rival(f"{name}'s {m}x{k}x{n}, {best / 1e3:.1f} us", best, like, "fp16"))
    # PyTorch goes first, so that it loads its own cuBLAS.
    for rival in sorted(rivals, key=lambda it: it.peer["kind"] == "matmul") if not args.no_peers else []:
        peer, theirs = time_peer(gpu, args.gpu, rival.peer, rival.precision)
        share = f" {theirs / 1e3:.1f} us; hone has {theirs / rival.cost:.0%} of its speed" if theirs else ""
        print(f"{rival.name}: {peer}{share}", flush=True)
    print(f"{failures} failed. `hone db import {args.results}` takes the results.")
    return 1 if failures else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument("--seconds", type=float, default=60, help="for the candidates (default: 60)")
    parser.add_argument("--tuning-time", default="2m", metavar="TIME", help="for each model (default: 2m)")
    parser.add_argument("--tuning-trials", type=int, metavar="N", help="for each model, in its place")
    parser.add_argument(
        "--results", type=Path, default=Path("gpu-check.jsonl"), help="default: gpu-check.jsonl"
    )
    parser.add_argument("--no-peers", action="store_true", help="leave cuBLAS and PyTorch out")
    try:
        return _check(parser.parse_args())
    except (CheckError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
