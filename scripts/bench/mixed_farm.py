"""One `hone tune` on a farm of this machine, an emulated Arm64 and an emulated Hexagon."""

import json
from pathlib import Path

import numpy as np

from bench.errors import BenchError
from bench.local_server import local_server
from bench.report import table
from bench.workbench import Bench

AGENTS = {
    "here": [],
    "arm64": ["--emulate", "--target", "aarch64-android+dotprod"],
    "hexagon": ["--emulate", "--target", "hexagon-v66"],
}


def _outputs(bench: Bench, folder: Path, emulate: bool) -> list[bytes]:
    flags = ["--emulate"] if emulate else []
    for number, port in enumerate(json.loads((folder / "model.json").read_text())["inputs"]):
        values = np.random.default_rng(number).uniform(-1, 1, port["shape"]) * (
            2 if "float" in port["dtype"] else 127
        )
        np.save(bench.work / f"input_{number}.npy", values.astype(port["dtype"]))
        flags += ["--input", f"{port['name']}=input_{number}.npy"]
    return [
        (bench.work / output["file"]).read_bytes()
        for output in bench.hone("run", folder, *flags, "--output-dir", "results")
    ]


def _products_in_a_packet(bench: Bench, folder: Path, window: str) -> str:
    kernels = bench.hone("bench", folder, "--emulate", "--profile")["kernels"]
    chosen = [
        it for it in kernels if it["task"].startswith("conv") and it["shape"].split(" /")[0].endswith(window)
    ]
    # A convolution's shape is "DATA * WEIGHTS /STRIDE". Its arithmetic would count the epilogue too.
    products = 0
    for kernel in chosen:
        data, _, weights, *stride = kernel["shape"].split()
        step = int(stride[0][1:]) if stride else 1
        pixels = np.prod([-(-int(extent) // step) for extent in data.split("x")[2:]])
        products += kernel["count"] * int(pixels * np.prod(list(map(int, weights.split("x")))))
    return f"{products / sum(kernel['cost'] for kernel in chosen):.0f}" if chosen else ""


def tune_everywhere(bench: Bench) -> None:
    rows = []
    with local_server(bench.args.hone, bench.work) as server:
        for key, own in AGENTS.items():
            server.add_agent(key, "--key", key, *own)
        for model in map(Path, bench.args.files or [bench.int8("resnet50", "QDQ")]):
            out = bench.work.absolute() / model.stem
            keys = [word for key in AGENTS for word in ("--device", key)]
            jobs = bench.hone(
                "tune",
                model.absolute(),
                *server.flags,
                *keys,
                "--threads",
                1,
                "--time",
                bench.args.time,
                "--name",
                "model",
                "-o",
                out,
            )
            wanted = _outputs(bench, out / "here", False)
            for key, job in zip(AGENTS, jobs, strict=True):
                if _outputs(bench, out / key, key != "here") != wanted:
                    raise BenchError(f"{model} gives other results on {key}")
                rates = [
                    _products_in_a_packet(bench, out / key, window) if key == "hexagon" else ""
                    for window in ("x3x3", "x1x1")
                ]
                costs = [f"{job[cost]:,.0f}" for cost in ("default_cost", "tuned_cost")]
                rows.append([model.name, key, str(job["trials"]), job["unit"], *costs, *rates])
    print(
        "\n".join(
            table(["Model", "Device", "Trials", "Unit", "Default", "Tuned", "3x3, in a packet", "1x1"], rows)
        )
    )
    print("Each model's outputs are the same bytes on all three.")
