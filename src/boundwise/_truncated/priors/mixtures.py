"""A prior on the constrained quantity, as a mixture of `components` over the number m.

A prior on the quantity itself mixes points, and an uncertain bound mixes half-lines, segments or
balls. The `weights` are a `panels.Law` of m.
"""

import math
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from boundwise._numerics import panels
from boundwise._numerics.batches import over_rows
from boundwise._numerics.engine.arguments import pick, shape_of
from boundwise._numerics.engine.runner import run
from boundwise._numerics.panels import Layout
from boundwise._truncated.priors import holding, shared_nodes
from boundwise._truncated.priors.components import Pair, Segment, Solid, Sphere, seen
from boundwise._truncated.priors.weights import Ends

AROUND = np.array([-8.5, -4.5, -1.5, 1.5, 4.5, 8.5])
"""Panels that resolve a standard normal peak."""

EVIDENCE, MEAN = range(2)
_FEW = 16  # rows that are quicker on panels of their own


class Single(NamedTuple):
    """One member of a family of vectors."""

    component: Solid | Sphere
    m: Any

    def ends(self) -> Pair:
        return self.component.ends(self.m)

    def landmarks(self, width: Any) -> list[Any]:
        return [self.m]

    def noise(self, mu: Any, s: Any, felt: float = 1.0) -> float:
        """The error of the evidence for estimates near `mu`."""
        return 2e-14

    def is_atomic(self) -> bool:
        return isinstance(self.component, Sphere)

    def log(self, v: Any) -> Any:
        """Within the `ends`."""
        if isinstance(self.component, Sphere):
            return 0.0 * v
        return 0.0 * v - self.component.log_volume(self.m)

    def seen(self, mu: Any, s: Any, result: int) -> Any:
        return run(self.component.see, self.m, mu, s, self.component[0], outputs=3)[result]


class Mixture(NamedTuple):
    component: Any
    weights: Any

    def ends(self) -> Pair:
        """The smallest and largest values that the prior allows."""
        first, last = (self.component.ends(m) for m in self.weights.ends())
        return np.minimum(first[0], last[0]), np.maximum(first[1], last[1])

    def landmarks(self, width: Any) -> list[Any]:
        """Enough of them to find every peak, if none is narrower than `width`."""
        marks, least = [], np.fmin.reduce(width, axis=None, initial=math.inf)
        for m in self.weights.layout().landmarks:
            if np.ndim(m) == 1 and least > 0:
                m = m[np.diff(np.floor(m / (6 * least)), prepend=-math.inf) != 0]
            marks += [end for end in self.component.ends(m) if not np.all(np.isinf(end))]
        return marks

    def noise(self, mu: Any, s: Any, felt: float = 1.0) -> Any:
        """Rounding m matters more, the more steeply the likelihood falls from the nearest end.

        `felt` is the share of the weights' own noise that does not average out.
        """
        nearest, layout = np.clip(mu, *self.ends()), self.weights.layout()
        steepness = 1.0 if layout.atomic else 1 + np.abs(mu - nearest) / s
        return panels.TOLERANCE + 4e-15 * np.abs(nearest / s) * steepness + felt * layout.noise

    def is_atomic(self) -> bool:
        """Whether a law with `log` as its factor is. Points are mixed by `Latent` instead."""
        return False

    def log(self, v: Any) -> Any:
        """The log density, for components that have a volume."""
        m, family, constant = self.component.reaching(v), self.component, 0.0
        if isinstance(family, Segment):
            family, constant = Solid(1.0), math.log(2)
        return holding.log_density(self.weights, family, m) - constant

    def seen(self, mu: Any, s: Any, result: int) -> Any:
        """The `EVIDENCE`, with the distance measured from the prior's `ends`, or the `MEAN`."""
        if isinstance(self.weights, Ends):
            return self.weights.seen(mu, s, result)
        unit = s if result == MEAN else self.noise(mu, s, 0.01) / panels.TOLERANCE
        return over_rows(
            partial(_on_shared_nodes, result), Latent(self, mu, s), unit=unit, chunk=8192
        )


Prior: TypeAlias = Single | Mixture


def side_of(prior: Prior, mu: Any) -> Any:
    """Below, within or above the `ends`. Results have kinks where this changes."""
    lower, upper = prior.ends()
    return np.subtract(mu > upper, mu < lower, dtype=np.int8)


class Latent(NamedTuple):
    """The posterior of m, given the raw estimate `mu` with standard error `s`."""

    prior: Mixture
    mu: Any
    s: Any

    @property
    def side(self) -> Any:
        return side_of(self.prior, self.mu)

    def given(self, m: Any) -> Any:
        """The evidence and the posterior mean."""
        family, nearest = self.prior.component, np.clip(self.mu, *self.prior.ends())
        return run(seen, m, self.mu, self.s, nearest, *family, outputs=2)

    def log(self, m: Any) -> Any:
        return self.prior.weights.log(m) + self.given(m)[EVIDENCE]

    def layout(self) -> Layout:
        layout: Layout = self.prior.weights.layout()
        if layout.atomic:
            return layout
        nearest = np.clip(self.mu, *self.prior.ends())
        step = self.s / (1 + np.abs(nearest - self.mu) / (4 * self.s))
        around = self.prior.component.reaching(nearest) + step * AROUND
        marks = [*layout.landmarks, around]
        return layout._replace(landmarks=marks, step=np.minimum(layout.step, 4 * step))


def _on_shared_nodes(result: int, law: Latent) -> Any:
    """For flat rows. Those that the shared nodes do not serve get panels of their own."""
    prior, mu, s = law
    adaptive = panels.total_between if result == EVIDENCE else _adaptive_mean
    if shape_of(prior) or math.prod(shape_of(law)) < _FEW:
        return over_rows(adaptive, law, most_varying=0)
    rows = np.reshape(np.broadcast_arrays(mu, s, np.clip(mu, *prior.ends())), (3, -1))
    found, gaps = np.empty(rows.shape), np.ones(rows.shape[1], bool)
    noise = prior.noise(*rows[:2])
    for parts in 1, 2, 6:
        if np.count_nonzero(gaps) >= _FEW:
            found[:, gaps] = shared_nodes.evidence_and_mean(*prior, rows[:, gaps], parts)
            gaps = ~(found[2] < noise + 2e-15 * np.abs(found[0])) | ~np.isfinite(found[0])
    if gaps.any():
        found[result, gaps] = over_rows(adaptive, pick(law, gaps), most_varying=0)
    return found[result]


def _adaptive_mean(law: Latent) -> Any:
    nodes = panels.nodes_of(law)
    return nodes.mean(pick(law, nodes.row[:, None]).given(nodes.points)[MEAN])
