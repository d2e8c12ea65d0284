"""Imports, prunes and backups beside a running server."""

import contextlib
import json
import signal
import sqlite3
from pathlib import Path

import pytest

from bench.checkout import ROOT
from driver import hone, refusal, save_classifier, sql, trial_count, wait_for
from farms import NO_COMPILING, Farm
from logs import make_log

TRIALS = 20_000


@pytest.fixture
def lines():
    """Of an export whose job march1 has many trials."""
    make_log("small.db")
    hone("db", "export", "--db", "small.db", "-o", "small.jsonl")
    small = Path("small.jsonl").read_text().splitlines()
    place = next(number for number, line in enumerate(small) if '"type":"trial"' in line)
    trial = json.loads(small[place])
    more = [json.dumps(trial | {"id": f"t{n}", "schedule": {"unroll": n}}) for n in range(TRIALS)]
    Path("large.jsonl").write_text("\n".join(large := small[:place] + more + small[place:]))
    return large


@pytest.fixture
def busy_farm(start):
    farm = Farm(start, *NO_COMPILING)
    farm.simulate("box", "--order-time", "30ms")
    farm.submit_endless_job()
    wait_for(lambda: trial_count("farm.db"))
    return farm


def export_of(log):
    hone("db", "export", "--db", log, "-o", f"{log}.jsonl")
    return Path(f"{log}.jsonl").read_text()


@pytest.mark.usefixtures("lines")
@pytest.mark.parametrize("is_remote", [True, False])
def test_a_job_goes_on_between_the_slices_of_an_import_and_a_prune(busy_farm, start, is_remote):
    log = busy_farm.flags if is_remote else ["--db", "farm.db"]
    assert hone("db", "import", "large.jsonl", *log)["trials"] > TRIALS
    between = """
        SELECT count(*) FROM trials WHERE job NOT LIKE 'march%' AND rowid BETWEEN
            (SELECT rowid FROM trials WHERE id = 't0') AND (SELECT rowid FROM trials WHERE id = 't19999')"""
    assert sql(between, "farm.db")[0][0] > 0

    ((pages,),) = sql("PRAGMA page_count", "farm.db")
    pruning = start("hone", "db", "prune", "--all", *log)
    counts = set()
    while pruning.poll() is None:
        counts |= set(sql("SELECT sum(count) FROM trial_counts WHERE job = 'march1'", "farm.db"))
    assert pruning.stdout.read() == f"deleted {TRIALS} trials\n"
    assert len(counts) > 2
    assert sql("PRAGMA page_count", "farm.db")[0][0] < pages * 0.8
    assert sql("PRAGMA integrity_check", "farm.db") == [("ok",)]


def test_a_sliced_import_adds_nothing_of_a_bad_file_and_else_what_a_whole_one_adds(farm, lines):
    Path("bad.jsonl").write_text("\n".join([*lines, "{"]))
    Path("short.jsonl").write_text("\n".join(line for line in lines if '"type":"kernel"' not in line))
    assert f"line {len(lines) + 1}: it is not a JSON object; nothing was added" in refusal(
        "db", "import", "bad.jsonl", *farm.flags
    )
    assert "cut short?; nothing was added" in refusal("db", "import", "short.jsonl", *farm.flags)
    assert sql("SELECT count(*) FROM job_log", "farm.db") == [(0,)]
    assert hone("db", "import", "large.jsonl", *farm.flags) == hone("db", "import", "large.jsonl")
    assert export_of("farm.db") == export_of("hone.db")
    assert not any(hone("db", "import", "large.jsonl", *farm.flags).values())


@pytest.mark.usefixtures("farm", "lines")
def test_an_import_that_is_killed_leaves_no_half_plan_and_can_be_repeated(start):
    importing = start("hone", "db", "import", "large.jsonl", "--db", "farm.db")
    wait_for(lambda: trial_count("farm.db"))
    importing.send_signal(signal.SIGKILL)
    importing.wait()
    assert sql("SELECT DISTINCT state, error FROM job_log", "farm.db") == [
        ("failed", "its import has not finished")
    ]
    for log in ("farm.db", "hone.db"):
        hone("db", "import", "large.jsonl", "--db", log)
    assert export_of("farm.db") == export_of("hone.db")


def test_a_backup_of_a_live_log_is_whole_private_and_one_file(busy_farm):
    for name, log in (("local.db", ["--db", "farm.db"]), ("remote.db", busy_farm.flags)):
        before = trial_count("farm.db")
        hone("db", "backup", "-o", name, *log)
        assert Path(name).stat().st_mode & 0o77 == 0
        assert sql("PRAGMA integrity_check", name) == [("ok",)]
        assert before <= trial_count(name) == sql("SELECT sum(count) FROM trial_counts", name)[0][0]
        assert list(Path().glob(f"{name}*")) == [Path(name)]
        assert "would be replaced" in refusal("db", "backup", "-o", name, *log)


def test_a_backup_keeps_an_old_logs_version_and_refuses_what_is_no_log():
    with contextlib.closing(sqlite3.connect("old.db")) as old:
        old.executescript((ROOT / "tests/db/fixtures/version_4.sql").read_text())
    hone("db", "backup", "--db", "old.db", "-o", "copy.db")
    assert sql("PRAGMA user_version", "copy.db") == sql("PRAGMA user_version", "old.db") == [(4,)]
    assert "is not a hone log" in refusal("db", "backup", "--db", save_classifier(), "-o", "none.db")
    assert "cannot open" in refusal("db", "backup", "-o", "none.db")
    assert not Path("none.db").exists()
