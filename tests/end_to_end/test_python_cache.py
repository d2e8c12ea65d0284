"""The cache of hone.InferenceSession."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import hone
from driver import assert_close, expected_outputs, random, save_classifier, save_model, wait_for

SCRIPT = """if True:
    import hone, numpy
    session = hone.InferenceSession("model.onnx")
    print(session.run(None, {"image": numpy.ones((1, 3, 32, 32), "f")})[0].argmax(), session.compilations)
"""


@pytest.fixture
def cache():
    return Path(os.environ["HONE_CACHE"])


def start_session():
    environment = os.environ | {"PYTHONPATH": str(Path(hone.__file__).parents[1])}
    command = [sys.executable, "-c", SCRIPT]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    )


def best_class():
    return str(expected_outputs({"image": np.ones((1, 3, 32, 32), np.float32)})[0].argmax())


def save_scaling(factor, **options):
    return save_model(
        "(float[n, 300] x) => (float[n, 300] y) { y = Mul(x, w) }",
        {"w": np.full(300, factor, "f")},
        **options,
    )


def factor_of(session, rows=1):
    return session.run(None, {"x": np.ones((rows, 300), np.float32)})[0][0, 0]


def test_processes_that_start_together_compile_once():
    save_classifier()
    answers = [process.communicate()[0].split() for process in [start_session() for _ in range(4)]]
    assert sorted(answers) == [[best_class(), count] for count in "0001"]


@pytest.mark.parametrize("file", ["model.onnx", "libmodel.so", "entry.json"])
def test_a_process_that_is_killed_leaves_the_cache_whole(cache, file):
    """It dies as soon as it has begun that file."""
    save_classifier()
    killed = start_session()
    while killed.poll() is None and not any(file in files for _, _, files in os.walk(cache)):
        pass
    if killed.returncode is None:
        os.killpg(killed.pid, signal.SIGKILL)
    killed.communicate()
    assert start_session().communicate()[0].split()[0] == best_class()
    assert start_session().communicate()[0].split() == [best_class(), "0"]


@pytest.mark.parametrize("is_external", [False, True])
def test_a_model_that_changes_is_compiled_again_even_with_its_size_and_time(is_external):
    options = {"save_as_external_data": True, "location": "weights"} if is_external else {}
    save_scaling(2, **options)
    time.sleep(2.1)  # Files are known by their times only once those have settled.
    assert factor_of(hone.InferenceSession("model.onnx")) == 2
    file = Path("weights" if is_external else "model.onnx")
    before = file.stat()
    file.write_bytes(
        file.read_bytes().replace(np.full(300, 2, "f").tobytes(), np.full(300, 3, "f").tobytes())
    )
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert factor_of(hone.InferenceSession("model.onnx")) == 3


def test_a_session_keeps_the_model_that_it_was_opened_with():
    session = hone.InferenceSession(save_scaling(2, save_as_external_data=True, location="weights"))
    Path("weights").unlink()
    save_scaling(3)
    assert [factor_of(session, rows) for rows in (1, 5)] == [2, 2]


def test_a_cached_session_starts_no_program(monkeypatch):
    save_scaling(2)
    time.sleep(2.1)
    forms = ("model.onnx", Path("model.onnx").read_bytes())
    for model in forms:
        factor_of(hone.InferenceSession(model))
    monkeypatch.setattr(subprocess, "Popen", None)
    assert [factor_of(hone.InferenceSession(model)) for model in forms] == [2, 2]


def test_each_value_of_an_option_has_its_own_library():
    model = save_model("(float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }")
    for weights in ([1, 2], [3, 4]):
        np.save("w.npy", np.float32(weights))
        for value in ("w.npy", weights):
            session = hone.InferenceSession(model, constant={"w": value})
            assert session.run(None, {"x": [1, 1]})[0].tolist() == weights


def test_only_what_no_session_uses_is_evicted(cache, monkeypatch):
    monkeypatch.setenv("HONE_CACHE_GB", "0")
    kept = hone.InferenceSession(save_scaling(1))
    factor_of(kept)
    for factor in (2, 3, 4):
        assert factor_of(hone.InferenceSession(save_scaling(factor))) == factor
    assert len(list(cache.glob("folders/*/model"))) == 2
    assert factor_of(kept, 9) == 1
    assert [len(list(cache.rglob(name))) for name in ("model.onnx", "libmodel.so")] == [1, 1]


def test_what_a_killed_process_left_goes_after_a_day(cache):
    for name, hours in (("old", 25), ("recent", 23)):
        (cache / "staging" / name).mkdir(parents=True)
        os.utime(cache / "staging" / name, (time.time() - hours * 3600,) * 2)
    factor_of(hone.InferenceSession(save_scaling(1)))
    assert [folder.name for folder in (cache / "staging").iterdir()] == ["recent"]


def test_a_new_cache_is_private_and_one_that_cannot_be_made_says_what_to_do(monkeypatch):
    monkeypatch.delenv("HONE_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("caches").absolute()))
    hone.InferenceSession(save_scaling(1))
    assert Path("caches/hone/sessions").stat().st_mode & 0o077 == 0
    monkeypatch.setenv("HONE_CACHE", "model.onnx/cache")
    with pytest.raises(OSError, match="set HONE_CACHE"):
        hone.InferenceSession("model.onnx")


def test_a_session_tunes_once_and_later_ones_take_its_schedules(cache):
    feed = {"image": random(1, 3, 32, 32)}
    assert hone.InferenceSession(save_classifier(), threads=1).compilations == 1
    for options, compilations in (({"trials": 20}, 1), ({"trials": 20}, 0), ({}, 1), ({}, 0)):
        session = hone.InferenceSession("model.onnx", threads=1, **options)
        assert session.compilations == compilations
        assert_close(session.run(None, feed), expected_outputs(feed))
    assert hone.Log(cache / "hone.db").sql("SELECT model, state FROM job_log") == [
        {"model": "model.onnx", "state": "done"}
    ]
    assert not Path("hone.db").exists()


def test_a_session_with_its_own_log_keeps_no_library(cache):
    session = hone.InferenceSession(save_classifier(), db="own.db", trials=5, threads=1)
    assert hone.Log("own.db").trials()
    assert hone.InferenceSession("model.onnx", db="own.db", threads=1).compilations == 1
    del session
    wait_for(lambda: not list(cache.rglob("libmodel.so")))
