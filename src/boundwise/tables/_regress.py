"""Linear regression with constraints on the coefficients."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

import boundwise as bw
from boundwise.tables import _run
from boundwise.tables._findings import TableWarning
from boundwise.tables._formula import Formula
from boundwise.tables._numbers import is_censored
from boundwise.tables._reports import Estimation, Side, VectorEstimation
from boundwise.tables._rows import Floats, Rows

# The share of a column that the earlier ones leave unexplained, below which it adds nothing.
_DEPENDENT = 1e-11


def regress(
    frame: Any,
    formula: str,
    *,
    within: Any,
    loss: Any = None,
    rule: Any = None,
    interval: str = "confidence",
    level: float = 0.95,
    side: Side = "both",
    tests: bool = False,
) -> Any:
    """Fit a linear model whose coefficients obey a constraint.

    Parameters
    ----------
    frame : pandas, Polars, PyArrow or Dask frame, or a file from `read`
        The formula's columns must fit in memory. Rows with a missing value are left out.
    formula : str
        Such as ``"y ~ a + log(b) + C(site)"``. It is parsed, and never run as code.
    within : str or constraint
        On the coefficients, such as ``"a >= 0"``.
    loss, rule, interval, level, side : optional
        As in `estimate`. The default rule is the restricted least-squares fit.
    tests : bool
        Also give ``null_p`` and ``conflict_p``, the tests of `Fit`.

    Returns
    -------
    frame
        Of the same kind, with a row for each coefficient: ``term``, the unconstrained
        ``least_squares`` and its ``se``, then ``estimate``, ``lower`` and ``upper``.
    """
    report = VectorEstimation(Estimation(loss, rule, level, side, interval), tests)
    return _run.summarise(frame, _Regression(Formula.parse(formula), within, report))


@dataclass(frozen=True)
class _Regression:
    formula: Formula
    within: Any
    report: VectorEstimation
    keys: Sequence[str] = ()

    @property
    def reads(self) -> list[str]:
        return list(dict.fromkeys(name for f in self.formula.factors for name in f.reads))

    @property
    def outputs(self) -> dict[str, type[pl.DataType]]:
        numbers = ("least_squares", "se", *self.report.names)
        return {"term": pl.String, **dict.fromkeys(numbers, pl.Float64)}

    def part(self, rows: Rows) -> list[Rows]:
        return [rows]  # categories and centring depend on all the rows

    def merge(self, parts: Sequence[list[Rows]]) -> list[Rows]:
        return [rows for part in parts for rows in part]

    def finish(self, whole: list[Rows]) -> pl.DataFrame:
        columns = pl.DataFrame({name: self._column(name, whole) for name in self.reads})
        complete = np.all([column.is_not_null().to_numpy() for column in columns], axis=0)
        if not complete.all():
            warnings.warn(
                f"Left out {np.sum(~complete):,} of {len(complete):,} rows, because a value is "
                f"missing. The first is {_place(whole, int(complete.argmin()))}.",
                TableWarning,
                stacklevel=2,
            )
        if complete.sum() < 2:
            raise ValueError(f"A regression needs more complete rows than {complete.sum()}.")
        kept = np.flatnonzero(complete)
        response, design, names = self.formula.design(
            columns[kept].to_dict(), lambda row: _place(whole, kept[row])
        )
        coefficients, cov, df = _least_squares(response, design, names)
        fit = bw.Estimates(within=self.within, cov=cov, df=df, names=names).fit(coefficients)
        values = [names, coefficients, np.sqrt(np.diag(cov)), *self.report.columns(fit)]
        return pl.DataFrame(dict(zip(self.outputs, values, strict=True)))

    def _column(self, name: str, whole: list[Rows]) -> pl.Series:
        """As numbers, unless it is only used for categories or has nothing like a number."""
        uses = [factor for factor in self.formula.factors if name in factor.reads]
        plain = all(use.column for use in uses) and self.formula.response not in uses
        if all(use.categorical for use in uses) or (
            plain and all(_has_words_only(rows, name) for rows in whole)
        ):
            return pl.concat([rows.labels(name) for rows in whole])
        return pl.Series(np.concatenate([rows.finite(name) for rows in whole]), nan_to_null=True)


def _has_words_only(rows: Rows, name: str) -> bool:
    column = rows.frame[name]
    if column.dtype != pl.String:
        return isinstance(column.dtype, pl.Categorical | pl.Enum)
    numbers = rows.parse(name).numbers.fill_nan(None)
    return not numbers.count() and not any(map(is_censored, column.drop_nulls().unique()[:1000]))


def _place(whole: list[Rows], row: int) -> str:
    starts = np.cumsum([0, *(rows.frame.height for rows in whole)])
    part = int(np.searchsorted(starts, row, side="right")) - 1
    return whole[part].place(int(row - starts[part]))


def _least_squares(
    response: Floats, design: Floats, names: list[str]
) -> tuple[Floats, Floats, int]:
    """The coefficients, their covariance and its degrees of freedom."""
    rows, width = design.shape
    if rows <= width:
        raise ValueError(f"{width} coefficients need more than {rows} complete rows.")
    augmented = np.column_stack([design, response])
    scale = np.linalg.norm(augmented, axis=0)
    scale[scale == 0] = 1
    # With the response as its last column, R holds Q'y and the residual's length as well.
    r = np.asarray(np.linalg.qr(augmented / scale, mode="r"))
    for column in np.flatnonzero(np.abs(np.diag(r)[:-1]) < _DEPENDENT)[:1]:
        raise ValueError(f"The term {names[column]} adds nothing to those before it. Remove one.")
    if abs(r[-1, -1]) < 1e-14:
        raise ValueError("The formula fits exactly, so the data show no error to estimate.")
    inverse = np.linalg.inv(r[:-1, :-1]) * (scale[-1] / scale[:-1, None])
    df = rows - width
    return inverse @ r[:-1, -1], inverse @ inverse.T * (r[-1, -1] ** 2 / df), df
