"""A distribution of a vector, with its coordinates listed in another order."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values
from boundwise.distributions.base import Distribution, Seed, Shape
from boundwise.distributions.coordinates import as_vectors, weights_of
from boundwise.distributions.joint import JointDistribution


class Reordered(JointDistribution):
    """Coordinate j of `base` is coordinate `order[j]` here."""

    _base: Any
    _order: Any
    _places: Any

    def __init__(self, base: JointDistribution, order: Any) -> None:
        self._set(_base=base, _order=order, _places=np.argsort(order))

    @property
    def shape(self) -> Shape:
        shape: Shape = self._base.shape
        return shape

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self._base[index], self._order)

    def __repr__(self) -> str:
        return repr(self._base)

    def mean(self) -> Values:
        return self._base.mean()[..., self._places]

    def std(self) -> Values:
        return self._base.std()[..., self._places]

    def cov(self) -> Values:
        return self._base.cov()[..., self._places[:, None], self._places]

    def logpdf(self, x: ArrayLike) -> Values:
        return self._base.logpdf(self._for_base("x", x))

    def rvs(self, size: int | Shape | None = None, *, rng: Seed = None) -> Values:
        return self._base.rvs(size, rng=rng)[..., self._places]

    def marginal(self, which: Any) -> Distribution:
        law: Distribution = self._base.marginal(self._which(which))
        return law

    def _which(self, which: Any) -> Any:
        return weights_of(which, len(self._order))[..., self._order]

    def _for_base(self, name: str, value: ArrayLike) -> Any:
        return as_vectors(name, value, len(self._order))[..., self._order]


class ReorderedPosterior(Reordered):
    """The same for a posterior under a simple order."""

    @property
    def log_mass(self) -> Values:
        """The log of the constraint's probability under the unconstrained posterior."""
        return self._base.log_mass

    @property
    def error(self) -> Values:
        """The numerical error of the summaries."""
        return self._base.error

    def with_extra_df(self, p: Values) -> Self:
        """The posterior as seen by a power loss of degree `p`."""
        own = self._for_base("p", p) if np.ndim(p) else p
        return type(self)(self._base.with_extra_df(own), self._order)

    def invariant_mean(self) -> Values:
        """The Bayes estimate under squared loss."""
        return self._base.invariant_mean()[..., self._places]

    def least_loss(self, which: Any, se: Values, loss: Callable[[Any], Any]) -> Values:
        """The simulated Bayes estimate of a contrast under any loss."""
        return self._base.least_loss(self._which(which), se, loss)

    def predictive(self, which: Any, sd: Values, power: float = 1.0) -> Distribution:
        """The Bayes predictive density of one coordinate or contrast."""
        law: Distribution = self._base.predictive(self._which(which), sd, power)
        return law

    def joint_predictive(self, sd: Values) -> JointDistribution:
        """The Bayes predictive density of the whole vector, under Kullback–Leibler loss."""
        own = self._for_base("sd", sd) if np.shape(sd)[-1:] > (1,) else sd
        return Reordered(self._base.joint_predictive(own), self._order)
