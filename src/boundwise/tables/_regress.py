"""Linear regression with constraints on the coefficients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.linalg import lapack

import boundwise as bw
from boundwise.tables import _run
from boundwise.tables._findings import warn
from boundwise.tables._formula import Design, Formula
from boundwise.tables._jobs import Columns
from boundwise.tables._labels import tidy
from boundwise.tables._numbers import is_censored, parse
from boundwise.tables._pooling import group_numbers
from boundwise.tables._reports import Estimation, Side, VectorEstimation
from boundwise.tables._rows import Floats, Rows

# The share of a column that the earlier ones leave unexplained, below which it adds nothing.
_DEPENDENT = 1e-11
_BLOCK_CELLS = 1 << 15  # small enough for the cache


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

    def finish(self, whole: list[Rows]) -> Columns:
        columns = pl.DataFrame({name: self._column(name, whole) for name in self.reads})
        kept: Any = range(columns.height)
        if any(column.has_nulls() for column in columns):
            complete = np.all([column.is_not_null().to_numpy() for column in columns], axis=0)
            warn(
                f"Left out {np.sum(~complete):,} of {len(complete):,} rows, because a value is "
                f"missing. The first is {_place(whole, int(complete.argmin()))}."
            )
            columns, kept = columns.filter(complete), np.flatnonzero(complete)
        if len(kept) < 2:
            raise ValueError(f"A regression needs more complete rows than {len(kept)}.")
        design = self.formula.design(columns.to_dict(), lambda row: _place(whole, kept[row]))
        coefficients, cov, df = _least_squares(design)
        fit = bw.Estimates(within=self.within, cov=cov, df=df, names=design.names).fit(coefficients)
        values = [coefficients, np.sqrt(np.diag(cov)), *self.report.columns(fit)]
        return dict(zip(self.outputs, [pl.Series(design.names), *values], strict=True))

    def _column(self, name: str, whole: list[Rows]) -> pl.Series:
        """As numbers, unless it is only used for categories or has nothing like a number."""
        uses = [factor for factor in self.formula.factors if name in factor.reads]
        plain = all(use.column for use in uses) and self.formula.response not in uses
        if all(use.categorical for use in uses) or (
            plain and all(_has_words_only(rows, name) for rows in whole)
        ):
            return _on_distinct(tidy, pl.concat([rows.frame[name] for rows in whole]))
        return pl.concat([pl.Series(rows.finite(name), nan_to_null=True) for rows in whole])


def _on_distinct(change: Callable[[pl.Series], pl.Series], column: pl.Series) -> pl.Series:
    number, first = group_numbers(column.to_frame(), [column.name])
    return change(column[first])[number]


def _has_words_only(rows: Rows, name: str) -> bool:
    column = rows.frame[name]
    if column.dtype != pl.String:
        return isinstance(column.dtype, pl.Categorical | pl.Enum)
    distinct = column.unique().drop_nulls()
    numbers = parse(distinct, rows.marks).numbers.fill_nan(None)
    return not numbers.count() and not any(map(is_censored, distinct[:1000]))


def _place(whole: list[Rows], row: int) -> str:
    starts = np.cumsum([0, *(rows.frame.height for rows in whole)])
    part = int(np.searchsorted(starts, row, side="right")) - 1
    return whole[part].place(int(row - starts[part]))


def _triangle(matrix: Floats) -> Any:
    packed = lapack.dgeqrf(matrix, lwork=32 * matrix.shape[1], overwrite_a=True)[0]
    return np.triu(packed[: matrix.shape[1]])


def _least_squares(design: Design) -> tuple[Floats, Floats, int]:
    """The coefficients, their covariance and its degrees of freedom."""
    rows, names, width = len(design.response), design.names, len(design.names)
    if rows <= width:
        raise ValueError(f"{width} coefficients need more than {rows} complete rows.")
    # With the response as its last column, R holds Q'y and the residual's length as well.
    # The R of all the rows is that of their blocks' Rs.
    step = max(_BLOCK_CELLS // (width + 1), 16 * width)
    blocks = (design.block(slice(start, start + step)) for start in range(0, rows, step))
    r = _triangle(np.vstack([_triangle(block) for block in blocks]))
    scale = np.hypot.reduce(r, axis=0)
    scale[scale == 0] = 1
    r /= scale
    for column in np.flatnonzero(np.abs(np.diag(r)[:-1]) < _DEPENDENT)[:1]:
        raise ValueError(f"The term {names[column]} adds nothing to those before it. Remove one.")
    if abs(r[-1, -1]) < 1e-14:
        raise ValueError("The formula fits exactly, so the data show no error to estimate.")
    inverse = np.linalg.inv(r[:-1, :-1]) * (scale[-1] / scale[:-1, None])
    df = rows - width
    return inverse @ r[:-1, -1], inverse @ inverse.T * (r[-1, -1] ** 2 / df), df
