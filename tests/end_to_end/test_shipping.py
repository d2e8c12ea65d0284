"""Which schedules end up in a library, and what it then says of them."""

import fcntl
import json
import os
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from bench.checkout import BIN
from driver import assert_right, files_in, hone, random, refusal, save_classifier, save_model, sql, wait_for
from farms import NO_COMPILING, Farm, worker_with


def kernels(folder="out"):
    return json.loads(Path(folder, "model.json").read_text())["kernels"]


def exported(*flags):
    hone("db", "export", "-o", "export.jsonl", *flags)
    return [json.loads(line) for line in Path("export.jsonl").read_text().splitlines()]


def add_to_log(records, *flags):
    Path("import.jsonl").write_text("\n".join(map(json.dumps, records)))
    return hone("db", "import", "import.jsonl", *flags)


def simulated(start, *agent_flags):
    farm = Farm(start, *NO_COMPILING)
    farm.simulate("box", *agent_flags)
    return farm


def tuned_tasks(job):
    query = f"SELECT task FROM job_kernels WHERE job = '{job}' AND source = 'tuned'"
    return {task for (task,) in sql(query, "farm.db")}


def changed_tasks(folder="out"):
    """Of a simulated library."""
    return Path(folder, "libmodel.so").read_text().split()


def failed_trials():
    return sql("SELECT task FROM trial_log WHERE status <> 'ok'", "farm.db")


def winners():
    return sql("SELECT task, schedule, job FROM winners ORDER BY task", "farm.db")


def test_a_plan_does_not_ship_a_schedule_that_has_failed_since():
    model = save_model("(float[60, 64] x) => (float[] y) { y = MatMul(x, w) }", {"w": random(64, 48)})
    job = hone("tune", model, "--trials", 4)["job"]
    (task,) = hone("tasks", model)
    rival = next(
        text for (text,) in sql("SELECT schedule FROM trial_log") if json.loads(text) != task["default"]
    )
    with sqlite3.connect("hone.db") as log:
        log.execute("UPDATE plan_kernels SET schedule = ?, source = 'tuned'", (rival,))
    hone("build", model, "--strict", "-o", "out")
    assert kernels()[0]["schedule"] == json.loads(rival)

    records = exported()
    trial = next(r for r in records if r["type"] == "trial" and r["schedule"] == json.loads(rival))
    add_to_log([records[0], trial | {"id": "again", "status": "wrong_result", "detail": "it is off"}])
    add_to_log(exported("--best"), "--db", "best.db")
    for flags in ([], ["--job", job], ["--db", "best.db"]):
        assert "it is off" in hone("build", model, "--strict", "-o", "strict", *flags, status=1)
        assert hone("build", model, "-o", "out", *flags)["default"] == 1
        assert (kernels()[0]["schedule"], kernels()[0]["source"]) == (task["default"], "default")
    assert_right({"x": random(60, 64)})


def test_a_stored_library_is_not_fetched_once_its_schedule_has_failed(start):
    farm = simulated(start)
    job = hone("tune", save_classifier(), "--trials", 60, "-o", "out", *farm.flags)["job"]
    records = exported(*farm.flags)
    kernel = next(r for r in records if r["type"] == "kernel" and r["task"] in changed_tasks())
    trial = next(r for r in records if r["type"] == "trial")
    failure = {
        "id": "again",
        "status": "wrong_result",
        "task": kernel["task"],
        "schedule": kernel["schedule"],
    }
    passed = {"id": "passed", "status": "ok", "relative_cost": 0.9}
    add_to_log([records[0], trial | failure, trial | failure | passed], *farm.flags)
    assert "has failed since" in hone("jobs", "fetch", job, "-o", "fetched", *farm.flags, status=1)
    hone("build", "model.onnx", "--job", job, "-o", "built", *farm.flags)
    assert set(changed_tasks("built")) == set(changed_tasks()) - {kernel["task"]}


