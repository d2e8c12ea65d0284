"""Runs a function in a process of its own, which imports no engine that the function does not."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from bench.errors import BenchError

T = TypeVar("T")


def _print_to_stderr() -> None:
    """MNN greets on stdout, where the report goes."""
    os.dup2(2, 1)


def in_new_process(what: str, function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _print_to_stderr) as process:
        try:
            return process.submit(function, *arguments).result()
        except BrokenProcessPool as error:
            raise BenchError(f"the process that ran {what} crashed") from error
