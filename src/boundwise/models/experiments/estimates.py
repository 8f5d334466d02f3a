"""A vector of estimates under linear constraints. Its risks are simulated."""

import math
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise.constraints.parameters import in_order_of, labels_on_last_axis
from boundwise.distributions.base import Shape
from boundwise.models.conflict import quietly
from boundwise.models.experiments.base import Experiment, Trial, rebuilt
from boundwise.models.experiments.question import Question
from boundwise.risk.case import Setting
from boundwise.risk.unknown_scale import scale_ratio


class EstimatesExperiment(Experiment):
    """A true `se` keeps the model's correlations. Future values are independent."""

    is_vector = True

    def __init__(self, model: Any, question: Question) -> None:
        super().__init__(model, question)
        if {"se", "cov"} <= self.truth.keys():
            raise TypeError("truth takes either se or cov, but not both.")
        true = (
            rebuilt(model, se=None, cov=self.truth["cov"], df_each=None)
            if "cov" in self.truth
            else model
        )
        self.se, self._corr = self.truth.get("se", true.se), true._corr
        self._df = np.asarray(model.df)[..., None] if model.df_each is None else model.df_each
        self._is_known = not np.any(self._df < math.inf)

    def _checks(self) -> dict[str, Any]:
        names = self.model.names
        return {
            "se": lambda name, value: checks.positive(name, in_order_of(names, value)),
            "cov": lambda name, value: checks.finite(name, in_order_of(names, value, square=True)),
        }

    def truths(self, at: Any) -> tuple[Values, Shape]:
        if self.model.names is None and (names := labels_on_last_axis(at)):
            self.model = self._scaled(1.0, names=names)
        at = checks.finite("at", in_order_of(self.model.names, at))
        if not np.ndim(at):
            raise ValueError(f"at must have the parameters on its last axis, but got {at:g}.")
        others = {name: value for name, value in self.by_row.items() if name != "truth['cov']"}
        checks.common_shape(at=at, se=self.model.se, truth=self.se, **others)
        with quietly():
            data = self.model.fit(at).raw
        return at, checks.common_shape(at=data, truth=self.se, **others)

    def setting(self) -> Setting:
        se, is_round = self.model.se, self._corr is None
        if self.question.predicts:
            ratio = np.atleast_1d(se / (1.0 if self.sd is None else self.sd))
            is_round = is_round and not np.any(np.abs(ratio / ratio[..., :1] - 1) > 1e-12)
        return Setting(
            "polyhedron",
            is_known=self._is_known,
            is_pooled=self.model.df_each is None,
            is_round=is_round and not self.truth,
            default="mle",
            default_density="default",
        )

    def scores_needed(self, shape: Shape) -> int:
        scales = 1 if self.model.df_each is None else shape[-1]
        return shape[-1] + (0 if self._is_known else scales)

    def trial(self, scores: Any, at: Values, shape: Shape) -> Trial:
        scores = scores.reshape(len(scores), *(1,) * (len(shape) - 1), -1)
        z, scale = scores[..., : shape[-1]], 1.0
        if self._corr is not None:
            z = np.einsum("...ij,...j", np.linalg.cholesky(self._corr), z)
        if not self._is_known:
            scale = scale_ratio(self._df, scores[..., shape[-1] :])
        model = self.model if self._is_known else self._scaled(scale)
        return Trial(model.fit(np.broadcast_to(at + self.se * z, (len(z), *shape))), at, scale)

    def _scaled(self, scale: Values, **changes: Any) -> Any:
        model = self.model
        if model.cov is None:
            return rebuilt(model, se=model.se * scale, **changes)
        return rebuilt(model, se=None, cov=model.cov * np.square(scale)[..., None], **changes)
