"""Normal and Student laws of a vector."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._immutable import cached_property
from boundwise._numerics.elementary import hypot
from boundwise._numerics.engine.arguments import shape_of
from boundwise._numerics.engine.blocks import BLOCK, block_of, join_blocks
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special.student import LARGEST_DF
from boundwise.constraints.projection import as_lines, cholesky
from boundwise.constraints.region import covariance
from boundwise.distributions.base import Distribution, Seed, Shape, draw_shape
from boundwise.distributions.coordinates import as_vectors, one_contrast, total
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
        if np.isnan(centre.min(initial=0.0) + scale.min(initial=0.0)):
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

    @cached_property
    def _is_normal(self) -> bool:
        return not np.any(self._df < LARGEST_DF)

    def _law(self, centre: Values, scale: Values, df: Values) -> Distribution:
        return normal_about(centre, scale) if self._is_normal else student_about(centre, scale, df)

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
        values = as_vectors("x", x, self._centre.shape[-1])
        vectors = values, self._centre, self._scale, self._df
        full = shape_of(vectors)

        def of_block(index: Any) -> Values:
            corr = block_of(self._corr, (*full, full[-1]), index)
            y, centre, scale, df = block_of(vectors, full, index)
            return self._log_density(y, centre, scale, df, corr)

        return join_blocks(of_block, full[:-1], BLOCK // full[-1])

    def _log_density(self, y: Values, centre: Any, scale: Any, df: Any, corr: Any) -> Values:
        if df.shape[-1] > 1 or (self._is_normal and corr is None):
            return total(self._law(centre, scale, df).logpdf(y))
        standard, log_volume = (y - centre) / scale, total(np.log(scale))
        if corr is not None:
            root = cholesky(corr)
            standard = np.einsum("...ij,...j", np.linalg.inv(root), standard)
            log_volume = log_volume + total(np.log(np.linalg.diagonal(root)))
        # Each coordinate, given those before it, is Student with one more degree of freedom.
        earlier = np.zeros_like(standard)
        earlier[..., 1:] = np.hypot.accumulate(np.abs(standard[..., :-1]), axis=-1)
        more = df + np.arange(standard.shape[-1])
        scale = run(hypot, np.sqrt(df), earlier) / np.sqrt(more)
        return total(self._law(0.0, scale, more).logpdf(standard)) - log_volume

    def rvs(self, size: int | Shape | None = None, *, rng: Seed = None) -> Values:
        generator, full = np.random.default_rng(rng), draw_shape(size, self.shape)
        noise = generator.standard_normal((*full, self._centre.shape[-1]))
        if self._corr is not None:
            noise = np.einsum("...ij,...j", cholesky(self._corr), noise)
        if not self._is_normal:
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
