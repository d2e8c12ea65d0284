"""Help, mistakes, installing, and the examples."""

import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.checkout import BIN, BUILD, ROOT, llvm_tool
from driver import (
    COUNTS_ARM64,
    HAS_HEXAGON,
    assert_close,
    assert_right,
    expected_outputs,
    hone,
    output_of,
    random,
    refusal,
    save_classifier,
    save_model,
)
from phones import SERIAL, Phone


def test_every_help_has_an_example_whose_flags_exist():
    def check(words):
        program = [BIN / words[0], *words[1:]]
        example = shlex.split(output_of(*program, "--help").split("Example:")[1])
        assert example[: len(words)] == words
        known = output_of(BIN / example[0], "--complete", *example[1:], "--").split()
        assert {word for word in example if word.startswith("--")} <= set(known)
        return 1 + sum(
            check([*words, name]) for name in output_of(program[0], "--complete", *words[1:], "").split()
        )

    assert check(["hone"]) + check(["hone-agent"]) > 30


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        ("tuen model.onnx", "tune"),
        ("db bset", "best"),
        ("tune model.onnx --trails 5", "--trials"),
        ("tune model.onnx --tim 5m", "--time"),
        ("build model.onnx --ouptut=out", "--output"),
        ("tasks model.onnx --target x86_64-v3", "x86-64-v3"),
        ("tasks model.onnx --target sm80", "cuda-sm80"),
        ("tasks model.onnx --target aarch64-android+dotprd", "dotprod"),
        ("tasks model.onnx --precision bf61", "bf16"),
    ],
)
def test_a_mistyped_word_gets_the_nearest(arguments, meant):
    save_classifier()
    assert f"did you mean {meant}?" in refusal(*arguments.split())
    assert "did you mean" not in refusal("tasks", "model.onnx", "--completely-other")


def test_paths_with_spaces_and_accents_and_each_way_to_write_times_and_shapes():
    Path("mes modèles").mkdir()
    model = save_model(
        "(float[n, m] x) => (float[n, m] y) { y = Softmax(x) }", path="mes modèles/réseau 1.onnx"
    )
    flags = ["--db", "mes modèles/journal é.db"]
    for time, shape in (("90s", "x=3x8"), ("5m", "x=3,8"), ("1h30m", "x=[3, 8]")):
        key = hone(
            "tune", model, "--time", time, "--trials", "2", "--shape", shape, "-o", "sortie à", *flags
        )["device"]
    assert_right({"x": random(3, 8)}, "sortie à", model)
    assert len(hone("db", "best", "--model", model, *flags)) == 1
    assert f"did you mean {key}?" in refusal("build", model, "--device", key[:-1], "-o", "out", *flags)


def test_the_doctor_says_what_is_usable_and_what_is_missing(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "test_bin/cuda"))
    monkeypatch.setenv("STAND_IN_CUDA", "gpus=2")
    Phone(monkeypatch)
    rows = {row["what"]: row for row in hone("doctor")}
    assert all(rows[what]["usable"] for what in ("host", "sandbox", "phones"))
    assert rows["aarch64-android"]["usable"] == COUNTS_ARM64
    assert rows["hexagon-v66"]["usable"] == HAS_HEXAGON
    assert SERIAL in rows["phones"]["detail"]
    assert rows["gpu 1"] == {"what": "gpu 1", "usable": True, "detail": "NVIDIA Stand-In, cuda-sm80"}

    monkeypatch.setenv("PATH", str(Path.cwd()))
    monkeypatch.setenv("STAND_IN_CUDA", "gpus=0")
    missing = {row["what"]: row["detail"] for row in hone("doctor") if not row["usable"]}
    assert "apt install qemu-user" in missing["aarch64-android"]
    assert "apt install adb" in missing["phones"]
    assert "finds no GPU" in missing["gpu 0"]


def test_the_examples_run():
    head = save_model(
        "(float[1, 1000] x) => (float[1, 3] y) { y = MatMul(x, w) }", {"w": random(1000, 3)}, path="head.onnx"
    )
    for model in (save_classifier(224), head):
        hone("build", model, "-o", "out")
    scores = expected_outputs({"image": np.full((1, 3, 224, 224), 0.5, np.float32)})

    def numbers_from(*command, **options):
        return [np.array([output_of(*command, **options).split()], np.float32)]

    shutil.copytree(ROOT / "examples", "examples")
    for file, folder in (("classify.c", "examples/"), ("CMakeLists.txt", "")):
        (command,) = re.findall(r"[*#]   (c.*)", Path("examples", file).read_text())
        output_of(
            "bash",
            "-ec",
            command.replace("classify.c", folder + "classify.c"),
            env=os.environ | {"PWD": str(Path.cwd())},
        )
    assert_close(numbers_from("./classify"), scores)
    assert_close(numbers_from("examples-build/classify"), scores)
    assert_close(numbers_from(sys.executable, "examples/classify.py", env={"PYTHONPATH": "out"}), scores)
    shutil.rmtree("out")
    assert_close(numbers_from("examples-build/two_models"), expected_outputs({"x": scores[0]}, head))


def test_fish_completes_commands_and_flags():
    def offers(line):
        script = f"source '{BUILD}/share/fish/vendor_completions.d/hone.fish'; complete -C '{line}'"
        return output_of("fish", "--no-config", "-c", script, env={"PATH": f"{BIN}:/usr/bin", "HOME": "."})

    assert offers("hone db tr") == "trials\n"
    assert offers("hone db trials --sta") == "--status\n"
    assert "trials" in offers("hone db ").split()


def test_zsh_completes_commands_flags_and_files():
    Path("model.onnx").touch()
    Path(".zshrc").write_text(
        f"fpath+='{BUILD}/share/zsh/vendor-completions'; autoload compinit; compinit -u; bindkey -e"
    )
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"hone db tr\t--sta\t--db mod\t\x01echo >line \nexit\n")
    subprocess.run(
        ["zsh", "-d", "-i"],
        stdin=terminal,
        env={"PATH": f"{BIN}:/usr/bin", "HOME": str(Path.cwd())},
        check=True,
        timeout=120,
    )
    os.close(keyboard)
    os.close(terminal)
    assert Path("line").read_text() == "hone db trials --status --db model.onnx\n"


def test_the_packages_hold_a_hone_that_works_elsewhere():
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    needs = {}
    for package in Path().glob("*.deb"):
        needs[package.name.split("_")[0]] = output_of("dpkg-deb", "--field", package, "Depends")
        output_of("dpkg-deb", "--extract", package, "root")
    assert re.search("hone-agent.*libllvm", needs["hone"], re.IGNORECASE)
    assert "libseccomp" in needs["hone-agent"]
    assert "llvm" not in needs["hone-agent"].lower()

    for program in ("hone", "hone-agent", "hone-runner"):
        for path in re.findall(r"RUNPATH *(.*)", output_of(llvm_tool("llvm-objdump"), "-p", BIN / program)):
            assert all(folder.startswith("/") for folder in path.split(":"))

    environment = {"PATH": f"{Path('root/usr/bin').absolute()}:/usr/bin:/bin"}
    output_of("hone", "tune", save_classifier(), "--trials", "5", "-o", "out", env=environment)
    assert_right({"image": random(1, 3, 32, 32)})
    script = "source root/usr/share/bash-completion/completions/hone; "
    script += "COMP_WORDS=(hone db tr --sta); COMP_CWORD=2; _hone hone"
    assert output_of("bash", "-c", script + "; echo $COMPREPLY", env=environment) == "trials\n"
