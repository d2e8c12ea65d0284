"""The quickstart's last step, given the arguments that `hone tune` had."""

import re
import sys

from bench.checkout import BIN, ROOT
from driver import hone, output_of, random, save_model


def test_it_ends_with_default_tuned_and_onnx_runtime(monkeypatch):
    save_model("(float[n, 64] x) => (float[n, 32] y) { y = MatMul(x, w) }", {"w": random(64, 32)})
    arguments = ["model.onnx", "--dim", "n=1..8", "--threads=1", "--name", "net", "-o", "out"]
    hone("build", *arguments)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "scripts"))
    text = output_of(sys.executable, "-m", "bench.side_by_side", BIN / "hone", *arguments, "--time", "1m")
    rows = re.findall(r"^  (ONNX Runtime|hone, \w+).* ms +[\d.]+x$", text, re.MULTILINE)
    assert rows == ["ONNX Runtime", "hone, default", "hone, tuned"]
