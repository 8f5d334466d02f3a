"""What the models of normal samples share: their checks, and the choice of a fit."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._numerics.special.student import LARGEST_DF
from boundwise._problem import EstimatedScale, Other, Problem
from boundwise.constraints.ball import Ball
from boundwise.constraints.base import Constraint
from boundwise.constraints.box import Box
from boundwise.constraints.elementwise import Between
from boundwise.constraints.uncertain import Uncertain, described, private_copy
from boundwise.models.fit import Fit, labels_of
from boundwise.models.model import Model
from boundwise.models.scalar_fit import ScalarFit
from boundwise.noise import Noise, Normal


class SampleModel(Model):
    """What `OneSample` and `TwoSample` share.

    Attributes
    ----------
    prior
        `"uniform"`, `"boundary"` or a frozen SciPy distribution.
    """

    df: Values
    prior_power: Values
    noise: Noise
    prior: Any

    _stated: Constraint
    _constraint: Any
    """A `Between`, `Box` or `Ball`: with the loosest bound, if that is uncertain."""

    _by_row: dict[str, Values]
    _estimated: EstimatedScale | None = None
    _is_plain = True
    """Whether it is about one number, under the flat prior between fixed bounds."""

    _mixture: Any = None
    """The prior on the constrained quantity, or None if it is flat on an interval or a box."""

    def _setup(
        self,
        name: str,
        stated: Any,
        prior: Any,
        df: ArrayLike,
        prior_power: ArrayLike,
        noise: Noise,
        **errors: Values,
    ) -> None:
        constraint = stated.loosest if type(stated) is Uncertain else stated
        bounds = _bounds_by_row(name, constraint)
        df, power = checks.degrees_of_freedom("df", df), checks.finite("prior_power", prior_power)
        given = {**errors, **bounds, "df": df, "prior_power": power}
        if by_row := {key: value for key, value in given.items() if type(value) is not float}:
            checks.common_shape(**by_row)
        self._set(
            df=df,
            prior_power=power,
            noise=noise,
            prior=prior,
            _stated=stated,
            _constraint=constraint,
            _by_row=by_row,
            _estimated=_estimated_scale(df, power, noise),
            **errors,
        )
        if not (isinstance(prior, str) and prior == "uniform" and isinstance(stated, Between)):
            self._generalise(errors)

    def _generalise(self, errors: dict[str, Values]) -> None:
        """For a vector, another prior or an uncertain bound, which all need known errors."""
        from boundwise.models.priors import prior_on  # most programs never need it

        stated, prior = self._stated, private_copy(self.prior)
        if self._estimated is not None:
            if np.any(self.df < math.inf):
                what = "A prior other than 'uniform'" if isinstance(stated, Between) else stated
                raise UnsupportedError(f"{what} needs known standard errors, not a finite df.")
            # All that is left of df and its prior is the rows, and which are missing.
            rows = 0 * (np.minimum(self.df, 1) + self.prior_power)
            self._set(**{name: se + rows for name, se in errors.items()})
        self._set(prior=prior, _mixture=prior_on(stated, prior), _estimated=None, _is_plain=False)

    @property
    def uncertain_bound(self) -> Any:
        """The frozen SciPy distribution that stands for the bound, or None if it is fixed."""
        return self._stated.bound if isinstance(self._stated, Uncertain) else None

    def _problem(self, x: Values, se: Values, other: Other | None = None) -> Problem:
        bounds = self._constraint
        if self._is_plain or isinstance(bounds, Between):
            return Problem(x, se, bounds.lower, bounds.upper, other, self._estimated)
        from boundwise.models.general import vector_problem

        return vector_problem(bounds, x, se, other)

    def _fit(self, problem: Problem, labelled: Any, **data: Values) -> Fit:
        labels, rows = labels_of(labelled), self._by_row
        if self._is_plain:
            shape = checks.common_shape(**data, **rows)
            return ScalarFit(self, problem, shape, labels, self.noise)._warned()
        from boundwise.models.general import general_fit

        fit = general_fit(self, self._constraint, self._mixture, problem, labels, data, rows)
        return fit._warned()

    def __repr__(self) -> str:
        shown = super().__repr__()
        if isinstance(self.prior, str):
            return shown if self.prior == "uniform" else f"{shown[:-1]}, prior={self.prior!r})"
        return f"{shown[:-1]}, prior={described(self.prior)})"


def _bounds_by_row(name: str, constraint: Any) -> dict[str, Values]:
    if isinstance(constraint, Between):
        return {"lower": constraint.lower, "upper": constraint.upper}
    if isinstance(constraint, Ball):
        return {"radius": constraint.radius}
    if not isinstance(constraint, Box):
        raise TypeError(
            f"{name} must be a constraint such as AtLeast(0), a Box or a Ball, "
            f"but got {constraint!r}. Estimates takes the others."
        )
    rows = np.broadcast_shapes(np.shape(constraint.lower), np.shape(constraint.upper))[:-1]
    return {"the Box, without its last axis,": rows}


def _estimated_scale(df: Values, prior_power: Values, noise: Noise) -> EstimatedScale | None:
    """None if every standard error is known, which selects the faster normal kernels."""
    if not isinstance(noise, Normal):
        if not isinstance(noise, Noise):
            raise TypeError(f"noise must be one such as noise.Student(5), but got {noise!r}.")
        if np.any(df == math.inf):
            raise UnsupportedError(f"The noise {noise!r} needs a finite df.")
        noise.require_proper(df, prior_power)
    if isinstance(df, float) and df == math.inf and isinstance(prior_power, float):
        return None
    improper = df + prior_power <= 0
    checks.refuse(improper, "df + prior_power must be positive for a posterior", df, prior_power)
    return EstimatedScale(np.minimum(df, LARGEST_DF), prior_power)
