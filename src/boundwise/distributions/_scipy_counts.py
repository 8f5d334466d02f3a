"""Present the distribution of a count as a frozen SciPy one. Importing this module is slow."""

import math
from typing import Any

import numpy as np
from scipy import stats

from boundwise.distributions._scipy import _Adapter, _forward


class _CountAdapter(stats.rv_discrete):  # type: ignore[misc]
    def __new__(cls, *_: Any, **__: Any) -> Any:
        """SciPy's own accepts no further argument."""
        return object.__new__(cls)

    def __init__(self, source: Any, **options: Any) -> None:
        self.source = source
        super().__init__(**options)

    def _updated_ctor_param(self) -> Any:
        return super()._updated_ctor_param() | {"source": self.source}

    _pmf, _logpmf = _forward("pmf"), _forward("logpmf")
    _cdf, _logcdf, _ppf = _Adapter._cdf, _Adapter._logcdf, _Adapter._ppf
    _sf, _logsf, _isf = _Adapter._sf, _Adapter._logsf, _Adapter._isf
    rows, _stats = _Adapter.rows, _Adapter._stats
    _argcheck, _get_support = _Adapter._argcheck, _Adapter._get_support


def frozen(distribution: Any) -> Any:
    rows = np.arange(math.prod(distribution.shape)).reshape(distribution.shape)
    return _CountAdapter(distribution, name=type(distribution).__name__, shapes="row")(rows)
