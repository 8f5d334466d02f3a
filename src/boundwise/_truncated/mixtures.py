"""A prior on the constrained quantity, as a mixture of `components` over the number m.

A prior on the quantity itself mixes points, and an uncertain bound mixes half-lines, segments or
balls. The `weights` are a `panels.Law` of m.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boundwise._numerics import panels
from boundwise._numerics.panels import Layout
from boundwise._truncated import holding
from boundwise._truncated.components import Pair, Segment, Solid, Sphere
from boundwise._truncated.weights import Ends

AROUND = np.array([-8.5, -4.5, -1.5, 1.5, 4.5, 8.5])
"""Panels that resolve a standard normal peak."""

_MOST_LANDMARKS = 32


class Single(NamedTuple):
    """One member of a family of vectors."""

    component: Solid | Sphere
    m: Any

    def ends(self) -> Pair:
        return self.component.ends(self.m)

    def landmarks(self) -> list[Any]:
        return [self.m]

    def noise(self, mu: Any, s: Any) -> float:
        """The error of the evidence for estimates near `mu`."""
        return 2e-14

    def is_atomic(self) -> bool:
        return isinstance(self.component, Sphere)

    def log(self, v: Any) -> Any:
        """Within the `ends`."""
        if isinstance(self.component, Sphere):
            return 0.0 * v
        return 0.0 * v - self.component.log_volume(self.m)

    def evidence(self, mu: Any, s: Any) -> Any:
        return self.component.seen(self.m, mu, s)[0]

    def mean(self, mu: Any, s: Any) -> Any:
        return self.component.seen(self.m, mu, s)[1]


class Mixture(NamedTuple):
    component: Any
    weights: Any

    def ends(self) -> Pair:
        """The smallest and largest values that the prior allows."""
        first, last = (self.component.ends(m) for m in self.weights.ends())
        return np.minimum(first[0], last[0]), np.maximum(first[1], last[1])

    def landmarks(self) -> list[Any]:
        marks = []
        for m in self.weights.layout().landmarks:
            count = np.shape(m)[-1] if np.ndim(m) else 1
            some = m[..., :: -(-count // _MOST_LANDMARKS)] if count > 1 else m
            marks += [end for end in self.component.ends(some) if not np.all(np.isinf(end))]
        return marks

    def noise(self, mu: Any, s: Any) -> Any:
        return self._rounding(mu, s) + self.weights.layout().noise

    def _rounding(self, mu: Any, s: Any) -> Any:
        """Rounding m matters more, the more steeply the likelihood falls from the nearest end."""
        nearest = np.clip(mu, *self.ends())
        steepness = np.abs(nearest / s) * (1 + np.abs(mu - nearest) / s)
        return panels.TOLERANCE + 4e-15 * steepness

    def is_atomic(self) -> bool:
        """Whether a law with `log` as its factor is. Points are mixed by `Latent` instead."""
        return False

    def log(self, v: Any) -> Any:
        """The log density, for components that have a volume."""
        m, family, constant = self.component.reaching(v), self.component, 0.0
        if isinstance(family, Segment):
            family, constant = Solid(1.0), math.log(2)
        return holding.log_density(self.weights, family, m) - constant

    def evidence(self, mu: Any, s: Any) -> Any:
        """As for a component, with the distance measured from the `ends` of the whole prior."""
        if isinstance(self.weights, Ends):
            return self.weights.seen(mu, s)[0]
        # Most of the weights' own noise averages out.
        error = self._rounding(mu, s) + 0.01 * self.weights.layout().noise
        return panels.log_total(Latent(self, mu, s), unit=error / panels.TOLERANCE)

    def mean(self, mu: Any, s: Any) -> Any:
        """The posterior mean."""
        if isinstance(self.weights, Ends):
            return self.weights.seen(mu, s)[1]
        return panels.expectation(Latent(self, mu, s), Latent.mean_given, unit=s)


Prior: TypeAlias = Single | Mixture


class Latent(NamedTuple):
    """The posterior of m, given the raw estimate `mu` with standard error `s`."""

    prior: Mixture
    mu: Any
    s: Any

    def log(self, m: Any) -> Any:
        (component, weights), mu, s = self
        nearest, own = np.clip(mu, *self.prior.ends()), np.clip(mu, *component.ends(m))
        further = ((own - nearest) / s) * ((0.5 * (own - mu) + 0.5 * (nearest - mu)) / s)
        return weights.log(m) + component.seen(m, mu, s)[0] - further

    def mean_given(self, m: Any) -> Any:
        return self.prior.component.seen(m, self.mu, self.s)[1]

    def layout(self) -> Layout:
        layout: Layout = self.prior.weights.layout()
        if layout.atomic:
            return layout
        nearest = np.clip(self.mu, *self.prior.ends())
        step = self.s / (1 + np.abs(nearest - self.mu) / (4 * self.s))
        around = self.prior.component.reaching(nearest) + step * AROUND
        marks = [*layout.landmarks, around]
        return layout._replace(landmarks=marks, step=np.minimum(layout.step, 4 * step))
