"""Durations as text."""

import polars as pl


def as_hours(column: pl.Series) -> pl.Series:
    """Such as 36:00:00, which a spreadsheet reads back."""
    duration = pl.lit(column)
    hours = duration.dt.total_hours()
    rest = (duration - pl.duration(hours=hours)).abs().dt.total_nanoseconds().cast(pl.Time)
    sign = pl.when(duration.to_physical() < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    text = sign + hours.abs().cast(pl.String) + rest.dt.to_string(":%M:%S%.f")
    return pl.select(text).to_series().alias(column.name)
