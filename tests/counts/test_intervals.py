"""Confidence intervals, tests and limits for counts."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import boundwise as bw
from tests.references import load

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

ANY_RATIO = bw.AtLeast(0)


def test_unified_reproduces_table_iv():
    # Feldman and Cousins (1998), 90% and background 3, as quoted by the tests of
    # github.com/mxmeier/feldman_cousins. Their grid of signals has steps of 0.005.
    lower = [0, 0, 0, 0, 0, 0, 0.15, 0.89, 1.51, 1.88, 2.63, 3.04, 4.01, 4.42, 5.50]
    upper = [1.08, 1.88, 3.04, 4.42, 5.60, 6.99, 8.47, 9.53, 10.99, 12.30, 13.50, 14.81, 16.00]
    ends = bw.OnePoisson(background=3).fit(np.arange(15)).interval(0.9, "unified")
    assert_allclose(ends, [lower, [*upper, 17.05, 18.50]], atol=0.01)


def test_unified_reproduces_the_published_limits_under_large_backgrounds():
    # Their 68.27% limits for a count of 5, quoted by the tests of github.com/eikevons/Unified_CI.
    upper = [6.81, 5.81, 4.81, 3.81, 2.81, 1.92, 1.23, 0.99, 0.60, 0.48, 0.35, 0.29, 0.26, 0.24]
    ends = bw.OnePoisson(background=np.arange(1, 15)).fit(5).interval(0.6827, "unified")
    assert_allclose(ends.upper, upper, atol=0.01)


def belt(means, least, most, level, counts=90):
    """Whether each mean accepts each count, by ranking all the counts."""
    k, mean = np.arange(counts), means[:, None]
    best = np.clip(k, least, most)
    rank = np.round(special.xlogy(k, mean) - mean - special.xlogy(k, best) + best, 12)
    order = np.argsort(-rank, axis=1, kind="stable")
    chances = np.take_along_axis(stats.poisson.pmf(k, mean), order, axis=1)
    return np.take_along_axis(chances.cumsum(axis=1) - chances, order.argsort(), axis=1) < level


@pytest.mark.parametrize(
    ("background", "most", "level"), [(0, math.inf, 0.9), (2.3, math.inf, 0.99), (1.5, 9, 0.68)]
)
def test_unified_is_the_neyman_construction(background, most, level):
    step, counts = 0.004, np.arange(math.ceil(background) + 4, 22)
    counts = np.arange(22) if background == 0 else counts
    signals = np.arange(1e-7, min(most, 40), step)
    accepted = belt(signals + background, background, background + most, level)[:, counts]
    model = bw.OnePoisson(within=bw.Between(0, most), background=background)
    lower, upper = model.fit(counts).interval(level, "unified")
    assert not np.any(accepted & ((signals[:, None] < lower) | (signals[:, None] > upper)))
    # The accepted means can end in a sliver that no grid finds.
    for end in lower + 1e-7, upper - 1e-7:
        assert (
            belt(end + background, background, background + most, level)[:, counts].diagonal().all()
        )


@pytest.mark.parametrize("level", [0.6827, 0.9, 0.99])
def test_the_unified_upper_limit_never_grows_with_the_background(level):
    model = bw.OnePoisson(background=np.linspace(0, 25, 400))
    upper = model.fit([[0], [1], [4], [12]]).interval(level, "unified").upper
    assert np.diff(upper).max() < 1e-9


def test_unified_tends_to_the_normal_interval():
    z = np.array([-2.0, 0.5, 3.0])
    counted = bw.OnePoisson(background=1e8).fit(1e8 + 1e4 * z).interval(0.9, "unified")
    normal = bw.OneSample(se=1.0, within=bw.AtLeast(0)).fit(z).interval(0.9, "unified")
    assert_allclose(np.divide(counted, 1e4), normal, atol=1e-3)


def test_inside_the_constraint_the_default_is_garwoods_or_clopper_and_pearsons():
    x = np.array([1, 2, 17, 1000, 999_999])
    garwood = stats.gamma.ppf(0.025, x) / 2, stats.gamma.isf(0.025, x + 1) / 2
    assert_allclose(bw.OnePoisson(exposure=2).fit(x).interval(), garwood, rtol=1e-9)
    n = 1_000_000
    fit = bw.TwoBinomial(n1=n, n2=5, odds_ratio=ANY_RATIO).fit(x, 2)
    exact = stats.beta.ppf(0.025, x, n - x + 1), stats.beta.isf(0.025, x + 1, n - x)
    assert_allclose(fit.interval(), exact, rtol=1e-9)
    assert_allclose(fit.interval(0.975, side="upper"), [0 * x, exact[1]], rtol=1e-9)
    assert_allclose(fit.interval(0.975, side="lower"), [exact[0], 1 + 0 * x], rtol=1e-9)


def test_a_deficit_moves_the_interval_to_the_bound_and_does_not_shrink_it():
    ends = bw.OnePoisson(background=[0, 3, 50]).fit(0).interval()
    assert_allclose(ends, [[0] * 3, [-math.log(0.025)] * 3], rtol=1e-12)


@pytest.mark.parametrize("counts", [(3, 5), (0, 4), (9, 0), (10, 12), (1, 11)])
def test_the_interval_for_a_ratio_is_the_exact_conditional_one(counts):
    x1, x2 = counts
    odds = bw.TwoBinomial(n1=10, n2=12, odds_ratio=ANY_RATIO).fit(x1, x2).of("ratio")
    exact = stats.contingency.odds_ratio([[x1, 10 - x1], [x2, 12 - x2]]).confidence_interval()
    assert_allclose(odds.interval(), exact, rtol=1e-7)
    rates = bw.TwoPoisson(exposure1=2, exposure2=3, ratio=ANY_RATIO).fit(x1, x2).of("ratio")
    shares = np.array(stats.binomtest(x1, x1 + x2).proportion_ci())
    with np.errstate(divide="ignore"):
        assert_allclose(rates.interval(), 1.5 * shares / (1 - shares), rtol=1e-7)


def test_the_mle_maximises_the_likelihood_on_the_bound():
    def cost(p):
        other = p / (p + 2 * (1 - p))
        return -stats.binom.logpmf(3, 10, p) - stats.binom.logpmf(9, 14, other)

    best = optimize.minimize_scalar(cost, bounds=(0, 1), options={"xatol": 1e-12}).x
    fit = bw.TwoBinomial(n1=10, n2=14, odds_ratio=bw.AtLeast(2)).fit(3, 9)
    assert fit.estimate(rule="mle") == pytest.approx(best, rel=1e-7)
    rates = bw.TwoPoisson(exposure1=1, exposure2=2, ratio=bw.AtMost(0.5)).fit([6, 1], 4)
    assert_allclose(rates.estimate(rule="mle"), [2, 1])


def test_pvalues_on_a_half_line_are_the_exact_one_sided_tests():
    x = np.array([0, 2, 5, 9, 60])
    fit = bw.OnePoisson(background=2.5, exposure=2).fit(x)
    assert_allclose(fit.conflict_pvalue, np.where(x < 5, stats.poisson.cdf(x, 5), 1), rtol=1e-12)
    assert_allclose(fit.null_pvalue, np.where(x > 5, stats.poisson.sf(x - 1, 5), 1), rtol=1e-12)
    assert_allclose(bw.OnePoisson().fit([0, 1]).null_pvalue, [1, 0], atol=1e-280)
    rates = bw.TwoPoisson(exposure1=1, exposure2=1, ratio=bw.AtMost(2)).fit(999_000, 497_000)
    assert rates.conflict_pvalue == pytest.approx(stats.binom.sf(998_999, 1_496_000, 2 / 3))
    shares = bw.TwoBinomial(n1=20, n2=25, odds_ratio=bw.AtLeast(1)).fit([4, 15], [15, 6])
    less = stats.fisher_exact([[4, 16], [15, 10]], alternative="less").pvalue
    greater = stats.fisher_exact([[15, 5], [6, 19]], alternative="greater").pvalue
    assert_allclose([shares.conflict_pvalue, shares.null_pvalue], [[less, 1], [1, greater]])


@pytest.mark.parametrize("ends", [(6, 6), (6, 7.5), (0.4, 3)])
def test_the_conflict_test_between_two_bounds_is_the_likelihood_ratio_test(ends):
    k = np.arange(80)
    best = np.clip(k, *ends)
    deviance = special.xlogy(k, k / best) - k + best
    chances = stats.poisson.pmf(k, np.linspace(*ends, 30)[:, None])
    exact = (chances @ (deviance[:, None] >= deviance[:25])).max(axis=0)
    pvalues = bw.OnePoisson(within=bw.Between(*ends)).fit(k[:25]).conflict_pvalue
    assert_allclose(pvalues, exact, rtol=1e-10)


def test_a_bound_that_no_count_could_reach_is_as_good_as_none():
    fit = bw.OnePoisson(within=bw.Between(5, 1e30)).fit(1)
    assert fit.conflict_pvalue == pytest.approx(stats.poisson.cdf(1, 5))


def test_the_screen_for_conflicts_misses_none():
    x1, x2 = np.mgrid[:41, :16]
    for odds in 0.01, 1, 30:
        model = bw.TwoBinomial(n1=40, n2=15, odds_ratio=bw.AtLeast(odds))
        pvalues = model.fit(x1, x2).conflict_pvalue
        for row in zip(*np.nonzero((pvalues < 1e-3) & (pvalues > 1e-4)), strict=True):
            with pytest.warns(bw.ConflictWarning):
                model.fit(*row)


def test_limits_of_one_count_have_the_stated_error_rates():
    background = np.array([0, 0.2, 3, 400])
    limits = bw.OnePoisson(background=background, exposure=5).fit(4).limits(alpha=0.01, beta=0.1)
    critical = np.round((limits.decision_threshold + background) * 5)
    assert np.all(stats.poisson.sf(critical, 5 * background) <= 0.01)
    assert np.all(stats.poisson.sf(critical - 1, 5 * background) > 0.01)
    assert_allclose(stats.poisson.cdf(critical, 5 * (limits.detection_limit + background)), 0.1)
    assert limits.detected.tolist() == [True, False, False, False]


def test_counting_limits_reproduce_the_first_example_of_the_standard():
    rows = load("published")["iso_11929"][0]["rows"]
    (published,) = (row for row in rows if row["example"] == "ISO-Example-1a_EN")
    # The inputs are those of ISO-Example-1a_EN.txp, a project file of the program UncertRadio:
    # 0.500(5) litres, an efficiency of 0.300(15), and a self-absorption between 0.4 and 0.8.
    factor, relative = 1 / (0.5 * 0.3 * 0.6), math.hypot(0.01, 0.05, 0.4 / 12**0.5 / 0.6)
    limits = bw.counting_limits(
        2591,
        41782,
        gross_time=360,
        background_time=7200,
        calibration=factor,
        calibration_se=factor * relative,
    )
    expected = [published["best_estimate"], published["best_estimate_uncertainty"]]
    assert_allclose([limits.best_estimate, limits.uncertainty], expected, rtol=2e-5)
    assert_allclose(limits.symmetric, published["equal_tailed"], rtol=2e-5)
    k = stats.norm.isf(0.05)
    threshold = k * factor * math.sqrt(41782 / 7200 * (1 / 360 + 1 / 7200))
    limit = (2 * threshold + k * k * factor / 360) / (1 - (k * relative) ** 2)
    assert_allclose([limits.decision_threshold, limits.detection_limit], [threshold, limit])


def test_counting_limits_take_zero_and_missing_counts():
    limits = bw.counting_limits([0, np.nan], 0, gross_time=10, background_time=10)
    assert limits.decision_threshold[0] == pytest.approx(stats.norm.isf(0.05) * 2**0.5 / 10)
    assert np.isnan(limits.detection_limit[1])
