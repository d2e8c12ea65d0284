"""--max-error, in `hone tune`, `hone build` and `hone quantize`.

Which layers are lowered depends on timings, so the tests that need a lowered one use an emulator's counts.
"""

import json
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from bench.checkout import BIN
from driver import (
    assert_right,
    files_in,
    hone,
    needs_arm64_counts,
    output_of,
    random,
    refusal,
    run_library,
    save_model,
    sql,
)

WIDTH = 128
SAMPLES = ["--calibration", "samples.npz"]
QUICKLY = ["--threads", 1, "--trials", 6]


def save_block(rows=24):
    """A transformer's block."""
    weights = {name: random(WIDTH, WIDTH, seed=seed) / 8 for seed, name in enumerate("qkvud")}
    return save_model(
        f"""(float[{rows}, {WIDTH}] x) => (float[{rows}, {WIDTH}] y) {{
            queries = MatMul(x, q)  keys = MatMul(x, k)  values = MatMul(x, v)
            turned = Transpose(keys)  scores = MatMul(queries, turned)  shares = Softmax(scores)
            mixed = MatMul(shares, values)  sum = Add(mixed, x)  normed = LayerNormalization(sum, ones)
            up = MatMul(normed, u)  hidden = Relu(up)  down = MatMul(hidden, d)  y = Add(down, normed)
        }}""",
        weights | {"ones": np.ones(WIDTH, np.float32)},
    )


def error_on(samples, run):
    session = ort.InferenceSession("model.onnx")
    exact = np.concatenate([session.run(None, {"x": x})[0] for x in samples])
    return np.linalg.norm(np.concatenate([run({"x": x})[0] for x in samples]) - exact) / np.linalg.norm(exact)


def library_in(folder):
    return runpy.run_path(f"{folder}/model.py")["Session"]().run


def precisions_in(folder):
    return [layer["precision"] for layer in json.loads(Path(folder, "model.json").read_text())["layers"]]


def test_a_library_keeps_its_budget_and_is_rebuilt_without_samples():
    flags = [save_block(), "--max-error", "1%", "--threads", 1]
    samples = random(32, 24, WIDTH)
    np.savez("samples.npz", x=samples)
    job = hone("tune", *flags, *SAMPLES, "--trials", 12, "-o", "out")
    held_out = samples[[3, 6, 9, 12, 18, 21, 24, 31]]
    assert job["output_error"] == pytest.approx(error_on(held_out, library_in("out")), abs=1e-5)
    assert error_on(random(32, 24, WIDTH, seed=1), library_in("out")) < 0.01
    assert [layer["layer"] for layer in job["layers"]] == ["queries", "scores", "up", "down"]
    assert [layer["precision"] for layer in job["layers"]] == precisions_in("out")
    assert sql("SELECT output_error FROM job_log") == [(job["output_error"],)]
    assert sql("SELECT DISTINCT status FROM trial_log") == [("ok",)]

    Path("samples.npz").unlink()
    hone("db", "export", "--best", "-o", "best.jsonl")
    hone("db", "import", "best.jsonl", "--db", "other.db")
    for log in ("hone.db", "other.db"):
        hone("build", *flags, "--db", log, "-o", "again")
        assert files_in("again") == files_in("out")


def test_no_other_budget_and_no_plain_build_takes_a_plans_precisions():
    model = save_block()
    np.savez("samples.npz", x=random(16, 24, WIDTH))
    hone("tune", model, "--max-error", "20%", *SAMPLES, *QUICKLY)
    for flags in ([], ["--max-error", "0.1%"]):
        hone("build", model, *flags, "--threads", 1, "-o", "out")
        assert_right({"x": random(24, WIDTH)})
    hone("build", model, "--max-error", "0.1%", "--threads", 1, "--strict", "-o", "out", status=1)


def test_float32_ships_if_nothing_else_fits():
    np.savez("samples.npz", x=random(16, 24, WIDTH))
    flags = ["--max-error", "0.001%", *SAMPLES, *QUICKLY, "-o", "out"]
    said = output_of(BIN / "hone", "tune", save_block(), *flags, stderr=subprocess.STDOUT)
    assert "float32 stays float32" in said
    assert set(precisions_in("out")) == {"fp32"}
    assert_right({"x": random(24, WIDTH)})


