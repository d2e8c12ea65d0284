"""CUDA with no GPU: under the emulator, over the stand-in for the driver, and against NVIDIA's own tools."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import BIN, BUILD, ROOT, llvm_tool
from bench.conformance import DEBIAN_FOLDER, cases_in, judge_all
from driver import (
    IS_SANITIZED,
    assert_right,
    expected_outputs,
    hone,
    output_of,
    random,
    refusal,
    run_library,
    save_classifier,
    save_model,
    sql,
)
from phones import Phone

PTXAS = Path(shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas")
IMAGE = {"image": random(1, 3, 16, 16)}
HAS_DRIVER = "libcuda.so.1 " in subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)


@pytest.fixture
def gpu(monkeypatch):
    """Puts the stand-in in the driver's place, and gives a function that changes its settings."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "test_bin/cuda"))
    return lambda settings: monkeypatch.setenv("STAND_IN_CUDA", settings)


def agents_complaint(*flags):
    done = subprocess.run(
        [BIN / "hone-agent", "--server", "unix:none", *flags], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.parametrize("version", [75, 80, 90, 120])
def test_ptxas_takes_every_kernel_and_the_emulator_agrees_with_onnx_runtime(version):
    model = save_classifier(16)
    hone("build", model, "--target", f"cuda-sm{version}", "-o", "out")
    assert_right(IMAGE, flags=["--emulate"])
    modules = re.findall(rb"\.version 7[^\0]*", Path("out/libmodel.so").read_bytes())
    assert len(modules) == len(hone("tasks", model, "--target", f"cuda-sm{version}"))
    for module in modules:
        Path("kernel.ptx").write_bytes(module)
        subprocess.run(
            [PTXAS, f"-arch=sm_{version}", "--warn-on-spills", "-Werror", "kernel.ptx"], check=True
        )
    needs = subprocess.check_output([llvm_tool("llvm-objdump"), "-p", "out/libmodel.so"], text=True)
    assert re.findall(r"NEEDED +(\S+)", needs) == ["libc.so.6"]


@pytest.mark.parametrize("precision", ["fp16", "tf32"])
def test_tensor_cores_keep_eleven_bits(precision):
    model = save_model("(float[n, 200] x) => (float[n, 72] y) { y = MatMul(x, w) }", {"w": random(200, 72)})
    hone("build", model, "--target", "cuda-sm80", "--precision", precision, "--dim", "n=1..70", "-o", "out")
    for rows in (1, 33, 70):
        inputs = {"x": random(rows, 200)}
        (found,), (wanted,) = run_library(inputs, flags=["--emulate"]), expected_outputs(inputs)
        assert 1e-5 < np.abs(found - wanted).max() / np.abs(wanted).max() < 1e-3


FAKE_DRIVER = """
#include <stdio.h>
#include <string.h>
#include "model.h"

/* It keeps the input, and gives that back as the output. */
static char pinned[1 << 16], held[32];
static int nodes, replays;
static int succeed(void) { return 0; }
static int attribute(int* value) { return *value = 1 << 20, 0; }
static int pin(void** memory) { return *memory = pinned, 0; }
static int upload(long to, void* from, size_t bytes) { return bytes == 32 ? memcpy(held, from, 32) : 0, 0; }
static int download(void* to, long from, size_t bytes) { return bytes == 32 ? memcpy(to, held, 32) : to, 0; }
static int instantiate(void** replay) { return *replay = held, 0; }
static int add_node(void) { return ++nodes, 0; }
static int replay(void) { return ++replays, 0; }

static void* find(const char* name) {
  return !strcmp(name, "cuDeviceGetAttribute") ? (void*)attribute
       : !strcmp(name, "cuMemAllocHost_v2") ? (void*)pin
       : !strcmp(name, "cuMemcpyHtoDAsync_v2") ? (void*)upload
       : !strcmp(name, "cuMemcpyDtoHAsync_v2") ? (void*)download
       : !strcmp(name, "cuGraphInstantiateWithFlags") ? (void*)instantiate
       : !strcmp(name, "cuGraphAddKernelNode") ? (void*)add_node
       : !strcmp(name, "cuGraphLaunch") ? (void*)replay : (void*)succeed;
}

int main(void) {
  float x[8] = {[7] = 5}, y[8] = {0};
  model_session* session;
  printf("%d", model_create(0, &session) == MODEL_ERROR_NO_DRIVER);
  model_use_driver(find);
  if (model_create(0, &session) || model_run(session, &(const void*){x}, &(void*){y}, NULL)) return 1;
  printf(" %d %d %g", nodes, replays, y[7]);
}
"""


@pytest.mark.parametrize("target", ["cuda-sm87", "cuda-sm110", "cuda-sm121", "cuda-sm90+arm64"])
def test_a_gpu_in_an_arm64_machine_gets_a_library_for_arm64(monkeypatch, target):
    hone("build", save_model("(float[8] x) => (float[8] y) { y = Relu(x) }"), "--target", target, "-o", "out")
    Path("app.c").write_text(FAKE_DRIVER)
    assert Phone(monkeypatch).run("app.c", "out", "").stdout == "1 1 1 5"
    assert "in an Arm64 machine" in refusal("run", "out", "--emulate", "--output-dir", "results")


def test_an_x86_machines_gpu_never_gets_a_target_for_arm64(gpu):
    gpu("capability=121")
    assert "is cuda-sm120, and cannot run cuda-sm121" in agents_complaint(
        "--gpu", "0", "--target", "cuda-sm121"
    )


def test_what_a_target_lacks_is_refused():
    model = save_classifier(16)
    assert "needs a GPU" in refusal("build", model, "--precision", "fp16", "-o", "out")
    assert "cuda-sm80 or later" in refusal(
        "build", model, "--target", "cuda-sm75", "--precision", "tf32", "-o", "out"
    )
    assert "cuda-sm75" in refusal("build", model, "--target", "cuda-sm70", "-o", "out")
    hone("build", model, "--target", "cuda-sm80", "-o", "out")
    assert "no costs" in refusal("bench", "out", "--emulate")
    assert "no costs" in agents_complaint("--emulate", "--target", "cuda-sm80")
    assert "--gpu N" in agents_complaint("--target", "cuda-sm80")


def test_every_operator_that_passes_on_x86_passes_here():
    """One node test of each; `scripts/conformance debian --target cuda-sm80` runs them all."""
    cases = list({case.model.graph.node[0].op_type: case for case in cases_in(DEBIAN_FOLDER)}.values())
    results = judge_all(BIN / "hone", cases, "cuda-sm80")
    others = [case for case in cases if results[case.name][0] != "passed"]
    on_x86 = judge_all(BIN / "hone", others)
    assert not {name: results[name] for name, (outcome, _) in on_x86.items() if outcome != results[name][0]}


@pytest.mark.skipif(HAS_DRIVER, reason="this machine has a driver")
def test_with_no_driver_everything_says_so():
    model = save_classifier(16)
    assert re.search(
        "needs a GPU.*libcuda.so.1", refusal("tune", model, "--target", "cuda-sm80", "-o", "out")
    )
    hone("build", model, "--target", "cuda-sm80", "-o", "out")
    assert re.search("libcuda.so.1.*--emulate", refusal("bench", "out"))
    assert sql("SELECT count(*) FROM trial_log") == [(0,)]


@pytest.mark.parametrize(
    ("settings", "flags", "words"),
    [
        ("gpus=0", [], "finds no GPU"),
        ("gpus=2", ["--gpu", "2"], "there is no GPU 2; the driver finds 2"),
        ("capability=70", [], "is an sm_70"),
        ("capability=86", ["--target", "cuda-sm90"], "is cuda-sm86, and cannot run cuda-sm90"),
        ("capability=90,version=11040", [], "it is for CUDA 11.4, and cuda-sm90 needs 11.8"),
    ],
)
def test_an_agent_names_what_is_wrong_with_its_gpu(gpu, settings, flags, words):
    gpu(settings)
    assert words in agents_complaint(*flags, *([] if "--gpu" in flags else ["--gpu", "0"]))


def test_a_gpu_with_no_memory_left_is_quarantined(gpu, farm):
    gpu("memory=1000")
    farm.add_agent("full", "--gpu", "0", state="quarantined")
    assert "no memory" in farm.device("full")["reason"]


def test_a_job_on_a_farm_outlives_faults_and_its_library_is_right(gpu, farm):
    gpu("gpus=2,faulty=.maxntid 256,refused=.maxntid 1024")
    model = save_model("(float[4, 2048] x) => (float[4, 2048] y) { a = Relu(x)\n y = Softmax(a) }")
    for number in "01":
        farm.add_agent(f"gpu{number}", "--gpu", number)
    hone("tune", model, "--trials", "70", "-o", "out", *farm.flags)
    assert_right({"x": random(4, 2048)})

    for schedule, status, detail in sql("SELECT schedule, status, detail FROM trials", "farm.db"):
        knobs = json.loads(schedule)
        wanted = {256: "ILLEGAL_ADDRESS", 1024: "INVALID_PTX"}.get(
            knobs.get("threads", knobs.get("row_threads"))
        )
        assert status == "ok" if wanted is None else wanted in detail
    assert {"ok", "crashed", "build_failed"} == {
        row[0] for row in sql("SELECT status FROM trials", "farm.db")
    }
    assert {farm.device(name)["state"] for name in ("gpu0", "gpu1")} == {"idle"}


def test_a_local_job_takes_the_first_gpu(gpu):
    model = save_classifier(16)
    report = hone(
        "tune", model, "--target", "cuda-sm80", "--precision", "fp16", "--trials", "40", "-o", "out"
    )
    assert report["device"] == "nvidia-stand-in"
    assert sql("SELECT DISTINCT status FROM trial_log") == [("ok",)]
    assert sql("SELECT DISTINCT device FROM best_schedules") == [("nvidia-stand-in",)]
    np.testing.assert_allclose(run_library(IMAGE)[0], expected_outputs(IMAGE)[0], rtol=1e-2)
    assert hone("bench", "out", "--profile", "--time", "0.1s")["median"] > 0


def test_a_ptxas_that_is_a_script_fails_no_trial(gpu, monkeypatch):
    script = Path("tools/ptxas").absolute()
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\nexec {PTXAS} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(script.parent), prepend=":")
    model = save_model("(float[4, 64] x) => (float[4, 64] y) { y = Softmax(x) }")
    assert hone("tune", model, "--target", "cuda-sm80", "--trials", "6")["trials"] == 6
    assert sql("SELECT DISTINCT status FROM trial_log") == [("ok",)]


