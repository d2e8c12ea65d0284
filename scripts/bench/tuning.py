"""Gets a model's library from the hone program, and keeps count of the tuning that went into it.

Each model has a log of its own, so that its time buys nothing for the next one.
"""

import contextlib
import hashlib
import json
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.catalog import Model
from bench.errors import BenchError, progress

LIBRARY_NAME = "model"


@dataclass(frozen=True)
class Tuning:
    # All the time ever spent on this log, in any run and for any thread count.
    seconds: float
    trials: int
    # As hone measured them in its last finished job for this thread count.
    default_ms: float | None = None
    tuned_ms: float | None = None
    sum_of_tasks_ms: float | None = None


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def call_hone(command: Sequence[str | Path], folder: Path | None = None) -> Any:
    progress(" ".join(map(str, command)))
    with subprocess.Popen([*command, "--json"], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            output = process.communicate()[0]
        except KeyboardInterrupt:
            # Ctrl-C has usually reached hone too. Either way it closes its job before it exits.
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                process.wait()
            raise
    try:
        value = json.loads(output)
    except json.JSONDecodeError:
        value = {"error": f"it printed no JSON, but {output[:200]!r}"}
    if process.returncode != 0 or "error" in value:
        raise BenchError(f"hone {command[1]} ended with status {process.returncode}: {value.get('error')}")
    return value


def _flags(
    model: Model,
    models: Path,
    library: Path,
    threads: int,
    target: str,
    ranges: Mapping[str, str] | None = None,
) -> list[str | Path]:
    sizes = {**model.dims, **(ranges or {})}
    dims = [word for name, extent in sizes.items() for word in ("--dim", f"{name}={extent}")]
    machine = ["--threads", str(threads), "--target", target]
    return [model.path(models), "-o", library, "--name", LIBRARY_NAME, *machine, *dims]


def build_library(
    hone: Path,
    model: Model,
    models: Path,
    library: Path,
    log: Path | None,
    threads: int = 1,
    target: str = "host",
) -> dict[str, int]:
    """From any log or from none. Gives the counts of tasks that `hone build` reports."""
    with tempfile.TemporaryDirectory() as empty:
        flags = _flags(model, models.absolute(), library.absolute(), threads, target)
        if log:
            flags += ["--db", log.absolute()]
        return dict(call_hone([hone, "build", *flags], Path(empty)))


def make_library(
    hone: Path,
    model: Model,
    models: Path,
    work: Path,
    threads: int,
    budget: str | None,
    again: bool = False,
    target: str = "host",
    ranges: Mapping[str, str] | None = None,
) -> tuple[Path, Tuning]:
    """Tunes for `budget`. With none, or if this tuning is done and not wanted `again`, only builds.

    `ranges` replace some of the model's sizes, as in {"sequence_length": "1..512"}.
    """
    folder = work / model.name
    library = folder / f"threads-{threads}"
    flags = _flags(model, models, library, threads, target, ranges)
    return library, tune_once(hone, model.path(models), flags, folder, threads, budget, again)


def tune_once(
    hone: Path,
    path: Path,
    flags: Sequence[str | Path],
    folder: Path,
    threads: int,
    budget: str | None,
    again: bool = False,
) -> Tuning:
    """The same for any file. `flags` name it and the library, and the log is kept in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    log, journal = folder / "hone.db", folder / "tunings.json"
    jobs = json.loads(journal.read_text()) if journal.exists() and log.exists() else []
    flags = [*flags, "--db", log]

    request = {"hone": file_digest(hone), "model": file_digest(path), "threads": threads, "time": budget}
    done = any(job["request"] == request and job["result"] for job in jobs)
    if budget is None or (done and not again):
        if not log.exists():
            raise BenchError(f"there is no log {log} to build from; run once without --no-tune")
        call_hone([hone, "build", *flags])
    else:
        start, result = time.monotonic(), None
        try:
            result = call_hone([hone, "tune", *flags, "--time", budget])
        finally:
            jobs.append({"request": request, "seconds": time.monotonic() - start, "result": result})
            draft = journal.with_suffix(".new")
            draft.write_text(json.dumps(jobs, indent=2))
            draft.replace(journal)

    seconds = sum(job["seconds"] for job in jobs)
    trials = sum(job["result"]["trials"] for job in jobs if job["result"])
    results = [job["result"] for job in jobs if job["result"] and job["request"]["threads"] == threads]
    if not results:
        return Tuning(seconds, trials)
    with contextlib.closing(sqlite3.connect(log)) as database:
        query = "SELECT total(count * cost) FROM job_kernels WHERE job = ?"
        (summed,) = database.execute(query, [results[-1]["job"]]).fetchone()
    costs = (cost / 1e6 for cost in (results[-1]["default_cost"], results[-1]["tuned_cost"], summed))
    return Tuning(seconds, trials, *costs)
