"""Sessions in a forked child, on each runtime."""

import os
import sys
from pathlib import Path

import pytest

from bench.checkout import BUILD, llvm_tool
from driver import IS_SANITIZED, hone, needs_hexagon, output_of, save_model
from phones import Phone

# A child creates a session and destroys the one that it inherited, and then the parent goes on with its own.
# It prints the status of the child's run of the inherited session.
PROGRAM = r"""
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model.h"

static int negate(model_session* session) {
  const float x = 3;
  float y = 0;
  const int status = model_run(session, (const void*[]){&x}, (void*[]){&y}, NULL);
  return status == MODEL_OK && y != -x ? -1 : status;
}

static int be_child(model_session* inherited) {
  alarm(30);
  model_session* own = NULL;
  if (model_create(3, &own) != MODEL_OK) return 1;
  printf("%d\n", negate(inherited));
  model_destroy(inherited);
  const int status = negate(own);
  model_destroy(own);
  return status;
}

int main(void) {
  model_session* session = NULL;
  if (model_create(3, &session) != MODEL_OK || negate(session) != MODEL_OK) return 1;
  const pid_t child = fork();
  if (child == 0) return be_child(session);
  int ending = 0;
  if (waitpid(child, &ending, 0) != child || ending != 0) return 2;
  if (negate(session) != MODEL_OK) return 3;
  model_destroy(session);
  return 0;
}
"""
OK, DSP_FAILED, GPU_FAILED = 0, 7, 11


def build(target):
    Path("forking.c").write_text(PROGRAM)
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
    output_of(llvm_tool("clang"), "forking.c", "-Iout", "out/libmodel.a", "-o", "forking")
    assert int(output_of("./forking")) == status


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the phone has two cores")
@needs_hexagon
def test_a_child_leaves_its_parents_dsp_session_alone(monkeypatch):
    build("hexagon-v68")
    done = Phone(monkeypatch).run("forking.c", "out", "out")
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
