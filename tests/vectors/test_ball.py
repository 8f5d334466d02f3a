"""Fits under a ball against brute-force integration, simulation and the scalar formulas."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

X1, X2, RADIUS = np.array([1.9, -0.7]), np.array([0.2, 0.4]), 1.5


def disc(radius, surface=False):
    """Points and weights that integrate smooth functions over a disc, or round its edge."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    lengths = np.array([radius]) if surface else radius * (nodes + 1) / 2
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    points = lengths[:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return points.reshape(-1, 2), np.repeat(1.0 if surface else weights * lengths, 96)


def mixture(se1, se2, corr, points, weights):
    """The posterior of θ1 as normal laws: their weights, their means and their one variance."""
    variance, covariance = se1**2 + se2**2 - 2 * corr * se1 * se2, se1**2 - corr * se1 * se2
    weights = weights * np.exp(-((points - (X1 - X2)) ** 2).sum(axis=1) / (2 * variance))
    means = X1 + covariance / variance * (points - (X1 - X2))
    return weights / weights.sum(), means, max(se1**2 - covariance**2 / variance, 0.0)


def moments(weights, means, variance):
    return weights @ means, np.cov(means.T, aweights=weights, ddof=0) + variance * np.eye(2)


def uncertain_disc():
    nodes, weights = np.polynomial.legendre.leggauss(16)
    parts = [disc(1.5 + node) for node in nodes]
    shares = [w * inner / inner.sum() for w, (_, inner) in zip(weights, parts, strict=True)]
    return np.vstack([points for points, _ in parts]), np.concatenate(shares)


PRIORS = {
    "uniform": ({"difference": bw.Ball(RADIUS)}, disc(RADIUS)),
    "boundary": ({"difference": bw.Ball(RADIUS), "prior": "boundary"}, disc(RADIUS, True)),
    "uncertain": ({"difference": bw.Ball(stats.uniform(0.5, 2))}, uncertain_disc()),
}


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(("se2", "corr"), [(0.0, 0.0), (0.9, 0.0), (1.6, 0.8), (1.6, 0.5)])
def test_posterior_moments_and_prediction_match_brute_force(prior, se2, corr):
    options, rule = PRIORS[prior]
    fit = bw.TwoSample(se1=0.8, se2=se2, corr=corr, **options).fit(X1, X2)
    weights, means, variance = mixture(0.8, se2, corr, *rule)
    mean, cov = moments(weights, means, variance)
    assert_allclose(fit.estimate(), mean, atol=1e-10)
    assert_allclose(fit.posterior.mean(), mean, atol=1e-10)
    assert_allclose(fit.posterior.cov(), cov, atol=1e-10)
    assert_allclose(fit.posterior.std() ** 2, np.diag(cov), atol=1e-10)
    y = np.array([0.3, 0.9])
    density = weights @ stats.norm.pdf(y, means, np.sqrt(variance + 0.49)).prod(axis=1)
    assert_allclose(fit.predict(0.7).logpdf(y), np.log(density), atol=1e-10)


@pytest.mark.parametrize("prior", PRIORS)
def test_a_contrast_matches_brute_force(prior):
    options, rule = PRIORS[prior]
    part = bw.TwoSample(se1=0.8, se2=0.9, **options).fit(X1, X2).of([1.0, 2.0])
    weights, means, variance = mixture(0.8, 0.9, 0.0, *rule)
    centres, spread = means @ [1.0, 2.0], np.sqrt(5 * variance)
    y = np.array([-1.0, 1.5])
    below = stats.norm.cdf(y[:, None], centres, spread) @ weights
    assert_allclose(part.posterior.cdf(y), below, rtol=1e-9)
    assert_allclose(part.estimate(), weights @ centres, rtol=1e-10)


def test_a_coordinate_has_its_own_estimates_and_predictions():
    fit = bw.TwoSample(se1=0.8, se2=0.9, difference=bw.Ball(RADIUS)).fit(X1, X2)
    weights, means, variance = mixture(0.8, 0.9, 0.0, *disc(RADIUS))
    growth = weights @ np.exp(-means / 0.8 + variance / 1.28)
    assert_allclose(fit.estimate(bw.Linex(1.0)), -0.8 * np.log(growth), atol=1e-9)
    grid = np.linspace(-7, 9, 161)
    density = (stats.norm.pdf(grid[:, None], means[:, 0], np.sqrt(variance + 2)) @ weights) ** 2
    future = fit.of(0).predict(1.0, bw.Hellinger())
    assert_allclose(future.pdf(grid[70:90:5]), 10 * density[70:90:5] / density.sum(), rtol=1e-9)


def test_the_marginal_of_one_sample_is_a_normal_density_times_a_smaller_balls_mass():
    x = np.array([1.0, -2.0, 0.5, 0.3])
    marginal = bw.OneSample(se=1.0, within=bw.Ball(2.0)).fit(x).posterior.marginal(1)
    t = np.array([-1.9, 0.0, 1.2])
    rest = stats.ncx2.cdf(4 - t**2, 3, x @ x - 4) / stats.ncx2.cdf(4, 4, x @ x)
    assert_allclose(marginal.pdf(t), stats.norm.pdf(t, -2) * rest, rtol=1e-10)
    assert_allclose(marginal.support(), [-2, 2], atol=1e-15)


def test_the_marginal_on_a_sphere_in_three_dimensions_is_exponential():
    fit = bw.OneSample(se=1.0, within=bw.Ball(2.0), prior="boundary").fit([1.0, 0.0, 0.0])
    t = np.array([-1.5, 0.2, 1.9])
    assert_allclose(fit.of(0).posterior.pdf(t), np.exp(t) / (2 * np.sinh(2)), rtol=1e-10)
    across = special.i0(np.sqrt(4 - t**2)) / (2 * np.sinh(2))
    assert_allclose(fit.of(1).posterior.pdf(t), across, rtol=1e-10)


@pytest.mark.parametrize("dimension", [1, 2, 7])
@pytest.mark.parametrize("alpha", [None, -1.0, 0.5, 1.0])
def test_draws_have_the_stated_moments(dimension, alpha):
    x = np.linspace(2.0, 0.5, dimension)
    fit = bw.OneSample(se=1.0, within=bw.Ball(1.5)).fit(x)
    law = fit.posterior if alpha is None else fit.predict(0.4, bw.Alpha(alpha))
    draws = law.rvs(40_000, rng=1)
    assert_allclose(draws.mean(axis=0), law.mean(), atol=4 * law.std().max() / 200)
    assert_allclose(np.cov(draws.T), law.cov().squeeze(), atol=6 * law.std().max() ** 2 / 200)
    assert alpha is not None or bw.Ball(1.5).contains(draws).all()


def test_draws_of_several_rows_follow_their_own_marginals():
    fit = bw.TwoSample(se1=[0.5, 2.0], se2=1.0, difference=bw.Ball(1.0)).fit([X1, -3 * X1], X2)
    future = fit.predict(0.3, bw.Hellinger())
    levels = future.marginal(0).cdf(future.rvs((2000, 2), rng=2)[..., 0])
    assert stats.kstest(levels, "uniform").pvalue.min() > 0.001


@pytest.mark.parametrize("d", [0.0, -0.6, 3.0, -1e6])
@pytest.mark.parametrize("se2", [0.0, 0.7])
def test_one_dimension_is_an_interval(d, se2):
    vector = bw.TwoSample(se1=1.0, se2=se2, difference=bw.Ball(2.0)).fit([d], [0.0])
    scalar = bw.TwoSample(se1=1.0, se2=se2, difference=bw.Near(2.0)).fit(d, 0.0)
    spread = scalar.posterior.std()
    assert_allclose(vector.posterior.std(), spread, rtol=1e-8)
    for kind in "shortest", "equal-tailed":
        ends = np.ravel(vector.interval(0.9, kind))
        assert_allclose(ends, scalar.interval(0.9, kind), rtol=1e-15, atol=1e-8 * spread)
    assert_allclose(vector.conflict_pvalue, scalar.conflict_pvalue, rtol=1e-12)
    assert_allclose(vector.log_mass, scalar.log_mass, rtol=1e-12)
    future, y = scalar.predict(0.5, bw.Alpha(0.3)), scalar.estimate() + 0.4
    assert_allclose(vector.predict(0.5, bw.Alpha(0.3)).logpdf([y]), future.logpdf(y), atol=1e-9)
    dual = vector.predict(0.5, bw.Hellinger(), "dual").mean()
    assert_allclose(dual, scalar.predict(0.5, bw.Hellinger(), "dual").mean(), atol=1e-9)


def test_the_conflict_test_and_the_mass_are_noncentral_chi_squared():
    x = np.array([[0.5, 0.1, 0.2], [2.0, 2.0, 1.0], [9.0, 0.0, 12.0]])
    fit = bw.OneSample(se=0.5, within=bw.Ball(2.5)).fit(x)
    squares = (x**2).sum(axis=1) / 0.25
    assert_allclose(fit.conflict_pvalue, [1, *stats.ncx2.sf(squares[1:], 3, 25)], rtol=1e-10)
    assert_allclose(fit.log_mass[:2], stats.ncx2.logcdf(25, 3, squares[:2]), rtol=1e-10)


@pytest.mark.filterwarnings("error::boundwise.ConflictWarning")
@pytest.mark.parametrize("se", [1.0, [1.0, 0.9]])
def test_only_a_real_conflict_warns(se):
    model = bw.OneSample(se=se, within=bw.Ball(1.0))
    model.fit([[2.0, 2.0], [0.0, 0.0]])
    with pytest.warns(bw.ConflictWarning, match="row 1"):
        model.fit([[2.0, 2.0], [5.0, 5.0]])


@pytest.mark.parametrize("se2", [0.0, 1.0])
def test_default_intervals_keep_their_level_on_the_surface(se2):
    rng, truth = np.random.default_rng(3), np.array([1.0, 0.0, 0.0])
    x1, x2 = truth + rng.normal(size=(20_000, 3)), se2 * rng.normal(size=(20_000, 3))
    fit = bw.TwoSample(se1=1.0, se2=se2, difference=bw.Ball(1.0)).fit(x1, x2)
    lower, upper = fit.interval(0.9)
    assert ((lower <= truth) & (truth <= upper)).mean(axis=0).min() > 0.894
    assert_allclose(fit.of(0).interval(0.9), [lower[:, 0], upper[:, 0]], atol=1e-14)
    lower, upper = fit.interval(0.9, "simultaneous")
    assert ((lower <= truth) & (truth <= upper)).all(axis=1).mean() > 0.894


def test_the_second_mean_and_the_difference_agree_with_the_first():
    fit = bw.TwoSample(se1=0.8, se2=1.3, corr=0.3, difference=bw.Ball(1.0)).fit(X1, X2)
    assert_allclose(fit.estimate() - fit.of("second").estimate(), fit.of("difference").estimate())
    assert_allclose(np.linalg.norm(fit.of("difference").estimate(rule="mle")), 1.0)


def test_rows_are_fitted_as_if_alone_and_a_missing_one_stays_missing():
    se2, radius = np.array([0.0, 1.0, 1.0, 1.0]), np.array([1.0, 0.0, 2.0, 2.0])
    x = np.array([X1, X1, X2, [np.nan, 1.0]])
    fit = pickle.loads(
        pickle.dumps(bw.TwoSample(se1=1, se2=se2, difference=bw.Ball(radius)).fit(x, X2))
    )

    def results(fit):
        log_density = fit.predict(1.0, bw.Hellinger()).logpdf(X1)[..., None]
        tests = np.stack([fit.conflict_pvalue, fit.log_mass], axis=-1)
        parts = fit.estimate(), fit.estimate(rule="mle"), fit.posterior.std(), *fit.interval()
        return np.concatenate([*parts, log_density, tests], axis=-1)

    together = results(fit)
    for row in range(3):
        alone = bw.TwoSample(se1=1, se2=se2[row], difference=bw.Ball(radius[row])).fit(x[row], X2)
        assert_allclose(together[row], results(alone), rtol=1e-10, atol=1e-12)
    assert np.isnan(together[3]).all()
    assert len(repr(fit.summary()).splitlines()) > 8


def sizes(low, high):
    return st.floats(low, high).map(lambda power: 10.0**power)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(sizes(-8, 6), sizes(-8, 8), sizes(-3, 3), sizes(-100, 100), st.integers(1, 300))
def test_any_scale_gives_finite_results_inside_the_ball(radius, distance, sd, unit, dimension):
    x = np.full(dimension, distance * unit / np.sqrt(dimension))
    fit = bw.OneSample(se=unit, within=bw.Ball(radius * unit)).fit(x)
    assert np.linalg.norm(fit.estimate() / unit) <= min(radius, distance) * (1 + 1e-12)
    assert np.all((fit.posterior.std() > 0) & (fit.posterior.std() <= unit * (1 + 1e-8)))
    future = fit.predict(sd * unit, bw.Hellinger())
    assert np.isfinite(future.logpdf(future.rvs(3, rng=0))).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bw.Ball(-1), ValueError, "radius must be"),
        (lambda: bw.OneSample(se=1, within=bw.Ball(1), df=5), bw.UnsupportedError, "finite df"),
        (lambda: bw.OneSample(se=1, within=bw.Ball(1)).fit(0.5), ValueError, "vectors"),
        (
            lambda: bw.OneSample(se=[1, 2], within=bw.Ball(1)).fit(np.ones((3, 2))),
            ValueError,
            "rows",
        ),
        (lambda: bw.OneSample(se=1, within=bw.Ball(1)).fit(X2).of(2), ValueError, "coordinate 2"),
        (
            lambda: bw.OneSample(se=1, within=bw.Ball(1)).fit(X2).of([1, 2, 3]),
            ValueError,
            "2 weights",
        ),
        (
            lambda: bw.TwoSample(se1=1, se2=1, difference=bw.Ball(1)).fit([1, 2], [1, 2, 3]),
            ValueError,
            "x1 has 2, x2 has 3",
        ),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
