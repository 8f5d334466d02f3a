"""Posteriors of groups that each have their own estimated variance."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import boundwise as bw
from boundwise.distributions import OrderedPosterior, PolyhedralPosterior
from tests.posteriors.cases import chain_rows

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")


def on_a_grid(x, se, df, steps):
    """An increasing chain's means, plain and weighted by 1/σ², by cumulative sums."""
    t = 30 * np.sinh(np.linspace(-7, 7, steps + 1))
    z = (t - x[:, None]) / se[:, None]
    own = (1 + z**2 / df[:, None]) ** (-(df[:, None] + 1) / 2) * np.gradient(t)

    def messages(factors):
        found = [np.ones(len(t))]
        for factor in factors[:-1]:
            total = np.cumsum(factor * found[-1]) - factor * found[-1] / 2
            found.append(total / total[-1])
        return np.array(found)

    density = own * messages(own) * messages(own[::-1, ::-1])[::-1, ::-1]
    return np.array([w @ t / w.sum(axis=1) for w in (density, density / (df[:, None] + z**2))])


@pytest.mark.parametrize("shape", ["steady", "outliers", "two blocks"])
def test_long_chains_lose_no_mode(shape):
    rng = np.random.default_rng(0)
    x, se, df = rng.normal(8 * np.arange(16)), rng.uniform(0.5, 2, 16), rng.choice([4.0, 9], 16)
    if shape == "outliers":
        x[[2, 13]] = 200, -100
    x = np.roll(x, 8 * (shape == "two blocks"))
    posterior = OrderedPosterior(x, se, df_each=df)
    found = np.array([posterior.mean(), posterior.invariant_mean()])
    expected = (4 * on_a_grid(x, se, df, 30_000) - on_a_grid(x, se, df, 15_000)) / 3
    assert np.abs((found - expected) / posterior.std()).max() < 1e-5


def test_thousands_of_separated_groups_have_a_whole_summary():
    groups = np.repeat(np.arange(1200), 5)
    values = 100.0 * groups + np.tile([-2, -1, 0, 1, 2], 1200)
    summary = bw.Estimates.fit_groups(values, groups, within=bw.Increasing()).summary()
    assert_allclose(summary["bayes"], 100.0 * np.arange(1200), atol=1e-6)
    assert_allclose(summary["posterior_sd"], 1.0, rtol=1e-3)


def test_too_many_overlapping_groups_leave_the_rest_of_the_summary():
    summary = bw.Estimates(within=bw.Increasing(), se=1, df_each=4).fit(np.zeros(1001)).summary()
    assert_allclose(summary["upper"], stats.t(4).ppf(0.975))
    assert "overlap" in repr(summary)


def test_groups_of_two_have_finite_bayes_estimates():
    values, groups = [1.0, 2, 5, 4, 3, 4], [0, 0, 1, 1, 2, 2]
    fit = bw.Estimates.fit_groups(values, groups, within=bw.Decreasing())
    assert np.isinf(fit.posterior.mean()[0])
    # Each group alone goes another way: through a posterior with two more degrees of freedom.
    assert_allclose(fit.estimate(rule="bayes"), fit.of(np.eye(3)).estimate(rule="bayes"), rtol=1e-9)


def test_a_box_is_a_product_of_single_samples():
    x, se, df = [[-0.5, 1.0, 300], [np.nan, 0, 0]], [1.0, 2.0, 0.5], [4.0, 1.0, 7.0]
    lower, upper = [0, -math.inf, -1], [math.inf, math.inf, 1]
    ours = bw.Estimates(within=bw.Box(lower, upper), se=se, df_each=df).fit(x)
    alone = bw.OneSample(se=se, df=df, within=bw.Between(lower, upper)).fit(x[0])
    assert ours.posterior.error[0] == 0
    assert_allclose(ours.log_mass, [alone.log_mass.sum(), np.nan], rtol=1e-12)
    assert_allclose(ours.posterior.std()[0], alone.posterior.std(), rtol=1e-9)
    assert_allclose(ours.estimate(rule="bayes"), [alone.estimate(), [np.nan] * 3], rtol=1e-11)
    ends = np.array(ours.interval(0.9, "equal-tailed"))[:, 0]
    assert_allclose(ends, alone.interval(0.9, "equal-tailed"), rtol=1e-9)
    joint, each = ours.predict(2.0, bw.Hellinger(), "bayes"), alone.predict(2.0, bw.Hellinger())
    assert_allclose(joint.logpdf([1, 2, 3]), [each.logpdf([1, 2, 3]).sum(), np.nan], rtol=1e-8)
    draws = ours.posterior[0].rvs(4000, rng=0)
    assert_allclose((draws < alone.posterior.ppf(0.3)).mean(axis=0), 0.3, atol=0.03)


def test_a_root_far_above_its_leaves_moves_alone():
    """Moving both leaves up instead is another mode, which is 1e23 times less probable."""
    x, law = np.array([1000.0, 0, 100]), stats.t(9)
    fit = bw.Estimates(within=bw.Tree(0), se=1, df_each=9).fit(x)

    def moment(order):
        def weight(t):
            return t**order * law.pdf(t - x[0]) * law.sf(t - x[1:]).prod()

        parts = (-20_000, -30), (-30, 30)
        return sum(integrate.quad(weight, *ends, epsabs=0, epsrel=1e-5)[0] for ends in parts)

    assert_allclose(fit.log_mass, math.log(moment(0)), atol=0.002)
    assert abs(fit.posterior.mean()[0] - moment(1) / moment(0)) < 0.004 * fit.posterior.std()[0]
    assert fit.posterior.error == 0


def test_simulation_agrees_with_integration():
    x, se, df = [0.0, 1, 2], np.array([1, 0.5, 2]), [4, 3, 7]
    exact = OrderedPosterior(x, se, upper=3, df_each=df)
    rows = chain_rows(3, upper=3)
    ours = PolyhedralPosterior(x, np.diag(se**2), *rows, df_each=df, tolerance=0.003)
    for mean in "mean", "invariant_mean":
        miss = getattr(ours, mean)() - getattr(exact, mean)()
        assert np.abs(miss / exact.std()).max() < 0.012


def test_nearly_normal_groups_meet_far_from_both_estimates():
    posterior = OrderedPosterior([2770.0, -210], [0.75, 1.05], df_each=[2.6e7, 2e14])

    def slope(t):
        z = (t - 2770) / 0.75
        return z / (1 + z * z / 2.6e7) / 0.75 + (t + 210) / 1.05**2

    assert_allclose(posterior.mean(), optimize.brentq(slope, 0, 2770), atol=0.01)


def test_a_nearly_normal_group_hugs_a_far_bound():
    posterior = OrderedPosterior([-1e4, 50.0], 1.0, lower=0, df_each=[1e14, 5])
    assert_allclose([posterior.mean()[0], posterior.std()[0]], 1e-4, rtol=1e-5)


def test_chains_that_may_miss_a_mode_say_so():
    model = bw.Estimates(within=bw.Polyhedron([[1, 2]], upper=0), se=1, df_each=5)
    with pytest.warns(UserWarning, match="several modes"):
        _ = model.fit([30, 10]).posterior.independent_draws
