"""Read a fitted statsmodels regression, and turn new covariates into rows of its design."""

import math
import pickle
from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise._errors import UnsupportedError
from boundwise._immutable import Immutable
from boundwise.constraints.parameters import listed, name_of
from boundwise.constraints.projection import unit_rows


def read_results(results: Any) -> tuple[list[str], Any, Any, float]:
    """The coefficients' names, values and covariance, and the df that statsmodels itself uses."""
    if not all(hasattr(results, name) for name in ("model", "params", "cov_params")):
        raise TypeError(
            "results must be a fitted statsmodels regression, such as sm.OLS(y, X).fit(), "
            f"but got a {type(results).__name__}."
        )
    from statsmodels.genmod.generalized_linear_model import GLM

    if not (_is_linear(results.model) or isinstance(results.model, GLM)):
        raise UnsupportedError(
            f"fit_results takes OLS, WLS, GLS and GLM, but not {type(results.model).__name__}. "
            "Give its params and cov_params() to Estimates instead."
        )
    names = list(results.model.exog_names)
    if np.linalg.matrix_rank(unit_rows(results.model.exog.T)[0]) < len(names):
        raise ValueError("The regression's terms are linearly dependent. Remove one, and refit.")
    df = getattr(results, "df_resid_inference", None) or results.df_resid
    cov = np.asarray(results.cov_params())
    values = np.asarray(results.params), (cov + cov.T) / 2  # a sandwich is not quite symmetric
    if not all(np.isfinite(each).all() for each in values):
        raise ValueError("The regression has no finite standard errors. Has it enough rows?")
    return names, *values, float(df) if results.use_t else math.inf


class Covariates(Immutable):
    """What a fit needs to predict at new rows."""

    residual_sd: float | None
    """Of an observation with weight 1. None for a GLM, whose observations are not normal."""

    _names: tuple[str, ...]
    _constant: str | None
    _formula_model: Any

    def __init__(self, results: Any) -> None:
        model = results.model
        names, ones = tuple(map(name_of, model.exog_names)), np.all(model.exog == 1, axis=0)
        self._set(
            residual_sd=math.sqrt(results.scale) if _is_linear(model) else None,
            _names=names,
            _constant=names[ones.argmax()] if ones.any() else None,
            # Only the model knows how its formula encodes categories and transforms columns.
            _formula_model=model if hasattr(model, "formula") else None,
        )

    def __getstate__(self) -> dict[str, Any]:
        # Unpickling a model runs its formula again, which can fail. So that waits until it is used.
        model = self._formula_model
        is_live = model is not None and not isinstance(model, bytes)
        return self.__dict__ | {"_formula_model": pickle.dumps(model) if is_live else model}

    def design(self, new: Any) -> Any:
        """The design matrix of a frame or mapping. One of plain numbers gives a single row."""
        keys = new.keys() if hasattr(new, "keys") else new.columns
        given = {name_of(key): np.asarray(new[key]) for key in keys}
        shape = checks.common_shape(**given)
        columns = {name: np.broadcast_to(column, shape).ravel() for name, column in given.items()}
        design = self._by_name(columns) if self._formula_model is None else self._encoded(columns)
        return design.reshape(*shape, len(self._names))

    def _by_name(self, columns: dict[str, Any]) -> Any:
        if absent := [name for name in self._names if name not in (*columns, self._constant)]:
            raise ValueError(f"The new covariates lack {listed(absent)}.")
        values = (checks.finite(name, columns.get(name, 1.0)) for name in self._names)
        return np.stack(np.broadcast_arrays(*values), axis=-1)

    def _encoded(self, columns: dict[str, Any]) -> Any:
        import pandas as pd
        from statsmodels.base.model import Results

        model = self._formula_model
        model = pickle.loads(model) if isinstance(model, bytes) else model
        # With the identity as its coefficients, a linear predictor is the design matrix.
        identity = Results(model, np.eye(len(self._names)))
        options = {} if self.residual_sd is not None else {"which": "linear"}
        try:
            return np.asarray(identity.predict(pd.DataFrame(columns).infer_objects(), **options))
        except Exception as error:  # each formula engine has its own kinds
            raise ValueError(f"The new covariates do not fit the formula: {error}") from error


def _is_linear(model: Any) -> bool:
    from statsmodels.regression.linear_model import GLS, OLS, WLS

    return isinstance(model, OLS | WLS | GLS)
