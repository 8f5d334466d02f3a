"""The Kullback–Leibler prediction of a whole vector under a constraint."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values
from boundwise._numerics.special.student import LARGEST_DF
from boundwise._truncated.batch import Batch
from boundwise.distributions.base import Distribution, Seed, Shape
from boundwise.distributions.coordinates import as_vectors, weights_of
from boundwise.distributions.joint import JointDistribution


class JointPredictive(JointDistribution):
    """θ from a constrained posterior, plus independent noise whose estimated sd is `sd`."""

    _posterior: Any
    _sd: Any

    def __init__(self, posterior: Any, sd: Any) -> None:
        self._set(_posterior=posterior, _sd=sd)

    @property
    def shape(self) -> Shape:
        return tuple(self._posterior.shape)

    def __getitem__(self, index: Any) -> Self:
        places = np.arange(math.prod(self.shape)).reshape(self.shape)[index]
        return type(self)(self._posterior[index], self._sd.reshape(-1, self._sd.shape[-1])[places])

    def __repr__(self) -> str:
        return f"<JointPredictive of {self._sd.shape[-1]} values, shape {self.shape}>"

    def _noise(self) -> Any:
        return self._sd * np.sqrt(self._posterior._by_row(_mean_square_scale(self._posterior)))

    def mean(self) -> Values:
        return self._posterior.mean()

    def std(self) -> Values:
        return np.hypot(self._posterior.std(), self._noise())

    def cov(self) -> Values:
        diagonal = np.eye(self._sd.shape[-1], dtype=bool)
        return self._posterior.cov() + np.where(diagonal, self._noise()[..., None] ** 2, 0.0)

    def rvs(self, size: int | Shape | None = None, *, rng: Seed = None) -> Values:
        generator = np.random.default_rng(rng)
        theta, scale = self._posterior.draws_with_scale(size, generator)
        scale = scale if np.ndim(scale) == theta.ndim else np.asarray(scale)[..., None]
        return theta + self._sd * scale * generator.standard_normal(theta.shape)

    def marginal(self, which: Any) -> Distribution:
        weights = weights_of(which, self._sd.shape[-1])
        sd = np.linalg.norm(weights * self._sd, axis=-1)
        law: Distribution = self._posterior._contrast(weights, sd, 1.0, self._sd)
        return law

    def logpdf(self, x: ArrayLike) -> Values:
        """The uncut prediction, times the ratio of the set's masses after and before seeing x."""
        posterior = self._posterior
        slots, y, _ = posterior._beside(as_vectors("x", x, self._sd.shape[-1]))
        results = np.where(slots < 0, math.nan, -math.inf)
        present = (slots >= 0) & np.isfinite(y).all(axis=-1)
        rows, sd = slots[present], np.broadcast_to(self._sd, y.shape)[present]
        uncut, after = _observe(posterior._batch.take(rows), y[present], sd)
        updated = posterior._with(after, np.arange(len(rows)))
        gain = updated._moments.log_integral - posterior._moments.log_integral[rows]
        results[present] = uncut + gain
        return results[()]


@np.errstate(invalid="ignore", divide="ignore")
def _mean_square_scale(posterior: Any) -> Any:
    """E[(σ/σ̂)²] for each coordinate of each row."""
    batch, (mean, std, *_) = posterior._batch, posterior._moments
    if not batch.is_heavy().any():
        return np.ones_like(mean)
    df, size, squares = batch.df_each, 1, (std / batch.se) ** 2
    if batch.root is not None:
        inverse = np.linalg.inv(batch.root) / batch.se[:, None, :]
        squares = ((inverse @ posterior._find_cov()) * inverse).sum(axis=-1)
    squares = np.where(np.isinf(std), math.inf, np.nan_to_num(squares + batch.whitened(mean) ** 2))
    if df is None:
        df, size = np.minimum(batch.df, LARGEST_DF)[:, None], mean.shape[1]
        squares = squares.sum(axis=1, keepdims=True) * np.ones(size)
    return (df + squares) / np.maximum(df + size - 2, 0.0)


def _observe(batch: Batch, y: Any, sd: Any) -> tuple[Any, Batch]:
    """The log density of y without the constraint, and the batch once y is known."""
    total = np.hypot(batch.se, sd)
    old, new = batch.se / total, sd / total
    if batch.root is None:
        future = batch._replace(se=total)
        after = batch._replace(x=new**2 * batch.x + old**2 * y, se=batch.se * new)
    else:
        root = old[..., None] * batch.root
        own = root @ root.mT
        both = own + new[..., None] ** 2 * np.eye(y.shape[-1])
        future = batch._replace(se=total, root=np.linalg.cholesky(both))
        gain = np.linalg.solve(both, own).mT
        x = batch.x + total * np.einsum("rij,rj->ri", gain, (y - batch.x) / total)
        cov = gain * new[:, None, :] ** 2
        spread = np.sqrt(np.einsum("rii->ri", cov))
        root = np.linalg.cholesky(0.5 * (cov + cov.mT)) / spread[..., None]
        after = batch._replace(x=x, se=total * spread, root=root)
    squares = future.whitened(y) ** 2
    if batch.df_each is not None:
        df, more = batch.df_each, 1
        after = after._replace(df_each=df + more)
    else:
        df, more, squares = batch.df[:, None], y.shape[-1], squares.sum(axis=1, keepdims=True)
        after = after._replace(df=batch.df + more)
    growth = np.sqrt((1 + squares / df) / (1 + more / df))
    return future.log_density(y), after._replace(se=after.se * growth)
