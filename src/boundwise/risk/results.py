"""What a model says about a rule's performance."""

from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import Immutable

Method: TypeAlias = Literal["exact", "simulated"]
Status: TypeAlias = Literal["proved", "numerical", "fails", "unknown"]


def _frozen(values: Any) -> Values:
    array = np.array(values, dtype=float)
    array.setflags(write=False)
    return array if array.ndim else array[()]


class Risk(Immutable):
    """An average over repeated data, at each truth.

    Attributes
    ----------
    at
        The truths.
    value
        The expected loss, or its ratio to that of another rule.
    error
        One standard error if `method` is `"simulated"`. If it is `"exact"`, an estimate of the
        error of the quadrature or the sum.

    Examples
    --------
    >>> from boundwise import AtLeast, OneSample
    >>> risk = OneSample(se=1.0, within=AtLeast(0)).risk([0, 1], rule="mle")
    >>> print(risk.value.round(4), risk.method)
    [0.5   0.758] exact
    """

    _shown: ClassVar[tuple[str, ...]] = ("at", "value", "error", "method")
    at: Values
    value: Values
    error: Values
    method: Method

    def __init__(self, at: Values, value: Values, error: Values, method: Method = "exact") -> None:
        if np.shape(value) != np.shape(error):
            value, error = np.broadcast_arrays(value, error)
        self._set(at=_frozen(at), value=_frozen(value), error=_frozen(error), method=method)


class Coverage(Risk):
    """How often an interval holds its target: `value` is that probability.

    Attributes
    ----------
    length, length_error
        The expected length of the interval, and its error.
    """

    _shown = ("at", "value", "error", "length", "method")
    length: Values
    length_error: Values

    def __init__(
        self,
        at: Values,
        value: Values,
        error: Values,
        length: Values,
        length_error: Values = 0.0,
        method: Method = "exact",
    ) -> None:
        super().__init__(at, value, error, method)
        length, length_error = np.broadcast_arrays(length, length_error)
        self._set(length=_frozen(length), length_error=_frozen(length_error))


class Guarantee(Immutable):
    """What is known about the claim that a rule is never worse than its `rival`.

    "Never" means at no truth that the constraint allows. `str()` gives one line for a report.

    Attributes
    ----------
    status
        `"proved"`, `"numerical"` (no violation was found), `"fails"` (there is a counter-example,
        perhaps a numerical one) or `"unknown"`.
    rival
        The rule that it is compared with, ready for `risk(versus=...)`.
    statement, conditions, source
        The result in words, when it holds, and where it comes from.
    """

    _shown = ("status", "rival", "statement", "conditions", "source")
    status: Status
    rival: Any
    statement: str
    conditions: str
    source: str

    def __init__(
        self, status: Status, rival: Any, statement: str, conditions: str = "", source: str = ""
    ) -> None:
        self._set(status=status, rival=rival, statement=statement)
        self._set(conditions=conditions, source=source)

    def __str__(self) -> str:
        against = "" if self.rival is None else f" against {self.rival!r}"
        line = f"Guarantee{against}: {self.status}. {self.statement}"
        return f"{line} Source: {self.source}." if self.source else line
