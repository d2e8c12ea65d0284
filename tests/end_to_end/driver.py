"""Running hone, and making the models to run it on."""

import contextlib
import json
import runpy
import sqlite3
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest

from bench.checkout import BIN, setting

HAS_HEXAGON = setting("HONE_LLVM") != "19"
needs_hexagon = pytest.mark.skipif(not HAS_HEXAGON, reason="Hexagon needs LLVM 22")
EMULATED_TARGETS = ["aarch64-linux", "cuda-sm80", pytest.param("hexagon-v66", marks=needs_hexagon)]
COUNTS_ARM64 = "-plugin" in subprocess.check_output(["qemu-aarch64", "--help"], text=True)
needs_arm64_counts = pytest.mark.skipif(not COUNTS_ARM64, reason="this qemu loads no plug-ins")
IS_SANITIZED = bool(setting("HONE_SANITIZERS"))
needs_memory_limits = pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer reserves terabytes in advance")


def hone(*arguments, status=0):
    """The command's JSON value, or with another status its error."""
    done = subprocess.run(
        [BIN / "hone", *map(str, arguments), "--json"], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stderr
    value = json.loads(done.stdout)
    return value if status == 0 else value["error"]


def refusal(*arguments):
    return hone(*arguments, status=2)


def output_of(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def sql(query, log="hone.db"):
    with contextlib.closing(sqlite3.connect(f"file:{log}?mode=ro", uri=True)) as connection:
        return connection.execute(query).fetchall()


def trial_count(log="hone.db"):
    try:
        return sql("SELECT count(*) FROM trial_log", log)[0][0]
    except sqlite3.OperationalError:
        return 0


def files_in(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)


def save_model(text, weights=None, *, path="model.onnx", opset=17, **options):
    """`text` is a graph in ONNX's own syntax, from its inputs on."""
    others = ', "com.microsoft": 1' if "com.microsoft" in text else ""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{others}]> g {text}')
    for name, value in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, path, **options)
    return path


def save_classifier(size=32, **options):
    """Has a task of every family."""
    return save_model(
        f"""(float[1, 3, {size}, {size}] image) => (float[1, 1000] scores) {{
            a = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(image, stem)
            b = BatchNormalization(a, scale, shift, shift, variance)
            c = Relu(b)
            d = Pad<mode = "reflect">(c, pads)
            e = Conv<group = 24>(d, depthwise, shift)
            f = Add(e, c)
            g = GlobalAveragePool(f)
            h = Flatten(g)
            logits = Gemm<transB = 1>(h, dense)
            scores = Softmax(logits)
        }}""",
        {
            "stem": random(24, 3, 3, 3),
            "scale": random(24),
            "shift": random(24, seed=1),
            "variance": random(24, seed=2) + 2,
            "pads": [0, 0, 1, 1, 0, 0, 1, 1],
            "depthwise": random(24, 1, 3, 3),
            "dense": random(1000, 24),
        },
        **options,
    )


def expected_outputs(inputs, model="model.onnx"):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(model, options).run(None, inputs)


def input_flags(inputs):
    for number, value in enumerate(inputs.values()):
        np.save(f"input_{number}.npy", value)
    return [f"--input={name}=input_{number}.npy" for number, name in enumerate(inputs)]


def run_library(inputs, folder="out", flags=()):
    flags = [*flags, *input_flags(inputs)]
    count = len(hone("run", folder, *flags, "--output-dir", "results"))
    return [np.load(f"results/output_{number}.npy") for number in range(count)]


def assert_close(outputs, expected):
    for found, wanted in zip(outputs, expected, strict=True):
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-4 * largest)
        else:
            np.testing.assert_array_equal(found, wanted)


def build_and_load(model, *flags, folder="out"):
    """The library's Python module."""
    hone("build", model, *flags, "-o", folder)
    return runpy.run_path(f"{folder}/model.py")


def assert_right_on_each(model, feeds, *flags):
    """One session takes them all in turn, and the interpreter takes the first."""
    with build_and_load(model, *flags)["Session"]() as session:
        for feed in feeds:
            assert_close(session.run(feed), expected_outputs(feed, model))
    hone("check", "out", model, *input_flags(feeds[0]))


def assert_right(inputs, folder="out", model="model.onnx", flags=()):
    assert_close(run_library(inputs, folder, flags), expected_outputs(inputs, model))
