"""`hone db export`, `import`, `merge` and `prune`."""

import json
import sqlite3
import subprocess
from pathlib import Path

import pytest

from bench.checkout import BIN
from driver import files_in, hone, refusal, save_classifier, sql, trial_count


def export(*flags):
    return subprocess.check_output([BIN / "hone", "db", "export", *flags], text=True)


def test_an_export_rebuilds_each_keys_library_with_no_device(farm):
    targets = {"avx2": "x86-64-v3", "avx512": "x86-64-v4"}
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        targets = {"avx2": "x86-64-v3", "other": "host"}
    agents = [farm.add_agent(key, "--key", key, "--target", target) for key, target in targets.items()]
    model = save_classifier()
    devices = [word for key in targets for word in ("--device", key)]
    hone("tune", model, "--trials", 40, *devices, "-o", "out", *farm.flags)
    for agent in agents:
        agent.kill()
    Path("best.jsonl").write_text(export("--best", *farm.flags))
    hone("db", "export", "-o", "all.jsonl", *farm.flags)
    farm.server.kill()
    assert Path("best.jsonl").stat().st_size < Path("all.jsonl").stat().st_size

    for name, trials in [("best", 0), ("all", 80)]:
        assert hone("db", "import", f"{name}.jsonl", "--db", f"{name}.db")["trials"] == trials
        for key in targets:
            hone("build", model, "--device", key, "--db", f"{name}.db", "-o", f"{name}/{key}")
            assert files_in(f"{name}/{key}") == files_in(f"out/{key}")


def test_logs_merge_once_into_a_file_or_a_server_and_prune_to_their_plans(farm):
    model = save_classifier()
    job = hone("tune", model, "--trials", 40, "--db", "other.db", "-o", "out")["job"]
    other = Path("other.db").read_bytes()
    for flags in [[], farm.flags]:
        assert hone("db", "merge", "other.db", *flags)["trials"] == 40
        merged = export(*flags)
        assert not any(hone("db", "merge", "other.db", *flags).values())
        assert export(*flags) == merged == export("--db", "other.db")
        assert hone("db", "prune", "--older-than", "1d", *flags) == {"trials": 0}
        assert "say which trials" in refusal("db", "prune", *flags)
        assert hone("db", "prune", "--all", *flags)["trials"] >= 28
        hone("build", model, "--job", job, "-o", "again", *flags)
        assert files_in("again") == files_in("out")
    assert Path("other.db").read_bytes() == other
    assert 0 < trial_count() == trial_count("farm.db") <= 12


def test_a_schedule_outside_its_space_is_never_compiled(farm):
    model = save_classifier()
    hone("tune", model, "--trials", 6, "--db", "source.db")
    records = [json.loads(line) for line in export("--best", "--db", "source.db").splitlines()]
    records[-1]["schedule"]["unroll"] = 12345

    def save(name, chosen):
        Path(name).write_text("\n".join(map(json.dumps, chosen)))
        return name

    for flags in [[], farm.flags]:
        error = refusal("db", "import", save("bad.jsonl", records), *flags)
        assert f"bad.jsonl: line {len(records)}: the schedule" in error
    assert not Path("hone.db").exists()
    assert sql("SELECT count(*) FROM job_log", "farm.db") == [(0,)]

    hone("db", "import", save("sly.jsonl", [record for record in records if record["type"] != "space"]))
    assert "outside its space" in hone("build", model, "--strict", "-o", "out", status=1)
    hone("build", model, "-o", "out")
    assert "12345" not in json.dumps(json.loads(Path("out/model.json").read_text())["kernels"])


@pytest.mark.parametrize(("kind", "words"), [("text", "not a hone log"), ("newer", "newer hone")])
def test_what_is_no_log_of_this_hone_is_left_untouched(kind, words):
    Path("empty.jsonl").write_text('{"type": "hone_log", "format": 1}')
    hone("db", "import", "empty.jsonl")
    if kind == "text":
        Path("odd.db").write_text("These are somebody's notes, and no database at all.")
    else:
        hone("db", "import", "empty.jsonl", "--db", "odd.db")
        connection = sqlite3.connect("odd.db")
        connection.execute("PRAGMA user_version = 999")
        connection.close()
    before = Path("odd.db").read_bytes()
    for command in [
        ["import", "empty.jsonl"],
        ["merge", "hone.db"],
        ["prune", "--all"],
        ["export", "-o", "out.jsonl"],
    ]:
        assert words in refusal("db", *command, "--db", "odd.db")
    assert words in refusal("db", "merge", "odd.db")
    assert "no export" in refusal("db", "export", "-o", "odd.db")
    assert "line 1" in refusal("db", "import", "odd.db")
    assert Path("odd.db").read_bytes() == before
