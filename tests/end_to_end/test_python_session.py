"""hone.InferenceSession and hone.load, in the place of ONNX Runtime's session."""

import concurrent.futures
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import driver
import hone
from decoders import Oracle, feed_for, save_genai_decoder
from driver import assert_close, expected_outputs, needs_memory_limits, random, save_classifier, save_model
from test_data_extents import predicting_model


def save_encoder():
    """It has a table of 100 positions."""
    return save_model(
        """(float[batch, length, 8] x, int64[batch, length] mask)
        => (float[batch, length, 8] y, float[batch, 8] mean) {
            extent = Shape<start = 1, end = 2>(x)  places = Slice(table, zero, extent, zero)
            placed = Add(x, places)  product = MatMul(placed, w)
            kept = Cast<to = 1>(mask)  column = Unsqueeze(kept, two)  y = Mul(product, column)
            mean = ReduceMean<axes = [1], keepdims = 0>(y)
        }""",
        {"table": random(100, 8), "w": random(8, 8), "zero": [0], "two": [2]},
    )


def sentences(batch, length):
    return {"x": random(batch, length, 8), "mask": (random(batch, length) > -0.5).astype(np.int64)}


def assert_agrees(session, feed):
    assert_close(session.run(None, feed), expected_outputs(feed))


@pytest.mark.parametrize("form", [str, Path, lambda path: Path(path).read_bytes()])
def test_it_describes_and_runs_a_model_as_onnx_runtime_does(form):
    model = onnx.load(save_encoder())
    model.producer_name, model.model_version, model.doc_string = "maker", 7, "what it does"
    onnx.helper.set_model_props(model, {"character": 'a\n"\n中'})
    onnx.save(model, "model.onnx")
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    ours, theirs = (
        module.InferenceSession(
            form("model.onnx"), sess_options=options, providers=[("CPUExecutionProvider", {})]
        )
        for module in (hone, ort)
    )
    for ports in ("get_inputs", "get_outputs"):
        found, wanted = ([(p.name, p.type, p.shape) for p in getattr(s, ports)()] for s in (ours, theirs))
        assert found == wanted
    for field in ("producer_name", "version", "description", "graph_name", "custom_metadata_map"):
        assert getattr(ours.get_modelmeta(), field) == getattr(theirs.get_modelmeta(), field)
    assert ours.get_providers() == theirs.get_providers()
    feed = sentences(2, 5)
    for names in (None, [], ["mean"], ["mean", "y", "mean"]):
        assert_close(ours.run(names, feed), theirs.run(names, feed))
    assert_close(
        ours.run(None, {name: value.tolist() for name, value in feed.items()}), theirs.run(None, feed)
    )


def test_random_sizes_compile_a_few_times_and_the_next_session_not_at_all():
    session = hone.InferenceSession(save_encoder())
    oracle = ort.InferenceSession("model.onnx")
    feeds = [sentences(*sizes) for sizes in np.random.default_rng(3).integers(1, (33, 101), (300, 2))]
    for feed in feeds:
        assert_close(session.run(None, feed), oracle.run(None, feed))
    assert 2 <= session.compilations <= 4
    again = hone.InferenceSession("model.onnx")
    for feed in feeds[:20]:
        assert_agrees(again, feed)
    assert again.compilations == 0


def test_a_size_that_the_model_cannot_take_is_an_error_that_costs_no_library():
    session = hone.InferenceSession(save_encoder())
    assert_agrees(session, sentences(1, 60))
    with pytest.raises(ValueError, match="node 'placed'"):
        session.run(None, sentences(1, 101))
    with mock.patch("subprocess.Popen", None), pytest.raises(ValueError, match="node 'placed'"):
        session.run(None, sentences(1, 101))
    assert_agrees(session, sentences(1, 60))
    assert session.compilations == 1


@pytest.mark.parametrize("shape", ["[?, ?]", "[n, n]", "[]"])
def test_axes_without_names_of_their_own_vary_apart(shape):
    session = hone.InferenceSession(save_model(f"(float{shape} a) => (float[] y) {{ y = Transpose(a) }}"))
    for extents in [(3, 3), (4, 4), (2, 7), (0, 5)] + (
        [(2, 3, 4), (6,), (), (2, 2)] if shape == "[]" else []
    ):
        data = np.asarray(random(*extents))
        np.testing.assert_array_equal(session.run(None, {"a": data})[0], data.T)


