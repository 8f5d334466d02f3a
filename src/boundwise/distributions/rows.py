"""Keep the rows of a vector distribution that are present, and put results back in their places."""

import functools
import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import Immutable
from boundwise._numerics.special.student import LARGEST_DF
from boundwise._truncated.batch import Batch
from boundwise.constraints.projection import as_lines
from boundwise.distributions.base import Shape


class ByRow(Immutable):
    """`_slots` has the shape of the rows, and holds each one's line of `_batch`, or −1."""

    _batch: Batch
    _slots: Any
    _settings: Any = None
    """What all rows share."""

    def _gather(
        self, x: Any, se: Any, root: Any, lower: Any, upper: Any, df: Any, df_each: Any
    ) -> None:
        """Check the degrees of freedom, broadcast everything, and leave out the missing rows."""
        df, size = checks.degrees_of_freedom("df", df), x.shape[-1]
        parts = {"x": x, "se": last_axis("se", se, size), "lower": lower, "upper": upper}
        parts["df"] = np.asarray(df)[..., None]
        if df_each is not None:
            df_each = last_axis("df_each", checks.degrees_of_freedom("df_each", df_each), size)
            if np.any(df < math.inf):
                raise ValueError("Give df for one pooled variance or df_each, but not both.")
            if not np.all(df_each == math.inf):
                parts["df_each"] = np.minimum(df_each, LARGEST_DF)
        missing = {name: np.asarray(np.isnan(part).any(axis=-1)) for name, part in parts.items()}
        shape = checks.common_shape(**missing)
        present = ~functools.reduce(np.logical_or, missing.values()).ravel()
        lines = {name: as_lines(part, shape) for name, part in parts.items()}
        if root is not None:
            root = root[None] if root.ndim == 2 else as_lines(root, shape, axes=2)
        batch = Batch(**({"df_each": None} | lines | {"root": root, "df": lines["df"][:, 0]}))
        slots = np.where(present, present.cumsum() - 1, -1).reshape(shape)
        self._set(_batch=batch if present.all() else batch.take(present), _slots=slots)

    @property
    def shape(self) -> Shape:
        """The shape of the array of rows, without the vector's axis."""
        return tuple(self._slots.shape)

    @property
    def _size(self) -> int:
        return int(self._batch.x.shape[1])

    def __getitem__(self, index: Any) -> Self:
        return self._picked(np.asarray(self._slots[index]))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._size} parameters, shape {self.shape}>"

    def _with(self, batch: Batch, slots: Any) -> Self:
        other = type(self).__new__(type(self))
        other._set(_batch=batch, _slots=slots, _settings=self._settings)
        return other

    def _picked(self, slots: Any) -> Self:
        if np.array_equal(slots, self._slots):
            return self
        rows = np.unique(slots[slots >= 0])
        return self._with(self._batch.take(rows), np.where(slots < 0, -1, rows.searchsorted(slots)))

    def _by_row(self, lines: Any) -> Values:
        """One result for each line of the batch, as one for each row."""
        missing = np.full((1, *lines.shape[1:]), math.nan)
        return np.concatenate([lines, missing])[self._slots]

    def _beside(self, vectors: Any, numbers: Values = 0.0) -> tuple[Any, Any, Any]:
        """Slots, vectors and numbers with matching rows. A slot is −1 if anything is missing."""
        missing = np.asarray(np.isnan(vectors).any(axis=-1))
        shape = checks.common_shape(posterior=self._slots, argument=missing, sd=numbers)
        slots = np.where(missing | np.isnan(numbers), -1, self._slots)
        return (
            slots,
            np.broadcast_to(vectors, (*shape, self._size)),
            np.broadcast_to(numbers, shape),
        )


def estimates(x: ArrayLike) -> Any:
    values = np.asarray(checks.finite("x", x))
    if not values.ndim or not values.shape[-1]:
        raise ValueError(
            f"x must have the parameters on its last axis, but has shape {values.shape}."
        )
    return values


def standard_errors(cov: ArrayLike, size: int) -> tuple[Any, Any]:
    """Those of a covariance, and the root of its correlations, or None if it is diagonal.

    A matrix with a missing entry has missing standard errors.
    """
    values = np.asarray(checks.finite("cov", cov))
    if values.shape[-2:] != (size, size):
        raise ValueError(f"cov must end in the shape {(size, size)}, but has shape {values.shape}.")
    missing = np.isnan(values).any(axis=(-2, -1))[..., None]
    se = np.sqrt(checks.positive("The diagonal of cov", np.einsum("...ii->...i", values)))
    corr = values / se[..., None] / se[..., None, :]
    corr = np.where(missing[..., None] | np.eye(size, dtype=bool), np.eye(size), corr)
    se = np.where(missing, math.nan, se)
    if not (corr - np.eye(size)).any():
        return se, None
    asymmetry = np.abs(corr - corr.mT).max(axis=(-2, -1))
    checks.refuse(asymmetry > 1e-8, "The asymmetry of cov's correlations must be 0", asymmetry)
    least = np.linalg.eigvalsh(corr)[..., 0]
    rule = "The least eigenvalue of cov's correlations must be positive"
    checks.refuse(least <= 4e-16 * size, rule, least)
    return se, np.linalg.cholesky(corr)


def last_axis(name: str, value: Values, size: int) -> Any:
    """One number, or `size` of them for each row, as the latter."""
    values = np.asarray(value)
    if values.shape[-1:] not in ((), (1,), (size,)):
        raise ValueError(f"{name} must be one number or {size}, but has shape {values.shape}.")
    return values if values.shape[-1:] == (size,) else values * np.ones(size)


def bounds(lower: ArrayLike, upper: ArrayLike, size: int) -> tuple[Any, Any]:
    low = checks.within_range("lower", lower, "below infinity", lambda x: x < math.inf)
    high = checks.within_range("upper", upper, "above -inf", lambda x: x > -math.inf)
    low, high = last_axis("lower", low, size), last_axis("upper", high, size)
    checks.common_shape(lower=low, upper=high)
    return low, high
