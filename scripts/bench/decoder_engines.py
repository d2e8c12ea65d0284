"""What runs a decoder: hone's library, ONNX Runtime, and GenAI. llama.cpp has a module of its own.

Each imports its libraries only when it is made, so that they count towards its own memory alone.
"""

import ctypes
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bench.errors import BenchError
from bench.tensors import Tensor
from bench.tuning import LIBRARY_NAME

POSITION_INPUTS = ("position_ids", "cache_position")


class Decoder(Protocol):
    def feed(self, tokens: Sequence[int]) -> None:
        """Runs these after the positions that it holds, and samples nothing."""

    def rewind(self, positions: int) -> None:
        """Keeps so many."""

    def logits(self) -> Tensor:
        """A copy of the last run's: a row for each of its positions, or only for the last."""


class HoneDecoder:
    """A library that was built with --context, through its C interface. A run makes no buffer.

    `others` are the inputs that do not follow from the tokens, such as an encoder's result.
    """

    def __init__(self, folder: Path, threads: int, others: Mapping[str, Tensor] | None = None) -> None:
        self._library = ctypes.CDLL(str(folder.resolve() / f"lib{LIBRARY_NAME}.so"))
        self._run, read_manifest = self._function("run"), self._function("manifest")
        read_manifest.restype = ctypes.c_char_p
        manifest = json.loads(read_manifest())
        context = manifest["context"]
        self._session = ctypes.c_void_p()
        self._check(self._function("create")(threads, ctypes.byref(self._session)))
        self._held = 0

        counting = np.arange(context["positions"])
        values = {"input_ids": np.zeros_like(counting), "attention_mask": np.ones_like(counting)}
        values |= {**dict.fromkeys(POSITION_INPUTS, counting), **(others or {})}
        if missing := [port["name"] for port in manifest["inputs"] if port["name"] not in values]:
            raise BenchError(f"there is no value for the library's input {missing[0]}")
        self._inputs = {
            port["name"]: np.ascontiguousarray(values[port["name"]], port["dtype"])
            for port in manifest["inputs"]
        }
        self._input_addresses = self._addresses(list(self._inputs.values()))
        # A run's positions are a part of the whole count, so only their address moves.
        self._positions = [
            (index, tensor.ctypes.data, tensor.itemsize)
            for index, (name, tensor) in enumerate(self._inputs.items())
            if name in POSITION_INPUTS
        ]

        names = [dim["name"] for dim in manifest["dims"]]
        self._dims = (ctypes.c_int64 * len(names))(*(dim["max"] for dim in manifest["dims"]))
        for port in manifest["inputs"]:
            if others and port["name"] in others:
                for extent, size in zip(port["shape"], others[port["name"]].shape, strict=True):
                    if isinstance(extent, str):
                        self._dims[names.index(extent)] = size
        self._new = names.index(context["new"])
        self._total = None if context["total"] is None else names.index(context["total"])

        # For the longest run. The pages that no run writes take no memory.
        self._ports = manifest["outputs"]
        self._outputs = [
            np.empty(math.prod(self._shape(index)), port["dtype"]) for index, port in enumerate(self._ports)
        ]
        self._output_addresses = self._addresses(self._outputs)

    @staticmethod
    def _addresses(tensors: Sequence[Tensor]) -> Any:
        return (ctypes.c_void_p * len(tensors))(*(tensor.ctypes.data for tensor in tensors))

    def _function(self, name: str) -> Any:
        return self._library[f"{LIBRARY_NAME}_{name}"]

    def _check(self, status: int) -> None:
        if status != 0:
            describe = self._function("error")
            describe.restype = ctypes.c_char_p
            raise BenchError(f"the library failed: {describe(status).decode()}")

    def _shape(self, index: int) -> list[int]:
        shape = (ctypes.c_int64 * len(self._ports[index]["shape"]))()
        self._check(self._function("output_shape")(index, self._dims, shape))
        return list(shape)

    def feed(self, tokens: Sequence[int]) -> None:
        new = len(tokens)
        self._inputs["input_ids"][:new] = tokens
        for index, start, size in self._positions:
            self._input_addresses[index] = start + size * self._held
        self._dims[self._new] = new
        if self._total is not None:
            self._dims[self._total] = self._held + new
        self._check(self._run(self._session, self._input_addresses, self._output_addresses, self._dims))
        self._held += new

    def rewind(self, positions: int) -> None:
        self._check(self._function("rewind")(self._session, ctypes.c_int64(positions)))
        self._held = positions

    def logits(self) -> Tensor:
        index = [port["name"] for port in self._ports].index("logits")
        _, rows, vocabulary = self._shape(index)
        return self._outputs[index][: rows * vocabulary].reshape(rows, vocabulary).copy()


class OracleDecoder:
    """ONNX Runtime with its optimiser off, handed each run's `present` as the next one's past."""

    def __init__(self, model: Path, others: Mapping[str, Tensor] | None = None) -> None:
        from bench.reference import open_oracle

        self._session = open_oracle(model)
        self._others = dict(others or {})
        self._past = {
            value.name: np.zeros((1, value.shape[1], 0, self._head_size(value, model)), np.float32)
            for value in self._session.get_inputs()
            if value.name.startswith("past_key_values.")
        }
        self._held = 0

    @staticmethod
    def _head_size(past: Any, model: Path) -> int:
        """GenAI's builder leaves it symbolic."""
        if isinstance(past.shape[3], int):
            return past.shape[3]
        return int(
            json.loads(model.with_name("genai_config.json").read_text())["model"]["decoder"]["head_size"]
        )

    def feed(self, tokens: Sequence[int]) -> None:
        positions = np.arange(self._held, self._held + len(tokens))
        values = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, self._held + len(tokens)), np.int64),
            "position_ids": positions[None],
            "cache_position": positions,
            "use_cache_branch": np.array([self._held > 0]),
            **self._others,
            **self._past,
        }
        results = self._session.run(None, {it.name: values[it.name] for it in self._session.get_inputs()})
        outputs = dict(zip((it.name for it in self._session.get_outputs()), results, strict=True))
        for name in self._past:
            # After the first run, a merged decoder gives only placeholders for its cross-attention cache.
            if self._held == 0 or ".encoder." not in name:
                self._past[name] = outputs[name.replace("past_key_values", "present")]
        self._logits: Tensor = outputs["logits"][0]
        self._held += len(tokens)

    def rewind(self, positions: int) -> None:
        for name, tensor in self._past.items():
            if ".encoder." not in name:
                self._past[name] = np.ascontiguousarray(tensor[:, :, :positions])
        self._held = positions

    def logits(self) -> Tensor:
        return self._logits.copy()


class GenAi:
    """With the builder's settings, under which the past and the present share one buffer."""

    def __init__(self, folder: Path, context: int, threads: int) -> None:
        import onnxruntime_genai as genai

        genai.disable_telemetry_events()
        config = genai.Config(str(folder))
        options = {"intra_op_num_threads": threads, "inter_op_num_threads": 1}
        config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
        self._model = genai.Model(config)
        params = genai.GeneratorParams(self._model)
        params.set_search_options(max_length=context)
        self._generator = genai.Generator(self._model, params)

    def feed(self, tokens: Sequence[int]) -> None:
        self._generator.append_tokens(np.array(tokens, np.int32))

    def rewind(self, positions: int) -> None:
        self._generator.rewind_to(positions)

    def logits(self) -> Tensor:
        return np.array(self._generator.get_logits()[0])
