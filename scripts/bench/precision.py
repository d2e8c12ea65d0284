"""Tunes trained models under error budgets, and measures them beside peers that lower precision too.

Errors are against ONNX Runtime in float32 with its optimiser off, on samples that no tool has seen.
Everything runs on one thread.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from bench import catalog
from bench.avx2 import add_avx2_flag, target_for
from bench.engines import Engine, HoneLibrary, OnnxRuntime, OpenVino
from bench.errors import BenchError, exit_with
from bench.flags import add_common_flags
from bench.make_models import ensure_model
from bench.quantizing import Inputs, quantize_with_ort
from bench.real_samples import Photographs, Reviews, Samples
from bench.reference import Reference, compute_reference
from bench.report import table
from bench.tensors import Tensor
from bench.timing import speedup, time_in_turns
from bench.tuning import LIBRARY_NAME, file_digest
from bench.workbench import Bench

FLOAT32 = "hone, float32"
# ONNX Runtime keeps every activation of every calibration sample in memory.
PEER_SAMPLES = 32


@dataclass(frozen=True)
class Case:
    samples: Samples
    given: int
    unseen: int
    has_labels: bool = True


BERT_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
CASES = {
    "minilm": Case(Reviews("sentence-transformers/all-MiniLM-L6-v2", 8, BERT_INPUTS), 128, 256, False),
    "distilbert-sst2": Case(Reviews(catalog.SST2.repository, 1, BERT_INPUTS[:2]), 512, 512),
    "resnet50": Case(Photographs("input", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)), 256, 256),
    "vit-imagenet": Case(Photographs("pixel_values", (0.5,) * 3, (0.5,) * 3), 256, 128),
}


def _stored_samples(case: Case, folder: Path, name: str, part: int) -> tuple[Path, list[Inputs]]:
    file = folder / f"{name}-{('given', 'unseen')[part]}.npz"
    if not file.exists():
        made = case.samples.make(folder, part, (case.given, case.unseen)[part])
        stacked: dict[str, Any] = {key: [sample[key] for sample in made] for key in made[0]}
        np.savez(file, **stacked)
    arrays = dict(np.load(file))
    return file, [dict(zip(arrays, values, strict=True)) for values in zip(*arrays.values(), strict=True)]


def _libraries(bench: Bench, model: catalog.Model, path: Path, samples: Path) -> Iterator[tuple[str, Path]]:
    """A tuned library must be the one that the log rebuilds, with no samples."""
    sizes = [f"--dim={name}={extent}" for name, extent in model.dims.items()]
    flags = [path.absolute(), *sizes, "--name", LIBRARY_NAME, "--threads", 1, "--target", bench.args.target]
    for budget in ["", *bench.args.budgets]:
        folder = bench.work.absolute() / f"{model.name}-{budget.strip('%') or 'float32'}"
        log = folder.with_name(f"{folder.name}.db")
        own = [*flags, "--db", log, "-o", folder, *(["--max-error", budget] if budget else [])]
        if not folder.exists():
            calibration = ["--calibration", samples.absolute()] if budget else []
            bench.hone("tune", *own, *calibration, "--time", bench.args.time)
        tuned = file_digest(folder / f"lib{LIBRARY_NAME}.so")
        bench.hone("build", *own)
        if tuned != file_digest(folder / f"lib{LIBRARY_NAME}.so"):
            raise BenchError(f"the log rebuilds {folder} with other bytes; delete it if it is another hone's")
        yield f"hone, {budget}" if budget else FLOAT32, folder


def _outputs(engine: Engine, reference: Reference, samples: Sequence[Inputs]) -> Tensor:
    results = []
    for sample in samples:
        for name, value in sample.items():
            reference.inputs[name][...] = value
        engine.run()
        results.append(engine.outputs[0].astype(np.float64))
    return np.array(results)


def _exact_outputs(path: Path, samples: Sequence[Inputs]) -> Tensor:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return np.array([session.run(None, sample)[0] for sample in samples], np.float64)


def _measure(bench: Bench, name: str) -> Iterator[list[str]]:
    case = CASES[name]
    (model,) = catalog.select([name])
    path = ensure_model(model, bench.args.models)
    file, given = _stored_samples(case, bench.args.models, name, 0)
    _, unseen = _stored_samples(case, bench.args.models, name, 1)
    reference = compute_reference(path, model.dims)

    engines: dict[str, Engine] = {
        title: HoneLibrary(folder, reference.inputs, 1)
        for title, folder in dict(_libraries(bench, model, path, file)).items()
    }
    for title, form in (("dynamic", "dynamic"), ("static", "QDQ")):
        int8 = quantize_with_ort(path, bench.work / f"{name}-{form}.onnx", form, given[:PEER_SAMPLES])
        engines[f"ONNX Runtime, {title} int8"] = OnnxRuntime(int8, model.dims, reference, 1)
    engines["OpenVINO, default"] = OpenVino(path, model.dims, reference, 1, is_float32=False)

    exact = _exact_outputs(path, unseen)
    found = {title: _outputs(engine, reference, unseen) for title, engine in engines.items()}
    runs: dict[str, Callable[[], object]] = {title: engine.run for title, engine in engines.items()}
    seconds = time_in_turns(runs, bench.args.rounds)
    for title, outputs in found.items():
        labels = np.mean(outputs.argmax(-1) == exact.argmax(-1))
        yield [
            name,
            title,
            f"{100 * np.linalg.norm(outputs - exact) / np.linalg.norm(exact):.2f}%",
            f"{100 * labels:.1f}%" if case.has_labels else "",
            f"{1e3 * statistics.median(seconds[title]):.3g}",
            f"{speedup(seconds[title], seconds[FLOAT32]).median:.2f}",
        ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/precision-benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"of {', '.join(CASES)} (default: all)")
    parser.add_argument("--time", default="5m", help="for each library that --work lacks (default: 5m)")
    parser.add_argument("--budgets", nargs="*", default=["0.5%", "1%", "2%", "5%"], metavar="SHARE")
    add_avx2_flag(parser)
    add_common_flags(parser)
    args = parser.parse_args()
    if unknown := set(args.names) - set(CASES):
        parser.error(f"there are no real samples for {', '.join(unknown)}")
    args.target = target_for(args)
    bench = Bench(args, "precision")
    columns = ["Model", "Engine", "Error", "Labels kept", "ms", "Over hone's float32"]
    for name in args.names or CASES:
        print("\n".join(table(columns, list(_measure(bench, name)))), flush=True)
    return 0


if __name__ == "__main__":
    exit_with(main)
