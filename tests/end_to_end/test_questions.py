"""Asking the log, on a file and through a server."""

import contextlib
import csv
import io
import os
import pty
import sqlite3
import subprocess
from pathlib import Path

import onnx
import pytest

from bench.checkout import BIN, ROOT
from driver import hone, refusal, save_classifier, save_model, sql
from logs import HOSTILE, make_log


@pytest.fixture(params=["file", "server"])
def where(request):
    if request.param == "file":
        make_log()
        return []
    make_log("farm.db")
    return request.getfixturevalue("farm").flags


def printed(*arguments):
    return subprocess.run([BIN / "hone", *arguments], capture_output=True, check=True).stdout.decode()


def change_log(script):
    with contextlib.closing(sqlite3.connect("hone.db")) as connection:
        connection.executescript(script)


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_columns_of_one_name_all_reach_the_json(where):
    rows = hone("db", "sql", 'SELECT 1 AS id, 2 AS id, 3 AS "id:1", 4 AS id', *where)
    assert rows == [{"id": 1, "id:2": 2, "id:1": 3, "id:3": 4}]


def test_which_layout_won_on_each_device(where):
    rows = hone("db", "best", "--shape", "128,384,1536", "--knob", "layout", *where)
    assert columns(rows, "device", "knob.layout", "cost") == [
        ("epyc-9654", "kept", 3000),
        ("xeon-8380", "swapped", 1500),
    ]
    lines = printed("db", "best", "--task", "mat", "--device", "xeon-8380", *where).splitlines()
    assert lines[1].split() == [
        "matmul-1",
        "128x384x1536",
        "NT",
        "xeon-8380",
        "1",
        "1.50",
        "us",
        "layout=swapped",
        "tile=6x16",
    ]


def test_each_filter_narrows_the_trials(where):
    def count(*flags):
        return len(hone("db", "trials", *flags, *where))

    assert count() == 12
    assert count("--model", "some/folder/bert.onnx") == 10
    assert count("--kind", "pad") == 1
    assert count("--task", "conv-1", "--device", "epyc-9654") == 6
    assert count("--shape", "1x3x8x8") == 7
    assert count("--job", "march1", "--job", "march9") == 4
    assert count("--threads", "2") == 0
    assert [count("--status", status) for status in ("ok", "failed", "timeout")] == [8, 4, 1]
    assert count("--since", "2026-03-07", "--until", "2026-03-08") == 8
    assert count("--since", "2026-03-08T10:01") == 2
    assert (count("--since", "1h"), count("--until", "1h")) == (0, 12)
    assert columns(hone("db", "trials", "--limit", "3", *where), "job") == [
        ("march8",),
        ("march9",),
        ("march9",),
    ]
    assert len(hone("db", "best", "--job", "march9", *where)) == 1
    assert len(hone("db", "best", "--model", "bert.onnx", "--until", "2026-03-08", *where)) == 3


def test_which_kernels_made_a_job_slower(where):
    rows = hone("db", "compare", "--job", "march8", "--until", "2026-03-01", *where)
    assert columns(rows, "task", "ratio", "change") == [
        ("matmul-1", 3, 4000),
        ("pad-1", None, 1200),
        ("conv-1", 0.75, -2000),
    ]
    assert rows == hone("db", "compare", "--job", "march1", "--job", "march8", *where)
    assert hone("db", "compare", "--job", "march8", *where)[0]["cost_a"] == 1100
    assert "-2.00 us" in printed("db", "compare", "--job", "march1", "--job", "march8", *where)
    rows = hone("db", "compare", "--device", "epyc-9654", "--device", "xeon-8380", *where)
    assert columns(rows, "task", "ratio", "threads_a", "threads_b") == [("matmul-1", 0.5, 1, 1)]


@pytest.mark.parametrize("change", ["threads = 8", "options = json_object('precision', 'bf16')"])
def test_a_job_is_held_against_one_like_it_if_there_is_one(change):
    make_log()
    change_log(f"UPDATE jobs SET {change} WHERE id = 'march7'")
    assert hone("db", "compare", "--job", "march8")[0]["cost_a"] == 1000
    assert hone("db", "compare", "--job", "march7")[0]["cost_a"] == 1000


