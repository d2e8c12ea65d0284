"""Runs clang-tidy, except on units that it has passed before.

A pass is remembered under a hash of all that decides it: the tool's version, its configuration, the flags,
and the content of every file read. Paths count from the checkout's root, so all clones share the results.
"""

import functools
import hashlib
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from linters.units import Unit, covering_units

TOOL = "clang-tidy-22"


class _Keys:
    def __init__(self, root: Path) -> None:
        self._root = root
        # The lines after the first name the host's CPU.
        self._version = subprocess.check_output([TOOL, "--version"], text=True).splitlines()[0]
        self._digest = functools.cache(lambda file: hashlib.sha256(file.read_bytes()).hexdigest())
        self._config = functools.cache(self._config_of)

    def _config_of(self, folder: Path) -> set[Path]:
        """The naming check reads the configuration that applies to each header, too."""
        folders = (parent for parent in (folder, *folder.parents) if parent.is_relative_to(self._root))
        return {parent / ".clang-tidy" for parent in folders if (parent / ".clang-tidy").exists()}

    def _portable(self, word: str | Path) -> str:
        return str(word).replace(str(self._root), "<root>")

    def of(self, unit: Unit, reads: set[Path]) -> str:
        configs = set().union(*(self._config(file.parent) for file in reads))
        contents = sorted(f"{self._portable(file)} {self._digest(file)}" for file in reads | configs)
        command = map(self._portable, (str(unit.file), *unit.command))
        return hashlib.sha256("\n".join([self._version, *command, *contents]).encode()).hexdigest()


def _tidy(root: Path, unit: Unit) -> subprocess.CompletedProcess[str]:
    command = ["nice", TOOL, "--quiet", str(unit.file), "--", *unit.command[1:]]
    return subprocess.run(command, cwd=root, text=True, capture_output=True, check=False)


def check(root: Path, files: Sequence[Path], cache: Path, jobs: int) -> bool:
    if not files:
        return True
    cache.mkdir(parents=True, exist_ok=True)
    units = covering_units(root, files, jobs)
    keys = _Keys(root)
    marks = {unit: cache / keys.of(unit, reads) for unit, reads in units.items() if reads}
    pending = [unit for unit in units if unit not in marks or not marks[unit].exists()]
    print(f"clang-tidy: {len(pending)} to check, {len(units) - len(pending)} unchanged", flush=True)

    faults: set[str] = set()
    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(_tidy, root, unit): unit for unit in pending}
        for future in as_completed(running):
            unit, result = running[future], future.result()
            if result.returncode != 0:
                # A header's fault is found in every unit that includes it, and is told once.
                report = result.stdout or f"{unit.file}: {result.stderr}"
                for fault in re.split(r"(?m)^(?=\S+: error: )", report):
                    if fault not in faults:
                        faults.add(fault)
                        print(fault, end="", flush=True)
            # A file that was edited meanwhile is not the one that the key stands for.
            elif unit in marks and marks[unit].name == _Keys(root).of(unit, units[unit]):
                marks[unit].touch()
    finally:
        pool.shutdown(cancel_futures=True)
    return not faults
