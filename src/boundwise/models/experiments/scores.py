"""Score the rules and intervals of any model on simulated data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise.distributions.base import Shape
from boundwise.losses import Alpha, PointLoss
from boundwise.models.conflict import quietly
from boundwise.models.experiments.base import Experiment, Request, Trial
from boundwise.risk.coverage import chance_between
from boundwise.risk.divergence import weights
from boundwise.risk.simulation import Replicates, simulate
from boundwise.rules.named import Rule

Scorer = Callable[[Trial, Any, int], Sequence[Values]]
"""Of a trial, the standard normal scores of its future values, and a seed."""


def replicate_means(
    experiment: Experiment,
    scorer: Scorer,
    at: Values,
    shape: Shape,
    draws: int | None,
    seed: int,
    is_chance: bool,
) -> list[Replicates]:
    needed = experiment.scores_needed(shape)
    event = shape[-1:] if experiment.is_vector else ()
    future = 0 if experiment.sd is None else int(np.prod(event))

    def score(scores: Any, seed: int) -> Sequence[Values]:
        between = (1,) * (len(shape) - len(event))
        noise = scores[:, needed:].reshape(-1, *between, *event) if future else None
        with quietly():
            return scorer(experiment.trial(scores[:, :needed], at, shape), noise, seed)

    return simulate(score, needed + future, shape, draws, seed, is_chance)


def losses(experiment: Experiment, loss: PointLoss | Alpha, rules: Sequence[Rule | None]) -> Scorer:
    """The loss of a vector is the sum over its coordinates, or that of their joint density."""

    def total(values: Values) -> Values:
        return values.sum(axis=-1) if experiment.is_vector else values

    def one(rule: Rule | None, trial: Trial, noise: Any, seed: int) -> Values:
        full = np.shape(trial.fit.raw)
        if isinstance(loss, PointLoss):
            errors = (trial.fit.estimate(loss, rule) - trial.target) / experiment.se
            return total(loss(np.broadcast_to(errors, full)))
        prediction = trial.fit.predict(experiment.sd * trial.scale, loss, rule)
        # Drawing from the density with the larger power keeps the score's variance finite.
        if loss.alpha > 0:
            y = np.broadcast_to(_drawn_from(prediction, noise, seed), full)
            noise = (y - trial.target) / experiment.true_sd
        else:
            y = np.broadcast_to(trial.target + experiment.true_sd * noise, full)
        log_true = -0.5 * noise * noise - LOG_ROOT_2PI - np.log(experiment.true_sd)
        log_predicted = prediction.logpdf(y)
        if np.shape(log_predicted) == full:
            log_predicted = total(log_predicted)
        log_ratio = log_predicted - total(np.broadcast_to(log_true, full))
        return _divergence(loss, -log_ratio if loss.alpha > 0 else log_ratio)

    return lambda trial, noise, seed: [one(rule, trial, noise, seed) for rule in rules]


def _drawn_from(prediction: Any, noise: Any, seed: int) -> Values:
    from scipy.special import ndtr

    return prediction.ppf(ndtr(noise)) if hasattr(prediction, "ppf") else prediction.rvs(rng=seed)


def _divergence(loss: Alpha, log_ratio: Values) -> Values:
    """From the log of the other density over the one that was drawn from."""
    power = min(weights(loss))
    return -np.expm1(power * log_ratio) / (power * (1 - power)) if power else -log_ratio


def hits_and_lengths(experiment: Experiment, request: Request, at: Values, draws: int) -> Scorer:
    """A prediction scores the chance that it holds the future value, which needs no draw of it."""
    intervals = experiment.intervals(request, at, draws)

    def score(trial: Trial, noise: Any, seed: int) -> Sequence[Values]:
        predicts = experiment.sd is not None
        ends = intervals(trial.fit, experiment.sd * trial.scale if predicts else None)
        lower, upper, _ = np.broadcast_arrays(*ends, trial.fit.raw)
        blur = experiment.true_sd if predicts else 0.0
        hits = chance_between((lower - trial.target, upper - trial.target), blur)
        hits = np.where(np.isnan(lower + trial.target), np.nan, hits)
        return hits.min(axis=-1) if request.kind == "simultaneous" else hits, upper - lower

    return score