def test_sizes_that_no_range_takes_get_a_library_of_their_own_with_a_warning():
    session = hone.InferenceSession(save_model("(float[n] a, float[m] b) => (float[?] y) { y = Add(a, b) }"))
    for n in (3, 5):
        assert_agrees(session, {"a": random(n), "b": random(n, seed=1)})
    with pytest.warns(UserWarning, match="alone"):
        assert_agrees(session, {"a": random(4), "b": random(1)})
    for n, m in ((4, 1), (7, 7), (40, 40), (4, 1)):
        assert_agrees(session, {"a": random(n), "b": random(m, seed=1)})


def test_sizes_that_no_range_takes_do_not_keep_others_from_having_one():
    model = save_model("(float[n] a, float[m] b) => (float[?] y) { y = Add(a, b) }")
    assert_agrees(hone.InferenceSession(model), {"a": random(2), "b": random(2)})
    session = hone.InferenceSession(model)
    with pytest.warns(UserWarning, match="alone"):
        assert_agrees(session, {"a": random(20), "b": random(1)})
    assert_agrees(session, {"a": random(21), "b": random(1)})
    settled = session.compilations
    for n in range(22, 40):
        assert_agrees(session, {"a": random(n), "b": random(1)})
    assert session.compilations == settled


@needs_memory_limits
def test_inputs_that_need_too_much_memory_leave_nothing_that_fails_later_runs(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(hone.__file__).parents[1]))
    save_model(
        """(float[b, n] x) => (float[b, n] y) {
            column = Unsqueeze(x, two)  row = Unsqueeze(x, one)  square = Sub(column, row)
            running = CumSum(square, last)  y = ReduceMax<axes = [2], keepdims = 0>(running)
        }""",
        {"one": [1], "two": [2], "last": 2},
        path="squares.onnx",
    )
    save_model(
        """(int64 n) => (float[?, 512] y) {
            all = Range(zero, n, one)  rows = Mod(all, four)  y = Gather(table, rows)
        }""",
        {"zero": 0, "one": 1, "four": 4, "table": random(4, 512)},
    )
    script = """if True:
        import resource, hone, numpy, pytest
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        for _ in range(2):
            session = hone.InferenceSession("squares.onnx", threads=1)
            for shape in ((100, 4), (1, 1000), (100, 4)):
                assert session.run(None, {"x": numpy.ones(shape, "f")})[0].shape == shape
        session = hone.InferenceSession("model.onnx", threads=1)
        with pytest.raises(MemoryError):
            session.run(None, {"n": 10**9})
        for own in (session, hone.InferenceSession("model.onnx", threads=1)):
            assert own.run(None, {"n": [5]})[0].shape == (5, 512)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "alone: " in done.stderr


def test_a_session_keeps_the_options_that_it_was_given():
    model, dim = save_encoder(), {"batch": 1}
    session = hone.InferenceSession(model, dim=dim, threads=np.int64(1))
    dim["batch"] = 2
    assert_agrees(session, sentences(1, 3))


def test_random_numbers_do_not_repeat_in_a_new_library_but_do_after_a_seed():
    session = hone.InferenceSession(save_model("(float[n] x) => (float[n] y) { y = RandomNormalLike(x) }"))

    def draw(*sizes):
        session.seed(1)
        return [session.run(None, {"x": random(n)})[0][0] for n in sizes]

    assert len(set(draw(2, 2, 3, 3, 40, 40))) == 6
    assert draw(2, 3, 40) == draw(2, 3, 40)


def test_a_name_with_a_comma_may_stand_beside_an_unnamed_axis():
    model = onnx.load(save_model("(float[n, ?] x) => (float[?, ?] y) { y = Neg(x) }"))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "Min(1, b)"
    onnx.save(model, "model.onnx")
    assert_agrees(hone.InferenceSession("model.onnx"), {"x": random(2, 3)})


def test_the_bound_on_a_predicted_length_grows_unless_it_is_given():
    session = hone.InferenceSession(predicting_model())
    for durations in ([3, 1, 4], [3000, 1, 4], [5, 5], [3, 1, 4]):
        feed = {"x": random(1, 8, len(durations)), "durations": np.float32(durations)}
        assert_agrees(session, feed)
    with pytest.raises(ValueError, match="max-extent"):
        hone.InferenceSession("model.onnx", max_extent=5).run(None, feed)


def test_given_sizes_compile_at_once_and_others_are_refused():
    session = hone.InferenceSession(save_encoder(), dim={"batch": (1, 4), "length": 6})
    assert session.compilations == 1
    for batch in (1, 4):
        assert_agrees(session, sentences(batch, 6))
    partly = hone.InferenceSession("model.onnx", dim={"batch": "1..4@2"}, constant={"mask": 1})
    for batch, length in ((1, 3), (4, 3), (2, 9)):
        feed = {"x": random(batch, length, 8), "mask": np.ones((batch, length), np.int64)}
        assert_close(partly.run(None, {"x": feed["x"]}), expected_outputs(feed))
    assert ([port.name for port in partly.get_inputs()], partly.compilations) == (["x"], 2)
    with pytest.raises(ValueError, match="does not suit"):
        session.run(None, sentences(5, 6))
    with pytest.raises(ValueError, match=r"batch = 5, and the session is for 1\.\.4"):
        partly.run(None, {"x": random(5, 3, 8)})


def test_wrong_calls_name_their_cause():
    session = hone.InferenceSession(save_encoder())
    feed = sentences(2, 3)
    for names, wrong, kind, cause in (
        (None, {"x": feed["x"]}, ValueError, "the inputs are"),
        (None, feed | {"z": feed["x"]}, ValueError, "the inputs are"),
        (["z"], feed, ValueError, "the outputs are"),
        (None, feed | {"x": feed["x"].astype(np.float64)}, TypeError, "x must be float32"),
        (None, feed | {"mask": [[0.5] * 3] * 2}, TypeError, "mask must be int64"),
        (None, feed | {"x": random(2, 3, 9)}, ValueError, "x must have the shape"),
        (None, feed | {"x": random(2, 3)}, ValueError, "x must have the shape"),
    ):
        with pytest.raises(kind, match=cause):
            session.run(names, wrong)
    assert session.compilations == 0
    with pytest.raises(TypeError, match="unexpected keyword 'dims'"):
        hone.InferenceSession("model.onnx", dims={})
    for keywords, cause in (
        ({"seed": 0}, "goes with time or trials"),
        ({"target": ["host"]}, "takes one name"),
    ):
        with pytest.raises(TypeError, match=cause):
            hone.InferenceSession("model.onnx", **keywords)
    with pytest.raises(FileNotFoundError, match="absent"):
        hone.InferenceSession("absent.onnx")
    with pytest.raises(ValueError, match="ONNX"):
        hone.InferenceSession(b"no model")
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        hone.InferenceSession("model.onnx", providers=["CUDAExecutionProvider", "CPUExecutionProvider"])


@pytest.mark.parametrize("extent", ["2", "n"])
def test_a_model_that_hone_cannot_take_is_refused_when_it_is_opened(extent):
    with pytest.raises(ValueError, match="not supported"):
        hone.InferenceSession(save_model(f"(float[{extent}] x) => (float[2] y) {{ y = Unheard(x) }}"))


def test_state_and_a_context_stay_in_the_session():
    model = save_model(
        "(float[2] x, float[2] sum) => (float[2] y, float[2] next) { next = Add(x, sum) y = Neg(next) }"
    )
    session = hone.InferenceSession(model, state={"sum": "next"})
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda _: session.run(None, {"x": np.float32([1, 2])})[0][0], range(200))
    assert sorted(totals) == list(range(-200, 0))
    session.rewind()
    assert session.run(["y"], {"x": [1, 2]})[0].tolist() == [-1, -2]

    decoder = hone.InferenceSession(save_genai_decoder(), context=16)
    oracle, names = Oracle(), [port.name for port in decoder.get_inputs()]
    for fresh in (5, 1):
        feed = feed_for(names, decoder.positions, fresh)
        assert_close(decoder.run(None, feed), [oracle.run(feed)])
    assert decoder.positions == 6


def test_threads_share_a_session_while_it_compiles():
    session = hone.InferenceSession(save_encoder(), threads=1)
    feeds = [sentences(*sizes) for sizes in np.random.default_rng(4).integers(1, (9, 101), (400, 2))]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed), feeds))
    oracle = ort.InferenceSession("model.onnx")
    for feed, outputs in zip(feeds, results, strict=True):
        assert_close(outputs, oracle.run(None, feed))


def test_other_threads_go_on_during_a_run():
    """The run's loop ends only once another thread has written to its input, so no copy of that was made."""
    model = save_model(
        """(int64[1] flag) => (int64[1] seen) {
            seen = Loop(most, yes, zero) <body = step (int64 i, bool on, int64[1] before)
            => (bool more, int64[1] now) {
                now = Add(before, flag)  same = Equal(now, zero)  more = Squeeze(same)
            }>
        }""",
        {"most": 2 * 10**9, "yes": True, "zero": [0]},
    )
    session = hone.InferenceSession(model, threads=1)
    flag = np.zeros(1, np.int64)
    threading.Timer(0.2, flag.fill, [7]).start()
    assert session.run(None, {"flag": flag})[0].tolist() == [7]


