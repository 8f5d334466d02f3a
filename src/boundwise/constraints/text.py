"""Read linear constraints and contrasts from text, which is never run as code.

constraints := chain (separator chain)*
chain       := side (comparison side)+
side        := "abs(" sum ")" | "|" sum "|" | sum
sum         := product (("+" | "-") product)*
product     := factor (("*" | "/") factor)*
factor      := ("+" | "-")* (number | name | "`" name "`" | "(" sum ")")
"""

import math
import re
from typing import NamedTuple, NoReturn

from boundwise.constraints.parameters import Parameters, shorten
from boundwise.constraints.region import Row

MOST_CHARACTERS = 1_000_000
_DEEPEST = 30
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_WORD = r"[^\W\d][\w.]*"
_SPELLINGS = {"<": "<=", "≤": "<=", ">": ">=", "≥": ">=", "=": "==", "−": "-"}
_SPELLINGS |= dict.fromkeys(["\n", ",", "&"], ";")
_COMPARISONS = "<=", ">=", "=="
_CONSTANT = -1

Sum = dict[int, float]
"""The weight of each parameter, and under `_CONSTANT` the constant term."""


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def read_constraints(text: str, parameters: Parameters) -> list[Row]:
    """The rows of text such as "low <= mid <= high; b1 + 2*b2 >= 0"."""
    return _Reader(text, parameters).constraints()


def read_contrast(text: str, parameters: Parameters) -> Sum:
    """The weights of text such as "high - low"."""
    return _Reader(text, parameters).contrast()


class _Reader:
    def __init__(self, text: str, parameters: Parameters) -> None:
        if len(text) > MOST_CHARACTERS:
            raise ValueError(f"The text has {len(text):,} characters, over {MOST_CHARACTERS:,}.")
        self.text, self.parameters = text, parameters
        self.tokens = _tokens(text, parameters)[::-1]

    def constraints(self) -> list[Row]:
        rows: list[Row] = []
        while self.tokens[-1].kind != "end" or not rows:
            if not self.take(";"):
                rows += self.chain()
                if self.tokens[-1].kind != "end":
                    self.expect(";", "an operator, or ; before the next constraint")
        return rows

    def contrast(self) -> Sum:
        weights = self.sum(0)
        self.expect("end", "an operator")
        if weights.pop(_CONSTANT, 0.0) or not any(weights.values()):
            self.fail("a contrast is a weighted sum of parameters, with no constant term")
        return weights

    def chain(self) -> list[Row]:
        rows, left = [], self.side()
        while comparison := self.take(*_COMPARISONS):
            right = self.side()
            small, large = (right, left) if comparison == ">=" else (left, right)
            if len(large) > 1 or (len(small) > 1 and comparison == "=="):
                self.fail("an absolute value can only be bounded from above")
            rows += [self.row(each, large[0], comparison == "==") for each in small]
            left = right
        if not rows:
            self.fail("expected an operator, or a comparison such as <=")
        return rows

    def row(self, small: Sum, large: Sum, is_equality: bool) -> Row:
        weights = self.added(dict(large), small, -1.0)
        bound = -weights.pop(_CONSTANT, 0.0)
        if not weights:
            self.fail("it compares two numbers. Write a name that is a number in backticks, as `5`")
        return Row(weights, bound, bound if is_equality else math.inf)

    def side(self) -> list[Sum]:
        """The sums of which this side is the largest: two for an absolute value."""
        if opening := self.take("abs(", "|"):
            inner, closing = self.sum(0), "|" if opening == "|" else ")"
            self.expect(closing, closing)
            return [inner, self.added({}, inner, -1.0)]
        return [self.sum(0)]

    def sum(self, depth: int) -> Sum:
        total = self.product(depth)
        while sign := self.take("+", "-"):
            self.added(total, self.product(depth), 1.0 if sign == "+" else -1.0)
        return total

    def product(self, depth: int) -> Sum:
        terms, scale, operator = None, 1.0, "*"
        while operator:
            factor = self.factor(depth)
            if factor.keys() != {_CONSTANT}:
                if terms is not None or operator == "/":
                    self.fail("it is not linear: multiply and divide parameters only by numbers")
                terms = factor
            elif operator == "*":
                scale *= factor[_CONSTANT]
            else:
                scale /= factor[_CONSTANT] or self.fail("it divides by zero")
            operator = self.take("*", "/")
        return self.added({}, terms or {_CONSTANT: 1.0}, scale)

    def factor(self, depth: int) -> Sum:
        sign = 1.0
        while taken := self.take("+", "-"):
            sign = -sign if taken == "-" else sign
        text = self.tokens[-1].text
        if self.take("number"):
            return self.added({}, {_CONSTANT: float(text)}, sign)
        if self.take("name"):
            return {self.parameters.index(text): sign}
        self.expect("(", "a name or a number")
        if depth == _DEEPEST:
            self.fail("the brackets are nested too deeply")
        inner = self.sum(depth + 1)
        self.expect(")", ")")
        return self.added({}, inner, sign)

    def added(self, total: Sum, terms: Sum, scale: float) -> Sum:
        for index, weight in terms.items():
            total[index] = total.get(index, 0.0) + scale * weight
            if not math.isfinite(total[index]):
                self.fail("a number is too large")
        return total

    def take(self, *kinds: str) -> str:
        """Pass over the next token if it is of one of these kinds, and say which."""
        kind = self.tokens[-1].kind
        if kind in kinds and kind != "end":
            self.tokens.pop()
        return kind if kind in kinds else ""

    def expect(self, kind: str, description: str) -> None:
        if not self.take(kind):
            self.fail(f"expected {description}")

    def fail(self, reason: str) -> NoReturn:
        token = self.tokens[-1]
        place = f"{shorten(token.text)!r} (character {token.start + 1})"
        place = "its end" if token.kind == "end" else place
        raise ValueError(f"Cannot read {shorten(self.text)!r} at {place}: {reason}.")


def _tokens(text: str, parameters: Parameters) -> list[_Token]:
    # Names such as C(dose)[T.high] need no quotes: the longest that fits is taken whole.
    plain = re.compile(rf"{_WORD}|[+-]?{_NUMBER}|\W*")
    unusual = [name for name in parameters.positions if not plain.fullmatch(name) and name in text]
    known = "|".join(map(re.escape, sorted(unusual, key=len, reverse=True))) or "(?!)"
    pattern = (
        rf"`(?P<quoted>[^`]*)`|(?P<known>{known})(?![\w.])|(?P<number>{_NUMBER})"
        rf"|(?P<symbol>abs\(|[<>=]=|\n)|(?P<word>{_WORD})|(?P<other>\S)"
    )
    tokens = []
    for match in re.finditer(pattern, text):
        group = match.lastgroup or ""
        found = match[group]
        kind = "name" if group in ("quoted", "known", "word") else _SPELLINGS.get(found, found)
        tokens.append(_Token("number" if group == "number" else kind, found, match.start()))
    return [*tokens, _Token("end", "", len(text))]
