"""Match the column names that a user asks for with those that a table has."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_MOST_LISTED = 20


def fold(name: str) -> str:
    """The name without the differences that people overlook: case, spaces and underscores."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def quoted(names: Sequence[object]) -> str:
    """A list for a message, cut short if it is long."""
    shown = ", ".join(shorten(name) for name in names[:_MOST_LISTED])
    return shown + (", ..." if len(names) > _MOST_LISTED else "")


def shorten(value: object) -> str:
    """A value for a message. `repr` keeps control characters away from the terminal."""
    if not isinstance(value, str):
        return str(value)
    return repr(value[:60] + "..." if len(value) > 60 else value)


def find_columns(wanted: Iterable[str], header: Sequence[str], table: str) -> dict[str, str]:
    """The header's own spelling of each wanted name. `table` names the table in messages."""
    for name, count in Counter(header).items():
        if count > 1:
            places = [str(i + 1) for i, other in enumerate(header) if other == name]
            raise ValueError(
                f"{table}: the header has {shorten(name)} more than once "
                f"(columns {' and '.join(places)}). Give each column its own name."
            )
    return {name: _find(name, header, table) for name in wanted}


def _find(name: str, header: Sequence[str], table: str) -> str:
    if name in header:
        return name
    alike = [column for column in header if fold(column) == fold(name)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise ValueError(f"{table}: {name!r} could be any of {quoted(alike)}. Spell it exactly.")
    folded = {fold(column): column for column in header}
    nearest = difflib.get_close_matches(fold(name), folded, n=1, cutoff=0.4)
    hint = f" Did you mean {shorten(folded[nearest[0]])}?" if nearest else ""
    raise ValueError(f"{table}: no column is named {name!r}.{hint} Its columns: {quoted(header)}.")


def refuse_clash(kept: Iterable[str], added: Iterable[str], table: str) -> None:
    """Refuse results that would overwrite a column of the input."""
    if clashes := sorted(set(kept) & set(added)):
        raise ValueError(
            f"{table}: the results would overwrite the column {quoted(clashes)}. "
            "Give them a prefix, such as --prefix bw_ (in Python, prefix='bw_')."
        )
