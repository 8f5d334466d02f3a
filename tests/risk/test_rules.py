"""Variance expansion, the dual rule and the dual losses."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import boundwise as bw

ORDERED = bw.TwoSample(se1=1.0, se2=1.0, difference=bw.AtLeast(0))
SAFE = bw.PlugIn("mle", "safe")


def test_the_multipliers_of_the_ordered_mle():
    found = ORDERED.expansion(1.0)
    assert_allclose([*found, *found.undominated], [0.75, 1.0, 1.75, 2.0], rtol=1e-9)
    assert_allclose(found.dominating, [1.0, 3.480659], atol=5e-7)


@pytest.mark.parametrize("r0", [1e-3, 0.1, 1.0, 30.0])
def test_c0_is_lamberts_root(r0):
    s = 1 + r0
    assert_allclose(bw.Expansion(r0, r0).c0, -s / special.lambertw(-s * math.exp(-s)).real, 1e-11)


def test_c0_keeps_its_digits_for_a_tiny_error():
    assert_allclose(bw.Expansion(1e-7, 1.0).c0 - 1, 2e-7, rtol=1e-6)


def clipped_error(at, width):
    """The mean squared error of a standard normal estimate clipped to [0, width]."""
    a, b = -at, width - at
    cdf, pdf = stats.norm.cdf, stats.norm.pdf
    return a * a * cdf(a) + b * b * cdf(-b) + cdf(b) - cdf(a) + a * pdf(a) - b * pdf(b)


@pytest.mark.parametrize("width", [0.5, 2.0, 3.0, 30.0])
def test_the_least_error_may_lie_between_an_end_and_the_centre(width):
    options = {"bounds": (0, min(width / 2, 1)), "args": (width,), "options": {"xatol": 1e-10}}
    least = optimize.minimize_scalar(clipped_error, **options).fun
    model = bw.OneSample(se=1.0, within=bw.Between(0, width))
    assert_allclose(model.expansion(1.0).r0, least, rtol=1e-8)
    assert_allclose(model.fit(0.3).predict(1.0, rule=SAFE).var(), 1 + least, rtol=1e-8)


@pytest.mark.parametrize("centre", ["mle", "bayes", "mre"])
def test_safe_serves_many_rows_with_errors_of_their_own(centre):
    se = np.r_[np.geomspace(0.05, 20, 300), np.nan]
    model = bw.TwoSample(se1=se, se2=0.5, corr=0.2, difference=bw.Near(1))
    variances = model.fit(0.1, 0.0).predict(2.0, rule=bw.PlugIn(centre, "safe")).var()
    some = bw.TwoSample(se1=se[::50], se2=0.5, corr=0.2, difference=bw.Near(1))
    assert_allclose(variances[::50], 4 * some.expansion(2.0, centre).safe, rtol=1e-7)
    assert np.isnan(variances).tolist() == [False] * 300 + [True]


@pytest.mark.parametrize(
    "constraint", [bw.Ball(2), bw.Box([0, -1, -3], [math.inf, 1, 3])], ids=repr
)
def test_safe_is_one_multiplier_for_a_whole_vector(constraint):
    model = bw.TwoSample(se1=1.0, se2=2.0, corr=0.3, difference=constraint)
    found = model.expansion(0.5, dimension=3)
    assert_allclose(model.fit([0, 0, 1.0], 0).predict(0.5, rule=SAFE).std() ** 2, found.safe / 4)
    at = constraint.project(np.random.default_rng(0).normal(size=(50, 3)) * 2)
    errors = model.risk(at, rule="mle").value / (3 * 0.25)
    assert found.r0 - 1e-9 <= errors.min() < errors.max() <= found.r1 + 1e-9


def test_safe_follows_the_prior():
    model = bw.OneSample(se=1.0, within=bw.Near(1), prior="boundary")
    z, weights = special.roots_hermitenorm(150)

    def error(at):
        return (np.tanh(at + z) - at) ** 2 @ weights / weights.sum()

    least = optimize.minimize_scalar(error, bounds=(0, 1), options={"xatol": 1e-9}).fun
    density = model.fit(0.3).predict(1.0, rule=bw.PlugIn("bayes", "safe"))
    assert_allclose(density.var(), 1 + least, rtol=1e-8)


def test_the_dual_rule_is_the_mre_density_about_a_smaller_shift():
    # For unit errors and α = 0, σZ² is 5/6.
    spread, d = math.sqrt(5 / 6 + 1), 0.3 - 1.1
    shift = 0.5 * spread * stats.norm.pdf(d / spread) / stats.norm.cdf(d / spread)
    density = ORDERED.fit(0.3, 1.1).predict(1.0, bw.Hellinger(), "dual")
    assert_allclose([density.mean(), density.var()], [0.3 + shift, 1.5], rtol=1e-13)


@pytest.mark.parametrize(
    "loss", [bw.KL(), bw.Alpha(-0.3), bw.Hellinger(), bw.ReverseKL()], ids=repr
)
def test_a_density_risk_is_linear_in_the_dual_risk(loss):
    model = bw.TwoSample(se1=1.3, se2=0.6, difference=bw.Near(1))
    dual, at = bw.dual_loss(loss, se=1.3, sd=0.7, expand=1.5), np.linspace(-1, 3, 9)
    # Simulation scores the densities themselves, so it does not rest on the duality.
    density = model.risk(at, loss, bw.PlugIn("mle", 1.5), sd=0.7, draws=2**14)
    point = model.risk(at, dual, "mle").value
    line = np.polyfit(point, density.value, 1)
    assert line[0] > 0
    assert np.all(np.abs(np.polyval(line, point) - density.value) < 3 * density.error)


@pytest.mark.parametrize("rule", [SAFE, "dual"], ids=repr)
def test_rules_that_need_a_known_scale_say_so(rule):
    with pytest.raises(bw.UnsupportedError, match="needs known standard errors"):
        bw.OneSample(se=1.0, within=bw.AtLeast(0), df=4).fit(1.0).predict(1.0, rule=rule)


def test_safe_needs_a_named_centre():
    with pytest.raises(bw.UnsupportedError, match=r"model\.expansion"):
        ORDERED.fit(0, 0).predict(1.0, rule=bw.PlugIn(lambda fit: fit.raw, "safe"))
