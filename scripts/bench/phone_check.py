"""Tunes small models on a phone's big cores, its little ones and its DSP, and writes one file that says what
worked and how fast. The exit status is 1 if anything failed."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.checkout import BIN
from bench.errors import BenchError, UsageError, exit_with, progress
from bench.gpu_models import Model, random
from bench.local_server import LocalServer, local_server

# Every DSP that takes unsigned code runs v66's.
UNITS = {"big": ["--cores", "big"], "little": ["--cores", "little"], "dsp": ["--target", "hexagon-v66"]}
PROPERTIES = ("ro.product.model", "ro.soc.model", "ro.board.platform", "ro.build.version.release")


def _models(unit: str, small: bool) -> list[Model]:
    channels, side = (8, 6) if small else (64, 56)
    image = f"[1, {channels}, {side}, {side}]"
    taps = np.random.default_rng(0).integers(-127, 127, (channels, channels, 3, 3), np.int8)
    integers = Model(
        "int8_conv",
        f"(uint8{image} x) => (int32{image} y) {{ y = ConvInteger<pads = [1, 1, 1, 1]>(x, w) }}",
        {"w": taps},
    )
    padded = f"[1, {channels}, {side + 2}, {side + 2}]"
    pad = Model("pad", f"(uint8{image} x) => (uint8{padded} y) {{ y = Pad(x, w) }}", {"w": [0, 0, 1, 1] * 2})
    width = 6 * channels
    rows = f"float[{2 * side}, {width}]"
    floats = Model(
        "float_matmul", f"({rows} x) => ({rows} y) {{ y = MatMul(x, w) }}", {"w": random(width, width)}
    )
    return [integers, pad if unit == "dsp" else floats]


def _adb(*arguments: str) -> str:
    return subprocess.run(["adb", *arguments], capture_output=True, text=True).stdout.strip()


def _only_phone() -> str:
    serials = [line.split()[0] for line in _adb("devices").splitlines()[1:]]
    if len(serials) != 1:
        raise UsageError(f"`adb devices` lists {len(serials)} phones; attach one, or name it with --adb")
    return serials[0]


def _tune(server: LocalServer, key: str, model: Model, folder: Path, trials: int) -> dict[str, Any]:
    onnx.save(model.proto(), folder / f"{model.name}.onnx")
    job = server.ask("tune", f"{model.name}.onnx", "--device", key, "--trials", trials)
    question = f"SELECT schedule, status, detail, cost FROM trial_log WHERE job = '{job['job']}'"
    costs = {name: job[name] for name in ("default_cost", "tuned_cost", "unit")}
    return {"name": model.name, **costs, "trials": server.ask("db", "sql", question)}


def _check_unit(server: LocalServer, unit: str, args: argparse.Namespace, folder: Path) -> dict[str, Any]:
    report: dict[str, Any] = {"unit": unit, "models": []}
    try:
        device = report["device"] = server.add_agent(unit, "--adb", args.adb, *UNITS[unit])
        for model in _models(unit, args.small):
            result = _tune(server, device["key"], model, folder, args.trials)
            report["models"].append(result)
            progress(
                f"{unit}, {model.name}: default {result['default_cost'] / 1e3:.1f} us, "
                f"tuned {result['tuned_cost'] / 1e3:.1f} us"
            )
            if failed := [trial for trial in result["trials"] if trial["status"] != "ok"]:
                report["error"] = f"{len(failed)} trials of {model.name} failed: {failed[0]['detail']}"
    except BenchError as error:
        report["error"] = str(error)
    if "error" in report:
        progress(f"FAILED {unit}: {report['error']}")
    return report


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/phone-check", description=__doc__)
    parser.add_argument("--adb", metavar="SERIAL", help="default: the only phone attached")
    parser.add_argument("--trials", type=int, default=60, metavar="N", help="for each model (default: 60)")
    parser.add_argument("--small", action="store_true", help="tiny shapes, which only test the check itself")
    parser.add_argument(
        "-o", dest="file", type=Path, default=Path("phone-check.json"), help="default: phone-check.json"
    )
    args = parser.parse_args()
    args.adb = args.adb or _only_phone()
    shell = ["-s", args.adb, "shell", "-T", "-e", "none"]
    report: dict[str, Any] = {
        "phone": {name: _adb(*shell, f"getprop {name}") for name in PROPERTIES},
        "units": [],
    }
    with tempfile.TemporaryDirectory() as scratch, local_server(BIN / "hone", Path(scratch)) as server:
        for unit in UNITS:
            report["units"].append(_check_unit(server, unit, args, Path(scratch)))
            args.file.write_text(json.dumps(report, indent=1) + "\n")
    failed = sum("error" in unit for unit in report["units"])
    print(f"{failed} of {len(UNITS)} failed. {args.file} has the results.")
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(main)
