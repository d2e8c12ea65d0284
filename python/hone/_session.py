"""A session with the interface of ONNX Runtime's."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from hone import _cache
from hone._engine import Engine
from hone._libraries import Libraries
from hone._library import Array, Buffers, Library, in_order
from hone._models import Model, as_file
from hone._options import TUNING_KEYWORDS, File, Options, given_for_model
from hone._ports import ModelMetadata, NodeArg, as_array, metadata_of, node_arg
from hone._stored_model import store_bytes, store_file

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class InferenceSession:
    """Runs a model, which is a path, bytes or a torch.nn.Module, as compiled code.

    The keywords are the flags of `hone tune`. With no `dim`, the session compiles for the sizes that it
    meets. With `time` or `trials`, it tunes first. Libraries are kept in the user's cache folder. Threads may
    share a session.
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: Any = None,
        providers: Sequence[str | tuple[str, Any]] | None = None,
        provider_options: Any = None,
        *,
        example_inputs: Any = None,
        dynamic_shapes: Any = None,
        **options: Unpack[Options],
    ) -> None:
        """Of `sess_options`, only `intra_op_num_threads` matters. `providers` chooses nothing."""
        flags = given_for_model(options)
        if (extras := TUNING_KEYWORDS & set(flags)) and not extras & {"time", "trials", "calibration"}:
            raise TypeError(f"{min(extras)} is for tuning, so it goes with time or trials")
        if (threads := getattr(sess_options, "intra_op_num_threads", 0)) > 0:
            flags.setdefault("threads", threads)
        provider = _provider_of(flags.get("target", ""))
        first = providers[0] if providers else provider
        if (wanted := first if isinstance(first, str) else first[0]) != provider:
            warnings.warn(
                f"hone has no {wanted}, and runs on its target {flags.get('target', 'host')}", stacklevel=2
            )

        cache = _cache.Cache(_cache.root())
        if isinstance(path_or_bytes, bytes) and example_inputs is None and dynamic_shapes is None:
            model = store_bytes(cache, path_or_bytes, flags.get("signature"))
        else:
            with as_file(path_or_bytes, example_inputs, dynamic_shapes, frees_sizes=True) as file:
                is_temporary = not isinstance(path_or_bytes, str | os.PathLike)
                model = store_file(cache, file, flags.get("signature"), is_temporary)
        self._libraries: Libraries | None = Libraries(cache, model, flags)
        engine = self._libraries.only_engine()
        ports = {}
        for kind in ("inputs", "outputs"):
            names = {port["name"] for port in (engine.manifest if engine else model.description)[kind]}
            kept = names - set(flags.get("constant", {})) if kind == "inputs" else names
            ports[kind] = [port for port in model.description[kind] if port["name"] in kept]
        self._start(engine or self._libraries, ports, metadata_of(model.description), provider)

    def _start(
        self, runs: Engine | Libraries, ports: Mapping[str, Any], metadata: ModelMetadata, provider: str
    ) -> None:
        self._runs = runs
        self._inputs, self._outputs = ports["inputs"], ports["outputs"]
        self._input_names = [port["name"] for port in self._inputs]
        self._output_indices = {port["name"]: index for index, port in enumerate(self._outputs)}
        self._metadata, self._provider = metadata, provider

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
        *,
        out: Buffers | None = None,
    ) -> list[Array]:
        """The outputs of these names, or with None all of them.

        `out` has arrays to write to: a dict by name, or a list with one or None for each of the model's
        outputs.
        """
        names = self._input_names
        try:
            values = [input_feed[name] for name in names]
        except KeyError:
            values = in_order(names, input_feed)
        if len(input_feed) != len(values):
            values = in_order(names, input_feed)
        for value in values:
            if type(value) is not np.ndarray:
                values = [as_array(port, own) for port, own in zip(self._inputs, values, strict=True)]
                break
        if not output_names:
            return self._runs.run(values, out)
        try:
            indices = [self._output_indices[name] for name in output_names]
        except KeyError:
            raise ValueError(f"the outputs are {list(self._output_indices)}, not {output_names!r}") from None
        outputs = self._runs.run(values, out)
        return [outputs[index] for index in indices]

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(port) for port in self._outputs]

    def get_modelmeta(self) -> ModelMetadata:
        """It is empty for a session from `load`."""
        return self._metadata

    def get_providers(self) -> list[str]:
        """ONNX Runtime's name for the hardware that the session runs on."""
        return [self._provider]

    def rewind(self, positions: int = 0) -> None:
        """Keeps so many positions of a decoder's cache. With 0, clears all state, random numbers too."""
        self._runs.rewind(positions)

    def seed(self, seed: int) -> None:
        """Starts the model's random numbers again, from this seed."""
        self._runs.seed(seed)

    @property
    def positions(self) -> int:
        """How many a decoder's cache holds."""
        return self._runs.positions()

    @property
    def compilations(self) -> int:
        """How many libraries this session has built, where the cache had none."""
        return self._libraries.builder.compilations if self._libraries else 0


def _provider_of(target: str) -> str:
    return _CUDA if target.startswith("cuda") else _CPU


def load(library: File, threads: int = 0) -> InferenceSession:
    """A session over what `hone tune` or `hone build` wrote: its folder, or its libNAME.so.

    With 0 threads, it takes as many as it was tuned for.
    """
    file = Path(library)
    if file.is_dir():
        found = [
            own for own in sorted(file.glob("lib*.so")) if own.with_name(f"{own.stem[3:]}.json").exists()
        ]
        if len(found) != 1:
            several = f"several libraries; name one of {', '.join(map(str, found))}"
            raise ValueError(f"{file} holds {several if found else 'no hone library'}")
        file = found[0]
    elif not file.exists():
        raise FileNotFoundError(f"there is no folder {file}")
    elif not file.match("lib*.so"):
        raise ValueError(f"{file} is not a library's folder; hone.InferenceSession takes a model")
    engine = Engine(Library(file.parent, file.stem[3:]), threads)
    session = InferenceSession.__new__(InferenceSession)
    session._libraries = None
    session._start(engine, engine.manifest, ModelMetadata(), _provider_of(engine.manifest["target"]))
    return session
