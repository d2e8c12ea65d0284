"""The table of decoders' files. Each is made when it is first asked for, in models/decoders/NAME/."""

from dataclasses import dataclass

from bench.decoder_llama import Gguf
from bench.decoder_sources import Checkpoint, Files, GenAiBuild, HubCheckpoint, OptimumExport, SeededLlama

SMOLLM2 = HubCheckpoint("HuggingFaceTB/SmolLM2-135M-Instruct")
GPT2 = HubCheckpoint("openai-community/gpt2")
WHISPER = HubCheckpoint("openai/whisper-tiny")
# The layers of Llama 3.2 1B. With SmolLM2's vocabulary, they come to 1.07 billion parameters.
BILLION = Files(
    "1b-checkpoint", SeededLlama(SMOLLM2, layers=16, width=2048, inner_width=8192, heads=32, cached_heads=8)
)


@dataclass(frozen=True)
class Contest:
    """One model at one size of weights, as each engine reads it."""

    onnx: Files
    # GenAI leaves out the other positions' logits only if its builder was told to.
    genai: Files
    gguf: Files


def _contest(name: str, checkpoint: Checkpoint, precision: str, file_type: str) -> Contest:
    return Contest(
        Files(f"{name}-genai-{precision}", GenAiBuild(checkpoint, precision)),
        Files(f"{name}-genai-{precision}-last", GenAiBuild(checkpoint, precision, last_position=True)),
        Files(f"{name}-gguf-{file_type.lower()}", Gguf(checkpoint, file_type)),
    )


# By model, and then by weights.
CONTESTS = {
    "smollm2": {
        "fp32": _contest("smollm2", SMOLLM2, "fp32", "F32"),
        "int8": _contest("smollm2", SMOLLM2, "int8-tied", "Q8_0"),
        "int4": _contest("smollm2", SMOLLM2, "int4", "Q4_0"),
    },
    "1b": {"int4": _contest("1b", BILLION, "int4", "Q4_0")},
}

_OTHERS = [
    Files("smollm2-genai-int8", GenAiBuild(SMOLLM2, "int8")),
    Files("smollm2-optimum", OptimumExport(SMOLLM2, "text-generation-with-past")),
    Files("gpt2-optimum", OptimumExport(GPT2, "text-generation-with-past")),
    Files("whisper-tiny-optimum", OptimumExport(WHISPER, "automatic-speech-recognition-with-past")),
]
_CONTESTED = [
    files for sizes in CONTESTS.values() for it in sizes.values() for files in (it.onnx, it.genai, it.gguf)
]
FILES = {files.name: files for files in (*_CONTESTED, *_OTHERS)}
