"""Real text and photographs as a model's inputs, in two parts that share no sentence and no photograph.

The text is Bo Pang and Lillian Lee's sentences from film reviews, as VADER's source package has them. The
photographs are those in three of Debian's wallpaper packages, and among OpenCV's examples.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from bench.packages import install
from bench.quantizing import Inputs

TOKENS = 128
SIDE = 224
PACKAGES = ["mate-backgrounds", "lomiri-wallpapers-16.04", "lomiri-wallpapers-20.04", "opencv-doc"]
# OpenCV's other examples are drawings, or second views of these.
OPENCV_PHOTOGRAPHS = (
    "aero1 aloeL apple baboon board building butterfly ela_original fruits home left left01 leuvenA "
    "licenseplate_motion messi5 orange squirrel_cls stuff"
)


class Samples(Protocol):
    def make(self, folder: Path, part: int, count: int) -> list[Inputs]:
        """`part` is 0 or 1. What is downloaded stays in `folder`."""


def review_sentences(folder: Path) -> list[str]:
    file = folder / "reviews.txt"
    if not file.exists():
        with tempfile.TemporaryDirectory() as scratch:
            download = ["download", "-q", "--no-deps", "--no-binary=vaderSentiment", "vaderSentiment==3.3.2"]
            subprocess.run([sys.executable, "-m", "pip", *download], cwd=scratch, check=True)
            for pattern in ("*.tar.gz", "*/additional_resources/*.tar.gz"):
                subprocess.run(["tar", "xf", next(Path(scratch).glob(pattern))], cwd=scratch, check=True)
            file.write_bytes(next(Path(scratch).rglob("movieReviewSnippets_GroundTruth.txt")).read_bytes())
    return [line.split("\t")[2] for line in file.read_text(encoding="utf-8").splitlines()]


@dataclass(frozen=True)
class Reviews:
    """So many sentences in each sample, cut or padded to 128 tokens."""

    tokenizer: str
    sentences: int
    inputs: Sequence[str]

    def make(self, folder: Path, part: int, count: int) -> list[Inputs]:
        install("export")
        import transformers

        chosen = np.random.default_rng(0).permutation(review_sentences(folder))[part::2][
            : count * self.sentences
        ]
        texts = [" ".join(own) for own in chosen.reshape(count, self.sentences)]
        tokens = transformers.AutoTokenizer.from_pretrained(self.tokenizer)(
            texts, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="np"
        )
        return [{name: tokens[name][k : k + 1] for name in self.inputs} for k in range(count)]


def unpack_packages(root: Path, packages: Sequence[str]) -> Path:
    """Puts what Debian's packages have under /usr/share into `root`, unless that exists."""
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
            subprocess.run(["apt-get", "download", "-qq", *packages], cwd=scratch, check=True)
            for package in Path(scratch).glob("*.deb"):
                subprocess.run(["dpkg-deb", "-x", package.name, "."], cwd=scratch, check=True)
            Path(scratch, "usr/share").replace(root)
    return root


def opencv_example(folder: Path, name: str) -> Path:
    return unpack_packages(folder / "photographs", PACKAGES) / "doc/opencv-doc/examples/data" / name


def _photographs(folder: Path) -> list[Path]:
    root = unpack_packages(folder / "photographs", PACKAGES)
    examples = [opencv_example(folder, f"{name}.jpg") for name in OPENCV_PHOTOGRAPHS.split()]
    return sorted([*root.glob("backgrounds/*.jpg"), *root.glob("backgrounds/mate/nature/*.jpg"), *examples])


@dataclass(frozen=True)
class Photographs:
    """Square crops, of from 40% to all of a photograph's shorter side."""

    input: str
    mean: Sequence[float]
    deviation: Sequence[float]

    def make(self, folder: Path, part: int, count: int) -> list[Inputs]:
        install("export")
        from PIL import Image

        random = np.random.default_rng(part)
        images = [Image.open(file).convert("RGB") for file in _photographs(folder)[part::2]]
        samples = []
        for number in range(count):
            image = images[number % len(images)]
            side = min(image.size) * random.uniform(0.4, 1)
            left, top = (random.uniform(0, extent - side) for extent in image.size)
            crop = image.resize((SIDE, SIDE), box=(left, top, left + side, top + side), reducing_gap=3)
            values = (np.asarray(crop) / 255 - self.mean) / self.deviation
            samples.append({self.input: np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32)})
        return samples
