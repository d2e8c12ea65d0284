"""Which of a region's alternatives a job chooses, and how that choice is kept and shown.

A simulated device gives every kernel a cost from 1 to 2 ms, so one fused kernel always beats two.
"""

import json
import sqlite3
from pathlib import Path

import numpy as np

from bench.checkout import BIN
from driver import assert_right, files_in, hone, output_of, random, save_model, sql
from farms import NO_COMPILING, Farm

APART = "apart(1) apart(2)"
FUSED = "fused(1,2)"


def save_feed_forward(rows=128):
    text = f"(float[{rows}, 8] x) => (float[] y) {{ a = MatMul(x, up)  b = Relu(a)  y = MatMul(b, down) }}"
    return save_model(text, {"up": random(8, 128), "down": random(128, 8)})


def covers(folder="out"):
    return [region["cover"] for region in json.loads(Path(folder, "model.json").read_text())["regions"]]


def tune_on_simulated_device(start, *agent_flags):
    farm = Farm(start, *NO_COMPILING)
    farm.simulate("box", *agent_flags)
    return farm, hone("tune", save_feed_forward(), "--trials", 60, "-o", "tuned", *farm.flags)["job"]


def test_a_measured_choice_is_logged_shown_and_built(start):
    farm, job = tune_on_simulated_device(start)
    assert [task["shape"] for task in hone("tasks", "model.onnx", *farm.flags)] == ["128x8x128", "128x128x8"]
    assert output_of(BIN / "hone", "tasks", "model.onnx", "--regions").split()[-1] == FUSED
    chosen, beaten = hone("tasks", "model.onnx", "--regions", *farm.flags)
    assert (chosen["cover"], chosen["chosen"], chosen["default"]) == (FUSED, True, False)
    assert (beaten["cover"], beaten["chosen"], beaten["default"]) == (APART, False, True)
    assert chosen["cost"] < beaten["cost"]
    assert sql("SELECT task FROM job_kernels", "farm.db") == [tuple(chosen["alternatives"][FUSED])]
    assert sql("SELECT job, cover FROM job_regions WHERE is_chosen", "farm.db") == [(job, FUSED)]
    hone("report", "-o", "report.html", *farm.flags)
    assert f"<code>{APART}</code> (default): " in Path("report.html").read_text()

    built = hone("build", "model.onnx", "--db", "farm.db", "--device", "simulated", "--strict", "-o", "out")
    assert (built["tuned"], covers()) == (1, [FUSED])
    assert_right({"x": random(128, 8)})
    (region,) = hone("bench", "out", "--profile", "--time", "10ms")["regions"]
    assert (region["cover"], region["instead_of"]) == (FUSED, APART)


def test_a_choice_travels_with_its_plan_and_goes_with_it(start):
    farm, job = tune_on_simulated_device(start)
    hone("db", "prune", "--all", *farm.flags)
    hone("db", "export", "--best", "-o", "best.jsonl", *farm.flags)
    hone("db", "import", "best.jsonl", "--db", "imported.db")
    hone("db", "merge", "farm.db", "--db", "merged.db")
    for log in ("farm", "imported", "merged"):
        hone("build", "model.onnx", "--db", f"{log}.db", "--device", "simulated", "-o", log)
        assert (covers(log), files_in(log)) == ([FUSED], files_in("farm"))
        assert len(sql("SELECT * FROM job_regions", f"{log}.db")) == 2

    hone("jobs", "forget", job, "--db", "imported.db")
    hone("db", "import", "best.jsonl", "--db", "imported.db")
    assert sql("SELECT * FROM job_regions", "imported.db") == []
    with sqlite3.connect("merged.db") as log:
        log.execute("UPDATE plan_covers SET cover = 'apart(1)' WHERE is_chosen")
    for log in ("imported", "merged"):
        hone("build", "model.onnx", "--db", f"{log}.db", "--device", "simulated", "-o", "out")
        assert covers() == [APART]


def test_a_cover_that_fails_in_the_whole_model_never_ships(start):
    farm, _ = tune_on_simulated_device(start, "--wrong-task", "region")
    ((task, detail),) = sql("SELECT task, detail FROM trial_log WHERE status <> 'ok'", "farm.db")
    assert detail == "in the whole model: it is off"
    assert "region" not in Path("tuned/libmodel.so").read_text()
    (chosen,) = [row for row in hone("tasks", "model.onnx", "--regions", *farm.flags) if row["chosen"]]
    assert (chosen["cover"], chosen["alternatives"][FUSED]) == (APART, [task])


def test_a_fused_kernel_that_fails_gives_way_to_its_parts():
    text = (
        "(float[9, 8] q, float[8, 9] k) => (float[] y) { s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, q) }"
    )
    model = save_model(text)
    hone("tune", model, "--trials", 1, "-o", "out")
    assert covers() == ["fused(1,2,3)"]
    with sqlite3.connect("hone.db") as log:
        log.execute("UPDATE trials SET status = 'wrong_result', detail = 'it is off'")
    hone("build", model, "-o", "out")
    assert covers() == ["apart(1) apart(2) apart(3)"]
    assert_right({"q": random(9, 8), "k": random(8, 9)})


def test_each_size_has_its_own_choice_and_the_log_rebuilds_them():
    flags = [save_feed_forward("n"), "--dim", "n=1..256@4,256"]
    hone("tune", *flags, "--trials", 16, "-o", "out")
    assert len(sql("SELECT * FROM job_regions WHERE cost > 0")) == 4
    hone("build", *flags, "-o", "again")
    assert files_in("again") == files_in("out")

    with sqlite3.connect("hone.db") as log:
        log.execute("UPDATE plan_covers SET is_chosen = false")
        log.execute("UPDATE plan_covers SET is_chosen = (shape LIKE '%=4') = is_default")
    hone("build", *flags, "-o", "out")
    assert covers() == [APART, FUSED]
    for rows, kernels in ((1, 2), (250, 1)):
        assert_right({"x": random(rows, 8)})
        assert (
            len(hone("bench", "out", "--dim", f"n={rows}", "--profile", "--time", "10ms")["kernels"])
            == kernels
        )


def test_a_unets_group_norm_and_upsampling_need_no_copies():
    text = """(float[1, 3, 16, 16] x) => (float[] y) {
        skip = Conv<pads = [1, 1, 1, 1]>(x, first)
        normed = GroupNormalization<num_groups = 4>(skip, scale, bias)
        low = Conv<strides = [2, 2]>(normed, down)
        high = Resize<mode = "linear">(low, , twice)
        narrow = Conv(high, up)
        joined = Concat<axis = 1>(skip, narrow)
        last = Conv(joined, head)
        y = GlobalMaxPool(last)
    }"""
    shapes = {"first": (16, 3, 3, 3), "down": (32, 16, 2, 2), "up": (16, 32, 1, 1), "head": (8, 32, 1, 1)}
    weights = {name: random(*shape) for name, shape in shapes.items()}
    weights |= {"scale": random(16), "bias": random(16, seed=1), "twice": np.float32([1, 1, 2, 2])}
    tasks = hone("tasks", model := save_model(text, weights, opset=21))
    assert not {"copy", "concat", "layer_norm"} & {task["kind"] for task in tasks}
    # The pointwise convolution runs before the resize.
    assert "1x32x8x8 * 16x32x1x1" in [task["shape"] for task in tasks]
    hone("build", model, "-o", "out")
    assert_right({"x": random(1, 3, 16, 16)})
