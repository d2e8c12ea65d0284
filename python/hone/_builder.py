"""Builds a session's libraries: the caller's options, with the sizes that the session has chosen."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hone import _command
from hone._cache import Cache
from hone._library import Library
from hone._options import LOG_KEYWORDS, TUNING_KEYWORDS, without
from hone._shelf import NAME, Entry
from hone._sizes import InputSizes, Shapes, range_for
from hone._stored_model import StoredModel

logger = logging.getLogger("hone")


class Builder:
    def __init__(
        self, cache: Cache, model: StoredModel, options: Mapping[str, Any], sizes: InputSizes
    ) -> None:
        self.compilations = 0
        self.tunes = bool(TUNING_KEYWORDS & set(options))
        self.uses_own_log = not LOG_KEYWORDS & set(options)
        # Such a session could not move on to another library.
        self.has_one_library = any(key in options for key in ("state", "context", "max_error"))
        self._cache, self._model, self._options, self._sizes = cache, model, options, sizes
        self._last_job = model.pin.path / "last_job"
        if model.description["unsupported"]:
            self._suggest(options)  # It fails, with the nodes' names.

    def last_job(self) -> str:
        """That of any session for this model. Untuned libraries from before it are out of date."""
        return self._last_job.read_text() if self._last_job.exists() else ""

    def build(self, met: list[Shapes], max_extent: int, output: Path, tunes: bool) -> Entry:
        """For all of `met`, of which the last is needed now. A model that needs a bound gets one."""
        histories, renamed = self._sizes.sizes_of(met) if met else ({}, {})
        options = dict(self._options)
        options["dim"] = {name: range_for(sizes) for name, sizes in histories.items()} | options.get(
            "dim", {}
        )
        options["shape"] = options.get("shape", {}) | renamed
        if max_extent:
            options["max_extent"] = max_extent
        try:
            self._run_hone(options, output, tunes)
        except ValueError:
            mended = self._mend(options, histories)
            if not mended:
                raise
            max_extent = mended.get("max_extent", max_extent)
            self._run_hone(options | mended, output, tunes)
        self.compilations += 1
        return Entry(Library(output, NAME), met, max_extent, tunes)

    def _mend(self, options: dict[str, Any], histories: Mapping[str, list[int]]) -> dict[str, Any]:
        """What hone suggests in the place of refused options, as far as the session chose those itself."""
        suggested = self._suggest(options)
        narrowed = {}
        for dim in suggested["dims"]:
            if (sizes := histories.get(dim["name"])) and (dim["min"], dim["max"]) != range_for(sizes):
                if not dim["min"] <= sizes[-1] <= dim["max"]:
                    return {}
                narrowed[dim["name"]] = "{min}..{max}/{step}".format(**dim)
        mended: dict[str, Any] = {"dim": options["dim"] | narrowed} if narrowed else {}
        if suggested["max_extent"] and "max_extent" not in options and not self.has_one_library:
            mended["max_extent"] = suggested["max_extent"]
        return mended

    def _suggest(self, options: Mapping[str, Any]) -> Any:
        flags = without(options, TUNING_KEYWORDS | LOG_KEYWORDS) | {"suggest": True}
        return _command.run(["inspect"], flags, self._model.name, folder=self._model.folder)

    def _run_hone(self, options: dict[str, Any], output: Path, tunes: bool) -> None:
        logger.info("compiling %s for %s", self._model.name, options["dim"] or "its own sizes")
        flags = (options if tunes else without(options, TUNING_KEYWORDS)) | {"output": output, "name": NAME}
        if self.uses_own_log and (tunes or self._cache.log.exists()):
            flags["db"] = self._cache.log
        command = "tune" if tunes else "build"
        result = _command.run([command], flags, self._model.name, folder=self._model.folder, is_job=tunes)
        if tunes and self.uses_own_log:
            self._cache.write(self._last_job, result["job"])
