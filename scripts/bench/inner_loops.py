"""Arm64's inner loops in llvm-mca's model of a Cortex-X1, which knows nothing of caches."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.checkout import llvm_tool
from bench.report import table
from bench.workbench import Bench

# For each instruction, a form that depends only on its own total.
PRODUCTS = {
    "fmla": "fmla v{}.4s, v30.4s, v31.s[0]",
    "udot": "udot v{}.4s, v30.16b, v31.4b[0]",
    "usmmla": "usmmla v{}.4s, v30.16b, v31.16b",
}
TURNS = 200


def _cycles(lines: list[str]) -> float:
    """For one turn of a loop. An X1 has no matrix products, but its model is the Neoverse V1's, which has."""
    text = "\n".join(lines)
    command = [
        llvm_tool("llvm-mca"),
        "-mtriple=aarch64",
        "-mcpu=cortex-x1",
        "-mattr=+i8mm",
        f"-iterations={TURNS}",
    ]
    report = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / TURNS


def _inner_loops(assembly: str) -> Iterator[list[str]]:
    for label, body in re.findall(r"^(\.LBB\w+):[^\n]*\n((?:(?!\.LBB)[^\n]*\n)*)", assembly, re.MULTILINE):
        lines = [line.split("//")[0].strip() for line in body.splitlines()]
        ends = [k for k, line in enumerate(lines) if line.endswith(label)]
        if ends:
            yield [line for line in lines[: ends[0] + 1] if line and not line.startswith(".")]


def _shares(bench: Bench, model: Path, flags: list[str], product: str) -> Iterator[tuple[float, float]]:
    """For each task, its arithmetic and its largest loop's share of the peak."""
    peak = 28 / _cycles([PRODUCTS[product].format(register) for register in range(28)])
    for task in bench.hone("tasks", model, *flags):
        assembly = bench.hone("show", model, *flags, "--stage", "asm", "--task", task["key"])["text"]
        loops = [(sum(line.startswith(product) for line in loop), loop) for loop in _inner_loops(assembly)]
        count, loop = max(loops, default=(0, []))
        if count > 0 and task["kind"] in ("conv", "matmul"):
            yield task["flop"] * task["count"], count / _cycles(loop) / peak


def model_loops(bench: Bench) -> None:
    _, floats, _ = bench.network("resnet50")
    integers = bench.int8("resnet50", "QDQ")
    rows = []
    for model, features, product in [
        (floats, "", "fmla"),
        (integers, "+dotprod", "udot"),
        (integers, "+i8mm", "usmmla"),
    ]:
        target = "aarch64-android" + features
        shares = list(_shares(bench, model.absolute(), ["--target", target, "--threads", "1"], product))
        mean = sum(flop for flop, _ in shares) / sum(flop / share for flop, share in shares)
        extremes = [min(share for _, share in shares), max(share for _, share in shares)]
        rows.append([target, product, str(len(shares)), *(f"{share:.0%}" for share in (mean, *extremes))])
    print("\n".join(table(["Target", "Instruction", "Kernels", "Share of peak", "Least", "Most"], rows)))
