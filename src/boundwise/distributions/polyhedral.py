"""The posterior of correlated estimates under any linear constraints."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError, warn_caller
from boundwise._immutable import cached_property
from boundwise._numerics.engine.threads import in_slices
from boundwise._truncated.batch import Batch, Moments, Sample
from boundwise._truncated.polyhedron import polytope
from boundwise._truncated.polyhedron.moments import Summary
from boundwise._truncated.polyhedron.sampler import Sampler
from boundwise.constraints.extent import contrast_range
from boundwise.constraints.projection import unit_rows
from boundwise.constraints.region import MOST_PARAMETERS, Parts, Region, rows_of
from boundwise.distributions import uncorrelated
from boundwise.distributions.base import Distribution, Seed
from boundwise.distributions.constrained import Constrained
from boundwise.distributions.contrasts import Contrasts
from boundwise.distributions.rows import bounds, estimates, standard_errors

MOST_ROWS = 500
MOST_DIMENSIONS = 100
"""Of what is simulated: the rank of the matrix, or with `df_each` the number of parameters."""


class _Settings(NamedTuple):
    matrix: Any
    seed: int
    tolerance: float


class PolyhedralPosterior(Constrained):
    """Estimates, given that lower ≤ matrix @ θ ≤ upper, under a flat prior.

    One row, uncorrelated rows with a known covariance, and a box with `df_each` have closed forms.
    The rest is simulated, and `error` is the accuracy.

    Parameters
    ----------
    x, cov : array_like
        The estimates, on the last axis, and their covariance.
    matrix, lower, upper : array_like
        The constraint. Rows may be equalities or redundant, and may outnumber the parameters.
    df : array_like
        The degrees of freedom of one pooled variance, which make the law multivariate Student.
    df_each : array_like, optional
        Instead, those of each parameter's own variance. `cov` must then be diagonal.
    rng : int or numpy.random.Generator
        The seed of the summaries. Every row of a batch starts from it.
    tolerance : float
        The standard error to reach, in posterior standard deviations.

    Examples
    --------
    >>> tree = [[-1, 1, 0], [-1, 0, 1]]
    >>> PolyhedralPosterior([0, 0, 0], np.eye(3), tree, 0, np.inf).mean().round(1)
    array([-0.8,  0.4,  0.4])
    """

    def __init__(
        self,
        x: ArrayLike,
        cov: ArrayLike,
        matrix: ArrayLike,
        lower: ArrayLike,
        upper: ArrayLike,
        df: ArrayLike = math.inf,
        df_each: ArrayLike | None = None,
        rng: Seed = 0,
        tolerance: float = 0.001,
    ) -> None:
        values, rows = estimates(x), np.atleast_2d(checks.finite("matrix", matrix))
        size = values.shape[-1]
        if rows.shape[1:] != (size,) or np.isnan(rows).any():
            raise ValueError(
                f"matrix must have {size} columns and nothing missing, but has shape {rows.shape}."
            )
        _limit(size, MOST_PARAMETERS, "parameters")
        _limit(len(rows), MOST_ROWS, "rows")
        rows, low, high = polytope.distinct_rows(rows, *bounds(lower, upper, len(rows)))
        if df_each is not None and (np.count_nonzero(rows, axis=1) == 1).all():
            rows, low, high = _whole_box(rows, low, high)
        se, root = standard_errors(cov, size)
        self._gather(values, se, root, low, high, df, df_each)
        if self._batch.df_each is not None and root is not None:
            raise UnsupportedError("df_each needs independent estimates, but cov is not diagonal.")
        accuracy = checks.single("tolerance", checks.probability("tolerance", tolerance))
        seed = int(np.random.default_rng(rng).integers(2**63))
        self._set(_settings=_Settings(rows, seed, accuracy))
        if not self._is_exact and len(self._batch.x):
            rank = np.linalg.matrix_rank(unit_rows(rows * self._batch.se[0])[0])
            _limit(rank if self._batch.df_each is None else size, MOST_DIMENSIONS, "dimensions")
            if rank < len(rows):
                ends = self._for_each_set(polytope.with_implied_equalities, slice(None))
                self._set(_batch=self._batch._replace(lower=ends[:, 0], upper=ends[:, 1]))

    @property
    def _matrix(self) -> Any:
        return self._settings.matrix

    @cached_property
    def _is_exact(self) -> bool:
        return uncorrelated.applies(self._matrix, self._batch)

    def _for_each_set(self, function: Callable[..., Any], rows: Any, *extra: Any) -> Any:
        """`function(matrix, lower, upper, *extra)` of those rows, found once for each distinct set.

        The matrix is scaled by the first row's standard errors.
        """
        batch = self._batch
        parts = batch.lower[rows], batch.upper[rows], *extra
        _, firsts, kind = np.unique(np.hstack(parts), True, True, axis=0)
        matrix = self._matrix * batch.se[0]
        return np.array([function(matrix, *(p[i] for p in parts)) for i in firsts])[kind.ravel()]

    def _sampler(self, row: int) -> Sampler:
        if len(self._batch.x) == 1:
            sampler = self._only_sampler
        else:
            sampler = Sampler(self._matrix, self._batch.take([row]), *self._settings[1:])
        if sampler.may_miss_modes:
            warn_caller(
                "With df_each and data this far outside the constraint, the posterior can have "
                "several modes. The simulation may miss a faint one, and so understate the spread "
                "and its own error. Pool the variances, or use the MLE."
            )
        return sampler

    @cached_property
    def _only_sampler(self) -> Sampler:
        return Sampler(self._matrix, self._batch, *self._settings[1:])

    @cached_property
    def _summaries(self) -> Summary:
        count, size = self._batch.x.shape
        found = Summary(
            np.empty((count, size)), np.empty((count, size, size)), *np.empty((3, count))
        )

        def work(start: int, stop: int) -> None:
            for row in range(start, stop):
                for column, value in zip(found, self._sampler(row).summary, strict=True):
                    column[row] = value

        in_slices(work, count)
        worst = np.max(found.error, initial=0.0)
        if worst > self._settings.tolerance:
            warn_caller(
                f"The simulation stopped at an error of {worst:.2g} standard deviations, above the "
                f"tolerance of {self._settings.tolerance:g}. See the posterior's `error`."
            )
        return found

    @property
    def independent_draws(self) -> Values:
        """Whether `rvs` gives exact independent draws in each row, and not a Markov chain's."""
        rows = range(len(self._batch.x))
        flags = [self._is_exact or self._sampler(row).is_independent for row in rows]
        return self._by_row(np.array(flags, float)) == 1

    def _find_moments(self) -> Moments:
        if self._is_exact:
            return uncorrelated.moments(self._matrix, self._batch)
        found = self._summaries
        std = np.sqrt(np.maximum(np.einsum("rii->ri", found.cov), 0.0))
        log_integral = np.where(
            self._is_flat(), found.log_integral, np.minimum(found.log_integral, 0)
        )
        return Moments(found.mean, std, log_integral, found.error)

    def _find_cov(self) -> Any:
        return (
            uncorrelated.cov(self._matrix, self._batch) if self._is_exact else self._summaries.cov
        )

    def _contains(self, batch: Batch, theta: Any) -> Any:
        values, size = theta @ self._matrix.T, np.abs(self._matrix).T
        slack = 1e-14 * np.abs(theta) @ size
        slack += np.where(batch.lower == batch.upper, 1e-12 * (np.abs(theta) + batch.se) @ size, 0)
        return ((batch.lower - slack <= values) & (values <= batch.upper + slack)).all(axis=1)

    def _draw(self, counts: Any, rng: np.random.Generator) -> Any:
        if self._is_exact:
            return uncorrelated.draws(self._matrix, self._batch, counts, rng)
        parts = [self._sampler(row).draws(count, rng) for row, count in enumerate(counts) if count]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, self._size)), *parts])

    def _pooled_tail_index(self, rows: Any) -> Any:
        df = self._batch.df[rows]
        return df + (self._for_each_set(polytope.bounded_directions, rows) if min(df) <= 2 else 0)

    def _find_tail_indices(self, rows: Any) -> Any:
        ways = [sign * axis for axis in np.eye(self._size) for sign in (-1, 1)]

        def costs(matrix: Any, lower: Any, upper: Any, df: Any) -> Any:
            return [polytope.cheapest_escape(matrix, lower, upper, way, df) for way in ways]

        def is_open(matrix: Any, lower: Any, upper: Any) -> Any:
            return [polytope.escape(matrix, lower, upper, way) is not None for way in ways]

        if self._batch.df_each is not None:
            found = self._for_each_set(costs, rows, self._batch.df_each[rows])
        else:
            pooled = self._pooled_tail_index(rows)[:, None]
            found = np.where(self._for_each_set(is_open, rows), pooled, math.inf)
        return found.reshape(len(rows), -1, 2)

    def _extent(self, jobs: Contrasts) -> Any:
        if jobs.sd.all():
            return np.tile([-math.inf, math.inf], (len(jobs.sd), 1))

        def extent(_: Any, lower: Any, upper: Any, weights: Any) -> tuple[Any, Any]:
            region = Region(self._size, Parts(rows=rows_of(self._matrix, lower, upper)))
            return contrast_range(region, weights, self._batch.se[0])

        return self._for_each_set(extent, jobs.row, jobs.weights)

    def _samples(self, row: int) -> Iterator[Sample]:
        if self._is_exact and self._batch.df_each is not None:
            return uncorrelated.box_samples(self._batch.take([row]))
        return self._sampler(row).samples()

    def _own_invariant_means(self) -> Any:
        if self._is_exact:  # the other groups' variances then say nothing of a group
            return self.with_extra_df(2.0)._moments.mean
        each = self._with(self._batch, np.arange(len(self._batch.x))[:, None])
        tilted = each.with_extra_df(2 * np.eye(self._size))
        return np.einsum("rii->ri", tilted._by_row(tilted._moments.mean))

    def _scalar(self, jobs: Contrasts) -> tuple[Distribution, Any]:
        law = uncorrelated.contrast(self._matrix, self._batch, jobs) if self._is_exact else None
        return super()._scalar(jobs) if law is None else (law, np.zeros(len(jobs.row)))


def _whole_box(rows: Any, lower: Any, upper: Any) -> tuple[Any, Any, Any]:
    """The identity, with infinite bounds on the parameters that the unit `rows` leave out."""
    size, bounded = rows.shape[1], rows.argmax(axis=1)
    low, high = (np.full((*lower.shape[:-1], size), end) for end in (-math.inf, math.inf))
    low[..., bounded], high[..., bounded] = lower, upper
    return np.eye(size), low, high


def _limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise UnsupportedError(
            f"The posterior on a general polyhedron may have at most {most} {what}, but this one "
            f"has {count:,}. A simple order of independent estimates may have any size."
        )
