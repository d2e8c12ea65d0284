"""A local `hone tune`, and `hone build` from its log."""

import json
import os
import pty
import signal
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest

from driver import (
    assert_right,
    files_in,
    hone,
    random,
    refusal,
    save_classifier,
    save_model,
    sql,
    trial_count,
    wait_for,
)

INPUTS = {"image": random(1, 3, 32, 32)}


def test_a_tuned_library_is_right_and_the_log_rebuilds_it():
    model = save_classifier()
    tasks = hone("tasks", model)
    assert [task["kind"] for task in tasks] == ["conv", "pad", "depthwise", "pool", "matmul", "softmax"]
    assert {"fused_axes", "vector_width"} <= tasks[1]["knobs"].keys()

    first = hone("tune", model, "--trials", 30, "-o", "out")
    assert (first["trials"], first["unit"]) == (30, "ns")
    assert first["tuned_cost"] > 0
    assert_right(INPUTS)
    assert sql("SELECT status, count(*) FROM trial_log GROUP BY status") == [("ok", 30)]
    assert len(hone("db", "best")) == len(tasks)
    built = hone("build", model, "-o", "again")
    # On a noisy machine, the defaults may win in the whole model.
    tuned = 0 if sql("SELECT 1 FROM job_kernels WHERE source = 'default'") else 6
    assert [built[count] for count in ("tuned", "transferred", "default", "stale")] == [
        tuned,
        0,
        6 - tuned,
        0,
    ]
    assert files_in("again") == files_in("out")

    hone("tune", model, "--trials", 30, "-o", "newer")
    assert sql("SELECT count(*) FROM (SELECT DISTINCT task, schedule FROM trial_log)") == [(60,)]
    hone("build", model, "-o", "again")
    assert files_in("again") == files_in("newer")
    hone("build", model, "-o", "again", "--job", first["job"])
    assert files_in("again") == files_in("out")
    shipped = sql(f"SELECT task, schedule FROM job_kernels WHERE job = '{first['job']}'")
    kernels = json.loads(Path("out/model.json").read_text())["kernels"]
    assert {task: json.loads(text) for task, text in shipped} == {k["task"]: k["schedule"] for k in kernels}


def test_building_needs_no_log_and_makes_none():
    model = save_classifier()
    assert hone("build", model, "-o", "out")["default"] == 6
    assert_right(INPUTS)
    assert not Path("hone.db").exists()
    assert "6 of 6 tasks are not tuned" in hone("build", model, "-o", "strict", "--strict", status=1)
    assert "absent.db" in refusal("build", model, "-o", "named", "--db", "absent.db")
    assert "no job" in refusal("build", model, "-o", "named", "--job", "unknown")


def test_records_of_another_code_generator_are_stale():
    model = save_classifier()
    hone("tune", model, "--trials", 18)
    with sqlite3.connect("hone.db") as log:
        log.executescript("UPDATE jobs SET codegen_version = 0; UPDATE winners SET codegen_version = 0")
    built = hone("build", model, "-o", "out")
    assert (built["tuned"], built["default"], built["stale"]) == (0, 6, 6)


@pytest.mark.parametrize(
    ("sent", "status", "state"), [(signal.SIGINT, 130, "cancelled"), (signal.SIGKILL, -9, "failed")]
)
def test_the_same_command_carries_on_after_an_interruption(start, sent, status, state):
    model = save_classifier()
    process = start("hone", "tune", model, "--time", "10m", "-o", "out")
    wait_for(lambda: trial_count() > 10)
    process.send_signal(sent)
    assert process.wait(60) == status
    assert not Path("out").exists()
    assert sql("PRAGMA integrity_check") == [("ok",)]

    assert hone("jobs", "list")[0]["state"] == state
    before = trial_count()
    hone("tune", model, "--trials", 10, "-o", "out")
    assert sql("SELECT count(*) FROM (SELECT DISTINCT task, schedule FROM trial_log)") == [(before + 10,)]
    assert [job["state"] for job in hone("jobs", "list")] == [state, "done"]
    assert_right(INPUTS)
    assert not [file for file in Path(os.environ["TMPDIR"]).iterdir() if file.is_dir()]


@pytest.mark.parametrize("nodes", ["y = Reciprocal(p)", "e = Exp(p)  d = Add(e, c)  y = Reciprocal(d)"])
def test_a_pole_after_a_sum_does_not_fail_right_candidates(nodes):
    text = f"(float[40, 300] x) => (float[40, 50] y) {{ p = MatMul(x, w)  {nodes} }}"
    model = save_model(text, {"w": random(300, 50), "c": np.float32(-1)})
    assert hone("tasks", model)[0]["algorithms"] == {}
    hone("tune", model, "--trials", 8)
    assert sql("SELECT DISTINCT status FROM trial_log") == [("ok",)]


def test_a_default_that_failed_its_check_is_not_built():
    model = save_classifier()
    hone("tune", model, "--trials", 1)
    with sqlite3.connect("hone.db") as log:
        log.executescript(
            "UPDATE trials SET status = 'wrong_result', detail = 'it is off'; DELETE FROM winners;"
            "UPDATE jobs SET state = 'cancelled'"
        )
    assert "it is off" in hone("build", model, "-o", "out", status=1)
    hone("tune", model, "--trials", 1)
    hone("build", model, "-o", "out")


def test_a_job_outlives_its_agent_and_its_workers(start):
    process = start("hone", "tune", save_classifier(), "--trials", 60, "-o", "out")
    wait_for(lambda: trial_count() > 10)
    children = subprocess.check_output(["pgrep", "-P", str(process.pid)]).split()
    assert len(children) >= 2
    for child in children:
        os.kill(int(child), signal.SIGKILL)
    assert process.wait(300) == 0
    assert sql("SELECT status, count(*) FROM trial_log GROUP BY status") == [("ok", 60)]


def test_two_jobs_share_a_new_log(start):
    model = save_classifier()
    jobs = [start("hone", "tune", model, "--trials", 12, "--threads", threads) for threads in (1, 2)]
    assert [job.wait(300) for job in jobs] == [0, 0]
    assert sql("SELECT threads, count(*) FROM trial_log GROUP BY threads") == [(1, 12), (2, 12)]


def test_a_terminal_gets_a_table_and_a_pipe_gets_lines(start, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    command = ["tune", save_classifier(), "--trials", 15]
    output, plain = start("hone", *command).communicate()
    assert "default " in output
    assert "tuned " in output
    assert "estimated latency" in plain
    assert "\x1b" not in plain

    screen, terminal = pty.openpty()
    process = start("hone", *command, stderr=terminal)
    shown = b""
    while b"done" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait(60) == 0
    assert b"GFLOP/s" in shown
    assert b"\x1b[" in shown


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--time", "soon"], "--time"),
        (["--time", "0"], "--time"),
        (["--trials", "0"], "--trials"),
        (["--threads", "-1"], "--threads"),
        (["--name", "a-b"], "C identifier"),
        (["--target", "z80"], "unknown target"),
        (["--device", "elsewhere"], "elsewhere"),
        (["--precision", "fp8"], "precision"),
        (["--detach"], "--server"),
        (["--db", "model.onnx"], "not a hone log"),
        (["-o", "model.onnx/out"], "not a folder"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_a_wrong_call_names_its_cause(flags, words):
    assert words in refusal("tune", save_classifier(), *flags)
