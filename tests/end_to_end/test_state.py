"""--constant, --state, and random numbers: what a library knows or remembers beside its inputs."""

from pathlib import Path

import numpy as np
import pytest

from driver import (
    EMULATED_TARGETS,
    assert_close,
    build_and_load,
    expected_outputs,
    hone,
    random,
    refusal,
    run_library,
    save_model,
)


def scaled_model():
    return save_model(
        """(float[n, 3] x, float[3] scale, int64 rate, int32[n, 3] mask) => (float[n, 3] y) {
            r = Cast<to = 1>(rate)  m = Cast<to = 1>(mask)
            a = Mul(x, scale)  b = Add(a, r)  y = Mul(b, m) }"""
    )


@pytest.mark.parametrize("scale", ["0.1,2,-3e2", "scale.npy"])
def test_a_constant_leaves_the_inputs(scale):
    np.save("scale.npy", np.float32([0.1, 2, -300]))
    flags = [f"--constant=scale={scale}", "--constant=rate=16000", "--constant=mask=2", "--dim=n=1..5"]
    library = build_and_load(scaled_model(), *flags)
    assert [port["name"] for port in library["manifest"]["inputs"]] == ["x"]
    feed = {
        "x": random(4, 3),
        "scale": np.load("scale.npy"),
        "rate": np.array(16000),
        "mask": np.full((4, 3), 2, np.int32),
    }
    assert_close(library["Session"]().run(feed["x"]), expected_outputs(feed))
    hone("check", "out", "model.onnx")


def test_a_constant_travels_with_a_job_and_names_its_plan():
    np.save("scale.npy", random(3))
    flags = ["--constant=scale=scale.npy", "--dim=n=64", "--threads=1"]
    hone("tune", scaled_model(), *flags, "--trials", 10, "-o", "out")
    feed = {"x": random(64, 3), "rate": np.array(3), "mask": np.ones((64, 3), np.int32)}
    assert_close(run_library(feed), expected_outputs(feed | {"scale": random(3)}))
    hone("build", "model.onnx", *flags, "-o", "again")
    assert Path("again/libmodel.so").read_bytes() == Path("out/libmodel.so").read_bytes()


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("rate=1.5", "int64 cannot hold 1.5"),
        ("mask=3000000000", "int32 cannot hold 3000000000"),
        ("scale=1e60", "float32 cannot hold 1e+60"),
        ("scale=1,2", "2 numbers do not fill float32[3]"),
        ("scale=wide.npy", "the shape 4 conflicts with the model's 3"),
        ("scale=missing.npy", "missing.npy"),
        ("scale=one", "cannot read --constant"),
        ("size=1", "there is no such input"),
    ],
)
def test_a_constant_that_does_not_suit_is_refused(flag, cause):
    np.save("wide.npy", random(4))
    assert cause in refusal("build", scaled_model(), "--dim=n=2", "--constant", flag, "-o", "out")


# The two states swap, and one of them is also read by an output.
STREAM = """(float[2, 4] h, float[2, 4] x, float[2, 4] older, int64[1] pick)
    => (float[2, 4] next, float[1, 4] y, float[2, 4] old) {
    turned = MatMul(older, w)  sum = Add(turned, x)  next = Tanh(sum)
    old = Identity(h)  y = Gather(h, pick) }"""
STATES = ["--state", "h=next", "--state", "older=old"]


def test_state_goes_from_run_to_run_until_it_is_rewound_and_a_failed_run_leaves_it():
    library = build_and_load(save_model(STREAM, {"w": random(4, 4)}), *STATES)
    assert [port["name"] for side in ("inputs", "outputs") for port in library["manifest"][side]] == [
        "x",
        "pick",
        "y",
    ]
    session, other = library["Session"](), library["Session"]()
    for _ in range(2):
        state = {"h": np.zeros((2, 4), np.float32), "older": np.zeros((2, 4), np.float32)}
        for step in range(5):
            feed = {"x": random(2, 4, seed=step), "pick": np.int64([step % 2])}
            state["h"], y, state["older"] = expected_outputs(feed | state)
            assert_close(session.run(feed), [y])
            other.run(feed)
            with pytest.raises(ValueError, match="out of range"):
                session.run(feed | {"pick": np.int64([9])})
        session.rewind()
    with pytest.raises(ValueError, match="invalid"):
        session.rewind(3)


