"""The benchmarks take their arguments as the manual writes them."""

import sys

import pytest

from bench import quantized, snapdragon


@pytest.mark.parametrize(
    ("script", "word", "action", "files"),
    [(quantized, "speed", "speed", "tflite"), (snapdragon, "models", "tune_everywhere", "files")],
)
def test_files_may_follow_a_flag(script, word, action, files, monkeypatch, tmp_path):
    benches = []
    monkeypatch.setattr(script, action, benches.append)
    arguments = [word, "--time", "1m", "a.tflite", "--work", str(tmp_path), "b.tflite"]
    monkeypatch.setattr(sys, "argv", ["benchmark", *arguments])
    assert script.main() == 0
    (bench,) = benches
    assert bench.args.time == "1m"
    assert list(map(str, getattr(bench.args, files))) == ["a.tflite", "b.tflite"]
