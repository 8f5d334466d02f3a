"""The posteriors and predictions of a count problem."""

import math
from collections.abc import Callable

import numpy as np

from boundwise._checks import Values, refuse
from boundwise._numerics.special.logit_beta import ENDLESS
from boundwise._truncated import natural
from boundwise._truncated.interval import Cut
from boundwise._truncated.natural import OPEN, Natural, Window
from boundwise.distributions.base import Distribution
from boundwise.distributions.combined import Either
from boundwise.distributions.counts import Count, CutNegativeBinomial, Mixed, PluggedIn, Trials
from boundwise.distributions.excess import Excess, Quotient
from boundwise.distributions.odds_ratio import OddsRatio
from boundwise.distributions.rates import Proportion, Rate
from boundwise.distributions.truncated import truncated
from boundwise.rules.counts.problem import Counts, Sample


@np.errstate(divide="ignore")
def _natural(problem: Counts) -> Natural:
    laws = [sample.law(problem.pseudo, problem.pseudo) for sample in problem.samples]
    lower, upper = (np.log(end + problem.background) for end in (problem.lower, problem.upper))
    if problem.second is not None:
        return Natural(laws[0], Window(laws[1], lower, upper))
    # A rate that is known exactly still needs a range to be averaged over.
    return Natural(laws[0], OPEN, lower, np.maximum(upper, lower + 1e-13 * np.maximum(lower, 1.0)))


def posterior(problem: Counts) -> Distribution:
    """Of the signal, or of the first rate or proportion."""
    first = problem.first
    if problem.second is not None:
        return (Proportion if first.is_binomial else Rate)._unchecked(_natural(problem))
    gamma = (first.count + problem.pseudo, ENDLESS, first.exposure, problem.background)
    return _or_point(problem, lambda *ends: Excess._unchecked(Quotient(*gamma, *ends)))


def posterior_of_ratio(problem: Counts, second: Sample) -> Distribution:
    """Of the rate ratio or the odds ratio."""
    first, pseudo = problem.first, problem.pseudo
    if first.is_binomial:
        laws = first.law(pseudo, pseudo), second.law(pseudo, pseudo)
        return _or_point(problem, lambda *ends: OddsRatio._unchecked((*laws, *ends)))
    shapes = (first.count + pseudo, second.count + pseudo, first.exposure / second.exposure, 0.0)
    return _or_point(problem, lambda *ends: Excess._unchecked(Quotient(*shapes, *ends)))


def _or_point(problem: Counts, between: Callable[..., Distribution]) -> Distribution:
    known = problem.lower == problem.upper
    if not np.any(known):
        return between(problem.lower, problem.upper)
    value = problem.lower + 0 * problem.first.count
    spread = between(problem.lower, np.where(known, np.nan, problem.upper))
    return Either(known, truncated(Cut(value, 1.0, value, value, None)), spread)


def log_mass(problem: Counts) -> Values:
    law = _natural(problem)
    if problem.second is None:
        mass = natural.log_mass(law.own, law.lower, law.upper)
    else:
        mass = np.minimum(natural.density(law).log_total, 0.0)
    return np.where((problem.lower == problem.upper) & ~np.isnan(mass), -math.inf, mass)[()]


def _trials(problem: Counts, size: Values) -> Trials:
    return Trials(size, 1.0) if problem.first.is_binomial else Trials(ENDLESS, size)


def posterior_predictive(problem: Counts, size: Values) -> Count:
    """The Bayes prediction under Kullback–Leibler loss."""
    family = Mixed if problem.second else CutNegativeBinomial
    return family._unchecked((_trials(problem, size), _natural(problem)))


def natural_plug_in(problem: Counts, size: Values) -> Count:
    """The Bayes prediction under reverse Kullback–Leibler loss."""
    eta = natural.density(_natural(problem), of=natural.ETA).moment(1.0)
    return PluggedIn._unchecked((_trials(problem, size), eta))


@np.errstate(divide="ignore")
def plug_in(problem: Counts, size: Values, estimate: Values) -> Count:
    """The data's own family, at an estimate of the signal, rate or proportion."""
    rate, binomial = estimate + problem.background, problem.first.is_binomial
    impossible = (rate < 0) | (binomial & (rate > 1)) | (rate == math.inf)
    refuse(impossible, "The centre of a PlugIn must be a possible rate or proportion", estimate)
    eta = np.log(rate) - (np.log1p(-rate) if binomial else 0.0)
    return PluggedIn._unchecked((_trials(problem, size), eta))
