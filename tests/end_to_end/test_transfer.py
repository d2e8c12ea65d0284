"""Schedules that won for one shape, in a build of another."""

import json
import sqlite3
from pathlib import Path

from driver import assert_right, hone, random, save_model


def save_product(rows, columns=48):
    text = f"(float[{rows}, 64] x) => (float[] y) {{ y = MatMul(x, w) }}"
    return save_model(text, {"w": random(64, columns)})


def counts(*flags):
    built = hone("build", "model.onnx", "-o", "out", *flags)
    return built["tuned"], built["transferred"], built["default"]


def test_an_unseen_shape_takes_the_nearest_schedule_unless_it_is_far():
    for rows, unroll in ((60, 1), (300, 2)):
        job = hone("tune", save_product(rows), "--trials", 2)["job"]
        with sqlite3.connect("hone.db") as log:
            log.execute(
                "UPDATE winners SET schedule = json_set(schedule, '$.unroll', ?) WHERE job = ?", (unroll, job)
            )
    for rows, unroll in ((50, 1), (250, 2)):
        save_product(rows)
        assert counts() == (0, 1, 0)
        (kernel,) = json.loads(Path("out/model.json").read_text())["kernels"]
        assert (kernel["source"], kernel["schedule"]["unroll"]) == ("transferred", unroll)
        assert_right({"x": random(rows, 64)})
    assert "not tuned" in hone("build", "model.onnx", "-o", "out", "--strict", status=1)
    save_product(2, 2000)
    assert counts() == (0, 0, 1)


def test_a_stale_winner_does_not_hide_a_current_neighbour():
    jobs = [hone("tune", save_product(rows), "--trials", 2)["job"] for rows in (60, 50)]
    with sqlite3.connect("hone.db") as log:
        for table, column in (("jobs", "id"), ("winners", "job")):
            log.execute(f"UPDATE {table} SET codegen_version = 0 WHERE {column} = ?", (jobs[1],))
    assert counts() == (0, 1, 0)
