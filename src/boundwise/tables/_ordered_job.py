"""Reduce a table to its groups, and fit all series that have the same groups in one call."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import boundwise as bw
from boundwise import _checks as checks
from boundwise.models.conflict import CONFLICT_LEVEL
from boundwise.tables import _groups
from boundwise.tables._findings import Findings
from boundwise.tables._groups import COUNT, MEAN, SQUARES, Names
from boundwise.tables._jobs import Columns
from boundwise.tables._labels import tidy, warn_of_doubtful
from boundwise.tables._levels import counts_positions, natural_order, rank_levels
from boundwise.tables._model import fit_quietly, option
from boundwise.tables._pooling import Indices, group_numbers
from boundwise.tables._reports import VectorEstimation
from boundwise.tables._rows import Floats, Rows, Source

_NATURAL, _RANK, _SE, _DF = "\0natural", "\0rank", "\0se", "\0df"


@dataclass(frozen=True)
class OrderedGroups:
    """The job behind `ordered`, which explains the fields."""

    value: str
    group: str
    by: tuple[str, ...]
    within: Any
    order: Sequence[Any] | None
    se: Source | None
    df: Source | None
    equal_var: bool
    report: VectorEstimation
    prefix: str

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.by, self.group)

    @property
    def reads(self) -> list[str]:
        sources = (self.value, *self.keys, self.se, self.df)
        return list(dict.fromkeys(source for source in sources if isinstance(source, str)))

    @property
    def outputs(self) -> dict[str, type[pl.DataType]]:
        names = ("n", "mean", *self.report.names)
        return {self.prefix + name: pl.Int64 if name == "n" else pl.Float64 for name in names}

    def part(self, rows: Rows) -> pl.DataFrame:
        labels, values = {key: rows.frame[key] for key in self.keys}, rows.finite(self.value)
        if self.se is None:
            groups = _groups.of_values(labels, values)
        else:
            sources = {"se": self.se, "df": np.inf if self.df is None else self.df}
            with rows.naming_places(sources):
                se = checks.positive("se", rows.resolve(sources["se"]))
                df = checks.degrees_of_freedom("df", rows.resolve(sources["df"]))
            given = {COUNT: (~np.isnan(values)).astype(np.int64), MEAN: values, _SE: se, _DF: df}
            groups = pl.DataFrame({key: tidy(column) for key, column in labels.items()} | given)
        return groups.hstack([natural_order(groups[self.group], rows.marks).alias(_NATURAL)])

    def merge(self, parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return _groups.merge(parts, self.keys) if self.se is None else pl.concat(parts)

    def finish(self, whole: pl.DataFrame) -> Columns:
        groups, series, levels = self._in_order(_groups.labelled(whole, self.keys))
        for key in self.by:
            warn_of_doubtful(groups[key])
        mean = groups[MEAN].to_numpy()
        se, df = self._errors(groups, series)
        usable = ~np.isnan(mean + se) & ~np.isnan(df)
        Findings.of(
            np.where(usable, 1.0, np.nan), Names(groups, self.keys).__getitem__
        ).warn_of_missing("groups")

        results = np.full((len(self.report.names), groups.height), np.nan)
        conflict_p = np.ones(series.max(initial=-1) + 1)
        for ranks, rows in _batches(series, groups[_RANK].to_numpy(), usable):
            if len(ranks) < len(levels) and counts_positions(self.within):
                lacking = levels[min(set(range(len(levels))) - set(ranks))]
                raise ValueError(
                    f"{self._series(groups, rows[0, 0])} has no value for {lacking!r}, and this "
                    "constraint counts on the position of every group."
                )
            own = isinstance(self.df, str) or (self.se is None and not self.equal_var)
            degrees = {"df_each": df[rows]} if own else {"df": df[rows[:, 0]]}
            names = [levels[rank] for rank in ranks]
            model = bw.Estimates(within=self.within, se=se[rows], names=names, **degrees)
            fit = fit_quietly(model, mean[rows])
            results[:, rows] = self.report.columns(fit)
            if fit._may_conflict(CONFLICT_LEVEL / conflict_p.size):
                conflict_p[series[rows[:, 0]]] = fit.conflict_pvalue
        starts = np.searchsorted(series, np.arange(conflict_p.size))
        Findings.of(conflict_p, lambda i: self._series(groups, starts[i])).warn_of_conflict()

        count = groups[COUNT] if self.se is None else groups[COUNT].clear(groups.height)
        added = dict(zip(self.outputs, (count, mean, *results), strict=True))
        return {key: groups[key] for key in self.keys} | added

    def _series(self, groups: pl.DataFrame, row: int) -> str:
        return f"the series {Names(groups, self.by)[row]}" if self.by else f"{self.value!r}"

    def _in_order(self, groups: pl.DataFrame) -> tuple[pl.DataFrame, Indices, list[str]]:
        """Series by series, and within each by level. Labels such as 80 and 80.0 become one."""
        ranks, levels = rank_levels(groups[self.group], groups[_NATURAL], self.order, self.within)
        series, _ = group_numbers(groups, self.by)
        groups = groups.hstack([pl.Series(_RANK, ranks)])
        place = series * np.int64(len(levels)) + ranks
        if (np.diff(place) > 0).all():
            return groups, series, levels
        rising = np.argsort(place, kind="stable")
        groups, repeats = groups[rising], np.flatnonzero(np.diff(place[rising]) == 0)
        if repeats.size and self.se is not None:
            raise ValueError(
                f"{Names(groups, self.keys)[repeats[0]]} has several rows, but with {option('se')} "
                f"a row is a group's mean. Split the series with {option('by')}, "
                "or give raw values."
            )
        if repeats.size:
            groups = _groups.merge([groups], [*self.by, _RANK])
        return groups, np.delete(series[rising], repeats), levels

    def _errors(self, groups: pl.DataFrame, series: Indices) -> tuple[Floats, Floats]:
        """The standard error of each group's mean, and its degrees of freedom."""
        if self.se is not None:
            return groups[_SE].to_numpy(), groups[_DF].to_numpy()
        count, squares = groups[COUNT].to_numpy(), groups[SQUARES].to_numpy()
        df = np.maximum(count - 1.0, 0)
        if self.equal_var:
            squares, df = (np.bincount(series, each)[series] for each in (squares, df))
        for row in np.flatnonzero((count > 0) & (squares == 0))[:1]:
            if self.equal_var:
                raise ValueError(
                    f"No group of {self._series(groups, row)} has two different values, so there "
                    f"is no variance to pool. If the rows are means, give {option('se')}."
                )
            raise ValueError(
                f"The group {Names(groups, self.keys)[row]} has no two different values, so it has "
                f"no variance of its own. Pool the variances with {option('equal_var')} or, if "
                f"the rows are means, give {option('se')}."
            )
        return np.sqrt(squares / np.where(count > 0, df * count, np.nan)), df


def _batches(
    series: Indices, ranks: Indices, usable: NDArray[np.bool_]
) -> Iterator[tuple[list[int], Indices]]:
    """Each set of levels that occurs, with the rows of the series that have just those."""
    rows = np.flatnonzero(usable)
    sizes = np.bincount(series[rows])
    for size in np.unique(sizes[sizes > 0]):
        alike = rows[sizes[series[rows]] == size].reshape(-1, size)
        levels = ranks[alike]
        if (levels == levels[0]).all():
            yield levels[0].tolist(), alike
            continue
        sets, which, counts = np.unique(levels, axis=0, return_inverse=True, return_counts=True)
        members = np.split(alike[np.argsort(which, kind="stable")], np.cumsum(counts)[:-1])
        yield from zip(sets.tolist(), members, strict=True)
