"""Check a covariance matrix, and split it into standard errors and correlations."""

from typing import Any

import numpy as np

from boundwise.distributions.rows import standard_errors


def split_covariance(cov: Any) -> tuple[Any, Any]:
    """The correlations are None if all are zero. A matrix with a missing entry has NaN errors."""
    se, root = standard_errors(cov, np.atleast_1d(cov).shape[-1])
    se.flags.writeable = False
    return se, None if root is None else root @ root.mT
