"""On a machine that is busy, frozen or short of something, hone waits or says why, and harms no file."""

import fcntl
import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import BIN
from driver import (
    IS_SANITIZED,
    hone,
    needs_memory_limits,
    random,
    refusal,
    save_classifier,
    save_model,
    wait_for,
)

WAITING = "waiting for another hone process on this machine\n"


def limited(limit, *arguments):
    return subprocess.run(
        ["prlimit", limit, BIN / "hone", *map(str, arguments), "--json"],
        capture_output=True,
        text=True,
        timeout=120,
    )


def save_dense(size):
    text = f"(float[1, {size}] x) => (float[] y) {{ y = MatMul(x, w) }}"
    return save_model(text, {"w": random(size, size)})


def test_a_job_waits_for_the_timing_lock_and_can_be_interrupted_meanwhile(start):
    model = save_dense(8)
    with Path(os.environ["TMPDIR"], "hone-timing.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        patient, hasty = (
            start("hone", "tune", model, "--trials", 1, "-o", name) for name in ("out", "other")
        )
        assert [patient.stderr.readline(), hasty.stderr.readline()] == [WAITING, WAITING]
        hasty.send_signal(signal.SIGINT)
        assert hasty.wait(60) == 130
        assert patient.poll() is None
    assert patient.wait(120) == 0
    assert Path("out/libmodel.so").exists()


def test_a_lock_that_cannot_be_had_stops_every_timing():
    hone("build", model := save_dense(8), "-o", "out")
    Path(os.environ["TMPDIR"], "hone-timing.lock").mkdir()
    assert "cannot lock" in hone("bench", "out", status=1)
    assert "cannot lock" in hone("tune", model, "--trials", 1, status=1)


@pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer must be loaded first")
def test_a_remark_on_the_agents_stderr_is_no_failure(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libabsent.so")
    assert hone("tune", save_dense(8), "--trials", 1)["trials"] == 1


@pytest.mark.parametrize("command", [["build", "-o", "out"], ["tune", "--trials", 1, "-o", "out"]])
def test_a_limit_on_the_size_of_files_is_named(command):
    done = limited("--fsize=500000", command[0], save_dense(512), *command[1:])
    assert done.returncode == 1, done.stderr
    assert "File too large" in json.loads(done.stdout)["error"]
    assert not Path("out").exists()


def test_a_server_outlives_a_file_that_is_too_large_for_it(farm):
    subprocess.run(["prlimit", "--fsize=900000", "--pid", str(farm.server.pid)], check=True)
    farm.add_agent("box")
    assert "File too large" in hone("tune", save_dense(512), "--trials", 1, *farm.flags, status=1)
    assert farm.device("box")


@needs_memory_limits
@pytest.mark.parametrize(("size", "step"), [(8, 1), (2048, 8)])
def test_a_build_that_runs_out_of_memory_says_so(size, step):
    model = save_dense(size)
    endings = []
    for megabytes in range(8, 400, step):
        done = limited(f"--data={megabytes << 20}", "build", model, "-o", "out")
        if done.returncode == 0:
            break
        # With the least memory, the program and its libraries do not even start.
        if endings or "out of memory" in done.stdout:
            endings.append((done.returncode, "memory" in done.stdout))
    assert set(endings) == {(1, True)}
    assert sorted(path.name for path in Path().iterdir()) == ["model.onnx", "out"]


@needs_memory_limits
def test_a_job_with_no_memory_for_its_server_says_so():
    done = limited(f"--data={30 << 20}", "tune", save_dense(8), "--trials", 1)
    assert done.returncode == 1, done.stderr
    assert "memory" in json.loads(done.stdout)["error"]


def test_ctrl_c_does_not_wait_for_a_frozen_server(farm, start):
    farm.add_agent("box")
    process = start("hone", "tune", save_classifier(), "--time", "10m", *farm.flags)
    wait_for(lambda: any(job["trials"] for job in hone("jobs", "list", *farm.flags)))
    farm.server.send_signal(signal.SIGSTOP)
    process.send_signal(signal.SIGINT)
    # An ordinary call waits 20 s for its answer.
    assert process.wait(15) == 130
    assert "may still run" in process.stderr.read()


def test_no_command_replaces_a_file_that_is_not_its_own():
    hone("tune", model := save_dense(8), "--trials", 1, "-o", "out")
    np.save("x.npy", random(1, 8))
    np.savez("samples.npz", x=random(4, 1, 8))
    for name, command in [
        ("other.onnx", ["quantize", model, "--calibration", "samples.npz", "-o", "mine/other.onnx"]),
        ("output_0.npy", ["run", "out", "--input", "x=x.npy", "--output-dir", "mine"]),
        ("model.h", ["build", model, "-o", "mine"]),
        ("model.h", ["tune", model, "--trials", 1, "-o", "mine"]),
        ("page.html", ["report", "-o", "mine/page.html"]),
        ("log.jsonl", ["db", "export", "-o", "mine/log.jsonl"]),
        *((name, ["certs", "--host", "localhost", "-o", "mine"]) for name in ("ca.key", "server.key")),
    ]:
        file = Path("mine", name)
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(contents := Path(model).read_bytes())
        assert "would be replaced" in refusal(*command)
        assert list(file.parent.iterdir()) == [file]
        assert file.read_bytes() == contents
        file.unlink()


def test_certs_keeps_a_servers_key_from_another_authority():
    for folder in ("ours", "theirs"):
        hone("certs", "--host", "localhost", "-o", folder)
    for name in ("server.pem", "server.key"):
        Path("theirs", name).replace(Path("ours", name))
    assert "would be replaced" in refusal("certs", "--host", "localhost", "-o", "ours")
