"""Regression, against statsmodels and SciPy's bounded least squares."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

import boundwise as bw
from boundwise.tables._formula import Formula

RNG = np.random.default_rng(3)
FRAME = pd.DataFrame(
    {
        "a": RNG.uniform(1, 5, 40),
        "b": RNG.normal(size=40),
        "site": RNG.choice(["north", "east", "west"], 40),
        "dose": RNG.choice([2, 10, 5], 40),
    }
).assign(y=lambda frame: 9 + frame.a - 0.2 * frame.b + RNG.normal(size=40))
FREE = "Intercept >= -1e6"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ a + b", None),
        ("y ~ a*site", None),
        ("y ~ a:b + a:site + b:C(dose) + site:C(dose)", None),
        ("y ~ (a + b)**2 + C(dose)", None),
        ("log(y) ~ sqrt(a) + I(-b**2 / 2)", "np.log(y) ~ np.sqrt(a) + I(-b**2 / 2)"),
        ("Y ~ center(A) + scale(b)", "y ~ center(a) + standardize(b, ddof=1)"),
    ],
)
@pytest.mark.usefixtures("small_blocks")
def test_a_slack_constraint_gives_ordinary_least_squares(tmp_path, ours, theirs):
    FRAME.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    result = bw.tables.regress(bw.tables.read(tmp_path / "a.csv"), ours, within=FREE).collect()
    ols = smf.ols(theirs or ours, FRAME).fit()
    expected = pd.concat([ols.params, ols.bse, ols.params, ols.conf_int()], axis=1)
    expected = expected if theirs else expected.loc[result["term"].to_list()]
    assert_allclose(result.drop("term"), expected, rtol=1e-8)


@pytest.mark.parametrize("wrap", [pd.DataFrame.copy, lambda frame: dd.from_pandas(frame, 3)])
def test_a_binding_constraint_gives_bounded_least_squares(wrap):
    result = bw.tables.regress(wrap(FRAME), "y ~ a + b", within="b >= 0; a <= 0.9")
    result = getattr(result, "compute", lambda: result)()
    design = np.column_stack([np.ones(40), FRAME.a, FRAME.b])
    bounds = [-np.inf, -np.inf, 0], [np.inf, 0.9, np.inf]
    expected = lsq_linear(design, FRAME.y, bounds, method="bvls")
    assert expected.active_mask.any()
    assert_allclose(result.estimate, expected.x, atol=1e-9)


def test_many_blocks_of_rows_give_one_least_squares_fit():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30_001, 2)), columns=["y", "a"])
    frame["site"] = np.where(frame.index < 29_000, "east", "west")  # absent from most blocks
    result = bw.tables.regress(frame, "y ~ a*site", within=FREE).set_index("term")
    ols = smf.ols("y ~ a*site", frame).fit()
    assert_allclose(result.loc[ols.params.index, ["least_squares", "se"]].T, [ols.params, ols.bse])


def test_incomplete_rows_are_left_out_and_counted():
    gappy = FRAME.assign(a=FRAME.a.mask(FRAME.index == 7))
    with pytest.warns(bw.tables.TableWarning, match="1 of 40 rows.*index 7"):
        result = bw.tables.regress(gappy, "y ~ a", within=FREE)
    assert_allclose(result.least_squares, np.polyfit(FRAME.a.drop(7), FRAME.y.drop(7), 1)[::-1])


ATTEMPTS = [
    "open('{path}', 'w')",
    "{{open('{path}', 'w')}}",
    "I(__import__('pathlib').Path('{path}').touch())",
    "log(a.tofile('{path}'))",
    "C(a, open('{path}', 'w'))",
    "I([open('{path}', 'w') for _ in a])",
    "log(a, out=open('{path}', 'w'))",
]


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_neither_a_formula_nor_a_column_name_is_run(tmp_path, attempt):
    code = attempt.format(path=(tmp_path / "ran").as_posix())
    with pytest.raises(ValueError, match="formula"):
        bw.tables.regress(FRAME, f"y ~ {code}", within=FREE)
    named = FRAME.rename(columns={"a": code})
    result = bw.tables.regress(named, f"y ~ `{code}`", within=FREE)
    assert_allclose(result.least_squares, np.polyfit(FRAME.a, FRAME.y, 1)[::-1])
    assert not (tmp_path / "ran").exists()


def test_a_quoted_name_works_inside_a_function():
    named = FRAME.rename(columns={"a": "dose (mg)"})
    result = bw.tables.regress(named, "y ~ log(`dose (mg)`)", within=FREE)
    assert_allclose(result.least_squares, np.polyfit(np.log(FRAME.a), FRAME.y, 1)[::-1])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + b", "must have the form"),
        ("y + a ~ b", "one numeric response"),
        ("y ~ a +", "Cannot read the formula"),
        ("y ~ .", "name each term"),
        ("y ~ doze", "Did you mean 'dose'"),
        ("y ~ a + I(2*a)", r"I\(2 \* a\) adds nothing"),
        ("y ~ log(b)", r"index \d+: log\(b\) is nan"),
        ("y ~ I(a + 9**9**9)", "not a finite number"),
        ("y ~ I(y + 1)", "fits exactly"),
        ("site ~ a", "column 'site'.*not a number"),
        ("y ~ lod", r"index 0, column 'lod': '<1' is a censored"),
        ("y ~ C(a)", "40 coefficients need more than 40"),
        ("y ~ C(a):C(b)", "limit is 500"),
        ("y ~ (a + b + dose)**99", "too many interactions"),
        ("y ~ " + "*".join("abcdefghijklmnopqrstuvwxyz"), "too many interactions"),
    ],
)
def test_a_formula_that_cannot_be_fitted_says_why(formula, message):
    with pytest.raises(ValueError, match=message):
        bw.tables.regress(FRAME.assign(lod=["<1"] + ["2"] * 39), formula, within=FREE)


WORDS = [*"ab102++-*:/(){}`'.|~,[]", "**", "log(", "C(", "I(", "%in%"]


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@settings(max_examples=300, derandomize=True, deadline=1000, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=9))
def test_any_text_is_a_formula_of_columns_or_a_value_error(words):
    try:
        formula = Formula.parse("y ~ " + " ".join(words))
    except ValueError:
        return
    assert all(factor.reads for factor in formula.factors)
