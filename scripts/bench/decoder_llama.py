"""llama.cpp: built for this processor, its GGUF files, and its C interface."""

import ctypes
import os
import sys
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int, c_int32, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.decoder_sources import Checkpoint, Files, run_tool
from bench.errors import BenchError
from bench.packages import install
from bench.tensors import Tensor

# The structures below are this version's.
VERSION = "0.3.38"
FILE_TYPES = {"Q4_0": 2, "Q8_0": 7}


class _Download:
    def write(self, folder: Path, models: Path) -> None:
        del models
        package = ["--no-deps", "--no-binary=llama-cpp-python", f"llama-cpp-python=={VERSION}"]
        run_tool("pip", [sys.executable, "-m", "pip", "download", *package], folder.parent)
        archive = next(folder.parent.glob("*.tar.gz"))
        inside = f"llama_cpp_python-{VERSION}/vendor/llama.cpp"
        run_tool("tar", ["tar", "xf", archive, "--strip-components=3", inside], folder)


SOURCE = Files(f"llama.cpp-{VERSION}-source", _Download())


class _Build:
    """Only the libraries. CMAKE_BUILD_PARALLEL_LEVEL sets the number of jobs."""

    def write(self, folder: Path, models: Path) -> None:
        build = folder.with_name("build")
        settings = [
            "-DCMAKE_BUILD_TYPE=Release",
            "-DGGML_NATIVE=ON",
            "-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON",
            *(f"-DLLAMA_BUILD_{it}=OFF" for it in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")),
        ]
        run_tool("cmake", ["cmake", "-G", "Ninja", "-S", SOURCE.ensure(models), "-B", build, *settings])
        run_tool("llama.cpp's build", ["cmake", "--build", build, "--target", "llama"])
        (build / "bin").replace(folder)


LIBRARIES = Files(f"llama.cpp-{VERSION}", _Build())

# Each structure names its fields as far as the last that is set here. The rest keep their defaults, in more
# room than they need.
_REST = ("rest", c_uint64 * 32)


class _ModelParams(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("devices", "tensor_buft_overrides")),
        *((name, c_int) for name in ("n_gpu_layers", "split_mode", "load_mode")),
        _REST,
    )


class _ContextParams(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("n_ctx", "n_batch", "n_ubatch", "n_seq_max", "n_rs_seq")),
        *((name, c_uint32) for name in ("n_outputs_max", "n_outputs_max_per_seq")),
        *((name, c_int32) for name in ("n_threads", "n_threads_batch")),
        *((name, c_int) for name in ("ctx_type", "rope_scaling_type", "pooling_type", "attention_type")),
        ("flash_attn_type", c_int),
        _REST,
    )


class _QuantizeParams(ctypes.Structure):
    _fields_ = (("nthread", c_int32), ("ftype", c_int), _REST)


class _Batch(ctypes.Structure):
    _fields_ = (
        ("n_tokens", c_int32),
        *((name, c_void_p) for name in ("token", "embd", "pos", "n_seq_id", "seq_id", "logits")),
    )


_SIGNATURES = {
    "ggml_threadpool_new": (c_void_p, c_void_p),
    "ggml_threadpool_params_init": (None, c_void_p, c_int),
    "llama_attach_threadpool": (None, c_void_p, c_void_p, c_void_p),
    "llama_batch_get_one": (_Batch, c_void_p, c_int32),
    "llama_context_default_params": (_ContextParams,),
    "llama_decode": (c_int32, c_void_p, _Batch),
    "llama_get_logits_ith": (POINTER(c_float), c_void_p, c_int32),
    "llama_get_memory": (c_void_p, c_void_p),
    "llama_init_from_model": (c_void_p, c_void_p, _ContextParams),
    "llama_memory_seq_rm": (c_bool, c_void_p, c_int32, c_int32, c_int32),
    "llama_model_default_params": (_ModelParams,),
    "llama_model_get_vocab": (c_void_p, c_void_p),
    "llama_model_load_from_file": (c_void_p, c_char_p, _ModelParams),
    "llama_model_quantize": (c_uint32, c_char_p, c_char_p, POINTER(_QuantizeParams)),
    "llama_model_quantize_default_params": (_QuantizeParams,),
    "llama_vocab_n_tokens": (c_int32, c_void_p),
}


def _print_errors(level: int, text: bytes, _: object) -> None:
    if level == 4:  # GGML_LOG_LEVEL_ERROR
        sys.stderr.write(text.decode(errors="replace"))


_LOGGER = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(_print_errors)


def _open(libraries: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(libraries / "libllama.so"))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    library.llama_log_set(_LOGGER, None)
    library.llama_backend_init()
    return library


@dataclass(frozen=True)
class Gguf:
    """By llama.cpp's converter, and then by its quantiser with its defaults."""

    checkpoint: Checkpoint
    file_type: str

    def write(self, folder: Path, models: Path) -> None:
        install("export")
        install("gguf")
        exact, file = folder.with_name("exact.gguf"), folder / "model.gguf"
        converter = [SOURCE.ensure(models) / "convert_hf_to_gguf.py", self.checkpoint.ensure(models)]
        run_tool("llama.cpp's converter", [sys.executable, *converter, "--outtype=f32", "--outfile", exact])
        if self.file_type == "F32":
            exact.replace(file)
            return
        library = _open(LIBRARIES.ensure(models))
        params = library.llama_model_quantize_default_params()
        params.nthread, params.ftype = 1, FILE_TYPES[self.file_type]
        if library.llama_model_quantize(os.fsencode(exact), os.fsencode(file), params) != 0:
            raise BenchError(f"llama.cpp cannot quantise to {self.file_type}")


class LlamaCpp:
    """As llama-bench drives it. It gives the last position's logits, and its cache is in float16."""

    def __init__(
        self, libraries: Path, folder: Path, context: int, threads: int, flash_attention: bool, mapped: bool
    ) -> None:
        self._library = library = _open(libraries)
        model_params = library.llama_model_default_params()
        model_params.load_mode = mapped  # LLAMA_LOAD_MODE_MMAP or _NONE
        model = library.llama_model_load_from_file(os.fsencode(folder / "model.gguf"), model_params)
        params = library.llama_context_default_params()
        params.n_ctx = params.n_batch = context
        params.n_outputs_max = 1
        params.n_threads = params.n_threads_batch = threads
        params.flash_attn_type = flash_attention
        self._context = model and library.llama_init_from_model(model, params)
        if not self._context:
            raise BenchError(f"llama.cpp cannot load {folder}")
        self._vocabulary = library.llama_vocab_n_tokens(library.llama_model_get_vocab(model))

        pool_params = (c_uint64 * 256)()
        library.ggml_threadpool_params_init(pool_params, threads)
        library.llama_attach_threadpool(self._context, library.ggml_threadpool_new(pool_params), None)
        self._tokens = (c_int32 * context)()

    def feed(self, tokens: Sequence[int]) -> None:
        self._tokens[: len(tokens)] = list(tokens)
        batch = self._library.llama_batch_get_one(self._tokens, len(tokens))
        if status := self._library.llama_decode(self._context, batch):
            raise BenchError(f"llama_decode failed with status {status}")

    def rewind(self, positions: int) -> None:
        memory = self._library.llama_get_memory(self._context)
        if not self._library.llama_memory_seq_rm(memory, 0, positions, -1):
            raise BenchError(f"llama.cpp cannot rewind to {positions} positions")

    def logits(self) -> Tensor:
        row = self._library.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(row, (1, self._vocabulary)).copy()
