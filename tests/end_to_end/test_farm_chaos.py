"""HONE_TEST_FAULTS=SEED,COUNT sets how many faults there are, and which."""

import os
import shlex
import sys
from pathlib import Path

from farms import NAMESPACES, needs_namespaces, run_apart


@needs_namespaces(*NAMESPACES)
def test_every_job_finishes_and_no_trial_is_lost_or_doubled(monkeypatch):
    seed, count = os.environ.get("HONE_TEST_FAULTS", "1,18").split(",")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    command = shlex.join([sys.executable, str(Path(__file__).with_name("chaos.py")), seed, count])
    printed = run_apart(command, seconds=600 + 10 * int(count))
    assert printed.startswith(f"{count} faults")
    print(printed)
