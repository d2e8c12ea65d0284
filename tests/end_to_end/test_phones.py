"""The adb path and FastRPC, against stand-ins that run the real programs under qemu."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import BIN, ROOT, llvm_tool
from driver import (
    assert_close,
    assert_right,
    expected_outputs,
    hone,
    needs_hexagon,
    random,
    save_classifier,
    save_model,
    sql,
    trial_count,
    wait_for,
)
from phones import SERIAL, Phone

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the phone has two cores")
DSP = ["--target", "hexagon-v68"]


@pytest.fixture
def phone(monkeypatch):
    return Phone(monkeypatch)


def save_product():
    return save_model("(float[20, 24] x) => (float[20, 40] y) { y = MatMul(x, w) }", {"w": random(24, 40)})


def rests_for(farm, words):
    wait_for(lambda: words in (farm.device("pixel").get("reason") or ""))


def test_a_phone_tunes_through_unplugging_heat_and_a_flat_battery(phone, farm):
    farm.add_agent("pixel", "--adb", SERIAL)
    device = farm.device("pixel")
    assert (device["key"], device["target"]) == ("sm8350-big", "aarch64-android+dotprod+fp16")
    assert os.sched_getaffinity(phone.probe("0" * phone.big + "1")) == {phone.big}
    starts = len(phone.commands("exec "))
    job = farm.submit(save_product(), "--trials", 150)
    wait_for(lambda: trial_count("farm.db") > 10)
    assert len(phone.commands("exec ")) == starts

    phone.unplug()
    rests_for(farm, "is not attached")
    phone.set_health(thermal_status=2)
    phone.write("state", "device")
    rests_for(farm, "the phone is hot")
    phone.set_health(percent=9)
    rests_for(farm, "battery is at 9%")
    phone.set_health()

    assert hone("jobs", "watch", job, *farm.flags)["unit"] == "ns"
    assert sql("SELECT DISTINCT status FROM trial_log", "farm.db") == [("ok",)]
    assert len(phone.commands("push")) == 2
    hone("jobs", "fetch", job, "-o", "out", *farm.flags)
    assert_right({"x": random(20, 24)}, flags=["--emulate"])


def test_a_phone_that_is_unplugged_while_it_rests_is_known_to_be_absent(phone, farm):
    farm.add_agent("pixel", "--adb", SERIAL)
    phone.set_health(thermal_status=2)
    job = farm.submit(save_product(), "--trials", 150)
    rests_for(farm, "the phone is hot")
    phone.unplug()
    rests_for(farm, "is not attached")
    hone("jobs", "cancel", job, *farm.flags)


@needs_hexagon
def test_the_dsp_is_tuned_and_never_timed_with_the_cpu(phone, farm):
    farm.add_agent("dsp", "--adb", SERIAL, *DSP)
    assert (farm.device("dsp")["key"], farm.device("dsp")["cores"]) == ("sm8350-dsp", 2)
    os.kill(probe := phone.probe("dsp"), signal.SIGSTOP)
    job = farm.submit(save_product(), "--trials", 6, "--threads", 2)
    wait_for(lambda: farm.device("dsp")["state"] == "busy")
    time.sleep(1)
    farm.add_agent("cpu", "--adb", SERIAL, "--cores", "little", state="testing")
    time.sleep(3)
    assert farm.device("cpu")["state"] == "testing"
    os.kill(probe, signal.SIGCONT)
    wait_for(lambda: farm.device("cpu")["state"] == "idle")
    assert farm.device("cpu")["key"] == "sm8350-little"

    assert hone("jobs", "watch", job, *farm.flags)["trials"] >= 6
    assert sql("SELECT DISTINCT status FROM trial_log", "farm.db") == [("ok",)]
    hone("jobs", "fetch", job, "-o", "out", *farm.flags)
    assert_right({"x": random(20, 24)}, flags=["--emulate"])


def agents_refusal(*flags, **options):
    command = [BIN / "hone-agent", "--server", "unix:nowhere", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 2, done.stderr
    return done.stderr


def test_a_phone_that_cannot_be_used_says_why(phone):
    flags = ["--adb", SERIAL]
    assert "apt install adb" in agents_refusal(*flags, env={"PATH": "."})
    assert "adb devices" in agents_refusal("--adb", "other")
    assert "cannot run aarch64-android+dotprod+i8mm" in agents_refusal(
        *flags, "--target", "aarch64-android+i8mm"
    )
    assert "is hexagon-v68, and cannot run hexagon-v73" in agents_refusal(*flags, "--target", "hexagon-v73")
    assert "refuses unsigned code" in agents_refusal(
        *flags, *DSP, env={name: value for name, value in os.environ.items() if name != "STAND_IN_DSP"}
    )
    old = os.environ | {"STAND_IN_OLD_DSP": "1"}
    assert "is hexagon-v66, and cannot run hexagon-v68" in agents_refusal(*flags, *DSP, env=old)
    phone.fastrpc.unlink()
    assert "no libcdsprpc.so" in agents_refusal(*flags, *DSP)
    for state, mend in [("unauthorized", "allow USB debugging"), ("offline", "adb reconnect")]:
        phone.write("state", state)
        assert mend in agents_refusal(*flags)


@needs_hexagon
def test_an_app_reaches_the_skeleton_through_the_stub(phone):
    save_classifier(224)
    example = ROOT / "examples/classify.c"
    hone("build", "model.onnx", *DSP, "--threads", 2, "--name", "model", "-o", "out")
    headers = subprocess.check_output([llvm_tool("llvm-readelf"), "-ld", "out/libmodel_skel.so"], text=True)
    assert "HEXAGON_VER" in headers
    assert {line.split()[-1] for line in headers.splitlines() if "LOAD" in line} == {"0x4000"}
    done = phone.run(example, "out", "/nowhere;out")
    assert done.returncode == 0, done.stderr
    scores = np.array([done.stdout.split()], np.float32)
    assert_close([scores], expected_outputs({"image": np.full((1, 3, 224, 224), 0.5, np.float32)}))

    assert "ADSP_LIBRARY_PATH" in phone.run(example, "out", "/nowhere").stderr
    hone("build", save_product(), *DSP, "--name", "model", "-o", "other")
    assert "this build's _skel.so" in phone.run(example, "out", "other").stderr
    hone("build", save_product(), "--target", "hexagon-v73", "--name", "model", "-o", "newer")
    assert "lacks instructions" in phone.run(example, "newer", "newer").stderr
    phone.fastrpc.unlink()
    assert "uses-native-library" in phone.run(example, "out", "out").stderr


def test_an_android_library_suits_bionic_and_checks_its_processor(phone):
    hone("build", save_classifier(224), "--target", "aarch64-android+dotprod", "--name", "model", "-o", "out")
    assert "lacks instructions" in phone.run(ROOT / "examples/classify.c", "out", "").stderr
    headers = subprocess.check_output(
        [llvm_tool("llvm-readelf"), "-ldV", "out/libmodel.so"], text=True
    ).splitlines()
    assert {line.split()[-1] for line in headers if "LOAD" in line} == {"0x4000"}
    assert [line.split()[-1] for line in headers if "NEEDED" in line] == ["[libc.so]"]
    assert not any("GLIBC" in line or "TEXTREL" in line for line in headers)


SPY = """
#include <stdarg.h>
#include <stdio.h>
#include "model.h"