def test_the_best_is_of_each_tasks_newest_code_generator():
    make_log()
    change_log(
        """INSERT INTO winners SELECT task, device, target, threads, 4, job, schedule, 7, decided_at
        FROM winners WHERE task = 'conv-1'"""
    )
    best = sorted(columns(hone("db", "best"), "task", "cost"))
    assert best == [("conv-1", 7), ("matmul-1", 1500), ("matmul-1", 3000), ("pad-1", 600)]


@pytest.mark.parametrize(("operand", "swapped"), [("a", "TT"), ("b", "NN")])
def test_the_layout_that_won_is_named(operand, swapped):
    make_log()
    change_log(f"UPDATE tasks SET shape = shape || ' with {operand} from 8x8' WHERE kind = 'matmul'")
    assert columns(hone("db", "best", "--shape", "128x384x1536"), "layout") == [("NT",), (swapped,)]


def test_an_old_jobs_tasks_have_todays_best():
    make_log()
    best = columns(hone("db", "best", "--job", "march1"), "task", "job")
    assert best == [("conv-1", "march8"), ("matmul-1", "march8")]


def test_every_list_can_be_csv():
    make_log()
    for command, column in (
        (["devices"], "key"),
        (["jobs", "list"], "id"),
        (["tasks", save_classifier()], "key"),
    ):
        rows = csv.DictReader(io.StringIO(printed(*command, "--csv")))
        assert columns(rows, column) == columns(hone(*command), column)


def test_a_shape_with_two_dynamic_dimensions_is_found_as_it_is_shown():
    make_log()
    change_log("UPDATE tasks SET shape = 'nxm at n=1, m=8' WHERE key = 'pad-1'")
    for shape in ("nxm at n=1, m=8", "n,m"):
        assert columns(hone("db", "best", "--shape", shape), "task") == [("pad-1",)]


def test_a_name_cannot_turn_its_line_round():
    assert printed("db", "sql", "SELECT 'a\u202eb\u2067é…' AS n") == "n\na\\xe2\\x80\\xaeb\\xe2\\x81\\xa7é…\n"


def test_a_reader_that_stops_early_gets_no_complaint():
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 99999) SELECT i FROM n"
    script = f'"$0" db sql "{query}" | head -n 1; "$0" db sql "{query}" >/dev/full'
    done = subprocess.run(["sh", "-c", script, BIN / "hone"], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["i"], "hone: cannot write to stdout\n")


def test_a_long_answer_is_one_json_value():
    query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 9000) "
    query += "SELECT i, '\"é' AS a FROM n"
    assert hone("db", "sql", query) == [{"i": i, "a": '"é'} for i in range(1, 9001)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("best --device epyc-9645", "did you mean epyc-9654?"),
        ("best --model bret.onnx", "did you mean bert.onnx?"),
        ("trials --kind matmull", "did you mean matmul?"),
        ("trials --status crash", "did you mean crashed?"),
        ("trials --job it's", "no job it's"),
        ("trials --since yesterday", "--since takes a date"),
        ("trials --until 2026-13-01", "--until takes a date"),
        ('best --knob a"b', "no knob's name"),
        ("best --knob layuot", "no knob 'layuot' (did you mean layout?)"),
        ("trials --since 2026-02-30", "--since takes a date"),
        ("prune --older-than 30", "with its unit"),
        ("best --csv", "not both"),
        ("compare --device epyc-9654", "two --device"),
        ("compare --job march1", "no earlier job"),
    ],
)
def test_a_wrong_question_is_refused(arguments, words):
    make_log()
    assert words in refusal("db", *arguments.split())


def test_names_stay_text_in_csv_and_in_the_terminal(where):
    rows = list(csv.DictReader(io.StringIO(printed("db", "trials", "--status", "crashed", "--csv", *where))))
    assert [(row["detail"], row["cost"]) for row in rows] == [("'" + HOSTILE.replace("\x1b", "\\x1b"), "")]
    assert (
        printed("db", "sql", "SELECT -1 AS '@a', ' -b' AS c, 0.1 AS d", "--csv", *where)
        == "'@a,c,d\r\n-1,' -b,0.1\r\n"
    )
    assert "\x1b" not in printed("db", "trials", *where) + printed("jobs", "list", *where) + printed(
        "devices", "--all", *where
    )
    assert hone("db", "trials", "--status", "crashed", *where)[0]["detail"] == HOSTILE


