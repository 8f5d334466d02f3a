"""What the experiments of one or two samples share."""

import math
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._numerics.extremes import extremes
from boundwise.constraints.uncertain import Uncertain
from boundwise.models.conflict import quietly
from boundwise.models.experiments.base import Experiment
from boundwise.models.experiments.question import Question
from boundwise.models.fit import Fit
from boundwise.models.samples import TwoSample
from boundwise.risk.averaging.sampling import Sampling
from boundwise.risk.bayes_density import after_seeing, true_spread_after
from boundwise.risk.case import Setting

_FURTHEST = 1e13
_NEAR_ENOUGH = f"finite, and within {_FURTHEST:g} standard errors of 0"


def constraint_of(model: Any) -> Any:
    """With the loosest bound, if that is uncertain."""
    stated = model.difference if isinstance(model, TwoSample) else model.within
    return stated.loosest if isinstance(stated, Uncertain) else stated


class SampleExperiment(Experiment):
    """`stated` is the law of the data as the model has it, and `true` as it is."""

    def __init__(self, model: Any, question: Question) -> None:
        self.is_pair = isinstance(model, TwoSample)
        super().__init__(model, question)
        self.constrained = "difference" if self.is_pair else "within"
        self.constraint = constraint_of(model)
        is_named = isinstance(model.prior, str) and model.uncertain_bound is None
        self.prior: str = model.prior if is_named else "other"
        self.is_known = not extremes(model.df)[0] < math.inf
        errors = {name: getattr(model, name) for name in self._checks()}
        self.rows = checks.common_shape(**model._by_row, **self.by_row)
        self.stated = self.true = self._sampling(*errors.values())
        if self.truth:
            self.true = self._sampling(*(self.truth.get(*item) for item in errors.items()))
        self.se = self.true.se

    def _checks(self) -> dict[str, Any]:
        if self.is_pair:
            return {"se1": checks.positive, "se2": checks.non_negative, "corr": checks.correlation}
        return {"se": checks.positive}

    def _bounds(self) -> tuple[Values, Values]:
        return self.constraint.lower, self.constraint.upper

    def _sampling(self, se1: Values, se2: Values = 0.0, corr: Values = 0.0) -> Sampling:
        return Sampling.of(se1, se2, corr, *self._bounds(), self.rows)

    def _resolvable(self, at: Any, spread: Values) -> Values:
        """The checked truths. Further out, doubles could not tell the data from the truth."""
        limit = _FURTHEST * spread
        if not self.rows and limit < math.inf:
            return checks.within_range("at", at, _NEAR_ENOUGH, lambda x: abs(x) <= limit)
        at = checks.finite("at", at)
        checks.common_shape(at=at, **{"the model": spread})
        checks.refuse(np.abs(at) > limit, f"at must be {_NEAR_ENOUGH}", at)
        return at

    def fit_at(self, d: Values) -> Fit:
        """The fit with x1 = d and x2 = 0."""
        with quietly():
            fit: Fit = self.model.fit(d, 0.0) if self.is_pair else self.model.fit(d)
        return fit

    def setting(self) -> Setting:
        lower, upper = self._bounds()
        inwards = np.isinf(upper) * 1.0 - np.isinf(lower)
        is_half_line = np.all((inwards != 0) | np.isnan(upper - lower))
        return Setting(
            "half-line" if is_half_line else "interval",
            prior=self.prior,
            is_known=self.is_known,
            is_one_sample=not (self.is_pair and np.any(self.model.se2 != 0)),
            inwards=inwards,
            prior_power=self.model.prior_power,
            noise=self.model.noise,
            excess_spread=self._excess_spread() if self.truth else None,
        )

    def _excess_spread(self) -> Values:
        """σU − σV, which says whether wrong variances can spoil the gain from the future value."""
        if self.sd is None:
            return math.inf
        beta, after = after_seeing(self.stated, self.sd)
        later = true_spread_after(beta, self.true, self.truth.get("sd", self.sd)) / after
        return later - self.true.spread / self.stated.spread
