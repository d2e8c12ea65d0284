"""Real inputs for the zoo's models. Each function takes the folder of downloads, and gives a list of runs.

The recording is a LibriVox reading of Sense and Sensibility, from Debian's pocketsphinx-testdata. The images
are among OpenCV's examples.
"""

import json
import wave
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench.checkout import ROOT
from bench.packages import install
from bench.quantizing import Inputs
from bench.real_samples import Reviews, opencv_example, unpack_packages
from bench.tensors import Tensor

MakeInputs = Callable[[Path], list[Inputs]]

RECORDING = "pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0870.wav"
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
# "The quick brown fox jumps over the lazy dog."
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def _hub_json(repository: str, file: str) -> Any:
    from huggingface_hub import hf_hub_download

    return json.loads(Path(hf_hub_download(repository, file)).read_text(encoding="utf-8"))


def recording(folder: Path) -> Tensor:
    """Seven seconds at 16 kHz."""
    with wave.open(
        str(unpack_packages(folder / "recordings", ["pocketsphinx-testdata"]) / RECORDING)
    ) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 32768


def text(tokenizer: str, *inputs: str) -> MakeInputs:
    return lambda folder: Reviews(tokenizer, 5, inputs).make(folder, 0, 3)


def speech_chunks(folder: Path) -> list[Inputs]:
    """Silero's own wrapper puts the last 64 samples before each chunk of 512."""
    samples = np.pad(recording(folder), (64, 0))
    return [{"input": samples[None, at : at + 576]} for at in range(0, len(samples) - 576, 512)]


def speech(folder: Path) -> list[Inputs]:
    parts = (recording(folder)[:length] for length in (80_000, 21_337))
    return [{"input_values": ((part - part.mean()) / part.std())[None]} for part in parts]


def speech_spectrum(folder: Path) -> list[Inputs]:
    install("export")
    import transformers

    extract = transformers.AutoFeatureExtractor.from_pretrained("openai/whisper-tiny")
    return [
        {
            "input_features": extract(
                recording(folder), sampling_rate=16000, return_tensors="np"
            ).input_features
        }
    ]


def piper_phonemes(folder: Path) -> list[Inputs]:
    """With both noise scales at zero, so that the waveform can be compared."""
    del folder
    ids = _hub_json("rhasspy/piper-voices", PIPER_VOICE + ".json")["phoneme_id_map"]
    runs = []
    for phonemes in (PHONEMES, PHONEMES[:22]):
        spaced = [number for phoneme in "^" + phonemes for number in ids[phoneme] + ids["_"]] + ids["$"]
        scales = np.array([0, 1, 0], np.float32)
        runs.append({"input": np.array([spaced]), "input_lengths": np.array([len(spaced)]), "scales": scales})
    return runs


def kokoro_phonemes(folder: Path) -> list[Inputs]:
    """The style is seeded noise, since the voices are separate files."""
    del folder
    ids = _hub_json(KOKORO, "tokenizer.json")["model"]["vocab"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return [
        {
            "input_ids": np.array([[0, *map(ids.get, phonemes), 0]]),
            "style": style,
            "speed": np.ones(1, np.float32),
        }
        for phonemes in (PHONEMES, PHONEMES[:22])
    ]


def image(
    name: str,
    file: str,
    sizes: Sequence[tuple[int, int]],
    scaling: tuple[Any, Any] = IMAGENET,
    box: tuple[int, int, int, int] | None = None,
) -> MakeInputs:
    """`box` of the image, resized to each height and width."""

    def make(folder: Path) -> list[Inputs]:
        install("export")
        from PIL import Image

        picture = Image.open(opencv_example(folder, file)).convert("RGB")
        pixels = (np.asarray(picture.resize((width, height), box=box)) / 255 for height, width in sizes)
        return [
            {name: ((it - scaling[0]) / scaling[1]).transpose(2, 0, 1)[None].astype(np.float32)}
            for it in pixels
        ]

    return make


def file_ends(folder: Path) -> list[Inputs]:
    """Magika reads the first and the last kilobyte of a file."""
    del folder
    files = ((ROOT / name).read_bytes() for name in ("README.md", "scripts/test", "runtime/pool.c"))
    return [{"bytes": np.array([list(data[:1024] + data[-1024:])], np.int32)} for data in files]
