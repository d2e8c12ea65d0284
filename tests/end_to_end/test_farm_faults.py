"""A farm whose devices, compiler or disk go wrong."""

import os
import subprocess
from pathlib import Path

import pytest

from bench.checkout import BIN
from driver import (
    assert_right,
    hone,
    needs_memory_limits,
    random,
    save_classifier,
    save_model,
    sql,
    trial_count,
    wait_for,
)
from farms import NO_COMPILING, Farm, needs_namespaces


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ("impossible", "impossible cost"),
        ("malformed", "wrong number"),
        ("slanderous", "passed at the next try"),
        ("full", "its disk is full"),
    ],
)
def test_a_bad_agent_harms_no_job_and_is_quarantined(start, flaw, words):
    farm = Farm(start, *NO_COMPILING, "--quarantine", "1h", "--lease-timeout", "5s")
    farm.simulate("bad", "--flaw", flaw)
    farm.simulate("good", "--order-time", "50ms")
    hone("tune", save_classifier(), "--trials", 200, *farm.flags)
    assert sql("SELECT agent, status, count(*) FROM trial_log GROUP BY 1, 2", "farm.db") == [
        ("good", "ok", 200)
    ]
    assert farm.device("bad")["state"] == "quarantined"
    assert words in farm.device("bad")["reason"]


def test_a_keys_threads_do_not_fall_when_a_smaller_agent_joins(farm):
    farm.add_agent("whole")
    hone("tune", save_classifier(), "--trials", 8, *farm.flags)
    os.sched_setaffinity(0, [min(cores := os.sched_getaffinity(0))])
    try:
        farm.add_agent("one-core")
    finally:
        os.sched_setaffinity(0, cores)
    assert hone("build", "model.onnx", "-o", "out", *farm.flags)["job"]


def test_a_quarantine_ends_with_a_self_test(start):
    farm = Farm(start, *NO_COMPILING, "--quarantine", "2s")
    farm.simulate("bad", "--flaw", "impossible")
    job = farm.submit(save_classifier())
    wait_for(lambda: farm.device("bad")["state"] == "quarantined")
    hone("jobs", "cancel", job, *farm.flags)
    wait_for(lambda: farm.device("bad")["state"] == "idle")


def test_a_device_that_fails_its_self_test_gets_no_work(farm):
    farm.simulate("blind", "--flaw", "blind", state="quarantined")
    assert "a wrong kernel got ok" in hone("tune", save_classifier(), *farm.flags, status=2)
    farm.add_agent("starved", "--max-memory", "1M", state="quarantined")
    assert "self-test" in farm.device("starved")["reason"]


def test_a_cooling_device_says_why(start):
    farm = Farm(start, *NO_COMPILING)
    farm.simulate("box", "--flaw", "hot")
    farm.submit(save_classifier())
    wait_for(lambda: (device := farm.device("box"))["state"] == "cooling" and device["reason"] == "it is hot")


def test_an_agent_of_another_version_or_hardware_is_told_so(farm, start):
    old = start("simulated-farm", "agents", "--flaw", "old", *farm.flags)
    assert old.wait(60) == 2
    assert "upgrade the agent" in old.stderr.read()
    farm.simulate("box", "--key", "taken")
    other = start("hone-agent", "--key", "taken", *farm.flags)
    assert other.wait(60) == 2
    assert "belongs to a simulated processor" in other.stderr.read()


def test_a_job_that_loses_its_last_device_fails_and_says_so(start):
    farm = Farm(start, *NO_COMPILING, "--patience", "500ms")
    agent = farm.simulate("box", "--order-time", "200ms")
    job = farm.submit(save_classifier(), "--time", "1h")
    wait_for(lambda: trial_count("farm.db"))
    agent.kill()
    assert "no device with the key simulated" in hone("jobs", "watch", job, *farm.flags, status=1)


def test_a_model_that_crashes_the_compiler_fails_only_its_own_job(start):
    """A worker starts in its model's folder. One model kills it at once, and one after its import."""
    wrapper = Path("wrapper").resolve()
    wrapper.write_text(
        f"""#!/bin/sh
        if [ -e early.onnx ] || {{ [ -e late.onnx ] && [ -e {wrapper}.armed ]; }}; then kill -SEGV $$; fi
        exec {BIN}/hone "$@"
        """
    )
    wrapper.chmod(0o755)
    Path("models").mkdir()
    farm = Farm(start, "--worker", wrapper)
    late = farm.submit(save_classifier(path="models/late.onnx"), "--wait", "1h")
    Path("wrapper.armed").touch()
    sound = farm.submit(save_classifier(), "--trials", 10, "--wait", "1h")
    farm.add_agent("box")
    assert "compiler was killed by SIGSEGV" in hone(
        "tune", save_classifier(path="models/early.onnx"), *farm.flags, status=1
    )
    assert "compiler was killed by SIGSEGV" in hone("jobs", "watch", late, *farm.flags, status=1)
    assert hone("jobs", "watch", sound, *farm.flags)["trials"] == 10


@needs_memory_limits
def test_a_model_that_outgrows_the_compilers_memory_fails_only_its_own_job(start):
    farm = Farm(start, "--max-compiler-memory", "150M")
    farm.add_agent("box")
    text = "(float[1, 6000] x) => (float[1, 6000] y) { y = MatMul(x, w) }"
    large = save_model(text, {"w": random(6000, 6000)}, path="large.onnx")
    assert "memory" in hone("tune", large, "--trials", 1, *farm.flags, status=1)
    hone("tune", save_classifier(), "--trials", 1, *farm.flags)


@pytest.fixture
def small_disk():
    """A folder on 8 MB of its own, in a mount namespace that a sleeping process holds."""
    Path("disk").mkdir()
    script = "mount -t tmpfs -o size=8m small disk && echo mounted && exec sleep 1h"
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script], stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield holder.pid, Path(f"/proc/{holder.pid}/root{Path('disk').resolve()}")
        holder.kill()


@needs_namespaces("--mount")
@pytest.mark.parametrize("moment", ["upload", "search"])
def test_a_full_disk_gives_a_clear_error_and_a_whole_log(start, small_disk, moment):
    holder, disk = small_disk

    def start_inside(program, *arguments):
        return start(
            "/usr/bin/nsenter",
            f"--target={holder}",
            "--mount",
            f"--wdns={Path.cwd()}",
            BIN / program,
            *arguments,
        )

    farm = Farm(start_inside, log="disk/farm.db")
    farm.add_agent("box")
    model = save_classifier()
    first = hone("tune", model, "--trials", 6, *farm.flags)["job"]

    def fill():
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(8 << 20))

    def ask(query):
        return [tuple(row.values()) for row in hone("db", "sql", query, *farm.flags)]

    if moment == "upload":
        fill()
        error = hone("tune", save_classifier(16, path="other.onnx"), *farm.flags, status=1)
    else:
        job = farm.submit(model, "--trials", 100_000)
        wait_for(lambda: farm.job(job)["trials"] > 0)
        fill()
        error = hone("jobs", "watch", job, *farm.flags, status=1)
        assert farm.job(job)["state"] == "failed"
    assert "No space left on device" in error
    assert ask("PRAGMA integrity_check") == [("ok",)]
    assert ask("SELECT DISTINCT status FROM trial_log") == [("ok",)]
    assert farm.job(first)["trials"] == 6

    (disk / "filler").unlink()
    wait_for(lambda: not ask("SELECT 1 FROM job_log WHERE state = 'running'"))
    hone("tune", model, "--trials", 3, "-o", "out", *farm.flags)
    assert_right({"image": random(1, 3, 32, 32)})
