"""A build holds a model's weights about once, and so does its library."""

import sys
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import BIN
from driver import assert_right, hone, needs_memory_limits, output_of, random, refusal, save_model

MB = 1e6


def peak_memory_of_build():
    """A child's peak would count this process's memory at the fork, so a small Python stands between."""
    report = "import resource; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    program = f"import subprocess, sys; subprocess.check_call(sys.argv[1:]); {report}"
    command = [BIN / "hone", "build", "model.onnx", "-o", "out"]
    return 1024 * int(output_of(sys.executable, "-c", program, *command).split()[-1])


def save_scaled_layers(count, width, **options):
    """Folding the scales rewrites every weight, and packing does so again."""
    body = " ".join(f"p{k} = MatMul(x{k}, w{k})  x{k + 1} = Mul(p{k}, scale)" for k in range(count))
    first = random(width, width)
    weights = {f"w{k}": np.roll(first, k) for k in range(count)} | {"scale": random(width) / 8 + 0.25}
    save_model(f"(float[2, {width}] x0) => (float[2, {width}] x{count}) {{ {body} }}", weights, **options)
    return count * first.nbytes


def save_one_layer(width):
    text = f"(float[2, {width}] x0) => (float[2, {width}] y) {{ y = MatMul(x0, w) }}"
    save_model(text, {"w": random(width, width)})
    return 4 * width * width


@needs_memory_limits
@pytest.mark.parametrize(
    ("save", "width"),
    [
        (lambda width: save_scaled_layers(24, width, save_as_external_data=True), 1000),
        (lambda width: save_scaled_layers(24, width), 1000),
        (save_one_layer, 5000),
    ],
    ids=["external", "in the file", "one matrix"],
)
def test_memory_grows_by_less_than_one_and_a_half_times_the_weights(save, width):
    save_one_layer(64)
    fixed = peak_memory_of_build()
    assert fixed < 300 * MB
    weights = save(width)
    assert peak_memory_of_build() - fixed < 1.5 * weights
    assert_right({"x0": random(2, width)})


@pytest.mark.parametrize(
    "product", ["t = Transpose(table)  y = MatMul(h, t)", "y = Gemm<transB = 1>(h, table)"]
)
def test_a_table_that_is_looked_up_and_multiplied_by_is_stored_once(product):
    table = random(5003, 200)
    text = f"(int64[5] ids) => (float[5, 5003] y) {{ e = Gather(table, ids)  h = Tanh(e)  {product} }}"
    hone("build", save_model(text, {"table": table}), "-o", "out")
    for file in ("libmodel.so", "libmodel.a"):
        assert table.nbytes < Path("out", file).stat().st_size < 1.1 * table.nbytes
    assert_right({"ids": np.array([0, 63, 64, 5002, -7])})
    np.save("ids.npy", np.array([0, 0, 5003, 0, 0]))
    assert "out of range" in refusal("run", "out", "--input", "ids=ids.npy", "--output-dir", "results")


def test_a_file_that_ends_inside_a_large_tensor_is_refused():
    save_one_layer(256)
    Path("model.onnx").write_bytes(Path("model.onnx").read_bytes()[:-100_000])
    assert "truncated" in refusal("tasks", "model.onnx")
