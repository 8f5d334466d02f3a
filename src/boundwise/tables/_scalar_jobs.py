"""Fit a scalar model to each row of a table, or to each group of replicates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from boundwise.tables import _groups
from boundwise.tables._findings import Findings
from boundwise.tables._groups import COUNT, MEAN, SQUARES
from boundwise.tables._jobs import Columns
from boundwise.tables._labels import warn_of_doubtful
from boundwise.tables._model import ColumnModel
from boundwise.tables._pooling import group_numbers
from boundwise.tables._reports import CONFLICT, FLAGS, Report
from boundwise.tables._rows import Rows

# The columns that a group of replicates offers to its model.
GROUP_SE, GROUP_SD, GROUP_DF = "\0se", "\0sd", "\0df"


@dataclass(frozen=True)
class EachRow:
    """One fit for each row."""

    model: ColumnModel
    report: Report
    prefix: str

    @property
    def reads(self) -> list[str]:
        return list(dict.fromkeys([*self.model.reads, *self.report.reads]))

    @property
    def outputs(self) -> dict[str, type[pl.DataType]]:
        names = self.report.names
        return {self.prefix + name: pl.Boolean if name in FLAGS else pl.Float64 for name in names}

    def compute(self, rows: Rows) -> tuple[Columns, Findings]:
        with rows.naming_places(self.model.sources):
            values = self.report.columns(self.model.fit(rows), rows)
        values = [np.asarray(column, np.float64) for column in values]
        conflict_p = np.broadcast_to(values[self.report.names.index(CONFLICT)], rows.frame.height)
        findings, added = Findings.of(conflict_p, rows.place), {}
        for (name, dtype), column in zip(self.outputs.items(), values, strict=True):
            # In a missing row, an open end or a flag would pass for a result.
            if findings.missing or column.shape != conflict_p.shape:
                column = np.where(np.isnan(conflict_p), np.nan, column)
            is_flag = dtype == pl.Boolean
            added[name] = pl.Series(column, nan_to_null=True).cast(dtype) if is_flag else column
        return added, findings


@dataclass(frozen=True)
class EachGroup:
    """One fit for each group of replicates, on its mean and the standard error of that mean."""

    job: EachRow
    value: str
    keys: Sequence[str]

    @property
    def _settings(self) -> list[str]:
        """Columns, such as a bound, that must be the same throughout a group."""
        return [name for name in self.job.reads if not name.startswith("\0")]

    @property
    def reads(self) -> list[str]:
        return list(dict.fromkeys([self.value, *self.keys, *self._settings]))

    @property
    def outputs(self) -> dict[str, type[pl.DataType]]:
        summary = {"n": pl.Int64, "mean": pl.Float64, "se": pl.Float64}
        return {self.job.prefix + name: dtype for name, dtype in summary.items()} | self.job.outputs

    def part(self, rows: Rows) -> pl.DataFrame:
        labels = {key: rows.frame[key] for key in self.keys}
        labels |= {f"\0={name}": pl.Series(rows.numbers(name)) for name in self._settings}
        return _groups.of_values(labels, rows.finite(self.value))

    def merge(self, parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return _groups.merge(parts, [*self.keys, *(f"\0={name}" for name in self._settings)])

    def finish(self, whole: pl.DataFrame) -> Columns:
        groups = self._one_row_each(_groups.labelled(whole, self.keys))
        for key in self.keys:
            warn_of_doubtful(groups[key])
        count, mean, squares = (groups[name].to_numpy() for name in (COUNT, MEAN, SQUARES))
        df = np.where(count > 1, count - 1.0, np.nan)
        spread = np.sqrt(squares / df)
        se = spread / np.sqrt(count)
        names = _groups.Names(groups, self.keys)
        for row in np.flatnonzero(spread == 0)[:1]:
            raise ValueError(
                f"All {count[row]} values of the group {names[row]} are equal, so they give "
                "no standard error. Use readings with more digits, or leave the group out."
            )
        inputs = {MEAN: mean, GROUP_SE: se, GROUP_SD: spread, GROUP_DF: df}
        inputs |= {name: groups[f"\0={name}"].to_numpy() for name in self._settings}
        added, findings = self.job.compute(Rows(pl.DataFrame(inputs), "the group", names))
        findings.warn_of_missing("groups", "a value is missing or there are fewer than two")
        findings.warn_of_conflict()
        summary = dict(zip(self.outputs, (count, mean, se), strict=False))
        return {key: groups[key] for key in self.keys} | summary | added

    def _one_row_each(self, groups: pl.DataFrame) -> pl.DataFrame:
        """Join the pieces of a group, which differ in their settings, if one has all the values."""
        if not self._settings:
            return groups
        number, _ = group_numbers(groups, self.keys)
        filled = groups[COUNT].to_numpy() > 0
        for split in np.flatnonzero(np.bincount(number[filled]) > 1)[:1]:
            group = _groups.Names(groups, self.keys)[np.argmax(number == split)]
            raise ValueError(
                f"{' and '.join(map(repr, self._settings))} must be the same in every row of a "
                f"group, but not so for {group}."
            )
        return _groups.merge([groups[np.lexsort((~filled, number))]], self.keys)
