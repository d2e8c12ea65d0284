"""One built library, for any number of calling threads."""

import contextlib
import ctypes
import os
import threading
from typing import Any

from hone._library import Array, Buffers, Library, Runner, renew_after_fork


class Engine:
    """Runs as many calls at once as the cores have room for, each in a session of its own. Others wait."""

    def __init__(self, library: Library, threads: int) -> None:
        self._library = library
        self.manifest = library.manifest
        self._threads = threads or self.manifest["threads"]
        options = self.manifest.get("options", {})
        has_state = "states" in options or "context" in options
        self._most = 1 if has_state else max(len(os.sched_getaffinity(0)) // self._threads, 1)
        self._seed = 0
        self._slots = [(threading.Lock(), Runner(library, self._threads))]
        self._growing = threading.Lock()
        self._turn = 0
        renew_after_fork(self)

    def run(self, inputs: list[Any], out: Buffers | None) -> list[Array]:
        for lock, runner in self._slots:  # noqa: B007
            if not lock.locked():
                break
        else:
            lock, runner = self._another_slot()
        with lock:
            return runner.run(inputs, out)

    def rewind(self, positions: int) -> None:
        for lock, runner in self._slots:
            with lock:
                runner.call("rewind", ctypes.c_int64(positions))

    def positions(self) -> int:
        lock, runner = self._slots[0]
        with lock:
            return runner.positions()

    def seed(self, seed: int) -> None:
        with self._growing:
            self._seed = seed
            for number, (lock, runner) in enumerate(self._slots):
                with lock:
                    self._seed_runner(runner, number)

    def _seed_runner(self, runner: Runner, number: int) -> None:
        """Calls that run at once must not draw the same numbers."""
        runner.call("seed", ctypes.c_uint64(self._seed ^ (number << 48)))

    def _another_slot(self) -> tuple[Any, Runner]:
        with self._growing:
            if len(self._slots) < self._most:
                with contextlib.suppress(MemoryError):
                    runner = Runner(self._library, self._threads)
                    self._seed_runner(runner, len(self._slots))
                    self._slots = [*self._slots, (threading.Lock(), runner)]
                    return self._slots[-1]
            self._turn += 1
            return self._slots[self._turn % len(self._slots)]

    def _renew(self) -> None:
        self._growing = threading.Lock()
        self._slots = [(threading.Lock(), runner) for _, runner in self._slots]
