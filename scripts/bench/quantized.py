"""Measures quantised and bf16 models beside their peers, on one thread.

`speed` tunes and times int8 ResNet-50 and MiniLM, any TFLite files, and bf16 BERT-base where it can run.
`accuracy` compares int8 results with the float model's, on inputs that calibration has not seen.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from bench.avx2 import add_avx2_flag, target_for
from bench.engines import HoneLibrary
from bench.errors import BenchError, exit_with
from bench.flags import add_common_flags
from bench.quantizing import Inputs, samples_for
from bench.report import table
from bench.tensors import Tensor
from bench.workbench import Bench

FORMS = [("resnet50", "QDQ"), ("resnet50", "QOperator"), ("minilm", "dynamic")]


def _ort(path: Path, exact: bool = False) -> Callable[[Inputs], Tensor]:
    """Without VNNI its sums of pairs saturate, unless it is asked to be `exact`."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda inputs: np.asarray(session.run(None, inputs)[0])


def _race_tflite(bench: Bench, path: Path) -> Iterator[list[str]]:
    quick = Interpreter(str(path), num_threads=1)
    plain = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    random = np.random.default_rng(0)
    inputs = {
        port["name"]: random.uniform(-100, 100, port["shape"]).astype(port["dtype"])
        for port in quick.get_input_details()
    }
    for interpreter in (quick, plain):
        interpreter.allocate_tensors()
        for port in interpreter.get_input_details():
            interpreter.set_tensor(port["index"], inputs[port["name"]])
        interpreter.invoke()
    ours = HoneLibrary(bench.library(path, {}, "--target", bench.args.target), inputs, 1)
    ours.run()
    wanted = plain.get_tensor(plain.get_output_details()[0]["index"])
    if np.abs(ours.outputs[0] - wanted.astype(float)).max() > (
        1e-4 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 1
    ):
        raise BenchError(f"{path} differs from LiteRT's reference kernels")
    return bench.race(path.name, ours, {"LiteRT with XNNPACK": quick.invoke})


def speed(bench: Bench) -> None:
    rows: list[list[str]] = []
    for name, form in FORMS:
        model, _, (inputs, *_) = bench.network(name)
        path = bench.int8(name, form)
        peers = {
            "ONNX Runtime": partial(_ort(path), inputs),
            "ONNX Runtime, exact": partial(_ort(path, True), inputs),
        }
        library = bench.library(path, model.dims, "--target", bench.args.target)
        rows += bench.race(f"{name} {form}", HoneLibrary(library, inputs, 1), peers)
    for path in bench.args.tflite:
        rows += _race_tflite(bench, path)
    if not bench.args.avx2 and "avx512_bf16" in Path("/proc/cpuinfo").read_text():
        model, path, (inputs, *_) = bench.network("bert-base")
        rough, fine = (
            HoneLibrary(bench.library(path, model.dims, "--precision", it), inputs, 1)
            for it in ("bf16", "fp32")
        )
        rows += bench.race("bert-base bf16", rough, {"hone in fp32": fine.run})
    print("\n".join(table(["Model", "Peer", "hone ms", "Peer ms", "Speed-up"], rows)))


def _results(library: Path, samples: Sequence[Inputs]) -> Tensor:
    inputs = {name: value.copy() for name, value in samples[0].items()}
    ours = HoneLibrary(library, inputs, 1)
    results = []
    for sample in samples:
        for name, value in sample.items():
            inputs[name][...] = value
        ours.run()
        results.append(ours.outputs[0].copy())
    return np.array(results)


def accuracy(bench: Bench) -> None:
    rows = []
    for name in ("resnet50", "minilm"):
        model, path, samples = bench.network(name)
        unseen = samples_for(model, bench.args.models, 16, 1)
        exact = np.array(list(map(_ort(path), unseen)), np.float64)
        forms = ["QDQ", *(form for other, form in FORMS if other == name and form != "QDQ")]
        files = {f"ONNX Runtime, {form}": bench.int8(name, form) for form in forms}
        # hone holds out every fourth sample, so these leave it the same ones to calibrate on as its peer has.
        samples = list(samples)
        for place in range(3, len(samples) * 4 // 3, 4):
            samples.insert(place, unseen[place // 4])
        stacked: dict[str, Any] = {key: [sample[key] for sample in samples] for key in samples[0]}
        np.savez(bench.work / "samples.npz", **stacked)
        for method in bench.args.methods:
            target = files[f"hone, {method}"] = bench.work.absolute() / f"{name}-{method}.onnx"
            # The table is to show what a poor method costs, so none is refused.
            flags = ["--method", method, "--max-output-error", "1000%", "--min-agreement", "0"]
            bench.hone("quantize", path.absolute(), "--calibration", "samples.npz", *flags, "-o", target)
        for quantiser, file in files.items():
            ours = _results(bench.library(file, model.dims), unseen)
            theirs = np.array(list(map(_ort(file, True), unseen)))
            cosine = np.vdot(exact, ours) / np.linalg.norm(exact) / np.linalg.norm(ours)
            errors = [np.linalg.norm(it - exact) / np.linalg.norm(exact) for it in (ours, theirs)]
            rows.append([name, quantiser, f"{cosine:.5f}", *(f"{100 * error:.2f}%" for error in errors)])
    print("\n".join(table(["Model", "Quantiser", "Cosine", "RMS error", "Run by ONNX Runtime"], rows)))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/quantized-benchmark", description=__doc__)
    parser.add_argument("what", choices=["speed", "accuracy"])
    parser.add_argument("tflite", nargs="*", type=Path, metavar="FILE.tflite")
    parser.add_argument(
        "--time", help="tune each model for so long (default: build from the earlier runs' log)"
    )
    parser.add_argument("--methods", nargs="+", default=["minmax", "percentile", "entropy"])
    add_avx2_flag(parser)
    add_common_flags(parser)
    args = parser.parse_intermixed_args()
    args.target = target_for(args)
    (speed if args.what == "speed" else accuracy)(Bench(args, "quantized"))
    return 0


if __name__ == "__main__":
    exit_with(main)
