"""Sessions in a forked child, on each runtime."""

import os
import sys
from pathlib import Path

import pytest

from bench.checkout import BUILD, llvm_tool
from driver import IS_SANITIZED, hone, needs_hexagon, output_of, save_model
from phones import Phone

PROGRAM = Path(__file__).with_name("forking.c")
OK, DSP_FAILED, GPU_FAILED = 0, 7, 11


def build(target):
    hone("build", save_model("(float[1] x) => (float[1] y) { y = Neg(x) }"), "--target", target, "-o", "out")


@pytest.mark.parametrize(
    ("target", "status"),
    [
        ("host", OK),
        pytest.param(
            "cuda-sm80", GPU_FAILED, marks=pytest.mark.skipif(IS_SANITIZED, reason="the driver is sanitized")
        ),
    ],
)
def test_a_child_destroys_what_it_inherited(monkeypatch, target, status):
    build(target)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "test_bin/cuda"))
    output_of(llvm_tool("clang"), PROGRAM, "-Iout", "out/libmodel.a", "-o", "forking")
    assert int(output_of("./forking")) == status


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the phone has two cores")
@needs_hexagon
def test_a_child_leaves_its_parents_dsp_session_alone(monkeypatch):
    build("hexagon-v68")
    done = Phone(monkeypatch).run(PROGRAM, "out", "out")
    assert (done.returncode, done.stdout) == (0, f"{DSP_FAILED}\n"), done.stderr


def test_a_python_child_does_not_wait_for_a_run_of_its_parents():
    build("host")
    script = """if True:
        import os, signal, numpy, model
        session = model.Session(2)
        session._lock.acquire()  # As a thread does while it runs.
        if os.fork() == 0:
            signal.alarm(30)
            own = model.Session(2)
            session.close()
            print(own.run(numpy.float32([3]))[0][0])
        else:
            os.wait()
            session._lock.release()
    """
    assert output_of(sys.executable, "-c", script, cwd="out") == "-3.0\n"
