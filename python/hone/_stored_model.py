"""The cache's own copy of a model. A session may compile when the original has long gone."""

import contextlib
import hashlib
import json
import shutil
import time
from pathlib import Path
from typing import Any

from hone import _command
from hone._cache import Cache, Pin
from hone._options import fingerprint

# A file may change again within the tick of its clock, and keep its times. Some clocks are this slow.
_NANOSECONDS_TO_SETTLE = 2_000_000_000


def _stamp(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _program_stamp() -> list[int]:
    """Changes when hone is installed anew."""
    return _stamp(_command.PROGRAM)[1:3]


class StoredModel:
    """`folder` has the file `name` and its external weights. `description` is the JSON of `hone inspect`."""

    def __init__(self, pin: Pin) -> None:
        self.pin = pin
        self.folder = pin.path / "model"
        self.description: dict[str, Any] = json.loads((pin.path / "description.json").read_bytes())
        self.name: str = self.description["file"]


def _copy(
    cache: Cache, key: str, file: Path, description: dict[str, Any], stamps: dict[str, list[int]]
) -> Pin:
    with cache.staging() as staged:
        for name in stamps:
            (staged / "model" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.parent / name, staged / "model" / name)
        _require_unchanged(file, stamps)
        (staged / "description.json").write_text(json.dumps(description | {"file": file.name}))
        return cache.add(staged, key)


def _require_unchanged(file: Path, stamps: dict[str, list[int]]) -> None:
    if any(_stamp(file.parent / name) != stamp for name, stamp in stamps.items()):
        raise RuntimeError(f"{file} changed while it was being read")


def _record_of(cache: Cache, identity: Any, signature: str | None) -> Path:
    return cache.path / "files" / fingerprint(identity, signature, _program_stamp())


def _read(record: Path) -> dict[str, Any] | None:
    try:
        found: dict[str, Any] = json.loads(record.read_bytes())
    except FileNotFoundError:
        return None
    return found


def _remember(cache: Cache, record: Path, contents: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):  # Without the record, the next session only starts more slowly.
        cache.write(record, json.dumps(contents))


def store_file(cache: Cache, file: Path, signature: str | None, is_temporary: bool = False) -> StoredModel:
    record = _record_of(cache, str(file), signature)
    if known := _read(record):
        with contextlib.suppress(FileNotFoundError, RuntimeError):
            _require_unchanged(file, known["stamps"])
            if pin := cache.find(known["key"]):
                return StoredModel(pin)

    started = time.time_ns()
    stamps = {file.name: _stamp(file)}
    description = _command.run(["inspect"], {"signature": signature} if signature else {}, str(file))
    stamps |= {name: _stamp(file.parent / name) for name in description["external_files"]}
    key = fingerprint({name: file.parent / name for name in stamps}, signature, _program_stamp())
    _require_unchanged(file, stamps)
    pin = cache.find(key) or _copy(cache, key, file, description, stamps)
    if not is_temporary and all(stamp[-1] < started - _NANOSECONDS_TO_SETTLE for stamp in stamps.values()):
        _remember(cache, record, {"key": key, "stamps": stamps})
    return StoredModel(pin)


def store_bytes(cache: Cache, model: bytes, signature: str | None) -> StoredModel:
    record = _record_of(cache, [hashlib.sha256(model).hexdigest()], signature)
    if (known := _read(record)) and (pin := cache.find(known["key"])):
        return StoredModel(pin)
    with cache.staging() as folder:
        (folder / "model.onnx").write_bytes(model)
        stored = store_file(cache, folder / "model.onnx", signature, is_temporary=True)
    _remember(cache, record, {"key": stored.pin.path.name})
    return stored
