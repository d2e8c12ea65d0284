"""Compares a zoo model's library with the oracle."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.engines import HoneLibrary, OnnxRuntime
from bench.quantizing import Inputs
from bench.reference import Reference, open_oracle
from bench.tensors import Tensor
from bench.zoo_models import Cut, ZooModel

FLOAT32_TOLERANCE = 1e-4
# A sensitive model may be off by so many times what ONNX Runtime's own optimiser moves it by.
ALLOWANCE = 2


@dataclass(frozen=True)
class Verdict:
    error: float
    tolerance: float = FLOAT32_TOLERANCE


def error_of(found: Tensor, expected: Tensor) -> float:
    """As an error budget counts it. An empty result shows nothing, so it fails."""
    if found.shape != expected.shape or expected.size == 0 or not np.isfinite(found).all():
        return float("inf")
    exact = expected.astype(np.float64)
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def ask_oracle(model: ZooModel, path: Path, runs: Sequence[Inputs]) -> list[Reference]:
    """With the constants and the state among the inputs and outputs."""
    oracle = open_oracle(path)
    names = [value.name for value in oracle.get_outputs()]
    others = {name: np.array(value) for name, value in model.constants.items()}
    others |= {name: np.zeros(shape, np.float32) for name, (_, shape) in model.state.items()}
    references = []
    for inputs in runs:
        given = {name: np.array(tensor, order="C") for name, tensor in {**inputs, **others}.items()}
        references.append(Reference(given, oracle.run(None, given), names))
        others |= {
            name: references[-1].outputs[names.index(output)] for name, (output, _) in model.state.items()
        }
    return references


def passed_inputs(model: ZooModel, reference: Reference) -> Inputs:
    return {name: it for name, it in reference.inputs.items() if name not in {*model.constants, *model.state}}


def _results(engine: HoneLibrary | OnnxRuntime, model: ZooModel) -> list[Tensor]:
    engine.run()
    return [_comparable(output, model) for output in engine.outputs]


def _comparable(output: Tensor, model: ZooModel) -> Tensor:
    return output[np.argsort(output.sum(axis=1))] if model.has_unordered_rows else output


def _judge_stream(model: ZooModel, library: Path, references: Sequence[Reference]) -> Verdict:
    """One session takes every chunk, and its results are compared as one signal."""
    ((name, first),) = passed_inputs(model, references[0]).items()
    chunk = first.copy()
    engine = HoneLibrary(library, {name: chunk}, 1)
    results = []
    for reference in references:
        chunk[...] = reference.inputs[name]
        results.append(_results(engine, model)[0].copy())
    return Verdict(error_of(np.stack(results), np.stack([reference.outputs[0] for reference in references])))


def _judge_runs(
    model: ZooModel, path: Path, library: Path, references: Sequence[Reference]
) -> Iterator[Verdict]:
    for reference in references:
        ours = _results(HoneLibrary(library, reference.inputs, 1), model)
        exact = [_comparable(output, model) for output in reference.outputs]
        optimised = _results(OnnxRuntime(path, {}, reference, 1), model) if model.is_sensitive else exact
        for found, theirs, expected in zip(ours, optimised, exact, strict=True):
            allowed = ALLOWANCE * error_of(theirs, expected) if model.is_sensitive else 0
            yield Verdict(error_of(found, expected), max(FLOAT32_TOLERANCE, allowed))


def _save_with_outputs(source: onnx.ModelProto, names: Sequence[str], path: Path) -> Path:
    copy = onnx.ModelProto()
    copy.CopyFrom(source)
    copy.graph.output.extend(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names
    )
    onnx.save(copy, path)
    return path


def _feed_from_input(source: onnx.ModelProto, cut: Cut) -> None:
    """The readers of the cut tensor get as much of a new input, "given", as that tensor has."""
    graph = source.graph
    for node in graph.node:
        node.input[:] = ["fed" if name == cut.tensor else name for name in node.input]
    graph.input.append(helper.make_tensor_value_info("given", onnx.TensorProto.FLOAT, cut.shape))
    graph.initializer.append(numpy_helper.from_array(np.zeros(len(cut.shape), np.int64), "origin"))
    graph.node.append(helper.make_node("Shape", [cut.tensor], ["wanted"]))
    graph.node.append(helper.make_node("Slice", ["given", "origin", "wanted"], ["fed"]))


def _judge_cut(
    model: ZooModel,
    cut: Cut,
    path: Path,
    library: Path,
    references: Sequence[Reference],
    build: Callable[[Path, Path], None],
) -> Iterator[Verdict]:
    for reference in references:
        found = _results(HoneLibrary(library, reference.inputs, 1), model)[0]
        if found.shape != reference.outputs[0].shape or not np.isfinite(found).all():
            yield Verdict(float("inf"))
    source = onnx.load(path)
    copy = library.with_name("cut.onnx")
    runs = []
    for seen in ask_oracle(
        model, _save_with_outputs(source, [cut.tensor], copy), [it.inputs for it in references]
    ):
        given = np.zeros(cut.shape, np.float32)
        given[..., : seen.outputs[-1].shape[-1]] = seen.outputs[-1]
        runs.append({**seen.inputs, "given": given})
    _feed_from_input(source, cut)
    build(_save_with_outputs(source, cut.probes, copy), library.with_name("cut"))
    yield from _judge_runs(model, copy, library.with_name("cut"), ask_oracle(model, copy, runs))


def judge(
    model: ZooModel,
    path: Path,
    library: Path,
    references: Sequence[Reference],
    build: Callable[[Path, Path], None],
) -> Verdict:
    """The verdict that is nearest to failing. `build` makes a file's library in a folder."""
    if model.state:
        return _judge_stream(model, library, references)
    verdicts = (
        _judge_cut(model, model.cut, path, library, references, build)
        if model.cut
        else _judge_runs(model, path, library, references)
    )
    return max(verdicts, key=lambda verdict: verdict.error / verdict.tolerance)
