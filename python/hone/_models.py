"""Each form in which a caller may give a model, as a file."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

if TYPE_CHECKING:
    import torch

Model = Union[str, os.PathLike[str], bytes, "torch.nn.Module"]


@contextlib.contextmanager
def as_file(model: Model, example_inputs: Any, dynamic_shapes: Any, frees_sizes: bool) -> Iterator[Path]:
    """With `frees_sizes` and no `dynamic_shapes`, each extent that a module does not fix is dynamic."""
    is_module = "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)
    if is_module != (example_inputs is not None) or (dynamic_shapes is not None and not is_module):
        raise TypeError("a torch.nn.Module needs example_inputs, and only it takes those and dynamic_shapes")
    if isinstance(model, str | os.PathLike):
        yield Path(model).absolute()
        return
    with tempfile.TemporaryDirectory(prefix="hone-") as folder:
        if isinstance(model, bytes | bytearray):
            file = Path(folder, "model.onnx")
            file.write_bytes(model)
        elif is_module:
            file = Path(folder, f"{type(model).__name__}.onnx")
            _export(model, example_inputs, dynamic_shapes, frees_sizes, file)
        else:
            raise TypeError(f"a model is a path, bytes or a torch.nn.Module, not {type(model).__name__}")
        yield file


def _export(module: Any, example_inputs: Any, dynamic_shapes: Any, frees_sizes: bool, file: Path) -> None:
    import torch

    by_name = dict(example_inputs) if isinstance(example_inputs, Mapping) else {}
    in_order = tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,)

    def free(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return dict.fromkeys(range(value.dim()), torch.export.Dim.AUTO)
        if isinstance(value, Mapping):
            return {key: free(part) for key, part in value.items()}
        return type(value)(map(free, value)) if type(value) in (tuple, list) else None

    if dynamic_shapes is None and frees_sizes:
        dynamic_shapes = free(by_name or in_order)
    # hone compiles for inference, where dropout and batch norm behave otherwise than in training.
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        arguments = () if by_name else in_order
        torch.onnx.export(
            module, arguments, file, kwargs=by_name, dynamo=True, dynamic_shapes=dynamic_shapes, verbose=False
        )
    finally:
        for part, was_training in modes:
            part.training = was_training
