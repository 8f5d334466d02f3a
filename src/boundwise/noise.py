"""Spherical laws for the errors of an estimate and of the residuals behind its standard error.

With n degrees of freedom the n + 1 errors have the joint density f(squared length/σ²)/σ^(n + 1).
The posterior, the intervals and the power-loss estimates are the same for every f.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import Immutable

__all__ = ["ExponentialPower", "Kotz", "Laplace", "Noise", "Normal", "Spherical", "Student"]


class Noise(Immutable, ABC):
    """A generator f of a spherical law."""

    @abstractmethod
    def log_generator(self, t: ArrayLike, df: Values) -> Values:
        """log f(t), up to a constant, for `df` + 1 errors."""

    def moment_range(self, df: Values) -> tuple[Values, Values]:
        """The open range of j for which the errors' length has a finite j-th moment."""
        return -(df + 1), math.inf

    def has_exponential_moments(self) -> bool:
        """Whether E exp(a·length) is finite for some a > 0."""
        with np.errstate(all="ignore"):
            near, far = self.log_generator([1e100, 1e120], 1.0)
            return not far / near < 0.999e10

    def require_proper(self, df: Values, prior_power: Values) -> None:
        """Refuse a prior under which there is no posterior."""
        lowest, highest = self.moment_range(df)
        improper = (prior_power <= lowest) | (prior_power >= highest)
        rule = f"prior_power must leave a proper posterior under {self!r}"
        checks.refuse(improper, rule, prior_power)


class Normal(Noise):
    """f(t) = exp(−t/2): independent normal errors."""

    def log_generator(self, t: ArrayLike, df: Values) -> Values:
        return -0.5 * np.asarray(t)


class Student(Noise):
    """One joint t law on `nu` degrees, not independent t errors. σ is its scale."""

    _shown = ("nu",)
    nu: float

    def __init__(self, nu: float) -> None:
        self._set(nu=checks.single("nu", checks.positive("nu", nu)))

    def log_generator(self, t: ArrayLike, df: Values) -> Values:
        return -0.5 * (self.nu + df + 1) * np.log1p(np.asarray(t) / self.nu)

    def moment_range(self, df: Values) -> tuple[Values, Values]:
        return -(df + 1), self.nu


class ExponentialPower(Noise):
    """f(t) = exp(−t**p/2). It is normal for p = 1 and Laplace for p = 1/2."""

    _shown: ClassVar[tuple[str, ...]] = ("p",)
    p: float

    def __init__(self, p: float) -> None:
        self._set(p=checks.single("p", checks.positive("p", p)))

    def log_generator(self, t: ArrayLike, df: Values) -> Values:
        return -0.5 * np.asarray(t) ** self.p


class Laplace(ExponentialPower):
    """`ExponentialPower(0.5)`."""

    _shown = ()

    def __init__(self) -> None:
        super().__init__(0.5)


class Kotz(Noise):
    """f(t) = t**m·exp(−t/2), for m above −1/2. It is unimodal for m ≤ 0."""

    _shown = ("m",)
    m: float

    def __init__(self, m: float) -> None:
        checked = checks.within_range("m", m, "above -0.5", lambda x: (x > -0.5) & (x < math.inf))
        self._set(m=checks.single("m", checked))

    def log_generator(self, t: ArrayLike, df: Values) -> Values:
        return self.m * np.log(t) - 0.5 * np.asarray(t)

    def moment_range(self, df: Values) -> tuple[Values, Values]:
        return -(df + 1 + 2 * self.m), math.inf


class Spherical(Noise):
    """Your own generator: `log_f` takes an array of t and gives log f(t), up to a constant."""

    _shown = ("log_f",)
    log_f: Callable[[Any], Any]

    def __init__(self, log_f: Callable[[Any], Any]) -> None:
        self._set(log_f=log_f)

    def log_generator(self, t: ArrayLike, df: Values) -> Values:
        return np.asarray(self.log_f(np.asarray(t)), dtype=float)

    @np.errstate(all="ignore")
    def moment_range(self, df: Values) -> tuple[Values, Values]:
        """From the power of t that f follows at each extreme. Faster decay counts as infinite."""
        values = self.log_generator([1e-120, 1e-100, 1e100, 1e120], df)
        at_zero, at_infinity = np.round((values[1::2] - values[::2]) / math.log(1e10), 9)
        at_zero, at_infinity = np.nan_to_num([at_zero, -at_infinity], nan=math.inf)
        return -(df + 1 + at_zero), at_infinity - (df + 1)


NORMAL = Normal()
