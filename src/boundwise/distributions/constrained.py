"""What the posteriors under an order and on a general polyhedron have in common."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._truncated.batch import Batch, Moments, Sample
from boundwise.distributions import contrasts
from boundwise.distributions.base import Distribution, Seed, Shape, draw_shape
from boundwise.distributions.contrasts import Contrasts, Source
from boundwise.distributions.coordinates import as_vectors, weights_of
from boundwise.distributions.joint import JointDistribution
from boundwise.distributions.joint_predictive import JointPredictive
from boundwise.distributions.rows import ByRow, last_axis
from boundwise.distributions.sampled import Clouds, by_precision, clouds, least_loss, sampled
from boundwise.distributions.truncated import normal_about

# The n-th power multiplies rounding errors by n, while the density differs from its limit by 1/n.
_LARGEST_POWER = 1e7


class Constrained(ByRow, JointDistribution):
    """A normal or Student vector, given that it lies in a convex set."""

    @abstractmethod
    def _find_moments(self) -> Moments:
        """They may be anything where they do not exist."""

    @abstractmethod
    def _find_cov(self) -> Any: ...

    @abstractmethod
    def _own_invariant_means(self) -> Any:
        """`invariant_mean` with `df_each`, for each line of the batch."""

    @abstractmethod
    def _contains(self, batch: Batch, theta: Any) -> Any: ...

    @abstractmethod
    def _draw(self, counts: Any, rng: np.random.Generator) -> Any:
        """That many draws of each row of the batch, one row after another."""

    @abstractmethod
    def _find_tail_indices(self, rows: Any) -> Any:
        """The order of the first infinite moment, of shape (rows, k, 2): below, then above."""

    @abstractmethod
    def _pooled_tail_index(self, rows: Any) -> Any:
        """That of σ/σ̂, if it is pooled."""

    @abstractmethod
    def _extent(self, jobs: Contrasts) -> Any:
        """The least and the greatest value of each contrast, side by side."""

    @abstractmethod
    def _samples(self, row: int) -> Iterator[Sample]:
        """Weighted points that stand for one row, a few at a time."""

    def _is_flat(self) -> Any:
        """Whether an equality leaves each row's set without volume."""
        return (self._batch.lower == self._batch.upper).any(axis=1)

    def _sources(self, jobs: Contrasts, ends: Any) -> Iterator[tuple[Any, Source]]:
        """Some of the jobs at a time, and their densities."""
        for some in contrasts.in_parts(np.arange(len(ends)), 64):
            yield some, sampled(self._batch, jobs.take(some), ends[some], self._samples)

    def _clouds(self, rows: Any, weights: Any) -> Clouds:
        return clouds(self._batch, rows, weights, weights * self._batch.se[rows], self._samples)

    def _scalar(self, jobs: Contrasts) -> tuple[Distribution, Any]:
        """The law of each job, as a line of rows, and the error of each."""
        ends, noisy = self._extent(jobs), jobs.sd[:, None] > 0
        if self._batch.df_each is None:
            escapes = noise = self._pooled_tail_index(jobs.row)[:, None]
        else:
            escapes, noise = contrasts.own_tail_indices(jobs, self._batch, self._tail_indices)
        index = np.where(np.isinf(ends), escapes, math.inf)
        index = np.where(noisy, np.minimum(index, noise) * jobs.power[:, None], index)
        ends, heavy = np.where(noisy, [-math.inf, math.inf], ends), self._batch.is_heavy()[jobs.row]
        sources = (
            (some, contrasts.agreeing(source, jobs.take(some), self._moments))
            for some, source in self._sources(jobs, ends)
        )
        return contrasts.tabulated(sources, jobs.power, ends, index, heavy)

    @cached_property
    def _tail_indices(self) -> Any:
        """Exact where some moment may be infinite, and infinity elsewhere."""
        batch = self._batch
        least = batch.df if batch.df_each is None else batch.df_each.min(axis=1)
        indices, rows = np.full((*batch.x.shape, 2), math.inf), np.flatnonzero(least <= 2)
        if len(rows):
            indices[rows] = self._find_tail_indices(rows)
        return indices

    @cached_property
    def _moments(self) -> Moments:
        found = self._find_moments()
        if self._batch.df_each is None and not (self._batch.df <= 2).any():
            return found
        mean, std = contrasts.where_finite(found.mean, found.std, self._tail_indices)
        return found._replace(mean=mean, std=std)

    @property
    def log_mass(self) -> Values:
        """The log of the set's probability under the uncut law: −inf if it has an equality."""
        return self._by_row(np.where(self._is_flat(), -math.inf, self._moments.log_integral))

    @property
    def error(self) -> Values:
        """The largest standard error of a mean, in standard deviations. 0 if none is simulated."""
        return self._by_row(self._moments.error)

    def mean(self) -> Values:
        return self._by_row(self._moments.mean)

    def std(self) -> Values:
        return self._by_row(self._moments.std)

    def cov(self) -> Values:
        heavy = np.isinf(self._moments.std)
        return self._by_row(np.where(heavy[:, None] & heavy[..., None], math.inf, self._find_cov()))

    def logpdf(self, x: ArrayLike) -> Values:
        """The log of the joint density, which is on the set's own plane if it has equalities."""
        slots, theta, _ = self._beside(as_vectors("x", x, self._size))
        present, results = slots >= 0, np.full(slots.shape, math.nan)
        batch, theta = self._batch.take(slots[present]), theta[present]
        inside = batch.log_density(theta) - self._moments.log_integral[slots[present]]
        possible = np.isfinite(theta).all(axis=1)
        possible &= self._contains(batch, np.where(possible[:, None], theta, 0.0))
        results[present] = np.where(possible, inside, -math.inf)
        return results[()]

    def rvs(self, size: int | Shape | None = None, *, rng: Seed = None) -> Values:
        slots = np.broadcast_to(self._slots, draw_shape(size, self.shape)).ravel()
        ranks = np.argsort(slots, kind="stable")[np.count_nonzero(slots < 0) :]
        counts = np.bincount(slots[ranks], minlength=len(self._batch.x))
        draws = self._draw(counts, np.random.default_rng(rng))
        if len(counts) > 1 or len(ranks) < len(slots):
            draws, grouped = np.full((len(slots), self._size), math.nan), draws
            draws[ranks] = grouped
        return draws.reshape(*draw_shape(size, self.shape), self._size)

    def draws_with_scale(self, size: int | Shape | None = None, rng: Seed = None) -> Any:
        """Draws of θ as from `rvs`, and σ/σ̂ for each: for each coordinate, with `df_each`."""
        generator = np.random.default_rng(rng)
        theta = self.rvs(size, rng=generator)
        present = np.broadcast_to(self._slots >= 0, theta.shape[:-1])
        batch = self._batch.take(np.broadcast_to(self._slots, present.shape)[present])
        scales = np.full(present.shape if batch.df_each is None else theta.shape, math.nan)
        scales[present] = batch.draw_scales(theta[present], generator)
        return theta, scales[()]

    def with_extra_df(self, p: Values) -> Self:
        """The posterior as seen by a loss of degree `p` in 1/σ.

        With `df_each`, `p` may have the degree in each coordinate's own σ on its last axis.
        """
        batch, slots = self._batch, self._slots
        if batch.df_each is None and np.isinf(batch.df).all():
            return self
        if np.ndim(p) > 1:
            slots, p, _ = self._beside(p)
            present = slots >= 0
            batch, p = batch.take(slots[present]), p[present]
            slots = np.where(present, present.cumsum().reshape(present.shape) - 1, -1)
        df = batch.df[:, None] if batch.df_each is None else batch.df_each
        checks.refuse(df + p <= 0, "df + p must be positive", df + p)
        degrees = {"df": batch.df + p} if batch.df_each is None else {"df_each": df + p}
        return self._with(batch._replace(se=batch.se / np.sqrt(1 + p / df), **degrees), slots)

    def invariant_mean(self) -> Values:
        """Each coordinate's mean when weighted by its (σ̂/σ)²: the best under squared loss."""
        if self._batch.df_each is None:
            return self.with_extra_df(2.0).mean()
        return self._by_row(self._own_invariant_means())

    def least_loss(self, which: Any, se: Values, loss: Callable[[Any], Any]) -> Values:
        """The d with the least mean of loss((d − contrast)/σ), if `se` is its σ̂."""
        slots, weights, se = self._beside(weights_of(which, self._size), se)
        present, best = slots >= 0, np.full(slots.shape, math.nan)
        best[present] = least_loss(
            self._clouds(slots[present], weights[present]), se[present], loss
        )
        return best[()]

    def marginal(self, which: Any) -> Distribution:
        return self._contrast(which, 0.0, 1.0)

    def predictive(self, which: Any, sd: ArrayLike, power: float = 1.0) -> Distribution:
        """The Bayes density of a coordinate or contrast plus noise, whose estimated sd is `sd`.

        The loss is the α-divergence with `power` = 2/(1 − α), which is 1 for Kullback–Leibler.
        """
        sd = checks.positive("sd", sd)
        power = checks.within_range("power", power, "at least 1", lambda n: n >= 1)
        if checks.single("power", power) < math.inf:
            return self._contrast(which, sd, min(power, _LARGEST_POWER))
        slots, weights, sd = self._beside(weights_of(which, self._size), sd)
        present = slots >= 0
        centre, precision = np.full(slots.shape, math.nan), np.full(slots.shape, math.nan)
        centre[present], precision[present] = self._by_precision(slots[present], weights[present])
        return normal_about(centre[()], (sd / np.sqrt(precision))[()])

    def joint_predictive(self, sd: ArrayLike) -> JointDistribution:
        """The Kullback–Leibler density of the vector plus independent noise in each coordinate."""
        sd = last_axis("sd", checks.positive("sd", sd), self._size)
        slots, sd, _ = self._beside(sd)
        return JointPredictive(self._picked(slots), sd.copy())

    def _by_precision(self, rows: Any, weights: Any) -> tuple[Any, Any]:
        """Each contrast's mean when weighted by (σ̂/σ)², and the mean of that weight."""
        if self._batch.df_each is not None:
            return by_precision(self._clouds(rows, weights), len(rows))
        tilted = self.with_extra_df(2.0)._moments
        precision = np.exp(tilted.log_integral - self._moments.log_integral)
        return (tilted.mean[rows] * weights).sum(axis=1), precision[rows]

    def _contrast(self, which: Any, sd: Values, power: float, units: Any = None) -> Distribution:
        """`units` are each coordinate's part in the noise, if they are not its standard error."""
        slots, weights, sd = self._beside(weights_of(which, self._size), sd)
        present = slots >= 0
        if not present.any():
            missing = np.full(slots.shape, math.nan)[()]
            return contrasts.Marginal(normal_about(missing, 1.0), missing)
        rows, shape, weights = slots[present], weights.shape, weights[present]
        units = self._batch.se[rows] if units is None else np.broadcast_to(units, shape)[present]
        jobs = Contrasts(rows, weights, sd[present], np.full(len(rows), power), weights * units)
        return contrasts.placed(*self._scalar(jobs), present)
