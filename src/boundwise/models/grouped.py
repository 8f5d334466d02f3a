"""Reduce raw values in groups to means, spreads and degrees of freedom."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._errors import InvalidRowError
from boundwise.constraints.parameters import checked_names, listed, name_of


class Groups(NamedTuple):
    """Each array has the groups on its last axis, but for a pooled `df`."""

    names: tuple[str, ...]
    sizes: Any
    mean: Any
    sd: Any
    df: Any


@np.errstate(invalid="ignore", divide="ignore")
def group_statistics(
    values: ArrayLike,
    groups: Iterable[Any],
    order: Iterable[Any] | None,
    needs_order: bool,
    equal_var: bool,
) -> Groups:
    """Missing values, and values with a missing group, are left out. A row with none is NaN."""
    data = np.atleast_1d(checks.finite("values", values))
    names, codes = _encode(groups, order, needs_order)
    if len(codes) != data.shape[-1]:
        raise ValueError(f"There are {data.shape[-1]} values, but {len(codes)} group labels.")
    sizes = np.bincount(codes, minlength=len(names) + 1)[:-1]
    data, starts = (
        data.take(np.argsort(codes, kind="stable")[: sizes.sum()], -1),
        sizes.cumsum() - sizes,
    )
    present = ~np.isnan(data)

    def total(terms: Any) -> Any:
        return np.add.reduceat(terms, starts, axis=-1, dtype=float)

    count = total(present)
    count[~count.any(axis=-1)] = math.nan
    _refuse(count == 0, names, "Each group needs a value", "with none")
    # Measured from one of them and rescaled, equal values cancel exactly and none overflows.
    origin = np.fmax.reduceat(data, starts, axis=-1)
    data -= np.repeat(origin, sizes, axis=-1)
    unit = -np.fmin.reduce(data, axis=-1, keepdims=True)
    data /= np.where(unit > 0, unit, 1.0)
    data[~present] = 0.0
    centre = total(data) / count
    data -= np.repeat(centre, sizes, axis=-1)
    data *= present
    squares, df = total(np.square(data, out=data)), count - 1
    if equal_var:
        squares, df = squares.sum(axis=-1), df.sum(axis=-1)
        rule = "A pooled variance needs a group with two different values"
        checks.refuse((squares == 0) & (df >= 0), rule, squares, advice="Give Estimates an se.")
        sd = np.sqrt(squares / df)[..., None] * np.ones(len(names))
    else:
        rule = "Each group needs two different values for a variance of its own"
        advice = "To pool the variances instead, use equal_var=True."
        _refuse(count == 1, names, rule, "with a single value", advice)
        _refuse((squares == 0) & (df > 0), names, rule, "with all its values equal", advice)
        sd = np.sqrt(squares / df)
    return Groups(names, count, origin + unit * centre, unit * sd, df)


def _refuse(bad: Any, names: tuple[str, ...], rule: str, fault: str, advice: str = "") -> None:
    if bad.any():
        row, group = divmod(int(np.argmax(bad)), len(names))
        found = f"the group {names[group]!r} {fault}"
        raise InvalidRowError(rule, found, checks.row_at(row, bad.shape[:-1]), advice)


def _encode(groups: Any, order: Any, needs_order: bool) -> tuple[tuple[str, ...], Any]:
    """The groups' names in order, and each value's position among them, or else their count."""
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise TypeError(f"groups must hold a label for each value, but got {groups!r}.")
    if len(shape := getattr(groups, "shape", [0])) != 1:
        raise ValueError(f"groups must have one dimension, but has shape {shape}.")
    distinct, codes = _factorised(groups)
    name_by_label = {label: name_of(label) for label in distinct if not _is_missing(label)}
    found = tuple(dict.fromkeys(name_by_label.values()))
    if not found:
        raise ValueError("There are no groups: every label is missing.")
    dtype: Any = getattr(groups, "dtype", None)
    if order is None and getattr(dtype, "ordered", type(dtype).__name__ == "Enum"):
        order = [name for name in map(name_of, dtype.categories) if name in found]
    names = _sorted(found, needs_order) if order is None else checked_names(order, "order")
    if unlisted := sorted(set(found) - set(names)):
        raise ValueError(f"order must list every group, but leaves out {listed(unlisted)}.")
    if empty := sorted(set(names) - set(found)):
        raise ValueError(f"order lists {listed(empty)}, but the groups are {listed(found)}.")
    position = {name: index for index, name in enumerate(names)}
    places = [position.get(name_by_label.get(label, ""), len(names)) for label in distinct]
    # Small integers are sorted in linear time.
    return names, np.array(places, np.min_scalar_type(len(names)))[codes]


def _factorised(groups: Any) -> tuple[list[Any], Any]:
    """The distinct labels, and each value's position among them."""
    dtype = getattr(groups, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiu" and not np.ma.is_masked(groups):
        numbers = np.unique(np.asarray(groups))
        return numbers.tolist(), numbers.searchsorted(groups)
    if isinstance(groups, np.ndarray) and groups.dtype.kind in "mM":
        labels = list(groups)
    else:  # Python's own scalars are quicker to hash
        labels = getattr(groups, "to_pylist", getattr(groups, "tolist", lambda: list(groups)))()
    positions = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    return list(positions), np.fromiter(map(positions.__getitem__, labels), np.intp, len(labels))


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or label != label or label == ""


def _sorted(names: tuple[str, ...], needs_order: bool) -> tuple[str, ...]:
    try:
        keys = [float(name) for name in names]
    except ValueError:
        keys = []
    if len(set(keys)) == len(names) and not any(map(math.isnan, keys)):
        return tuple(name for _, name in sorted(zip(keys, names, strict=True)))
    if needs_order and len(names) > 1:
        raise ValueError(
            f"The groups {listed(names)} are not numbers, so their order is unknown. "
            "List them from first to last with order=[...]."
        )
    return names
