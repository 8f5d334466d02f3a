"""The posteriors and predictions of a count problem."""

import math
from collections.abc import Callable

import numpy as np

from boundwise._checks import Values, refuse
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.special.logit_beta import ENDLESS
from boundwise._truncated import natural
from boundwise._truncated.interval import Cut
from boundwise._truncated.natural import ETA
from boundwise.distributions.base import Distribution
from boundwise.distributions.combined import Either
from boundwise.distributions.counts import Count, CutNegativeBinomial, Mixed, PluggedIn, Trials
from boundwise.distributions.excess import Excess
from boundwise.distributions.odds_ratio import OddsRatio
from boundwise.distributions.rates import Marginal
from boundwise.distributions.truncated import truncated
from boundwise.rules.counts.problem import Counts


def posterior(problem: Counts) -> Distribution:
    """Of the signal, or of the first rate or proportion."""
    return _or_point(problem, Excess._unchecked) if problem.is_lone else Marginal.of(problem)


def posterior_of_ratio(problem: Counts) -> Distribution:
    """Of the rate ratio or the odds ratio."""
    return _or_point(problem, (OddsRatio if problem.first.is_binomial else Excess)._unchecked)


def _or_point(problem: Counts, between: Callable[[Counts], Distribution]) -> Distribution:
    known = problem.lower == problem.upper
    if not np.any(known):
        return between(problem)
    value = problem.lower + 0 * problem.first.count
    spread = between(problem._replace(upper=np.where(known, np.nan, problem.upper)))
    return Either(known, truncated(Cut(value, 1.0, value, value, None)), spread)


def log_mass(problem: Counts) -> Values:
    law = problem.natural()
    if problem.is_lone:
        mass = natural.log_mass(law.own, law.lower, law.upper)
    else:
        mass = np.minimum(natural.density(law).log_total, 0.0)
    return np.where((problem.lower == problem.upper) & ~np.isnan(mass), -math.inf, mass)[()]


def _trials(problem: Counts, size: Values) -> Trials:
    return Trials(size, 1.0) if problem.first.is_binomial else Trials(ENDLESS, size)


def posterior_predictive(problem: Counts, size: Values) -> Count:
    """The Bayes prediction under Kullback–Leibler loss."""
    family = Mixed if problem.first.is_binomial else CutNegativeBinomial
    return family._unchecked((_trials(problem, size), problem))


def natural_plug_in(problem: Counts, size: Values) -> Count:
    """The Bayes prediction under reverse Kullback–Leibler loss."""
    eta = in_blocks(lambda rows: natural.density(rows.natural(), of=ETA).moment(1.0), problem)
    return PluggedIn._unchecked((_trials(problem, size), eta))


@np.errstate(divide="ignore")
def plug_in(problem: Counts, size: Values, estimate: Values) -> Count:
    """The data's own family, at an estimate of the signal, rate or proportion."""
    rate, binomial = estimate + problem.background, problem.first.is_binomial
    impossible = (rate < 0) | (binomial & (rate > 1)) | (rate == math.inf)
    refuse(impossible, "The centre of a PlugIn must be a possible rate or proportion", estimate)
    eta = np.log(rate) - (np.log1p(-rate) if binomial else 0.0)
    return PluggedIn._unchecked((_trials(problem, size), eta))
