"""The table of benchmark models. A new model is one entry in MODELS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.checkout import ROOT
from bench.errors import UsageError
from bench.sources import (
    Classifier,
    HubFile,
    Layer,
    Matmul,
    Seeded,
    Source,
    TextEncoder,
    Timm,
    TorchExport,
    TorchNetwork,
    Transformer,
)

DEFAULT_FOLDER = ROOT / "models"


@dataclass(frozen=True)
class Model:
    name: str
    group: str
    source: Source
    dims: Mapping[str, int] = field(default_factory=dict)

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name}.onnx"


ONE_SENTENCE = {"batch_size": 1, "sequence_length": 128}
MINILM = HubFile("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
SST2 = Classifier("distilbert/distilbert-base-uncased-finetuned-sst-2-english", reads_text=True)


def _vision(name: str, network: TorchNetwork) -> list[Model]:
    return [
        Model(name, "networks", TorchExport(network, dynamo=True)),
        Model(f"{name}-legacy", "exports", TorchExport(network, dynamo=False)),
    ]


def _text(name: str, published: HubFile, network: TorchNetwork) -> list[Model]:
    return [
        Model(name, "networks", published, ONE_SENTENCE),
        Model(f"{name}-dynamo", "exports", TorchExport(network, dynamo=True), ONE_SENTENCE),
        Model(f"{name}-legacy", "exports", TorchExport(network, dynamo=False), ONE_SENTENCE),
    ]


def _matmul(*extents: int) -> list[Model]:
    """The extents are [batch...,] M, N, K."""
    size = "x".join(map(str, extents))
    return [
        Model(f"matmul-{size}-{layout.lower()}", "matmuls", Matmul(extents, layout))
        for layout in ("NN", "NT", "TN", "TT")
    ]


def _further(name: str, network: TorchNetwork, group: str = "coverage") -> Model:
    dims = ONE_SENTENCE if isinstance(network, TextEncoder) else {}
    return Model(name, group, TorchExport(network, dynamo=True), dims)


MODELS = [
    *_vision("resnet18", Timm("resnet18.a1_in1k")),
    *_vision("resnet50", Timm("resnet50.a1_in1k")),
    *_vision("mobilenetv2", Timm("mobilenetv2_100.ra_in1k")),
    *_text(
        "minilm",
        MINILM,
        TextEncoder("sentence-transformers/all-MiniLM-L6-v2"),
    ),
    _further("efficientnet-b0", Timm("efficientnet_b0.ra_in1k"), "networks"),
    _further("squeezenet", Seeded("squeezenet1_1"), "networks"),
    _further("densenet121", Timm("densenet121.ra_in1k")),
    _further("bert-base", TextEncoder("google-bert/bert-base-uncased"), "networks"),
    _further(
        "vit-b16", Transformer("google/vit-base-patch16-224", "pixel_values", (1, 3, 224, 224)), "networks"
    ),
    Model("minilm-16", "workloads", MINILM, ONE_SENTENCE | {"sequence_length": 16}),
    _further("yolov8n", Seeded("yolov8n", (1, 3, 640, 640)), "workloads"),
    _further("deeplabv3", Seeded("deeplab", (1, 3, 512, 512)), "workloads"),
    _further("unet-groupnorm", Seeded("unet_groupnorm", (1, 3, 512, 512)), "workloads"),
    _further("gpt2", Transformer("openai-community/gpt2", "input_ids", (1, 128))),
    _further("whisper-tiny", Transformer("openai/whisper-tiny", "input_features", (1, 80, 3000), "encoder")),
    _further("unet", Seeded("unet", (1, 3, 128, 128))),
    _further("detector", Seeded("detector", (1, 3, 320, 320))),
    _further("distilbert-sst2", SST2, "classifiers"),
    _further("vit-imagenet", Classifier("google/vit-base-patch16-224", reads_text=False), "classifiers"),
    _further("resnet50-batch8", Timm("resnet50.a1_in1k", batch=8), "batches"),
    Model("minilm-batch8", "batches", MINILM, ONE_SENTENCE | {"batch_size": 8}),
    _further("resnet18-160", Timm("resnet18.a1_in1k", side=160), "sizes"),
    Model("resnet-3x3", "layers", Layer((1, 128, 28, 28), (128, 128, 3, 3))),
    Model("resnet-1x1", "layers", Layer((1, 1024, 14, 14), (256, 1024, 1, 1))),
    Model("mobilenet-depthwise", "layers", Layer((1, 144, 56, 56), (144, 1, 3, 3))),
    Model("bert-dense", "layers", Layer((128, 768), (3072, 768))),
    *_matmul(128, 768, 768),
    *_matmul(512, 512, 512),
    *_matmul(12, 128, 128, 64),
]


def listing() -> str:
    groups = dict.fromkeys(model.group for model in MODELS)
    lines = [f"  {group}: {' '.join(m.name for m in MODELS if m.group == group)}" for group in groups]
    return "\n".join(["groups and their models:", *lines, "  all: every model"])


def select(names: Sequence[str]) -> list[Model]:
    """The models that these names of models and groups stand for, each once."""
    chosen: dict[str, Model] = {}
    for name in names:
        matches = {model.name: model for model in MODELS if name in (model.name, model.group, "all")}
        if not matches:
            raise UsageError(f"no model or group is named '{name}'; {listing()}")
        chosen |= matches
    return list(chosen.values())