def test_a_schedule_that_fails_in_the_whole_model_is_found_and_never_built(start):
    farm = simulated(start, "--wrong-task", "matmul")
    job = hone("tune", save_classifier(), "--trials", 200, "-o", "out", *farm.flags)["job"]
    ((task, status, detail),) = sql(
        "SELECT task, status, detail FROM trial_log WHERE status <> 'ok'", "farm.db"
    )
    assert (task.split("-")[0], status, detail) == ("matmul", "wrong_result", "in the whole model: it is off")
    assert len(tuned_tasks(job)) == 5
    assert changed_tasks()
    assert task not in changed_tasks()
    assert task not in {row["task"] for row in hone("db", "best", *farm.flags)}


def test_when_every_schedule_fails_in_the_whole_model_no_winner_stays(start):
    farm = simulated(start, "--wrong-task", "-")
    hone("tune", save_classifier(), "--trials", 200, "-o", "out", *farm.flags)
    assert changed_tasks() == []
    defaults = [task["default"] for task in hone("tasks", "model.onnx", *farm.flags)]
    assert all(
        json.loads(text) in defaults for (text,) in sql("SELECT schedule FROM best_schedules", "farm.db")
    )


@pytest.mark.parametrize("flaw", [("--wrong-together", 2), ("--flaw", "solitary")])
def test_a_combination_that_fails_is_never_built_and_its_schedules_are_not_barred(start, flaw):
    farm = Farm(start, *NO_COMPILING)
    flawed = farm.simulate("flawed", *flaw)
    model = save_classifier()
    job = hone("tune", model, "--trials", 200, "-o", "out", *farm.flags)["job"]
    assert len(changed_tasks()) <= 1
    assert failed_trials() == []
    hone("build", model, "-o", "built", *farm.flags)
    assert changed_tasks("built") == changed_tasks()
    best = {task: json.loads(schedule) for task, schedule, _ in winners()}
    defaults = {task["key"]: task["default"] for task in hone("tasks", model, *farm.flags)}
    assert [task for task in best if best[task] != defaults[task]] == changed_tasks()

    flawed.kill()
    farm.simulate("sound")
    hone("jobs", "forget", job, *farm.flags)
    hone("tune", model, "--trials", 1, "-o", "again", *farm.flags)
    assert len(changed_tasks("again")) >= 4


def test_forgetting_a_job_leaves_the_winners_that_it_inherited(start):
    farm = simulated(start)
    hone("tune", model := save_classifier(), "--trials", 200, *farm.flags)
    before = winners()
    hone("jobs", "forget", hone("tune", model, "--trials", 1, *farm.flags)["job"], *farm.flags)
    # Its one trial may have won.
    assert len(set(before) & set(winners())) >= len(before) - 1 == 5


def test_a_compiler_that_lacks_memory_costs_no_winner_and_no_plan(start):
    farm = Farm(start, *worker_with(), "--max-cache", "1")
    farm.simulate("box")
    job = hone("tune", model := save_classifier(), "--trials", 60, *farm.flags)["job"]
    before = winners()
    worker_with("--flaw", "starved")
    assert "out of memory" in hone("tune", model, "--trials", 1, *farm.flags, status=1)
    assert (failed_trials(), winners()) == ([], before)
    hone("jobs", "fetch", job, "-o", "out", *farm.flags)


def test_a_devices_wait_for_the_machine_lock_is_no_part_of_the_time(start):
    farm = simulated(start, "--lock-time", "4s")
    assert hone("tune", save_classifier(), "--time", "4s", "--trials", 20, *farm.flags)["trials"] == 20


