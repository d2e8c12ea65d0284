"""Whose memory the outputs are in, through the module and through NAME.py alike."""

import runpy

import numpy as np
import pytest

import driver
import hone
from driver import random, save_model


@pytest.fixture(params=["module", "wrapper"])
def run(request):
    model = save_model("(float[n] x) => (float[n] y, int64[1, ?] where) { y = Neg(x)  where = NonZero(x) }")
    driver.hone("build", model, "--dim", "n=0..100000", "-o", "out")
    if request.param == "wrapper":
        return runpy.run_path("out/model.py")["Session"]().run
    session = hone.load("out")
    return lambda x, **more: session.run(None, {"x": x}, **more)


def test_an_output_that_is_let_go_gives_its_memory_to_a_later_one(run):
    x = random(100_000)
    addresses, others = set(), []
    for length in range(99_990, 100_000):
        y = run(x[:length])[0]
        addresses.add(y.ctypes.data)
        others.append(np.empty(length, np.float32))  # These would take whatever had been freed.
    assert len(addresses) == 2


@pytest.mark.parametrize(
    "keep",
    [
        lambda y: y,
        lambda y: y[::2].reshape(5, -1).T,
        lambda y: y.view(np.uint8).view(np.recarray)[4:],
        memoryview,
        np.from_dlpack,
        lambda y: np.frombuffer(y, np.float32),
    ],
)
def test_no_later_run_changes_what_the_caller_keeps(run, keep):
    kept = [keep(run(random(100, seed=seed))[0]) for seed in range(6)]
    for seed, part in enumerate(kept):
        assert np.asarray(part).tobytes() == np.asarray(keep(-random(100, seed=seed))).tobytes()


def test_an_output_may_be_the_next_input(run):
    x = start = random(50)
    for _ in range(6):
        x = run(x)[0]
    np.testing.assert_array_equal(x, start)


def test_inputs_of_any_form_are_read_rightly(run):
    x = random(12)
    frozen = x.copy()
    frozen.flags.writeable = False
    misaligned = np.frombuffer(bytearray(b"." + x.tobytes()), np.float32, offset=1)
    for form in (x[::2], x[::-1], x[:0], frozen, misaligned, x.astype(">f4"), np.broadcast_to(x[0], 5)):
        np.testing.assert_array_equal(run(form)[0], -form)


def test_out_is_written_in_place_or_refused(run):
    x, y, where = np.float32([0, 2, 0, 4]), np.zeros(4, np.float32), np.zeros((1, 100_000), np.int64)
    for out in ([y, None], {"y": y}, (y, where)):
        y.fill(9)
        results = run(x, out=out)
        assert results[0] is y
        assert (y.tolist(), results[1].tolist()) == ([0, -2, 0, -4], [[1, 3]])
    assert np.shares_memory(results[1], where)
    frozen = np.broadcast_to(y, 4)
    for wrong in (
        y[:3],
        y.astype(np.float64),
        y.astype(">f4"),
        np.zeros(8, np.float32)[::2],
        frozen,
        [0.0] * 4,
    ):
        with pytest.raises(ValueError, match="y needs a writable"):
            run(x, out={"y": wrong})
    for wrong in ({"y": x}, [where.view(np.float32)[0, :4], where]):
        with pytest.raises(ValueError, match="overlaps"):
            run(x, out=wrong)
    for wrong in ([y], {"z": y}, y):
        with pytest.raises(ValueError, match="out must be a list"):
            run(x, out=wrong)
