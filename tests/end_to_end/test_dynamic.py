"""One library for a range of sizes, and `hone show`."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import BIN
from driver import (
    assert_close,
    assert_right,
    expected_outputs,
    files_in,
    hone,
    output_of,
    random,
    refusal,
    save_classifier,
    save_model,
)

RANGES = ["--dim", "batch=1..3", "--dim", "length=1..70"]


def save_encoder():
    weights = {name: random(24, 24, seed=ord(name)) / 3 for name in "QKV"}
    return save_model(
        """(int64[batch, length] ids) => (float[batch, length, 24] y) {
            shape = Shape(ids)
            count = Gather(shape, one)
            places = Range(zero, count, one)
            words = Gather(table, ids)
            positions = Gather(table, places)
            x = Add(words, positions)
            q = MatMul(x, Q)
            k = MatMul(x, K)
            v = MatMul(x, V)
            mixed = Attention<q_num_heads = 3, kv_num_heads = 3, is_causal = 1>(q, k, v)
            y = LayerNormalization(mixed, scale)
        }""",
        weights | {"table": random(100, 24), "scale": random(24), "zero": 0, "one": 1},
        opset=23,
    )


def test_a_tuned_library_takes_every_size_in_range():
    hone("tune", save_encoder(), *RANGES, "--trials", 80, "-o", "out")
    manifest = json.loads(Path("out/model.json").read_text())
    assert manifest["dims"] == [
        {"name": "batch", "min": 1, "max": 3},
        {"name": "length", "min": 1, "max": 70},
    ]
    assert manifest["outputs"][0]["shape"] == ["batch", "length", 24]
    assert [trial["detail"] for trial in hone("db", "trials") if trial["status"] != "ok"] == []

    with runpy.run_path("out/model.py")["Session"]() as session:
        for length in range(1, 71):
            ids = np.random.default_rng(length).integers(0, 100, (1 + length % 3, length))
            assert_close(session.run(ids), expected_outputs({"ids": ids}))
        with pytest.raises(ValueError, match="outside the range"):
            session.run(np.zeros((1, 71), np.int64))
        with pytest.raises(ValueError, match="index"):
            session.run(np.full((1, 5), 100))
    assert hone("bench", "out", "--dim", "length=9", "--time", "10ms", "--profile")["kernels"]
    hone("build", "model.onnx", *RANGES, "-o", "again")
    assert files_in("again") == files_in("out")


def test_the_sizes_to_tune_at_can_be_named_and_share_the_weights():
    model = save_model("(float[n, 256] x) => (float[n, 512] y) { y = MatMul(x, w) }", {"w": random(256, 512)})
    shapes = [task["shape"] for task in hone("tasks", model, "--dim", "n=1..99@1,50,7")]
    assert shapes == [f"nx256x512 at n={size}" for size in (1, 7, 50)]
    hone("build", model, "--dim", "n=1..99@1,50,7", "-o", "out")
    assert Path("out/libmodel.so").stat().st_size < 1.5 * 256 * 512 * 4
    assert "in the range" in refusal("tasks", model, "--dim", "n=1..99@100")


def test_an_image_may_have_a_dynamic_batch_and_size():
    save_model(
        """(float[?, 3, ?, ?] x) => (float[] y) {
            a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w)
            b = MaxPool<kernel_shape = [2, 2]>(a)
            c = ConvTranspose<strides = [2, 2]>(b, w)
            y = Resize<mode = "linear">(c, , scales)
        }""",
        {"w": random(20, 3, 3, 3), "scales": np.array([1, 1, 2, 1.5], np.float32)},
    )
    hone(
        "build",
        "model.onnx",
        "--shape",
        "x=n,3,h,w",
        "--dim",
        "n=1..4",
        "--dim",
        "h=4..40",
        "--dim",
        "w=4..40",
        "-o",
        "out",
    )
    for shape in ((1, 3, 4, 4), (4, 3, 17, 40), (2, 3, 40, 23)):
        assert_right({"x": random(*shape)})


def test_show_prints_each_stage():
    model = save_classifier()
    text = {
        stage: hone("show", model, "--stage", stage)["text"]
        for stage in ("imported", "optimized", "loops", "llvm", "asm")
    }
    assert "sqrt" in text["imported"]
    assert "sqrt" not in text["optimized"]
    assert "float32[1x24x16x16] = conv" in text["optimized"]
    assert len(text["optimized"]) < 5000
    assert "for " in text["loops"]
    assert "llvm.fma" in text["llvm"]
    assert "vfmadd" in text["asm"]
    first, second = (task["key"] for task in hone("tasks", model)[:2])
    only = hone("show", model, "--stage", "loops", "--task", first)["text"]
    assert hone("show", model, "--stage", "loops", "--task", first[:-2])["text"] == only
    assert first in only
    assert second not in only
    assert hone("show", model, "--dot")["text"].startswith("digraph")
    assert "batchxlengthx24" in hone("show", save_encoder(), *RANGES)["text"]
    assert "no task" in refusal("show", model, *RANGES, "--stage", "asm", "--task", "unknown")
    assert "--stage" in refusal("show", model, "--stage", "other")


def test_a_skip_connection_takes_sizes_in_steps():
    text = """(float[1, 8, h, 8] x) => (float[] y) {
        small = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        large = Resize(small, , scales)
        y = Concat<axis = 1>(x, large)
    }"""
    save_model(text, {"scales": np.float32([1, 1, 2, 2])})
    assert "cannot read --dim" in refusal("build", "model.onnx", "-o", "out", "--dim", "h=4..18/4")
    hone("build", "model.onnx", "-o", "out", "--dim", "h=4..20/4")
    for height in (4, 12, 20):
        assert_right({"x": random(1, 8, height, 8)})
    assert "4..20 in steps of 4" in refusal("bench", "out", "--dim", "h=6")
    with pytest.raises(Exception, match="outside the range"):
        runpy.run_path("out/model.py")["Session"]().run(random(1, 8, 6, 8))


@pytest.mark.parametrize("node", ["Conv(x, w)", "MaxPool<kernel_shape = [3]>(x)"])
def test_a_window_must_fit_at_every_size(node):
    save_model(f"(float[1, 2, n] x) => (float[] y) {{ y = {node} }}", {"w": random(2, 2, 3)})
    assert "does not fit" in refusal("tasks", "model.onnx", "--dim", "n=2..9")
    assert hone("tasks", "model.onnx", "--dim", "n=3..9")


@pytest.mark.parametrize("node", ["Gemm<transA = 1>(s, s)", "Gemm<transB = 1>(s, s)", "Softmax<axis = 0>(s)"])
def test_a_tensor_may_be_empty_at_a_size_that_is_tuned(node):
    text = f"(float[n, 9] x) => (float[] y) {{ s = Slice(x, one, end, zero)  y = {node} }}"
    hone(
        "tune",
        save_model(text, {"one": [1], "end": [99], "zero": [0]}),
        "-o",
        "out",
        "--dim",
        "n=1..8",
        "--trials",
        6,
    )
    for rows in (1, 8):
        assert_right({"x": random(rows, 9)})


def test_extents_may_be_worked_out_in_floats():
    text = """(float[n] x) => (float[] y) {
        shape = Shape(x)  real = Cast<to = 1>(shape)  scaled = Mul(real, scale)  whole = Floor(scaled)
        sizes = Cast<to = 7>(whole)  y = Resize(x, , , sizes)
    }"""
    hone("build", save_model(text, {"scale": np.float32(2.5)}), "-o", "out", "--dim", "n=1..9")
    for size in (1, 4, 7):
        assert_right({"x": random(size)})
    curved = save_model(text.replace("Mul(real, scale)", "Sqrt(real)"))
    assert "too intricate" in refusal("tasks", curved, "--dim", "n=1..9")


def test_bench_names_the_size_that_it_timed():
    save_model("(float[n, m] x) => (float[n, m] y) { y = Relu(x) }")
    hone("build", "model.onnx", "--dim", "n=1..8", "--dim", "m=1..5", "-o", "out")
    printed = output_of(BIN / "hone", "bench", "out", "--dim", "m=3", "--time", "10ms")
    assert printed.endswith(" runs at n=8, m=3\n")
