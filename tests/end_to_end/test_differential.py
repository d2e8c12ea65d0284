"""Random graphs of every family of operators, on extreme inputs, against an independent reference.

HONE_TEST_SEEDS=FIRST,COUNT runs other graphs, or more. HONE_TEST_TARGET builds all of them for that target.
"""

import os
import re
import subprocess

import numpy as np
import onnx
import pytest

from bench.checkout import BIN
from differential import composites, elementwise, movement, products, rows
from differential.graph import Graph, model_of
from differential.rounding import Run, judge
from driver import hone
from logs import log_winners

FAMILIES = [
    family for module in (composites, elementwise, movement, products, rows) for family in module.FAMILIES
]
FIRST, COUNT = map(int, os.environ.get("HONE_TEST_SEEDS", "0,120").split(","))
GRAPHS_IN_A_TEST = 20

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def random_graph(seed):
    """Each family comes first in its turn. Most nodes that meet bad input, or start afresh, are redone."""
    graph = Graph(seed)
    wanted = graph.between(2, 7)
    while len(graph.nodes) < wanted and not graph.faults:
        parts = (graph.nodes, graph.results, graph.inputs, graph.constants)
        before = [len(part) for part in parts]
        (graph.one_of(*FAMILIES) if graph.nodes else FAMILIES[seed % len(FAMILIES)])(graph)
        added = graph.nodes[before[0] :]
        continues = any(operand in graph.results[: before[1]] for node in added for operand in node[1])
        if graph.chance(0.7 if graph.faults else 0 if continues or not before[0] else 0.9):
            for part, length in zip(parts, before, strict=True):
                del part[length:]
            graph.faults.clear()
    return graph


def runs_of(graph, count):
    """Each is its outputs, and the nodes that met bad input."""
    runs = [Run(), *(Run(np.random.default_rng(seed)) for seed in range(count))]
    return [(graph.evaluate(run), run.faults) for run in runs]


def build_and_run(graphs, target, algorithm=None):
    """Each graph's outputs, or the error. Each task that has the algorithm runs it."""
    onnx.save(model_of(graphs), "model.onnx")
    flags = ["model.onnx", "--target", target]
    if algorithm:
        flags += log_winners(flags, algorithm)
    built = hone("build", *flags, "-o", "out")
    assert (built["tuned"] > 0) == bool(algorithm)
    command = [BIN / "hone", "run", "out", "--output-dir", "results"]
    command += ["--emulate"] * (not target.startswith(("host", "x86")))
    for value in (value for graph in graphs for value in graph.inputs):
        np.save(f"{value.name}.npy", value.plain)
        command += ["--input", f"{value.name}={value.name}.npy"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        assert done.returncode == 2, done.stderr
        return done.stderr
    files = (f"results/output_{number}.npy" for number in range(10**6))
    return [[np.load(next(files)) for _ in graph.outputs()] for graph in graphs]


def compare(graph, outputs, runs):
    """What is wrong, how many values the reference pins down, and how many there are."""
    wrongs, pinned, count = [], 0, 0
    for number, (found, value) in enumerate(zip(outputs, graph.outputs(), strict=True)):
        assert (found.dtype, found.shape) == (value.dtype, value.shape), value.name
        wrong, is_pinned = judge(found, [run[0][number] for run in runs])
        pinned, count = pinned + is_pinned.sum(), count + found.size
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            wrongs.append(
                f"{value.name}{at} is {found[at]!r}, not {value.plain[at]!r}; {wrong.sum()} are wrong"
            )
    return wrongs, pinned / max(count, 1)


def check_outputs(graph, outputs, runs):
    """A few runs can miss a rounding that decides a comparison, so a disagreement gets many more."""
    wrongs, pinned = compare(graph, outputs, runs)
    if wrongs:
        wrongs, pinned = compare(graph, outputs, runs_of(graph, 200))
    assert not wrongs, "\n".join([*wrongs, onnx.printer.to_text(model_of([graph]).graph)[:4000]])
    return pinned


def check_alone(graph, runs, target):
    """It meets bad input, or may, by how it rounds."""
    result = build_and_run([graph], target)
    if isinstance(result, str):
        assert set(re.findall(r"node '(\w+)'", result)) & set().union(*(faults for _, faults in runs)), result
    else:
        assert not all(faults for _, faults in runs), f"{graph.faults} gave a result"
        check_outputs(graph, result[0], runs)


@pytest.mark.parametrize("first", range(FIRST, FIRST + COUNT, GRAPHS_IN_A_TEST))
def test_random_graphs_are_right(first, record_property):
    target = os.environ.get("HONE_TEST_TARGET", ["host", "x86-64-v3"][first // GRAPHS_IN_A_TEST % 2])
    graphs = [random_graph(seed) for seed in range(first, min(first + GRAPHS_IN_A_TEST, FIRST + COUNT))]
    runs = {graph: runs_of(graph, 8) for graph in graphs}
    sound = [graph for graph in graphs if not any(faults for _, faults in runs[graph])]
    for graph in graphs:
        if graph not in sound:
            check_alone(graph, runs[graph], target)
    if not sound:
        return
    results = build_and_run(sound, target)
    assert not isinstance(results, str), results
    pinned = np.mean(
        [check_outputs(graph, outputs, runs[graph]) for graph, outputs in zip(sound, results, strict=True)]
    )
    record_property("pinned", pinned)
    assert pinned > 0.5, "the reference is too loose to check much"


@pytest.mark.parametrize("first", range(FIRST, FIRST + COUNT, 120))
@pytest.mark.parametrize(
    ("family", "algorithm", "target"),
    [
        (products.dense, "paired", "host"),
        (products.dense, "half_paired", "x86-64-v3"),
        (products.large_dense, "strassen", "x86-64-v3"),
        (products.strided_winograd, "winograd4", "host"),
        (products.strided_winograd, "winograd2", "x86-64-v3"),
        (products.winograd, "winograd6", "host"),
        (products.winograd, "winograd4", "x86-64-v3"),
    ],
)
def test_algorithms_with_fewer_multiplications_are_right(first, family, algorithm, target):
    graphs = [Graph(seed) for seed in range(first, first + GRAPHS_IN_A_TEST)]
    for graph in graphs:
        family(graph)
    for graph, outputs in zip(graphs, build_and_run(graphs, target, algorithm), strict=True):
        check_outputs(graph, outputs, runs_of(graph, 8))


def test_the_judge_rejects_small_errors_and_swallowed_faults():
    exact = np.float32([1, 1e-40, np.nan, np.inf])
    runs = [
        exact,
        *(Run(np.random.default_rng(seed)).function(exact).astype(np.float32) for seed in range(8)),
    ]
    assert not judge(exact, runs)[0].any()
    assert judge(np.float32([1.00001, 0, 1, 3e38]), runs)[0].all()
