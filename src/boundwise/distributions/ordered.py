"""The posterior of independent groups in increasing order."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._errors import UnsupportedError
from boundwise._truncated import cloud
from boundwise._truncated.batch import Batch, Moments, Sample
from boundwise._truncated.chain_batch import Chains, pooled_tail_index
from boundwise.constraints.extent import contrast_range
from boundwise.constraints.region import Parts, Region
from boundwise.distributions.constrained import Constrained
from boundwise.distributions.contrasts import Contrasts, Source, in_parts
from boundwise.distributions.ordered_group import group_source
from boundwise.distributions.rows import bounds, estimates

MOST_OVERLAPPING_WITH_OWN_DF = 1000
"""With heavy tails, the work grows with the square of the number of groups that overlap."""

MOST_GROUPS_IN_CONTRAST = 300
"""The law of a weighted sum of several groups is found from draws of the whole chain."""

_NODES_AT_ONCE = 2000


class OrderedPosterior(Constrained):
    """Independent estimates, given that θ₁ ≤ … ≤ θₖ, under a flat prior.

    Moments, `log_mass` and the law of each coordinate are integrated without simulation.

    Parameters
    ----------
    x, se : array_like
        The estimates and their standard errors. Groups lie on the last axis.
    lower, upper : array_like
        Bounds: one for all groups, or one for each.
    df : array_like
        The degrees of freedom of one pooled variance, which make the law multivariate Student.
    df_each : array_like, optional
        Instead, those of each group's own variance, which make it a product of Student laws.

    Examples
    --------
    >>> OrderedPosterior([0.0, 0.0, 0.0], se=1.0).mean()[-1].round(6)
    np.float64(0.846284)
    """

    def __init__(
        self,
        x: ArrayLike,
        se: ArrayLike,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
        df: ArrayLike = math.inf,
        df_each: ArrayLike | None = None,
    ) -> None:
        values = estimates(x)
        low, high = bounds(lower, upper, values.shape[-1])
        low = np.maximum.accumulate(low, axis=-1)
        high = np.minimum.accumulate(high[..., ::-1], axis=-1)[..., ::-1]
        rule = "The constraint is empty: no lower bound may exceed a later upper one"
        checks.refuse(low > high, rule, low, high, advice="Check the bounds.")
        self._gather(values, checks.positive("se", se), None, low, high, df, df_each)
        if self._batch.df_each is not None:
            most, when = MOST_OVERLAPPING_WITH_OWN_DF, "that overlap with df_each"
            if self._size > most:
                _limit(_overlapping(self._batch), most, when, "Pool the variances.")

    @cached_property
    def _groups(self) -> list[tuple[Any, Chains]]:
        """The rows that have each pattern of pinned groups, and their chains."""
        batch = self._batch
        pinned = batch.lower == batch.upper
        if not pinned.any():
            return [(np.arange(len(pinned)), Chains(batch))]
        pattern = np.unique(pinned, axis=0, return_inverse=True)[1].ravel()
        parts = [np.flatnonzero(pattern == kind) for kind in range(pattern.max() + 1)]
        return [(rows, Chains(batch.take(rows))) for rows in parts]

    def _merged(self, parts: Any) -> Any:
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts)[np.argsort(np.concatenate([rows for rows, _ in self._groups]))]

    def _find_moments(self) -> Moments:
        parts = [chains.moments for _, chains in self._groups]
        return Moments._make(map(self._merged, zip(*parts, strict=True)))

    def _find_cov(self) -> Any:
        return self._merged([chains.cov() for _, chains in self._groups])

    def _own_invariant_means(self) -> Any:
        return self._merged([chains.weighted_means() for _, chains in self._groups])

    def _contains(self, batch: Batch, theta: Any) -> Any:
        bounded = ((batch.lower <= theta) & (theta <= batch.upper)).all(axis=1)
        return bounded & (np.diff(theta) >= 0).all(axis=1)

    def _is_flat(self) -> Any:
        return (self._batch.lower == self._batch.upper).any(axis=1)

    def _draw(self, counts: Any, rng: np.random.Generator) -> Any:
        owners, draws = (
            np.repeat(np.arange(len(counts)), counts),
            np.empty((sum(counts), self._size)),
        )
        for rows, chains in self._groups:
            own = np.repeat(np.arange(len(rows)), counts[rows])
            nodes = chains.pick_nodes(own, rng.random(len(own)), chains.mixture.share)
            uniforms = rng.random((len(own), len(chains.free)))
            draws[np.isin(owners, rows)] = chains.draws(nodes, uniforms)
        return draws

    def _pooled_tail_index(self, rows: Any) -> Any:
        return pooled_tail_index(self._batch)[rows]

    def _find_tail_indices(self, rows: Any) -> Any:
        batch = self._batch.take(rows)
        index = pooled_tail_index(batch)[:, None, None]
        if batch.df_each is not None:
            # A group that goes far takes all the groups on that side with it.
            after = batch.df_each[:, ::-1].cumsum(axis=1)[:, ::-1]
            index = np.stack([batch.df_each.cumsum(axis=1), after], axis=-1)
        return np.where(np.isinf(np.stack([batch.lower, batch.upper], axis=-1)), index, math.inf)

    def _extent(self, jobs: Contrasts) -> Any:
        batch, every = self._batch, np.arange(self._size)
        if np.count_nonzero(jobs.weights, axis=1).max() > 1:
            self._require_few()
        bounds = batch.lower[jobs.row], batch.upper[jobs.row]
        region = Region(self._size, Parts(*bounds, every[:-1], every[1:]))
        return np.stack(contrast_range(region, jobs.weights, batch.se[0]), axis=-1)

    def _require_few(self) -> None:
        _limit(self._size, MOST_GROUPS_IN_CONTRAST, "for a contrast", "Use draws from rvs.")

    def _samples(self, row: int) -> Iterator[Sample]:
        self._require_few()
        chains = Chains(self._batch.take([row]))
        mixture = chains.mixture
        shares = cloud.node_shares(mixture, pooled_tail_index(chains.batch)[0])
        for uniforms in cloud.lattice_blocks(len(chains.free) + 2):
            nodes = chains.pick_nodes(np.zeros(uniforms.shape[1], int), uniforms[0], shares)
            scale = 1 / mixture.root[nodes] if chains.batch.df_each is None else None
            theta, weights = chains.draws(nodes, uniforms[:1:-1].T), (mixture.share / shares)[nodes]
            yield Sample(theta, weights, scale, np.zeros((self._size, 0)), uniforms[1])

    def _sources(self, jobs: Contrasts, ends: Any) -> Iterator[tuple[Any, Source]]:
        """Integrated for a multiple of one free group, and sampled otherwise."""
        group, done = np.abs(jobs.weights).argmax(axis=1), np.zeros(len(ends), bool)
        simple = np.count_nonzero(jobs.weights, axis=1) == 1
        simple &= (jobs.sd == 0) | (self._batch.df_each is None)
        for rows, chains in self._groups:
            own = simple & np.isin(jobs.row, rows) & ~chains.pinned[group]
            done |= own
            at_once = max(1, _NODES_AT_ONCE * len(rows) // len(chains.mixture.row))
            for one in np.unique(group[own]):
                for some in in_parts(np.flatnonzero(own & (group == one)), at_once):
                    local = jobs.take(some)._replace(row=rows.searchsorted(jobs.row[some]))
                    yield some, group_source(chains, local, one)
        if len(rest := np.flatnonzero(~done)):
            for some, source in super()._sources(jobs.take(rest), ends[rest]):
                yield rest[some], source


def _overlapping(batch: Batch) -> int:
    """The most groups that are within a standard error of each other, or out of order."""
    points = np.clip(batch.x, batch.lower, batch.upper)
    highest = np.maximum.accumulate(points + batch.se / 2, axis=1)
    lowest = np.minimum.accumulate((points - batch.se / 2)[:, ::-1], axis=1)[:, ::-1]
    ends = np.argsort(np.hstack([lowest, highest]), axis=1, kind="stable")
    return int(np.where(ends < points.shape[1], 1, -1).cumsum(axis=1).max(initial=0))


def _limit(size: int, most: int, when: str, advice: str) -> None:
    if size > most:
        raise UnsupportedError(
            f"An ordered posterior may have at most {most} groups {when}, not {size:,}. {advice}"
        )
