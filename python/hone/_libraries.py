"""Picks the library for each call's sizes, and has one built where none suits.

A new library is kept only once it has run on the inputs that called for it. So inputs that need too much
memory cost an error, and leave nothing in the cache that would fail later calls.
"""

import os
import threading
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hone._builder import Builder
from hone._cache import Cache
from hone._engine import Engine
from hone._library import EXTENT_TOO_LARGE, Array, Buffers, StatusError, renew_after_fork
from hone._options import fingerprint
from hone._ports import as_array
from hone._shelf import Entry, Shelf
from hone._sizes import InputSizes, Shapes, ways_to_cover
from hone._stored_model import StoredModel

_LARGEST_EXTENT = 1 << 24
_MOST_REMEMBERED_SHAPES = 4096
_UNSUITABLE_SHAPE = "a shape that depends on data does not suit it"  # In NAME_explain's text.


def _machine() -> list[Any]:
    with Path("/proc/cpuinfo").open() as lines:
        first = list(iter(lambda: lines.readline().strip(), ""))
    kinds = ("model name", "flags", "CPU part", "Features")
    return [[line for line in first if line.startswith(kinds)], len(os.sched_getaffinity(0))]


def _needs_larger_bound(error: StatusError, entry: Entry) -> bool:
    return error.status == EXTENT_TOO_LARGE and 0 < entry.max_extent < _LARGEST_EXTENT


def _needs_exact_sizes(error: StatusError, entry: Entry) -> bool:
    """A library for ranges may assume that two extents are equal, and check that only as it runs."""
    return len(entry.met) > 1 and _UNSUITABLE_SHAPE in str(error)


