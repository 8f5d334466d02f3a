"""Posteriors and predictions of counts, against brute-force integration."""

import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import boundwise as bw
from tests.accuracy import count_oracle as oracle

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

ORDERED = bw.AtLeast(1)
COUNTS = st.sampled_from([0, 1, 2, 7, 40, 1000, 30_000, 999_000, 1_000_000])
RATIOS = st.sampled_from([(1, math.inf), (0, 0.3), (0.8, 1.25), (1, 1.0001), (50, 1e4)])
PRIORS = st.sampled_from(["jeffreys", "flat"])
QUICK = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def two_sample_fit(binomial, sizes, counts, ends, prior):
    kind = bw.TwoBinomial if binomial else bw.TwoPoisson
    names = ("n1", "n2", "odds_ratio") if binomial else ("exposure1", "exposure2", "ratio")
    return kind(**dict(zip(names, (*sizes, bw.Between(*ends)), strict=True)), prior=prior).fit(
        *counts
    )


@np.errstate(all="ignore")
def exact_marginal(binomial, sizes, counts, ends, pseudo=0.5):
    first, second = (
        oracle.Kernel(x + pseudo, n - x + pseudo if binomial else None, n)
        for x, n in zip(counts, sizes, strict=True)
    )
    return oracle.marginal(first, second, *ends)


@np.errstate(all="ignore")
def assert_matches(fit, exact):
    law = fit.posterior
    assert_allclose([fit.estimate(), law.std()], oracle.moments(exact), rtol=1e-8)
    for chance, sign, quantile, tail in (0.1, 1, law.ppf, law.cdf), (0.05, -1, law.isf, law.sf):
        y = quantile(chance)
        assert_allclose(tail(y), exact.tail(y, sign), rtol=1e-8)
        assert exact.quantile_error(y, chance, sign, 0.0) < 1e-8


@QUICK
@given(
    COUNTS,
    st.sampled_from([0.01, 1.0, 50.0]),
    st.sampled_from([0.0, 1e-3, 3.0, 1e3, 1e6]),
    st.sampled_from([(0, math.inf), (2, math.inf), (0, 5), (10, 1e5)]),
    PRIORS,
)
def test_one_poisson_posterior(count, exposure, background, ends, prior):
    model = bw.OnePoisson(
        within=bw.Between(*ends), exposure=exposure, background=background, prior=prior
    )
    with np.errstate(all="ignore"):
        exact = oracle.signal(count, exposure, background, *ends, 1.0 if prior == "flat" else 0.5)
    assert_matches(model.fit(count), exact)


@QUICK
@given(st.booleans(), st.tuples(*[COUNTS] * 4), RATIOS, PRIORS)
def test_two_sample_posterior(binomial, cells, ends, prior):
    counts, failures = cells[:2], cells[2:]
    sizes = np.maximum(np.add(counts, failures), 1) if binomial else (1.0, 2.5)
    try:
        fit = two_sample_fit(binomial, sizes, counts, ends, prior)
    except ValueError:
        assume(prior == "jeffreys")
        raise
    assert_matches(fit, exact_marginal(binomial, sizes, counts, ends, 0.5 * (prior != "flat")))


@pytest.mark.parametrize(
    ("binomial", "counts", "expected"),
    [
        (False, (3, 5), 4.476384),
        (False, (0, 2), 0.973737),
        (True, (3, 5), 0.454233),
        (True, (0, 2), 0.102202),
        (True, (4, 10), 0.739998),
    ],
)
def test_reverse_kl_plugs_in_the_mean_natural_parameter(binomial, counts, expected):
    fit = two_sample_fit(binomial, (10, 10) if binomial else (1, 1), counts, (1, math.inf), "flat")
    future = fit.predict(loss=bw.ReverseKL())
    assert future.mean() == pytest.approx(expected, abs=5e-7)
    family = stats.binom(1, future.mean()) if binomial else stats.poisson(future.mean())
    assert_allclose(future.pmf(np.arange(30)), family.pmf(np.arange(30)), rtol=1e-12)


