"""Every kind of frame gives the same numbers, and comes back as it went in."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import boundwise as bw

FRAME = pd.DataFrame(
    {
        "site": ["b", "a", "b", "a", "b", "a", "a"],
        "x": [-0.5, 2.0, np.nan, 0.3, 1.0, 0.7, -0.2],
        "se": [1.0, 0.5, 1.0, 2.0, 1.0, 0.1, 0.3],
        "floor": [0, 1, 0, -1, 0, 0, 0],
    },
    index=pd.Index([30, 10, 10, 70, 5, 6, 1], name="sample"),
)
KINDS = {
    "pandas": (pd.DataFrame.copy, lambda frame: frame),
    "nullable pandas": (pd.DataFrame.convert_dtypes, lambda frame: frame),
    "pandas on arrow": (lambda f: f.convert_dtypes(dtype_backend="pyarrow"), lambda frame: frame),
    "polars": (pl.from_pandas, pl.DataFrame.to_pandas),
    "lazy polars": (lambda frame: pl.from_pandas(frame).lazy(), lambda f: f.collect().to_pandas()),
    "pyarrow": (lambda f: pa.Table.from_pandas(f, preserve_index=False), lambda f: f.to_pandas()),
    "dask": (lambda frame: dd.from_pandas(frame, npartitions=3, sort=False), lambda f: f.compute()),
}
every_kind = pytest.mark.parametrize(("wrap", "unwrap"), KINDS.values(), ids=KINDS)
OPTIONS = {"value": "x", "se": "se", "within": bw.AtLeast(0)}


@every_kind
def test_estimates_match_scipy_in_a_frame_of_the_same_kind(wrap, unwrap):
    frame = wrap(FRAME)
    within = bw.tables.ByRow(bw.AtLeast, "floor")
    result = bw.tables.estimate(frame, value="X", se="se", within=within, interval="equal-tailed")
    assert type(result) is type(frame)
    result = unwrap(result).reset_index(drop=True)
    x, se, floor = FRAME[["x", "se", "floor"]].dropna().to_numpy().T
    law = stats.truncnorm((floor - x) / se, np.inf, x, se)
    expected = {
        "estimate": law.mean(),
        "posterior_sd": law.std(),
        "lower": law.ppf(0.025),
        "upper": law.ppf(0.975),
        "mle": np.maximum(x, floor),
    }
    assert list(result.columns) == [*FRAME.columns, *expected, "conflict_p"]
    for name, values in expected.items():
        assert_allclose(result[name], np.insert(values, 2, np.nan), rtol=1e-9)
    assert list(unwrap(frame).columns) == list(FRAME.columns)


@pytest.mark.parametrize("kind", ["pandas", "dask"])
def test_the_index_is_kept(kind):
    wrap, unwrap = KINDS[kind]
    assert unwrap(bw.tables.estimate(wrap(FRAME), **OPTIONS)).index.equals(FRAME.index)


@every_kind
def test_groups_are_whole_however_the_frame_is_split(wrap, unwrap):
    frame = wrap(FRAME)
    result = bw.tables.estimate(frame, value="x", group="site", within=bw.AtLeast(0))
    assert type(result) is type(frame)
    result = unwrap(result)
    expected = FRAME.groupby("site", sort=False).x.agg(["count", "mean", "sem"])
    assert list(result.site) == ["b", "a"]
    assert_allclose(result[["n", "mean", "se"]], expected, rtol=1e-14)
    for site, estimate in zip(result.site, result.estimate, strict=True):
        fit = bw.OneSample.fit_replicates(FRAME.x[FRAME.site == site], within=bw.AtLeast(0))
        assert estimate == pytest.approx(fit.estimate(), rel=1e-12)


@every_kind
def test_an_invalid_row_is_named_as_the_frame_names_it(wrap, unwrap):
    frame = wrap(FRAME.assign(se=[1, 1, 1, -2, 1, 1, 1]))
    place = "index 70" if isinstance(frame, pd.DataFrame | dd.DataFrame) else "row 3"
    with pytest.raises(ValueError, match=f"se must be positive.*{place}"):
        unwrap(bw.tables.estimate(frame, **OPTIONS))


@every_kind
def test_no_rows_give_no_rows(wrap, unwrap):
    assert unwrap(bw.tables.estimate(wrap(FRAME[:0]), **OPTIONS)).shape == (0, 10)
    grouped = bw.tables.estimate(wrap(FRAME[:0]), value="x", group="site", within=bw.AtLeast(0))
    assert unwrap(grouped).shape == (0, 10)


@pytest.mark.parametrize("kind", ["lazy polars", "dask"])
@pytest.mark.parametrize("options", [OPTIONS, {**OPTIONS, "se": None, "group": "site"}])
def test_a_lazy_frame_is_not_read_until_it_is_collected(kind, options):
    wrap, unwrap = KINDS[kind]
    result = bw.tables.estimate(wrap(FRAME.assign(x="<0.05")), **options)
    with pytest.raises(ValueError, match="censored"):
        unwrap(result)


def test_a_lazy_result_takes_further_steps():
    result = bw.tables.estimate(pl.from_pandas(FRAME).lazy(), **OPTIONS)
    chosen = result.filter(pl.col("mle") == 0).select("site").collect(engine="streaming")
    assert chosen["site"].to_list() == ["b", "a"]


def test_columns_as_a_spreadsheet_gives_them_to_pandas_are_read():
    frame = pd.DataFrame({0: [1.5, "−2,5", None, "n/a"], "se": pd.Categorical(["1"] * 4)})
    result = bw.tables.estimate(frame, value="0", se="se", within=bw.AtLeast(-9))
    assert_allclose(result.mle, [1.5, -2.5, np.nan, np.nan])
    assert result[0].equals(frame[0])


def test_a_sparse_column_is_read():
    frame = pd.DataFrame({"x": pd.arrays.SparseArray([0.0, 2.0], fill_value=0.0), "se": 1})
    assert bw.tables.estimate(frame, **OPTIONS).mle.tolist() == [0, 2]


def test_a_missing_future_spread_leaves_no_open_end():
    frame = pl.DataFrame({"x": 1.0, "se": 1.0, "sd": [1.0, None]})
    result = bw.tables.predict(frame, **OPTIONS, sd="sd", side="upper")
    assert_allclose(result["lower"], [-np.inf, np.nan])


def test_a_missing_row_is_neither_detected_nor_undetected():
    result = bw.tables.estimate(FRAME[:3], **OPTIONS, limits=True)
    assert result.detected.tolist() == [False, True, pd.NA]
    assert_allclose(result.decision_threshold[:2], stats.norm.ppf(0.95) * FRAME.se[:2])


def test_a_conflict_is_named_by_its_index():
    with pytest.warns(bw.ConflictWarning, match="index 6") as caught:
        bw.tables.estimate(FRAME.assign(x=-FRAME.x), **OPTIONS)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"value": "flor"}, ValueError, "Did you mean 'floor'"),
        ({"se": None}, ValueError, "needs se"),
        ({"other": "floor"}, ValueError, "needs other_se"),
        ({"corr": 0.5}, ValueError, "corr .* does not apply"),
        ({"group": "site"}, ValueError, "se .* does not go with group"),
        ({"level": 95}, ValueError, "such as 0.95"),
        ({"interval": "hpd"}, ValueError, "interval must be one of"),
        ({"se": FRAME.se}, TypeError, "a column's name or one number"),
        ({"stderr": 1}, TypeError, "stderr"),
    ],
)
def test_a_wrong_call_is_refused_before_a_lazy_frame_is_read(change, error, message):
    with pytest.raises(error, match=message):
        bw.tables.estimate(pl.from_pandas(FRAME).lazy(), **OPTIONS | change)


def test_a_constraint_across_rows_is_refused():
    with pytest.raises(ValueError, match="each row by itself"):
        bw.tables.estimate(FRAME, **OPTIONS | {"within": bw.AtLeast([[0], [-1]])})


def test_a_prefix_avoids_a_clash():
    once = bw.tables.estimate(FRAME, **OPTIONS)
    with pytest.raises(ValueError, match="prefix"):
        bw.tables.estimate(once, **OPTIONS)
    assert bw.tables.estimate(once, **OPTIONS, prefix="b_").b_upper.equals(once.upper)


@pytest.mark.parametrize("rule", ["bayes", "mle", "mre"])
def test_a_pandas_result_keeps_its_attributes_and_each_column_is_its_own(rule):
    frame = FRAME.dropna().rename_axis(columns="field")
    frame.attrs["unit"] = "mg"
    result = bw.tables.estimate(frame, **OPTIONS, rule=rule, limits=True)
    assert (result.attrs, result.columns.name) == ({"unit": "mg"}, "field")
    for name in result.select_dtypes(float):
        others = result.drop(columns=name).copy()
        result.loc[30, name] = 99.0
        assert result.drop(columns=name).equals(others)
    assert frame.equals(FRAME.dropna())