def test_a_lone_matmul_tunes_long_enough_to_teach_the_cost_model(gpu):
    model = save_model("(float[17, 32] x) => (float[17, 8] y) { y = MatMul(x, w) }", {"w": random(32, 8)})
    assert hone("tune", model, "--target", "cuda-sm80", "--trials", "25", "-o", "out")["trials"] > 10
    assert_right({"x": random(17, 32)})


@pytest.mark.skipif(IS_SANITIZED, reason="Python loads the stand-in, and has no sanitizer's runtime")
def test_the_packed_check_passes_and_its_results_import(gpu):
    pack = ["-m", "bench.gpu_pack", "--small", "--candidates", "3", "-o", Path("box").absolute()]
    subprocess.run([sys.executable, *pack], check=True, cwd=ROOT / "scripts")
    check = [sys.executable, "-I", "-S", "box", "--no-peers", "--tuning-trials", "12"]
    done = subprocess.run(check, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "sandbox" not in done.stdout
    assert done.stdout.count(": right") == 5
    hone("db", "import", "gpu-check.jsonl")
    assert "tiny: tuned in 12 trials" in done.stdout
    assert sql("SELECT count(*) FROM winners JOIN jobs ON id = job WHERE name = 'gpu_check'") == [(13,)]
    assert sql("SELECT state FROM job_log WHERE model = 'tiny.onnx'") == [("done",)]

    # An agent is the same device to the log.
    hone(
        "tune",
        save_model("(float[8] x) => (float[8] y) { y = Relu(x) }"),
        "--target",
        "cuda-sm80",
        "--trials",
        "2",
        "-o",
        "out",
    )
    assert sql("SELECT key FROM devices") == [("nvidia-stand-in",)]

    gpu("faulty=ldmatrix")
    done = subprocess.run(check, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search("FAILED matmul.*fp16.*ILLEGAL_ADDRESS", done.stdout)


def test_each_driver_call_and_number_is_as_in_cuda_h():
    include = PTXAS.resolve().parents[1] / "include"
    source = ROOT / "tests/stand_ins/cuda/against_cuda_h.cpp.in"
    subprocess.run(
        [
            llvm_tool("clang++"),
            "-std=c++20",
            "-fsyntax-only",
            "-I",
            ROOT,
            "-isystem",
            include,
            "-x",
            "c++",
            source,
        ],
        check=True,
    )


def test_an_attentions_keys_may_be_scaled_in_float16():
    model = save_model(
        """(float16[1, 2, 4, 8] q, float16[1, 2, 4, 8] k, float16[1, 2, 4, 8] v, float16 s)
        => (float16[1, 2, 4, 8] y) { scaled = Mul(k, s)  y = Attention(q, scaled, v) }""",
        opset=23,
    )
    hone("build", model, "--target", "cuda-sm80", "-o", "out")
    hone("check", "out", model, "--emulate")


def test_a_gemms_padding_is_no_divisor():
    model = save_model(
        "(int32[1, 2] a, int32[1, 3] x) => (int32[1, 3] y) { m = MatMul(a, w)  y = Div(x, m) }",
        {"w": np.int32([[1, 2, 3], [4, 5, 6]])},
    )
    hone("build", model, "--target", "cuda-sm80", "-o", "out")
    assert_right({"a": np.int32([[1, 1]]), "x": np.int32([[10, 14, 18]])}, flags=["--emulate"])


QUEUED_TOKENS = """if True:
    from ctypes import CDLL, byref, c_int64, c_size_t, c_void_p
    cuda, model = CDLL("libcuda.so.1"), CDLL("out/libmodel.so")
    context, session, token, result = (c_void_p() for _ in range(4))
    cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxPushCurrent_v2(context)
    stream = c_void_p()
    cuda.cuStreamCreate(byref(stream), 1)
    for address in (token, result):
        cuda.cuMemAlloc_v2(byref(address), c_size_t(16))
    assert model.model_create(0, byref(session)) == 0
    for number in (1, 9, 2):
        cuda.cuMemcpyHtoDAsync_v2(token, byref(c_int64(number)), c_size_t(8), stream)
        assert model.model_run_device(session, byref(token), byref(result), None, stream) == 0
        print(model.model_finish(session, stream) == 0, model.model_positions(session))
"""


@pytest.mark.skipif(IS_SANITIZED, reason="the driver is sanitized")
def test_a_queued_run_that_fails_adds_no_positions(gpu):
    model = save_model(
        """(int64[1, 1] input_ids, float[1, past, 4] past_0) => (float y, float[1, total, 4] present_0) {
            new = Gather(table, input_ids)  present_0 = Concat<axis = 1>(past_0, new)
            y = ReduceSum<keepdims = 0>(present_0) }""",
        {"table": random(3, 4)},
    )
    hone("build", model, "--context", 16, "--target", "cuda-sm80", "-o", "out")
    assert output_of(sys.executable, "-c", QUEUED_TOKENS).splitlines() == ["True 1", "False 1", "True 2"]