def test_samples_of_different_lengths():
    np.savez("samples.npz", **{f"x.{k}": random(3 + k, WIDTH) for k in range(24)})
    flags = [save_block("n"), "--max-error", "2%", *SAMPLES, *QUICKLY, "-o", "out"]
    assert "sample 18" in refusal("tune", *flags, "--dim", "n=1..20")
    hone("tune", *flags, "--dim", "n=1..40")
    assert error_on([random(n, WIDTH, seed=1) for n in (1, 7, 16, 33, 40)], library_in("out")) < 0.02


@needs_arm64_counts
def test_an_arm_device_gets_faster_as_the_budget_widens(farm):
    model = save_block()
    np.savez("samples.npz", x=random(16, 24, WIDTH))
    farm.add_agent("arm", "--emulate", "--target", "aarch64-linux+i8mm+bf16+fp16", "--key", "arm")
    unseen = random(4, 24, WIDTH, seed=1)
    costs = []
    for budget in (0.3, 5):
        job = hone("tune", model, "--max-error", f"{budget}%", *SAMPLES, *QUICKLY, "-o", "out", *farm.flags)
        assert 1e-4 < error_on(unseen, lambda inputs: run_library(inputs, flags=["--emulate"])) < budget / 100
        costs.append(job["tuned_cost"])
    assert job["default_cost"] > costs[0] > costs[1]
    assert {"int8", "int8_rows"} & set(precisions_in("out"))

    summary = output_of(BIN / "hone", "jobs", "watch", job["job"], *farm.flags)
    assert re.search(r"^up .* int8", summary, re.MULTILINE)
    assert re.search(r"\|.*\*", summary)
    hone("report", "-o", "report.html", "--db", "farm.db")
    assert re.search(
        "Latency against error.*<svg.*Precisions.*int8", Path("report.html").read_text(), re.DOTALL
    )


def test_what_is_wrong_with_the_samples_or_the_flags_is_named():
    model = save_block()
    budget = ["--max-error", "1%"]
    for samples, words in [
        (random(15, 24, WIDTH), "at least 16 different samples, and it has 15"),
        (random(4, 24, WIDTH).repeat(8, 0), "and it has 4"),
        (random(16, 23, WIDTH), "must be SAMPLESx24x128"),
    ]:
        np.savez("samples.npz", x=samples)
        error = refusal("tune", model, *budget, *SAMPLES)
        assert "samples.npz" in error
        assert words in error
    assert "go together" in refusal("tune", model, *budget)
    assert "go together" in refusal("tune", model, *SAMPLES)
    assert "absent.npz" in refusal("tune", model, *budget, "--calibration", "absent.npz")
    assert "--precision" in refusal("tune", model, *budget, *SAMPLES, "--precision", "bf16")
    assert "--max-error" in refusal("build", model, *budget, "--target", "cuda-sm80", "-o", "out")
    for share in ("2", "0%", "-1%", "nan%"):
        assert "--max-error" in refusal("tune", model, f"--max-error={share}", *SAMPLES)


def test_too_few_labels_cannot_show_a_small_share():
    model = save_model(
        "(float[1, 64] x) => (int64[1, 1] y) { scores = MatMul(x, w)  y = ArgMax<axis = 1>(scores) }",
        {"w": random(64, 8)},
    )
    np.savez("samples.npz", x=random(40, 1, 64))
    assert "takes at least 1200 samples" in refusal("tune", model, "--max-error", "1%", *SAMPLES)


