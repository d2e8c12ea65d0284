"""The generated library, from C, C++, CMake and Python, and through `hone run` and `hone bench`."""

import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import ROOT, llvm_tool
from driver import (
    assert_close,
    assert_right,
    expected_outputs,
    files_in,
    hone,
    output_of,
    random,
    refusal,
    save_classifier,
    save_model,
)

EXAMPLE = ROOT / "examples" / "classify.c"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def assert_classifies(program):
    scores = np.array([output_of(program).split()], np.float32)
    assert_close([scores], expected_outputs({"image": np.full((1, 3, 224, 224), 0.5, np.float32)}))


def test_the_example_links_in_every_way(monkeypatch):
    hone("build", save_classifier(224), "-o", "out")
    monkeypatch.setenv("PKG_CONFIG_PATH", "out")
    flags = output_of("pkg-config", "--cflags", "--libs", "model").split()
    output_of(llvm_tool("clang"), *STRICT, EXAMPLE, *flags, "-Wl,-rpath,out", "-o", "shared")
    assert_classifies("./shared")

    Path("CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.20)
        project(example C)
        find_package(model CONFIG REQUIRED)
        foreach(kind model static)
          add_executable(with_${{kind}} "{EXAMPLE}")
          target_link_libraries(with_${{kind}} model::${{kind}})
        endforeach()"""
    )
    output_of(
        "cmake",
        "-B",
        "b",
        "-G",
        "Ninja",
        "-DCMAKE_C_COMPILER=" + llvm_tool("clang"),
        f"-DCMAKE_PREFIX_PATH={Path.cwd()}/out",
    )
    output_of("cmake", "--build", "b")
    assert_classifies("b/with_model")
    assert_classifies("b/with_static")


def test_it_needs_only_the_c_library_and_exports_only_its_names():
    hone("build", save_classifier(), "-o", "out", "--name", "net")
    needed = {Path(line.split()[0]).name for line in output_of("ldd", "out/libnet.so").splitlines()}
    assert needed - {"linux-vdso.so.1", "ld-linux-x86-64.so.2"} == {"libc.so.6"}
    for command in (["-D", "out/libnet.so"], ["-g", "out/libnet.a"]):
        names = re.findall(r"^\w+ \w (\S+)", output_of("nm", "--defined-only", *command), re.MULTILINE)
        assert "net_run" in names
        assert all(name.startswith("net_") for name in names)


def test_two_models_link_into_one_cpp_program():
    for name, operator in (("first", "Neg"), ("second", "Relu")):
        hone(
            "build",
            save_model(f"(float[1] x) => (float[1] y) {{ y = {operator}(x) }}"),
            "-o",
            "out",
            "--name",
            name,
        )
    Path("both.cc").write_text(
        """#include "first.h"
        #include "second.h"
        int main() {
          float x = -7, y = 0, z = 1;
          const void* in[] = {&x};
          void *to_y[] = {&y}, *to_z[] = {&z};
          first_session* a;
          second_session* b;
          static_assert(FIRST_INPUT_X == 0 && FIRST_RANK_OF_OUTPUT_Y == 1 && SECOND_NUM_DIMS == 0);
          if (first_create(2, &a) || second_create(1, &b)) return 1;
          if (first_run(a, in, nullptr, nullptr) != FIRST_ERROR_BAD_INPUT) return 2;
          return first_run(a, in, to_y, nullptr) || second_run(b, in, to_z, nullptr) || y != 7 || z != 0;
        }
        """
    )
    output_of(
        llvm_tool("clang++"), *STRICT, "both.cc", "-Iout", "out/libfirst.a", "out/libsecond.a", "-o", "both"
    )
    assert subprocess.call(["./both"]) == 0


@pytest.mark.parametrize(
    ("target", "processor"),
    [("x86-64-v3", "Nehalem"), ("x86-64-v4", "Haswell"), ("x86-64-v3+vnni", "Haswell")],
)
def test_a_processor_without_its_instructions_gets_an_error(target, processor):
    hone("build", save_classifier(224), "-o", "out", "--target", target)
    output_of(llvm_tool("clang"), EXAMPLE, "-Iout", "out/libmodel.a", "-o", "classify")
    done = subprocess.run(["qemu-x86_64", "-cpu", processor, "classify"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "lacks instructions" in done.stderr


def test_the_python_wrapper_runs_and_checks_its_inputs():
    hone("build", save_classifier(), "-o", "out")
    image = random(1, 3, 32, 32)
    with runpy.run_path("out/model.py")["Session"]() as session:
        assert_close(session.run(np.asfortranarray(image)), expected_outputs({"image": image}))
        assert_close(session.run({"image": image}), expected_outputs({"image": image}))
        with pytest.raises(TypeError, match="float32"):
            session.run(image.astype(np.float64))
        with pytest.raises(ValueError, match="shape"):
            session.run(image[0])


def test_bench_lists_kernels_by_time():
    hone("build", save_classifier(), "-o", "out")
    result = hone("bench", "out", "--profile", "--time", "10ms")
    assert result["unit"] == "ns"
    times = [kernel["time"] for kernel in result["kernels"]]
    assert len(times) == 6
    assert times == sorted(times, reverse=True)


def test_run_reads_npy_as_numpy_saves_it_and_names_a_wrong_input():
    hone("build", save_classifier(), "-o", "out")
    image = random(1, 3, 32, 32)
    command = ["run", "out", "--output-dir", "results", "--input", "image=x.npy"]
    for version in ((1, 0), (2, 0), (3, 0)):
        with Path("x.npy").open("wb") as stream:
            np.lib.format.write_array(stream, np.asfortranarray(image.astype(">f4")), version)
        hone(*command)
        assert_close([np.load("results/output_0.npy")], expected_outputs({"image": image}))
    for wrong in (image.astype(np.float64), image[0]):
        np.save("x.npy", wrong)
        assert "input 'image' must be float32[1x3x32x32]" in refusal(*command)
    assert "--input image=FILE.npy" in refusal(*command[:-2])
    assert "the inputs are image" in refusal(*command[:-1], "other=x.npy")
    Path("out/libmodel.so").write_bytes(Path("out/libmodel.so").read_bytes()[:20000])
    assert "truncated" in refusal(*command)


def test_a_build_harms_nothing_in_its_folder():
    hone("build", save_classifier(), "-o", "out")
    Path("out/notes.txt").write_text("mine")
    Path("out/other.py").write_text("mine")
    before = files_in("out")
    hone("build", "model.onnx", "-o", "out", "--strict", status=1)
    assert "hone did not write it" in refusal("build", "model.onnx", "-o", "out", "--name", "other")
    assert "C library" in refusal("build", "model.onnx", "-o", "out", "--name", "pthread")
    assert files_in("out") == before

    hone("build", save_classifier(16), "-o", "out")
    assert Path("out/notes.txt").read_text() == "mine"
    assert_right({"image": random(1, 3, 16, 16)})
