"""Questions about a whole risk curve."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise.distributions.base import Interval
from boundwise.losses import SQUARED
from boundwise.models.experiments.base import Experiment
from boundwise.models.experiments.measures import CoverageOf, RiskOf
from boundwise.risk import search
from boundwise.risk.chebyshev import Approx
from boundwise.risk.expansion import Expansion
from boundwise.risk.results import Coverage, Risk


@np.errstate(all="ignore")
def extreme(
    experiment: Experiment, measure: Callable[[Any], Risk], sign: float, what: str, rounds: int = 8
) -> tuple[Values, Approx]:
    """The allowed truth at which `sign` times the measure is least, and the measure there."""

    def signed(positions: Values) -> Approx:
        result = measure(experiment.truths_along(positions))
        return Approx(sign * result.value, result.error)

    truths = search.allowed_truths(*experiment.span(what), experiment.rows)
    position, (value, error) = search.lowest(signed, truths, rounds)
    return experiment.truths_along(position), Approx(sign * value, error)


def worst_coverage(coverage: CoverageOf) -> Coverage:
    # The minimum may be at a kink, where the value improves no faster than the place.
    return coverage(extreme(coverage.experiment, coverage, 1.0, "worst_coverage()", 10)[0])


@np.errstate(all="ignore")
def crossing(ratio: RiskOf, start: Values | None) -> Interval:
    experiment = ratio.experiment
    lower, upper, unit = experiment.span("crossing()")
    if start is not None:
        lower = upper = checks.finite("start", start)
    shape = checks.common_shape(start=lower, **{"the model": np.broadcast_to(0.0, experiment.rows)})

    def excess(positions: Values) -> Approx:
        result = ratio(experiment.truths_along(positions))
        return Approx(result.value - 1, result.error)

    def outwards(end: Values, sign: float) -> Values:
        if np.all(np.isinf(end)):
            return np.broadcast_to(end, shape)[()]
        found = search.first_excess(
            excess, np.where(np.isinf(end), np.nan, end), sign * unit, shape
        )
        return np.where(np.isinf(end), end, found)[()]

    return Interval(outwards(lower, -1.0), outwards(upper, 1.0))


def expansion(model: Any, sd: Values, centre: Any) -> Expansion:
    risk, sd = RiskOf(model, SQUARED, [centre], None), checks.positive("sd", sd)
    experiment = risk.experiment
    if not experiment.setting().is_known:
        raise UnsupportedError("Variance expansion needs known standard errors, not a finite df.")
    least, most = (extreme(experiment, risk, sign, "expansion()")[1].value for sign in (1.0, -1.0))
    unit = (experiment.se / sd) ** 2
    return Expansion((least * unit)[()], (most * unit)[()])
