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
from boundwise.tables._labels import warn_of_doubtful
from boundwise.tables._names import fold, quoted
from boundwise.tables._numbers import Marks, parse
from boundwise.tables._pooling import group_numbers

_YEAR_FIRST = r"^\d{4}[-/]\d\d([-/]\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?)?$"


def natural_order(labels: pl.Series, marks: Marks | None) -> pl.Series:
    """What to sort the labels by: null for words, since the alphabet is no order of doses."""
    if labels.dtype in (pl.String, pl.Categorical):
        return parse(labels.cast(pl.String), marks).numbers.fill_nan(None)
    return labels


def rank_levels(
    labels: pl.Series, natural: pl.Series, order: Sequence[Any] | None, within: Any
) -> tuple[NDArray[np.int64], list[str]]:
    """Each label's place among the levels, and the names of those."""
    if natural.has_nulls() and (text := labels.cast(pl.String)).str.contains(_YEAR_FIRST).all():
        natural = text.str.replace_many(["/", "T"], ["-", " "])  # such dates sort as text
    if order is None and not natural.has_nulls():
        number, first = group_numbers(natural.to_frame(), [natural.name])
        rising = natural[first].arg_sort().to_numpy()
        return np.argsort(rising)[number], [name_of(label) for label in labels[first[rising]]]
    number, first = group_numbers(labels.to_frame(), [labels.name])
    present = [name_of(label) for label in labels[first]]
    if order is None and Intersection(within)._is_positional():
        raise ValueError(
            f"The groups in {labels.name!r} are not all numbers or dates such as 2024-01-31, so "
            f"give their order with --order (in Python, order=). They are {quoted(present)}."
        )
    if order is None:
        warn_of_doubtful(labels[first])
    names = present if order is None else list(checked_names(order, "order"))
    places = {fold(name): i for i, name in enumerate(names)}
    places = (places if len(places) == len(names) else {}) | {n: i for i, n in enumerate(names)}
    found = [places.get(name, places.get(fold(name))) for name in present]
    if unlisted := [name for name, place in zip(present, found, strict=True) if place is None]:
        raise ValueError(f"The order leaves out {quoted(unlisted)}. It has {quoted(names)}.")
    return np.array(found, np.int64)[number], names


def counts_positions(within: Any) -> bool:
    """Whether the constraint would mean something else for a series that lacks a level."""
    return any(
        isinstance(member, Polyhedron)
        or (isinstance(member, Box | Between) and np.broadcast(member.lower, member.upper).size > 1)
        or any(is_integer(getattr(member, name, None)) for name in ("root", "peak"))
        for member in Intersection(within).members
    )