def test_names_stay_text_in_the_servers_log_and_in_a_live_display(start, monkeypatch):
    server = start("hone", "serve", "--listen", "127.0.0.1:0")
    flags = ["--server", server.stderr.readline().split()[-1]]
    model = save_classifier(path="red\x1b[31m.onnx")
    job = hone("tune", model, "--device", "green\x1b[32m", "--wait", "1h", "--detach", *flags)["job"]
    assert server.stderr.readline().endswith("tunes red\\x1b[31m.onnx\n")

    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    start("hone", "jobs", "watch", job, *flags, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"[32m" not in shown:
        shown += os.read(screen, 4096)
    os.close(screen)
    assert b"green\\x1b[32m" in shown


def test_a_line_break_in_a_name_forges_no_line():
    model = onnx.load(save_model("(float[4] x) => (float[4] y) { y = Relu(x) }"))
    (node,) = model.graph.node
    node.name = node.output[0] = model.graph.output[0].name = "a\nforged"
    onnx.save(model, "model.onnx")
    listing = printed("show", "model.onnx", "--stage", "imported")
    assert listing.count("a\\x0aforged") == listing.count("forged") == 2

    node.op_type = "Unheard"
    onnx.save(model, "model.onnx")
    refused = subprocess.run([BIN / "hone", "tasks", "model.onnx"], capture_output=True, text=True)
    assert refused.stderr.endswith(":\n  Unheard, in 'a\n  forged'\n")


def test_which_tasks_are_still_untuned():
    model = save_classifier()
    everything = hone("tasks", model, "--untuned")
    hone("tune", model, "--trials", "8", "-o", "out")
    left = hone("tasks", model, "--untuned")
    assert {task["key"] for task in everything} - {task["key"] for task in left} == {
        row["task"] for row in hone("db", "best")
    }
    assert 0 < len(left) < len(everything)
    assert [task["tuned"] for task in hone("tasks", model)].count(False) == len(left)


def test_counts_of_trials_follow_a_prune():
    make_log()
    assert hone("db", "prune", "--all")["trials"] == 0
    change_log("UPDATE trials SET schedule = '{}' WHERE job = 'march8' AND status = 'ok'")
    assert hone("db", "prune", "--all")["trials"] == 3
    assert [job["trials"] for job in hone("jobs", "list")] == [2, 2, 3, 2]


def test_a_log_of_each_version_opens_whole():
    make_log("new.db")
    ((newest,),) = sql("PRAGMA user_version", "new.db")
    for version in range(1, newest + 1):
        log = f"{version}.db"
        with contextlib.closing(sqlite3.connect(log)) as connection:
            connection.executescript((ROOT / f"tests/db/fixtures/version_{version}.sql").read_text())
        assert sql("PRAGMA user_version", log) == [(version,)]
        queries = []
        for (name,) in sql("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')", log):
            fields = ", ".join(row[1] for row in sql(f"PRAGMA table_info({name})", log))
            queries.append(f"SELECT {fields} FROM {name} ORDER BY {fields}")
        before, untouched = [sql(query, log) for query in queries], Path(log).read_bytes()
        assert all(before)

        assert [
            [tuple(row.values()) for row in hone("db", "sql", query, "--db", log)] for query in queries
        ] == before
        hone("report", "-o", "report.html", "--db", log)
        assert Path(log).read_bytes() == untouched
        hone("db", "merge", log, "--db", f"merged_{log}")
        hone("db", "prune", "--older-than", "400d", "--dry-run", "--db", log)
        assert sql("PRAGMA user_version", log) == [(newest,)]
        assert [sql(query, log) for query in queries] == before
        for question in (["db", "trials"], ["db", "best"], ["jobs", "list"]):
            assert hone(*question, "--db", log) == hone(*question, "--db", f"merged_{log}")
        assert sum(job["trials"] for job in hone("jobs", "list", "--db", log)) == len(
            hone("db", "trials", "--db", log)
        )