@pytest.mark.parametrize(("totals", "shapes"), [((5, 2), (3, 4)), ((0.3, 40), (0.7, 12.5))])
def test_the_larger_gamma_rate_has_the_closed_form_mean(totals, shapes):
    (x1, x2), (k1, k2) = totals, shapes
    tails = special.betaincc([k1 + 2, k1 + 1], k2 + 1, x1 / (x1 + x2))
    mean = bw.larger_gamma_rate(x1, x2, shape1=k1, shape2=k2).mean()
    assert mean == pytest.approx((k1 + 1) / x1 * tails[0] / tails[1], rel=1e-12)


@pytest.mark.parametrize("binomial", [False, True])
@pytest.mark.parametrize("counts", [(0, 0), (3, 9), (12, 1)])
def test_kl_prediction_is_the_posterior_predictive(binomial, counts):
    sizes = (12, 15)
    future = two_sample_fit(binomial, sizes, counts, (1, 3), "jeffreys").predict(size=20)
    exact, y = exact_marginal(binomial, sizes, counts, (1, 3)), np.arange(21 if binomial else 200)
    rate = exact.outcome(exact.whole.nodes)[:, None].astype(float)
    given_rate = stats.binom(20, rate) if binomial else stats.poisson(20 * rate)
    pmf = exact.whole.mean(given_rate.pmf(y)).astype(float)
    assert_allclose(future.pmf(y[:21]), pmf[:21], rtol=1e-8)
    assert_allclose(future.cdf(y[:21] + 0.5), np.cumsum(pmf)[:21], rtol=1e-8)
    assert_allclose(future.sf(y[:20]), np.cumsum(pmf[::-1])[::-1][1:21], rtol=1e-8)
    assert_allclose([future.mean(), future.var()], [pmf @ y, pmf @ (y - pmf @ y) ** 2], rtol=1e-8)
    levels = np.array([0.001, 0.3, 0.5, 0.97])
    assert_allclose(future.ppf(levels), np.searchsorted(np.cumsum(pmf), levels))
    assert_allclose(future.isf(1 - levels), future.ppf(levels))
    assert_allclose(future.pmf([-1, 0.5, np.inf]), 0)


def test_without_background_the_prediction_is_negative_binomial_even_far_out():
    future = bw.OnePoisson(exposure=2.0).fit(7).predict(size=3.0)
    y, exact = np.array([0, 1, 10, 100, 1000]), stats.nbinom(7.5, 2 / 5)
    assert_allclose(future.logpmf(y), exact.logpmf(y), rtol=1e-10)
    assert_allclose(future.logsf(y), exact.logsf(y), rtol=1e-9)
    assert_allclose(future.isf([1e-30, 0.5, 1, 0]), [exact.isf(1e-30), exact.median(), 0, np.inf])
    assert_allclose(future.ppf(future.cdf(np.arange(40))), np.arange(40))
    assert_allclose(future.to_scipy().pmf(y), exact.pmf(y), rtol=1e-9)


def test_predictive_quantiles_invert_the_distribution_function_however_far_outside():
    one = bw.OnePoisson(background=[3, 900]).fit(2)
    for fit in one, bw.TwoPoisson(exposure1=1, exposure2=2, ratio=ORDERED).fit(2, [5, 900]):
        future = fit.predict(size=3)
        k = np.round(future.mean() + np.outer([-2, 0, 3], future.std()))
        assert_allclose(future.ppf(future.cdf(k) - 1e-8), k)
        assert_allclose(future.isf(future.sf(k) - 1e-8), k + 1)


def test_a_prediction_counts_the_background_too():
    fit = bw.OnePoisson(background=3.0, exposure=2.0).fit(4)
    assert fit.predict(size=5).mean() == pytest.approx(5 * (fit.estimate() + 3), rel=1e-10)
    assert fit.predict(size=5, rule="mle").var() == pytest.approx(15)
    assert fit.predict(size=5, rule="mre").mean() == pytest.approx(5 * 4.5 / 2)
    nothing = bw.OnePoisson().fit(0).predict(rule="mle")
    assert (nothing.pmf(0), nothing.logpmf(1), nothing.ppf(0.999)) == (1, -math.inf, 0)


