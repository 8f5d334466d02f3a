"""A fit's results side by side, as text or HTML."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import Immutable

_ROWS_AT_EACH_END = 10


class Summary(Immutable):
    """A table with a row for each row of the fit. `summary["raw"]` gives one of its `columns`."""

    title: str
    columns: Mapping[str, Values]
    labels: Sequence[Any] | None
    notes: tuple[str, ...]

    def __init__(
        self,
        title: str,
        columns: Mapping[str, Values],
        labels: Sequence[Any] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self._set(title=title, columns=dict(columns), labels=labels, notes=tuple(notes))

    def __getitem__(self, column: str) -> Values:
        return self.columns[column]

    def _cells(self) -> list[list[str]]:
        columns = np.broadcast_arrays(*self.columns.values())
        shape, size = columns[0].shape, columns[0].size

        def row(index: int) -> list[str]:
            if self.labels is not None and len(self.labels) == size:
                label = str(self.labels[index])
            else:
                label = ", ".join(map(str, np.unravel_index(index, shape)))
            return [label, *(_format(column.flat[index]) for column in columns)]

        header = ["", *self.columns]
        if size <= 2 * _ROWS_AT_EACH_END + 1:
            return [header, *map(row, range(size))]
        head, tail = range(_ROWS_AT_EACH_END), range(size - _ROWS_AT_EACH_END, size)
        return [header, *map(row, head), ["..."] * len(header), *map(row, tail)]

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in cells]
        return "\n".join([self.title, *lines, *self.notes])

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        header, *rows = self._cells()
        body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows)
        table = f"{tagged('caption', [self.title])}<tr>{tagged('th', header)}</tr>{body}"
        return f"<table>{table}</table>{tagged('p', self.notes)}"


def _format(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)