def test_a_forked_child_runs_and_compiles(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(hone.__file__).parents[1]))
    save_model("(float[n] x) => (float[n] y) { y = Neg(x) }")
    script = """if True:
        import os, sys, hone
        session = hone.InferenceSession("model.onnx", threads=2)
        session.run(None, {"x": [1]})
        if os.fork() == 0:
            print(*(session.run(None, {"x": x})[0].tolist() for x in ([2], [3, 4])))
            sys.exit()
        os.wait()
        print(session.run(None, {"x": [5, 6]})[0].tolist(), session.compilations)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120)
    assert printed == "[-2.0] [-3.0, -4.0]\n[-5.0, -6.0] 1\n"


def test_a_forked_child_compiles_after_its_parent_has_dropped_a_session_with_its_own_log(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(hone.__file__).parents[1]))
    driver.hone("tune", save_model("(float[n] x) => (float[n] y) { y = Neg(x) }"), "--dim=n=1", "--trials=1")
    script = """if True:
        import gc, os, hone
        session = hone.InferenceSession("model.onnx", db="hone.db")
        dropped, drop = os.pipe()
        if os.fork() == 0:
            os.read(dropped, 1)
            print(session.run(None, {"x": [3, 4]})[0].tolist())
        else:
            del session
            gc.collect()
            os.write(drop, b"!")
            os.wait()
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120) == "[-3.0, -4.0]\n"


