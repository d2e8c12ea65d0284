"""Loads networks into PyTorch and exports them. The only module that needs PyTorch."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from types import MethodType
from typing import Any

import torch
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from bench.errors import progress
from bench.sources import Classifier, Seeded, TextEncoder, Timm, TorchNetwork, Transformer


@dataclass(frozen=True)
class _Traceable:
    module: Any
    inputs: dict[str, Any]
    outputs: tuple[str, ...]
    # The names of the symbolic axes, which all inputs share.
    axes: dict[int, str]


def _calibrate(module: Any, shape: tuple[int, ...]) -> None:
    """Keeps a random network's activations of order 1, and gives its norms a scale and a shift."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d | torch.nn.GroupNorm):
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.normal_(layer.bias, 0.5, 0.25)
            layer.momentum = 1.0
    with torch.no_grad():
        module.train()(torch.randn(8, *shape))


def _load_timm(network: Timm) -> _Traceable:
    import timm

    try:
        module = timm.create_model(network.name, pretrained=True)
    except (HfHubHTTPError, LocalEntryNotFoundError):
        progress(f"warning: cannot download timm/{network.name}; using seeded random weights")
        torch.manual_seed(0)
        module = timm.create_model(network.name, pretrained=False)
        _calibrate(module, module.pretrained_cfg["input_size"])
    return _Traceable(
        module, {"input": torch.zeros(network.batch, 3, network.side, network.side)}, ("output",), {}
    )


def _load_text_encoder(network: TextEncoder) -> _Traceable:
    import transformers

    def forward(self: Any, input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
        return self.encoder(
            input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids
        ).last_hidden_state

    # The legacy exporter passes arguments by position, which transformers' own forward cannot take.
    module = torch.nn.Module()
    module.encoder = transformers.AutoModel.from_pretrained(network.repository)
    module.forward = MethodType(forward, module)

    # Tracing specialises on an extent of 1, and drops a mask that hides nothing.
    names = ("input_ids", "attention_mask", "token_type_ids")
    inputs = {name: torch.ones(2, 16, dtype=torch.int64) for name in names}
    inputs["attention_mask"][:, -1] = 0
    return _Traceable(module, inputs, ("last_hidden_state",), {0: "batch_size", 1: "sequence_length"})


def _load_transformer(network: Transformer) -> _Traceable:
    import transformers

    def forward(self: Any, value: Any) -> Any:
        results = self.inner(**{network.input: value})
        return tuple(results[name] for name in network.outputs)

    whole = getattr(transformers, network.loader).from_pretrained(network.repository)
    whole.config.use_cache = False
    module = torch.nn.Module()
    module.inner = whole.get_submodule(network.part)
    module.forward = MethodType(forward, module)
    value = torch.ones(network.shape, dtype=torch.int64 if network.input == "input_ids" else torch.float32)
    return _Traceable(module, {network.input: value}, network.outputs, dict(network.symbolic))


def _load_classifier(network: Classifier) -> _Traceable:
    import transformers

    def forward(self: Any, value: Any, mask: Any = None) -> Any:
        return (self.inner(value) if mask is None else self.inner(value, attention_mask=mask)).logits

    module = torch.nn.Module()
    module.forward = MethodType(forward, module)
    if not network.reads_text:
        module.inner = transformers.AutoModelForImageClassification.from_pretrained(network.repository)
        return _Traceable(module, {"pixel_values": torch.zeros(1, 3, 224, 224)}, ("logits",), {})
    module.inner = transformers.AutoModelForSequenceClassification.from_pretrained(network.repository)
    inputs = {name: torch.ones(1, 128, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
    inputs["attention_mask"][:, -1] = 0
    return _Traceable(module, inputs, ("logits",), {})


def _load_seeded(network: Seeded) -> _Traceable:
    import torchvision

    from bench import networks

    torch.manual_seed(0)
    module = (getattr(networks, network.name, None) or getattr(torchvision.models, network.name))()
    _calibrate(module, network.shape[1:])
    return _Traceable(module, {"input": torch.zeros(network.shape)}, network.outputs, {})


def _load(network: TorchNetwork) -> _Traceable:
    match network:
        case Timm():
            return _load_timm(network)
        case TextEncoder():
            return _load_text_encoder(network)
        case Transformer():
            return _load_transformer(network)
        case Classifier():
            return _load_classifier(network)
        case Seeded():
            return _load_seeded(network)


def export(network: TorchNetwork, path: Path, *, dynamo: bool) -> None:
    """Leaves every option that shapes the graph at the exporter's default, as users do."""
    loaded = _load(network)
    symbolic: dict[str, Any] = {}
    if loaded.axes and dynamo:
        symbolic["dynamic_shapes"] = [loaded.axes] * len(loaded.inputs)
    elif loaded.axes:
        symbolic["dynamic_axes"] = dict.fromkeys(loaded.inputs, loaded.axes)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            loaded.module.eval(),
            tuple(loaded.inputs.values()),
            path,
            input_names=list(loaded.inputs),
            output_names=list(loaded.outputs),
            dynamo=dynamo,
            verbose=False,
            **symbolic,
        )
