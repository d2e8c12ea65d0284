"""Libraries for AMX, whose machine code runs on the processor or over tests/stand_ins/amx.c."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import ROOT
from driver import IS_SANITIZED, hone, output_of, random, run_library
from quantized_models import sample_images, save_network

FLAGS = Path("/proc/cpuinfo").read_text().split()
pytestmark = pytest.mark.skipif("avx512_bf16" not in FLAGS or IS_SANITIZED, reason="the rest needs AVX-512")

RUN = """
import numpy, model
numpy.save("../found.npy", model.Session(threads=2).run({"image": numpy.load("../image.npy")})[0])
"""


def run_over_stand_in(folder, **environment):
    library = Path(folder, "libmodel.so")
    code = bytearray(library.read_bytes())
    listing = output_of("objdump", "--disassemble", "--file-offsets", library)
    address, offset = re.search(r"^(\w+) .*File Offset: (\w+)\):$", listing, re.MULTILINE).groups()
    for own, name in re.findall(r"^ *(\w+):.*\t(cpuid|xgetbv)", listing, re.MULTILINE):
        code[int(own, 16) - int(address, 16) + int(offset, 16) + 1] = 0x0B if name == "cpuid" else 0xB9
    library.write_bytes(code)
    output_of("cc", "-O2", "-shared", "-fPIC", ROOT / "tests/stand_ins/amx.c", "-o", "amx.so")
    environment["LD_PRELOAD"] = str(Path("amx.so").resolve())
    return subprocess.run(
        [sys.executable, "-c", RUN], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize(("precision", "instruction"), [("int8", "tdpbusd"), ("bf16", "tdpbf16ps")])
def test_tiles_give_what_vectors_do(precision, instruction):
    flags = [save_network(), "--precision", precision]
    if precision == "int8":
        np.savez("samples.npz", image=sample_images(8))
        hone("quantize", "model.onnx", "--calibration", "samples.npz", "-o", "int8.onnx")
        flags = ["int8.onnx", "--name", "model"]
    inputs = {"image": sample_images(1, seed=1)[0]}
    np.save("image.npy", inputs["image"])
    hone("build", *flags, "--threads", 2, "--target", "x86-64-v4+bf16+vnni", "-o", "vectors")
    (wanted,) = run_library(inputs, "vectors")
    hone("build", *flags, "--threads", 2, "--target", "x86-64-v4+amx", "-o", "tiles")
    assert instruction in output_of("objdump", "--disassemble", "tiles/libmodel.so")
    if "amx_tile" in FLAGS:
        (found,) = run_library(inputs, "tiles")
    else:
        done = run_over_stand_in("tiles")
        assert done.returncode == 0, done.stderr
        found = np.load("found.npy")
    np.testing.assert_allclose(found, wanted, rtol=0, atol=0 if precision == "int8" else np.ptp(wanted) / 128)


def test_a_library_that_is_refused_the_tiles_says_so():
    np.save("image.npy", random(1, 3, 20, 20))
    hone("build", save_network(), "--precision", "bf16", "--target", "x86-64-v4+amx", "-o", "out")
    done = run_over_stand_in("out", STAND_IN_AMX="refuse")
    assert done.returncode == 1
    assert "does not let this process use AMX" in done.stderr


def test_a_library_with_other_code_takes_that_when_it_is_refused_the_tiles():
    inputs = {"image": random(1, 3, 20, 20)}
    np.save("image.npy", inputs["image"])
    flags = [save_network(), "--precision", "bf16", "--threads", 2, "--target", "x86-64-v4+bf16"]
    hone("build", *flags, "-o", "vectors")
    hone("build", *flags, "--target", "x86-64-v4+amx", "-o", "both")
    done = run_over_stand_in("both", STAND_IN_AMX="refuse")
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load("found.npy"), run_library(inputs, "vectors")[0])
