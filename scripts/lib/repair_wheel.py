"""usage: repair_wheel.py WHEEL PROGRAMS OUT

Runs auditwheel on a bare wheel, and adds the licences of the libraries that it bundles. PROGRAMS is the
folder that the wheel's programs were built in.
"""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import auditwheel.main
import auditwheel.policy
from auditwheel.libc import Libc

# manylinux leaves these to the system. conda-forge's are newer than any system's, so they are bundled too.
CONDA_RUNTIME = {"libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"}
CONDA_SYMBOLS = {"GLIBCXX", "CXXABI", "GCC", "ZLIB"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def libraries_of(programs: Path) -> dict[str, Path]:
    found = re.findall(r"(\S+) => (/.+) \(0x", output_of("ldd", *programs.iterdir()))
    return {name: Path(path).resolve() for name, path in found}


def debian_licences(library: Path) -> dict[str, Path]:
    # dpkg lists some files under /lib, which is a link to /usr/lib.
    package = output_of("dpkg-query", "--search", f"*/{library.parent.name}/{library.name}").split(":")[0]
    notice = Path("/usr/share/doc", package, "copyright")
    shared = Path("/usr/share/common-licenses").iterdir()
    cited = {f"common-licenses/{text.name}": text for text in shared if str(text) in notice.read_text()}
    return {f"{package}/copyright": notice, **cited}


def conda_licences(prefix: Path, libraries: set[Path]) -> dict[str, Path]:
    licences = {}
    for record in (prefix / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        files = {prefix / name for name in package["files"]}
        if files.isdisjoint(libraries):
            continue
        unpacked = Path(package["extracted_package_dir"])
        if not unpacked.is_dir():
            sys.exit(f"conda's package cache has lost the licence of {package['name']}. Remove {prefix}.")
        texts = {text for text in files if text.is_relative_to(prefix / "share/licenses")}
        texts |= {text for text in (unpacked / "info/licenses").rglob("*") if text.is_file()}
        for number, text in enumerate(sorted(texts)):
            licences[f"{package['name']}/{number}-{text.name}"] = text
    return licences


def main() -> int:
    wheel, programs, out = map(Path, sys.argv[1:])
    libraries = libraries_of(programs)
    prefix = libraries["libstdc++.so.6"].parent.parent
    is_conda = (prefix / "conda-meta").is_dir()

    # auditwheel has no flag for this. Its version is pinned.
    policy_files = auditwheel.policy._POLICY_JSON_MAP
    policies = json.loads(policy_files[Libc.GLIBC].read_text())
    if is_conda:
        for policy in policies:
            policy["lib_whitelist"] = sorted(set(policy["lib_whitelist"]) - CONDA_RUNTIME)
            for versions in policy["symbol_versions"].values():
                for name in CONDA_SYMBOLS:
                    versions.pop(name, None)
        policy_files[Libc.GLIBC] = wheel.with_name("policies.json")
        policy_files[Libc.GLIBC].write_text(json.dumps(policies))

    bundled = {path for name, path in libraries.items() if name not in policies[-1]["lib_whitelist"]}
    if is_conda:
        licences = conda_licences(prefix, bundled)
    else:
        licences = {name: text for library in bundled for name, text in debian_licences(library).items()}
    with zipfile.ZipFile(wheel, "a", strict_timestamps=False) as archive:
        info = next(name for name in archive.namelist() if name.endswith(".dist-info/WHEEL"))
        for name, text in sorted(licences.items()):
            archive.write(text, str(Path(info).with_name("licenses") / name))

    sys.argv = ["auditwheel", "repair", "--strip", "--wheel-dir", str(out), str(wheel)]
    return int(auditwheel.main.main() or 0)


if __name__ == "__main__":
    sys.exit(main())
