"""How often a one-sided rule claims that θ1 > 0, when |θ1 − θ2| is known to be at most a tolerance.

Each rule claims when W + g(d) > 0, where W = x − k·d is independent of d, and g rises with a slope
from 0 to k. So the chance falls steadily with k·δ, and is largest and smallest at the two bounds.
"""

from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics import panels
from boundwise._numerics.engine.runner import run
from boundwise._numerics.panels import Layout
from boundwise._numerics.special import law
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise._problem import Problem
from boundwise._truncated.priors.mixtures import AROUND
from boundwise.rules import densities
from boundwise.rules.any_prior import errors_of
from boundwise.rules.estimates import maximum_likelihood


class _Claims(NamedTuple):
    """The density of d's standardised error, times the chance of a claim given d."""

    model: Problem
    difference: Values
    margin: Values
    alpha: Values  # None if the rule is about the MLE

    def log(self, z: Any) -> Any:
        se, spread, rho, rest = errors_of(self.model)
        x = rho * se * z
        other = self.model.other._replace(x=x - (self.difference + spread * z))  # type: ignore[union-attr]
        problem = self.model._replace(x=x, other=other)
        if self.alpha is None:
            limit = maximum_likelihood(problem)
        else:
            limit = densities.posterior(problem)._quantile(self.alpha, 1.0)
        chance = run(law.log_sf, -(limit + self.margin) / (se * rest), None)
        return chance - 0.5 * z * z - LOG_ROOT_2PI

    def layout(self) -> Layout:
        spread = errors_of(self.model).spread
        kinks = [(end - self.difference) / spread for end in (self.model.lower, self.model.upper)]
        return Layout(-40.0, 40.0, [AROUND, *kinks], 4.0, 1e-10)


def chance_of_claim(model: Problem, difference: Values, margin: Values, alpha: Values) -> Values:
    """P(limit > θ1 − `margin`) at that true δ.

    The limit is the posterior's `alpha` quantile, or the MLE if `alpha` is None.
    """
    total = panels.log_total(_Claims(model, difference, margin, alpha))
    return np.exp(np.minimum(total, 0.0))
