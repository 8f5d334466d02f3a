"""The errors and warnings that boundwise raises."""

import sys
import warnings
from traceback import walk_stack
from typing import Any

Row = int | tuple[int, ...] | None


class InvalidRowError(ValueError):
    """An argument breaks a rule. `row` indexes the first bad value, or is None for a scalar."""

    def __init__(self, rule: str, value: Any, row: Row = None, advice: str = "") -> None:
        super().__init__(rule, value, row, advice)
        self.rule, self.value, self.row, self.advice = rule, value, row, advice

    def describe(self, where: str | None) -> str:
        """The message, with the caller's own name for the place, such as a line of a file."""
        found = f"{where} has" if where else "got"
        return f"{self.rule}, but {found} {self.value}. {self.advice}".rstrip()

    def at(self, row: Row) -> "InvalidRowError":
        """The same error, where its row is known by another index."""
        return InvalidRowError(self.rule, self.value, row, self.advice)

    def __str__(self) -> str:
        return self.describe(None if self.row is None else f"row {self.row}")


class UnsupportedError(ValueError, NotImplementedError):
    """A combination of model, loss, rule or interval that boundwise does not offer."""


class ConflictWarning(UserWarning):
    """The data contradict the constraint, so the results look more precise than they are."""


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Blame the line that called into the package, whatever decorators lie between."""
    names = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe())]
    outermost = max(depth for depth, name in enumerate(names) if name.startswith("boundwise."))
    warnings.warn(message, category, stacklevel=outermost + 2)
