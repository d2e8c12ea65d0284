"""The cache of clang-tidy's passes must never hide a fault, and must serve every clone."""

import shutil
import subprocess

import pytest

from linters import clang_tidy

pytestmark = pytest.mark.skipif(not shutil.which(clang_tidy.TOOL), reason="this system has no LLVM 22")

FILES = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.25)\nproject(p CXX)\nadd_library(p unit.cc)\n",
    ".clang-tidy": "Checks: -*,modernize-use-nullptr\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n",
    "unit.cc": '#include "unit.h"\ntypedef int Count;\n#ifdef FAULT\nint* flagged = 0;\n#endif\n',
    "unit.h": "inline int* excused = 0;  // NOLINT\n",
}


def make_project(root):
    root.mkdir()
    for name, text in FILES.items():
        (root / name).write_text(text)
    flags = ["-DCMAKE_CXX_COMPILER=clang++-22", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    subprocess.run(["cmake", "-GNinja", "-S", root, "-B", root / "build", *flags], check=True)
    return root


def check(root, name="unit.cc"):
    return clang_tidy.check(root, [root / name], root.parent / "cache", jobs=1)


def test_a_clone_in_another_folder_is_not_checked_again(tmp_path, capsys):
    assert check(make_project(tmp_path / "first"))
    assert "1 to check" in capsys.readouterr().out
    assert check(make_project(tmp_path / "second clone"))
    assert "0 to check" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("unit.cc", "#ifdef", "#ifndef"),
        ("unit.cc", "unit.h", "missing.h"),
        ("unit.h", "NOLINT", "a comment"),
        (".clang-tidy", "use-nullptr", "use-using"),
        ("CMakeLists.txt", "add_library", "add_compile_options(-DFAULT)\nadd_library"),
    ],
)
def test_a_change_to_any_input_is_seen_until_it_is_mended(tmp_path, name, old, new):
    root = make_project(tmp_path / "project")
    assert check(root)
    (root / name).write_text(FILES[name].replace(old, new))
    assert not check(root)
    assert not check(root)


@pytest.mark.parametrize("header", ["unit.h", "unused.h"])
def test_a_header_alone_is_checked(tmp_path, capsys, header):
    root = make_project(tmp_path / "project")
    (root / header).write_text("inline int* flagged = 0;\n")
    assert not check(root, header)
    assert "modernize-use-nullptr" in capsys.readouterr().out
