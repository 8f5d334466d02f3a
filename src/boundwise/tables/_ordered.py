"""Means of groups that are known to lie in some order."""

from collections.abc import Sequence
from typing import Any

from boundwise.constraints.intersection import Intersection
from boundwise.tables import _run
from boundwise.tables._groups import as_names
from boundwise.tables._model import option
from boundwise.tables._ordered_job import OrderedGroups
from boundwise.tables._reports import Estimation, Side, VectorEstimation
from boundwise.tables._rows import Source


def ordered(
    frame: Any,
    *,
    value: str,
    group: str,
    within: Any,
    order: Sequence[Any] | None = None,
    by: str | Sequence[str] | None = None,
    se: Source | None = None,
    df: Source | None = None,
    equal_var: bool = False,
    loss: Any = None,
    rule: Any = None,
    interval: str = "confidence",
    level: float = 0.95,
    side: Side = "both",
    tests: bool = False,
    prefix: str = "",
) -> Any:
    """Estimate the mean of each group under a constraint on them all.

    Parameters
    ----------
    frame : pandas, Polars, PyArrow or Dask frame, or a file from `read`
        Raw observations or, with `se`, one mean for each group.
    value, group : str
        The columns of values and of labels.
    within : constraint or str
        Such as ``Decreasing()``, ``Tree("control")`` or ``"low <= high"``.
    order : list, optional
        The labels from first to last. Numbers, dates and ordered categories need none.
    by : str or list of str, optional
        Columns that split the table into series, each fitted by itself.
    se : str or float, optional
        The standard error, if each row is already a group's mean.
    df : str or float, optional
        With `se`: a number for one pooled variance, or a column for each group's own.
    equal_var : bool
        Pool the variance of raw observations within each series.
    loss, rule, interval, level, side, prefix : optional
        As in `estimate`. The default rule is the restricted maximum-likelihood fit.
    tests : bool
        Also give each series' ``null_p`` and ``conflict_p``, the tests of `Fit`.

    Returns
    -------
    frame
        Of the same kind, with a row for each group in order: its labels, ``n``, ``mean``,
        ``estimate``, ``lower`` and ``upper``.

    Examples
    --------
    >>> import boundwise as bw, polars as pl
    >>> frame = pl.DataFrame({"dose": [0, 10, 5], "y": [1.0, 2.0, 3.0]})
    >>> result = bw.tables.ordered(frame, value="y", group="dose", se=1, within=bw.Increasing())
    >>> result.select("dose", "estimate").rows()
    [(0, 1.0), (5, 2.5), (10, 2.5)]
    """
    if se is None and df is not None:
        raise ValueError(f"{option('df')} needs {option('se')}. Raw observations give their own.")
    if se is not None and equal_var:
        raise ValueError(f"{option('equal_var')} is for raw observations, not with {option('se')}.")
    if group in as_names(by):
        raise ValueError(f"{group!r} cannot be both the group and {option('by')}.")
    Intersection(within)  # refuses what is no constraint on a vector before any row is read
    report = VectorEstimation(Estimation(loss, rule, level, side, interval), tests)
    job = OrderedGroups(
        value, group, as_names(by), within, order, se, df, equal_var, report, prefix
    )
    return _run.summarise(frame, job)
