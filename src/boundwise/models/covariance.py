"""Check a covariance matrix, and split it into standard errors and correlations."""

from typing import Any

import numpy as np

from boundwise import _checks as checks

_ASYMMETRY = 1e-6  # in a correlation: enough for the inverse of an ill-conditioned matrix
_SINGULAR = 1e-14


def split_covariance(cov: Any) -> tuple[Any, Any]:
    """The correlations are None if all are zero. A matrix with a missing entry has NaN errors."""
    shape = np.shape(cov)
    if len(shape) < 2 or shape[-1] != shape[-2] or not shape[-1]:
        raise ValueError(f"cov must be a square matrix, but has shape {shape}.")
    variances = np.linalg.diagonal(cov)
    least = variances.min(axis=-1)
    checks.refuse(least <= 0, "The diagonal of cov must be positive", least)
    missing = np.isnan(cov).any(axis=(-2, -1))[..., None]
    se = np.sqrt(np.where(missing, np.nan, variances))
    se.flags.writeable = False
    corr = np.where(missing[..., None], 0.0, cov / se[..., :, None] / se[..., None, :])
    diagonal = np.arange(shape[-1])
    corr[..., diagonal, diagonal] = 0.0
    if not corr.any():
        return se, None
    gap = np.abs(corr - corr.mT).max(axis=(-2, -1))
    rule = "cov must be symmetric, with no gap between a correlation and its mirror image"
    checks.refuse(gap > _ASYMMETRY, rule, gap)
    corr = (corr + corr.mT) / 2 + np.eye(shape[-1])
    smallest = np.linalg.eigvalsh(corr)[..., 0]
    rule = "cov must be positive definite, with each eigenvalue of its correlations above zero"
    advice = "If some estimates are functions of the others, leave them out."
    checks.refuse(smallest < _SINGULAR, rule, smallest, advice=advice)
    return se, corr
