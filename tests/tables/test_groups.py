"""Replicates in long format."""

import statistics

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import boundwise as bw
from boundwise.tables import _groups
from boundwise.tables._pooling import group_numbers

FAR = bw.AtLeast(-1e9)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(-99, 99) | st.none()), min_size=1, max_size=30
    ),
    offset=st.sampled_from([0.0, 0.1, 1e12]),
    unit=st.sampled_from([2.0**-300, 1.0, 2.0**300]),
    size=st.integers(1, 30),
)
def test_parts_merge_to_the_exact_mean_and_spread(rows, offset, unit, size):
    values = [(label, x if x is None else (offset + x / 8) * unit) for label, x in rows]
    frame = pl.DataFrame(values, schema={"g": pl.String, "x": pl.Float64}, orient="row")
    parts = [
        _groups.of_values({"g": part["g"]}, part["x"].to_numpy())
        for part in frame.iter_slices(size)
    ]
    groups = _groups.merge(parts, ["g"])
    assert groups["g"].to_list() == list(dict.fromkeys(frame["g"]))
    for label, count, mean, squares in groups.rows():
        sd = np.sqrt(squares / (count - 1)) if count > 1 else np.nan
        own = [x for other, x in values if other == label and x is not None]
        assert_allclose(mean, statistics.mean(own or [np.nan]), rtol=1e-15, atol=1e-14 * unit)
        assert_allclose(sd, statistics.stdev(own) if len(own) > 1 else np.nan, rtol=1e-13)


@pytest.mark.usefixtures("small_blocks")
def test_a_far_bound_gives_students_intervals_across_blocks(estimate_file):
    values = np.random.default_rng(1).normal(5, 2, (20, 2))
    content = "g,x\n" + "".join(f"007,{a}\n NA ,{b}\n" for a, b in values)
    with pytest.warns(bw.tables.TableWarning, match="'NA' in 'g' is read as a label"):
        result = estimate_file(content, se=None, group="g", within=FAR).collect()
    mean, se = values.mean(0), stats.sem(values)
    assert result["g"].to_list() == ["007", "NA"]
    assert_allclose([result["lower"], result["upper"]], stats.t.interval(0.95, 19, mean, se))


def test_replicates_predict_one_more_replicate():
    values = [4.1, 5.3, 4.6, 6.0, 5.2]
    frame = pl.DataFrame({"g": "a", "x": values})
    result = bw.tables.predict(frame, value="x", group="g", within=FAR, exceeds=6)
    law = stats.t(4, np.mean(values), np.std(values, ddof=1) * np.sqrt(1 + 1 / 5))
    expected = [law.mean(), law.std(), *law.interval(0.95), law.sf(6)]
    assert_allclose(result.row(0)[4:9], expected, rtol=1e-9)


def test_a_bound_may_differ_between_groups_but_not_within_one():
    frame = pl.DataFrame({"g": [*"aaabb"], "x": [None, 1, 2, 1, 3], "floor": [None, 2, 2, 0, 0]})
    options = {"value": "x", "group": "g", "within": bw.tables.ByRow(bw.AtLeast, "floor")}
    assert bw.tables.estimate(frame, **options).select("g", "n", "mle").rows() == [
        ("a", 2, 2),
        ("b", 2, 2),
    ]
    with pytest.raises(ValueError, match=r"'floor' must be the same.*g = 'b'"):
        bw.tables.estimate(frame.with_columns(floor=pl.Series([2, 2, 2, 0, 1])), **options)


@pytest.mark.parametrize(
    ("last", "message", "estimates"),
    [
        (("b", 7.0), "No result for 1 of 2 groups.*g = 'b'", [1.5, np.nan]),
        (("", 7.0), "Left out 1 of 3 values, whose 'g' is missing", [1.5]),
    ],
)
def test_values_that_give_no_result_are_reported(last, message, estimates):
    frame = pl.DataFrame([("a", 1.0), ("a", 2.0), last], schema=["g", "x"], orient="row")
    with pytest.warns(bw.tables.TableWarning, match=message):
        result = bw.tables.estimate(frame, value="x", group="g", within=FAR)
    assert_allclose(result["mle"], estimates)


@pytest.mark.parametrize(
    ("values", "message"),
    [([0.1] * 3, "All 3 values of the group g = 'a' are equal"), ([1, np.inf, 2], "row 1.*finite")],
)
def test_a_group_without_a_standard_error_is_refused(values, message):
    frame = pl.DataFrame({"g": "a", "x": np.array(values)})
    with pytest.raises(ValueError, match=message):
        bw.tables.estimate(frame, value="x", group="g", within=FAR)


LABELS = {
    "small integers": pl.Series([-100, 100, -100, 3], dtype=pl.Int8),
    "far apart": pl.Series([-(2**63), 2**63 - 1, -(2**63), 0]),
    "unsigned": pl.Series([2**64 - 1, 2**64 - 2, 2**64 - 1, 2**64 - 3], dtype=pl.UInt64),
    "zeros of both signs": pl.Series([0.0, 1.5, -0.0, np.inf]),
    "with a gap": pl.Series([None, "b", None, "a"]),
    "text": pl.Series(["b", "a", "b", ""]),
    "dates": pl.Series([5, 4, 5, 9], dtype=pl.Date),
    "categories": pl.Series(["b", "a", "b", "c"], dtype=pl.Categorical),
    "decimals": pl.Series([2, 1, 2, 3], dtype=pl.Decimal(10, 2)),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_of_any_type_are_numbered_as_they_appear(labels):
    frame = pl.DataFrame({"a": pl.concat([labels, labels]), "b": [7] * 6 + [5] * 2})
    assert group_numbers(frame, ["a"])[0].tolist() == [0, 1, 0, 2] * 2
    group, first = group_numbers(frame, ["b", "a"])
    assert (group.tolist(), first.tolist()) == ([0, 1, 0, 2, 0, 1, 3, 4], [0, 1, 3, 6, 7])


@pytest.mark.parametrize(
    "job",
    [
        lambda frame: bw.tables.estimate(frame, value="x", group="g", within=FAR),
        lambda frame: bw.tables.ordered(frame, value="x", group="g", within="low <= high"),
        lambda frame: bw.tables.ordered(frame, value="x", group="k", by="g", within=FAR),
        lambda frame: bw.tables.regress(frame, "x ~ g", within="Intercept >= 0"),
    ],
)
def test_labels_that_differ_only_in_case_are_pointed_out_to_the_caller(job):
    labels = ["Low", "Low ", "low", "low", "high", "high"]
    with pytest.warns(bw.tables.TableWarning, match="'Low', 'low' in 'g' differ only") as caught:
        job(pl.DataFrame({"g": labels, "k": 1, "x": [1, 2, 3, 5, 8, 9]}))
    assert [warning.filename for warning in caught] == [__file__]
