"""scripts/benchmark as a whole, against a stand-in for hone whose library is right or wrong on request."""

import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from bench import catalog
from bench.checkout import llvm_tool
from bench.comparison import Comparison, compare
from bench.engines import OnnxRuntime
from bench.make_models import ensure_model
from bench.report import Conditions, Row, as_markdown, geometric_means
from bench.timing import Speedup
from bench.tuning import Tuning

SCRIPTS = Path(__file__).parents[2] / "scripts"
MODEL = "matmul-12x128x128x64-nn"

MANIFEST = {
    "inputs": [
        {"name": "a", "dtype": "float32", "shape": [12, 128, 64]},
        {"name": "b", "dtype": "float32", "shape": [12, 64, 128]},
    ],
    "outputs": [{"name": "c", "dtype": "float32", "shape": [12, 128, 128]}],
    "kernels": [{"flop": 2 * 12 * 128 * 128 * 64}],
    "dims": [],
    "steps": [0],
}

LIBRARY = """
const char* model_manifest(void) { return MANIFEST; }
const char* model_error(int status) { return "no memory"; }
int model_create(int threads, void** session) { return 0; }
int model_run(void* session, const float* const* inputs, float* const* outputs, const long* dims) {
  static int runs;
  float* c = outputs[0];
  for (int row = 0; row < 12 * 128; ++row)
    for (int n = 0; n < 128; ++n) {
      float sum = 0;
      for (int k = 0; k < 64; ++k) sum += inputs[0][row * 64 + k] * inputs[1][(row / 128 * 64 + k) * 128 + n];
      c[row * 128 + n] = sum;
    }
  FAULT;
  return 0;
}
"""

HONE = """#!/bin/sh
[ "$1" = --version ] && echo hone 9.9 && exit
here=$(dirname "$0")
echo "$1" >>"$here/calls"
while [ $# -gt 0 ]; do
  case $1 in
    -o) mkdir -p "$2" && cp "$here/libmodel.so" "$2" ;;
    --db) cp "$here/log.db" "$2" ;;
  esac
  shift
done
[ -e "$here/refuse" ] && echo '{"error": "no device"}' && exit 2
echo '{"job": "1", "trials": 5, "default_cost": 3e6, "tuned_cost": 2e6}'
"""


def make_hone(folder, fault=""):
    source = LIBRARY.replace("MANIFEST", json.dumps(json.dumps(MANIFEST))).replace("FAULT", fault)
    compiler = [llvm_tool("clang"), "-O1", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libmodel.so"]
    subprocess.run(compiler, input=source, text=True, check=True)
    with sqlite3.connect(folder / "log.db") as log:
        log.execute("CREATE TABLE job_kernels AS SELECT '1' AS job, 4 AS count, 25e4 AS cost")
    (folder / "hone").write_text(HONE)
    (folder / "hone").chmod(0o755)


def benchmark(folder, *arguments, script="benchmark"):
    places = ["--hone", folder / "hone", "--models", folder / "models", "--work", folder / "work"]
    command = [sys.executable, "-m", f"bench.{script}", *arguments, "--rounds", "2", *places]
    environment = os.environ | {"PYTHONPATH": str(SCRIPTS)}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_a_right_library_is_reported(tmp_path):
    make_hone(tmp_path)
    result = benchmark(tmp_path, MODEL, "--json")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    (row,) = report["models"]
    assert [row["tuning"][name] for name in ("default_ms", "tuned_ms", "sum_of_tasks_ms")] == [3, 2, 1]
    assert row["comparison"]["error"]["hone"] < 1e-6
    ratios = {peer: ratio["median"] for peer, ratio in row["comparison"]["speedup_over"].items()}
    assert list(ratios) == ["default", "onnxruntime", "openvino", "mnn", "ncnn"]
    fastest = min(list(ratios)[1:], key=ratios.get)
    assert row["fastest_peer"] == fastest
    assert report["geometric_means"] == {"matmuls": pytest.approx(ratios | {"fastest": ratios[fastest]})}
    assert max(row["comparison"]["error"].values()) < 1e-5
    assert row["comparison"]["share_of_peak"] > 0
    assert row["comparison"]["footprint"]["onnxruntime"]["peak_mb"] > 1
    assert report["versions"]["hone"].startswith("9.9")


def test_only_a_finished_tuning_is_not_repeated(tmp_path):
    make_hone(tmp_path)
    assert "run once without --no-tune" in benchmark(tmp_path, MODEL, "--no-tune").stdout
    (tmp_path / "refuse").touch()
    assert "no device" in benchmark(tmp_path, MODEL).stdout
    (tmp_path / "refuse").unlink()
    for flags in ([], [], ["--time", "1m"], ["--no-tune"]):
        assert benchmark(tmp_path, MODEL, "--peer", "onnxruntime", *flags).returncode == 0
    refused, *calls = (tmp_path / "calls").read_text().split()
    assert [refused, *calls[::2]] == ["tune", "tune", "build", "tune", "build"]
    assert calls[1::2] == ["build"] * 4  # The default library, each time.


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("c[777] += 0.01f", "hone is wrong"),
        ('c[777] = __builtin_nanf("")', "hone is wrong"),
        ("c[777] += runs++ > 0", "hone is wrong"),
        ("return 4", "no memory"),
        ("__builtin_trap()", "crashed"),
    ],
)
def test_a_faulty_library_fails_and_gets_no_figure(tmp_path, fault, cause):
    make_hone(tmp_path, fault)
    result = benchmark(tmp_path, MODEL, "--peer", "onnxruntime", "--json")
    assert result.returncode == 1
    report = json.loads(result.stdout)
    assert cause in report["models"][0]["failure"]
    assert report["geometric_means"] == {}


