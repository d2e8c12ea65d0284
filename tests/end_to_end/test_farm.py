"""`hone serve` and `hone-agent`, on loopback."""

import signal
from pathlib import Path

from driver import assert_right, files_in, hone, random, refusal, save_classifier, sql, trial_count, wait_for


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

    job = hone("tune", model, "--trials", 10, "--detach", *farm.flags)["job"]
    assert hone("jobs", "watch", job, *farm.flags)["trials"] == 10
    hone("jobs", "fetch", job, "-o", "out", *farm.flags)
    assert_right({"image": random(1, 3, 32, 32)})
    assert hone("db", "sql", "SELECT DISTINCT agent FROM trial_log", *farm.flags) == [{"agent": "box"}]
    hone("build", model, "-o", "remote", "--strict", *farm.flags)
    hone("build", model, "-o", "local", "--strict", "--db", "farm.db", "--device", "lab")
    assert files_in("remote") == files_in("local") == files_in("out")
    assert not Path("hone.db").exists()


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
