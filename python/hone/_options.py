"""The keywords that stand for hone's flags, and how each is spelt on a command line."""

import copy
import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

File = str | os.PathLike[str]


class LogOptions(TypedDict, total=False):
    db: File | None
    server: str | None
    ca: File | None
    token_file: File | None


class ModelOptions(LogOptions, total=False):
    dim: Mapping[str, int | tuple[int, int] | str] | None
    shape: Mapping[str, Sequence[int | str]] | None
    constant: Mapping[str, ArrayLike | File] | None
    state: Mapping[str, str] | None
    max_extent: int | None
    context: int | None
    last_position: bool
    cache_precision: str | None
    signature: str | None
    device: str | None
    target: str | None
    threads: int | None
    precision: str | None
    max_error: str | float | None
    no_winograd: bool


class Options(ModelOptions, total=False):
    time: str | float | None
    trials: int | None
    seed: int | None
    calibration: File | Mapping[str, ArrayLike] | None
    wait: str | float | None
    priority: int | None
    label: str | None
    max_regression: str | float | None


LOG_KEYWORDS = LogOptions.__optional_keys__
TUNING_KEYWORDS = Options.__optional_keys__ - ModelOptions.__optional_keys__
_FILE_KEYWORDS = ("db", "ca", "token_file", "calibration", "output")


def given(options: Mapping[str, Any], known: frozenset[str]) -> dict[str, Any]:
    """The options that are set. They are copied, and files named or read, before the caller changes any."""
    if unknown := set(options) - known:
        raise TypeError(f"unexpected keyword {min(unknown)!r}; the keywords are {', '.join(sorted(known))}")
    kept = {key: value for key, value in options.items() if value is not None and value is not False}
    for key in {"dim", "shape", "constant", "state"} & set(kept):
        if not isinstance(kept[key], Mapping):
            raise TypeError(f"{key} takes a dict by name, not {kept[key]!r}")
        kept[key] = copy.deepcopy(dict(kept[key]))
    for key in _FILE_KEYWORDS:
        if key in kept and not isinstance(kept[key], Mapping):
            kept[key] = Path(kept[key]).absolute()
    if "constant" in kept:
        kept["constant"] = {
            name: np.load(value) if isinstance(value, str | os.PathLike) else np.array(value)
            for name, value in kept["constant"].items()
        }
    return kept


def given_for_model(options: Mapping[str, Any], more: frozenset[str] = frozenset()) -> dict[str, Any]:
    kept = given(options, Options.__optional_keys__ | more)
    for key in ("device", "target"):
        if not isinstance(kept.get(key, ""), str):
            raise TypeError(f"{key} takes one name; `hone build` makes a library for several")
    return kept


def without(options: Mapping[str, Any], keywords: frozenset[str]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key not in keywords}


def spell_dim(value: Any) -> str:
    return "..".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


def _spell(key: str, value: Any, scratch: Path) -> Iterator[str]:
    if key == "dim":
        yield from (f"{name}={spell_dim(sizes)}" for name, sizes in value.items())
    elif key == "shape":
        yield from (
            f"{name}=[{''.join(f'{extent},' for extent in extents)}]" for name, extents in value.items()
        )
    elif key == "state":
        yield from (f"{name}={output}" for name, output in value.items())
    elif key == "constant":
        for number, (name, array) in enumerate(value.items()):
            if array.ndim > 0:
                np.save(scratch / f"constant{number}.npy", array)
            yield (
                f"{name}={scratch}/constant{number}.npy"
                if array.ndim > 0
                else f"{name}={str(array.item()).lower()}"
            )
    elif key == "calibration" and isinstance(value, Mapping):
        np.savez(scratch / "samples.npz", **value)
        yield str(scratch / "samples.npz")
    elif key in ("time", "wait") and not isinstance(value, str):
        yield f"{value:f}s"
    elif key in ("max_error", "max_regression") and not isinstance(value, str):
        yield f"{100 * value:.12g}%"
    else:
        yield from map(str, value if isinstance(value, list | tuple) else [value])


def to_flags(options: Mapping[str, Any], scratch: Path) -> list[str]:
    """Arrays are written to files in `scratch`."""
    flags = []
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        flags += [flag] if value is True else [f"{flag}={text}" for text in _spell(key, value, scratch)]
    return flags


def digest_of_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def fingerprint(*values: Any) -> str:
    """Equal for equal values. An array or a Path counts by its contents."""

    def contents(value: Any) -> Any:
        if isinstance(value, Path):
            return digest_of_file(value)
        if isinstance(value, Mapping):
            return dict(value)
        array = np.asarray(value)
        return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]

    return hashlib.sha256(json.dumps(values, sort_keys=True, default=contents).encode()).hexdigest()[:32]