def test_an_unknown_model_lists_the_known_ones(tmp_path):
    make_hone(tmp_path)
    result = benchmark(tmp_path, "resnet")
    assert result.returncode == 2
    assert "resnet50" in result.stderr


def test_a_curve_tunes_for_each_gap_once(tmp_path):
    make_hone(tmp_path)
    for _ in range(2):
        result = benchmark(tmp_path, "curve", MODEL, "10", "20", script="study")
        assert result.returncode == 0, result.stderr
    assert 'x-axis "Seconds of tuning" [0, 10, 20]' in result.stdout
    assert (tmp_path / "calls").read_text().split() == ["build", "tune", "tune", "build"]


class FaultyPeer(OnnxRuntime):
    def run(self):
        super().run()
        self.fault()


class WrongPeer(FaultyPeer):
    def fault(self):
        self.outputs[0] *= 1.01


class CrashingPeer(FaultyPeer):
    def fault(self):
        os._exit(1)


class GreedyPeer(OnnxRuntime):
    def __init__(self, model, dims, reference, threads):
        super().__init__(model, dims, reference, threads + 1)


def test_a_faulty_peer_is_left_out_with_its_reason(tmp_path):
    make_hone(tmp_path)
    (model,) = catalog.select([MODEL])
    ensure_model(model, tmp_path)
    peers = {"wrong": WrongPeer, "crashing": CrashingPeer, "greedy": GreedyPeer, "right": OnnxRuntime}
    comparison = compare(model, tmp_path, tmp_path, peers, 1, 2)
    assert list(comparison.speedup_over) == ["right"]
    for peer, reason in {
        "wrong": "wrong by 1.0e-02",
        "crashing": "crashed",
        "greedy": "on 2 threads",
    }.items():
        assert reason in comparison.left_out[peer]


def test_each_model_is_judged_by_its_fastest_peer():
    def row(name, left_out, **ratios):
        speedups = {peer: Speedup(ratio, ratio, ratio) for peer, ratio in ratios.items()}
        figures = dict.fromkeys(["hone", *ratios], 1)
        return Row(name, "nets", Tuning(1, 1), Comparison(figures, 1, figures, speedups, 1, {}, left_out))

    conditions = Conditions("", "", 1, {}, {"a": "A", "b": "B", "c": "C"}, avx2=True)
    rows = [row("x", {}, default=1, a=3, b=2, c=9), row("y", {"b": "no Gather"}, default=4, a=8, c=9)]
    means = {"default": 2, "a": 24**0.5, "c": 9, "fastest": 4}
    assert geometric_means(conditions, rows) == {"nets": pytest.approx(means)}
    text = as_markdown(conditions, rows)
    assert "y: B is left out: no Gather" in text
