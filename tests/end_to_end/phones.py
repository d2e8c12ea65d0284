"""A phone made of a folder, qemu and the stand-ins."""

import os
import subprocess
from pathlib import Path

from bench.checkout import BUILD, ROOT, llvm_tool

SERIAL = "1A2B3C"
SYSTEM = Path("/usr/aarch64-linux-gnu")
COMPILER = [
    llvm_tool("clang"),
    "--target=aarch64-linux-gnu",
    "-fuse-ld=lld",
    "-nostdlib",
    "-isystem",
    SYSTEM / "include",
]


class Phone:
    """A Snapdragon 888 with a little core and a big one, and glibc in the place of Android's libraries."""

    def __init__(self, monkeypatch):
        self.root = Path("phone").absolute()
        for folder in ("data/local/tmp", "lib", "system/bin", "vendor/lib64"):
            (self.root / folder).mkdir(parents=True)
        for name in ("system/bin/linker64", "lib/ld-linux-aarch64.so.1"):
            (self.root / name).symlink_to(SYSTEM / "lib/ld-linux-aarch64.so.1")
        for name in ("libc.so.6", "libc.so", "libdl.so"):
            (self.root / "lib" / name).symlink_to(SYSTEM / "lib/libc.so.6")
        self.fastrpc = self.root / "vendor/lib64/libcdsprpc.so"
        source = ROOT / "tests/stand_ins/arm64/cdsprpc.c"
        subprocess.run([*COMPILER, "-shared", "-fPIC", "-I", ROOT, source, "-o", self.fastrpc], check=True)

        self.little, self.big = sorted(os.sched_getaffinity(0))[:2]
        for core, speed in ((self.little, 1804800), (self.big, 2841600)):
            self.write(f"sys/devices/system/cpu/cpu{core}/cpufreq/cpuinfo_max_freq", speed)
        properties = [
            "product.cpu.abi=arm64-v8a",
            "build.version.sdk=33",
            "soc.model=SM8350",
            f"serialno={SERIAL}",
        ]
        self.write("properties", "\n".join("ro." + line for line in properties))
        self.write("state", "device")
        self.set_health()
        monkeypatch.setenv("PHONE", str(self.root))
        monkeypatch.setenv("STAND_IN_DSP", str(BUILD / "device_agent/probe/emulated_hexagon_probe.elf"))
        monkeypatch.setenv("PATH", f"{ROOT}/tests/stand_ins:{os.environ['PATH']}")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / "draft").write_text(f"{text}\n")
        (self.root / "draft").replace(self.root / name)

    def set_health(self, percent=80, thermal_status=0):
        self.write(
            "battery",
            f"Current Battery Service state:\n  present: true\n  level: {percent}\n  temperature: 280",
        )
        self.write("thermalservice", f"IsStatusOverride: false\nThermal Status: {thermal_status}")

    def unplug(self):
        (self.root / "state").unlink()

    def commands(self, word):
        return [line for line in (self.root / "commands").read_text().splitlines() if word in line]

    def probe(self, cores):
        """The process of the latest probe on the DSP, or on that core."""
        return int((self.root / f"pid-{cores}").read_text())

    def run(self, source, library, skeletons, names=("model",), cpu="cortex-a53"):
        """Builds a C program against the libraries in a folder, and runs it as an app would."""
        flags = [SYSTEM / "lib/Scrt1.o", SYSTEM / "lib/libc.so.6", "-I", library, "-L", library]
        subprocess.run([*COMPILER, *flags, source, *(f"-l{name}" for name in names), "-o", "app"], check=True)
        settings = [
            "-E",
            f"LD_LIBRARY_PATH={Path(library).absolute()}:/vendor/lib64",
            "-E",
            f"ADSP_LIBRARY_PATH={skeletons}",
        ]
        return subprocess.run(
            ["qemu-aarch64", "-cpu", cpu, "-L", self.root, *settings, "app"], capture_output=True, text=True
        )
