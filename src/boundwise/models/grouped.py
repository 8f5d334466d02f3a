"""Reduce raw values in groups to means, spreads and degrees of freedom."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._errors import InvalidRowError
from boundwise._numerics.engine.compiler import compiled
from boundwise._numerics.engine.threads import in_slices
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
    found = np.zeros((4, *data.shape[:-1], len(names) + 1))
    lines = data.reshape(-1, len(codes)), found.reshape(4, -1, len(names) + 1)
    in_slices(lambda a, b: _add_up(*lines, codes, a, b), len(lines[0]), 1 + 4096 // len(codes))
    count, mean, squares, unit = found[..., :-1]
    count[~count.any(axis=-1)] = math.nan
    _refuse(count == 0, names, "Each group needs a value", "with none")
    df = count - 1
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
    return Groups(names, count, mean, unit * sd, df)


@compiled
def _add_up(data: Any, found: Any, codes: Any, start: int, stop: int) -> None:
    """Each group's count, mean, and sum of squares in a unit that all share. The last is no group.

    Measured from one of them and rescaled, equal values cancel exactly and none overflows.
    """
    size = found.shape[2]
    for row in range(start, stop):
        origin, centre = np.zeros(size), np.zeros(size)
        values, count, squares, unit = data[row], found[0, row], found[2, row], 1e-300
        for i in range(len(values)):
            group = codes[i]
            if not math.isnan(values[i]) and group < size - 1:
                if not count[group]:
                    origin[group] = values[i]
                count[group] += 1.0
                centre[group] += values[i] - origin[group]
                unit = max(unit, abs(values[i] - origin[group]))
        for group in range(size):
            centre[group] /= count[group]
            found[1, row, group], found[3, row, group] = origin[group] + centre[group], unit
        for i in range(len(values)):
            step = ((values[i] - origin[codes[i]]) - centre[codes[i]]) * (1 / unit)
            if not math.isnan(step):
                squares[codes[i]] += step * step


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
    return names, np.array(places, np.int32).take(codes)


def _factorised(groups: Any) -> tuple[list[Any], Any]:
    """The distinct labels, and each value's position among them."""
    is_numeric = str(getattr(groups, "dtype", "")) in ("int64", "float64")
    if is_numeric and len(groups) > 50_000 and not np.ma.is_masked(groups):
        import pyarrow as pa

        encoded = pa.array(np.asarray(groups)).dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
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
