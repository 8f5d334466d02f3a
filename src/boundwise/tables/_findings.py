"""What a user should be told about a whole table, gathered part by part."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from boundwise._errors import ConflictWarning, warn_caller
from boundwise.models.conflict import CONFLICT_LEVEL
from boundwise.tables._rows import Floats


class TableWarning(UserWarning):
    """Some rows of a table gave no result, or may not be what they seem."""


def warn(message: str, category: type[Warning] = TableWarning) -> None:
    warn_caller(message, category)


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
        worst = int(conflict_p.argmin())  # or the first NaN
        if not np.isnan(conflict_p[worst]):
            return cls(conflict_p.size, 0, "", float(conflict_p[worst]), place(worst))
        gaps = np.isnan(conflict_p)
        known = cls.of(np.where(gaps, 1.0, conflict_p), place)
        return replace(known, missing=int(gaps.sum()), first_missing=place(worst))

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
            warn(
                f"The data contradict the constraint{where} "
                f"(p = {self.smallest_p:.2g}). Such results look more precise than they are: "
                "check the measurement and the constraint.",
                ConflictWarning,
            )

    def warn_of_missing(self, what: str = "rows", why: str = "a value is missing") -> None:
        """One warning for all the rows without a result."""
        if self.missing:
            warn(
                f"No result for {self.missing:,} of {self.rows:,} {what}, because {why}. "
                f"The first is {self.first_missing}."
            )
