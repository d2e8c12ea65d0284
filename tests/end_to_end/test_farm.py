"""Jobs on `hone serve`, on loopback."""

import signal
from pathlib import Path

import numpy as np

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
from farms import NO_COMPILING, Farm


def test_a_job_is_detached_watched_fetched_and_rebuilt(farm):
    model = save_classifier()
    assert "there are no devices" in refusal("tune", model, *farm.flags)
    farm.add_agent("box", "--key", "lab", "--target", "x86-64-v3")
    (device,) = hone("devices", *farm.flags)
    assert [device[field] for field in ("name", "key", "target", "state")] == [
        "box",
        "lab",
        "x86-64-v3",
        "idle",
    ]

    assert "avx2" in device["features"].split()
    assert hone("bench", model, "--device", "lab", *farm.flags)["tuned"] == 0

    job = hone("tune", model, "--trials", 10, "--detach", *farm.flags)["job"]
    assert hone("jobs", "watch", job, *farm.flags)["trials"] == 10
    hone("jobs", "fetch", job, "-o", "out", *farm.flags)
    assert_right({"image": random(1, 3, 32, 32)})
    assert hone("db", "sql", "SELECT DISTINCT agent FROM trial_log", *farm.flags) == [{"agent": "box"}]
    hone("build", model, "-o", "remote", *farm.flags)
    hone("build", model, "-o", "local", "--db", "farm.db", "--device", "lab")
    assert files_in("remote") == files_in("local") == files_in("out")
    assert not Path("hone.db").exists()

    timed = hone("bench", model, "--device", "lab", *farm.flags)
    ((tuned,),) = sql("SELECT count(*) FROM job_kernels WHERE source = 'tuned'", "farm.db")
    assert (timed["unit"], timed["agent"], timed["tuned"]) == ("ns", "box", tuned)
    assert timed["median"] > 0
    assert "--server" in refusal("bench", model)

    metrics = farm.metrics()
    assert metrics['hone_trials_total{status="ok"}'] == 10
    assert metrics['hone_jobs_ended_total{state="done"}'] == 1
    assert metrics['hone_devices{key="lab",state="idle"}'] == 1


def test_each_key_gets_its_own_library(farm):
    model = save_classifier()
    for key in ("one", "two"):
        farm.add_agent(key, "--key", key)
    assert "--device" in refusal("tune", model, *farm.flags)
    results = hone(
        "tune", model, "--trials", 2, "--device", "one", "--device", "two", "-o", "out", *farm.flags
    )
    assert [result["device"] for result in results] == ["one", "two"]
    assert_right({"image": random(1, 3, 32, 32)}, "out/two")


def test_a_job_outlives_its_agent_and_can_be_cancelled(farm):
    agent = farm.add_agent("first")
    job = hone("tune", save_classifier(), "--time", "10m", "--detach", *farm.flags)["job"]
    wait_for(lambda: trial_count("farm.db") > 3)
    agent.kill()
    farm.add_agent("second")
    wait_for(lambda: sql("SELECT 1 FROM trial_log WHERE agent = 'second'", "farm.db"))
    assert hone("jobs", "cancel", job, *farm.flags)["state"] == "cancelled"
    assert "cancelled" in hone("jobs", "watch", job, *farm.flags, status=1)
    assert "no library" in refusal("jobs", "fetch", job, "-o", "out", *farm.flags)


def test_a_port_has_one_server_and_sigterm_stops_it(farm, start):
    second = start("hone", "serve", "--listen", farm.flags[1], "--db", "other.db")
    assert second.wait(60) == 1
    farm.server.send_signal(signal.SIGTERM)
    assert farm.server.wait(60) == 0
    assert "cannot reach" in hone("devices", *farm.flags, status=1)


def test_a_log_has_one_server(farm, start):
    second = start("hone", "serve", "--listen", "127.0.0.1:0", "--db", "farm.db")
    assert second.wait(60) == 1
    assert "another server is using" in second.stderr.read()


def test_a_job_and_its_watcher_outlive_a_restart(start):
    farm = Farm(start, *NO_COMPILING)
    farm.simulate("box", "--order-time", "50ms")
    watcher = start("hone", "tune", save_classifier(), "--trials", 300, "-o", "out", *farm.flags)
    wait_for(lambda: trial_count("farm.db") > 20)
    farm.server.send_signal(signal.SIGTERM)
    assert farm.server.wait(60) == 0
    assert sql("SELECT state FROM job_log", "farm.db") == [("queued",)]
    hone("tune", save_classifier(8, path="other.onnx"), "--trials", 1, "--db", "farm.db")
    farm.serve()
    assert watcher.wait(120) == 0
    assert [job["trials"] for job in hone("jobs", "list", *farm.flags)] == [300, 1]
    assert Path("out/libmodel.so").exists()


def test_a_hang_up_leaves_the_job_and_ctrl_c_cancels_it(start):
    farm = Farm(start, *NO_COMPILING)
    farm.simulate("box", "--order-time", "200ms")
    for sent, state in [
        (signal.SIGHUP, "running"),
        (signal.SIGTERM, "running"),
        (signal.SIGINT, "cancelled"),
    ]:
        # Tasks that the log already knows might converge before the signal.
        client = start("hone", "tune", save_classifier(32 + 2 * sent), "--time", "1h", *farm.flags)
        job = client.stderr.readline().split()[1]
        wait_for(lambda job=job: farm.job(job)["trials"] > 0)
        client.send_signal(sent)
        client.wait(60)
        assert farm.job(job)["state"] == state


