"""What one account, or one user of a farm, may do with another's work."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.checkout import BIN
from driver import hone, refusal, save_classifier, trial_count
from farms import NO_COMPILING, Farm
from logs import make_log

NOBODY = 65534


def open_to_others():
    files = [*Path().glob("farm.db*"), *Path("farm.db.store").rglob("*")]
    return [str(file) for file in files if file.stat().st_mode & 0o077]


def test_a_servers_files_are_its_own(start):
    farm = Farm(lambda *command: start(*command, umask=0), *NO_COMPILING)
    farm.simulate("box")
    hone("tune", save_classifier(), "--trials", 1, *farm.flags)
    assert Path("farm.db-wal").exists()
    assert list(Path("farm.db.store/libraries").iterdir())
    assert open_to_others() == []

    farm.server.kill()
    farm.server.wait()
    for file in Path().glob("farm.db*"):
        file.chmod(0o755)
    farm.serve()
    assert open_to_others() == []


def test_a_log_with_tokens_is_not_served_without_them(farm, start):
    hone("token", "create", "ada", "--role", "user", "--db", "farm.db")
    assert "now has tokens" in refusal("jobs", "list", *farm.flags)
    assert start("hone-agent", *farm.flags).wait(60) == 2
    farm.server.kill()
    farm.server.wait()
    Path("link.db").symlink_to("farm.db")
    hone("token", "revoke", "ada", "--db", "farm.db")
    for log in ("farm.db", "link.db"):
        server = start("hone", "serve", "--listen", "127.0.0.1:0", "--db", log)
        assert server.wait(60) == 2
        assert "has tokens" in server.stderr.read()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another account")
def test_a_server_without_tokens_answers_only_to_its_own_account(farm):
    # It keeps the right to read the programs, wherever they were built.
    as_nobody = ["setpriv", f"--reuid={NOBODY}", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]

    def said(*command):
        done = subprocess.run([*as_nobody, *command], capture_output=True, text=True, timeout=60)
        return done.stdout + done.stderr

    assert "only to the account" in said(BIN / "hone", "jobs", "list", *farm.flags)
    assert "only to the account" in said(BIN / "hone-agent", *farm.flags)
    fetch = [sys.executable, "-c", "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).status)"]
    assert "403" in said(*fetch, farm.dashboard_url)
    assert said(*fetch, farm.metrics_url) == "200\n"


def test_a_job_is_its_owners_and_an_admins(start):
    farm = Farm(start, *NO_COMPILING, tls=True)
    farm.simulate("box")
    bob, admin, reader = (
        farm.flags_of(*who) for who in [("bob", "user"), ("root", "admin"), ("tv", "read-only")]
    )
    done = hone("tune", save_classifier(), "--trials", 60, *farm.flags)["job"]
    queued = farm.submit("model.onnx", "--wait", "1h", "--target", "aarch64-linux")

    assert "role read-only" in refusal("jobs", "fetch", done, "-o", "out", *reader)
    for command in (["jobs", "cancel", queued], ["jobs", "forget", done], ["db", "prune", "--job", done]):
        assert "belongs to ada" in refusal(*command, *bob)
    assert hone("db", "prune", "--all", *bob) == {"trials": 0}
    assert "say which trials" in refusal("db", "prune", *admin)
    assert (farm.job(queued)["state"], trial_count("farm.db")) == ("queued", 60)

    hone("db", "export", "--best", "-o", "best.jsonl", *bob)
    Path("forged.jsonl").write_text(Path("best.jsonl").read_text().replace(done, "forged"))
    assert "belongs to ada" in refusal("db", "import", "forged.jsonl", *bob)
    make_log()
    hone("db", "merge", "hone.db", *bob)
    assert farm.job("march1")["user"] == "bob"

    assert hone("jobs", "cancel", queued, *admin)["state"] == "cancelled"
    assert hone("db", "prune", "--all", *admin)["trials"] > 0
    hone("jobs", "forget", done, *admin)
    assert farm.job(done)["error"] == "its plan was removed by root"
