"""Time calls side by side, and print each ratio."""

import os
import time
from contextlib import contextmanager
from unittest import mock

_ROUNDS = 5
_BUDGET_SECONDS = 1.0


@contextmanager
def threads(count):
    with mock.patch.dict(os.environ, BOUNDWISE_THREADS=str(count)):
        yield


def seconds(call, clock=time.process_time):
    """The best of a few timings, after one call that compiles and warms up."""
    # Once a large block is freed, malloc keeps memory. Until then, temporaries cost page faults
    # that would flatter us against NumPy.
    bytearray(30_000_000)
    call()
    timings = []
    while len(timings) < _ROUNDS and sum(t * n for t, n in timings) < _BUDGET_SECONDS:
        began, calls = clock(), 0
        while clock() - began < 0.01:
            call()
            calls += 1
        timings.append(((clock() - began) / calls, calls))
    return min(timings)[0]


def readable(duration):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if duration >= size:
            return f"{duration / size:.3g} {unit}"
    return f"{duration / 1e-9:.3g} ns"


def compare(job, ours, rows, rivals):
    """Print the CPU time a row on one core. `rivals` maps a name to (call, its number of rows).

    Returns how many times faster we are than the first rival.
    """
    with threads(1):
        own = seconds(ours) / rows
    ratios = {name: seconds(call) / count / own for name, (call, count) in rivals.items()}
    beside = ", ".join(f"{ratio:,.1f}× {name}" for name, ratio in ratios.items())
    print(f"  {job:<44}{readable(own):>10}   {beside}", flush=True)
    return next(iter(ratios.values()), None)
