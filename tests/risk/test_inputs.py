"""Rows, gaps, extremes and mistakes."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boundwise as bw


def one(se=1.0, within=None, **options):
    return bw.OneSample(se=se, within=within or bw.AtLeast(0), **options)


MEASURES = {
    "squared": lambda model, at: model.risk(at),
    "absolute": lambda model, at: model.risk(at, bw.Absolute()),
    "kl": lambda model, at: model.risk(at, bw.KL(), sd=1.0),
    "kl of mre": lambda model, at: model.risk(at, bw.KL(), "mre", sd=1.0),
    "coverage": lambda model, at: model.coverage(at, kind="shortest"),
    "hellinger": lambda model, at: model.risk(at, bw.Hellinger(), sd=1.0),
    "prediction": lambda model, at: model.coverage(at, kind="prediction", sd=1.0),
}
EXACT = [(name, math.inf) for name in MEASURES] + [(name, 3.0) for name in list(MEASURES)[:5]]


@pytest.mark.parametrize(("name", "df"), EXACT)
def test_rows_broadcast_and_a_gap_stays_in_its_row(name, df):
    se, lower, at = [1.0, 2.0, np.nan, 1.0], [0.0, -1.0, 0.0, np.nan], [[0.5], [np.nan]]
    result = MEASURES[name](one(se, bw.AtLeast(lower), df=df), at)
    alone = [MEASURES[name](one(se[i], bw.AtLeast(lower[i]), df=df), 0.5).value for i in (0, 1)]
    assert_allclose(result.value, [[*alone, np.nan, np.nan], [np.nan] * 4], rtol=1e-8)
    assert MEASURES[name](one(df=df), []).value.shape == (0,)


@pytest.mark.parametrize("name", MEASURES)
def test_a_long_curve_agrees_with_its_points(name):
    model, at = one(within=bw.Between(0, 3)), np.linspace(-4, 9, 1500)
    curve, points = MEASURES[name](model, at), MEASURES[name](model, at[::97])
    assert_allclose(curve.value[::97], points.value, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    for loss in bw.KL(), bw.Hellinger():
        scaled = one(unit).risk([0, unit], loss, sd=unit)
        assert_allclose(scaled.value, one().risk([0, 1], loss, sd=1.0).value, rtol=1e-9)


def test_far_truths():
    assert_allclose(one().risk([-1e6, 1e6]).value, [1e12, 1.0], rtol=1e-9)
    assert_allclose(one().risk([-1e6, 1e6], bw.KL(), sd=1.0).value, [5e11, math.log(2) / 2], 1e-9)
    assert one().risk(-1e6, bw.Hellinger(), sd=1.0).value == 1
    assert_allclose(one(df=3).coverage([-40, 1e6], kind="shortest").value, [0, 0.95], atol=1e-9)
    # Far below the bound the estimate is |x|/(df + 1).
    assert_allclose(one(df=3).risk(-1e4).value, 1.25e4**2, rtol=1e-7)


def test_a_point_constraint_predicts_like_an_oracle():
    model = one(within=bw.Near(0))
    assert_allclose(model.risk([0, 1], bw.KL(), sd=1.0).value, [0, 0.5], atol=1e-12)
    assert_allclose(
        model.risk([0, 1], bw.Hellinger(), sd=1).value, [0, -math.expm1(-1 / 8)], atol=1e-12
    )


def test_a_ball_in_one_dimension_is_an_interval():
    for loss in bw.KL(), bw.Alpha(0.3), bw.ReverseKL():
        ball = one(within=bw.Ball(1)).risk([[0.5], [-2.0]], loss, sd=0.7).value
        assert_allclose(ball, one(within=bw.Near(1)).risk([0.5, -2], loss, sd=0.7).value, rtol=1e-9)


def test_heavy_tails_give_their_moments_or_infinity():
    assert_allclose(one(df=3, noise=bw.noise.Student(2.5)).risk(1, rule="mre").value, 5.0, 1e-8)
    assert one(df=3, noise=bw.noise.Student(2)).risk(1, rule="mle").value == math.inf


def test_the_unified_interval_has_exactly_its_level():
    assert_allclose(one().coverage([0.01, 0.5, 2, 7], 0.9, "unified").value, 0.9, atol=1e-8)


def test_an_open_interval_is_infinitely_long():
    assert one().coverage(1.0, side="lower").length == math.inf


def test_the_worst_coverage_of_a_box_is_that_of_each_side():
    worst = one(within=bw.Box([0, 0], [1, math.inf])).coverage("worst", kind="shortest")
    sides = [one(within=bw.Between(0, end)).coverage("worst", kind="shortest") for end in (1, 1e9)]
    assert_allclose(worst.value, [side.value for side in sides], atol=1e-6)


def test_the_crossing_of_a_ball_is_a_length_where_the_risks_are_equal():
    model = one(within=bw.Ball(2))
    lower, upper = model.crossing(dimension=3)
    assert lower == 0
    assert_allclose(model.risk([0, upper, 0]).value, 3.0, rtol=1e-8)


def test_results_are_immutable_and_picklable():
    at = np.array([0.0, 1.0])
    result = pickle.loads(pickle.dumps(one().coverage(at)))
    kept = one().risk(at)
    at[:] = 5
    assert_array_equal([result.at, kept.at], [[0, 1], [0, 1]])
    with pytest.raises(ValueError, match="read-only"):
        kept.value[0] = 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: one().risk(1, bw.KL()), TypeError, "needs sd"),
        (lambda: one().risk(1, sd=1), TypeError, "needs a density loss"),
        (lambda: one().risk(1, "kl"), TypeError, "loss must be"),
        (lambda: one().risk(1, rule="dual"), bw.UnsupportedError, "gives a density"),
        (lambda: one().risk([0, math.inf]), ValueError, "at must be finite.* but row 1"),
        (lambda: one().risk(1, truth={"se2": 1}), ValueError, "one of 'se', but got 'se2'"),
        (lambda: one().risk(1, truth={"se": -1}), ValueError, r"truth\['se'\] must be positive"),
        (lambda: one([1, 2]).risk([1, 2, 3]), ValueError, "matching rows"),
        (lambda: one().risk(1, draws=0), ValueError, "draws must be"),
        (lambda: one().coverage(1, kind="prediction"), TypeError, "needs sd"),
        (lambda: one().coverage(1, 95), ValueError, "level must be"),
        (lambda: one(df=3).expansion(1), bw.UnsupportedError, "known standard errors"),
        (lambda: one(within=bw.Ball(1)).risk(1), ValueError, "last axis"),
        (lambda: one(within=bw.Ball(1)).crossing(), bw.UnsupportedError, "needs dimension"),
        (
            lambda: bw.TwoSample(se1=1, se2=1, difference=bw.Ball(1)).risk(
                [0, 0, 0], rule=bw.Stein()
            ),
            ValueError,
            "the pair",
        ),
        (
            lambda: bw.Estimates(within=bw.Increasing(), se=1).coverage("worst"),
            bw.UnsupportedError,
            "along one line",
        ),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
