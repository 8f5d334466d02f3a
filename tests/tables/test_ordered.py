"""Ordered groups, against SciPy's isotonic regression and restriktor's results."""

import datetime
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression

import boundwise as bw

DATA = Path(__file__).parents[2] / "examples" / "data"
NITROFEN = pd.read_csv(DATA / "nitrofen.csv")
DOSES = {"value": "total", "group": "conc"}


def test_nitrofen_matches_restriktor():
    file = bw.tables.read(DATA / "nitrofen.csv")
    options = {"within": bw.Decreasing(), "equal_var": True, "tests": True}
    result = bw.tables.ordered(file, **DOSES, **options).collect()
    assert result.columns[:6] == ["conc", "n", "mean", "estimate", "lower", "upper"]
    assert result["conc"].to_list() == ["0", "80", "160", "235", "310"]
    assert_allclose(result["estimate"], [31.45, 31.45, 28.3, 17.2, 6.0], rtol=1e-12)
    assert_allclose(result["conflict_p"], 0.9874, atol=0.002)


@pytest.mark.parametrize("equal_var", [False, True])
def test_groups_that_span_partitions_give_the_fit_of_the_raw_data(equal_var):
    shuffled = NITROFEN.sample(frac=1, random_state=0)
    options = {"within": bw.Decreasing(), "equal_var": equal_var}
    lazy = bw.tables.ordered(dd.from_pandas(shuffled, 7, sort=False), **DOSES, **options)
    fit = bw.Estimates.fit_groups(NITROFEN.total, NITROFEN.conc, **options)
    result = lazy.compute()
    assert result.dtypes.equals(lazy.dtypes)
    assert_allclose(result[["estimate", "lower", "upper"]].T, [fit.estimate(), *fit.interval()])


@pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(
        st.tuples(st.sampled_from("abcd"), st.sampled_from([2, 5, 10, 100])),
        st.tuples(st.floats(-3, 3), st.floats(0.5, 2)),
        min_size=1,
    )
)
def test_each_series_is_fitted_by_itself_whichever_groups_it_has(cells):
    rows = [(series, str(dose), *cell) for (series, dose), cell in cells.items()]
    frame = pl.DataFrame(rows, schema=["s", "dose", "y", "se"], orient="row")
    options = {"value": "y", "group": "dose", "by": "s", "se": "se", "within": bw.Increasing()}
    result = bw.tables.ordered(frame, **options)
    assert result.height == len(cells)
    for (series,), own in result.group_by("s"):
        doses = sorted(dose for other, dose in cells if other == series)
        y, se = np.array([cells[series, dose] for dose in doses]).T
        assert own["dose"].to_list() == list(map(str, doses))
        assert_allclose(own["estimate"], isotonic_regression(y, weights=se**-2).x, atol=1e-12)


WORDS = ["high", "low", "mid"]
DAYS = [datetime.date(2024, month, 1) for month in (3, 1, 2)]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (WORDS, {"order": ["Low", "mid", "high", "unused"]}),
        (pd.Categorical(WORDS, ["low", "mid", "high"], ordered=True), {}),
        (pd.to_datetime(DAYS), {}),
        ([str(day) for day in DAYS], {}),
        (["10", "0,5", "2"], {}),
        ([1, 3, 2], {"order": ["3", 2.0, 1]}),
    ],
)
def test_the_order_comes_from_the_labels_or_the_user(labels, options):
    frame = pd.DataFrame({"g": labels, "y": [3.0, 1.0, 2.0]})
    result = bw.tables.ordered(frame, value="y", group="g", se=1, within=bw.Increasing(), **options)
    assert result.estimate.tolist() == [1, 2, 3]
    assert result.g.tolist() == frame.g[[1, 2, 0]].tolist()


def test_a_constraint_that_names_the_groups_needs_no_order():
    frame = pl.DataFrame({"g": WORDS, "y": [1.0, 2.0, 5.0]})
    for within in ("low <= high", bw.Tree("low")):
        result = bw.tables.ordered(frame, value="y", group="g", se=1, within=within)
        assert_allclose(result["estimate"], [1.5, 1.5, 5])


def test_spellings_of_a_number_are_one_group_and_an_empty_group_has_no_result():
    frame = pl.DataFrame({"g": ["1", "1.0", "2", "3", "3"], "y": [4, 6, None, 3, 5]})
    with pytest.warns(bw.tables.TableWarning, match="1 of 3 groups.*g = '2'"):
        result = bw.tables.ordered(frame, value="y", group="g", within=bw.Increasing())
    assert result["n"].to_list() == [2, 0, 2]
    assert_allclose(result["estimate"], [4.5, np.nan, 4.5])


@pytest.mark.parametrize("options", [{}, {"order": WORDS}, {"se": 1}, {"equal_var": True}])
def test_no_rows_give_no_groups(options):
    frame = pl.DataFrame(schema={"g": pl.String, "y": pl.Float64})
    result = bw.tables.ordered(frame, value="y", group="g", within=bw.Increasing(), **options)
    assert result.shape == (0, 6)


def test_one_warning_names_the_series_in_conflict():
    frame = pl.DataFrame({"s": [*"aabb"], "g": [1, 2, 1, 2], "y": [0, 1, 20, 0]})
    with pytest.warns(bw.ConflictWarning, match="the series s = 'b'") as caught:
        bw.tables.ordered(frame, value="y", group="g", by="s", se=1, within=bw.Increasing())
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (WORDS, {"se": 1}, "give their order with --order.*'high', 'low', 'mid'"),
        (WORDS, {"se": 1, "order": ["low", "medium", "high"]}, "leaves out 'mid'"),
        (WORDS, {"se": 1, "within": "low <= hihg"}, "'hihg' is unknown"),
        ([1, 1, 2], {}, "g = 2 has no two different values.*--equal-var"),
        ([1, 2, 3], {"equal_var": True}, "no variance to pool"),
        ([1, 1, 2], {"se": 1}, "g = 1 has several rows"),
        ([1, 2, 3], {"se": "y"}, "row 0, column 'y' has 0"),
        ([1, 2, 2], {"se": 1, "by": "s", "within": bw.Tree(0)}, "s = 'b' has no value for '1'"),
    ],
)
def test_what_cannot_be_fitted_is_named(labels, options, message):
    frame = pl.DataFrame({"g": labels, "y": [0.0, 1.0, 2.0], "s": [*"aab"]})
    with pytest.raises(ValueError, match=message):
        bw.tables.ordered(frame, value="y", group="g", **{"within": bw.Increasing()} | options)
