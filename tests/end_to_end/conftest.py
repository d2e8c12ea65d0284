"""The built programs, as a user runs them, in an empty folder."""

import subprocess
import sys

import pytest

from bench.checkout import BIN, BUILD
from farms import Farm

sys.path.append(str(BUILD / "python"))


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))
    monkeypatch.setenv("HONE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def start():
    """Starts a program, and ends it with the test."""
    processes = []

    def start_one(program, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        processes.append(subprocess.Popen([BIN / program, *map(str, arguments)], **options))
        return processes[-1]

    yield start_one
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def farm(start):
    return Farm(start)
