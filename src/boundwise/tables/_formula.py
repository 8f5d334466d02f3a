"""A regression formula and its design matrix, with no text ever run as code.

formulaic parses the formula and encodes the terms, but it would evaluate a factor such as
``log(x)`` as Python. So each factor is computed here from its syntax tree, and formulaic sees only
columns to look up.
"""

import ast
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import formulaic
import numpy as np
import pandas as pd
import polars as pl
from formulaic.parser.types import Factor, Term

from boundwise.tables._labels import warn_of_doubtful
from boundwise.tables._names import shorten
from boundwise.tables._pooling import group_numbers
from boundwise.tables._rows import Floats

MOST_TERMS = 100_000
MOST_COEFFICIENTS = 500
_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "exp", "sqrt", "abs")},
    "I": np.positive,
    "center": lambda x: x - x.mean(),
    "scale": lambda x: (x - x.mean()) / x.std(ddof=1),
}
_OPERATORS: dict[type[ast.AST], np.ufunc] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.USub: np.negative, ast.UAdd: np.positive},
}
_Columns = Mapping[str, pl.Series]


@dataclass(frozen=True)
class Formula:
    """A checked formula, as terms that are products of factors."""

    response: "_Factor"
    terms: tuple[tuple["_Factor", ...], ...]
    """The intercept is the empty product."""

    @classmethod
    def parse(cls, text: str) -> "Formula":
        """Read ``response ~ terms``."""
        _refuse_explosion(text)
        try:
            parsed = formulaic.Formula(text)
        except Exception as error:  # its parser lets those of Python's own parser through
            reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
            reason = "name each term in place of the dot." if "`.` operator" in reason else reason
            raise ValueError(f"Cannot read the formula {shorten(text)}: {reason}") from None
        sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
        if not all(isinstance(side, formulaic.SimpleFormula) and side for side in sides):
            raise ValueError(f"The formula {shorten(text)} must have the form 'y ~ a + b'.")
        left, right = ([_factors(term) for term in side] for side in sides)  # type: ignore[union-attr]
        if [len(term) for term in left] != [1] or left[0][0].categorical:
            raise ValueError(f"The formula {shorten(text)} must have one numeric response.")
        return cls(left[0][0], tuple(right))

    @property
    def factors(self) -> list["_Factor"]:
        """Each factor once, the response first."""
        every = (self.response, *(factor for term in self.terms for factor in term))
        return list({factor.text: factor for factor in every}.values())

    def design(self, columns: _Columns, place: Callable[[int], str]) -> "Design":
        """The design matrix of some complete rows."""
        data = {factor.text: factor.values(columns, place) for factor in self.factors}
        labels = pl.DataFrame({text: v for text, v in data.items() if isinstance(v, pl.Series)})
        numbers = {text: values for text, values in data.items() if text not in labels}
        terms = [[factor.text for factor in term] for term in self.terms]
        if labels.width:
            cell, first = group_numbers(labels, labels.columns)
            names, owners, pattern = _encode(terms, labels[first])
        else:
            cell, pattern, owners = None, None, terms
            names = [":".join(term) or "Intercept" for term in terms]
            _refuse_width(len(names))
        products = [[numbers[text] for text in term if text in numbers] for term in owners]
        return Design(names, data[self.response.text], products, pattern, cell)


class Design(NamedTuple):
    """A design matrix that is never held whole."""

    names: list[str]
    response: Floats
    products: list[list[Floats]]
    """The numeric factors of each column."""
    pattern: Floats | None
    """What they are multiplied by, in each combination of categories."""
    cell: Any
    """The combination of each row."""

    def block(self, rows: slice) -> Floats:
        """Some rows, in Fortran order, with the response as the last column."""
        response = self.response[rows]
        block = np.ones((len(self.names) + 1, len(response)))
        if self.pattern is not None:
            block[:-1] = self.pattern[self.cell[rows]].T
        for column, factors in zip(block, self.products, strict=False):
            for factor in factors:
                column *= factor[rows]
        block[-1] = response
        return block.T


def _encode(terms: list[list[str]], cells: pl.DataFrame) -> tuple[list[str], Any, Floats]:
    """Each column's name, its term, and its value in each cell if every number is 1."""
    data = {text: np.ones(len(cells)) for term in terms for text in term}
    data |= {labels.name: _categories(labels) for labels in cells}
    levels = {text: len(getattr(data[text], "categories", "x")) for text in data}
    _refuse_width(sum(math.prod(levels[text] for text in term) for term in terms))
    one = Factor("1", eval_method="literal")
    lookups = [Term([Factor(f, eval_method="lookup") for f in term] or [one]) for term in terms]
    matrix = formulaic.SimpleFormula(lookups).get_model_matrix(
        pd.DataFrame(data), output="numpy", context={}
    )
    parts = matrix.model_spec.structure
    owners = [
        [factor.expr for factor in part.term.factors if factor is not one]
        for part in parts
        for _ in part.columns
    ]
    return list(matrix.model_spec.column_names), owners, np.asarray(matrix, np.float64)


