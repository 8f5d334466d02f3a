"""Labels as people type them."""

import polars as pl

from boundwise.tables._findings import warn
from boundwise.tables._names import quoted

# Not "none" or "-", which often name a control.
_LIKE_MISSING = ["na", "n/a", "#n/a", "<na>", "nan", "null"]


def tidy(column: pl.Series) -> pl.Series:
    """The column as labels: text is trimmed, and blanks and NaN are null."""
    if column.dtype == pl.String:
        return column.str.strip_chars().str.normalize("NFC").replace("", None)
    return column.fill_nan(None) if column.dtype.is_float() else column


def warn_of_doubtful(labels: pl.Series) -> None:
    """Point out what may be a slip. It cannot be mended: Aa is not aa, and NA can be Namibia."""
    if labels.dtype != pl.String:
        return
    distinct = labels.unique(maintain_order=True)
    lower = distinct.str.to_lowercase()
    if not lower.equals(distinct) and lower.n_unique() < len(lower):
        twins = distinct.filter(lower == lower.filter(lower.is_duplicated())[0]).to_list()
        warn(
            f"The labels {quoted(twins)} in {labels.name!r} differ only in case, and are kept "
            "apart. If they mean the same, spell them alike."
        )
    for label in distinct.filter(lower.is_in(_LIKE_MISSING)).head(1):
        warn(
            f"{label!r} in {labels.name!r} is read as a label like any other. "
            "If it means missing, leave those cells empty."
        )
