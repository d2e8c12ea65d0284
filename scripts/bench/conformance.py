"""Runs ONNX's own node tests through `hone build` and `hone run`.

A test passes, is refused with a reason, or is wrong. The exit status is 1 if any is wrong or crashes.
"""

import argparse
import collections
import json
import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from bench.checkout import BIN
from bench.errors import exit_with

DEBIAN_FOLDER = Path("/usr/share/libonnx-testdata/data/node")

# Tests whose own data contradicts the specification.
DISPUTED = {
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "the data counts what ceil_mode lets a window hang over, which is not padding"
    ),
    r"test_castlike_(FLOAT_to_BFLOAT16|BFLOAT16_to_FLOAT)(_expanded)?": (
        "in the data of ONNX 1.12, the second input does not have its declared shape"
    ),
    r"test_maxunpool_export_with_output_shape": (
        "indices count in the output, and the data of ONNX 1.12 counts them in a smaller tensor"
    ),
    r"test_qlinearmatmul_[23]D_int8_float(16|32)": "the data of ONNX 1.17 wraps where a result must saturate",
    r"test_resize_downsample_scales_(cubic|linear)_align_corners": (
        "align_corners divides by the resized tensor's length, and the data by a fractional one"
    ),
}

# The expected outputs of these are one generator's numbers, so only their types and shapes can be compared.
RANDOM = r"test_bernoulli.*"
# The specification leaves the result undefined where a float is outside the integer type's range.
UNDEFINED_OUT_OF_RANGE = r"test_cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?"
MAX_EXTENT = "32"


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    inputs: Sequence[Any]
    outputs: Sequence[Any]


def _array(value: Any) -> Any:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def cases_in(folder: Path) -> Iterator[Case]:
    """Each subfolder has model.onnx and test_data_set_0/."""
    for path in sorted(folder.glob("*/model.onnx")):
        model = onnx.load(path)

        def read(kind: str, values: Sequence[onnx.ValueInfoProto], path: Path = path) -> list[Any]:
            files = sorted(path.parent.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda f: (len(f.name), f))
            tensors = [value.type.HasField("tensor_type") for value in values]
            return [onnx.load_tensor(str(f)) if ok else None for f, ok in zip(files, tensors, strict=False)]

        yield Case(
            path.parent.name, model, read("input", model.graph.input), read("output", model.graph.output)
        )


def cases_of_package() -> Iterator[Case]:
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        for case in collect_testcases():
            if case.model is not None and case.data_sets:
                yield Case(case.name, case.model, *case.data_sets[0])


def _with_constants(case: Case) -> Iterator[onnx.ModelProto]:
    """The model as it is, and then with more and more inputs as constants: small ones decide shapes."""
    yield case.model
    for first, largest in ((1, 8), (0, 8), (1, 1024)):
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        for value, data in list(zip(model.graph.input, case.inputs, strict=False))[first:]:
            if np.size(array := _array(data)) <= largest:
                model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), value.name))
        yield model


