"""Constraint text: what it means, and that nothing else happens."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import boundwise as bw
from boundwise.constraints.parameters import Parameters
from boundwise.constraints.text import read_constraints

NAMES = ("a", "b", "ab", "C(g)[T.x y]", "a:b", "I(a ** 2)", "80", "größe", "10mg")
PARAMETERS = Parameters(len(NAMES), NAMES)


def meaning(text):
    return [
        ({NAMES[i]: weight for i, weight in row.weights.items()}, row.lower, row.upper)
        for row in read_constraints(text, PARAMETERS)
    ]


def at_least(bound, weights):
    return weights, bound, math.inf


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a<=b<ab", [at_least(0, {"b": 1, "a": -1}), at_least(0, {"ab": 1, "b": -1})]),
        ("a + 2*b >= 1e1;\n", [at_least(10, {"a": 1, "b": 2})]),
        ("-(a - 1)/2 ≥ b*3 − .5", [at_least(-1, {"a": -0.5, "b": -3})]),
        ("a = 2, b > 0", [({"a": -1}, -2, -2), at_least(0, {"b": 1})]),
        ("abs(a - 3) <= 1", [at_least(-4, {"a": -1}), at_least(2, {"a": 1})]),
        ("b >= |a|", [at_least(0, {"b": 1, "a": -1}), at_least(0, {"b": 1, "a": 1})]),
        ("C(g)[T.x y]>a:b", [at_least(0, {"C(g)[T.x y]": 1, "a:b": -1})]),
        ("2*I(a ** 2) >= größe", [at_least(0, {"I(a ** 2)": 2, "größe": -1})]),
        ("`80` + 10mg >= 80", [at_least(80, {"80": 1, "10mg": 1})]),
    ],
)
def test_text_means_what_it_says(text, expected):
    assert meaning(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a name or a number"),
        ("a + b", "comparison"),
        ("a <= abc", "'abc' is unknown. Did you mean 'ab'"),
        ("2 a >= 0", "character 3"),
        ("a*b >= 0", "not linear"),
        ("1/a >= 0", "not linear"),
        ("a/(1 - 1) >= 0", "divides by zero"),
        ("a >= 1e999", "too large"),
        ("a != b", "'!'"),
        ("80 >= 0", "backticks"),
        ("abs(a) >= 1", "only be bounded from above"),
        ("(a >= 0", r"expected \)"),
        ("print(a) >= 0", "'print' is unknown"),
        ("a.__class__ >= 0", "is unknown"),
        pytest.param("(" * 5000 + "a", "too deeply", id="deep"),
        pytest.param("a" * 1_000_001, "characters", id="long"),
    ],
)
def test_bad_text_is_refused_with_the_reason(text, message):
    with pytest.raises(ValueError, match=message):
        meaning(text)


PIECES = [*NAMES, *"+-*/()|;`<>= \n.e0", "<=", ">=", "abs(", "2", "1e308", "1e-320", "a<=b", ">=1"]


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join))
def test_any_text_gives_a_set_or_a_short_error(text):
    try:
        model = bw.Estimates(within=text, se=1, names=NAMES)
    except ValueError as error:
        problem = str(error)
    else:
        problem = "" if np.isfinite(model.fit(np.zeros(len(NAMES))).estimate()).all() else None
    assert problem is not None
    assert len(problem) < 400


SUMS = st.recursive(
    st.sampled_from([("a", 2.0), ("b", -3.0), ("ab", 0.7), ("1.5", 1.5)]),
    lambda inner: (
        st.tuples(inner, inner).map(lambda p: (f"{p[0][0]} + {p[1][0]}", p[0][1] + p[1][1]))
        | st.tuples(inner, inner).map(lambda p: (f"{p[0][0]}-({p[1][0]})", p[0][1] - p[1][1]))
        | inner.map(lambda p: (f"-3*({p[0]})/4", -0.75 * p[1]))
    ),
    max_leaves=8,
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(SUMS)
def test_arithmetic_has_the_usual_precedence(example):
    text, value = example
    ((weights, bound, _),) = meaning(f"{text} >= größe")
    values = {"a": 2.0, "b": -3.0, "ab": 0.7, "größe": 0.0}
    assert_allclose(sum(values[name] * w for name, w in weights.items()) - bound, value, atol=1e-12)