def test_load_takes_what_the_folder_holds_now():
    sessions = []
    for operator in ("Neg", "Abs", "Relu"):
        driver.hone(
            "build",
            save_model(f"(float[n] x) => (float[n] y) {{ y = {operator}(x) }}"),
            "--dim=n=1..4",
            "-oout",
        )
        sessions.append(hone.load("out"))
    results = [session.run(["y"], {"x": [-2, 3]})[0].tolist() for session in sessions]
    assert results == [[2, -3], [2, 3], [0, 3]]
    assert isinstance(sessions[0], hone.InferenceSession)
    assert sessions[0].get_inputs() == [hone.NodeArg("x", "tensor(float)", ["n"])]

    driver.hone("build", save_classifier(), "--name", "other", "-o", "out")
    assert_agrees(hone.load("out/libother.so", threads=1), {"image": random(1, 3, 32, 32)})
    for place, cause in (
        ("out", "several libraries"),
        (".", "no hone library"),
        ("model.onnx", "takes a model"),
    ):
        with pytest.raises(ValueError, match=cause):
            hone.load(place)


def assert_takes_shapes(session, names, *sizes, **others):
    for shapes in sizes:
        feed = {name: np.asarray(random(*shape)) for name, shape in zip(names, shapes, strict=True)}
        assert_close(session.run(None, feed | others), expected_outputs(feed | others))


def test_an_axis_may_sometimes_broadcast_inside_a_branch():
    model = save_model(
        """(bool c, float[n] a, float[m] b) => (float[] y) {
            y = If(c) <then_branch = t () => (float[] r) { r = Add(a, b) },
                       else_branch = e () => (float[] s) { s = Neg(a) }> }"""
    )
    for compilations in (3, 0):
        session = hone.InferenceSession(model)
        assert_takes_shapes(session, "ab", *[[(4,), (1,)], [(3,), (3,)]] * 3, c=np.array(True))
        assert session.compilations == compilations
    with pytest.raises(ValueError, match="does not suit"):
        session.run(None, {"c": np.array(True), "a": random(4), "b": random(3)})


def test_an_input_of_no_declared_rank_may_be_a_scalar_and_then_a_list():
    model = save_model("(float[] x) => (float[] y) { y = Neg(x) }")
    assert_takes_shapes(hone.InferenceSession(model), "x", [()], [(1,)], [()], [(1,)])


def test_a_dimension_that_the_model_fixes_through_another_is_passed():
    model = save_model(
        """(float[n] a, float[m] b, float[k] c) => (float[4] y, float[k] z) {
            s = Add(a, b)  y = Add(s, w)  z = Neg(c) }""",
        {"w": random(4)},
    )
    driver.hone("build", model, "--dim", "k=1..8", "-o", "out")
    assert_takes_shapes(hone.load("out"), "abc", [(4,), (4,), (3,)])


def test_what_shape_gives_for_a_name_holds_in_the_other_inputs():
    model = save_model("(float[n, ?] a, float[n, 4] b) => (float[] y, float[] z) { y = Neg(a)  z = Neg(b) }")
    assert_takes_shapes(hone.InferenceSession(model, shape={"b": (1, 4)}), "ab", [(1, 5), (1, 4)])
    session = hone.InferenceSession(model, shape={"b": ["k", 4]}, dim={"k": (1, 8)})
    assert_takes_shapes(session, "ab", [(3, 5), (3, 4)], [(7, 5), (7, 4)])
    assert session.compilations == 1
