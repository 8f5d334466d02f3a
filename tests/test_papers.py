"""The results of the two papers that no other test states. docs/papers.md is the index."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

ROOT = Path(__file__).parents[1]
POSITIVE = bw.AtLeast(0)
TRUTHS = np.array([0.0, 0.3, 1.0, 2.5])


def two(within=POSITIVE, se2=1.0, **options):
    return bw.TwoSample(se1=1.0, se2=se2, difference=within, **options)


def one(**options):
    return bw.OneSample(se=1.0, df=4, within=POSITIVE, **options)


def test_every_test_in_the_index_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs" / "papers.md").read_text("utf-8")))
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(named) > 20
    assert not named - set(re.findall(r"def (test_\w+)", sources))


def test_correlated_samples_reduce_to_independent_ones():
    rho, se2, x1, x2 = 0.3, 2.0, 0.2, 1.0
    c1, c2 = 1 - rho * se2, math.sqrt(1 - rho**2)
    reduced = bw.TwoSample(se1=c1, se2=c2 * se2, difference=POSITIVE)
    expected = reduced.fit(c1 * x1, x2 - rho * se2 * x1).estimate() / c1
    assert two(se2=se2, corr=rho).fit(x1, x2).estimate() == pytest.approx(expected, rel=1e-12)


def test_the_posterior_is_a_cut_difference_plus_independent_noise():
    difference = stats.truncnorm(1 / 5**0.5, np.inf, loc=-1, scale=5**0.5)
    # With r = 4, θ1 = (ω1 + ω2)/5 and ω2 has variance 20.
    variance = two(se2=2.0).fit(0, 1).posterior.var()
    assert variance == pytest.approx((difference.var() + 20) / 25, rel=1e-12)


def test_equal_variances_give_the_stated_skew_normal():
    sigma, d, y = 2.0, 1.0, np.array([-3.0, 0.5, 4.0])
    a0, a1, tau = math.sqrt(2 / 3) * d / sigma, math.sqrt(1 / 3), math.sqrt(2) * sigma
    skew = stats.norm.cdf(a0 + a1 * y / tau) / stats.norm.cdf(a0 / math.hypot(1, a1))
    future = bw.TwoSample(se1=sigma, se2=sigma, difference=POSITIVE).fit(0, -d).predict(sigma)
    assert_allclose(future.pdf(y), stats.norm.pdf(y, scale=tau) * skew, rtol=1e-12)


def test_widening_the_plug_in_helps_up_to_c0():
    found = two().expansion(sd=1.0)
    assert_allclose([found.safe, found.undominated.upper, found.c0], [1.75, 2, 3.480659], atol=5e-7)
    below, above = (
        two().risk(TRUTHS, bw.KL(), bw.PlugIn("mle", c), sd=1.0, versus="mle").value
        for c in (3.48, 3.481)
    )
    assert below.max() < 1 < above[0]


def test_only_the_difference_bears_on_the_mean_squared_error():
    of_difference = bw.OneSample(se=5**0.5, within=POSITIVE).risk(TRUTHS, rule="mle").value
    assert_allclose(two(se2=2.0).risk(TRUTHS, rule="mle").value, 0.8 + 0.2 * of_difference)


def test_kl_and_reverse_kl_are_dual_to_squared_error():
    squared, rule = two().risk(TRUTHS).value, bw.PlugIn("bayes", 2.0)
    kl, reverse = (two().risk(TRUTHS, loss, rule, sd=1.0) for loss in (bw.KL(), bw.ReverseKL()))
    assert_allclose(kl.value, (math.log(2) - 0.5) / 2 + squared / 4)
    assert_allclose(reverse.value, (1 - math.log(2)) / 2 + squared / 2)


def test_hellinger_loss_is_dual_to_reflected_normal_loss():
    dual = bw.dual_loss(bw.Hellinger(), se=1, sd=1)
    assert 1 - dual(1.0) == pytest.approx(0.882497, abs=5e-7)
    density = two().risk(TRUTHS, bw.Hellinger(), "mle", sd=1.0).value
    assert_allclose(density, two().risk(TRUTHS, dual, "mle").value)


@pytest.mark.parametrize("alpha", [-0.5, 0.0, 0.8])
def test_the_dual_rule_improves_on_the_mre_density(alpha):
    assert two().risk(TRUTHS, bw.Alpha(alpha), "dual", sd=1.0, versus="mre").value.max() < 1


@pytest.mark.parametrize("prior", ["uniform", "boundary"])
def test_reverse_kl_plugs_in_the_posterior_mean(prior):
    fit = two(bw.Near(1), prior=prior).fit(0.2, 1.5)
    exact = stats.norm(fit.posterior.mean(), 0.7).pdf(TRUTHS)
    assert_allclose(fit.predict(0.7, bw.ReverseKL()).pdf(TRUTHS), exact)


def test_the_boundary_prior_beats_the_mle_on_a_short_interval_only():
    def worst(m):
        model = two(bw.Near(m), prior="boundary")
        return model.risk(np.linspace(0, m, 5), bw.ReverseKL(), sd=1.0, versus="mle").value.max()

    assert worst(1.0) < 1 < worst(3.0)


@pytest.mark.parametrize("loss", [bw.KL(), bw.ReverseKL()], ids=repr)
def test_the_bayes_density_dominates_the_mre_one(loss):
    half_line = two().risk(TRUTHS, loss, sd=1.0, versus="mre").value
    assert half_line[0] == pytest.approx(1, abs=1e-9)
    assert half_line[1:].max() < 1
    assert two(bw.Near(2.5)).risk(TRUTHS, loss, sd=1.0, versus="mre").value.max() < 1


def test_dominance_survives_some_wrong_variances_and_not_others():
    def worst(**truth):
        return two().risk(TRUTHS, bw.KL(), sd=1.0, versus="mre", truth=truth).value.max()

    assert worst(se1=2.0, se2=2.0) < 1 < worst(sd=2.0)


def test_under_power_loss_the_estimate_is_free_of_the_noise():
    own = bw.Loss(lambda t: np.abs(t) ** 1.5)  # which is integrated against the noise itself
    heavy = one(noise=bw.noise.Student(9)).fit(-0.4).estimate(own)
    assert heavy == pytest.approx(one().fit(-0.4).estimate(bw.Power(1.5)), rel=1e-6)


@pytest.mark.parametrize("loss", [bw.Squared(), bw.Power(0.5)], ids=repr)
def test_the_correction_falls_with_the_data_and_with_the_power_of_the_prior(loss):
    x = np.linspace(-6, 6, 25)
    estimates = one(prior_power=[[0], [1], [3]]).fit(x).estimate(loss)
    assert np.all(estimates > 0)
    assert np.all(np.diff(estimates - x, axis=1) < 0)
    assert np.all(np.diff(estimates, axis=0) < 0)


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        (bw.Squared(), {"prior_power": 2}),
        (bw.Linex(1), {}),
        (bw.Power(1, over=3), {"noise": bw.noise.Student(5)}),
        (bw.Power(0.5), {"noise": bw.noise.Student(5)}),
    ],
    ids=["A", "A asymmetric", "B", "C"],
)
def test_the_bayes_estimate_dominates_the_mre_one(loss, options):
    ratio = one(**options).risk(TRUTHS, loss, versus="mre").value
    assert ratio[0] < 1 + 1e-7
    assert ratio[1:].max() < 1
