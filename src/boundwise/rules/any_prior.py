"""Posteriors and predictive densities of a problem under a prior on δ that need not be flat."""

import math
from typing import NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.runner import run
from boundwise._problem import Problem, geometry, of_difference, theta_at
from boundwise._truncated.components import Point, Segment, Solid
from boundwise._truncated.mixtures import Latent, Mixture, Prior
from boundwise._truncated.tilted import Tilted, fast_hypot
from boundwise._truncated.weights import Ends
from boundwise.distributions.base import Distribution
from boundwise.distributions.combined import Either
from boundwise.distributions.tabulated import Placed, Tabulated
from boundwise.distributions.tilted import TiltedNormal

# The power multiplies the error of the evidence, while the density is within 1/power of its limit.
LARGEST_POWER = 1e6


class Errors(NamedTuple):
    """The standard errors of x and of d, their correlation, and √(1 − rho²)."""

    se: Values
    spread: Values
    rho: Values
    rest: Values


def errors_of(problem: Problem) -> Errors:
    """Found without the data, so that what all rows share stays a single number."""
    other = problem.other and problem.other._replace(x=0.0)
    model = Problem(0.0, problem.se, 0.0, 0.0, other)
    return Errors(problem.se, *run(geometry, model, outputs=4)[1:])


def raw_difference(problem: Problem) -> Values:
    return problem.x if problem.other is None else problem.x - problem.other.x


@np.errstate(all="ignore")
def blurred(errors: Errors, sd: Values, power: float) -> tuple[Values, Values, Values]:
    """The `kappa` and `blur` of a prediction, and its scale. With no `sd` it is the posterior."""
    noise = math.sqrt(power) * sd
    total = fast_hypot(errors.se, noise)
    share = errors.se / total
    # A constraint that says nothing about θ is treated as one that says next to nothing.
    rho = np.copysign(np.maximum(np.abs(errors.rho * share), 1e-30), errors.rho)
    blur = errors.spread * fast_hypot(errors.rest * share, noise / total)
    return rho * errors.spread / math.sqrt(power), blur, total / math.sqrt(power)


def require_density(prior: Prior) -> None:
    """A chance of a bound of exactly 0 puts an atom in the middle of a continuous posterior."""
    if isinstance(prior, Mixture) and isinstance(prior.component, Segment | Solid):
        layout = prior.weights.layout()
        if layout.atomic and layout.landmarks[0][0] == 0:
            raise UnsupportedError(
                "The distribution of the constrained quantity itself is not available for a bound "
                "that may be exactly 0. Use a tiny bound in place of the 0."
            )


class Informed(NamedTuple):
    """A scalar problem, and a prior on `sign` times its δ."""

    problem: Problem
    prior: Mixture
    sign: float = 1.0

    def _seen(self) -> tuple[Values, Values]:
        return self.sign * raw_difference(self.problem), errors_of(self.problem).spread

    def _theta(self, delta: Values) -> Values:
        return run(theta_at, self.sign * delta, self.problem)

    def mean(self) -> Values:
        with np.errstate(all="ignore"):
            return self._theta(self.prior.mean(*self._seen()))

    def latent(self) -> Tabulated:
        """The posterior of m."""
        return Tabulated._unchecked(Placed(Latent(self.prior, *self._seen())))

    def of_difference(self) -> "Informed":
        return Informed(of_difference(self.problem), self.prior)

    def density(self, sd: Values, power: float) -> Tabulated:
        power = min(power, LARGEST_POWER)
        kappa, blur, scale = blurred(errors_of(self.problem), sd, power)
        blur = np.where(blur > 0, blur, np.nan)[()]
        law = Tilted(self.prior, self._seen()[0], self.sign * kappa, blur, power, None)
        return TiltedNormal._unchecked(Placed(law, self._theta(law.nearest()), scale))

    def _unblurred(self, shift: Values) -> Tabulated:
        """The posterior of δ + `shift`."""
        d, spread = self._seen()
        if isinstance(self.prior.component, Point):
            return Tabulated._unchecked(Placed(Latent(self.prior, d, spread), shift))
        require_density(self.prior)
        law = Tilted(self.prior, d, spread, None, 1.0, None)
        return TiltedNormal._unchecked(Placed(law, shift + law.nearest(), spread))

    def posterior(self) -> Distribution:
        x, se, _, _, other, _ = self.problem
        if other is None or np.all(other.se == 0):
            return self._unblurred(0.0 if other is None else other.x)
        result: Distribution = self.density(0.0, 1.0)
        if np.any(other.se == 0):
            result = Either(other.se == 0, self._unblurred(other.x), result)
        if np.any(se == 0):
            known = Tabulated._unchecked(Placed(Ends(0.0, 0.0), x + 0 * self._seen()[0]))
            result = Either(se == 0, known, result)
        return result
