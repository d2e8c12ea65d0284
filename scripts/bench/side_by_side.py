"""The quickstart's last step: times the tuned library beside the default one and ONNX Runtime.

The arguments are hone's path, and then those that `hone tune` had. It needs only NumPy and ONNX Runtime.
"""

import argparse
import json
import runpy
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from bench.errors import exit_with, progress
from bench.timing import speedup, time_in_turns

ROUNDS = 15


def _parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    """Also gives the flags that `hone build` shares with `hone tune`."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("hone", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    for only_for_tuning in ("--time", "--trials", "--seed", "--db", "--wait", "--priority", "--device"):
        parser.add_argument(only_for_tuning)
    for in_manifest in ("--name", "--target", "--threads"):
        parser.add_argument(in_manifest)
    return parser.parse_known_args()


def _sample_inputs(manifest: dict[str, Any]) -> dict[str, Any]:
    """At the largest sizes."""
    random = np.random.default_rng(0)
    sizes = {dim["name"]: dim["max"] for dim in manifest["dims"]}
    inputs = {}
    for port in manifest["inputs"]:
        shape = [sizes.get(extent, extent) for extent in port["shape"]]
        low, high = port["sample_range"]
        is_float = port["dtype"].startswith("float")
        values = (
            random.uniform(low, high, shape) if is_float else random.integers(low, high, shape, endpoint=True)
        )
        inputs[port["name"]] = np.asarray(values, port["dtype"])
    return inputs


def _onnx_runtime(model: Path, manifest: dict[str, Any], inputs: dict[str, Any]) -> Callable[[], object]:
    options = ort.SessionOptions()
    options.intra_op_num_threads = manifest["threads"]
    # hone knows the sizes when it compiles, so its peer does too.
    for port in ort.InferenceSession(model, providers=["CPUExecutionProvider"]).get_inputs():
        for name, extent in zip(port.shape, inputs[port.name].shape, strict=False):
            if isinstance(name, str):
                options.add_free_dimension_override_by_name(name, extent)
    run = partial(ort.InferenceSession(model, options, providers=["CPUExecutionProvider"]).run, None, inputs)
    run()
    return run


def main() -> int:
    args, flags = _parse_arguments()
    # A library's manifest is the JSON file beside its header, and the newest is this job's.
    header = max(args.output.glob("*.h"), key=lambda file: file.stat().st_mtime)
    manifest = json.loads(header.with_suffix(".json").read_text())
    inputs = _sample_inputs(manifest)
    try:
        tuned = runpy.run_path(str(header.with_suffix(".py")))["Session"]()
        peer = _onnx_runtime(args.model, manifest, inputs)
    except Exception as error:  # Each has classes of its own. The tuning has succeeded all the same.
        progress(f"The library and ONNX Runtime cannot both run this model here: {error}")
        return 0

    with tempfile.TemporaryDirectory() as empty:
        flags += ["--target", manifest["target"], "--threads", str(manifest["threads"])]
        command = [
            args.hone.absolute(),
            "build",
            args.model.absolute(),
            "-o",
            "out",
            "--name",
            "default",
            *flags,
        ]
        subprocess.run(command, cwd=empty, stdout=subprocess.DEVNULL, check=True)
        default = runpy.run_path(f"{empty}/out/default.py")["Session"]()
    runs: dict[str, Callable[[], object]] = {
        f"ONNX Runtime {ort.__version__}": peer,
        "hone, default": partial(default.run, inputs),
        "hone, tuned": partial(tuned.run, inputs),
    }
    seconds = time_in_turns(runs, ROUNDS)
    baseline = next(iter(seconds.values()))
    print(f"\nSide by side, on {manifest['threads']} thread{'s' * (manifest['threads'] > 1)}:")
    for name, times in seconds.items():
        print(f"  {name:22}{1e3 * statistics.median(times):10.3f} ms{speedup(times, baseline).median:8.2f}x")
    return 0


if __name__ == "__main__":
    exit_with(main)