@pytest.mark.parametrize("target", ["host", *EMULATED_TARGETS])
def test_state_is_kept_on_every_target(target):
    hone("build", save_model(STREAM, {"w": random(4, 4)}), *STATES, "--target", target, "-o", "out")
    hone("check", "out", "model.onnx", *["--emulate"] * (target != "host"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["h=y"], "the input is float32[2x4], and the output float32[1x4]"),
        (["h=z"], "there is no such output; the model has next, y and old"),
        (["z=y"], "there is no such input"),
        (["h"], "write INPUT=OUTPUT"),
        (["h=next", "h=old"], "two outputs for h"),
    ],
)
def test_state_that_does_not_suit_is_refused(flags, cause):
    assert cause in refusal(
        "build", save_model(STREAM, {"w": random(4, 4)}), *(f"--state={it}" for it in flags), "-o", "out"
    )


def test_random_numbers_follow_the_seed_and_the_run_and_not_the_threads():
    model = save_model(
        """(float[100000] x) => (float[] a, float[] b, double[] u) {
            a = RandomNormalLike<mean = 3.0, scale = 2.0>(x)  b = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
            u = RandomUniform<shape = [100000], low = -1.0, high = 3.0, dtype = 11>() }"""
    )
    library, x = build_and_load(model), random(100000)
    session = library["Session"](1)
    first, second = session.run(x), session.run(x)
    a, b, u = first
    assert [a.mean(), a.std(), (a < 1).mean()] == pytest.approx([3, 2, 0.1587], abs=0.02)
    assert [u.mean(), u.var(), u.min(), u.max()] == pytest.approx([1, 4 / 3, -1, 3], abs=0.02)
    assert np.abs(np.corrcoef([a, b, u, second[0], np.roll(a, 1)]) - np.eye(5)).max() < 0.02
    np.testing.assert_array_equal(library["Session"](2).run(x), first)
    session.seed(7)
    seeded = session.run(x)
    assert abs(np.corrcoef(seeded[0], a)[0, 1]) < 0.02
    session.rewind()
    np.testing.assert_array_equal(session.run(x), seeded)
    session.seed(0)
    np.testing.assert_array_equal(session.run(x), first)


@pytest.mark.parametrize("trips", [2, 50])
def test_each_iteration_of_a_loop_draws_its_own_numbers(trips):
    model = save_model(
        """(float[1] x) => (float[] y) {
            y = Loop(trips, "") <body = b (int64 i, bool go) => (bool on, float[] r) {
                on = Identity(go)  r = RandomUniform<shape = [4], seed = 5.0>() }> }""",
        {"trips": trips},
    )
    (drawn,) = build_and_load(model)["Session"]().run(random(1))
    assert len(np.unique(drawn)) == 4 * trips
    hone("check", "out", model)


def test_samples_have_their_chances():
    model = save_model(
        """(float[2, 4] logits, float[40000] chance) => (int32[2, 40000] picks, float[40000] coins) {
            picks = Multinomial<sample_size = 40000>(logits)  coins = Bernoulli(chance) }"""
    )
    chances = np.float32([[0.1, 0, 0.6, 0.3], [0, 0.5, 0.5, 0]])
    with np.errstate(divide="ignore"):
        picks, coins = build_and_load(model)["Session"]().run(
            np.log(chances) + 200, np.tile(np.float32([0, 0.3, 1, 0.9]), 10000)
        )
    shares = np.array([np.bincount(row, minlength=4) / 40000 for row in picks])
    assert shares == pytest.approx(chances, abs=0.01)
    assert not shares[chances == 0].any()
    assert coins.reshape(-1, 4).mean(0) == pytest.approx([0, 0.3, 1, 0.9], abs=0.015)


@pytest.mark.parametrize("target", EMULATED_TARGETS)
def test_random_numbers_are_the_same_on_every_target(target):
    model = save_model("(float[40] x) => (float[40] y) { r = RandomNormalLike(x)  y = Add(x, r) }")
    hone("build", model, "--target", target, "-o", "out")
    hone("check", "out", model, "--emulate")
