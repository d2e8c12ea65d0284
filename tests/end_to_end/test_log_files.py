"""The log's files: on the disk in time, in odd places, and shared between containers."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from bench.checkout import BIN, ROOT
from driver import IS_SANITIZED, hone, output_of, save_classifier, sql, trial_count, wait_for
from farms import NO_COMPILING, Farm, needs_namespaces
from logs import make_log

# Root obeys permissions only without this capability.
OBEYING = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture
def _stand_in_disk(monkeypatch):
    if IS_SANITIZED:
        pytest.skip("a sanitizer's runtime must be loaded first")
    output_of("cc", "-shared", "-fPIC", ROOT / "tests/stand_ins/disk.c", "-o", "disk.so")
    monkeypatch.setenv("LD_PRELOAD", str(Path("disk.so").resolve()))


def synced_by(action):
    Path("synced").write_text("")
    action()
    return [os.path.relpath(line) for line in Path("synced").read_text().splitlines()]


@pytest.mark.usefixtures("_stand_in_disk")
def test_what_is_acknowledged_is_on_the_disk(start, monkeypatch):
    monkeypatch.setenv("SYNCED", str(Path("synced").resolve()))
    make_log()
    farm = Farm(start, *NO_COMPILING)
    model = save_classifier()
    # The first commit syncs the write-ahead log's header in any case.
    first = farm.submit(model, "--wait", "1h")
    assert "farm.db-wal" in synced_by(lambda: hone("db", "import", "made_up.jsonl", *farm.flags))
    assert "farm.db-wal" in synced_by(lambda: hone("jobs", "cancel", first, *farm.flags))
    submitted = synced_by(lambda: farm.submit(save_classifier(16), "--wait", "1h", "--trials", 100))
    assert submitted[-2:] == ["farm.db.store/uploads", "farm.db-wal"]

    def finish():
        farm.simulate("box")
        wait_for(
            lambda: sql("SELECT 1 FROM job_log WHERE state = 'done' AND device = 'simulated'", "farm.db")
        )

    finished = synced_by(finish)
    assert finished[-2:] == ["farm.db.store/libraries", "farm.db-wal"]
    assert finished.count("farm.db-wal") < 20  # Not once for each trial.
    hone("token", "create", "ada", "--role", "user")
    assert synced_by(lambda: hone("token", "revoke", "ada"))[-1] == "."


@pytest.mark.usefixtures("_stand_in_disk")
def test_a_log_on_nfs_has_no_write_ahead_log(monkeypatch):
    make_log()
    assert sql("PRAGMA journal_mode") == [("wal",)]
    before = trial_count()
    monkeypatch.setenv("ON_NFS", "1")
    said = output_of(BIN / "hone", "tune", save_classifier(), "--trials", 2, stderr=subprocess.STDOUT)
    assert "network file system" in said
    assert (sql("PRAGMA journal_mode"), trial_count()) == ([("delete",)], before + 2)


@pytest.mark.parametrize("state", ["closed", "open", "copied while open", "older", "only the file"])
def test_a_log_that_may_not_be_written_is_read_whole(state):
    folder = Path("a ?#% b")
    folder.mkdir()
    log = folder / "hone.db"
    if state != "older":
        make_log(log)
    with contextlib.closing(sqlite3.connect(log, isolation_level=None)) as writer:
        if state == "older":
            writer.executescript((ROOT / "tests/db/fixtures/version_4.sql").read_text())
            writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("UPDATE jobs SET model = 'the last commit'")
        if state == "copied while open":
            folder = shutil.copytree(folder, Path("copy"), ignore=shutil.ignore_patterns("*-shm"))
            log = folder / "hone.db"
        elif state != "open":
            writer.close()
        files = sorted(folder.iterdir())
        for file in files:
            file.chmod(0o444)
        folder.chmod(0o755 if state == "only the file" else 0o555)

        for command in (["db", "sql", "SELECT model FROM job_log"], ["jobs", "list"], ["db", "export"]):
            assert "the last commit" in output_of(*OBEYING, BIN / "hone", *command, "--db", log)
        assert sorted(folder.iterdir()) == files
        folder.chmod(0o755)


@needs_namespaces("--pid", "--fork", "--mount-proc")
def test_a_job_in_another_container_lives_until_it_dies(start):
    tune = [BIN / "hone", "tune", save_classifier(), "--time", "10m"]
    container = start("/usr/bin/unshare", "--pid", "--kill-child", "--mount-proc", *tune)
    wait_for(trial_count)
    assert hone("db", "prune", "--all") == {"trials": 0}
    assert hone("jobs", "list")[0]["state"] == "running"
    container.kill()
    wait_for(lambda: hone("jobs", "list")[0]["state"] == "failed")
