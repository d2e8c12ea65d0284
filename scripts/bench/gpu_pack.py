"""Packs a folder that needs only NVIDIA's driver and Python. On the GPU's machine, `python3 FOLDER` checks
and times what is in it, tunes MiniLM and ResNet-50, and writes results that `hone db import` takes."""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort

from bench import catalog, gpu_models
from bench.checkout import BIN, BUILD, ROOT, llvm_tool
from bench.errors import BenchError, UsageError, exit_with, progress
from bench.gpu_tuning_pack import pack_hone, pack_model
from bench.make_models import ensure_model

MOST_BYTES = 60_000_000
# The driver loads these, and they must be from the same C library as the runner's.
FOR_THE_DRIVER = ("libdl.so.2", "libpthread.so.0", "librt.so.1")


def _output_of(*command: object, folder: str | None = None) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise (UsageError if done.returncode == 2 else BenchError)(done.stderr.strip())
    return done.stdout


def _pack_runner(folder: Path) -> None:
    folder.mkdir()
    _output_of(llvm_tool("llvm-strip"), BIN / "hone-runner", "-o", folder / "hone-runner")
    needed = [Path(path) for path in re.findall(r"(/\S+) \(0x", _output_of("ldd", BIN / "hone-runner"))]
    system = next(path.parent for path in needed if path.name == "libc.so.6")
    for path in [*needed, *(system / name for name in FOR_THE_DRIVER)]:
        shutil.copy(path, folder)


def _pack_task(model: gpu_models.Model, args: argparse.Namespace, archive: Path) -> dict[str, Any]:
    progress(f"compiling {model.name}")
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as objects,
    ):
        source = Path(scratch) / "model.onnx"
        onnx.save(model.proto(), source)
        text = _output_of(BIN / "pack-trials", source, args.target, model.precision, args.candidates, scratch)
        source.unlink()
        for path in Path(scratch).iterdir():
            objects.write(path, path.name)
    return {
        "name": model.name,
        "precision": model.precision,
        "peer": model.peer,
        "file": archive.name,
        **json.loads(text),
    }


def _pack_network(model: gpu_models.Model, target: str, folder: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / f"{model.name}.onnx"
        onnx.save(model.proto(), source)
        flags = ["--target", target, "--precision", model.precision]
        _output_of(BIN / "hone", "build", source, *flags, "-o", "out", folder=scratch)
        shutil.copy(Path(scratch) / f"out/lib{model.name}.so", folder)
        session = ort.InferenceSession(source)
        shape = session.get_inputs()[0].shape
        given = gpu_models.random(1, *shape)[0]
        given /= given.std()
        (folder / f"{model.name}.input").write_bytes(given.tobytes())
        (folder / f"{model.name}.expected").write_bytes(session.run(None, {"x": given})[0].tobytes())
    return {"name": model.name, "tolerance": 1e-4 if model.precision == "fp32" else 5e-3}


def _pack_tuned(small: bool, folder: Path) -> list[dict[str, Any]]:
    if small:
        return [pack_model("tiny", gpu_models.networks(small)[0].proto(), {}, folder)]
    return [
        pack_model(model.name, onnx.load(ensure_model(model, ROOT / "models")), model.dims, folder)
        for model in catalog.select(["minilm", "resnet50"])
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    parser.add_argument(
        "--target", default="cuda-sm80", help="the GPU's, or an older one (default: cuda-sm80)"
    )
    parser.add_argument("--candidates", type=int, default=24, metavar="N", help="for each task (default: 24)")
    parser.add_argument("--small", action="store_true", help="tiny shapes, which only test the check itself")
    parser.add_argument(
        "-o", dest="folder", type=Path, default=BUILD / "gpu-check", help="default: build/gpu-check"
    )
    args = parser.parse_args()
    if not args.target.startswith("cuda-") or args.candidates < 1:
        raise UsageError("--target takes a GPU, such as cuda-sm90, and --candidates at least 1")
    folder: Path = args.folder
    if folder.exists() and any(folder.iterdir()) and not (folder / "data/contents.json").exists():
        raise UsageError(f"{folder} holds other files; choose another -o")
    for part in ("data", "runner"):
        shutil.rmtree(folder / part, ignore_errors=True)
    shutil.copytree(
        ROOT / "scripts/gpu_box",
        folder / "gpu_box",
        ignore=shutil.ignore_patterns("__pycache__"),
        dirs_exist_ok=True,
    )
    (folder / "__main__.py").write_text("from gpu_box.check import main\n\nraise SystemExit(main())\n")
    data = folder / "data"
    data.mkdir()
    (data / "contents.json").touch()

    _pack_runner(folder / "runner")
    pack_hone(data, compresses=not args.small)
    tuned = _pack_tuned(args.small, data)
    networks = [_pack_network(model, args.target, data) for model in gpu_models.networks(args.small)]
    models = gpu_models.tasks(args.small, args.target != "cuda-sm75")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        tasks = list(
            pool.map(lambda n: _pack_task(models[n], args, data / f"task_{n}.zip"), range(len(models)))
        )
    (data / "contents.json").write_text(
        json.dumps({"target": args.target, "tasks": tasks, "networks": networks, "tuned": tuned})
    )

    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    if size > MOST_BYTES and not args.small:
        raise UsageError(f"the folder takes {size / 1e6:.0f} MB; ask for fewer --candidates")
    print(f"Copy {folder} ({size / 1e6:.0f} MB) to the GPU's machine, and run: python3 {folder.name}")
    return 0


if __name__ == "__main__":
    exit_with(main)
