# Calls a built library through ctypes. Each NAME.py has a copy of this code, so it imports nothing of hone's,
# and it keeps to Python 3.9.

from __future__ import annotations

import ctypes
import json
import math
import os
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Optional, Union

import numpy as np

Array = np.ndarray
Shape = tuple[int, ...]
Sizes = tuple[Any, list[tuple[Shape, int]]]
Buffers = Union[Sequence[Optional[Array]], Mapping[str, Array]]

DIMENSION_OUT_OF_RANGE, BAD_INPUT, NO_MEMORY, EXTENT_TOO_LARGE = 2, 3, 4, 13
_CALLERS_FAULTS = (DIMENSION_OUT_OF_RANGE, BAD_INPUT, EXTENT_TOO_LARGE, 14, 15)
_MOST_REMEMBERED_SIZES = 1024

_address_of = ctypes.addressof
_first_byte = ctypes.c_char.from_buffer


class StatusError(ValueError):
    """The library refused a call's inputs. `status` is that of the C interface."""

    status = BAD_INPUT


class Library:
    """A loaded libNAME.so."""

    def __init__(self, folder: Path, name: str) -> None:
        # The loader takes a path that it has seen for the library that it loaded then, even if another has
        # been built in its place. So the file's inode is spelt into the path, in steps that lead nowhere.
        file = folder.absolute() / f"lib{name}.so"
        steps = "".join("./" if bit == "1" else "/" for bit in f"{file.stat().st_ino:b}")
        code = ctypes.CDLL(f"{file.parent}/{steps}{file.name}")
        weakref.finalize(self, ctypes.CDLL(None).dlclose, ctypes.c_void_p(code._handle)).atexit = False

        def function(suffix: str, result: Any = ctypes.c_int) -> Any:
            found = code[f"{name}_{suffix}"]
            found.restype = result
            return found

        self.function = function
        self.sizes: dict[tuple[Shape, ...], Sizes] = {}  # By the shapes of the inputs.
        self.manifest: dict[str, Any] = json.loads(function("manifest", ctypes.c_char_p)())

    def learn_sizes(self, shapes: tuple[Shape, ...]) -> Sizes:
        """The dimensions that these inputs give, and each output's shape and bytes."""
        found: dict[str, int] = {}
        for port, shape in zip(self.manifest["inputs"], shapes):
            pairs = zip(port["shape"], shape)
            wanted = tuple(found.setdefault(own, got) if isinstance(own, str) else own for own, got in pairs)
            is_scalar_in_list = not port["shape"] and shape == (1,)  # ONNX Runtime takes that too.
            if (len(shape) != len(port["shape"]) or wanted != shape) and not is_scalar_in_list:
                error = StatusError(
                    f"input {port['name']} must have the shape {port['shape']}, not {list(shape)}"
                )
                error.status = DIMENSION_OUT_OF_RANGE
                raise error
        ranges = self.manifest["dims"]  # One that has a single size may be a number in the inputs' shapes.
        dims = (ctypes.c_int64 * len(ranges))(*(found.get(dim["name"], dim["min"]) for dim in ranges))
        sizes = []
        for index, port in enumerate(self.manifest["outputs"]):
            extents = (ctypes.c_int64 * len(port["shape"]))()
            if status := self.function("output_shape")(index, dims, extents):
                self.check(status, detail=f": {found} does not suit {ranges}")
            sizes.append((tuple(extents), math.prod(extents) * np.dtype(port["dtype"]).itemsize))
        if len(self.sizes) >= _MOST_REMEMBERED_SIZES:
            self.sizes.clear()
        self.sizes[shapes] = dims, sizes
        return dims, sizes

    def check(self, status: int, session: ctypes.c_void_p | None = None, detail: str = "") -> None:
        if status == 0:
            return
        message = self.function("explain", ctypes.c_char_p)(session, status).decode(errors="replace") + detail
        if status not in _CALLERS_FAULTS:
            raise MemoryError(message) if status == NO_MEMORY else RuntimeError(message)
        error = StatusError(message)
        error.status = status
        raise error


