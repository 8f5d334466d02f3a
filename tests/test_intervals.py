"""Intervals, tests and laboratory limits, against simulation and published figures."""

import csv
import math

import numpy as np
import pytest
from scipy import optimize, stats

import boundwise as bw
from tests.references import DATA, load

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

POSITIVE = bw.AtLeast(0)
DRAWS = 20_000
SLACK = 4 * math.sqrt(0.9 * 0.1 / DRAWS)


def truths(width):
    return np.r_[np.linspace(0, min(width, 6), 13), min(width, 50)][:, None]


def estimated_scale(rng, df):
    return 1.0 if df == math.inf else np.sqrt(rng.chisquare(df, DRAWS) / df)


def coverage(interval, truth):
    return np.mean((interval.lower <= truth) & (truth <= interval.upper), axis=-1)


@pytest.mark.parametrize("side", ["both", "lower", "upper"])
@pytest.mark.parametrize("df", [math.inf, 1, 3, 30])
@pytest.mark.parametrize("width", [math.inf, 0.5, 4])
def test_one_sample_default_interval_keeps_its_level(width, df, side):
    rng, truth = np.random.default_rng(1), truths(width)
    model = bw.OneSample(se=estimated_scale(rng, df), within=bw.Between(0, width), df=df)
    interval = model.fit(truth + rng.normal(size=DRAWS)).interval(0.9, side=side)
    assert coverage(interval, truth).min() > 0.9 - SLACK
    assert np.all(interval.lower < interval.upper)


@pytest.mark.parametrize("side", ["both", "lower", "upper"])
@pytest.mark.parametrize("df", [math.inf, 1, 3, 30])
@pytest.mark.parametrize(
    ("width", "se2", "corr"), [(math.inf, 1, 0), (1, 1, 0), (4, 0.25, 0), (3, 2, 0.8)]
)
def test_two_sample_default_interval_keeps_its_level(width, se2, corr, df, side):
    rng, delta = np.random.default_rng(2), truths(width)
    scale, (e1, e2) = estimated_scale(rng, df), rng.normal(size=(2, DRAWS))
    within = bw.Between(0, width)
    model = bw.TwoSample(se1=scale, se2=se2 * scale, corr=corr, difference=within, df=df)
    fit = model.fit(delta + e1, se2 * (corr * e1 + math.sqrt(1 - corr**2) * e2))
    worst = coverage(fit.interval(0.9, side=side), delta).min()
    assert worst > 0.9 - SLACK
    if df == math.inf:
        assert worst < 0.9 + SLACK, "the half-width is the smallest that will do"


def test_two_sample_half_width_holds_where_the_worst_truth_is_off_centre():
    se2, width = 0.7 / math.sqrt(0.51), 4.0455 / math.sqrt(0.51)
    fit = bw.TwoSample(se1=1, se2=se2, difference=bw.Between(0, width)).fit(1.0, 0.0)
    half = fit.interval(0.999).upper - 1.0
    z = np.linspace(-9, 9, 200_001)
    weights = stats.norm.pdf(z) * (z[1] - z[0])
    misses = []
    for below in np.linspace(0, 4.0455 / 2, 25):
        shift = math.sqrt(0.51) * np.clip(z, -below, 4.0455 - below)
        misses.append(
            weights @ (stats.norm.sf(half, shift, 0.7) + stats.norm.cdf(-half, shift, 0.7))
        )
    assert 0 < np.argmax(misses) < 24
    assert max(misses) == pytest.approx(0.001, rel=2e-5)


def test_shortest_two_sample_interval_has_its_level_and_equal_heights():
    fit = bw.TwoSample(se1=1, se2=[0.05, 0, 2], difference=POSITIVE, df=4).fit(2.5, 0.2)
    lower, upper = fit.interval(0.8, "shortest")
    np.testing.assert_allclose(fit.posterior.cdf(upper) - fit.posterior.cdf(lower), 0.8, rtol=1e-12)
    np.testing.assert_allclose(fit.posterior.pdf(lower), fit.posterior.pdf(upper), rtol=1e-10)


@pytest.mark.parametrize("width", [math.inf, 0.3, 3])
def test_unified_interval_covers_exactly(width):
    z = stats.norm.ppf((np.arange(DRAWS) + 0.5) / DRAWS)
    truth = min(width, 5) * np.array([0.01, 0.2, 0.5, 0.9])[:, None]
    interval = (
        bw.OneSample(se=1, within=bw.Between(0, width)).fit(truth + z).interval(0.9, "unified")
    )
    np.testing.assert_allclose(coverage(interval, truth), 0.9, atol=1.1 / DRAWS)


def test_unified_interval_takes_a_column_of_infinite_df_but_no_finite_one():
    def upper(df):
        return bw.OneSample(se=1, within=POSITIVE, df=df).fit(0.5).interval(0.9, "unified").upper

    np.testing.assert_array_equal(upper([math.inf, None]), [upper(math.inf), np.nan])
    with pytest.raises(bw.UnsupportedError, match="finite df"):
        upper([math.inf, 30])


@pytest.mark.parametrize("df", [math.inf, 3])
@pytest.mark.parametrize("width", [math.inf, 0.01, 2])
def test_conflict_test_holds_its_size_at_the_bound(width, df):
    rng = np.random.default_rng(3)
    model = bw.OneSample(se=estimated_scale(rng, df), within=bw.Between(0, width), df=df)
    rate = np.mean(model.fit(rng.normal(size=DRAWS)).conflict_pvalue < 0.1)
    assert 0.09 - SLACK < rate < 0.1 + SLACK