def _mismatch(found: Any, expected: Any) -> str | None:
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype}{list(found.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.name not in ("float16", "float32", "float64", "bfloat16"):
        if expected.dtype.name.startswith("float"):  # Of 8 bits or fewer, where results are exact.
            found, expected = found.astype(np.float32), expected.astype(np.float32)
        right = (found == expected) | ((found != found) & (expected != expected))
    else:
        # ONNX's relative tolerance, and a few roundings of the largest value for what cancels out.
        rounding = {"float16": 2**-10, "bfloat16": 2**-7}.get(expected.dtype.name, 2**-23)
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        slack = 1e-7 + rounding * largest * (1 if expected.itemsize == 2 else 8)
        right = np.isclose(found.astype(float), expected.astype(float), rtol=1e-3, atol=slack, equal_nan=True)
    return None if right.all() else f"{found[~right][:3]}, not {expected[~right][:3]}"


def judge(hone: Path, case: Case, target: str) -> tuple[str, str]:
    """The outcome, and the reason for any but "passed"."""
    with tempfile.TemporaryDirectory() as scratch:

        def call(*arguments: str) -> tuple[int, str]:
            done = subprocess.run(
                [hone, *arguments], cwd=scratch, capture_output=True, text=True, check=False
            )
            return done.returncode, done.stderr.strip()

        folder = Path(scratch)
        shapes = [
            f"--shape={value.name}={'x'.join(map(str, np.shape(_array(data))))}"
            for value, data in zip(case.model.graph.input, case.inputs, strict=False)
            if value.type.HasField("tensor_type")
            and not all(dim.HasField("dim_value") for dim in value.type.tensor_type.shape.dim)
        ]
        for model in _with_constants(case):
            onnx.save(model, folder / "model.onnx")
            machine = ["--threads", "1", "--target", target]
            status, error = call(
                "build", "model.onnx", "-o", "out", "--max-extent", MAX_EXTENT, *machine, *shapes
            )
            if status != 2 or "not supported" in error:
                break
        if status != 0:
            return "refused" if status == 2 else "crashed", error

        flags = [] if target.startswith(("host", "x86")) else ["--emulate"]
        given = dict(zip((value.name for value in case.model.graph.input), case.inputs, strict=False))
        manifest = json.loads((folder / "out/model.json").read_text())
        for number, port in enumerate(manifest["inputs"]):
            array = np.asarray(_array(given[port["name"]]))
            np.save(folder / f"{number}.npy", array.view(port["dtype"]) if "format" in port else array)
            flags.append(f"--input={port['name']}={number}.npy")
        status, error = call("run", "out", "--output-dir", ".", *flags)
        dispute = next((why for name, why in DISPUTED.items() if re.fullmatch(name, case.name)), None)
        if status == 2 and dispute:
            return "disputed", dispute
        if status != 0:
            return "wrong" if status == 2 else "crashed", error
        for number, (port, output) in enumerate(zip(manifest["outputs"], case.outputs, strict=True)):
            found = np.load(folder / f"output_{number}.npy").view(port.get("format", port["dtype"]))
            expected = np.asarray(_array(output))
            if expected.dtype == port["dtype"]:  # ONNX 1.12 stores bfloat16 as its bits.
                expected = expected.view(found.dtype)
            if re.fullmatch(RANDOM, case.name) and (found.dtype, found.shape) == (
                expected.dtype,
                expected.shape,
            ):
                return "random", "its numbers are one generator's"
            if re.fullmatch(UNDEFINED_OUT_OF_RANGE, case.name):
                source = _array(case.inputs[0])
                with np.errstate(invalid="ignore"):
                    expected = np.where(
                        source.astype(found.dtype).astype(source.dtype) == source, expected, found
                    )
            if mismatch := _mismatch(found, expected):
                return ("disputed", dispute) if dispute else ("wrong", f"output {number} has {mismatch}")
    return "passed", ""


def judge_all(hone: Path, cases: Sequence[Case], target: str = "host") -> dict[str, tuple[str, str]]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(
            zip(
                (case.name for case in cases),
                pool.map(lambda case: judge(hone, case, target), cases),
                strict=True,
            )
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/conformance", description=__doc__)
    parser.add_argument(
        "suite", help="debian (libonnx-testdata), package (the onnx Python package), or a folder"
    )
    parser.add_argument("--only", default="", metavar="PATTERN", help="only the tests whose names match")
    parser.add_argument("--target", default="host", help="one that is not x86 is emulated (default: host)")
    parser.add_argument("--hone", type=Path, default=BIN / "hone", help="default: build/bin/hone")
    args = parser.parse_args()

    folder = DEBIAN_FOLDER if args.suite == "debian" else Path(args.suite)
    cases = cases_of_package() if args.suite == "package" else cases_in(folder)
    results = judge_all(
        args.hone.resolve(), [case for case in cases if re.search(args.only, case.name)], args.target
    )
    for name, (outcome, reason) in results.items():
        if outcome != "passed":
            print(f"{outcome} {name}: {' '.join(reason.split())}")
    counts = collections.Counter(outcome for outcome, _ in results.values())
    print(
        f"{len(results)} tests:", ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    )
    return 1 if counts["wrong"] or counts["crashed"] or not results else 0


if __name__ == "__main__":
    exit_with(main)
