"""What scripts/gpu-check packs for tuning: hone itself, and models without their weights."""

import hashlib
import lzma
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.checkout import BIN, llvm_tool
from bench.errors import progress
from bench.reference import compute_reference
from gpu_box.weights import write_weights

CACHE = Path.home() / ".cache/hone/gpu-check"
PROGRAMS = ("hone", "hone-agent", "hone-runner")
# The driver and everything else there must share one C library, so it is that machine's.
OF_THE_SYSTEM = re.compile(r"(ld-linux|lib(c|m|dl|rt|pthread|resolv)\.so)")
LEAST_MADE_UP = 64  # Elements. Smaller tensors may be parameters, and travel as they are.
TOLERANCE = 2e-2


def _archive(files: Mapping[str, Path], archive: Path, compresses: bool) -> None:
    filters: list[dict[str, int]] = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 8}]
    with (
        lzma.open(archive, "wb", filters=filters) if compresses else archive.open("wb") as stream,
        tarfile.open(fileobj=stream, mode="w", dereference=True) as tar,
    ):
        for name, path in sorted(files.items()):
            tar.add(path, name)


def _shrink(file: Path, small: Path) -> None:
    """ICU's 30 MB of tables come with LLVM's XML reader, which hone never calls, so they travel empty."""
    if version := re.fullmatch(r"libicudata\.so\.(\d+)", small.name):
        command = [llvm_tool("clang"), "-shared", "-nostdlib", "-fuse-ld=lld", "-xc", "-", "-o", str(small)]
        subprocess.run(command, input=f"const char icudt{version[1]}_dat[64];", text=True, check=True)
    else:
        subprocess.run([llvm_tool("llvm-strip"), file, "-o", small], check=True)


def pack_hone(folder: Path, compresses: bool) -> None:
    listing = subprocess.check_output(["ldd", *(BIN / name for name in PROGRAMS)], text=True)
    needed = re.findall(r"(\S+) => (/.+) \(0x", listing)
    libraries = {name: Path(path) for name, path in needed if not OF_THE_SYSTEM.match(name)}
    suffix = ".tar.xz" if compresses else ".tar"
    with tempfile.TemporaryDirectory() as scratch:

        def stripped(files: Mapping[str, Path]) -> dict[str, Path]:
            for name, path in files.items():
                _shrink(path, Path(scratch, name))
            return {name: Path(scratch, name) for name in files}

        _archive(
            stripped({name: BIN / name for name in PROGRAMS}), folder / f"hone-programs{suffix}", compresses
        )
        if not compresses:
            _archive(libraries, folder / f"hone-libraries{suffix}", compresses)
            return
        key = hashlib.sha256(b"".join(path.read_bytes() for _, path in sorted(libraries.items())))
        cached = CACHE / f"{key.hexdigest()[:16]}{suffix}"
        if not cached.exists():
            progress("compressing LLVM and the other libraries, which takes minutes the first time")
            shutil.rmtree(CACHE, ignore_errors=True)
            CACHE.mkdir(parents=True)
            _archive(stripped(libraries), CACHE / "partial", compresses)
            (CACHE / "partial").rename(cached)
    shutil.copy(cached, folder / f"hone-libraries{suffix}")


def pack_model(name: str, model: onnx.ModelProto, dims: Mapping[str, int], folder: Path) -> dict[str, Any]:
    """Each large tensor gives way to one of the same mean and spread, which the other machine makes up."""
    tensors: list[tuple[int, float, float]] = []
    for tensor in model.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype != np.float32 or values.size < LEAST_MADE_UP:
            continue
        place = {
            "location": f"{name}.weights",
            "offset": 4 * sum(it[0] for it in tensors),
            "length": values.nbytes,
        }
        tensor.CopyFrom(onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type))
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        # Trained filters cancel much of their input, and random ones of the same spread would overflow.
        spread = min(values.std(), (len(values) / values.size) ** 0.5) if values.ndim == 4 else values.std()
        tensors.append((values.size, float(values.mean()) if values.ndim == 1 else 0.0, float(spread)))
    (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    write_weights(tensors, folder / f"{name}.weights")
    reference = compute_reference(folder / f"{name}.onnx", dims)
    (folder / f"{name}.weights").unlink()
    for number, given in enumerate(reference.inputs.values()):
        (folder / f"{name}.input{number}").write_bytes(given.tobytes())
    (folder / f"{name}.expected").write_bytes(reference.outputs[0].tobytes())
    flags = [f"--dim={dim}={extent}" for dim, extent in dims.items()]
    return {"name": name, "weights": tensors, "flags": flags, "tolerance": TOLERANCE}
