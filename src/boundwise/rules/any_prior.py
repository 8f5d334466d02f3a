"""Posteriors and predictive densities of a problem under a prior on δ that need not be flat."""

import math
from typing import NamedTuple

import numpy as np

from boundwise._checks import Values, refuse
from boundwise._errors import UnsupportedError
from boundwise._numerics.elementary import hypot
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, copysign, maximum, sqrt
from boundwise._numerics.engine.runner import run
from boundwise._problem import Problem, geometry, of_difference, theta_at
from boundwise._truncated.priors.components import Point, Segment, Solid
from boundwise._truncated.priors.mixtures import EVIDENCE, MEAN, Latent, Mixture, Prior
from boundwise._truncated.priors.tilted import Tilted, Widths
from boundwise._truncated.priors.weights import Ends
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


def model_of(problem: Problem) -> Problem:
    """Without the data and the bounds, so that what all rows share stays a single number."""
    return Problem(0.0, problem.se, 0.0, 0.0, problem.other and problem.other._replace(x=0.0))


def errors_of(problem: Problem) -> Errors:
    if problem.other is None:
        return Errors(problem.se, problem.se, 1.0, 0.0)
    return Errors(problem.se, *run(geometry, model_of(problem), outputs=4)[1:])


def raw_difference(problem: Problem) -> Values:
    return problem.x if problem.other is None else problem.x - problem.other.x


class Sharp(NamedTuple):
    """The `Widths` of the posterior of δ."""

    spread: Values

    def widths(self, power: Values) -> Widths:
        return Widths(self.spread, None, self.spread, self.spread)


@jitable
def _widths(model: Problem, sd: Lanes, sign: Lanes, power: Lanes) -> tuple[Lanes, ...]:
    _, spread, rho, rest = geometry(model)
    root = sqrt(power)
    total = hypot(model.se, root * sd)
    share, noise = model.se / total, root * sd / total
    # A constraint that says nothing about θ is treated as one that says next to nothing.
    rho = sign * copysign(maximum(abs(rho * share), 1e-30), rho)
    return rho * spread / root, spread * hypot(rest * share, noise), spread / root, total / root


class Blurred(NamedTuple):
    """The `Widths` of a prediction under a prior on `sign` times δ. With no `sd`, the posterior."""

    model: Problem
    sd: Values
    sign: Values = 1.0

    def widths(self, power: Values) -> Widths:
        return Widths(*run(_widths, *self, power, outputs=4))


def require_density(prior: Prior) -> None:
    """A chance of a bound of exactly 0 puts an atom in the middle of a continuous posterior."""
    if isinstance(prior, Mixture) and isinstance(prior.component, Segment | Solid):
        shape = prior.weights.shape
        if shape.atomic and shape.landmarks[0] == 0:
            raise UnsupportedError(
                "The distribution of the constrained quantity itself is not available for a bound "
                "that may be exactly 0. Use a tiny bound in place of the 0."
            )


@np.errstate(all="ignore")
def require_known_prior(law: Latent) -> None:
    """Refuse data that favour values where the prior is too small to be kept."""
    weights, (lower, upper) = law.prior.weights, law.prior.weights.ends()
    for last in getattr(shape := weights[0], "cut_at", []):
        outwards = np.sign(last - shape.likeliest)
        # Under a constraint that starts further out, the nearest allowed value is the last.
        m = np.clip(last, lower, upper)
        height = np.where(outwards * (m - last) >= 0, law.log(m), -math.inf)
        middle = np.clip(shape.likeliest, lower, upper)
        is_past = outwards * (middle - last) > 0
        if not shape.atomic:
            further = law.log(m + 1e-6 * (m - shape.likeliest))
            is_past = is_past | ((further > height) & (height > -math.inf))
        height = height - math.log(1e-10)  # the most that the last value may hold
        is_doubtful = (middle != shape.likeliest) | (height > law.log(middle))
        if np.any(is_doubtful | is_past):
            evidence = law.prior.seen(np.where(is_doubtful, law.mu, math.nan), law.s, EVIDENCE)
            width = 1.0 if shape.atomic else shape.step
            rule = f"The data must not favour values past {last:g}, where the prior all but ends"
            advice = "Use a continuous distribution with heavier tails."
            refuse(is_past | (height + math.log(width) > evidence), rule, law.mu, advice=advice)


class Informed(NamedTuple):
    """A scalar problem, and a prior on `sign` times its δ."""

    problem: Problem
    prior: Mixture
    sign: float = 1.0

    def _seen(self) -> tuple[Values, Values]:
        d = raw_difference(self.problem)
        return d if self.sign > 0 else -d, errors_of(self.problem).spread

    def _theta(self, delta: Values) -> Values:
        if self.problem.other is None:
            return delta
        return run(theta_at, delta if self.sign > 0 else -delta, self.problem)

    def mean(self) -> Values:
        with np.errstate(all="ignore"):
            return self._theta(self.prior.seen(*self._seen(), MEAN)[()])

    def latent(self) -> Latent:
        return Latent(self.prior, *self._seen())

    def of_difference(self) -> "Informed":
        return Informed(of_difference(self.problem), self.prior)

    def density(self, sd: Values, power: float) -> Tabulated:
        source = Blurred(model_of(self.problem), sd, self.sign)
        law = Tilted(self.prior, self._seen()[0], source, min(power, LARGEST_POWER), None)
        return TiltedNormal._unchecked(Placed(law, self._theta(law.nearest), law.widths.scale))

    def _unblurred(self, shift: Values) -> Tabulated:
        """The posterior of δ + `shift`."""
        d, spread = self._seen()
        if isinstance(self.prior.component, Point):
            return Tabulated._unchecked(Placed(Latent(self.prior, d, spread), shift))
        require_density(self.prior)
        law = Tilted(self.prior, d, Sharp(spread), 1.0, None)
        return TiltedNormal._unchecked(Placed(law, shift + law.nearest, spread))

    def posterior(self) -> Distribution:
        x, se, _, _, other, _ = self.problem
        if other is None or np.all(other.se == 0):
            return self._unblurred(0.0 if other is None else other.x)
        sd = np.where((other.se == 0) | (se == 0), math.nan, 0.0)[()]
        result: Distribution = self.density(sd, 1.0)
        if np.any(other.se == 0):
            result = Either(other.se == 0, self._unblurred(other.x), result)
        if np.any(se == 0):
            known = Tabulated._unchecked(Placed(Ends(0.0, 0.0), x + 0 * self._seen()[0]))
            result = Either(se == 0, known, result)
        return result
