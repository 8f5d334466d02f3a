"""Share a range of rows among all cores."""

import functools
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

# Long enough to hide the hand-over of the GIL, short enough for Ctrl-C and for even shares.
_SECONDS_PER_SLICE = 0.002


def thread_count() -> int:
    """BOUNDWISE_THREADS, or else the number of CPUs that this process may use."""
    setting = os.environ.get("BOUNDWISE_THREADS")
    if not setting:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"BOUNDWISE_THREADS must be a positive whole number, but is {setting!r}.")
    return int(setting)


@functools.cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="boundwise")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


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
    starts = iter(slices)

    def take_slices() -> None:
        for start in starts:
            work(start, min(start + size, rows))

    others = thread_count() - 1 if len(slices) > 1 else 0
    tasks = [_pool(others).submit(take_slices) for _ in range(min(others, len(slices) - 1))]
    try:
        take_slices()
    finally:
        for _ in starts:  # after an error or Ctrl-C, leave the other threads nothing to take
            pass
        for task in tasks:
            if not task.cancel():
                task.result()