def _refuse_width(width: int) -> None:
    if width > MOST_COEFFICIENTS:
        raise ValueError(
            f"The formula's terms have {width:,} columns, and the limit is "
            f"{MOST_COEFFICIENTS}. Is a column of labels or measurements taken for categories?"
        )


@dataclass(frozen=True)
class _Factor:
    text: str
    tree: ast.expr
    """Its names are those of the columns."""
    categorical: bool = False

    @property
    def column(self) -> str | None:
        """The column, if the factor is nothing more."""
        return self.tree.id if isinstance(self.tree, ast.Name) else None

    @property
    def reads(self) -> list[str]:
        return _columns_in(self.tree, self.text)

    def values(self, columns: _Columns, place: Callable[[int], str]) -> Any:
        if self.column and (self.categorical or columns[self.column].dtype != pl.Float64):
            return columns[self.column]
        with np.errstate(all="ignore"):
            values = _evaluate(self.tree, columns)
        if not self.column and not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            raise ValueError(f"{place(row)}: {self.text} is {values[row]}, not a finite number.")
        return values


def _factors(term: Term) -> tuple[_Factor, ...]:
    if [(f.expr, f.eval_method.value) for f in term.factors] == [("1", "literal")]:
        return ()
    return tuple(map(_factor, term.factors))


def _factor(factor: Factor) -> _Factor:
    text = factor.expr
    if factor.eval_method is Factor.EvalMethod.LOOKUP and text != "1":
        return _Factor(text, ast.Name(text))
    names = {f"_{i}_": name for i, name in enumerate(re.findall("`([^`]*)`", text))}
    stand_ins = iter(names)
    tree = ast.parse(re.sub("`[^`]*`", lambda _: next(stand_ins), text), mode="eval").body
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    match tree:
        case ast.Call(ast.Name("C"), [ast.Name() as column], []):
            return _Factor(text, column, categorical=True)
    if not _columns_in(tree, text):
        raise ValueError(f"{shorten(text)} in the formula uses no column.")
    return _Factor(text, tree)


def _columns_in(node: ast.expr, text: str) -> list[str]:
    """The columns of an expression that is only arithmetic. Any other is refused."""
    match node:
        case ast.Name(name):
            return [name]
        case ast.Constant(int() | float() as number) if abs(number) < 1e300:
            return []
        case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
            return _columns_in(operand, text)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _columns_in(left, text) + _columns_in(right, text)
        case ast.Call(ast.Name(function), [argument], []) if function in _FUNCTIONS:
            return _columns_in(argument, text)
    raise ValueError(
        f"{shorten(text)} is not allowed in a formula, which is never run as code. Use columns, "
        f"numbers, + - * / **, C(column) and the functions {', '.join(_FUNCTIONS)}."
    )


def _evaluate(node: Any, columns: _Columns) -> Any:
    match node:
        case ast.Name(name):
            return columns[name].to_numpy()
        case ast.UnaryOp(operator, operand):
            return _OPERATORS[type(operator)](_evaluate(operand, columns))
        case ast.BinOp(left, operator, right):
            return _OPERATORS[type(operator)](_evaluate(left, columns), _evaluate(right, columns))
        case ast.Call(ast.Name(function), [argument]):
            return _FUNCTIONS[function](_evaluate(argument, columns))
    return np.float64(node.value)


def _categories(column: pl.Series) -> Any:
    """Levels in sorted order, of which the first is the reference."""
    if column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        column = column.cast(pl.Int64)
    warn_of_doubtful(column)
    levels = column.unique().sort()
    if (
        column.dtype == pl.String
        and not (keys := levels.cast(pl.Float64, strict=False)).has_nulls()
    ):
        levels = levels[keys.arg_sort()]
    return pd.Categorical(column.to_list(), levels.to_list())


def _refuse_explosion(text: str) -> None:
    """The parser multiplies out ``*`` and ``**`` before anything could count the terms."""
    bare = re.sub(r"`[^`]*`|\{[^{}]*\}|\w+\([^()]*\)", "x", text)
    powers = [int(power[:3]) for power in re.findall(r"(?:\*\*|\^)[\s(+-]*(\d+)", bare)]
    sums = re.findall(r"[*:]\s*\(", bare) + re.findall(r"\)\s*[*:](?!\*)", bare)
    crossings = len(re.findall(r"(?<!\*)\*(?!\*)", bare))
    size = math.log(bare.count("+") + 2) * min(math.prod(powers), MOST_TERMS)
    if len(text) > 10_000 or size + (crossings + len(sums)) * math.log(2) > math.log(MOST_TERMS):
        raise ValueError(f"The formula {shorten(text)} is too long, or has too many interactions.")