class Libraries:
    def __init__(self, cache: Cache, model: StoredModel, options: Mapping[str, Any]) -> None:
        self._inputs = [
            port for port in model.description["inputs"] if port["name"] not in options.get("constant", {})
        ]
        self._sizes = InputSizes(self._inputs, options)
        self.builder = Builder(cache, model, options, self._sizes)
        self._cache, self._name, self._threads = cache, model.name, options.get("threads", 0)
        if self.builder.uses_own_log:
            job = "" if self.builder.tunes else self.builder.last_job()
            pin = cache.find_or_make(fingerprint(model.pin.path.name, _machine(), options, job))
        else:
            pin = cache.make_temporary()  # That log may have better schedules by the next session.
        self._shelf = Shelf(cache, pin)
        self._chosen: dict[Shapes, tuple[Entry, Engine]] = {}
        self._refusals: dict[Shapes, str] = {}
        self._seed = 0
        self._streams = 0
        self._renew()
        renew_after_fork(self)

    def only_engine(self) -> Engine | None:
        """The library that serves every call, if the options leave nothing to learn from the calls."""
        if not self.builder.has_one_library and not self._sizes.are_bound():
            return None
        entry, engine = self._find_or_compile(None, 0)
        return None if entry.max_extent else engine

    def run(self, inputs: list[Any], out: Buffers | None) -> list[Array]:
        try:
            entry, engine = self._chosen[tuple([value.shape for value in inputs])]
        except KeyError:
            entry, engine = self._choose(inputs, 0)
        while True:
            try:
                return engine.run(inputs, out)
            except StatusError as error:
                if _needs_larger_bound(error, entry):
                    least_extent = 4 * entry.max_extent
                elif _needs_exact_sizes(error, entry):
                    least_extent = entry.max_extent
                    entry.misfits.add(tuple(value.shape for value in inputs))
                    self._chosen = {}
                else:
                    raise
            entry, engine = self._choose(inputs, least_extent)

    def seed(self, seed: int) -> None:
        with self._lock:
            self._seed, self._streams = seed, 0
            for engine in self._engines():
                self._give_stream(engine)

    def rewind(self, positions: int) -> None:
        for engine in self._engines():
            engine.rewind(positions)

    def positions(self) -> int:
        return 0

    def _engines(self) -> list[Engine]:
        return [entry.engine for entry in self._shelf.entries() if entry.engine]

    def _give_stream(self, engine: Engine) -> None:
        """A new library must not repeat the random numbers of the one before it."""
        engine.seed(self._seed ^ (self._streams << 32))
        self._streams += 1

    def _renew(self) -> None:
        self._lock = threading.Lock()

    def _choose(self, inputs: list[Any], least_extent: int) -> tuple[Entry, Engine]:
        inputs[:] = [as_array(port, value) for port, value in zip(self._inputs, inputs, strict=True)]
        shapes = tuple(array.shape for array in inputs)
        self._sizes.check(shapes)
        # Without the lock, so that a run that has its library does not wait for another's.
        entry = self._find(shapes, least_extent)
        chosen = (
            (entry, entry.engine) if entry and entry.engine else self._find_or_compile(inputs, least_extent)
        )
        if len(self._chosen) >= _MOST_REMEMBERED_SHAPES:
            self._chosen = {}
        self._chosen.setdefault(shapes, chosen)
        return chosen

    def _find(self, shapes: Shapes | None, least_extent: int) -> Entry | None:
        fitting = (entry for entry in self._shelf.entries() if entry.max_extent >= least_extent)
        return next((entry for entry in fitting if shapes is None or self._suits(entry, shapes)), None)

    def _suits(self, entry: Entry, shapes: Shapes) -> bool:
        """A library for a scalar also takes (1,), which is right only if the model declares a scalar."""
        ports = zip(self._inputs, entry.library.manifest["inputs"], shapes, strict=True)
        has_ranks = all(port["shape"] == [] or len(own["shape"]) == len(shape) for port, own, shape in ports)
        return has_ranks and entry.takes(shapes)

    def _find_or_compile(self, inputs: list[Array] | None, least_extent: int) -> tuple[Entry, Engine]:
        shapes = None if inputs is None else tuple(array.shape for array in inputs)
        with self._lock:
            self._shelf.refresh()
            if not (entry := self._find(shapes, least_extent)):
                with self._shelf.pin.exclusively():
                    self._shelf.refresh()
                    entry = self._find(shapes, least_extent) or self._compile(inputs, least_extent)
                self._cache.tidy()
            if not entry.engine:
                engine = Engine(entry.library, self._threads)
                self._give_stream(engine)
                entry.engine = engine
            self._chosen = {}  # So that the libraries that it replaces are unloaded.
            return entry, entry.engine

    def _compile(self, inputs: list[Array] | None, least_extent: int) -> Entry:
        entries = self._shelf.entries()
        tunes = self.builder.tunes and not any(entry.is_tuned for entry in entries)
        if inputs is None:
            with self._cache.staging() as staged:
                entry = self.builder.build([], 0, staged, tunes)
                self._shelf.add(staged, entry)
            return entry

        shapes = tuple(array.shape for array in inputs)
        if shapes in self._refusals:
            raise ValueError(self._refusals[shapes])
        *wide, exact = (
            [[]] if self._sizes.are_bound() else ways_to_cover(shapes, [entry.met for entry in entries])
        )
        obstacle = None
        if any(shapes in entry.misfits for entry in entries):
            wide = []
        for met in wide:
            bounds = (entry.max_extent for entry in entries if set(entry.met) <= set(met))
            try:
                return self._try(met, max([least_extent, *bounds]), inputs, tunes)
            except (ValueError, MemoryError) as error:
                obstacle = str(error)
        try:
            entry = self._try(exact, least_extent, inputs, tunes)
        except ValueError as error:
            if (
                not isinstance(error, StatusError)
                and not least_extent
                and len(self._refusals) < _MOST_REMEMBERED_SHAPES
            ):
                self._refusals[shapes] = str(error)
            raise
        if obstacle:
            warnings.warn(
                f"hone compiled {self._name} for the shapes {shapes} alone: {obstacle}", stacklevel=6
            )
        return entry

    def _try(self, met: list[Shapes], max_extent: int, inputs: list[Array], tunes: bool) -> Entry:
        """Builds a library and runs it, with a larger bound for as long as the inputs need one."""
        while True:
            with self._cache.staging() as staged:
                entry = self.builder.build(met, max_extent, staged, tunes=False)
                entry.library.learn_sizes(tuple(array.shape for array in inputs))
                try:
                    Engine(entry.library, self._threads).run(inputs, None)
                except StatusError as error:
                    if _needs_larger_bound(error, entry):
                        max_extent = 4 * entry.max_extent
                        continue
                    if error.status == EXTENT_TOO_LARGE and entry.max_extent:
                        raise
                    # The library is sound, and the caller's own run will report these inputs.
                if tunes:
                    entry = self.builder.build(met, entry.max_extent, staged, tunes=True)
                self._shelf.add(staged, entry)
                return entry
