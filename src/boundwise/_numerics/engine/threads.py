"""Share a range of rows among all cores."""

import contextlib
import ctypes
import functools
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

# Long enough to hide the hand-over of the GIL, short enough for Ctrl-C and for even shares.
_SECONDS_PER_SLICE = 0.002


def thread_count() -> int:
    """BOUNDWISE_THREADS, or else the number of CPUs that this process may use."""
    setting = os.environ.get("BOUNDWISE_THREADS")
    if not setting:
        if sys.platform == "linux":
            return len(os.sched_getaffinity(os.getpid()))
        return os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"BOUNDWISE_THREADS must be a positive whole number, but is {setting!r}.")
    return int(setting)


@functools.cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="boundwise")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _on_another_cpu(work: Callable[[], None]) -> Callable[[], None]:
    """Linux often wakes a thread on the CPU of its waker, and leaves it there for a whole call."""
    if sys.platform != "linux":
        return work
    others = os.sched_getaffinity(os.getpid()) - {_libc().sched_getcpu()}

    def moved() -> None:
        with contextlib.suppress(OSError):  # there may be no other CPU, or no right to move
            os.sched_setaffinity(0, others)
        work()

    return moved


@functools.cache
def _libc() -> ctypes.PyDLL:
    return ctypes.PyDLL(None)


def in_slices(work: Callable[[int, int], object], rows: int, unit: int = 1) -> None:
    """Call `work(start, stop)` on slices that cover `rows`, in threads if that pays.

    Slices start at multiples of `unit`. The first is timed to size the others, so results must not
    depend on where they are cut.
    """
    began = time.perf_counter()
    work(0, min(unit, rows))
    if rows <= unit:
        return
    units_per_slice = _SECONDS_PER_SLICE / max(time.perf_counter() - began, 1e-6)
    size = unit * max(1, int(units_per_slice))
    slices = range(unit, rows, size)
    starts, held = iter(slices), [work]

    def take_slices() -> None:
        for start in starts:
            held[0](start, min(start + size, rows))

    tasks = []
    if len(slices) > 1 and (others := thread_count() - 1):
        pool, task = _pool(others), _on_another_cpu(take_slices)
        # The context carries NumPy's error state.
        tasks = [pool.submit(copy_context().run, task) for _ in range(min(others, len(slices) - 1))]
    try:
        take_slices()
    finally:
        for _ in starts:  # after an error or Ctrl-C, leave the other threads nothing to take
            pass
        for pending in tasks:
            if not pending.cancel():
                pending.result()
        held.clear()  # a cancelled task stays queued for a while, and must not keep the arrays
