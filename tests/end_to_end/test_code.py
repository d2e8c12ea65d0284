"""The machine code of the kernels that decide a model's speed."""

import re
import subprocess

import pytest

from bench.checkout import BIN
from driver import random, save_model


def innermost_loops(target):
    command = [BIN / "hone", "show", "model.onnx", "--stage", "asm", "--target", target]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [body for _, body in re.findall(r"^(\.LBB\w+):\n((?:\s.*\n)*?)\s+j\w+\s+\1$", listing, re.M)]


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4"])
@pytest.mark.parametrize("columns", [16, 96, 256])
def test_a_register_tile_stays_in_registers(target, columns):
    save_model("(float[120, 512] x) => (float[] y) { y = MatMul(x, w) }", {"w": random(512, columns)})
    products = [body for body in innermost_loops(target) if "vfmadd" in body]
    assert products
    assert not [body for body in products if "rsp" in body]
