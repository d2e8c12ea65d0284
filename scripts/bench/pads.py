"""A uint8 pad by one cell on each side of H and W, in six shapes."""

import contextlib
import ctypes
import json
import math
import sqlite3
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from bench.engines import HoneLibrary
from bench.errors import BenchError
from bench.report import table
from bench.tensors import aligned
from bench.timing import speedup, time_in_turns
from bench.workbench import Bench

VECTOR = 128
SHAPES = [
    ("NHWC", (1, 112, 112, 32)),
    ("NHWC", (1, 56, 56, 128)),
    ("NCHW", (1, 128, 56, 56)),
    ("NCHW", (1, 32, 126, 126)),
    ("NCHW", (1, 32, 128, 128)),
    ("NCHWc", (1, 4, 56, 56, 32)),
]


def _save(path: Path, shape: tuple[int, ...], pads: list[int]) -> None:
    padded = [extent + 2 * pad for extent, pad in zip(shape, pads, strict=True)]
    graph = f"g (uint8{list(shape)} x) => (uint8{padded} y) {{ y = Pad(x, pads) }}"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {graph}')
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(pads * 2), "pads"))
    onnx.save(model, path)


def _packets(bench: Bench, model: Path, changes: dict[str, object]) -> float:
    """Of the tuned plan with these knobs changed. `hone bench` runs it between guard pages."""
    with contextlib.closing(sqlite3.connect(model.with_suffix(".db"))) as log, log:
        for job, schedule in log.execute("SELECT job, schedule FROM plan_kernels").fetchall():
            changed = json.dumps(json.loads(schedule) | changes, separators=(",", ":"))
            log.execute("UPDATE plan_kernels SET schedule = ? WHERE job = ?", [changed, job])
    bench.hone(
        "build",
        model,
        "--target",
        "hexagon-v66",
        "--db",
        model.with_suffix(".db"),
        "--strict",
        "-o",
        "pad",
        "--name",
        "pad",
    )
    return float(bench.hone("bench", "pad", "--emulate")["median"])


def _against_memcpy(bench: Bench, model: Path, shape: tuple[int, ...], pads: list[int]) -> float:
    data = aligned(shape, "uint8")
    data[...] = np.random.default_rng(0).integers(0, 256, shape)
    ours = HoneLibrary(bench.library(model, {}), {"x": data}, 1)
    ours.run()
    if not np.array_equal(ours.outputs[0], np.pad(data, [(pad, pad) for pad in pads])):
        raise BenchError(f"{model} is wrong")
    copy = aligned(shape, "uint8")
    memcpy = partial(ctypes.memmove, copy.ctypes.data, data.ctypes.data, data.size)
    seconds = time_in_turns({"hone": ours.run, "memcpy": memcpy}, bench.args.rounds)
    return speedup(seconds["memcpy"], seconds["hone"]).median


def count_pads(bench: Bench) -> None:
    rows = []
    for layout, shape in SHAPES:
        name = "x".join(map(str, shape))
        model = bench.work.absolute() / f"pad-{name}.onnx"
        pads = [int(letter in "HW") for letter in layout]
        _save(model, shape, pads)
        model.with_suffix(".db").unlink(missing_ok=True)
        bench.hone(
            "tune",
            model,
            "--target",
            "hexagon-v66",
            "--db",
            model.with_suffix(".db"),
            "--time",
            bench.args.time,
        )
        tuned = _packets(bench, model, {})

        # Each rival gets its best unrolling.
        fused = {"copy": "elements", "fused_axes": len(shape) - 1, "access": "aligned", "prefetch_data": 0}
        generic, scalar = (
            min(
                _packets(bench, model, fused | {"vector_width": width, "unroll": unroll})
                for unroll in (1, 2, 4, 8)
            )
            for width in (VECTOR, 1)
        )
        padded = [extent + 2 * pad for extent, pad in zip(shape, pads, strict=True)]
        rule = generic if padded[-1] % VECTOR == 0 else scalar
        counts = [f"{count:,.0f}" for count in (generic, rule, tuned)]
        ratios = [
            generic / tuned,
            tuned * VECTOR / math.prod(padded),
            _against_memcpy(bench, model, shape, pads),
        ]
        rows.append([f"{layout} {name}", *counts, *(f"{ratio:.2f}" for ratio in ratios)])
    heads = [
        "Pad",
        "Generic",
        "TVM's rule",
        "Tuned",
        "Generic / tuned",
        "For 128 bytes",
        "Here, times memcpy",
    ]
    print("\n".join(table(heads, rows)))