def test_a_known_ratio_pools_the_samples_and_a_known_signal_is_a_point():
    same = bw.Between(1, 1)
    rate = bw.TwoPoisson(exposure1=1, exposure2=3, ratio=same).fit(2, 9)
    share = bw.TwoBinomial(n1=10, n2=20, odds_ratio=same).fit(2, 9)
    for fit, exact in (rate, stats.gamma(12, scale=1 / 4)), (share, stats.beta(12, 20)):
        assert_allclose(fit.posterior.interval(0.9), exact.interval(0.9), rtol=1e-9)
        assert_allclose([fit.estimate(), fit.posterior.std()], [exact.mean(), exact.std()])
        assert fit.log_mass == -math.inf
    assert rate.of("ratio").estimate() == 1
    known = bw.OnePoisson(within=bw.Between(2, 2), background=1).fit(5)
    assert known.estimate() == 2
    assert_allclose(known.predict().interval(0.9), stats.poisson.interval(0.9, 3))
    assert known.predict().pmf(4) == pytest.approx(stats.poisson.pmf(4, 3), rel=1e-10)


def test_the_rate_ratio_is_a_cut_beta_prime():
    fit = bw.TwoPoisson(exposure1=2, exposure2=1, ratio=ORDERED).fit([3, 3], [5, 0])
    whole, ratio = stats.betaprime(3.5, 5.5, scale=0.5), fit.of("ratio").posterior
    mean = whole.expect(lambda x: x, lb=1, conditional=True)
    assert_allclose(ratio.mean(), [mean, np.inf], rtol=1e-8)
    assert ratio[0].sf(4.0) == pytest.approx(whole.sf(4) / whole.sf(1), rel=1e-10)
    assert ratio[0].median() == pytest.approx(whole.isf(whole.sf(1) / 2), rel=1e-10)
    assert fit.log_mass[0] == pytest.approx(whole.logsf(1), rel=1e-10)


def test_the_odds_ratio_against_integration():
    fit = bw.TwoBinomial(n1=10, n2=12, odds_ratio=ORDERED).fit(3, 5)

    def above(ratio, first=(3.5, 7.5), second=(5.5, 7.5)):
        def integrand(p):
            return stats.beta.pdf(p, *first) * special.betainc(*second, p / (p + ratio * (1 - p)))

        return integrate.quad(integrand, 0, 1, epsabs=0, epsrel=1e-11)[0]

    posterior = fit.of("ratio").posterior
    assert posterior.sf(3.0) == pytest.approx(above(3) / above(1), rel=1e-9)
    mean = 3.5 / 6.5 * 7.5 / 4.5 * above(1, (4.5, 6.5), (4.5, 8.5)) / above(1)
    assert posterior.mean() == pytest.approx(mean, rel=1e-9)
    assert fit.log_mass == pytest.approx(math.log(above(1)), rel=1e-9)


def test_on_a_very_short_range_the_odds_ratio_is_uniform():
    fit = bw.TwoBinomial(n1=5, n2=5, odds_ratio=bw.Between(1, 1 + 2**-30)).fit(0, 2)
    assert fit.of("ratio").posterior.std() == pytest.approx(2**-30 / 12**0.5, rel=1e-5, abs=0)


def test_the_second_sample_is_the_first_of_the_mirrored_model():
    fit = bw.TwoBinomial(n1=10, n2=30, odds_ratio=bw.Between(2, 5)).fit(3, 14).of("second")
    mean = oracle.moments(exact_marginal(True, (30, 10), (14, 3), (0.2, 0.5)))[0]
    assert fit.estimate() == pytest.approx(float(mean), rel=1e-9)


def test_a_signal_keeps_its_relative_accuracy_next_to_the_bound():
    # With no count and a flat prior, the signal is exponential whatever the background.
    posterior = bw.OnePoisson(background=[0, 3, 1e9], prior="flat").fit(0).posterior
    assert_allclose(posterior.ppf(1e-30), 1e-30, rtol=1e-9)
    assert_allclose(posterior.cdf(1e-30), 1e-30, rtol=1e-9)
    assert_allclose(posterior.logsf(2000.0), -2000, rtol=1e-12)
    assert_allclose([posterior.mean(), posterior.std(), posterior.pdf(0.0)], 1, rtol=1e-9)
    assert_allclose(bw.OnePoisson().fit([0, 1]).posterior.pdf(0.0), [np.inf, 0])


