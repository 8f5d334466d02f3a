"""Options that take a column's name or a number."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Any

from cyclopts import Parameter, Token


class _Number(float):
    typed: str


def _read(text: str) -> float | str:
    if re.fullmatch(r"[-+−]?\d+,\d+", text):
        raise ValueError("Write a number with a decimal point and no comma.")
    try:
        number = _Number(text.replace("−", "-"))
    except ValueError:
        return re.sub(r"^`(.*)`$", r"\1", text)
    number.typed = text
    return text if math.isnan(number) else number


def _convert(_: Any, tokens: Sequence[Token]) -> Any:
    values = tuple(_read(token.value) for token in tokens)
    return values if len(values) > 1 else values[0]


def typed_numbers(*option_groups: object) -> set[str]:
    """The spelling of each such option that was taken for a number."""
    values = [value for group in option_groups for value in vars(group).values()]
    values += [item for value in values if isinstance(value, tuple) for item in value]
    return {value.typed for value in values if isinstance(value, _Number)}


Source = Annotated[float | str | None, Parameter(metavar="COLUMN|NUMBER", converter=_convert)]
Ends = Annotated[
    tuple[float | str, float | str] | None,
    Parameter(metavar="LOWER UPPER", json_list=False, converter=_convert),
]
Column = Annotated[str, Parameter(metavar="COLUMN")]
Columns = Annotated[list[str] | None, Parameter(metavar="COLUMN", json_list=False)]
