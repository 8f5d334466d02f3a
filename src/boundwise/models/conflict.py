"""When a fit warns that its data contradict the constraint, and in what words."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._numerics.extremes import extremes

CONFLICT_LEVEL = 0.001
"""A fit warns when its smallest conflict p-value is below this, divided by the number of rows."""

_is_quiet = ContextVar("is_quiet", default=False)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Let the fits that this thread makes skip the search for a conflict, and its warning."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def is_quiet() -> bool:
    return _is_quiet.get()


def message(pvalues: Values, threshold: float) -> str | None:
    """What to say of the rows whose p-value is below `threshold`, or None if there are none."""
    if isinstance(pvalues, float) and not pvalues < threshold:
        return None
    pvalues = np.asarray(pvalues)
    count = np.count_nonzero(pvalues < threshold)
    if not count:
        return None
    worst = int(np.argmax(pvalues == extremes(pvalues)[0]))
    place = ""
    if pvalues.shape:
        place = f" in {count} of {pvalues.size} rows, worst in row "
        place += str(checks.row_at(worst, pvalues.shape))
    return (
        f"The data contradict the constraint{place} (p = {pvalues.flat[worst]:.2g}). "
        "Such results look more precise than they are: check the data and the constraint."
    )
