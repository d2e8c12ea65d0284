"""Finds in the cache, or builds, the libraries of one model for one machine and one set of options."""

import contextlib
import dataclasses
import json
import logging
import os
import threading
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hone import _command
from hone._cache import Cache
from hone._engine import Engine
from hone._library import EXTENT_TOO_LARGE, Array, Buffers, StatusError, renew_after_fork
from hone._options import LOG_KEYWORDS, TUNING_KEYWORDS, fingerprint, without
from hone._ports import as_array
from hone._sizes import InputSizes, Shapes, range_for
from hone._stored_model import StoredModel

_NAME = "model"
_LARGEST_EXTENT = 1 << 24
_MOST_REMEMBERED_SHAPES = 4096

logger = logging.getLogger("hone")


@dataclasses.dataclass
class _Entry:
    """A library's folder in the cache."""

    folder: Path
    met: list[Shapes]  # What it was compiled for.
    max_extent: int  # That was chosen for it, or 0.
    is_tuned: bool
    engine: Engine | None = None


def _machine() -> list[Any]:
    with Path("/proc/cpuinfo").open() as lines:
        first = list(iter(lambda: lines.readline().strip(), ""))
    kinds = ("model name", "flags", "CPU part", "Features")
    return [[line for line in first if line.startswith(kinds)], len(os.sched_getaffinity(0))]


