"""What an error costs: point losses for estimates, and density losses for predictions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values, as_floats, finite, positive, single, within_range
from boundwise._immutable import Immutable
from boundwise._numerics.elementary import exp_remainder


class PointLoss(Immutable, ABC):
    """A bowl-shaped function of t = (estimate − truth)/σ, where σ is the true standard error."""

    @abstractmethod
    def __call__(self, t: ArrayLike) -> Values:
        """The loss at each standardised error."""


class Power(PointLoss):
    """``abs(t)**p``, times `under` when the estimate is too low and `over` when it is too high.

    Examples
    --------
    >>> Power(2, under=3)([-1.0, 2.0])
    array([3., 4.])
    """

    _shown: ClassVar[tuple[str, ...]] = ("p", "under", "over")
    p: float
    under: float
    over: float

    def __init__(self, p: float, under: float = 1.0, over: float = 1.0) -> None:
        given = {"p": p, "under": under, "over": over}
        self._set(**{name: single(name, positive(name, value)) for name, value in given.items()})

    def __call__(self, t: ArrayLike) -> Values:
        error = as_floats("t", t)
        return np.where(error < 0, self.under, self.over) * np.abs(error) ** self.p


class Squared(Power):
    """t², the default loss."""

    _shown = ()

    def __init__(self) -> None:
        super().__init__(2.0)


class Absolute(Power):
    """``abs(t)``."""

    _shown = ()

    def __init__(self) -> None:
        super().__init__(1.0)


class Linex(PointLoss):
    """exp(a·t) − a·t − 1. A positive `a` makes over-estimation dearer."""

    _shown = ("a",)
    a: float

    def __init__(self, a: float) -> None:
        self._set(a=single("a", finite("a", a)))
        if self.a == 0:
            raise ValueError("a must not be 0, which makes every error free. Use Squared().")

    def __call__(self, t: ArrayLike) -> Values:
        return exp_remainder(self.a * as_floats("t", t))[()]


class ReflectedNormal(PointLoss):
    """1 − exp(−t²/(2·gamma)), which is bounded."""

    _shown = ("gamma",)
    gamma: float

    def __init__(self, gamma: float) -> None:
        self._set(gamma=single("gamma", positive("gamma", gamma)))

    def __call__(self, t: ArrayLike) -> Values:
        return -np.expm1(-np.square(as_floats("t", t)) / (2 * self.gamma))


class Loss(PointLoss):
    """Your own loss: `rho` takes an array of t, and must not fall as t moves away from 0."""

    _shown = ("rho",)
    rho: Callable[[Any], Any]

    def __init__(self, rho: Callable[[Any], Any]) -> None:
        self._set(rho=rho)
        sizes = np.r_[0.0, np.geomspace(1e-3, 20, 60)]
        try:
            values = self(np.stack([-sizes, sizes])).reshape(2, sizes.size)
        except (TypeError, ValueError) as error:
            raise ValueError(
                "rho must take a NumPy array and return one of the same shape; "
                f"write it with NumPy functions. It failed with: {error}"
            ) from error
        rises = np.diff(values) >= -1e-12 * np.abs(values[:, 1:])
        if not (rises.all() and np.all(values[:, -1] > values[:, 0])):
            raise ValueError("rho must be bowl-shaped: lowest at t = 0, and rising on both sides.")

    def __call__(self, t: ArrayLike) -> Values:
        return np.asarray(self.rho(as_floats("t", t)), dtype=float)[()]


class Alpha(Immutable):
    """The α-divergence between the true density and the predicted one, for α from −1 to 1."""

    _shown: ClassVar[tuple[str, ...]] = ("alpha",)
    alpha: float
    factor: ClassVar[float] = 1.0
    """What the divergence is multiplied by."""

    def __init__(self, alpha: float) -> None:
        checked = within_range("alpha", alpha, "between -1 and 1", lambda x: abs(x) <= 1)
        self._set(alpha=single("alpha", checked))

    @property
    def n(self) -> float:
        """2/(1 − α), the power in the Bayes density."""
        return 2 / (1 - self.alpha) if self.alpha < 1 else math.inf


class KL(Alpha):
    """Kullback–Leibler loss, α = −1: the log score. The default for predictions."""

    _shown = ()

    def __init__(self) -> None:
        super().__init__(-1.0)


class ReverseKL(Alpha):
    """Reverse Kullback–Leibler loss, α = 1."""

    _shown = ()

    def __init__(self) -> None:
        super().__init__(1.0)


class Hellinger(Alpha):
    """1 − ∫√(truth · prediction), a quarter of `Alpha(0)`."""

    _shown = ()
    factor = 0.25

    def __init__(self) -> None:
        super().__init__(0.0)


def is_squared(loss: object) -> bool:
    """Whether it is a multiple of t², whose Bayes estimate is the posterior mean."""
    return isinstance(loss, Power) and loss.p == 2 and loss.under == loss.over


SQUARED = Squared()
KULLBACK_LEIBLER = KL()
