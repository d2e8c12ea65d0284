"""One library for several processors."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import BIN, llvm_tool
from driver import (
    assert_close,
    assert_right,
    build_and_load,
    expected_outputs,
    files_in,
    hone,
    output_of,
    random,
    refusal,
    run_library,
    save_classifier,
    save_model,
)

BOTH = ("--target", "x86-64-v3", "--target", "x86-64-v4")
FEED = {"x": random(1, 32, 12, 12)}

# Two sessions come and go, so the weights are packed, shared, freed and packed again.
PROGRAM = r"""
#include <stdio.h>
#include "model.h"
static float x[32 * 12 * 12], y[600];
int main(void) {
  const void *inputs[] = {x};
  void *outputs[] = {y};
  model_session *first, *second;
  int status = model_create(1, &first);
  int64_t shape[2];
  if (model_output_shape(0, NULL, shape) != status) return 4;
  if (status) return fputs(model_error(status), stderr), 1;
  model_destroy(first);
  if (fread(x, sizeof x, 1, stdin) != 1 || model_create(2, &first) || model_create(1, &second)) return 2;
  model_destroy(first);
  if (model_run(second, inputs, outputs, NULL)) return 3;
  model_destroy(second);
  fwrite(y, sizeof y, 1, stdout);
  fputs(model_manifest(), stdout);
}
"""


def save_network():
    return save_model(
        """(float[1, 32, 12, 12] x) => (float[1, 600] y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, window, bias)  b = Relu(a)  c = Conv(b, points)
            d = GlobalAveragePool(c)  e = Flatten(d)  y = Gemm<transB = 1>(e, dense)
        }""",
        {
            "window": random(96, 32, 3, 3),
            "bias": random(96),
            "points": random(960, 96, 1, 1),
            "dense": random(600, 960),
        },
    )


def run_as(*emulator):
    done = subprocess.run(
        [*emulator, "./program"], input=FEED["x"].tobytes(), capture_output=True, check=True
    )
    assert_close([np.frombuffer(done.stdout[:2400], np.float32)[None]], expected_outputs(FEED))
    return json.loads(done.stdout[2400:])["target"]


def test_an_x86_library_takes_the_best_code_that_runs_and_stores_its_weights_once():
    hone("build", save_network(), *BOTH, "-o", "out")
    manifest = json.loads(Path("out/model.json").read_text())
    assert (manifest["target"], manifest["targets"]) == ("x86-64-v3", ["x86-64-v4", "x86-64-v3"])
    Path("program.c").write_text(PROGRAM)
    output_of(llvm_tool("clang"), "program.c", "-Iout", "out/libmodel.a", "-o", "program")
    best = "x86-64-v4" if "avx512vl" in Path("/proc/cpuinfo").read_text() else "x86-64-v3"
    assert (run_as(), run_as("qemu-x86_64", "-cpu", "Haswell")) == (best, "x86-64-v3")
    older = subprocess.run(["qemu-x86_64", "-cpu", "Nehalem", "program"], capture_output=True, text=True)
    assert (older.returncode, "lacks instructions" in older.stderr) == (1, True)

    hone("build", "model.onnx", "--target", best, "-o", "alone")
    np.testing.assert_array_equal(run_library(FEED)[0], run_library(FEED, "alone")[0])
    assert Path("out/libmodel.so").stat().st_size < 1.1 * Path("alone/libmodel.so").stat().st_size
    hone("check", "out", "model.onnx")
    assert hone("bench", "out", "--profile", "--time", "10ms")["kernels"]
    hone("build", "model.onnx", *BOTH[2:], *BOTH[:2], "-o", "reversed")
    assert files_in("reversed") == files_in("out")


def kernels_in(folder):
    """Each kernel's instructions, without addresses or padding."""
    flags = ["-d", "--no-show-raw-insn", "--no-leading-addr"]
    listing = output_of(llvm_tool("llvm-objdump"), *flags, f"{folder}/libmodel.so")
    listing = re.sub(r"#.*|-?0x\w+(?=\(%rip\)| <)|^.*(int3|nop).*\n", "", listing, flags=re.MULTILINE)
    return dict(re.findall(r"^<([a-z_]+_[0-9a-f]{16}_\w+)>:\n((?:.+\n)*)", listing, re.MULTILINE))


