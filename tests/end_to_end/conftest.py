"""The built programs, as a user runs them, in an empty folder."""

import subprocess

import pytest

from bench.checkout import BIN
from farms import Farm


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))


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