@pytest.mark.parametrize("is_held_at_first", [True, False])
def test_a_compilers_wait_for_the_machine_lock_is_no_part_of_the_time(start, is_held_at_first):
    farm = simulated(start, "--lock-time", "1s")
    model = save_classifier()
    job = start("hone", "tune", model, "--time", "4s", "--trials", 20, *farm.flags)
    if not is_held_at_first:
        wait_for(lambda: hone("jobs", "list", *farm.flags))
    with Path(os.environ["TMPDIR"], "hone-timing.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        time.sleep(5)
    assert job.wait(60) == 0
    assert hone("jobs", "list", *farm.flags)[0]["trials"] == 20


def test_a_device_that_cannot_hold_two_libraries_blames_no_schedule(start):
    farm = simulated(start, "--flaw", "cramped")
    hone("tune", save_classifier(), "--trials", 60, "-o", "out", *farm.flags)
    assert changed_tasks() == []
    assert sql("SELECT DISTINCT status FROM trial_log", "farm.db") == [("ok",)]


@pytest.mark.parametrize(
    ("ratios", "ships"),
    [
        ([2, 0.8, 0.8], True),
        ([1.1, 1.1, 0.9, 0.9], True),
        ([1.1, 1.1, 1.1], False),
        ([1, 1.1, 1.1, 1.1], False),
    ],
)
def test_no_one_timing_decides_against_a_job_and_a_fallback_is_not_called_tuned(start, ratios, ships):
    farm = simulated(start, *[word for ratio in ratios for word in ("--ratio", ratio)])
    result = hone("tune", save_classifier(), "--trials", 60, "-o", "out", *farm.flags)
    assert bool(changed_tasks()) == ships == (result["tuned_cost"] < result["default_cost"])
    assert len(tuned_tasks(result["job"])) == (6 if ships else 0)
    assert hone("build", "model.onnx", "-o", "built", *farm.flags)["tuned"] == (6 if ships else 0)


def test_a_build_without_a_flag_of_the_tuning_names_that_flag():
    model = save_classifier()
    hone("tune", model, "--trials", 6, "--threads", 1)
    command = [BIN / "hone", "build", model, "--threads", "2", "-o", "out"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "has not been tuned for this build, but it has been with --threads 1\n" in done.stderr


@pytest.mark.parametrize(("trials", "is_estimated"), [(1, False), (12, True)])
def test_a_latency_is_estimated_only_from_all_of_the_tasks(trials, is_estimated):
    command = [BIN / "hone", "tune", save_classifier(), "--trials", str(trials)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("estimated latency" in done.stderr) == is_estimated


def test_a_task_whose_default_alone_was_timed_is_not_tuned():
    model = save_classifier()
    job = hone("tune", model, "--trials", 6, "-o", "out")["job"]
    assert {kernel["source"] for kernel in kernels()} == {"default"}
    assert hone("build", model, "-o", "again")["default"] == len(hone("tasks", model, "--untuned")) == 6
    assert files_in("again") == files_in("out")
    hone("jobs", "forget", job)
    assert "6 of 6 tasks are not tuned" in hone("build", model, "--strict", "-o", "again", status=1)


def test_a_job_with_no_time_for_a_second_library_searches_for_the_next_job(start):
    farm = simulated(start, "--library-time", "2s")
    # The default library alone and then beside a tuned one would take six seconds.
    result = hone("tune", save_classifier(), "--time", "5500ms", "--trials", 30, "-o", "out", *farm.flags)
    assert (result["trials"], changed_tasks()) == (30, [])
    hone("tune", "model.onnx", "--trials", 1, "-o", "next", *farm.flags)
    assert changed_tasks("next")


def test_a_measurement_that_outlasts_the_job_is_dropped(start):
    farm = simulated(start, "--candidate-time", "1h")
    assert hone("tune", save_classifier(), "--time", "2s", "-o", "out", *farm.flags)["trials"] == 0
    assert changed_tasks() == []


def test_a_plan_from_the_future_pins_nothing_and_a_plan_can_be_removed(start):
    farm = simulated(start)
    model = save_classifier()
    first = hone("tune", model, "--trials", 20, *farm.flags)["job"]
    text = json.dumps(exported("--best", *farm.flags)).replace(first, "future")
    dates = ("started_at", "ended_at", "decided_at")
    add_to_log(
        [r | {d: "2999-01-01T00:00:00.000Z" for d in dates if d in r} for r in json.loads(text)], *farm.flags
    )
    second = hone("tune", model, "--trials", 20, *farm.flags)["job"]
    for job in (second, "future", first):
        assert hone("build", model, "-o", job, *farm.flags)["job"] == job
        hone("jobs", "forget", job, *farm.flags)
        assert "no library" in refusal("jobs", "fetch", job, "-o", "out", *farm.flags)
    built = hone("build", model, "-o", "out", *farm.flags)
    assert (built["job"], built["tuned"]) == (None, 0)
    assert [job["trials"] for job in hone("jobs", "list", *farm.flags)] == [20, 0, 20]
    assert not list(Path("farm.db.store/libraries").iterdir())
    assert "no job" in refusal("jobs", "forget", first)
    assert not Path("hone.db").exists()
