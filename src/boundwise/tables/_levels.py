"""Put the groups of an ordered analysis in their order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from boundwise.constraints.box import Box
from boundwise.constraints.elementwise import Between
from boundwise.constraints.intersection import Intersection
from boundwise.constraints.linear import Polyhedron
from boundwise.constraints.parameters import checked_names, is_integer, name_of
from boundwise.tables._groups import group_numbers
from boundwise.tables._names import fold, quoted
from boundwise.tables._rows import Rows


def natural_order(rows: Rows, group: str) -> pl.Series:
    """What to sort the labels by: null for words, since the alphabet is no order of doses."""
    column = rows.labels(group)
    if column.dtype in (pl.String, pl.Categorical):
        return rows.parse(group).numbers.fill_nan(None)
    return column


def rank_levels(
    labels: pl.Series, natural: pl.Series, order: Sequence[Any] | None, within: Any
) -> tuple[NDArray[np.int64], list[str]]:
    """Each label's place among the levels, and the names of those."""
    if order is None and not natural.has_nulls():
        ranks = natural.rank("dense").to_numpy().astype(np.int64) - 1
        return ranks, [name_of(label) for label in labels[np.unique(ranks, return_index=True)[1]]]
    distinct = labels.unique(maintain_order=True)
    present = [name_of(label) for label in distinct]
    if order is None and Intersection(within)._is_positional():
        raise ValueError(
            f"The groups in {labels.name!r} are not all numbers, so give their order with "
            f"--order (in Python, order=). They are {quoted(present)}."
        )
    names = present if order is None else list(checked_names(order, "order"))
    places = {fold(name): i for i, name in enumerate(names)}
    places = (places if len(places) == len(names) else {}) | {n: i for i, n in enumerate(names)}
    found = [places.get(name, places.get(fold(name))) for name in present]
    if unlisted := [name for name, place in zip(present, found, strict=True) if place is None]:
        raise ValueError(f"The order leaves out {quoted(unlisted)}. It has {quoted(names)}.")
    number, _ = group_numbers(labels.to_frame(), [labels.name])
    return np.array(found, np.int64)[number], names


def counts_positions(within: Any) -> bool:
    """Whether the constraint would mean something else for a series that lacks a level."""
    return any(
        isinstance(member, Polyhedron)
        or (isinstance(member, Box | Between) and np.broadcast(member.lower, member.upper).size > 1)
        or any(is_integer(getattr(member, name, None)) for name in ("root", "peak"))
        for member in Intersection(within).members
    )
