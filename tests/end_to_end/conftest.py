"""The built programs, as a user runs them, in an empty folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.checkout import BIN, BUILD, ROOT
from farms import Farm

sys.path.append(str(BUILD / "python"))


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))
    monkeypatch.setenv("HONE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def users_paths():
    """The variables that select hone and a user's Python, which has PyTorch and the newest ONNX Runtime."""
    venv = Path(sys.prefix).with_name("users-venv")
    subprocess.run([ROOT / "scripts/lib/venv", venv, "bench", "onnxruntime", "export", "genai"], check=True)
    path = os.pathsep.join([str(BIN), str(venv / "bin"), os.environ["PATH"]])
    return {"PATH": path, "PYTHONPATH": str(BUILD / "python")}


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
