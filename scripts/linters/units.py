"""The translation units that cover a set of files: how each is compiled, and what it reads."""

import json
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Unit:
    file: Path
    # The compiler and its flags, without input or output. CMake writes their paths absolute.
    command: tuple[str, ...]
    target: str | None = None


def _run(*command: str | Path, cwd: Path) -> None:
    subprocess.run(command, cwd=cwd, check=True, text=True, stdout=subprocess.PIPE)


def _built_units(root: Path) -> dict[Path, Unit]:
    build = root / "build"
    if not (build / "build.ninja").exists():
        _run("cmake", "--preset", "default", cwd=root)
    _run("ninja", "build.ninja", cwd=build)
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        words = shlex.split(entry["command"])
        output = words.index("-o")
        target = re.search(r"CMakeFiles/([^/]+)\.dir/", words[output + 1])
        if not file.is_relative_to(build):
            units[file] = Unit(file, tuple(words[:output]), target[1] if target else None)
    return units


EXAMPLE_MACROS = {
    "model": [
        *("NUM_INPUTS 1", "NUM_OUTPUTS 1", "NUM_DIMS 0", "BYTES_OF_INPUTS {4}", "BYTES_OF_OUTPUTS {4}"),
        *("CONTEXT 8", "INPUT_INPUT_IDS 0", "OUTPUT_LOGITS 0", "RANK_OF_OUTPUT_LOGITS 3"),
    ],
    "head": ["BYTES_OF_INPUTS {4}", "BYTES_OF_OUTPUTS {4}"],
}


def _example_headers(root: Path) -> Path:
    """A folder with the headers of the libraries that the examples use."""
    folder = root / "build/examples"
    folder.mkdir(exist_ok=True)
    for name, macros in EXAMPLE_MACROS.items():
        constants = "".join(f"#define {name.upper()}_{macro}\n" for macro in macros)
        text = (root / "compiler/library/templates/header.h.in").read_text()
        values = {"NAME": name, "MACRO": name.upper(), "VERSION": "", "CONSTANTS": constants, "GPU": ""}
        for key, value in values.items():
            text = text.replace(f"@{key}@", value)
        (folder / f"{name}.h").write_text("#pragma clang system_header\n" + text)
    return folder


def _processor_flags(file: Path) -> tuple[str, ...]:
    """C in a folder that is named after a processor is for that one."""
    if file.parent.name == "hexagon":
        return ("-xc", "--target=hexagon-unknown-linux-musl", "-ffreestanding")
    if file.parent.name == "android":
        return ("-xc", "--target=aarch64-unknown-linux-android29", "-ffreestanding")
    if file.parent.name == "arm64":
        return ("-xc", "--target=aarch64-linux-gnu", "-isystem", "/usr/aarch64-linux-gnu/include")
    return ()


def _loose_unit(root: Path, file: Path) -> Unit:
    """For what no CMake target compiles, such as the runtime's C, which becomes bitcode."""
    if file.suffix == ".c" or _processor_flags(file):
        includes = _example_headers(root) if file.is_relative_to(root / "examples") else root
        return Unit(file, ("/usr/bin/clang-22", "-std=c11", f"-I{includes}", *_processor_flags(file)))
    return Unit(file, ("/usr/bin/clang++-22", "-xc++", "-std=c++20", f"-I{root}"))


def _generate_headers(root: Path, units: Iterable[Unit]) -> None:
    """Makes what the units' targets need before they compile (protobuf's classes), and no more."""
    targets = sorted({f"cmake_object_order_depends_target_{unit.target}" for unit in units if unit.target})
    if targets:
        _run("ninja", *targets, cwd=root / "build")


def _scan(root: Path, units: Sequence[Unit], jobs: int) -> dict[Unit, set[Path]]:
    """Every file that each unit reads; none for one that does not preprocess, as clang-tidy will say."""
    entries = [
        {"directory": str(root), "file": str(unit.file), "arguments": [*unit.command, "-c", str(unit.file)]}
        for unit in units
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        json.dump(entries, database)
        database.flush()
        command = ["clang-scan-deps-22", "-j", str(jobs), f"-compilation-database={database.name}"]
        rules = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    reads = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        _, source, *headers = (word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", rule))
        reads[Path(source)] = {Path(name) for name in (source, *headers)}
    return {unit: reads.get(unit.file, set()) for unit in units}


def covering_units(root: Path, files: Sequence[Path], jobs: int) -> dict[Unit, set[Path]]:
    """Each source's unit, and one that includes each header, with the files that they read."""
    built = _built_units(root)
    sources = [built.get(file) or _loose_unit(root, file) for file in files if file.suffix != ".h"]
    _generate_headers(root, sources)
    chosen = _scan(root, sources, jobs)

    others: dict[Unit, set[Path]] | None = None
    for header in (file for file in files if file.suffix == ".h"):
        if any(header in reads for reads in chosen.values()):
            continue
        if others is None:
            _generate_headers(root, built.values())
            others = _scan(root, list(built.values()), jobs)
        users = [unit for unit, reads in others.items() if header in reads]
        if users:
            nearest = min(users, key=lambda unit: (unit.file != header.with_suffix(".cc"), unit.file))
            chosen[nearest] = others[nearest]
        else:
            chosen |= _scan(root, [_loose_unit(root, header)], jobs)
    return chosen
