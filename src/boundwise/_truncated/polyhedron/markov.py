"""Many Gibbs chains side by side, for the cut laws that no independent proposal fits."""

import math
from typing import Any

import numpy as np

from boundwise._errors import UnsupportedError
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise._truncated.batch import log_student
from boundwise._truncated.polyhedron.frame import Frame
from boundwise._truncated.polyhedron.kernels import sweep
from boundwise._truncated.scales import KNOWN

CHAINS = 2048
_SURVIVORS = 0.3  # the share of the points that passes each level
_MOST_LEVELS = 2000
_SWEEPS_PER_LEVEL = 4


class Gibbs:
    """Moves points u, which are columns, and leaves their law unchanged.

    `df` is one pooled number, or one for each parameter. In that case the standard errors may be
    multiplied by an `inflation`.
    """

    def __init__(self, frame: Frame, df: Any, inflation: float = 1.0) -> None:
        self.frame, self._df, self._inflation = frame, np.minimum(df, KNOWN), inflation
        pooled = np.ndim(df) == 0
        self._base = (frame.centre if pooled else frame.base)[:, None]
        self._plane = np.eye(len(frame.centre)) if pooled else frame.plane

    def precision(self, z: Any, rng: np.random.Generator) -> Any:
        """(σ̂/σ)² given the standardised errors: one line, or one for each parameter."""
        df, squares = self._df, z * z
        if np.ndim(df):
            return rng.chisquare(df[:, None] + 1, z.shape) / (
                df[:, None] * self._inflation**2 + squares
            )
        if df >= KNOWN:
            return np.ones((1, z.shape[1]))
        total = df + self.frame.distance + squares.sum(axis=0, keepdims=True)
        return rng.chisquare(df + self.frame.fixed + len(z), total.shape) / total

    def move(
        self, u: Any, directions: Any, rng: np.random.Generator, ends: Any = None
    ) -> tuple[Any, Any, Any]:
        """The points after one sweep, each step's expectation, and the precision that was used."""
        frame, z = self.frame, self._base + self._plane @ u
        precision, steps = self.precision(z, rng), rng.random(u.shape) + 2.0**-55
        drift, ends = np.empty(u.shape), frame.ends if ends is None else ends
        moves, slopes = directions.T @ self._plane.T, directions.T @ frame.rows.T
        sweep(moves, slopes, ends, z, frame.rows @ u, precision, steps, drift)
        return u + directions @ steps, drift, precision

    def narrow_down(self, u: Any, loose: Any, rng: np.random.Generator) -> tuple[Any, float]:
        """From draws that ignore the `loose` rows to draws that obey them, by splitting.

        Those rows close in by levels, each of which a fixed share of the points passes. Returns
        the points, and the log of the probability of passing all levels.
        """
        frame, log_share = self.frame, 0.0
        rows, ends = frame.rows[loose], frame.ends[loose]
        lengths = np.linalg.norm(rows, axis=1)
        for _ in range(_MOST_LEVELS):
            values = rows @ u
            outside = np.maximum(ends[:, :1] - values, values - ends[:, 1:]) / lengths[:, None]
            worst = outside.max(axis=0, initial=0.0)
            level = float(np.quantile(worst, _SURVIVORS))
            passed = worst <= level
            log_share += math.log(passed.mean())
            u, relaxed = resample(u, passed, u.shape[1], rng), frame.ends.copy()
            relaxed[loose] += np.outer(level * lengths, [-1, 1])
            u = self._mixed(u, rng, relaxed)
            if level == 0:
                return u, log_share
        raise UnsupportedError(
            "The sampler cannot reach this polyhedron: its probability is too small for a Markov "
            "chain. With df_each, pool the variances instead."
        )

    def anneal(self, u: Any, goal: "Gibbs", rng: np.random.Generator) -> tuple[Any, float]:
        """From draws of this law to draws of the `goal`, and the log ratio of their masses."""
        distance = np.log([self._inflation / goal._inflation, np.max(goal._df / self._df)]).max()
        count = 1 + math.ceil(2 * math.sqrt(len(u) + 1) * distance)
        dfs = np.geomspace(self._df, goal._df, count)
        inflations = np.geomspace(self._inflation, goal._inflation, count)
        last, log_ratio = self, 0.0
        for df, inflation in zip(dfs[1:], inflations[1:], strict=True):
            gibbs = Gibbs(self.frame, df, inflation)
            logs = gibbs._log_density(u) - last._log_density(u)
            weights = np.exp(logs - logs.max())
            log_ratio += logs.max() + math.log(weights.mean())
            u, last = gibbs._mixed(resample(u, weights, u.shape[1], rng), rng), gibbs
        return u, log_ratio

    def _log_density(self, u: Any) -> Any:
        z = (self._base + self._plane @ u) / self._inflation
        return (log_student(z * z, self._df[:, None], 1) - math.log(self._inflation)).sum(axis=0)

    def _mixed(self, u: Any, rng: np.random.Generator, ends: Any = None) -> Any:
        for _ in range(_SWEEPS_PER_LEVEL):
            u = self.move(u, directions_of(u), rng, ends)[0]
        return u


def directions_of(u: Any) -> Any:
    """Columns along which the points are about uncorrelated. Outliers count for little."""
    some = u[:, :: max(1, u.shape[1] // CHAINS)]
    offsets = some - np.median(some, axis=1, keepdims=True)
    spread = np.maximum(np.abs(offsets).mean(axis=1, keepdims=True), 1e-300)
    offsets /= spread
    offsets /= np.maximum(np.abs(offsets).max(axis=0, initial=0.0) / 5, 1.0)
    products = offsets @ offsets.T / some.shape[1]
    return spread * np.linalg.cholesky(products + 1e-13 * np.eye(len(u)))


def resample(u: Any, weights: Any, count: int, rng: np.random.Generator) -> Any:
    """That many columns, picked systematically in proportion to their weights."""
    totals = np.cumsum(weights, dtype=float)
    picks = np.searchsorted(totals, (np.arange(count) + rng.random()) * (totals[-1] / count))
    return np.take(u, rng.permutation(np.minimum(picks, len(totals) - 1)), axis=1)


def uncut_students(
    frame: Frame, df: Any, inflation: float, count: int, rng: np.random.Generator
) -> tuple[Any, Any]:
    """Points u of a product of Student laws on the plane of the equalities, and log weights."""
    df = np.minimum(df, KNOWN)[:, None]
    variance = inflation**2 * df / np.maximum(rng.chisquare(df, (len(df), count)), 1e-100)
    z = np.sqrt(variance) * rng.standard_normal(variance.shape) - frame.base[:, None]
    if not frame.fixed:
        return z, np.zeros(count)
    # Given the variances the law is normal, so it can be conditioned exactly.
    across = np.linalg.qr(frame.plane, "complete")[0][:, -frame.fixed :].T
    cov = np.einsum("ai,bi,in->nab", across, across, variance, optimize=True)
    gap = across @ frame.base
    misses = np.stack([(across @ z).T, np.broadcast_to(gap, (count, len(gap)))], axis=-1)
    solved = np.linalg.solve(cov, misses)
    z -= variance * (solved[..., 0] @ across).T
    log_weight = -0.5 * (solved[..., 1] @ gap + np.linalg.slogdet(cov)[1])
    return frame.plane.T @ z, log_weight - frame.fixed * LOG_ROOT_2PI + frame.log_volume
