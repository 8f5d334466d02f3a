"""What a user should be told about a whole table, gathered part by part."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from boundwise._errors import ConflictWarning
from boundwise.models.fit import CONFLICT_LEVEL
from boundwise.tables._rows import Floats


class TableWarning(UserWarning):
    """Some rows of a table gave no result, or may not be what they seem."""


@dataclass(frozen=True)
class Findings:
    """The rows that are missing and the worst conflict. Those of consecutive parts add up."""

    rows: int = 0
    missing: int = 0
    first_missing: str = ""
    smallest_p: float = 1.0
    worst: str = ""

    @classmethod
    def of(cls, conflict_p: Floats, place: Callable[[int], str]) -> "Findings":
        """From each row's conflict p-value, which is NaN where an input is missing."""
        if not conflict_p.size:
            return cls()
        gaps = np.isnan(conflict_p)
        known = np.where(gaps, 1.0, conflict_p) if gaps.any() else conflict_p
        worst = int(known.argmin())
        first_missing = place(int(gaps.argmax())) if gaps.any() else ""
        return cls(gaps.size, int(gaps.sum()), first_missing, float(known[worst]), place(worst))

    def __add__(self, later: "Findings") -> "Findings":
        worse = later if later.smallest_p < self.smallest_p else self
        return Findings(
            self.rows + later.rows,
            self.missing + later.missing,
            self.first_missing or later.first_missing,
            worse.smallest_p,
            worse.worst,
        )

    def warn_of_conflict(self) -> None:
        """One warning, by the same threshold as a model's `fit`."""
        if self.smallest_p * self.rows < CONFLICT_LEVEL and self.worst:
            where = f", most of all at {self.worst}" if self.rows > 1 else ""
            warnings.warn(
                f"The data contradict the constraint{where} "
                f"(p = {self.smallest_p:.2g}). Such results look more precise than they are: "
                "check the measurement and the constraint.",
                ConflictWarning,
                stacklevel=2,
            )

    def warn_of_missing(self, what: str = "rows", why: str = "a value is missing") -> None:
        """One warning for all the rows without a result."""
        if self.missing:
            warnings.warn(
                f"No result for {self.missing:,} of {self.rows:,} {what}, because {why}. "
                f"The first is {self.first_missing}.",
                TableWarning,
                stacklevel=2,
            )
