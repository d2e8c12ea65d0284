"""Times questions of logs of 100,000 and 1,000,000 trials, while a job writes to them.

Each log is one real job's records, copied over 4 devices and more and more made-up models of the same shapes.
"""

import argparse
import contextlib
import functools
import os
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from bench.checkout import BIN, ROOT
from bench.errors import BenchError, exit_with, progress

HONE = BIN / "hone"
DEVICES = 4
TRIALS_OF_A_TASK = 100

# Job n is of model n / 4 on device n % 4, of which the first is the real one.
COPYING = f"""
CREATE TEMP TABLE copies AS
  WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :jobs)
  SELECT printf('%016x', n) AS copy, '-' || (n / {DEVICES}) AS m,
    iif(n % {DEVICES}, '-' || (n % {DEVICES}), '') AS d,
    strftime('%Y-%m-%dT%H:%M:%fZ', '2020-01-01', n || ' hours') AS moment FROM numbers;
CREATE TEMP TABLE repeats AS
  WITH RECURSIVE numbers(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM numbers WHERE k < {TRIALS_OF_A_TASK})
  SELECT k FROM numbers;
INSERT INTO devices SELECT DISTINCT key || d, description, target, cores, features, caches, accelerator, unit
  FROM devices, copies WHERE d <> '';
INSERT INTO tasks SELECT DISTINCT key || m, kind, shape, layout, flop, traits, bytes FROM tasks, copies;
INSERT INTO jobs(id, model, model_hash, options, name, device, target, threads, codegen_version, unit,
    hone_version, state, default_cost, tuned_cost, started_at, ended_at)
  SELECT copy, 'model' || m, 'hash' || m, options, name, device || d, target, threads, codegen_version, unit,
    hone_version, state, default_cost, tuned_cost, moment, moment FROM jobs, copies;
INSERT INTO trials
  SELECT hex(randomblob(8)), copy, task || m, 'box', iif(k = 7, '{{}}', schedule), hex(randomblob(32)),
    iif(k = 7, 'timeout', 'ok'), iif(k = 7, 'it did not end in time', NULL), cost * k, cost, k, moment
  FROM copies CROSS JOIN winners CROSS JOIN repeats;
INSERT INTO winners
  SELECT task || m, device || d, target, threads, codegen_version, copy, schedule, cost, moment
  FROM winners, copies;
INSERT INTO plan_kernels
  SELECT copy, task || m, nodes, count, schedule, source, cost, default_cost, least_cost, loops
  FROM copies CROSS JOIN plan_kernels;
INSERT INTO milestones SELECT copy, seconds, cost FROM milestones, copies
"""

Sample = tuple[float, float, int]  # Seconds, megabytes of memory, and bytes of answer.


def _inflate(seed: Path, log: Path, trials: int) -> str:
    """Gives the id of the last job."""
    shutil.copy(seed, log)
    with contextlib.closing(sqlite3.connect(log)) as connection, connection:
        (tasks,) = connection.execute("SELECT count(*) FROM winners").fetchone()
        jobs = -(-trials // (tasks * TRIALS_OF_A_TASK))
        for statement in COPYING.split(";"):
            connection.execute(statement, {"jobs": jobs})
    return f"{jobs - 1:016x}"


def _run(*arguments: object) -> Sample:
    start = time.perf_counter()
    with tempfile.TemporaryFile() as answer:
        process = subprocess.Popen([HONE, *map(str, arguments)], stdout=answer, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status != 0:
            raise BenchError(f"hone {' '.join(map(str, arguments))} failed")
        return time.perf_counter() - start, usage.ru_maxrss / 1024, answer.seek(0, os.SEEK_END)


def _fetch(url: str) -> Sample:
    start = time.perf_counter()
    with urllib.request.urlopen(url) as page:
        size = len(page.read())
    return time.perf_counter() - start, 0, size


def _measure(log: Path, job: str, site: str, model: list[str]) -> dict[str, Sample]:
    def ask(*arguments: object) -> Callable[[], Sample]:
        return functools.partial(_run, *arguments, "--db", log, "--json")

    def look_up(threads: int) -> Sample:
        return (
            float(subprocess.check_output([HONE.with_name("time-look-ups"), log, *model, str(threads)])),
            0,
            0,
        )

    with contextlib.closing(sqlite3.connect(log)) as connection:
        (task,) = connection.execute("SELECT task FROM winners WHERE job = ?", [job]).fetchone()
    questions: dict[str, Callable[[], Sample]] = {
        "hone --version": functools.partial(_run, "--version"),
        "db best": ask("db", "best"),
        "db best --model": ask("db", "best", "--model", "model-1"),
        "db best --task": ask("db", "best", "--task", task),
        "db trials --job --status": ask("db", "trials", "--job", job, "--status", "failed"),
        "db compare": ask("db", "compare", "--job", "0" * 16, "--job", job),
        "jobs list": ask("jobs", "list"),
        "build, from a plan": functools.partial(look_up, 1),
        "build, by transfer": functools.partial(look_up, 2),
        "report": ask("report", "-o", log.with_suffix(".html")),
        "dashboard": functools.partial(_fetch, site),
        "a job's page": functools.partial(_fetch, f"{site}jobs/{job}"),
    }
    rounds = [{name: question() for name, question in questions.items()} for _ in range(5)]
    return {
        name: (statistics.median(each[name][0] for each in rounds), *rounds[0][name][1:])
        for name in questions
    }


def _under_load(log: Path, job: str, model: list[str]) -> dict[str, Sample]:
    with contextlib.ExitStack() as stack:

        def start(*command: object) -> subprocess.Popen[str]:
            process = stack.enter_context(
                subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True)
            )
            stack.callback(process.terminate)
            return process

        def count() -> int:
            with contextlib.closing(sqlite3.connect(log)) as connection:
                return int(connection.execute("SELECT sum(count) FROM trial_counts").fetchone()[0])

        server = start(
            HONE, "serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--db", log, "--log-level=off"
        )
        assert server.stderr is not None
        address, _, site = (server.stderr.readline().split()[-1] for _ in range(3))
        start(HONE.with_name("hone-agent"), "--server", address, "--log-level=off")
        before = count()
        _run("tune", *model, "--threads", 1, "--time", "10m", "--wait", "1m", "--detach", "--server", address)
        while count() == before:
            time.sleep(0.2)
        before = count()
        samples = _measure(log, job, site, model)
        progress(f"the job wrote {count() - before} trials meanwhile")
        return samples


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/log-benchmark", description=__doc__)
    parser.add_argument(
        "model", nargs="?", type=Path, default=ROOT / "models/resnet18.onnx", help="of a fixed size"
    )
    model = [str(parser.parse_args().model.resolve())]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        progress("tuning the first job")
        _run("tune", *model, "--threads", 1, "--time", "20s", "--db", "seed.db", "-o", "out")
        results = []
        for trials in (100_000, 1_000_000):
            progress(f"making a log of {trials:,} trials")
            log = Path(f"{trials}.db")
            results.append(_under_load(log, _inflate(Path("seed.db"), log, trials), model))
    print(f"{'':26}{'100,000: ms, MB, KB of answer':>30}{'1,000,000':>30}")
    for name in results[0]:
        cells = (
            f"{1e3 * s:14.0f}{mb:8.0f}{size / 1e3:8.0f}"
            for s, mb, size in (result[name] for result in results)
        )
        print(f"{name:26}{''.join(cells)}")
    return 0


if __name__ == "__main__":
    exit_with(main)
