"""Normal and Student laws of a vector."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.special.student import LARGEST_DF
from boundwise.constraints.projection import as_lines, cholesky
from boundwise.constraints.region import covariance
from boundwise.distributions.base import Distribution, Seed, Shape, draw_shape
from boundwise.distributions.coordinates import as_vectors, one_contrast
from boundwise.distributions.joint import JointDistribution
from boundwise.distributions.truncated import normal_about, student_about


class JointStudent(JointDistribution):
    """centre + scale·z/s, where z is normal with correlations `corr` and s² is χ²/df.

    `df` is (..., 1) if the coordinates share one s, and (..., k) if each has its own, which needs
    `corr` to be None. An infinite `df` gives the normal law.
    """

    _centre: Any
    _scale: Any
    _corr: Any
    _df: Any

    def __init__(self, centre: Any, scale: Any, corr: Any, df: Any) -> None:
        centre, scale, _ = np.broadcast_arrays(centre, scale, df)
        missing = np.isnan(centre + scale).any(axis=-1, keepdims=True)
        centre, scale = (np.where(missing, np.nan, values) for values in (centre, scale))
        self._set(_centre=centre, _scale=scale, _corr=corr, _df=np.minimum(df, LARGEST_DF))

    @property
    def shape(self) -> Shape:
        return tuple(self._centre.shape[:-1])

    def __getitem__(self, index: Any) -> Self:
        rows = np.arange(math.prod(self.shape)).reshape(self.shape)[index]
        corr = self._corr if np.ndim(self._corr) < 3 else as_lines(self._corr, self.shape, 2)[rows]
        centre, scale, df = (
            as_lines(a, self.shape)[rows] for a in (self._centre, self._scale, self._df)
        )
        return type(self)(centre, scale, corr, df)

    def __repr__(self) -> str:
        return f"<JointStudent of {self._centre.shape[-1]} coordinates, with rows {self.shape}>"

    def _law(self, centre: Values, scale: Values, df: Values) -> Distribution:
        if not np.any(self._df < LARGEST_DF):
            return normal_about(centre, scale)
        return student_about(centre, scale, df)

    @cached_property
    def _coordinates(self) -> Distribution:
        return self._law(self._centre, self._scale, self._df)

    def mean(self) -> Values:
        return self._coordinates.mean()

    def std(self) -> Values:
        return self._coordinates.std()

    def cov(self) -> Values:
        pattern = covariance(np.ones_like(self._scale), self._corr)
        with np.errstate(invalid="ignore"):
            return np.where(pattern == 0, 0.0, covariance(self.std(), self._corr))

    def logpdf(self, x: ArrayLike) -> Values:
        size = self._centre.shape[-1]
        values = as_vectors("x", x, size)
        if self._df.shape[-1] > 1:
            return self._coordinates.logpdf(values).sum(axis=-1)
        standard, log_volume = (values - self._centre) / self._scale, np.log(self._scale).sum(-1)
        if self._corr is not None:
            root = cholesky(self._corr)
            standard = np.einsum("...ij,...j", np.linalg.inv(root), standard)
            log_volume = log_volume + np.log(np.linalg.diagonal(root)).sum(axis=-1)
        # Each coordinate, given those before it, is Student with one more degree of freedom.
        earlier = np.zeros_like(standard)
        earlier[..., 1:] = np.hypot.accumulate(np.abs(standard[..., :-1]), axis=-1)
        df = self._df + np.arange(size)
        scale = np.hypot(np.sqrt(self._df), earlier) / np.sqrt(df)
        return self._law(0.0, scale, df).logpdf(standard).sum(axis=-1) - log_volume

    def rvs(self, size: int | Shape | None = None, *, rng: Seed = None) -> Values:
        generator, full = np.random.default_rng(rng), draw_shape(size, self.shape)
        noise = generator.standard_normal((*full, self._centre.shape[-1]))
        if self._corr is not None:
            noise = np.einsum("...ij,...j", cholesky(self._corr), noise)
        if np.any(self._df < LARGEST_DF):
            df = np.nan_to_num(self._df, nan=1.0)
            noise /= np.sqrt(generator.chisquare(df, (*full, df.shape[-1])) / df)
        return self._centre + self._scale * noise

    def marginal(self, which: Any) -> Distribution:
        weights = one_contrast(which, self._centre.shape[-1])
        if self._df.shape[-1] > 1 and np.count_nonzero(weights) > 1:
            raise UnsupportedError(
                "A contrast of groups with their own variances is no Student law. "
                "Use fit.of(contrast).predict(...)."
            )
        terms = weights * self._scale
        if self._corr is not None:
            terms = np.einsum("...i,...ij", terms, cholesky(self._corr))
        df = np.broadcast_to(self._df, terms.shape)[..., np.argmax(weights != 0)]
        return self._law(self._centre @ weights, np.hypot.reduce(terms, axis=-1, initial=0.0), df)
