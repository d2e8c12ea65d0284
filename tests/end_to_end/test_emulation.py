"""Emulated devices, and libraries for them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import BIN
from driver import (
    HAS_HEXAGON,
    assert_right,
    hone,
    needs_arm64_counts,
    needs_hexagon,
    random,
    refusal,
    run_library,
    save_model,
    sql,
)
from quantized_models import sample_images, save_network

EMULATE = ["--emulate"]


@needs_hexagon
@needs_arm64_counts
def test_one_tune_on_three_architectures_gives_the_same_integers(farm):
    np.savez("samples.npz", image=sample_images(4))
    hone("quantize", save_network(), "--calibration", "samples.npz", "-o", "int8.onnx")
    farm.add_agent("here", "--key", "x86")
    farm.add_agent("arm", *EMULATE, "--target", "aarch64-android+i8mm", "--key", "arm")
    farm.add_agent("dsp", *EMULATE, "--target", "hexagon-v66")
    keys = ["x86", "arm", "emulated-hexagon-v66"]
    jobs = hone(
        "tune", "int8.onnx", *(f"--device={key}" for key in keys), "--trials", 24, "-o", "out", *farm.flags
    )
    assert [job["unit"] for job in jobs] == ["ns", "instructions", "packets"]
    assert sql("SELECT DISTINCT status FROM trial_log", "farm.db") == [("ok",)]
    assert sql("SELECT DISTINCT unit FROM best_schedules WHERE device = 'arm'", "farm.db") == [
        ("instructions",)
    ]

    inputs = {"image": sample_images(1, seed=1)[0]}
    (wanted,) = run_library(inputs, "out/x86")
    assert len(np.unique(wanted)) > 5
    for key in keys[1:]:
        np.testing.assert_array_equal(
            run_library(inputs, f"out/{key}", [*EMULATE, "--threads", 2])[0], wanted
        )
    assert hone("bench", "int8.onnx", "--device", keys[2], *farm.flags)["unit"] == "packets"


@pytest.mark.parametrize(
    ("target", "unit"),
    [
        pytest.param("hexagon-v68", "packets", marks=needs_hexagon),
        pytest.param("aarch64-linux", "instructions", marks=needs_arm64_counts),
    ],
)
def test_a_local_tune_emulates_and_says_so(target, unit):
    save_model("(float[n, 24] x) => (float[n, 40] y) { y = MatMul(x, w) }", {"w": random(24, 40)})
    flags = ["model.onnx", "--target", target, "--dim", "n=1..9@9"]
    done = subprocess.run(
        [BIN / "hone", "tune", *flags, "--trials", "6", "-o", "out"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "it is emulated" in done.stderr
    assert sql("SELECT DISTINCT device, unit FROM trial_log") == [(f"emulated-{target}", unit)]
    assert hone("build", *flags, "--strict", "-o", "again")["default"] == 0
    assert_right({"x": random(5, 24)}, flags=EMULATE)

    first, second = (hone("bench", "out", *EMULATE, "--profile") for _ in range(2))
    assert first == second
    assert first["unit"] == unit
    assert 9 * 24 * 40 / 8 < first["kernels"][0]["cost"] < first["median"]
    assert "add --emulate" in refusal("bench", "out")

    Path("log.jsonl").write_text(subprocess.check_output([BIN / "hone", "db", "export"], text=True))
    hone("db", "import", "log.jsonl", "--db", "copy.db")
    assert sql("SELECT unit FROM devices", "copy.db") == [(unit,)]


def test_a_qemu_with_no_plug_ins_runs_libraries_and_gives_no_costs(monkeypatch):
    static = Path("qemu-aarch64")
    refuse = """[ "$1" != -plugin ] || { echo "unknown option 'plugin'" >&2; exit 1; }"""
    static.write_text(f'#!/bin/sh\n{refuse}\nexec {shutil.which(static.name)} "$@"\n')
    static.chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    flags = [save_model("(float[3] x) => (float[3] y) { y = Relu(x) }"), "--target", "aarch64-linux"]
    hone("build", *flags, "-o", "out")
    assert_right({"x": random(3)}, flags=[*EMULATE, "--threads", 2])
    assert "--enable-plugins" in refusal("bench", "out", *EMULATE)
    assert "--enable-plugins" in refusal("tune", *flags)


@needs_hexagon
def test_a_pad_copies_its_rows_in_few_packets():
    save_model(
        "(uint8[1, 20, 56, 32] x) => (uint8[1, 22, 58, 32] y) { y = Pad(x, pads) }",
        {"pads": [0, 1, 1, 0] * 2},
    )
    hone("build", "model.onnx", "--target", "hexagon-v66", "--threads", 1, "-o", "out")
    assert hone("bench", "out", *EMULATE)["median"] < 4 * 22 * 58 * 32 / 128


@needs_hexagon
def test_what_a_phone_cannot_load_is_refused():
    save_model("(int8[65536, 16385] x) => (int8[65536, 16385] y) { y = Relu(x) }")
    assert "reaches 2 GB" in refusal("build", "model.onnx", "--target", "hexagon-v66", "-o", "out")
    flags = ["model.onnx", "--target", "aarch64-android", "-o", "out"]
    assert "Android's own" in refusal("build", *flags, "--name", "m")
    hone("build", *flags)
    assert json.loads(Path("out/model.json").read_text())["threads"] == 4


@needs_hexagon
def test_what_cannot_be_emulated_says_why(monkeypatch):
    save_model("(float[3] x) => (float[3] y) { y = Relu(x) }")
    hone("build", "model.onnx", "-o", "here")
    assert "is for x86-64" in refusal("bench", "here", *EMULATE)
    hone("build", "model.onnx", "--target", "hexagon-v66", "-o", "dsp")
    skeleton = Path("dsp/libmodel_skel.so")
    whole = skeleton.read_bytes()
    skeleton.write_bytes(whole[:5000])
    assert "truncated" in refusal("bench", "dsp", *EMULATE)
    save_model("(float[3] x) => (float[3] y) { y = Neg(x) }", path="other.onnx")
    hone("build", "other.onnx", "--target", "hexagon-v66", "--name", "model", "-o", "other")
    Path("other/libmodel_skel.so").replace(skeleton)
    assert "different builds" in refusal("bench", "dsp", *EMULATE)
    skeleton.unlink()
    assert "libmodel_skel.so is missing" in refusal("bench", "dsp", *EMULATE)
    skeleton.write_bytes(whole)
    monkeypatch.setenv("PATH", ".")
    assert "apt install qemu-user" in refusal("bench", "dsp", *EMULATE)
    assert "apt install qemu-user" in refusal("tune", "model.onnx", "--target", "aarch64-android")


@pytest.mark.skipif(HAS_HEXAGON, reason="only LLVM 19 lacks it")
@pytest.mark.parametrize("command", ["build", "tune"])
def test_hexagon_names_the_llvm_that_it_needs(command):
    model = save_model("(float[3] x) => (float[3] y) { y = Relu(x) }")
    assert "LLVM 22" in refusal(command, model, "--target", "hexagon-v66", "-o", "out")
