"""Threads. Kernels release the GIL, so a plain pool uses every core and survives `fork`."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

from sojourn.errors import ModelError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")

_WORK_PER_BLOCK = 100_000  # Multiplications.


def thread_count() -> int:
    """`SOJOURN_THREADS` if set, otherwise the number of cores that this process may use."""
    if setting := os.environ.get("SOJOURN_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ModelError(f"SOJOURN_THREADS must be a positive whole number, not {setting!r}.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(workers, thread_name_prefix="sojourn")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.


def run_all(function: Callable[[_Job], _Result], jobs: Sequence[_Job]) -> list[_Result]:
    """`[function(job) for job in jobs]` on all cores, the caller's thread among them."""
    threads = thread_count() if len(jobs) > 1 else 1
    if threads == 1:
        return [function(job) for job in jobs]
    results: dict[int, _Result] = {}
    waiting = enumerate(jobs)

    def work() -> None:
        for position, job in waiting:
            results[position] = function(job)

    assistants = [_pool(threads - 1).submit(work) for _ in range(min(threads, len(jobs)) - 1)]
    try:
        work()
    finally:
        for _ in waiting:  # After Ctrl-C or an error, no further job starts.
            pass
        for assistant in assistants:
            if not assistant.cancel():
                assistant.result()
    return [results[position] for position in range(len(jobs))]


def blocks(start: int, stop: int, work: int) -> list[tuple[int, int]]:
    """Cut a range into pieces to share out. Small work stays whole, since waking a thread takes longer."""
    if work < 2 * _WORK_PER_BLOCK or (threads := thread_count()) == 1:
        return [(start, stop)]
    count = min(work // _WORK_PER_BLOCK, 4 * threads if work > 20 * threads * _WORK_PER_BLOCK else threads)
    return list(pairwise(start + (stop - start) * piece // count for piece in range(count + 1)))