def test_the_avx512_kernels_are_those_of_a_library_for_avx512_alone():
    hone("build", save_network(), *BOTH, "-o", "out")
    hone("build", "model.onnx", *BOTH[2:], "-o", "alone")
    alone = kernels_in("alone")
    assert "zmm" in "".join(alone.values())
    assert alone.items() <= kernels_in("out").items()


def test_an_arm64_library_does_so_too():
    targets = ("aarch64-linux+dotprod", "aarch64-linux", "aarch64-linux+dotprod+i8mm")
    hone("build", save_network(), *(f"--target={target}" for target in targets), "-o", "out")
    assert_right(FEED, flags=["--emulate"])
    Path("program.c").write_text(PROGRAM)
    root = "/usr/aarch64-linux-gnu"
    flags = ["--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", f"-I{root}/include", f"-L{root}/lib"]
    output_of(
        llvm_tool("clang"),
        *flags,
        f"{root}/lib/Scrt1.o",
        "program.c",
        "-Iout",
        "out/libmodel.a",
        "-lc",
        "-oprogram",
    )
    chosen = [run_as("qemu-aarch64", "-L", root, "-cpu", cpu) for cpu in ("neoverse-n1", "cortex-a53", "max")]
    assert chosen == [json.loads(Path("out/model.json").read_text())["targets"][k] for k in (1, 2, 0)]


def test_dynamic_sizes_and_integer_weights_are_right():
    model = save_model(
        """(float[n, 96] x) => (float[n, 96] y) {
            q, scale, zero = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, codes, zero)
            wide = Cast<to = 1>(sums)  a = Mul(wide, scale)  b = MatMul(a, w)  y = MatMul(b, w)
        }""",
        {"codes": (random(96, 96) * 60).astype(np.int8), "w": random(96, 96)},
    )
    session = build_and_load(model, "--dim", "n=1..64", *BOTH, "--target", "x86-64-v4+vnni")["Session"]()
    for rows in (1, 7, 64):
        assert_close(session.run(random(rows, 96)), expected_outputs({"x": random(rows, 96)}))


def test_each_device_brings_its_own_plan_from_a_server_or_its_log(farm):
    farm.add_agent("here", "--key", "here", "--target", "x86-64-v3")
    hone("tune", save_classifier(), "--trials", 20, *farm.flags)
    records = [
        json.loads(line) for line in output_of(BIN / "hone", "db", "export", "--db=farm.db").splitlines()
    ]
    newer = next(record for record in records if record.get("key") == "here") | {
        "key": "newer",
        "target": "x86-64-v4",
    }
    Path("newer.jsonl").write_text("".join(json.dumps(record) + "\n" for record in (records[0], newer)))
    hone("db", "import", "newer.jsonl", "--db=farm.db")
    keys = ("--device", "newer", "--device", "here")
    alone = [hone("build", "model.onnx", "--device", key, *farm.flags, "-o", key) for key in keys[1::2]]
    together = hone("build", "model.onnx", *keys, *farm.flags, "-o", "out")
    assert alone[1]["tuned"] > 0
    for count in ("tuned", "transferred", "default"):
        assert together[count] == alone[0][count] + alone[1][count]
    kernels = [json.loads(Path(folder, "model.json").read_text())["kernels"] for folder in ("here", "out")]
    assert kernels[0] == kernels[1]
    assert_right({"image": random(1, 3, 32, 32)})
    hone("build", "model.onnx", *keys, "--db", "farm.db", "-o", "local")
    assert files_in("local") == files_in("out")
    hone("build", "model.onnx", *keys, "--db", "farm.db", "--strict", "-o", "local", status=1)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("build --target x86-64-v3 --target aarch64-linux", "architectures or systems differ"),
        ("build --target aarch64-android --target aarch64-linux+dotprod", "architectures or systems differ"),
        ("build --target x86-64-v3 --target x86-64-v3", "those are the same"),
        ("build --target cuda-sm80 --target cuda-sm90", "only among processors"),
        ("build --target x86-64-v3 --target x86-64-v4 --job a", "--job names the plan for one device"),
        ("build --device a --device b --target x86-64-v3", "leave out --target"),
        ("tune --target x86-64-v3 --target x86-64-v4", "only `hone build` takes several --target"),
    ],
)
def test_what_cannot_share_a_library_is_refused(flags, cause):
    command, *rest = flags.split()
    assert cause in refusal(command, save_classifier(), *rest, "-o", "out")
    assert not Path("out").exists()
