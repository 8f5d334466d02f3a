"""Limits with known answers, batches, and what is refused."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

LINE = bw.Between(-np.inf, np.inf)


def results(fit):
    future = fit.predict(0.6, bw.Hellinger())
    return np.stack(
        [
            fit.estimate(),
            fit.estimate(bw.Linex(1.0)),
            fit.posterior.std(),
            *fit.interval(0.9, "equal-tailed"),
            *fit.interval(0.9, "shortest"),
            future.logpdf(1.0),
            future.cdf(1.0),
        ]
    )


@pytest.mark.parametrize("kind", [bw.AtLeast, bw.AtMost, bw.Near])
@pytest.mark.parametrize("se2", [0.0, 0.8])
@pytest.mark.parametrize(
    "bound", [stats.randint(2, 3), stats.uniform(2, 1e-9)], ids=["atom", "narrow"]
)
def test_a_concentrated_bound_is_a_fixed_one(kind, se2, bound):
    def fit(m):
        return bw.TwoSample(se1=1.0, se2=se2, difference=kind(m)).fit([1.5, 4.0], 0.2)

    assert_allclose(results(fit(bound)), results(fit(2.0)), atol=1e-7)


def test_a_concentrated_radius_is_a_fixed_one():
    fixed, uncertain = (
        bw.OneSample(se=1.0, within=bw.Ball(m)).fit([1.0, 2.0, 0.5])
        for m in (2.0, stats.lognorm(1e-9, scale=2))
    )
    assert_allclose(uncertain.posterior.cov(), fixed.posterior.cov(), atol=1e-7)
    logs = [fit.predict(1.0, bw.Hellinger()).logpdf([0, 1, 2]) for fit in (fixed, uncertain)]
    assert_allclose(*logs, atol=1e-7)


def sizes(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(sizes(-4, 4), st.floats(-300, 300), sizes(-50, 50))
def test_a_normal_prior_is_conjugate_however_far_and_narrow(scale, x, unit):
    model = bw.OneSample(se=unit, within=bw.AtLeast(0), prior=stats.norm(0, scale * unit))
    posterior, share = model.fit(x * unit).posterior, scale**2 / (1 + scale**2)
    exact = bw.distributions.TruncatedNormal(share * x * unit, np.sqrt(share) * unit, lower=0)
    assert_allclose(posterior.mean(), exact.mean(), rtol=1e-9)
    assert_allclose(posterior.std(), exact.std(), rtol=1e-8)
    assert_allclose(posterior.isf([1e-30, 0.3]), exact.isf([1e-30, 0.3]), rtol=1e-8)


def test_data_far_outside_a_uniform_prior_keep_their_accuracy():
    def fit(**prior):
        return bw.TwoSample(se1=1.0, se2=1.0, difference=bw.Between(0, 1), **prior).fit(-1e5, 1e5)

    assert_allclose(fit(prior=stats.uniform()).posterior.std(), fit().posterior.std(), rtol=1e-9)
    futures = [one.predict(1.0, bw.Hellinger()) for one in (fit(prior=stats.uniform()), fit())]
    assert_allclose(*(future.logpdf(1.0) for future in futures), rtol=1e-9)


def test_a_heavy_tailed_prior_far_from_the_data_keeps_both_peaks():
    prior = stats.t(30, scale=1e-3)
    posterior = bw.OneSample(se=1.0, within=LINE, prior=prior).fit(22.4).posterior
    grids = np.linspace(-0.05, 0.05, 2001), np.linspace(10, 35, 2001)
    logs = [prior.logpdf(v) + stats.norm.logpdf(v, 22.4) + np.log(v[1] - v[0]) for v in grids]
    near, far = (np.exp(log + 250).sum() for log in logs)
    assert 0.01 < far / (near + far) < 0.99
    assert_allclose(posterior.sf(5.0), far / (near + far), rtol=1e-9)


def test_the_boundary_posterior_has_two_atoms():
    fit = bw.OneSample(se=1.0, within=bw.Near(1), prior="boundary").fit([0.3, 2.0, -400.0])
    upper = 0.5 + 0.5 * np.tanh(fit.raw)
    assert_allclose(fit.estimate(), np.tanh(fit.raw))
    assert_allclose(fit.posterior.pmf(1.0), upper)
    assert_allclose(fit.posterior.logsf(0.0)[2], -800)
    assert_allclose(fit.interval(0.95, "shortest"), [[-1, 1, -1], [1, 1, -1]])
    assert_allclose(fit.posterior.support(), [[-1] * 3, [1] * 3])
    assert_allclose((fit.posterior.rvs((4000, 3), rng=0) == 1).mean(axis=0), upper, atol=0.03)
    with pytest.raises(bw.UnsupportedError, match="pmf"):
        fit.posterior.pdf(1.0)


def test_a_bound_with_heavy_tails_keeps_its_infinite_moments():
    bound = bw.OneSample(se=1.0, within=bw.AtLeast(stats.t(1.5))).fit(0.0).of("bound").posterior
    assert np.isfinite(bound.mean())
    assert bound.std() == np.inf


def test_frequentist_results_use_the_loosest_bound():
    model = bw.OneSample(se=1.0, within=bw.AtLeast(stats.uniform(-1, 3)))
    fit, loosest = model.fit([-3.0, 0.5]), bw.OneSample(se=1, within=bw.AtLeast(-1)).fit([-3, 0.5])
    assert_allclose(fit.estimate(rule="mle"), [-1, 0.5])
    assert_allclose(fit.interval(), loosest.interval())
    assert_allclose(fit.conflict_pvalue, loosest.conflict_pvalue)
    assert model.uncertain_bound.mean() == 0.5
    assert repr(model.within) == "AtLeast(uniform(-1, 3))"


@pytest.mark.parametrize(
    "options",
    [
        {"difference": bw.Near(stats.halfnorm())},
        {"difference": bw.AtLeast(-1), "prior": stats.t(3)},
        {"difference": bw.Near(1), "prior": "boundary"},
    ],
    ids=["uncertain", "student", "boundary"],
)
def test_a_large_batch_agrees_with_its_rows_alone(options):
    x = np.random.default_rng(0).normal(size=1500)
    x[:3] = np.nan, 40.0, 0.123
    model = pickle.loads(pickle.dumps(bw.TwoSample(se1=1.0, se2=0.5, **options)))

    def summary(fit):
        log_density = fit.predict(0.6, bw.Hellinger()).logpdf(1.0)
        return np.stack([fit.estimate(), fit.posterior.std(), fit.posterior.median(), log_density])

    together = summary(model.fit(x, 0.0))
    assert np.isnan(together[:, 0]).all()
    assert np.isfinite(together[:, 1:]).all()
    assert_allclose(together[:, 1:6], summary(model.fit(x[1:6], 0.0)), rtol=1e-9, atol=1e-10)
    assert summary(model.fit([], 0.0)).shape == (4, 0)


def test_rows_may_differ_in_every_number():
    se2, upper, x = (
        np.array([0.0, 0.5, 2.0]),
        np.array([1.0, 2.0, np.inf]),
        np.array([2.0, 0.0, 1.0]),
    )

    def fit(row):
        constraint = bw.Between(-1, upper[row])
        model = bw.TwoSample(se1=1.0, se2=se2[row], difference=constraint, prior=stats.logistic())
        return model.fit(x[row], 0.3)

    alone = np.column_stack([results(fit(row)) for row in range(3)])
    assert_allclose(results(fit(slice(None))), alone, atol=1e-10)
    second = fit(slice(None)).of("second")
    assert second.posterior.std()[0] == 0
    assert second.estimate(bw.Power(3))[0] == 0.3
    assert_allclose(fit(slice(None)).posterior[1].mean(), alone[0, 1])


def test_draws_follow_the_distribution():
    fit = bw.OneSample(se=[1.0, 0.2], within=bw.Near(stats.expon())).fit([0.5, -1.0])
    levels = fit.posterior.cdf(fit.posterior.rvs((2000, 2), rng=0))
    assert stats.kstest(levels, "uniform").pvalue.min() > 0.001


def test_a_model_keeps_its_own_copy_of_a_distribution():
    prior = stats.norm(loc=0.0)
    model = bw.OneSample(se=1.0, within=LINE, prior=prior)
    prior.kwds["loc"] = 5.0
    assert_allclose(model.fit(1.0).estimate(), 0.5)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (lambda: {"within": bw.Near(stats.norm(1))}, ValueError, "tolerance must be zero or more"),
        (lambda: {"within": bw.Ball(stats.norm(1))}, ValueError, "radius must be zero or more"),
        (lambda: {"within": bw.AtLeast(stats.gamma)}, TypeError, "frozen"),
        (lambda: {"within": bw.AtLeast(stats.norm(0, -1))}, ValueError, "invalid parameters"),
        (lambda: {"within": bw.AtLeast(stats.norm([0, 1]))}, bw.UnsupportedError, "each row"),
        (lambda: {"within": bw.AtLeast(stats.norm()), "df": 4}, bw.UnsupportedError, "finite df"),
        (lambda: {"within": bw.AtLeast(0), "prior": "boundary"}, ValueError, "two finite bounds"),
        (lambda: {"within": bw.AtLeast(0), "prior": "flat"}, ValueError, "prior must be"),
        (lambda: {"within": bw.AtMost([1, -1]), "prior": stats.expon()}, ValueError, "row 1"),
        (lambda: {"within": bw.Between(0.2, 0.8), "prior": stats.poisson(1)}, ValueError, "some"),
        (lambda: {"within": bw.Ball(1), "prior": stats.norm()}, bw.UnsupportedError, "Ball"),
        (lambda: {"within": bw.Box(0, 1), "prior": "boundary"}, bw.UnsupportedError, "Box"),
        (lambda: {"within": LINE, "prior": stats.poisson(1e7)}, bw.UnsupportedError, "at most"),
    ],
)
def test_what_cannot_work_is_refused_by_name(options, error, message):
    with pytest.raises(error, match=message):
        bw.OneSample(se=1.0, **options())


def test_the_flat_prior_imports_none_of_this():
    program = (
        "import sys, boundwise as bw; bw.OneSample(se=1.0, within=bw.AtLeast(0)).fit(1).estimate();"
        "assert not {'scipy.stats', 'boundwise.models.priors'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_batch_with_a_standard_error_each_is_conjugate_too(threads, monkeypatch):
    monkeypatch.setenv("BOUNDWISE_THREADS", threads)
    rng = np.random.default_rng(1)
    x, se = rng.normal(size=12_000), rng.uniform(0.8, 1.2, 12_000)
    posterior = bw.OneSample(se=se, within=bw.AtLeast(0), prior=stats.norm()).fit(x).posterior
    exact = bw.distributions.TruncatedNormal(x / (1 + se**2), se / np.hypot(1, se), lower=0)
    assert_allclose(posterior.mean(), exact.mean(), rtol=1e-10)
    assert_allclose(posterior.median(), exact.median(), rtol=1e-10)


def test_many_draws_of_a_discrete_posterior_are_exactly_its_atoms():
    posterior = bw.OneSample(se=1, within=bw.Between(0.1, 0.7), prior="boundary").fit(0).posterior
    assert set(posterior.rvs(5000, rng=0)) == {0.1, 0.7}


def test_a_newer_scipy_distribution_never_changes_silently_in_a_pickle():
    model = bw.OneSample(se=1.0, within=LINE, prior=stats.Normal(mu=4.0, sigma=1.0))
    assert_allclose(model.fit(0.0).estimate(), 2.0)
    if pickle.loads(pickle.dumps(model.prior)).mean() == 4.0:
        assert_allclose(pickle.loads(pickle.dumps(model)).fit(0.0).estimate(), 2.0)
    else:
        with pytest.raises(ValueError, match="lost the parameters"):
            pickle.loads(pickle.dumps(model))


def test_a_spike_that_cannot_be_found_is_an_error():
    parts = [stats.Normal(), stats.Normal(mu=1.2345, sigma=1e-7)]
    with pytest.raises(ValueError, match=r"integrates to 0\.999"):
        bw.OneSample(se=1.0, within=LINE, prior=stats.Mixture(parts, weights=[0.9999, 0.0001]))


@pytest.mark.parametrize("prior", ["boundary", stats.expon()], ids=["atoms", "density"])
def test_a_fit_can_be_drawn(prior):
    from matplotlib.figure import Figure

    fit = bw.OneSample(se=1.0, within=bw.Between(0, 2), prior=prior).fit(0.3)
    assert hasattr(fit.posterior, "pmf") == (prior == "boundary")
    assert "posterior" in fit.plot(ax=Figure().add_subplot()).get_legend_handles_labels()[1]


@pytest.mark.parametrize("tolerance", [0.1, 0.3, 1.7])
def test_quantiles_of_the_boundary_posterior_are_its_atoms(tolerance):
    x = np.linspace(-1, 1, 41)
    ball = bw.OneSample(se=0.7, within=bw.Ball(tolerance), prior="boundary").fit(x[:, None])
    moved = bw.TwoSample(se1=0.7, se2=0, difference=bw.Near(tolerance), prior="boundary")
    share = 1 / (1 + np.exp(2 * tolerance * x / 0.7**2))
    for law, centre in (ball.of(0).posterior, 0.0), (moved.fit(x + 0.2, 0.2).posterior, 0.2):
        lowest = law.ppf(1e-6)
        assert np.all(lowest == centre - tolerance)
        assert np.all(law.isf(1e-6) == centre + tolerance)
        assert_allclose([law.pmf(lowest), law.cdf(lowest)], [share, share], rtol=1e-13)


def test_a_radius_with_a_largest_value_has_credible_intervals():
    fit = bw.OneSample(se=1.0, within=bw.Ball(stats.uniform(1, 2))).fit([1.0, 2.0, 0.5])
    nodes, weights = np.polynomial.legendre.leggauss(40)

    def mass_above(start):
        """Over the first coordinate t, and the radii m that reach it."""
        t = start + (3 - start) * (nodes + 1) / 2
        least = np.maximum(np.abs(t), 1)[:, None]
        m = least + (3 - least) * (nodes + 1) / 2
        rest = stats.ncx2.cdf(m**2 - t[:, None] ** 2, 2, 4.25) / m**3 * (3 - least)
        return (3 - start) * (stats.norm.pdf(t - 1) * (rest @ weights)) @ weights

    tails = np.array([1e-2, 1e-9])
    near, far = map(mass_above, fit.of(0).posterior.isf(tails))
    assert far / near == pytest.approx(1e-7, rel=1e-8)


def test_the_thin_tail_beside_the_largest_tolerance():
    law = bw.OneSample(se=0.7, within=bw.Near(stats.uniform(1, 2))).fit(1e6).posterior
    # The prior falls to 0 in a straight line, so the distance from 3 has a gamma law.
    expected = stats.gamma(2, scale=0.7**2 / (1e6 - 3)).ppf(1e-6)
    assert 3 - law.isf(1e-6) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("bound", [stats.uniform(2, 1e-12), stats.gamma(1e10, scale=2e-10)])
def test_a_bound_as_narrow_as_rounding_allows(bound):
    for kind, x in (bw.Ball, [1.0, 0.5]), (bw.AtLeast, 1.0):
        fixed, narrow = (
            bw.TwoSample(se1=1, se2=1, difference=kind(m)).fit(x, 0) for m in (2, bound)
        )
        assert_allclose(narrow.estimate(), fixed.estimate(), atol=1e-8)
        # SciPy's own gamma density has only four or five digits at this shape.
        assert_allclose(narrow.posterior.std(), fixed.posterior.std(), atol=1e-5)


def test_a_coordinate_under_a_radius_as_narrow_as_rounding_allows():
    fixed, narrow = (
        bw.OneSample(se=0.7, within=bw.Ball(m)).fit([1.0, 0.5]).of(0).interval(0.9, "equal-tailed")
        for m in (2, stats.uniform(2, 1e-12))
    )
    assert_allclose(narrow, fixed, atol=1e-5)  # doubles put just 2,000 points in that range


def test_a_discrete_radius_mixes_the_fixed_ones():
    x, radii = [1.0, 0.5], np.array([1.0, 2.0, 3.0])
    fixed = bw.OneSample(se=0.7, within=bw.Ball(radii)).fit(x)
    shares = np.exp(fixed.log_mass) / radii**2
    mixed = bw.OneSample(se=0.7, within=bw.Ball(stats.randint(1, 4))).fit(x)
    expected = fixed.of(0).posterior.cdf(0.8) @ shares / shares.sum()
    assert mixed.of(0).posterior.cdf(0.8) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(("dimension", "unit"), [(4, 1.0), (11, 1.0), (92, 1e73)])
def test_a_radius_that_may_be_near_zero_leaves_no_mass_at_the_centre(dimension, unit):
    x, (nodes, weights) = np.full(dimension, 0.2), np.polynomial.legendre.leggauss(60)
    radii = 2.5 * (nodes + 1)
    fixed = bw.OneSample(se=1.0, within=bw.Ball(radii)).fit(x)
    shares = weights * np.exp(fixed.log_mass - dimension * np.log(radii))
    mixed = bw.OneSample(se=unit, within=bw.Ball(stats.uniform(0, 5 * unit))).fit(x * unit)
    square = np.average(fixed.posterior.std() ** 2 + fixed.estimate() ** 2, 0, shares)
    assert_allclose((mixed.posterior.std() ** 2 + mixed.estimate() ** 2) / unit**2, square)
    below = np.average(fixed.of(0).posterior.cdf(0.0), weights=shares)
    assert_allclose(mixed.of(0).posterior.cdf(0.0), below, rtol=1e-9)


def test_every_atom_of_a_barely_blurred_posterior_is_found():
    fit = bw.TwoSample(se1=2.0, se2=1e-4, difference=LINE, prior=stats.poisson(10)).fit(9.0, 0.0)
    counts = np.arange(60)
    masses = stats.poisson(10).pmf(counts) * stats.norm.pdf(counts, 9, np.hypot(2, 1e-4))
    assert_allclose(fit.posterior.cdf(counts + 0.5), masses.cumsum() / masses.sum(), rtol=1e-9)


def test_a_laplace_prior_goes_on_where_scipys_density_underflows():
    model = bw.OneSample(se=1.0, within=LINE, prior=stats.laplace())
    fit = model.fit([-5000.0, 720.0, 800.0])
    assert_allclose(fit.estimate(), [-4999, 719, 799], rtol=1e-12)
    assert_allclose(fit.posterior.std(), 1, rtol=1e-9)
    # A normal likelihood 1000 scales below a Laplace bound pulls it down to just there.
    fit = bw.OneSample(se=1.0, within=bw.AtLeast(stats.laplace())).fit(-1000.0)
    assert_allclose(fit.estimate(), -999, rtol=1e-12)


def test_a_normal_tail_goes_on_too():
    fit = bw.OneSample(se=1.0, within=LINE, prior=stats.foldnorm(0)).fit([50.0, 1000.0])
    assert_allclose(fit.estimate(), [25, 500], rtol=1e-11)


@pytest.mark.parametrize(("within", "x"), [(LINE, 72.0), (LINE, 200.0), (bw.AtLeast(60), 3.0)])
def test_data_past_the_underflow_of_any_other_tail_are_refused(within, x):
    with pytest.raises(ValueError, match="favour values past 38"):
        bw.OneSample(se=1.0, within=within, prior=stats.rice(2)).fit(x)


def test_a_loss_may_look_past_such_a_tail():
    fit = bw.OneSample(se=1.0, within=LINE, prior=stats.rice(2)).fit(50.0)
    m = np.linspace(15, 55, 4001)
    logs = np.log(m * special.i0e(2 * m)) - (m - 2) ** 2 / 2 - (m - 50) ** 2 / 2
    exact = (special.logsumexp(logs + 30 * m) - special.logsumexp(logs)) / 30
    assert_allclose(fit.estimate(bw.Linex(-30)), exact, rtol=1e-5)


def test_a_density_that_overflows_far_away_can_be_a_prior():
    class Plain(stats.rv_continuous):
        def _pdf(self, x):
            return np.vectorize(lambda v: 0.5 / math.cosh(v) ** 2)(x)

        def _ppf(self, q):
            return 0.5 * special.logit(q)

    plain, usual = (
        bw.OneSample(se=1.0, within=bw.AtLeast(0), prior=prior).fit(1.0).estimate()
        for prior in (Plain()(), stats.logistic(0, 0.5))
    )
    assert_allclose(plain, usual)


def test_data_beyond_the_kept_values_of_a_discrete_distribution_are_refused():
    prior = stats.poisson(5)
    with pytest.raises(ValueError, match=r"favour values past .*row 1"):
        bw.OneSample(se=1.0, within=LINE, prior=prior).fit([3.0, 300.0])
    with pytest.raises(ValueError, match="favour values past"):
        bw.OneSample(se=1.0, within=bw.Ball(stats.poisson(5, loc=1))).fit([300.0, 0.0])
    assert_allclose(bw.OneSample(se=1e6, within=LINE, prior=prior).fit(300.0).estimate(), 5)
    assert bw.OneSample(se=1.0, within=LINE, prior=stats.binom(5, 0)).fit(9.0).estimate() == 0


def test_a_power_loss_is_exact_under_a_spike_with_long_tails():
    fit = bw.OneSample(se=1.0, within=LINE, prior=stats.t(1.8, scale=1e-3)).fit(-3.5)
    assert_allclose(fit.estimate(bw.Power(2 + 1e-12)), fit.estimate(), rtol=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"within": bw.AtLeast(0), "prior": stats.gamma(0.5)},
        {"within": LINE, "prior": stats.norm(0, 0.01)},
        {"within": bw.Near(3), "prior": stats.laplace(0.3)},
        {"within": bw.AtMost(40), "prior": stats.poisson(3)},
        {"within": bw.AtMost(stats.cauchy())},
        {"within": bw.Near(stats.uniform(1, 2), of=5)},
    ],
    ids=["pole", "narrow", "kink", "atoms", "heavy", "near"],
)
def test_rows_that_share_nodes_agree_with_rows_that_adapt(options):
    rng = np.random.default_rng(2)
    x, se = rng.standard_cauchy(600), 10 ** rng.uniform(-1.5, 1, 600)

    def summary(rows):
        fit = bw.OneSample(se=se[rows], **options).fit(x[rows])
        return np.stack([fit.estimate() / se[rows], fit.predict(se[rows]).logpdf(fit.estimate())])

    few = [summary(slice(first, first + 15)) for first in range(0, 600, 15)]
    assert_allclose(summary(slice(None)), np.hstack(few), rtol=1e-9, atol=1e-8)


def test_a_width_that_varies_only_by_rounding_does_not_loosen_a_batch():
    rng = np.random.default_rng(0)
    x, options = rng.normal(size=40), {"se1": rng.uniform(0.7, 1.5, 40), "se2": 5.0}
    flat, given = (
        bw.TwoSample(**options, difference=bw.Near(0.3), prior=prior).fit(x, 0.0).posterior.std()
        for prior in ("uniform", stats.uniform(-1, 2))
    )
    assert_allclose(given, flat, rtol=1e-10)


@pytest.mark.parametrize(("kind", "x"), [(bw.AtLeast, 2e8), (bw.Near, -1e8), (bw.Near, 5.0)])
def test_a_single_bound_far_from_the_data_is_a_fixed_one(kind, x):
    atom, fixed = (
        bw.OneSample(se=1.0, within=kind(m)).fit(x) for m in (stats.randint(20_000, 20_001), 2e4)
    )
    slack = {"atol": 1e-8 * fixed.posterior.std(), "rtol": 1e-15}
    assert_allclose(atom.estimate(bw.Power(3)), fixed.estimate(bw.Power(3)), **slack)
    assert_allclose(atom.predict(0.02).isf(0.01), fixed.predict(0.02).isf(0.01), rtol=1e-13)


@pytest.mark.parametrize("distance", [1.0, 30.0])
def test_a_coordinate_under_a_narrow_radius_that_has_no_largest_value(distance):
    fixed, narrow = (
        bw.OneSample(se=1.0, within=bw.Ball(m)).fit([distance, distance / 2, 1]).of(0).posterior
        for m in (2, stats.lognorm(1e-6, scale=2))
    )
    assert_allclose(narrow.interval(0.95), fixed.interval(0.95), atol=1e-8)
