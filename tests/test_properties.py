"""What must hold for any input, however far, narrow, large or small."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")
quick = settings(max_examples=120, deadline=None, derandomize=True, database=None)


def powers_of_ten(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


units = powers_of_ten(-100, 100)
signs = st.sampled_from([-1.0, 1.0])
distances = st.floats(-6, 6) | st.builds(lambda a, b: a * b, signs, powers_of_ten(-12, 10))
widths = st.just(math.inf) | powers_of_ten(-20, 3)
dfs = st.just(math.inf) | powers_of_ten(-0.5, 9)
alphas = st.sampled_from([-1.0, 0.0, 1.0]) | st.floats(-1, 1)
LEVELS = np.array([0, 1e-30, 1e-9, 0.02, 0.5, 0.9, 1 - 1e-9, 1])


def assert_coherent(law):
    lower, upper = law.support()
    quantiles = law.ppf(LEVELS)
    assert (quantiles[0], quantiles[-1]) == (lower, upper)
    assert np.all(quantiles[1:] >= quantiles[:-1])
    assert lower <= law.mean() <= upper
    assert law.var() >= 0
    assert not np.isnan(law.logpdf(quantiles)).any()
    np.testing.assert_allclose(law.cdf(quantiles) + law.sf(quantiles), 1, rtol=1e-12)
    draws = law.rvs(20, rng=0)
    assert np.all((lower <= draws) & (draws <= upper))


@quick
@given(units, distances, widths, dfs, st.sampled_from([0.0, 1.0, -7.3]))
def test_one_sample_results_exist_and_stay_inside(unit, distance, width, df, bound):
    lower, upper = bound * unit, (bound + width) * unit
    fit = bw.OneSample(se=unit, within=bw.Between(lower, upper), df=df).fit(lower + distance * unit)
    assert_coherent(fit.posterior)
    for loss in bw.Squared(), bw.Power(0.7, over=4), bw.Linex(2), bw.ReflectedNormal(1):
        assert lower <= fit.estimate(loss) <= upper
    shortest, default = fit.interval(0.9, "shortest"), fit.interval(0.9)
    assert lower <= default.lower <= shortest.lower <= shortest.upper <= default.upper <= upper
    assert shortest.lower <= fit.estimate(rule="mle") <= shortest.upper
    assert 0 <= fit.conflict_pvalue <= 1
    assert fit.log_mass <= 0
    if df == math.inf:
        unified = fit.interval(0.9, "unified")
        assert lower <= unified.lower <= fit.estimate(rule="mle") <= unified.upper <= upper


@quick
@given(
    units, distances, widths, dfs, st.just(0.0) | powers_of_ten(-8, 4), powers_of_ten(-8, 4), alphas
)
def test_two_sample_results_exist(unit, distance, width, df, ratio, sd, alpha):
    model = bw.TwoSample(se1=unit, se2=ratio * unit, difference=bw.Between(0, width * unit), df=df)
    fit = model.fit(distance * unit, 0.0)
    assert_coherent(fit.posterior)
    assert_coherent(fit.predict(sd * unit, bw.Alpha(alpha)))
    for kind in "confidence", "shortest":
        lower, upper = fit.interval(0.9, kind)
        assert -math.inf < lower <= upper < math.inf


@quick
@given(units, signs, distances, widths, dfs)
def test_results_follow_a_change_of_unit_or_sign(unit, sign, distance, width, df):
    def results(scale):
        within = bw.Between(*sorted([0.0, width * scale]))
        fit = bw.OneSample(se=abs(scale), within=within, df=df).fit(distance * scale)
        return [fit.estimate() / scale, *sorted(np.divide(fit.interval(), scale))]

    expected = results(1.0)
    np.testing.assert_allclose(results(sign * unit), expected, rtol=1e-11, atol=1e-11 * expected[0])


def test_ends_that_standardise_to_the_same_double_are_still_apart():
    law = bw.distributions.TruncatedNormal(loc=1e10, scale=1, lower=0, upper=1e-20)
    assert law.mean() == pytest.approx(0.5e-20 * (1 + 1e-10 / 6), rel=1e-14, abs=0)
    assert law.var() == pytest.approx(1e-40 / 12, rel=1e-14, abs=0)
    assert law.cdf(0.25e-20) == pytest.approx(0.25, rel=1e-9)
