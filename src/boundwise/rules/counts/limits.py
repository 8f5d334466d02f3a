"""ISO 11929's limits for a count above a known background, from the Poisson law itself."""

import numpy as np

from boundwise._checks import Values
from boundwise.distributions.base import Distribution
from boundwise.rules.counts import classical, densities
from boundwise.rules.counts.problem import Counts
from boundwise.rules.limits import Limits


def poisson_limits(
    problem: Counts, posterior: Distribution, level: Values, alpha: Values, beta: Values
) -> Limits:
    """The normal law would give false detections far more often than alpha at low counts."""
    first, missing = problem.first, 0 * problem.first.count
    critical = densities.plug_in(problem, first.exposure, problem.lower).isf(alpha)
    detectable = classical.limit(problem.unconstrained.with_counts(critical), beta, 1.0)
    return Limits(
        posterior.mean(),
        posterior.std(),
        posterior.interval(level),
        posterior._shortest(level),
        critical / first.exposure - problem.background + missing,
        detectable + missing,
        np.greater(first.count, critical),
    )
