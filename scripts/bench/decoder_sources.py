"""The ways in which a decoder's files come to be: each is its makers' own tool, run as a user runs it."""

import json
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bench.errors import BenchError, progress
from bench.packages import install


class Source(Protocol):
    def write(self, folder: Path, models: Path) -> None:
        """Fills the empty `folder`. What it is made from is kept in `models`."""


@dataclass(frozen=True)
class Files:
    """A folder of files that belong together."""

    name: str
    source: Source

    def ensure(self, models: Path) -> Path:
        folder = (models / "decoders" / self.name).absolute()
        if not folder.exists():
            progress(f"Making {folder}")
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".making-", dir=folder.parent) as scratch:
                draft = Path(scratch, self.name)
                draft.mkdir()
                self.source.write(draft, models)
                draft.replace(folder)
        return folder


class Checkpoint(Protocol):
    def ensure(self, models: Path) -> Path:
        """A folder that transformers can load."""


def run_tool(what: str, command: Sequence[str | Path], folder: Path | None = None) -> None:
    """These tools print thousands of lines, which matter only if they fail."""
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        progress("\n".join(done.stdout.splitlines()[-30:]))
        raise BenchError(f"{what} ended with status {done.returncode}")


@dataclass(frozen=True)
class HubCheckpoint:
    repository: str

    def ensure(self, models: Path) -> Path:
        from huggingface_hub import snapshot_download

        del models
        wanted = ["*.json", "merges.txt", "model.safetensors"]
        try:
            return Path(snapshot_download(self.repository, allow_patterns=wanted, ignore_patterns="*/*"))
        except OSError as error:
            raise BenchError(f"cannot download {self.repository}: {error}") from error


@dataclass(frozen=True)
class SeededLlama:
    """Another checkpoint's tokenizer and settings, at other sizes and with seeded random weights."""

    like: Checkpoint
    layers: int
    width: int
    inner_width: int
    heads: int
    cached_heads: int

    def write(self, folder: Path, models: Path) -> None:
        install("export")
        import torch
        import transformers

        original = self.like.ensure(models)
        config = transformers.AutoConfig.from_pretrained(
            original,
            num_hidden_layers=self.layers,
            hidden_size=self.width,
            intermediate_size=self.inner_width,
            num_attention_heads=self.heads,
            num_key_value_heads=self.cached_heads,
            head_dim=self.width // self.heads,
            initializer_range=self.width**-0.5,
        )
        torch.manual_seed(0)
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
        for file in original.glob("tokenizer*.json"):
            (folder / file.name).write_bytes(file.read_bytes())


def _every_product_in_int8(checkpoint: Path) -> str:
    """As the builder's --target_options, which take no pattern for a node's name."""
    layers = json.loads((checkpoint / "config.json").read_text())["num_hidden_layers"]
    parts = ("attn/qkv_proj", "attn/o_proj", "mlp/gate_proj", "mlp/up_proj", "mlp/down_proj")
    nodes = [{"name": f"/model/layers.{layer}/{part}/MatMul"} for layer in range(layers) for part in parts]
    overrides = [{"match": match, "type": "int8"} for match in ({"preset": "last_matmul"}, *nodes)]
    return json.dumps({"quant_config": {"weights": {"overrides": overrides}}})


@dataclass(frozen=True)
class GenAiBuild:
    """By ONNX Runtime GenAI's builder, for the CPU."""

    checkpoint: Checkpoint
    # One of the builder's, or "int8-tied". Its own int8 keeps a float32 copy of tied embeddings, which
    # it does not for an int4 model whose every product is raised to 8 bits.
    precision: str
    last_position: bool = False

    def write(self, folder: Path, models: Path) -> None:
        install("export")
        install("genai")
        checkpoint = self.checkpoint.ensure(models)
        weights, options = ["-p", self.precision], ["hf_token=false"]
        if self.precision == "int8-tied":
            weights = ["-p", "int4", "--target_options", _every_product_in_int8(checkpoint)]
            # With its default quantiser, the builder's look-up names a table that does not exist.
            options += ["op_types_to_quantize=MatMul/Gather", "shared_embeddings=true", "algo_config=rtn"]
        if self.last_position:
            options.append("prune_lm_head=true")
        flags = [*weights, "-e", "cpu", "--extra_options", *options]
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        run_tool("GenAI's builder", [*builder, "-i", checkpoint, "-o", folder, *flags], folder.parent)


def _optimum_python() -> Path:
    """Its environment hides the newer transformers of this one, and shares the gigabytes of PyTorch."""
    install("export")
    venv = Path(sys.prefix, "optimum")
    install("optimum", venv)
    packages = Path(sysconfig.get_path("purelib"))
    (venv / packages.relative_to(sys.prefix) / "checkout.pth").write_text(f"{packages}\n")
    return venv / "bin/python"


@dataclass(frozen=True)
class OptimumExport:
    checkpoint: Checkpoint
    task: str

    def write(self, folder: Path, models: Path) -> None:
        exporter: list[str | Path] = [_optimum_python(), "-m", "optimum.exporters.onnx"]
        flags: list[str | Path] = ["--model", self.checkpoint.ensure(models), "--task", self.task]
        run_tool("Optimum's exporter", [*exporter, *flags, folder])
