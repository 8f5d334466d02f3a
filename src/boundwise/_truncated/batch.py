"""A batch of normal or Student vectors that are cut to a set, and what is learnt about each."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.special.student import LARGEST_DF
from boundwise._truncated.scales import KNOWN


class Batch(NamedTuple):
    """Every array has a line for each row, and none is missing.

    `root` is the Cholesky factor of the correlations, which may have one line for all rows, or None
    for independence. If there is a `df_each`, then `df` is infinite.
    """

    x: Any
    se: Any
    root: Any
    lower: Any
    upper: Any
    df: Any
    df_each: Any

    def take(self, rows: Any) -> "Batch":
        own = self._replace(root=None) if self.root is None or len(self.root) == 1 else self
        taken = Batch._make(None if part is None else part[rows] for part in own)
        return taken._replace(root=self.root) if own.root is None else taken

    def whitened(self, theta: Any) -> Any:
        """Independent standard errors of `theta`, which has shape (..., rows, k)."""
        z = (theta - self.x) / self.se
        if self.root is None:
            return z
        return np.einsum("...ij,...j->...i", np.linalg.inv(self.root), z)

    @np.errstate(over="ignore", invalid="ignore")
    def log_density(self, theta: Any) -> Any:
        """Of the uncut law."""
        squares, log_units = self.whitened(theta) ** 2, np.log(self.se).sum(axis=-1)
        if self.root is not None:
            log_units = log_units + np.log(np.einsum("...ii->...i", self.root)).sum(axis=-1)
        if self.df_each is not None:
            return log_student(squares, self.df_each, 1).sum(axis=-1) - log_units
        return log_student(squares.sum(axis=-1), self.df, self.x.shape[1]) - log_units

    def draw_scales(self, theta: Any, rng: np.random.Generator) -> Any:
        """σ/σ̂ given `theta`: one for each vector, or with `df_each` one for each coordinate."""
        squares, df, size = self.whitened(theta) ** 2, self.df_each, 1
        if df is None:
            squares, df, size = squares.sum(axis=-1), self.df, theta.shape[-1]
        finite = np.minimum(df, KNOWN)
        scales = np.sqrt((finite + squares) / rng.chisquare(finite + size, squares.shape))
        return np.where(df < KNOWN, scales, 1.0)

    def is_heavy(self) -> Any:
        """Whether each row has tails that fall as a power."""
        return (self.df if self.df_each is None else self.df_each.min(axis=1)) < KNOWN


class Moments(NamedTuple):
    """For each row. `log_integral` is that of the uncut density over the set, in its own dimension.

    `error` is the largest standard error of a mean, in standard deviations.
    """

    mean: Any
    std: Any
    log_integral: Any
    error: Any


class Sample(NamedTuple):
    """Weighted points θ, one a line, each with noise `scale`·`free` @ (standard normals) around it.

    `scale` is the pooled σ/σ̂, or None if it is still to be drawn. `uniform` is a spare coordinate.
    """

    theta: Any
    weights: Any
    scale: Any
    free: Any
    uniform: Any


def log_student(squares: Any, df: Any, size: int) -> Any:
    """The log density of a standard Student vector of that `size`, from its squared length."""
    from scipy.special import betaln, gammaln

    df, half = np.minimum(df, LARGEST_DF), 0.5 * size
    ratio = gammaln(half) - betaln(half, 0.5 * df) - half * np.log(0.5 * df) if size else 0.0
    constant = np.where(df < KNOWN, ratio, 0.0) - half * math.log(2 * math.pi)
    return constant - 0.5 * (df + size) * np.log1p(squares / df)
