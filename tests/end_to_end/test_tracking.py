"""What a team uses to keep track of its jobs and devices, and to catch a regression."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from bench.checkout import BIN
from driver import files_in, hone, output_of, random, refusal, save_classifier, save_model, sql, wait_for
from farms import NO_COMPILING, Farm
from logs import HOSTILE, make_log


def listed(*flags):
    return [job["id"] for job in hone("jobs", "list", *flags)]


def test_the_log_has_each_jobs_user_label_and_end(start):
    farm = Farm(start, *NO_COMPILING, tls=True)
    farm.simulate("box")
    model = save_classifier()
    job = hone("tune", model, "--trials", 1, "--label", HOSTILE, *farm.flags)["job"]
    other = hone("tune", model, "--trials", 1, *farm.flags_of("bob", "user"))["job"]
    question = "SELECT user, label, finished_at >= started_at FROM job_log ORDER BY started_at"
    assert sql(question, "farm.db") == [("ada", HOSTILE, 1), ("bob", None, 1)]
    hone("db", "merge", "farm.db")
    assert sql(question) == sql(question, "farm.db")
    assert listed("--label", HOSTILE, *farm.flags) == [job]
    assert listed("--user", "bob", *farm.flags) == [other]
    assert "200 bytes" in refusal("tune", model, "--label", "x" * 201, *farm.flags)


def test_jobs_are_listed_by_filters():
    make_log()
    assert listed("--model", "models/bert.onnx", "--since", "2026-03-07") == ["march7", "march8"]
    assert listed("--until", "2026-03-07", "--limit", 1) == ["march7"]
    assert listed("--device", "xeon-8380", "--state", "failed", "--state", "done") == ["march9"]
    assert listed("--state", "running") == []
    assert "not 'over'" in refusal("jobs", "list", "--state", "over")


def test_the_start_of_an_id_is_enough_unless_it_is_shared():
    make_log()
    assert "march1, march7, march8 and march9" in refusal("jobs", "watch", "mar")
    for start in ("%", "march_", "april"):
        assert "there is no job" in refusal("jobs", "watch", start)
    Path("more.jsonl").write_text(
        Path("made_up.jsonl").read_text().replace("march1", "march77-long").replace("march8", "x8")
    )
    hone("db", "import", "more.jsonl")
    assert hone("jobs", "watch", "march7")["job"] == "march7"
    assert hone("jobs", "watch", "march77")["job"] == "march77-long"
    assert {row["job"] for row in hone("db", "trials", "--job", "x")} == {"x8"}
    hone("db", "export", "--job", "x", "-o", "one.jsonl")
    hone("report", "--job", "x", "-o", "one.html")
    hone("db", "prune", "--job", "x")
    assert hone("jobs", "forget", "x") == {"job": "x8"}


def test_a_dynamic_job_names_its_size_and_builds_again_from_its_id_alone(farm):
    farm.add_agent("box")
    model = save_model("(float[n, 32] x) => (float[] y) { y = MatMul(x, w) }", {"w": random(32, 32)})
    flags = ["--dim", "n=1..64@4,24", "--no-winograd", "--threads", 1, "--name", "net"]
    job = hone("tune", model, *flags, "--trials", 10, "-o", "out", *farm.flags)
    assert job["size"] == {"n": 24}
    start = job["job"][:6]
    assert "timed at n=24" in output_of(BIN / "hone", "jobs", "watch", start, *farm.flags)
    assert hone("bench", model, "--job", start, *farm.flags)["size"] == {"n": 24}
    for folder, log in (("here", ["--db", "farm.db"]), ("there", farm.flags)):
        hone("build", model, "--job", start, "-o", folder, *log)
        assert files_in(folder) == files_in("out")
    assert "had other options" in refusal(
        "build", model, "--job", start, "--dim", "n=4", "-o", "x", *farm.flags
    )
    assert "does not fix n" in refusal(
        "build", model, "--job", start, "--precision", "fp32", "-o", "x", *farm.flags
    )


def test_a_stopped_agent_stays_listed_until_it_returns(farm):
    farm.simulate("box").kill()
    wait_for(lambda: farm.device("box")["state"] == "offline")
    assert "its connection ended at 2" in farm.device("box")["reason"]
    farm.simulate("box")
    assert [device["state"] for device in hone("devices", "--all", *farm.flags)] == ["idle"]


def test_a_regression_fails_the_command_until_it_is_mended_or_accepted(start):
    farm = Farm(start, *NO_COMPILING)

    def tune(size, slowness, *flags, status=0):
        agent = farm.simulate("box", "--pace", slowness)
        result = hone("tune", save_classifier(size), "--trials", 1, *flags, *farm.flags, status=status)
        agent.kill()
        wait_for(lambda: farm.device("box")["state"] == "offline")
        return result

    limit = ["--max-regression", "10%"]
    first = tune(16, 1, *limit)
    assert "change" not in first
    # The same model on a machine that has become slower is no regression.
    assert tune(16, 2, *limit)["change"] == pytest.approx(0)
    baseline = tune(18, 2.1, *limit)
    assert baseline["change"] == pytest.approx(0.05)
    for folder in ("out", "again"):
        assert f"50.00% slower than job {baseline['job']}" in tune(20, 3.15, *limit, "-o", folder, status=1)
        assert Path(folder, "libmodel.so").exists()
    hone("jobs", "watch", listed(*farm.flags)[-1], *farm.flags, status=1)
    accepted = tune(20, 3.15)
    assert tune(22, 3.15, *limit)["baseline_job"] == accepted["job"]


def test_a_job_for_another_target_is_no_baseline(start):
    farm = Farm(start, *NO_COMPILING)
    farm.simulate("box")
    command = ["tune", save_classifier(), "--trials", 1, "--max-regression", "10%", *farm.flags]
    first = hone(*command)["job"]
    other = hone(*command)["job"]
    with closing(sqlite3.connect("farm.db", timeout=60)) as log, log:
        log.execute("UPDATE jobs SET target = 'x86-64-v4' WHERE id = ?", [other])
    assert hone(*command)["baseline_job"] == first
