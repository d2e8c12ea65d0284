"""A model's inputs, outputs and metadata, as ONNX Runtime describes them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hone._library import Array, as_input

_ONNX_NAMES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. An extent is a number, a name, or None."""

    name: str
    type: str  # Such as "tensor(float)".
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


def node_arg(port: dict[str, Any]) -> NodeArg:
    dtype = port.get("format") or port["dtype"] or "undefined"
    return NodeArg(
        port["name"], f"tensor({_ONNX_NAMES.get(dtype, dtype.replace('_', ''))})", list(port["shape"] or [])
    )


def metadata_of(description: dict[str, Any]) -> ModelMetadata:
    """From the JSON of `hone inspect`."""
    properties = description["properties"]
    names = ("producer_name", "graph_name", "domain", "doc_string", "graph_doc_string")
    producer, graph, domain, text, graph_text = (properties.get(name, "") for name in names)
    version = int(properties.get("model_version", 0))
    return ModelMetadata(producer, graph, domain, text, graph_text, version, dict(description["metadata"]))


def as_array(port: dict[str, Any], value: Any) -> Array:
    """As in ONNX Runtime, Python's own numbers and lists take the input's type."""
    if (
        isinstance(value, list | tuple | int | float)
        and not isinstance(value, np.generic)
        and not port.get("format")
    ):
        if np.asarray(value).dtype.kind == "f" and np.dtype(port["dtype"]).kind != "f" and np.size(value) > 0:
            raise TypeError(f"input {port['name']} must be {port['dtype']}, and it holds floats")
        value = np.asarray(value, port["dtype"])
    return as_input(port, value)
