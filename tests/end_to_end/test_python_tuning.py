"""hone.tune and hone.Log."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import driver
import hone
from driver import (
    assert_close,
    expected_outputs,
    random,
    save_classifier,
    save_model,
    sql,
    trial_count,
    wait_for,
)
from logs import make_log


def test_a_job_shows_its_progress_and_its_library_loads(capsys):
    job = hone.tune(save_classifier(), output="-out put", trials=20, time=60, threads=1, name="net")
    assert sql("SELECT id, default_cost, tuned_cost, unit FROM job_log") == [
        (job.id, pytest.approx(job.default_cost), pytest.approx(job.tuned_cost), job.unit)
    ]
    assert (job.trials, job.output, job.output_error) == (20, Path("-out put").absolute(), None)
    assert "searching" in capsys.readouterr().err
    feed = {"image": random(1, 3, 32, 32)}
    assert_close(hone.load(job.output).run(None, feed), expected_outputs(feed))


def test_a_budget_takes_its_samples_as_arrays():
    model = save_model("(float[n, 64] x) => (float[n, 64] y) { y = MatMul(x, w) }", {"w": random(64, 64)})
    samples = {"x": random(64, 4, 64)}
    job = hone.tune(
        Path(model).read_bytes(), dim={"n": 4}, max_error=0.05, calibration=samples, trials=5, threads=1
    )
    assert 0 <= job.output_error <= 0.05
    assert '"5%"' in sql("SELECT options FROM job_log")[0][0]


def test_a_farm_tunes_and_answers(farm):
    farm.add_agent("box")
    job = hone.tune(save_classifier(), server=farm.address, trials=5)
    assert {row["job"] for row in hone.Log(server=farm.address).trials()} == {job.id}


def test_a_refusal_has_the_commands_message():
    model = save_model("(float[n] x) => (float[n] y) { y = Neg(x) }")
    with pytest.raises(ValueError, match="the model does not fix n"):
        hone.tune(model, trials=1)
    with pytest.raises(RuntimeError, match="cannot reach a server"):
        hone.tune(model, dim={"n": 2}, server=closed_address())


def closed_address():

    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{own.getsockname()[1]}"


@pytest.mark.parametrize("send", [os.killpg, os.kill])
def test_ctrl_c_stops_the_job_and_keeps_its_trials(send):
    """A terminal signals every process of the group, and a debugger only Python."""
    save_classifier(128)
    script = """if True:
        import hone, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            hone.tune("model.onnx", time="10m")
        except KeyboardInterrupt:
            print("stopped")
    """
    environment = os.environ | {"PYTHONPATH": str(Path(hone.__file__).parents[1])}
    command = [sys.executable, "-c", script]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as python:
        wait_for(trial_count)
        send(python.pid, signal.SIGINT)
        assert python.communicate(timeout=60)[0] == "stopped\n"
    assert sql("SELECT state FROM job_log") == [("cancelled",)]


def test_the_log_answers_as_the_commands_do():
    make_log("the log.db")
    log = hone.Log("the log.db")
    jobs = [
        row["id"] for row in log.sql("-- A comment is no flag.\nSELECT id FROM job_log ORDER BY started_at")
    ]
    for rows, words in (
        (log.best(kind="matmul", knob=["tile"]), ["best", "--kind=matmul", "--knob=tile"]),
        (log.trials(status="failed", limit=2), ["trials", "--status=failed", "--limit=2"]),
        (log.compare(job=jobs[:2]), ["compare", "--job", jobs[0], "--job", jobs[1]]),
    ):
        assert rows
        assert rows == driver.hone("db", *words, "--db", "the log.db")
    with pytest.raises(ValueError, match="no such table"):
        log.sql("SELECT * FROM absent")
    with pytest.raises(TypeError, match="unexpected keyword 'db'"):
        log.best(db="other.db")
