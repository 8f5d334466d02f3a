"""The posterior of one of two rates or proportions whose ratio or odds ratio is constrained."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.engine.blocks import BLOCK, join_blocks
from boundwise._truncated import natural
from boundwise._truncated.natural import COMPLEMENT, VALUE, Evidence, Natural
from boundwise.distributions.base import Interval, Shape
from boundwise.distributions.bounded import TINY, Bounded
from boundwise.distributions.excess import Excess, closed_form, moment


def drawn_in_blocks(draw: Callable[..., Values]) -> Callable[..., Values]:
    """Each block of rows gets its own generator, so that threads cannot change the draws."""

    def blocked(law: Any, size: Shape, rng: np.random.Generator) -> Values:
        if size != law.shape or math.prod(size) <= BLOCK:
            return draw(law, size, rng)
        seed = rng.integers(2**63, size=2)

        def some(index: tuple[slice, ...]) -> Values:
            own = np.random.default_rng([*seed, *(part.start for part in index)])
            return draw(law[index], law[index].shape, own)

        return join_blocks(some, size, BLOCK)

    return blocked


class Marginal(Bounded):
    """What `Rate` and `Proportion` share. The variable of integration is the natural parameter."""

    _parameters: Evidence

    @staticmethod
    def of(evidence: Evidence) -> "Marginal":
        return (Proportion if evidence.first.is_binomial else Rate)._unchecked(evidence)

    @cached_property
    def _natural(self) -> Natural:
        return self._parameters.natural()

    def _make_density(self) -> Any:
        return natural.density(self._natural)

    def _location_and_scale(self) -> tuple[Values, Values]:
        return 0.0, 1.0

    @cached_property
    def _mean(self) -> Values:
        return self._density.moment(1.0)

    def _standard_mean(self) -> Values:
        return self._mean

    def _standard_spread(self) -> Values:
        """That of a proportion near 1 shows only in its complement."""
        turned = self._parameters.first.is_binomial & (self._mean > 0.5)
        law = natural.density(self._natural, of=np.where(turned, COMPLEMENT, VALUE))
        return np.sqrt(law.moment(2.0, np.where(turned, 1 - self._mean, self._mean)))

    @drawn_in_blocks
    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        return self._from_variable(natural.draw(self._natural, size, rng))


class Rate(Marginal):
    """The posterior of the first of two Poisson rates, or of a lone one with its background."""

    def support(self) -> Interval:
        return self._between(0.0, math.inf)

    def mean(self) -> Values:
        return closed_form(self, moment, lambda law, *_: Bounded.mean(law), 1.0, 0.0)

    def std(self) -> Values:
        return closed_form(self, moment, lambda law, *_: Bounded.std(law), 2.0, 0.0)

    @drawn_in_blocks
    @np.errstate(divide="ignore")
    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        """The total expected count is a gamma variable that is independent of the ratio."""
        first, second, lower, upper, pseudo, shift = self._parameters
        rates = self._parameters._replace(lower=lower + shift, upper=upper + shift, background=0.0)
        ratio = Excess._unchecked(rates)
        if rates.is_lone:
            return ratio._draw(size, rng)
        if size != self.shape:  # rejection is slow to set up, and then quick in every case
            return super()._draw(size, rng)
        total = rng.standard_gamma(first.count + second.count + 2 * pseudo)
        return total / (first.exposure + second.exposure / ratio._draw(size, rng))


class Proportion(Marginal):
    """The posterior of the first of two binomial proportions."""

    def support(self) -> Interval:
        return self._between(0.0, 1.0)

    def _to_variable(self, t: Values) -> tuple[Values, Values]:
        log_t, log_rest = np.log(np.maximum(t, TINY)), np.log(np.maximum(1 - t, TINY))
        return log_t - log_rest, -log_t - log_rest

    def _from_variable(self, v: Values) -> Values:
        return 1 / (1 + np.exp(-v))
