"""The Bayes and best equivariant estimates of a problem under any point loss."""

import math

import numpy as np

from boundwise._checks import Values, refuse
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.engine.runner import run
from boundwise._problem import EstimatedScale, Future, Problem, of_difference, selection_of
from boundwise._truncated.selection import Recipe, Selection, as_given
from boundwise.distributions.skewed import GeneralisedSkewNormal, built, offset_law
from boundwise.losses import Linex, PointLoss, Power, ReflectedNormal, is_squared
from boundwise.noise import Noise, Normal
from boundwise.rules import densities, exponential_losses, power_loss
from boundwise.rules.estimates import raw_estimate, squared_loss_estimate
from boundwise.rules.expected_loss import require_existence, search
from boundwise.rules.power_loss import weighted_median


def bayes_estimate(problem: Problem, loss: PointLoss, noise: Noise) -> Values:
    """The estimate of θ with the least posterior expected loss."""
    _require_finite_risk(problem, loss, noise)
    if is_squared(loss):
        return squared_loss_estimate(problem)
    other = problem.other
    if other is None:
        return np.clip(_bayes(problem, loss, noise), problem.lower, problem.upper)
    # A mean that is known exactly needs no estimate, and makes the other a single sample.
    estimate = raw_estimate(problem)
    if np.any(other.se == 0):
        single = other.x + bayes_estimate(of_difference(problem), loss, noise)
        estimate = np.where(other.se == 0, single, estimate)
    uncertain = (problem.se > 0) & (other.se > 0)
    if np.any(uncertain):
        both = problem._replace(x=np.where(uncertain, problem.x, np.nan))
        estimate = np.where(uncertain, _bayes(both, loss, noise), estimate)
    return np.asarray(estimate)[()]


def _bayes(problem: Problem, loss: PointLoss, noise: Noise) -> Values:
    if isinstance(loss, Power):
        # The loss's factor 1/σ^p joins the prior, whatever the noise is.
        if problem.estimated:
            df, prior_power = problem.estimated
            problem = problem._replace(estimated=EstimatedScale(df, prior_power + loss.p))
        if loss.p == 1:
            return weighted_median(densities.posterior(problem), loss)
    elif isinstance(loss, ReflectedNormal) and isinstance(noise, Normal):
        return run(exponential_losses.reflected_normal, math.sqrt(loss.gamma), problem)

    def searched(rows: Problem) -> Values:
        law, cut_mass = built(Recipe(selection_of, Future(rows, 0.0, 1.0)), bool(rows.estimated))
        if isinstance(loss, Power):
            return law.centre + law.scale * power_loss.of_selection(
                law, cut_mass, loss, rows.other is None
            )
        return law.centre + law.scale * _offset(rows, law, loss, noise)

    estimate = in_blocks(searched, problem)
    if np.isnan(estimate).any():
        require_existence(estimate, raw_estimate(problem), loss)
    return estimate


def equivariant_estimate(problem: Problem, loss: PointLoss, noise: Noise) -> Values:
    """x + c0·S: the Bayes estimate with no constraint and the prior 1/σ."""
    estimated = problem.estimated and EstimatedScale(problem.estimated.df, 0.0)
    free = Problem(0.0, 1.0, -math.inf, math.inf, None, estimated)
    _require_finite_risk(free, loss, noise)
    x = raw_estimate(problem)
    return x if _is_even(loss) else x + problem.se * bayes_estimate(free, loss, noise)


def _is_even(loss: PointLoss) -> bool:
    return loss.under == loss.over if isinstance(loss, Power) else isinstance(loss, ReflectedNormal)


def _require_finite_risk(problem: Problem, loss: PointLoss, noise: Noise) -> None:
    if problem.estimated is None or isinstance(noise, Normal):
        return
    df, prior_power = problem.estimated
    highest = noise.moment_range(df)[1]
    if isinstance(loss, Power):
        rule = f"No estimate exists under {loss!r} and {noise!r}: p + prior_power must be below "
        order = loss.p + prior_power
        refuse(order >= highest, rule + "the noise's first infinite moment", order, highest)
    elif isinstance(loss, Linex) and not noise.has_exponential_moments():
        raise ValueError(
            f"No estimate exists under {loss!r} and {noise!r}: the loss grows exponentially and "
            "the noise's tails fall more slowly, so the expected loss is infinite."
        )


def _offset(problem: Problem, law: Selection, loss: PointLoss, noise: Noise) -> Values:
    if isinstance(loss, Linex) and isinstance(noise, Normal):
        if problem.estimated is None:
            return exponential_losses.linex_known(loss.a, law)
        return exponential_losses.linex_estimated(loss.a, law)
    if problem.estimated is not None:
        from boundwise.rules.unknown_scale import bayes_offset  # it imports SciPy's splines

        return bayes_offset(law, problem.estimated.df, loss, noise)
    if problem.other is None:
        return search(offset_law(law), loss, 1.0)
    standard = Recipe(as_given, law._replace(centre=0.0, scale=1.0))
    return search(GeneralisedSkewNormal._unchecked(standard), loss, 1.0)
