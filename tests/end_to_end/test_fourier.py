"""DFT and STFT, against NumPy in float64."""

import numpy as np
import pytest

from driver import build_and_load, hone, random, save_model


def assert_spectrum(found, expected):
    assert found.shape[:-1] == expected.shape
    values = found[..., 0] + 1j * found[..., 1] if found.shape[-1] == 2 else found[..., 0]
    assert np.linalg.norm(values - expected) < 2e-6 * np.linalg.norm(expected)


# A matrix, two and three levels, a prime, and a prime factor that is too large for a matrix.
@pytest.mark.parametrize("length", [1, 20, 400, 2**16, 997, 6 * 101])
def test_every_kind_of_transform(length):
    model = save_model(
        f"""(float[3, {length}, 2] z, float[3, {length}, 1] x)
            => (float[] full, float[] back, float[] half, float[] real) {{
            full = DFT(z)  back = DFT<inverse = 1>(z)  half = DFT<onesided = 1>(x)
            real = DFT<inverse = 1, onesided = 1>(half, length) }}""",
        {"length": length},
    )
    z, x = random(3, length, 2), random(3, length, 1)
    full, back, half, real = build_and_load(model)["Session"]().run(z, x)
    points = z.astype(float) @ [1, 1j]
    assert_spectrum(full, np.fft.fft(points))
    assert_spectrum(back, np.fft.ifft(points))
    assert_spectrum(half, np.fft.rfft(x[..., 0].astype(float)))
    assert_spectrum(real, x[..., 0])


def test_a_length_may_be_dynamic():
    model = save_model("(float[2, n, 1] x) => (float[] y) { y = DFT<onesided = 1>(x) }")
    session = build_and_load(model, "--dim=n=1..300@100")["Session"]()
    for length in (1, 2, 77, 256, 300):
        x = random(2, length, 1)
        assert_spectrum(session.run(x)[0], np.fft.rfft(x[..., 0].astype(float)))


def test_frames_of_a_signal_of_any_length():
    window = np.hanning(400).astype(np.float32)
    model = save_model(
        "(float[1, n, 1] x) => (float[] y) { y = STFT(x, hop, window) }", {"hop": 160, "window": window}
    )
    session = build_and_load(model, "--dim=n=400..48000@16000")["Session"]()
    for length in (400, 16001):
        x = random(1, length, 1)
        frames = np.lib.stride_tricks.sliding_window_view(x[0, :, 0].astype(float), 400)[::160]
        assert_spectrum(session.run(x)[0], np.fft.rfft(frames * window)[None])


@pytest.mark.parametrize("lengths", [(2**10, 2**16), (1009, 65521)])
def test_the_arithmetic_grows_as_n_log_n(lengths):
    def flop(length):
        tasks = hone("tasks", save_model(f"(float[4, {length}, 2] z) => (float[] y) {{ y = DFT(z) }}"))
        return sum(task["flop"] * task["count"] for task in tasks)

    # For 64 times the points, a matrix would take 4,096 times the work.
    assert flop(lengths[1]) < 200 * flop(lengths[0])
