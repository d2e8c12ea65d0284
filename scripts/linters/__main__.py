"""Checks C and C++ (clang-format, clang-tidy), Python (ruff, mypy) and shell (shellcheck)."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from linters import clang_tidy

ROOT = Path(__file__).resolve().parents[2]


def project_files() -> list[Path]:
    """Every file that is committed or could be."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted({ROOT / name for name in names if (ROOT / name).is_file()})


def is_shell(file: Path) -> bool:
    with file.open("rb") as stream:
        return file.suffix == ".sh" or bool(re.match(rb"#!.*\b(ba)?sh\b", stream.readline(80)))


def run(command: Sequence[str | Path], files: Sequence[Path]) -> bool:
    names = [file.relative_to(ROOT) for file in files]
    return not files or subprocess.call([*command, *names], cwd=ROOT) == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/lint", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="FILE", help="file or folder (default: all)")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_intermixed_args()

    files = project_files()
    paths = [path.resolve() for path in args.paths] or [ROOT]
    for path in paths:
        if not any(file.is_relative_to(path) for file in files):
            parser.error(f"{path} is not a file of this project, or a folder with one")
    files = [file for file in files if any(file.is_relative_to(path) for path in paths)]

    native = [file for file in files if file.suffix in (".c", ".cc", ".h")]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]
    tools = Path(sys.executable).parent
    passed = {
        "clang-format": run(["clang-format-22", "--dry-run", "--Werror"], native),
        "ruff check": run([tools / "ruff", "check", "--quiet"], python),
        "ruff format": run([tools / "ruff", "format", "--quiet", "--diff"], python),
        "mypy": run([tools / "mypy", "--no-error-summary", "--cache-dir", args.cache / "mypy"], typed),
        "shellcheck": run(["shellcheck"], [file for file in files if is_shell(file)]),
        "clang-tidy": clang_tidy.check(ROOT, native, args.cache / "clang-tidy", args.jobs),
    }
    failed = [tool for tool, clean in passed.items() if not clean]
    print(f"lint: faults found by {', '.join(failed)}" if failed else "lint: clean")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.output or ''}error: {error.cmd[0]} failed; scripts/setup prepares the build")
    except KeyboardInterrupt:
        sys.exit(130)
