"""Estimates and predictions for every row of a table."""

from collections.abc import Sequence
from typing import Any, Unpack

from boundwise.tables import _run
from boundwise.tables._groups import MEAN, as_names
from boundwise.tables._model import ColumnModel, ModelOptions, option
from boundwise.tables._reports import Estimation, Prediction, Report, Side
from boundwise.tables._rows import Source
from boundwise.tables._scalar_jobs import GROUP_DF, GROUP_SD, GROUP_SE, EachGroup, EachRow


def estimate(
    frame: Any,
    *,
    value: str,
    within: Any,
    group: str | Sequence[str] | None = None,
    loss: Any = None,
    rule: Any = None,
    interval: str = "confidence",
    level: float = 0.95,
    side: Side = "both",
    limits: bool = False,
    prefix: str = "",
    **model: Unpack[ModelOptions],
) -> Any:
    """Add an estimate and an interval to each row.

    Parameters
    ----------
    frame : pandas, Polars, PyArrow or Dask frame, or a file from `read`
        Lazy frames stay lazy.
    value : str
        The column of measured values.
    within : constraint or ByRow
        On the true value or, with `other`, on their difference (for counts, their ratio).
    group : str or list of str, optional
        Rows with the same labels are replicates, which give their own `se` and `df`.
        The result has a row for each group, with ``n``, ``mean`` and ``se``.
    loss, rule : optional
        As in `Fit.estimate`.
    interval, level, side : optional
        The `kind`, `level` and `side` of `Fit.interval`.
    limits : bool
        Also add the quantities of `Fit.limits`.
    prefix : str
        Goes before the names of the new columns.
    **model
        Each of ``se``, ``df``, ``other``, ``other_se`` and ``corr`` is a column's name or a
        number; ``prior_power`` and ``prior`` are as in `OneSample`. With ``family="poisson"``
        give ``exposure`` and ``background``, or ``other``, ``exposure`` and ``other_exposure``.
        With ``family="binomial"`` give ``other``, ``trials`` and ``other_trials``.

    Returns
    -------
    frame
        Of the same kind, with ``estimate``, ``posterior_sd``, ``lower``, ``upper``, ``mle`` and
        ``conflict_p``.

    Examples
    --------
    >>> import boundwise as bw, polars as pl
    >>> frame = pl.DataFrame({"x": [-0.5, 2.0]})
    >>> result = bw.tables.estimate(frame, value="x", se=1, within=bw.AtLeast(0))
    >>> result["estimate"].round(4).to_list()
    [0.6411, 2.0552]
    """
    report = Estimation(loss, rule, level, side, interval, limits)
    return _apply(frame, value, within, as_names(group), report, prefix, model)


def predict(
    frame: Any,
    *,
    value: str,
    within: Any,
    sd: Source | None = None,
    size: Source | None = None,
    exceeds: Source | None = None,
    group: str | Sequence[str] | None = None,
    loss: Any = None,
    rule: Any = None,
    level: float = 0.95,
    side: Side = "both",
    prefix: str = "",
    **model: Unpack[ModelOptions],
) -> Any:
    """Add to each row what to expect of a future observation.

    Parameters
    ----------
    frame, value, within, group, prefix, **model
        As in `estimate`.
    sd : str or float
        The standard deviation of the future observation. With `group`, that of the replicates
        unless it is given.
    size : str or float, optional
        For counts, in place of `sd`: the future exposure or number of trials.
    exceeds : str or float, optional
        Also add ``p_exceeds``, the probability of a value above this one.
    loss, rule : optional
        As in `Fit.predict`.
    level, side : optional
        Of the prediction interval, which has equal tails if it has two.

    Returns
    -------
    frame
        Of the same kind, with ``prediction`` (the mean), ``prediction_sd``, ``lower``, ``upper``
        and ``conflict_p``.
    """
    groups, family = as_names(group), model.get("family", "normal")
    name, future, unused = ("sd", sd, size) if family == "normal" else ("size", size, sd)
    if unused is not None:
        raise ValueError(f"The {family} family describes the future by {option(name)} alone.")
    if future is None and family == "normal" and not groups:
        raise ValueError(f"Give {option('sd')}, the standard deviation of the future observation.")
    if future is None:
        future = GROUP_SD if family == "normal" else 1
    report = Prediction(loss, rule, level, side, {name: future}, exceeds)
    return _apply(frame, value, within, groups, report, prefix, model)


def _apply(
    frame: Any,
    value: str,
    within: Any,
    groups: Sequence[str],
    report: Report,
    prefix: str,
    options: ModelOptions,
) -> Any:
    if not isinstance(value, str):
        raise TypeError(f"value must be a column's name, not a {type(value).__name__}.")
    if not groups:
        return _run.extend(frame, EachRow(ColumnModel.of(value, within, options), report, prefix))
    for name in ("se", "df", "other", "family"):
        if options.get(name) not in (None, "normal"):
            raise ValueError(
                f"{option(name)} does not go with {option('group')}, which takes one normal "
                "sample's standard error from its replicates."
            )
    model = ColumnModel.of(MEAN, within, {**options, "se": GROUP_SE, "df": GROUP_DF})
    return _run.summarise(frame, EachGroup(EachRow(model, report, prefix), value, groups))