def test_a_job_with_no_device_says_so_or_waits_in_the_queue(start):
    farm = Farm(start, *NO_COMPILING)
    model = save_classifier()
    early = farm.submit(model, "--trials", 3, "--wait", "1h")
    assert (farm.job(early)["state"], farm.job(early)["device"]) == ("queued", None)
    gone = farm.simulate("first", "--key", "one")
    assert hone("jobs", "watch", early, *farm.flags)["device"] == "one"
    gone.kill()
    farm.simulate("second", "--key", "two")

    assert "there is two (x86-64-v3)" in refusal("tune", model, "--device", "one", *farm.flags)
    assert "there is two" in refusal("bench", model, "--device", "one", *farm.flags)
    assert "no device has the key" in refusal("tune", model, "--device", "on", "--wait", "1h", *farm.flags)
    assert "cannot run" in refusal("tune", model, "--device", "two", "--target", "x86-64-v4", *farm.flags)
    assert "no device with the key one" in hone(
        "tune", model, "--device", "one", "--wait", "300ms", *farm.flags, status=1
    )
    cancelled, late = (farm.submit(model, "--device", "one", "--trials", 3, "--wait", "1h") for _ in range(2))
    assert hone("jobs", "cancel", cancelled, *farm.flags)["state"] == "cancelled"
    farm.simulate("third", "--key", "one")
    assert hone("jobs", "watch", late, *farm.flags)["trials"] == 3


def test_a_job_spreads_over_its_keys_devices(start):
    farm = Farm(start, *NO_COMPILING)
    for name in "abcd":
        farm.simulate(name, "--order-time", "50ms")
    hone("tune", save_classifier(), "--trials", 200, *farm.flags)
    assert sql(
        "SELECT count(DISTINCT agent), count(DISTINCT task || schedule) FROM trial_log", "farm.db"
    ) == [(4, 200)]


def test_priority_comes_before_fair_shares(start):
    farm = Farm(start, *NO_COMPILING, tls=True)
    farm.simulate("box", "--order-time", "100ms")
    for size in (16, 24, 32):
        farm.submit(save_classifier(size), "--time", "1h")
    bob = farm.flags_of("bob", "user")
    job = hone("tune", save_classifier(40), "--trials", 100, "--priority", 1, *bob)["job"]
    assert (farm.job(job)["user"], farm.job(job)["priority"]) == ("bob", 1)
    first, last = sql(
        f"SELECT min(measured_at), max(measured_at) FROM trial_log WHERE job = '{job}'", "farm.db"
    )[0]
    others = (
        f"SELECT count(*) FROM trial_log WHERE job <> '{job}' AND measured_at BETWEEN '{first}' AND '{last}'"
    )
    # One order of theirs may have been on the device already.
    assert sql(others, "farm.db")[0][0] <= 8


def test_an_idle_agent_leaves_but_not_during_a_job(farm, start):
    job = farm.submit(save_classifier(), "--trials", 20, "--wait", "1h")
    agent = start("hone-agent", *farm.flags, "--exit-when-idle", "1s")
    assert agent.wait(120) == 0
    assert farm.job(job)["state"] == "done"
    assert [device["state"] for device in hone("devices", *farm.flags)] == ["offline"]
    farm.server.kill()
    assert start("hone-agent", *farm.flags, "--exit-when-idle", "100ms").wait(60) == 1


def test_the_limits_are_kept_and_named(start):
    farm = Farm(start, *NO_COMPILING, "--max-upload", "200K", "--max-queue", 2, "--max-running", 1)
    farm.simulate("box", "--order-time", "200ms")
    text = "(float[1, 300] x) => (float[1, 300] y) { y = MatMul(x, w) }"
    large = save_model(
        text, {"w": np.zeros((300, 300), np.float32)}, path="large.onnx", save_as_external_data=True
    )
    assert "--max-upload" in refusal("tune", large, *farm.flags)
    assert farm.metrics()["hone_store_bytes"] == 0

    model = save_classifier()
    first = farm.submit(model, "--time", "1h")
    wait_for(lambda: farm.job(first)["state"] == "running")
    second = farm.submit(model, "--time", "1h")
    assert "--max-queue" in hone("tune", model, *farm.flags, status=1)
    wait_for(lambda: farm.job(second)["activity"] == "waiting for other jobs")
    hone("jobs", "cancel", first, *farm.flags)
    wait_for(lambda: farm.job(second)["state"] == "running")


def test_external_weights_travel_with_their_model(farm):
    farm.add_agent("box")
    Path("folder").mkdir()
    model = save_classifier(path="folder/model.onnx", save_as_external_data=True, location="weights.bin")
    hone("tune", model, "--trials", 1, "-o", "out", *farm.flags)
    assert_right({"image": random(1, 3, 32, 32)}, model=model)
    assert len(list(Path("farm.db.store/uploads").iterdir())) == 2
