"""Run one function over many items in worker processes, in order, with a progress bar."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import cv2
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_function: Callable[[Any], Any]  # in a worker, what it runs


def run_all(
    function: Callable[[_Item], _Result], items: Sequence[_Item], workers: int, title: str
) -> Iterator[_Result]:
    """With one worker, or one item, everything runs in this process."""
    if items:
        yield from track(_map(function, items, workers), title, len(items), console=Console(stderr=True))


def _map(function: Callable[[_Item], _Result], items: Sequence[_Item], workers: int) -> Iterator[_Result]:
    if min(workers, len(items)) == 1:
        _one_thread()
        yield from map(function, items)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (function,))
    try:
        yield from pool.map(_call, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _start(function: Callable[[Any], Any]) -> None:
    """The function may carry megabytes, so each worker gets it once."""
    global _function
    _function = function
    _one_thread()


def _call(item: Any) -> Any:
    return _function(item)


def _one_thread() -> None:
    threadpool_limits(1)
    cv2.setNumThreads(1)
