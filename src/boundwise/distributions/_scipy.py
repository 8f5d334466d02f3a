"""Present a distribution as a frozen SciPy one. Importing this module is slow."""

import math
from typing import Any

import numpy as np
from scipy import stats


def _forward(name: str) -> Any:
    def method(self: Any, x: Any, row: Any) -> Any:
        return getattr(self.rows(row), name)(x)

    return method


class _ByRow:
    """SciPy filters and reorders its arguments, so the one shape parameter is the row's number."""

    def __new__(cls, *_: Any, **__: Any) -> Any:
        """That of SciPy's discrete class accepts no further argument."""
        return object.__new__(cls)

    def __init__(self, source: Any, **options: Any) -> None:
        self.source = source
        super().__init__(**options)

    def _updated_ctor_param(self) -> Any:
        return super()._updated_ctor_param() | {"source": self.source}  # type: ignore[misc]

    def rows(self, row: Any) -> Any:
        shape = self.source.shape or (1,)
        return self.source._take(shape, np.unravel_index(np.asarray(row, int), shape))

    _cdf, _logcdf = _forward("cdf"), _forward("logcdf")
    _sf, _logsf = _forward("sf"), _forward("logsf")
    _ppf, _isf = _forward("ppf"), _forward("isf")

    def _argcheck(self, row: Any) -> Any:
        return ~np.isnan(self._get_support(row)[0])

    def _get_support(self, row: Any) -> Any:
        return self.rows(row).support()

    def _stats(self, row: Any) -> Any:
        return self.rows(row).mean(), self.rows(row).var(), None, None


class _Continuous(_ByRow, stats.rv_continuous):  # type: ignore[misc]
    _pdf, _logpdf = _forward("pdf"), _forward("logpdf")


class _Discrete(_ByRow, stats.rv_discrete):  # type: ignore[misc]
    _pmf, _logpmf = _forward("pmf"), _forward("logpmf")


def frozen(distribution: Any) -> Any:
    rows = np.arange(math.prod(distribution.shape)).reshape(distribution.shape)
    adapter = _Discrete if hasattr(distribution, "logpmf") else _Continuous
    return adapter(distribution, name=type(distribution).__name__, shapes="row")(rows)