def test_the_shortest_interval_has_level_ends_or_starts_at_a_bound():
    fit = bw.TwoBinomial(n1=8, n2=8, odds_ratio=bw.Between(0.5, 2)).fit([0, 3, 8], [0, 5, 8])
    lower, upper = fit.interval(0.9, "shortest")
    assert_allclose(fit.posterior.cdf(upper) - fit.posterior.cdf(lower), 0.9, rtol=1e-8)
    assert (lower[0], upper[2]) == (0, 1)
    assert fit.posterior[1].pdf(lower[1]) == pytest.approx(fit.posterior[1].pdf(upper[1]))


def test_other_losses_reach_the_posterior():
    fit = bw.OnePoisson(exposure=2.0).fit(4)
    assert fit.estimate(bw.Absolute()) == pytest.approx(stats.gamma.median(4.5, scale=0.5))
    assert fit.estimate(bw.Linex(1.0)) == pytest.approx(4.5 * math.log(1.5), rel=1e-7)


def test_draws_follow_the_distribution():
    for counts in (0, 0), (3, 8):
        fit = bw.TwoBinomial(n1=9, n2=9, odds_ratio=ORDERED).fit(*counts)
        assert stats.kstest(fit.posterior.rvs(40_000, rng=1), fit.posterior.cdf).pvalue > 0.01
    future = bw.OnePoisson(background=3).fit([1, 20]).predict(size=2)
    draws = future.rvs((20_000, 2), rng=2)
    assert np.all(np.abs(draws.mean(axis=0) - future.mean()) < 4 * future.std() / 20_000**0.5)
    assert_allclose(draws.std(axis=0), future.std(), rtol=0.03)


@pytest.mark.parametrize(("a", "exposure"), [(0.5, 1), (-0.999, 1), (100, 0.01), (1e-6, 1e5)])
def test_linex_has_its_closed_form_for_every_size_of_count(a, exposure):
    counts = np.array([0, 7, 1e6, 1e10, np.nan])
    found = bw.OnePoisson(exposure=exposure).fit(counts).estimate(bw.Linex(a))
    assert_allclose(found, (counts + 0.5) * math.log1p(a / exposure) / a, rtol=1e-11)


def test_a_lopsided_loss_beside_a_pole_far_from_zero():
    shapes, model = (
        np.array([0.5, 7.5]),
        bw.OnePoisson(within=bw.AtMost(5), background=2, exposure=1e5),
    )
    best = (model.fit(shapes - 0.5).estimate(bw.Power(2, under=3)) + 2) * 1e5
    above = shapes * special.gammaincc(shapes + 1, best) - best * special.gammaincc(shapes, best)
    assert_allclose(2 * above, best - shapes, rtol=1e-7)


def test_an_infinite_expected_loss_is_refused():
    ratio = bw.TwoPoisson(exposure1=1, exposure2=1, ratio=ORDERED).fit(3, 2).of("ratio")
    assert ratio.estimate(bw.Power(2.2)) > ratio.estimate()
    for fit, loss in (ratio, bw.Power(2.5)), (bw.OnePoisson().fit(3), bw.Linex(-1)):
        with pytest.raises(ValueError, match="No estimate exists"):
            fit.estimate(loss)


def test_a_proportion_beside_one_mirrors_that_beside_zero():
    n, failures = 10**10, np.array([[0, 3], [0, 5]])
    high = bw.TwoBinomial(n1=n, n2=n, odds_ratio=ORDERED).fit(*(n - failures))
    low = bw.TwoBinomial(n1=n, n2=n, odds_ratio=bw.AtMost(1)).fit(*failures)
    assert_allclose(high.posterior.std(), low.posterior.std(), rtol=1e-8, equal_nan=False)
    assert_allclose(high.predict(size=n).std(), low.predict(size=n).std(), rtol=1e-5)
