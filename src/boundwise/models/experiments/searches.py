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
from boundwise.models.experiments.question import Question
from boundwise.models.samples import OneSample, TwoSample
from boundwise.risk import search
from boundwise.risk.averaging.adaptive import Approx
from boundwise.risk.expansion import Expansion, require_named
from boundwise.risk.results import Coverage, Risk
from boundwise.rules.any_prior import Errors
from boundwise.rules.named import Rule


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
    if coverage.request.kind != "simultaneous":
        coverage = coverage.of_coordinates()
    if coverage.experiment.is_vector:
        raise UnsupportedError(
            f"at='worst' is not available for {coverage.experiment.model!r}, whose truths do "
            "not lie along one line. Pass the truths that matter to coverage()."
        )
    # The minimum may be at a kink, where the value improves no faster than the place.
    at, _ = extreme(coverage.experiment, coverage.without_length, 1.0, "at='worst'", 9)
    return coverage(at)


@np.errstate(all="ignore")
def crossing(ratio: RiskOf, start: Values | None) -> Interval:
    ratio = ratio.of_coordinates()
    experiment = ratio.experiment
    lower, upper, unit = experiment.span("crossing()")
    if start is not None:
        lower = upper = checks.finite("start", start)
    shape = checks.common_shape(start=lower, **{"the model": experiment.rows})

    def excess(positions: Values) -> Approx:
        result = ratio(experiment.truths_along(positions))
        return Approx(result.value - 1, result.error)

    from_centre = experiment.is_vector and start is None
    below = lower if from_centre else search.first_excess(excess, lower, -unit, shape)
    above = search.first_excess(excess, upper, unit, shape)
    below = np.maximum(below, 0.0) if experiment.is_vector else below
    return search.both_ends(below, above)


def expansion(model: Any, sd: Values, centre: Any, dimension: int | None) -> Expansion:
    risk = RiskOf(model, SQUARED, Question([centre], dimension=dimension))
    experiment, sd = risk.experiment, checks.positive("sd", sd)
    if not experiment.setting().is_known:
        raise UnsupportedError("Variance expansion needs known standard errors, not a finite df.")
    if experiment.coordinates is not None:
        each = expansion(experiment.coordinates.model, np.expand_dims(sd, -1), centre, None)
        return Expansion(*(np.mean(part, axis=-1) for part in each))
    least, most = (extreme(experiment, risk, sign, "expansion()")[1].value for sign in (1.0, -1.0))
    se, count = experiment.se, 1
    if experiment.is_vector:
        se, count = np.atleast_1d(se)[..., 0], experiment.question.dimension
    return Expansion(*((part * (se / sd) ** 2 / count)[()] for part in (least, most)))


def safe_multiplier(
    model: Any, errors: Errors, sd: Values, centre: Rule, dimension: int | None = None
) -> Values:
    """1 + R0 under any prior, for a quantity of the model that has these `errors`."""
    stated = model.difference if isinstance(model, TwoSample) else model.within
    alone = OneSample(se=errors.spread, within=stated, prior=model.prior)
    least = expansion(alone, errors.spread, require_named(centre), dimension).r0
    return 1 + (errors.se / sd) ** 2 * (errors.rest**2 + errors.rho**2 * least)
