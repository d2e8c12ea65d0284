"""Drives hone-runner, as device_agent/runner/protocol.h describes it."""

from __future__ import annotations

import io
import os
import select
import struct
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from gpu_box.driver import CheckError

REQUEST, TOUCHING, LAST_WORDS, RESULTS, REFUSAL, CONFINEMENT = range(6)
STATUSES = ("ok", "wrong_result", "build_failed", "crashed", "timeout")
MOST_SILENT_SECONDS = 60


class Verdict(NamedTuple):
    status: str
    detail: str
    cost: float = 0


def _text(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def _take(stream: io.BytesIO, form: str) -> Any:
    return struct.unpack(form, stream.read(struct.calcsize(form)))[0]


def _take_text(stream: io.BytesIO) -> str:
    return stream.read(_take(stream, "<I")).decode(errors="replace")


def _take_verdict(stream: io.BytesIO) -> Verdict:
    verdict = Verdict(STATUSES[_take(stream, "B")], _take_text(stream), _take(stream, "<d"))
    _take(stream, "<dI")  # The peak, and the count of steps, which only a library has.
    return verdict


class Runner:
    def __init__(self, folder: Path, gpu: int, confined: bool) -> None:
        libraries = ":".join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
        self._command = [
            str(folder / "ld-linux-x86-64.so.2"),
            "--library-path",
            libraries,
            str(folder / "hone-runner"),
        ]
        Path(self._command[0]).chmod(0o755)
        self._greeting = struct.pack("<BqIBIi", CONFINEMENT, 2**63 - 1, 0, not confined, 0, gpu)
        self._process: Any = None

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
        self._process = None

    def _read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not select.select([self._process.stdout], [], [], MOST_SILENT_SECONDS)[0]:
                raise TimeoutError
            more = os.read(self._process.stdout.fileno(), count - len(data))
            if not more:
                raise EOFError
            data += more
        return data

    def _send(self, workload: bytes, candidates: list[bytes], run_off: bool) -> None:
        if self._process is None:
            self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._process.stdin.write(_text(self._greeting))
        head = bytes([REQUEST]) + _text(workload) + struct.pack("<iBI", 1, run_off, len(candidates))
        self._process.stdin.write(_text(head + b"".join(b"\0" + _text(code) for code in candidates)))
        self._process.stdin.flush()

    def measure(self, workload: bytes, candidates: list[bytes], run_off: bool = False) -> list[Verdict]:
        """A candidate that ends the runner gets the blame, and the others are measured without it."""
        entry, words = -1, "the runner ended"
        try:
            self._send(workload, candidates, run_off)
            while True:
                message = io.BytesIO(self._read(struct.unpack("<I", self._read(4))[0]))
                kind = _take(message, "B")
                if kind == RESULTS:
                    return [_take_verdict(message) for _ in range(_take(message, "<I"))]
                if kind == TOUCHING:
                    entry = _take(message, "<i")
                elif kind == LAST_WORDS:
                    words = _take_text(message)
                else:
                    raise CheckError(_take_text(message))
        except (EOFError, OSError) as error:
            blame = (
                Verdict("timeout", "it did not end in time")
                if isinstance(error, TimeoutError)
                else Verdict("crashed", words)
            )
        self.close()
        if entry < 0:
            raise CheckError(f"the reference failed: {blame.detail}")
        others = self.measure(workload, candidates[:entry] + candidates[entry + 1 :], run_off)
        return [*others[:entry], blame, *others[entry:]]
