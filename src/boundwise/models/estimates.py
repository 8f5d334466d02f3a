"""The model of a vector of estimates under linear constraints."""

import contextlib
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import brief
from boundwise.constraints.base import Constraint
from boundwise.constraints.intersection import Intersection
from boundwise.constraints.parameters import (
    NamelessError,
    Parameters,
    checked_names,
    in_order_of,
    labels_on_last_axis,
)
from boundwise.constraints.region import Region
from boundwise.distributions.base import Seed
from boundwise.distributions.rows import standard_errors
from boundwise.models.estimates_fit import EstimatesFit
from boundwise.models.grouped import group_statistics
from boundwise.models.model import Model
from boundwise.models.regression import Covariates, read_results
from boundwise.rules.linear.problem import Errors, LinearProblem, Sampling


class Estimates(Model):
    """Normal estimates of several parameters that obey linear constraints.

    The last axis of every array holds the parameters, and any before it are rows. A missing
    value gives NaN in its row.

    Parameters
    ----------
    within
        An order, `Box`, `Polyhedron` or text, or several joined by `&`. An elementwise
        constraint applies to each parameter.
    se
        The standard errors of independent estimates: one for all, or one for each.
    cov
        The covariance matrix, in place of `se`.
    df
        The degrees of freedom of one pooled variance behind all of the errors.
    df_each
        In place of `df`, those of each of `se`, if they were estimated separately.
    names
        Of the parameters, for text and for `Fit.of`. By default, the labels of pandas input.

    Examples
    --------
    >>> model = Estimates(within="low <= mid <= high", se=0.5, names=["low", "mid", "high"])
    >>> fit = model.fit([1.0, 3.0, 2.0])
    >>> fit.estimate()
    array([1. , 2.5, 2.5])
    >>> print(f"{fit.of('high - low').estimate():.2f}, p = {fit.null_pvalue:.3f}")
    1.50, p = 0.015
    """

    within: Constraint | str
    se: Values
    """The standard errors, also if `cov` was given."""
    cov: Values | None
    df: Values
    df_each: Values | None
    names: tuple[str, ...] | None

    _corr: Any
    _region: Region | None = None
    """None until the data tell the number of parameters, or their names."""

    def __init__(
        self,
        *,
        within: Constraint | str,
        se: ArrayLike | None = None,
        cov: ArrayLike | None = None,
        df: ArrayLike = math.inf,
        df_each: ArrayLike | None = None,
        names: Iterable[Any] | None = None,
    ) -> None:
        if (se is None) == (cov is None):
            raise TypeError("Give either se or cov, but not both.")
        df = checks.degrees_of_freedom("df", df)
        if df_each is not None and (se is None or np.any(df != math.inf)):
            raise TypeError("df_each goes with se, and takes the place of df.")
        labels = labels_on_last_axis(se if cov is None else cov)
        labels = labels if names is None else checked_names(names)
        if cov is None:
            errors, corr = checks.positive("se", in_order_of(labels, se)), None
        else:
            cov = checks.finite("cov", in_order_of(labels, cov, square=True))
            errors, root = standard_errors(cov, np.atleast_1d(cov).shape[-1])
            errors.flags.writeable, corr = False, None if root is None else root @ root.mT
        if df_each is not None:
            df_each = checks.degrees_of_freedom("df_each", in_order_of(labels, df_each))
        self._set(within=within, se=errors, cov=cov, _corr=corr, df=df, df_each=df_each)
        self._set(names=labels)
        constraint, size = Intersection(within), self._size()
        if size is not None:
            with contextlib.suppress(NamelessError):
                self._set(_region=constraint._region(Parameters(size, labels), errors))

    def __repr__(self) -> str:
        degrees = "df" if self.df_each is None else "df_each"
        fields = (f"{name}={brief(getattr(self, name))}" for name in ("se", degrees))
        return f"Estimates(within={Intersection(self.within)!r}, {', '.join(fields)})"

    def fit(self, x: ArrayLike, *, rng: Seed = 0, tolerance: float = 0.001) -> EstimatesFit:
        """Condition on the observed estimates. Warns if they contradict the constraint.

        A posterior that must be simulated uses `rng`, and is accurate to `tolerance` standard
        deviations.
        """
        values = checks.finite("x", in_order_of(self.names, x))
        if np.ndim(values) == 0:
            raise ValueError(f"x must have the parameters on its last axis, but got {values:g}.")
        self._size(x=values.shape[-1])
        parameters = Parameters(values.shape[-1], self.names or labels_on_last_axis(x))
        seed = rng if isinstance(rng, int) else int(np.random.default_rng(rng).integers(2**63))
        tolerance = checks.single("tolerance", checks.probability("tolerance", tolerance))
        problem = self._problem(values, parameters, Sampling(seed, tolerance))
        return EstimatesFit(self, problem, parameters)._warned()

    @classmethod
    def fit_groups(
        cls,
        values: ArrayLike,
        groups: Iterable[Any],
        *,
        within: Constraint | str,
        order: Iterable[Any] | None = None,
        equal_var: bool = False,
        **options: Any,
    ) -> EstimatesFit:
        """Fit the means of groups of raw values.

        Parameters
        ----------
        values
            The observations, on the last axis. Missing ones are left out.
        groups
            The group of each observation. As text, the groups are the parameters' names.
        within
            The constraint on the groups' means.
        order
            The groups from first to last. Numbers sort as numbers without it, and an ordered
            pandas Categorical has its own. Text needs it, unless `within` goes by name.
        equal_var
            Pool the variances. Otherwise each group has its own, and needs two distinct values.
        options
            As for `fit`.

        Examples
        --------
        >>> from boundwise import Increasing
        >>> values, dose = [1.0, 2.0, 5.0, 4.0, 3.0, 4.0], [0, 0, 5, 5, 10, 10]
        >>> Estimates.fit_groups(values, dose, within=Increasing()).estimate()
        array([1.5, 4. , 4. ])
        """
        needs_order = Intersection(within)._is_positional()
        names, count, mean, sd, df = group_statistics(values, groups, order, needs_order, equal_var)
        degrees = {"df" if equal_var else "df_each": df}
        model = cls(within=within, se=sd / np.sqrt(count), names=names, **degrees)
        fit = model.fit(mean, **options)
        fit._set(_future_sd=sd)
        return fit

    @classmethod
    def fit_results(cls, results: Any, *, within: Constraint | str, **options: Any) -> EstimatesFit:
        """Constrain the coefficients of a fitted statsmodels OLS, WLS or GLM.

        Text uses the coefficients' names, and `Fit.of` takes a data frame of new covariates.
        `options` are as for `fit`. For a GLM this is the normal approximation to the likelihood.

        Examples
        --------
        >>> import pandas as pd, statsmodels.formula.api as smf
        >>> data = pd.DataFrame({"x": [0, 1, 2, 3], "y": [2.0, 3.0, 2.0, 1.0]})
        >>> Estimates.fit_results(smf.ols("y ~ x", data).fit(), within="x >= 0").estimate()
        array([2., 0.])
        """
        names, coefficients, cov, df = read_results(results)
        fit = cls(within=within, cov=cov, df=df, names=names).fit(coefficients, **options)
        fit._set(_covariates=Covariates(results))
        return fit

    def _size(self, **others: int) -> int | None:
        """The number of parameters, if anything tells it."""
        sizes = {} if self.names is None else {"names": len(self.names)}
        for name in "se", "cov", "df_each":
            shape = np.shape(getattr(self, name))
            if shape and (shape[-1] != 1 or name == "cov") and (name != "se" or self.cov is None):
                sizes[name] = shape[-1]
        sizes |= others
        if len(set(sizes.values())) > 1:
            found = ", ".join(f"{name} has {size}" for name, size in sizes.items())
            raise ValueError(f"The number of parameters, on the last axis, differs: {found}.")
        return next(iter(sizes.values()), None)

    def _problem(self, x: Any, parameters: Parameters, sampling: Sampling) -> LinearProblem:
        region = self._region or Intersection(self.within)._region(parameters, self.se)
        each = np.ones(parameters.size)
        df = np.asarray(self.df)[..., None] if self.df_each is None else self.df_each * each
        if np.all(df == math.inf):
            df = df[..., :1]
        se = np.broadcast_to(self.se, (*np.shape(self.se)[:-1], parameters.size))
        errors = Errors(se, self._corr, df)
        given = {"se": errors.se, "df": df, "lower": region.floor, "upper": region.ceiling, "x": x}
        x = np.broadcast_to(x, checks.common_shape(**given))
        for values in given.values():
            if values.size and np.isnan(values.min()):
                x = np.where(np.isnan(values).any(axis=-1, keepdims=True), np.nan, x)
        return LinearProblem(x, errors, region, sampling)