class _OutputMemory:
    """Gives an output the memory of an earlier one that is no longer in use, since fresh pages are slow.

    An array's base is a ctypes block, which makes NumPy keep that array alive for as long as any view of it.
    So a block is free once its array is gone.
    """

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._blocks: list[
            list[Any]
        ] = []  # Each has the block, its address and size, and a reference to its array.

    def take(self, shape: Shape, size: int) -> tuple[Array, int]:
        for entry in self._blocks:
            # A small array that the caller keeps must not keep a large block.
            if entry[3]() is None and size <= entry[2] <= 4 * size + 4096:
                break
        else:
            entry = self._add_block(size)
        array: Array = np.ndarray(shape, self._dtype, entry[0])
        entry[3] = weakref.ref(array)
        return array, entry[1]

    def _add_block(self, size: int) -> list[Any]:
        # Rounding up leaves an output room to grow, and ctypes few types to make.
        unit = max(1 << size.bit_length() >> 3, 64)
        size = (size // unit + 1) * unit
        memory = np.empty(size + 64, np.uint8).data
        block = (ctypes.c_char * size).from_buffer(memory, -_address_of(_first_byte(memory)) % 64)
        # In `result = run()`, the last result is still in use during the next run, so two blocks take turns.
        self._blocks = [*self._blocks[-1:], [block, _address_of(block), size, type(None)]]
        return self._blocks[-1]


def as_input(port: dict[str, Any], value: Any) -> Array:
    """The value as a dense array of the port's type. Only one that is not dense is copied."""
    array = np.asarray(value)
    if array.dtype.name == port.get("format"):  # A type of the ml_dtypes package.
        array = array.view(port["dtype"])
    if array.dtype.name != port["dtype"]:
        raise TypeError(f"input {port['name']} must be {port['dtype']}, not {array.dtype.name}")
    return np.require(array, port["dtype"], ["C", "A"])


def in_order(names: Sequence[str], values: Mapping[str, Any]) -> list[Any]:
    if set(values) != set(names):
        raise ValueError(f"the inputs are {list(names)}, not {list(values)}")
    return [values[name] for name in names]


class Runner:
    """One session of the C interface, for one thread at a time."""

    def __init__(self, library: Library, threads: int) -> None:
        self._library = library
        self._session = ctypes.c_void_p()
        library.check(library.function("create")(int(threads), ctypes.byref(self._session)))
        self._destroy = weakref.finalize(self, _destroy, library, self._session)
        self._destroy.atexit = False
        self._run = library.function("run")
        self._inputs = library.manifest["inputs"]
        self._outputs = library.manifest["outputs"]
        self._input_types = list(enumerate(np.dtype(port["dtype"]) for port in self._inputs))
        self._memories = [_OutputMemory(np.dtype(port["dtype"])) for port in self._outputs]
        self._found = [index for index, port in enumerate(self._outputs) if port.get("depends_on_data")]
        self._input_addresses = (ctypes.c_void_p * len(self._inputs))()
        self._output_addresses = (ctypes.c_void_p * len(self._outputs))()

    def run(self, inputs: list[Any], out: Buffers | None = None) -> list[Array]:
        """An input that has to be converted is replaced in the list."""
        addresses = self._input_addresses
        shapes = []
        for index, dtype in self._input_types:
            array = inputs[index]
            try:
                # This is several times as quick as `array.ctypes`, and fails unless the array is dense.
                address = _address_of(_first_byte(array)) if array.dtype is dtype else 0
            except (AttributeError, TypeError, ValueError, BufferError):
                address = 0
            if not address or address % dtype.itemsize:
                array = inputs[index] = as_input(self._inputs[index], array)
                address = array.ctypes.data
            addresses[index] = address
            shapes.append(array.shape)
        key = tuple(shapes)
        dims, sizes = self._library.sizes.get(key) or self._library.learn_sizes(key)

        if out is None:
            outputs = []
            addresses = self._output_addresses
            for index, (shape, size) in enumerate(sizes):
                array, addresses[index] = self._memories[index].take(shape, size)
                outputs.append(array)
        else:
            outputs = self._take_buffers(out, sizes, inputs)
        if status := self._run(self._session, self._input_addresses, self._output_addresses, dims):
            self._library.check(status, self._session)
        for index in self._found:
            extents = (ctypes.c_int64 * outputs[index].ndim)()
            self.call("result_shape", index, extents)
            whole = outputs[index]
            part = whole.reshape(-1)[: math.prod(extents)].reshape(tuple(extents))
            # A copy frees the block, which has room for the bound.
            outputs[index] = part.copy() if isinstance(whole.base, ctypes.Array) else part
        return outputs

    def call(self, function: str, *arguments: Any) -> None:
        self._library.check(self._library.function(function)(self._session, *arguments))

    def positions(self) -> int:
        return int(self._library.function("positions", ctypes.c_int64)(self._session))

    def close(self) -> None:
        self._destroy()

    def _take_buffers(self, out: Buffers, sizes: list[tuple[Shape, int]], inputs: list[Array]) -> list[Array]:
        names = [port["name"] for port in self._outputs]
        if isinstance(out, Mapping) and set(out) <= set(names):
            out = [out.get(name) for name in names]
        if not isinstance(out, (list, tuple)) or len(out) != len(names):
            raise ValueError(
                f"out must be a list with an array or None for each of {names}, or a dict of some"
            )
        outputs: list[Array] = []
        for index, (port, array, (shape, size)) in enumerate(zip(self._outputs, out, sizes)):
            if array is None:
                array = self._memories[index].take(shape, size)[0]
            elif not (
                isinstance(array, np.ndarray)
                and array.flags.carray
                and array.dtype == port["dtype"]
                and array.shape == shape
            ):
                raise ValueError(
                    f"out: {port['name']} needs a writable, C-contiguous {port['dtype']} array "
                    f"of the shape {list(shape)}"
                )
            elif any(np.may_share_memory(array, other) for other in (*inputs, *outputs)):
                raise ValueError(f"out: the array for {port['name']} overlaps an input or another output")
            self._output_addresses[index] = array.ctypes.data
            outputs.append(array)
        return outputs


def _destroy(library: Library, session: ctypes.c_void_p) -> None:
    library.function("destroy", None)(session)
    session.value = None


def renew_after_fork(owner: Any) -> None:
    """Has `owner._renew()` called in a forked child, which lacks any thread that held the owner's locks."""
    _fork_aware.add(owner)


def _renew_all() -> None:
    for owner in _fork_aware:
        owner._renew()


_fork_aware: weakref.WeakSet[Any] = weakref.WeakSet()
os.register_at_fork(after_in_child=_renew_all)
