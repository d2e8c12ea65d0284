"""Builds networks for GPUs with default schedules, and runs them under the emulator beside ONNX Runtime. The
exit status is 1 if one is wrong, or if ptxas spills a register."""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np

from bench import catalog
from bench.errors import exit_with
from bench.flags import add_common_flags
from bench.make_models import ensure_model
from bench.reference import Reference, compute_reference
from bench.workbench import Bench

# As shares of the largest output.
TOLERANCES = {"fp32": 1e-4, "tf32": 2e-2, "fp16": 2e-2, "bf16": 0.16}


def _spilled_bytes(library: Path, target: str) -> int:
    ptxas = shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas"
    total = 0
    for module in re.findall(rb"\.version 7[^\0]*", library.read_bytes()):
        library.with_name("kernel.ptx").write_bytes(module)
        command = [
            ptxas,
            "-v",
            "-arch=" + target.replace("cuda-sm", "sm_"),
            "kernel.ptx",
            "-o",
            "kernel.cubin",
        ]
        report = subprocess.run(
            command, cwd=library.parent, capture_output=True, text=True, check=True
        ).stderr
        total += sum(map(int, re.findall(r"(\d+) bytes spill stores", report)))
    return total


def _error(bench: Bench, folder: Path, reference: Reference) -> float:
    reference.save(folder)
    inputs = [f"--input={name}={folder}/input_{name}.npy" for name in reference.inputs]
    outputs = bench.hone("run", folder, "--emulate", *inputs, "--output-dir", folder / "results")
    found = [np.load(bench.work / output["file"]) for output in outputs]
    pairs = zip(found, reference.outputs, strict=True)
    return float(np.max([np.abs(ours - theirs).max() / np.abs(theirs).max() for ours, theirs in pairs]))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/gpu-emulation", description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=["networks"], metavar="MODEL", help="default: the eight networks"
    )
    parser.add_argument("--targets", nargs="+", default=["cuda-sm80", "cuda-sm90"], metavar="TARGET")
    parser.add_argument("--precisions", nargs="+", default=["fp32", "fp16"], choices=list(TOLERANCES))
    add_common_flags(parser)
    args = parser.parse_args()
    args.time = None
    bench = Bench(args, "gpu-emulation")
    status = 0
    for model in catalog.select(args.names):
        path = ensure_model(model, args.models)
        reference = compute_reference(path, model.dims)
        for target in args.targets:
            for precision in args.precisions:
                folder = bench.library(path, model.dims, "--target", target, "--precision", precision)
                spilled = _spilled_bytes(next(folder.glob("*.so")), target)
                error = _error(bench, folder, reference)
                shutil.rmtree(folder)
                passed = error <= TOLERANCES[precision] and spilled == 0
                status = status if passed else 1
                verdict = "" if passed else " FAILED"
                print(
                    f"{model.name} {target} {precision}: error {error:.1e}, {spilled} bytes spilled{verdict}",
                    flush=True,
                )
    return status


if __name__ == "__main__":
    exit_with(main)