/* Prints each set of cores that the library asks for, and passes every call on. */
long syscall(long number, ...) {
  va_list list;
  va_start(list, number);
  long words[] = {va_arg(list, long), va_arg(list, long), va_arg(list, long), va_arg(list, long)};
  if (number == 122) printf("%lu ", *(unsigned long*)words[2]);
  register long x0 __asm__("x0") = words[0], x1 __asm__("x1") = words[1], x2 __asm__("x2") = words[2],
                x3 __asm__("x3") = words[3], x8 __asm__("x8") = number;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x8) : "memory");
  return x0;
}

int main(void) {
  static float x[20 * 24], y[20 * 40];
  model_session* session;
  return model_create(0, &session) || model_run(session, &(const void*){x}, &(void*){y}, NULL);
}
"""


@pytest.mark.skipif(max(sorted(os.sched_getaffinity(0))[:2]) > 15, reason="a phone has few cores")
def test_a_library_runs_on_the_cores_that_it_was_tuned_on_and_gives_its_caller_back(phone, farm):
    def masks(folder):
        done = phone.run("app.c", folder, "", cpu="cortex-a76")
        assert done.returncode == 0, done.stderr
        return list(map(int, done.stdout.split()))

    Path("app.c").write_text(SPY)
    every = sum(1 << core for core in os.sched_getaffinity(0))
    farm.add_agent("cpu", "--adb", SERIAL, "--cores", "little")
    hone("tune", save_product(), "--trials", 1, "--name", "model", "-o", "little", *farm.flags)
    assert masks("little") == [1 << phone.little, every] * 2
    for threads, wanted in [(1, [1 << phone.big, every] * 2), (2, [])]:
        hone("build", "model.onnx", "--target", "aarch64-android", "--threads", threads, "-o", "big")
        assert masks("big") == wanted


@needs_hexagon
def test_the_check_says_what_worked_and_what_did_not(phone):
    def check():
        command = [sys.executable, "-m", "bench.phone_check", "--trials", "2", "--small", "-o", "report.json"]
        environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts")}
        status = subprocess.run(command, env=environment, capture_output=True).returncode
        return status, json.loads(Path("report.json").read_text())["units"]

    status, units = check()
    assert status == 0, units
    keys = [unit["device"]["key"] for unit in units]
    assert keys == ["sm8350-big", "sm8350-little", "sm8350-dsp-hexagon-v66"]
    assert all(model["tuned_cost"] > 0 for unit in units for model in unit["models"])
    phone.fastrpc.unlink()
    status, units = check()
    assert status == 1
    assert "no libcdsprpc.so" in units[2]["error"]


@needs_hexagon
def test_the_docs_app_falls_back(phone):
    save_model("(int32[2] x) => (int32[2] y) { y = Mul(x, x) }")
    targets = {"dsp": "hexagon-v66", "dot": "aarch64-android+dotprod", "plain": "aarch64-android"}
    for name, target in targets.items():
        hone("build", "model.onnx", "--target", target, "--name", name, "-o", "out")
    chooser = (ROOT / "docs/android.md").read_text().split("```c\n")[1].split("```")[0]
    main = """int main(void) {
        int x[] = {2, 3}, y[2];
        return start() || classify(x, y) ? 0 : y[1] * (on_dsp ? 1 : with_dots ? 2 : 3);
    }"""
    Path("app.c").write_text(chooser + main)
    for skeletons, cpu, status in [("out", "cortex-a53", 9), ("", "cortex-a76", 18), ("", "cortex-a53", 27)]:
        assert phone.run("app.c", "out", skeletons, targets, cpu).returncode == status


@pytest.mark.skipif(not (ROOT / "build/arm64/hone-agent").exists(), reason="scripts/cross-agent has not run")
@pytest.mark.parametrize("target", ["aarch64-linux", "aarch64-android+dotprod"])
def test_the_cross_built_agent_tunes(farm, tmp_path, target):
    bundle = shutil.copytree(ROOT / "build/arm64/hone-agent", tmp_path / "bundle")
    for launcher in (bundle / "hone-agent", bundle / "hone-runner"):
        launcher.write_text(launcher.read_text().replace("\nexec ", "\nexec qemu-aarch64 -cpu cortex-a76 "))
    farm.add_agent("board", "--allow-unconfined", "--target", target, program=[bundle / "hone-agent"])
    result = hone("tune", save_classifier(), "--trials", 20, "-o", "out", *farm.flags)
    assert result["trials"] >= 20
    assert sql("SELECT DISTINCT status, target FROM trial_log", "farm.db") == [("ok", target)]
    assert hone("bench", "model.onnx", *farm.flags)["median"] > 0
    assert_right({"image": random(1, 3, 32, 32)}, flags=["--emulate"])