@pytest.mark.parametrize(
    "ending",
    [
        "label = ArgMax<axis = 1>(scores)  y = Cast<to = 1>(label)",
        "y = Where(shown, scores, low)",
    ],
    ids=["a label as a float", "a mask"],
)
def test_no_output_hides_its_error(ending):
    weights = {"w": random(WIDTH, 8), "shown": np.arange(8) < 6, "low": np.float32(-1e4)}
    model = save_model(
        f"(float[1, {WIDTH}] x) => (float[1, n] y) {{ scores = MatMul(x, w)  {ending} }}", weights
    )
    np.savez("samples.npz", x=random(16, 1, WIDTH))
    report = hone("quantize", model, *SAMPLES, "--max-error", "0.05%", "-o", "int8.onnx")
    assert [layer["precision"] for layer in report["layers"]] == ["fp32"]


def test_kinds_of_samples_that_take_turns_all_set_the_scales():
    model = save_model(
        "(float[1, 8, 9, 9] x) => (float[1, 8, 9, 9] y) { y = Conv(x, w) }", {"w": random(8, 8, 1, 1)}
    )
    samples = random(32, 1, 8, 9, 9)
    samples[::2] /= 100
    np.savez("samples.npz", x=samples)
    report = hone("quantize", model, *SAMPLES, "--max-error", "3%", "-o", "int8.onnx")
    assert [layer["precision"] for layer in report["layers"]] == ["int8"]


@pytest.mark.parametrize("command", ["tune", "quantize"])
def test_a_rare_sensitive_sample_counts_though_it_is_not_held_out(command):
    """The weights cancel a large pattern that one sample has, but not the error of rounding it."""
    pattern = np.sign(random(WIDTH, seed=2))
    weights = random(WIDTH, 4 * WIDTH)
    weights -= np.outer(pattern, pattern @ weights) / WIDTH
    model = save_model(f"(float[64, {WIDTH}] x) => (float[] y) {{ y = MatMul(x, w) }}", {"w": weights})
    samples = random(128, 64, WIDTH)
    samples[0] += 200 * np.outer([1, -1] * 32, pattern)
    np.savez("samples.npz", x=samples)
    if command == "tune":
        hone("tune", model, *SAMPLES, *QUICKLY, "--max-error", "2%", "-o", "out")
    else:
        hone("quantize", model, *SAMPLES, "--max-error", "2%", "-o", "int8.onnx")
        hone("build", "int8.onnx", "--name", "model", "-o", "out")
    assert error_on(samples, library_in("out")) < 0.02


def test_transposed_data_of_a_dynamic_length():
    model = save_model(
        "(float[32, n] x) => (float[n, 64] y) { rows = Transpose(x)  y = MatMul(rows, w) }",
        {"w": random(32, 64)},
    )
    np.savez("samples.npz", **{f"x.{k}": random(32, 7, seed=k) for k in range(16)})
    hone("tune", model, "--dim", "n=1..100", "--max-error", "2%", *SAMPLES, *QUICKLY, "-o", "out")
    assert error_on([random(32, n) for n in (1, 7, 100)], library_in("out")) < 0.02


def test_quantize_takes_more_layers_as_the_budget_widens():
    model = save_block()
    # Rows of very different sizes, which fixed scales serve badly.
    sizes = np.geomspace(0.05, 1, 24, dtype=np.float32)[:, None]
    np.savez("samples.npz", x=random(32, 24, WIDTH) * sizes)
    unseen = random(16, 24, WIDTH, seed=1) * sizes
    taken = []
    for budget in (0.01, 0.5, 5):
        report = hone("quantize", model, *SAMPLES, "--max-error", f"{budget}%", "-o", "int8.onnx")
        onnx.checker.check_model("int8.onnx", full_check=True)
        options = ort.SessionOptions()
        options.add_session_config_entry("session.x64quantprecision", "1")
        peer = ort.InferenceSession("int8.onnx", options)
        hone("build", "int8.onnx", "--name", "model", "-o", f"out{budget}")
        for run in (lambda inputs, peer=peer: peer.run(None, inputs), library_in(f"out{budget}")):
            assert error_on(unseen, run) < budget / 100
        taken.append([layer["precision"] for layer in report["layers"] if layer["precision"] != "fp32"])
    assert 0 == len(taken[0]) < len(taken[1]) < len(taken[2]) == 5
    assert "int8_rows" in taken[1]
