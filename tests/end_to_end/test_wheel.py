"""The wheel, where nothing else of hone's is: in a Debian root that has only Python."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from bench.catalog import select
from bench.checkout import ROOT
from bench.make_models import ensure_model
from driver import IS_SANITIZED, assert_close, expected_outputs, output_of
from farms import needs_namespaces

CACHE = Path.home() / ".cache/hone"
NAMESPACES = ("--user", "--map-root-user", "--mount", "--net")
SCRIPT = """
import hone, numpy
feed = dict(numpy.load("feed.npz"))
job = hone.tune("minilm.onnx", "out", dim={"batch_size": 1, "sequence_length": 16}, trials=20, threads=1)
assert len(hone.Log("hone.db").trials()) >= job.trials == 20
sessions = (hone.load("out"), hone.InferenceSession("minilm.onnx"))
numpy.save("results.npy", [session.run(None, feed)[0] for session in sessions])
"""


@pytest.fixture(scope="module")
def wheel():
    return Path(ROOT, output_of(ROOT / "scripts/wheel").strip())


def unpack_python(root):
    """With an apt that takes nothing to be installed. Every Debian has libstdc++, since apt needs it."""
    archives, status = Path("archives").absolute(), Path("status").absolute()
    (archives / "partial").mkdir(parents=True)
    status.touch()
    settings = [f"Dir::State::status={status}", f"Dir::Cache::archives={archives}", "Debug::NoLocking=1"]
    settings += ["Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache=", "APT::Sandbox::User=root"]
    download = ["install", "-qq", "--download-only", "--no-install-recommends", "python3-venv", "libstdc++6"]
    if os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=False)
    output_of("apt-get", *(f"-o{setting}" for setting in settings), *download)
    for package in archives.glob("*.deb"):
        output_of("dpkg-deb", "--extract", package, root)
    for name in ("lib", "lib64"):
        if not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
    for name in ("dev", "proc", "sys", "tmp", "work"):
        (root / name).mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)


@pytest.mark.skipif(IS_SANITIZED, reason="the wheel is built without sanitizers")
@needs_namespaces(*NAMESPACES)
def test_it_tunes_and_runs_minilm_with_no_llvm_grpc_or_compiler(wheel):
    assert wheel.stat().st_size < 100e6
    licences = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/licenses/" in name]
    for bundled in ("llvm", "grpc", "xgboost", "seccomp"):
        assert [name for name in licences if bundled in name]
    root = Path("root").absolute()
    unpack_python(root)
    assert not [file for name in ("*LLVM*", "*grpc*", "cc", "clang*", "ld") for file in root.rglob(name)]
    work = root / "work"
    output_of(sys.executable, "-m", "pip", "download", "--quiet", "--dest", work, f"numpy=={np.__version__}")
    shutil.copy(wheel, work)
    shutil.copy(ensure_model(*select(["minilm"]), CACHE / "models"), work)
    tokens = np.arange(2000, 2016)[None]
    feed = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    np.savez(work / "feed.npz", **feed)
    (work / "try.py").write_text(SCRIPT)
    inside = """
        ip link set lo up
        for name in dev proc sys; do mount --rbind /$name root/$name; done
        run() { env -i HOME=/work "$(command -v unshare)" --root=root --wd=/work "$@"; }
        run /usr/bin/python3 -m venv venv
        run venv/bin/pip install --quiet --no-index --find-links . hone-compiler
        run venv/bin/python try.py
        run venv/bin/hone check out minilm.onnx
        run venv/bin/hone-agent --help
    """
    output_of("unshare", *NAMESPACES, "bash", "-ec", inside, timeout=900)
    for result in np.load(work / "results.npy"):
        assert_close([result], expected_outputs(feed, work / "minilm.onnx"))
    shutil.rmtree(root)


def test_pip_says_what_is_missing_where_it_cannot_build():
    """CMake is called as pip calls it, on a system whose package manager knows of nothing."""
    tools = Path("tools").absolute()
    tools.mkdir()
    for name in ("bash", "cmp", "dirname", "grep", "head", "readlink", "xargs", "echo", "id", "make"):
        if found := shutil.which(name):
            (tools / name).symlink_to(found)
    command = [shutil.which("cmake"), "-DSKBUILD=2", "-S", ROOT, "-B", "build"]
    environment = {"PATH": str(tools), "HOME": str(Path.cwd())}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode != 0
    assert "Put micromamba, mamba or conda on PATH" in " ".join(done.stderr.split())