def test_pvalues_are_one_sided_tails_and_one_where_there_is_no_evidence():
    fit = bw.TwoSample(se1=3, se2=4, difference=bw.AtMost(1), df=7).fit([11.0, -9.0], 0)
    np.testing.assert_allclose(fit.conflict_pvalue, [stats.t.sf(2, 7), 1], rtol=1e-13)
    np.testing.assert_allclose(fit.null_pvalue, [1, stats.t.sf(2, 7)], rtol=1e-13)
    np.testing.assert_allclose(fit.log_mass, stats.t.logsf([2, -2], 7), rtol=1e-13)
    with pytest.raises(bw.UnsupportedError, match="null_pvalue needs exactly one finite bound"):
        _ = bw.OneSample(se=1, within=bw.Near(1)).fit(0).null_pvalue


@pytest.mark.parametrize("table", load("published")["feldman_cousins"])
def test_feldman_and_cousins_table(table):
    x, level, lower, upper = np.transpose([list(row.values()) for row in table["rows"]])
    interval = bw.OneSample(se=table["se"], within=POSITIVE).fit(x).interval(level, "unified")
    np.testing.assert_allclose(interval, [lower, upper], rtol=0, atol=table["absolute_tolerance"])


@pytest.mark.parametrize(
    "row", load("published")["iso_11929"][0]["rows"], ids=lambda r: r["example"]
)
def test_published_iso_11929_examples(row):
    limits = bw.OneSample(se=row["se"], within=POSITIVE).fit(row["x"]).limits(row["level"])
    expected = [row["best_estimate"], row["best_estimate_uncertainty"], *row["equal_tailed"]]
    actual = [limits.best_estimate, limits.uncertainty, *limits.symmetric]
    np.testing.assert_allclose(
        actual, expected, rtol=load("published")["iso_11929"][0]["relative_tolerance"]
    )


def test_katrin_2019_mass_limit():
    with (DATA / "neutrino_mass_squared.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["reference"] == "AKER 2019")
    fit = bw.OneSample(se=float(row["se"]), within=POSITIVE).fit(float(row["m2"]))
    assert math.sqrt(fit.interval(0.9, "shortest").upper) == pytest.approx(1.07, abs=0.005)


def test_threshold_and_detection_limit_count_inwards_from_the_bound():
    limits = bw.OneSample(se=2, within=bw.AtMost(10)).fit([9, 5, None]).limits(beta=0.1)
    k_alpha, k_beta = stats.norm.isf([0.05, 0.1])
    np.testing.assert_allclose(limits.decision_threshold, [10 - 2 * k_alpha] * 2 + [np.nan])
    np.testing.assert_allclose(limits.detection_limit[0], 10 - 2 * (k_alpha + k_beta))
    assert limits.detected.tolist() == [False, True, False]


def test_detection_limit_with_an_uncertainty_that_grows():
    relative, k = np.array([0.2, 0.7]), stats.norm.isf(0.05)
    fit = bw.OneSample(se=[3, 3], within=POSITIVE).fit(4)
    limits = fit.limits(uncertainty=lambda true: np.sqrt(4 + true + (relative * true) ** 2))
    np.testing.assert_allclose(limits.decision_threshold, 2 * k)
    # The root of a quadratic, which has none once k times the relative uncertainty reaches 1.
    exact = (4 * k + k * k) / (1 - (0.2 * k) ** 2)
    np.testing.assert_allclose(limits.detection_limit, [exact, math.inf], rtol=1e-12)


def test_detection_limit_with_an_estimated_error_has_its_power():
    limits = bw.OneSample(se=2, within=POSITIVE, df=[3, 20, 3]).fit(1).limits()
    for df, threshold, limit in zip([3, 20, 3], *limits[4:6], strict=True):
        t = stats.t.isf(0.05, df)
        shift = optimize.brentq(lambda s, t=t, df=df: stats.nct.cdf(t, df, s) - 0.05, 1, 9)
        assert (threshold, limit) == pytest.approx((2 * t, 2 * shift), rel=1e-9)


def test_limits_keep_their_digits_at_tiny_error_rates():
    limits = bw.OneSample(se=1, within=bw.AtLeast(0)).fit(1.0).limits(alpha=1e-20, beta=1e-13)
    assert limits.decision_threshold == pytest.approx(stats.norm.isf(1e-20), rel=1e-14)
    assert limits.detection_limit == pytest.approx(stats.norm.isf([1e-20, 1e-13]).sum(), rel=1e-14)


def test_a_detection_limit_exists_when_the_threshold_is_millions_of_errors():
    """The normal error is then nothing beside that of σ, whose law is half-normal on one degree."""
    limits = bw.OneSample(se=1, within=bw.AtLeast(0), df=1).fit(1.0).limits(alpha=1e-9, beta=0.01)
    ratio = limits.detection_limit / limits.decision_threshold
    assert ratio == pytest.approx(stats.norm.isf(0.005), rel=1e-9)


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_replicates_may_be_narrow_masked_strided_or_changed_afterwards(dtype):
    values = np.array([[100, 0, -100, 0, 7, 0, 127], [1, 0, 2, 0, 4, 0, 8]], dtype)
    masked = np.ma.array(values[:, ::2], mask=[[0, 0, 0, 1], [0, 0, 0, 0]])
    fit = bw.OneSample.fit_replicates(masked, within=POSITIVE)
    plain = bw.OneSample.fit_replicates([[100, -100, 7], [1, 2, 4, 8]], within=POSITIVE)
    values[:] = 0
    np.testing.assert_array_equal(fit.interval(), plain.interval())
    empty = bw.OneSample.fit_replicates(np.empty((0, 3), dtype), within=POSITIVE)
    assert empty.limits().detection_limit.shape == (0,)
