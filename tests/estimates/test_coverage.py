"""The default intervals and the bands keep their level."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")
DRAWS = 10_000
LEAST = 0.95 - 4 * math.sqrt(0.95 * 0.05 / DRAWS)


def simulated(within, truth, variances, unequal):
    rng, size = np.random.default_rng(0), len(truth)
    n = np.resize([3, 20, 5], size) if unequal else np.full(size, 5)
    se = (np.resize([2.0, 0.5], size) if unequal else 1.0) / np.sqrt(n)
    x = rng.normal(truth, se, (DRAWS, size))
    if variances == "known":
        return bw.Estimates(within=within, se=se).fit(x)
    df = n - 1 if variances == "separate" else np.sum(n - 1, keepdims=True)
    estimated = se * np.sqrt(rng.chisquare(df, (DRAWS, len(df))) / df)
    degrees = {"df_each": df} if variances == "separate" else {"df": df[0]}
    return bw.Estimates(within=within, se=estimated, **degrees).fit(x)


def covers(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)


@pytest.mark.parametrize("within", [bw.Increasing(), bw.Tree(0)], ids=repr)
@pytest.mark.parametrize("size", [2, 7, 50])
@pytest.mark.parametrize("variances", ["known", "pooled", "separate"])
@pytest.mark.parametrize(("step", "unequal"), [(0, False), (0, True), (0.3, True)])
def test_the_interval_of_every_group_keeps_its_level(within, size, variances, step, unequal):
    truth = step * np.arange(size)
    fit = simulated(within, truth, variances, unequal)
    assert covers(fit.interval(), truth).mean(axis=0).min() > LEAST


@pytest.mark.parametrize(
    "within", [bw.Increasing(), bw.Increasing() & bw.Between(0, 2), bw.Umbrella(3)], ids=repr
)
@pytest.mark.parametrize("variances", ["pooled", "separate"])
@pytest.mark.parametrize("side", ["both", "lower", "upper"])
def test_limits_bands_and_contrasts_keep_their_level(within, variances, side):
    truth, weights = np.array([0, 0.1, 0.1, 0.3, 0.3]), np.array([-1, 0, 0, 0, 1])
    fit = simulated(within, truth, variances, unequal=True)
    assert covers(fit.interval(side=side), truth).mean(axis=0).min() > LEAST
    assert covers(fit.interval(kind="simultaneous", side=side), truth).all(axis=1).mean() > LEAST
    assert covers(fit.of(weights).interval(side=side), weights @ truth).mean() > LEAST


def test_a_simple_order_gives_the_mle_plus_or_minus_t_errors():
    fit = bw.Estimates(within=bw.Increasing(), se=[1, 1, 2], df=7).fit([2, 1, 9])
    half = stats.t.isf(0.05, 7) * np.array([1, 1, 2])
    assert_allclose(fit.interval(0.9), np.add([1.5, 1.5, 9], [-half, half]))
    assert_allclose(fit.of(1).interval(0.9), [1.5 - half[1], 1.5 + half[1]])


def test_anything_else_holds_the_raw_interval_and_the_moved_one():
    fit = bw.Estimates(within=bw.Increasing(), se=1, df_each=[3, 30]).fit([2, 1])
    half = stats.t.isf(0.025, [3, 30])
    assert_allclose(fit.interval(), np.add([[1.5, 1], [2, 1.5]], [-half, half]))


def test_the_band_is_sidaks_made_monotone():
    c = stats.norm.isf((1 - 0.95 ** (1 / 3)) / 2)
    fit = bw.Estimates(within=bw.Decreasing(), se=1).fit([5, 1, 2])
    assert_allclose(
        fit.interval(kind="simultaneous"), [[5 - c, 2 - c, 2 - c], [5 + c, 1 + c, 1 + c]]
    )


def test_a_band_about_contradictory_data_does_not_collapse():
    lower, upper = (
        bw.Estimates(within=bw.Increasing(), se=1).fit([9, -9]).interval(kind="simultaneous")
    )
    assert np.all(upper - lower > 4)


def test_ranges_follow_the_rows_of_the_bounds_and_of_the_contrasts():
    within = bw.Polyhedron([[1, -1, 0]], 0, 2) & bw.Between(
        [[-math.inf, 1, 0], [-math.inf, 3, 0]], [math.inf, 4, 1]
    )
    fit = bw.Estimates(within=within, se=100).fit([4.0, 3.5, 0.5])
    assert_allclose(fit.interval(), [[[1, 1, 0], [3, 3, 0]], [[6, 4, 1], [6, 4, 1]]], atol=1e-12)
    assert_allclose(fit.of([[1, 0, 1], [1, 1, 0]]).interval(), [[1, 6], [7, 10]])


def test_intervals_are_cut_to_what_the_constraint_implies():
    def model(text):
        return bw.Estimates(within=text, se=10, names=list("abc")).fit([0.1, 0.2, 0.3])

    assert_array_equal(model("0 <= a <= b <= c <= 1").interval(), [[0, 0, 0], [1, 1, 1]])
    shares = model("a + b + 2*c == 1; a >= 0; b >= 0; c >= 0")
    assert_allclose(shares.interval(), [[0, 0, 0], [1, 1, 0.5]], atol=1e-12)
    assert_allclose(shares.of("a - c").interval(), [-0.5, 1])
    assert model("a <= b <= c").of("c - a").interval(side="upper").lower == 0
    assert model("a <= b <= c").of("a + c - 2*b").interval(side="upper").lower == -math.inf