class Libraries:
    def __init__(self, cache: Cache, model: StoredModel, options: Mapping[str, Any]) -> None:
        self.compilations = 0
        self._cache, self._model, self._options = cache, model, options
        self._inputs = [
            port for port in model.description["inputs"] if port["name"] not in options.get("constant", {})
        ]
        self._sizes = InputSizes(self._inputs, options)
        self._tunes = bool(TUNING_KEYWORDS & set(options))
        self._last_job = model.pin.path / "last_job"
        self._entries: dict[str, _Entry] = {}
        self._engines: dict[Shapes, Engine] = {}
        self._seed: int | None = None
        self._renew()
        renew_after_fork(self)
        if LOG_KEYWORDS & set(options):
            # That log may have better schedules by the next session, so these libraries are not kept.
            self._folder = cache.make_temporary()
        else:
            job = self._last_job.read_text() if not self._tunes and self._last_job.exists() else ""
            self._folder = cache.find_or_make(fingerprint(model.pin.path.name, _machine(), options, job))

    def only_engine(self) -> Engine | None:
        """The library that serves every call, if the options leave nothing to learn from the calls."""
        if self._model.description["unsupported"]:
            self._suggest(self._options)  # It fails, with the nodes' names.
        keeps_state = any(key in self._options for key in ("state", "context", "max_error"))
        if not keeps_state and not self._sizes.are_bound():
            return None
        engine = self._engine_for(None, may_bound_extents=not keeps_state)
        return None if self._max_extent() else engine

    def run(self, inputs: list[Any], out: Buffers | None) -> list[Array]:
        try:
            engine = self._engines[tuple([value.shape for value in inputs])]
        except (AttributeError, KeyError):
            engine = self._choose(inputs)
        try:
            return engine.run(inputs, out)
        except StatusError as error:
            bound = engine.manifest["options"].get("max_extent", _LARGEST_EXTENT)
            if error.status != EXTENT_TOO_LARGE or "max_extent" in self._options or bound >= _LARGEST_EXTENT:
                raise
        self._choose(inputs, least_extent=4 * bound)
        return self.run(inputs, out)

    def seed(self, seed: int) -> None:
        self._seed = seed
        for engine in self._loaded():
            engine.seed(seed)

    def rewind(self, positions: int) -> None:
        for engine in self._loaded():
            engine.rewind(positions)

    def positions(self) -> int:
        return 0

    def _loaded(self) -> list[Engine]:
        return [entry.engine for entry in list(self._entries.values()) if entry.engine]

    def _renew(self) -> None:
        self._lock = threading.Lock()

    def _choose(self, inputs: list[Any], least_extent: int = 0) -> Engine:
        inputs[:] = [as_array(port, value) for port, value in zip(self._inputs, inputs, strict=True)]
        shapes = tuple(array.shape for array in inputs)
        self._sizes.check(shapes)
        engine = self._engine_for(shapes, least_extent)
        if len(self._engines) >= _MOST_REMEMBERED_SHAPES:
            self._engines.clear()
        self._engines[shapes] = engine
        return engine

    def _engine_for(
        self, shapes: Shapes | None, least_extent: int = 0, may_bound_extents: bool = True
    ) -> Engine:
        if engine := self._find(shapes, least_extent, among_loaded=True):
            return engine
        with self._lock:
            self._read_entries()
            if engine := self._find(shapes, least_extent):
                return engine
            with self._folder.exclusively():
                self._read_entries()
                engine = self._find(shapes, least_extent)
                engine = engine or self._compile(
                    shapes, max(least_extent, self._max_extent()), may_bound_extents
                )
            self._cache.tidy()
            return engine

    def _max_extent(self) -> int:
        return max((entry.max_extent for entry in list(self._entries.values())), default=0)

    def _read_entries(self) -> None:
        entries = {}
        for folder in self._folder.path.iterdir():
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                found = json.loads((folder / "entry.json").read_bytes())
                found["met"] = [tuple(map(tuple, shapes)) for shapes in found["met"]]
                entries[folder.name] = self._entries.get(folder.name) or _Entry(folder, **found)
        if entries.keys() != self._entries.keys():
            self._engines = {}
        self._entries = entries

    def _find(self, shapes: Shapes | None, least_extent: int, among_loaded: bool = False) -> Engine | None:
        """A tuned library comes first, and then one that was compiled for more sizes."""
        for entry in sorted(self._entries.values(), key=lambda entry: (not entry.is_tuned, -len(entry.met))):
            if entry.max_extent < max(least_extent, self._max_extent()):
                continue
            if (
                shapes is not None
                and len(entry.met) == 1
                and not entry.engine
                and not self._is_like(entry.met[0], shapes)
            ):
                continue
            if among_loaded and not entry.engine:
                return None
            with contextlib.suppress(FileNotFoundError):  # Another process has replaced it with a wider one.
                engine = self._load(entry)
                if shapes is None or engine.takes(shapes):
                    return engine
        return None

    def _is_like(self, one: Shapes, other: Shapes) -> bool:
        """Whether the two differ only where the options give a range."""
        return self._sizes.sizes_of([one]) == self._sizes.sizes_of([other])

    def _load(self, entry: _Entry) -> Engine:
        if not entry.engine:
            engine = Engine(entry.folder, _NAME, self._options.get("threads", 0))
            if self._seed is not None:
                engine.seed(self._seed)
            entry.engine = engine
        return entry.engine

    def _compile(self, shapes: Shapes | None, max_extent: int, may_bound_extents: bool) -> Engine:
        if shapes is None:
            return self._load(self._build([], max_extent, may_bound_extents))
        earlier = sorted({own for entry in self._entries.values() for own in entry.met} - {shapes})
        obstacle = None
        if earlier and not self._sizes.are_bound():
            try:
                wide = self._build([*earlier, shapes], max_extent)
                if self._load(wide).takes(shapes):
                    self._drop_all_within(wide)
                    return self._load(wide)
                obstacle = "they break a rule of the library for a range"
            except ValueError as error:
                obstacle = str(error)
        exact = self._build([shapes], max_extent)
        self._drop_all_within(exact)
        if obstacle:
            warnings.warn(
                f"hone compiled {self._model.name} for the shapes {shapes} alone: {obstacle}", stacklevel=6
            )
        return self._load(exact)

    def _drop_all_within(self, kept: _Entry) -> None:
        for entry in list(self._entries.values()):
            is_within = (
                not entry.is_tuned
                and all(map(self._load(kept).takes, entry.met))
                and set(entry.met) <= set(kept.met)
            )
            if entry is not kept and (is_within or entry.max_extent < kept.max_extent):
                self._cache.remove(entry.folder)
        self._read_entries()

    def _build(self, met: list[Shapes], max_extent: int, may_bound_extents: bool = True) -> _Entry:
        options = dict(self._options)
        histories, renamed = self._sizes.sizes_of(met) if met else ({}, {})
        ranges = {name: range_for(sizes) for name, sizes in histories.items()}
        now = {name: sizes[-1] for name, sizes in histories.items()}
        options["dim"] = ranges | options.get("dim", {})
        options["shape"] = {**options.get("shape", {}), **renamed}
        key = fingerprint(ranges, renamed, max_extent)
        if key in self._entries:
            return self._entries[key]
        if max_extent:
            options["max_extent"] = max_extent
        is_tuned = self._tunes and not any(
            entry.is_tuned and entry.max_extent >= max_extent for entry in self._entries.values()
        )
        with self._cache.staging() as staged:
            try:
                self._run_hone(options, staged, is_tuned)
            except ValueError:
                mended = self._mend(options, ranges, now, may_bound_extents)
                if not mended:
                    raise
                max_extent = mended.get("max_extent", max_extent)
                self._run_hone(options | mended, staged, is_tuned)
            for file in staged.iterdir():
                if file.name != f"lib{_NAME}.so":
                    file.unlink()
            (staged / "entry.json").write_text(
                json.dumps({"met": met, "max_extent": max_extent, "is_tuned": is_tuned})
            )
            self._cache.publish(staged, self._folder.path / key)
        self.compilations += 1
        self._read_entries()
        return self._entries[key]

    def _mend(
        self,
        options: dict[str, Any],
        ranges: Mapping[str, tuple[int, int]],
        now: Mapping[str, int],
        may_bound_extents: bool,
    ) -> dict[str, Any]:
        """What hone suggests in the place of refused options, as far as the session chose those itself."""
        suggested = self._suggest(options)
        narrowed = {}
        for dim in suggested["dims"]:
            if dim["name"] in ranges and (dim["min"], dim["max"]) != ranges[dim["name"]]:
                if not dim["min"] <= now[dim["name"]] <= dim["max"]:
                    return {}
                narrowed[dim["name"]] = "{min}..{max}/{step}".format(**dim)
        mended: dict[str, Any] = {"dim": options["dim"] | narrowed} if narrowed else {}
        if may_bound_extents and suggested["max_extent"] and "max_extent" not in options:
            mended["max_extent"] = suggested["max_extent"]
        return mended

    def _suggest(self, options: Mapping[str, Any]) -> Any:
        flags = without(options, TUNING_KEYWORDS | LOG_KEYWORDS) | {"suggest": True}
        return _command.run(["inspect"], flags, self._model.name, folder=self._model.folder)

    def _run_hone(self, options: dict[str, Any], output: Path, tunes: bool) -> None:
        logger.info("compiling %s for %s", self._model.name, options["dim"] or "its own sizes")
        flags = (options if tunes else without(options, TUNING_KEYWORDS)) | {"output": output, "name": _NAME}
        uses_own_log = not LOG_KEYWORDS & set(options)
        if uses_own_log and (tunes or self._cache.log.exists()):
            flags["db"] = self._cache.log
        command = "tune" if tunes else "build"
        result = _command.run(
            [command], flags, self._model.name, folder=self._model.folder, shows_progress=tunes
        )
        if tunes and uses_own_log:
            self._cache.write(self._last_job, result["job"])
