"""Every kind of prior against a fixed fine quadrature of its density in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

X1, X2, SE1 = 1.3, 0.4, 0.8


def rule(density, *edges):
    """Tanh-sinh points and weights between each pair of edges, which may be singularities."""
    t = np.linspace(-3.6, 3.6, 481)
    share = special.expit(np.pi * np.sinh(t))
    slope = np.pi * np.cosh(t) * share * special.expit(-np.pi * np.sinh(t)) * (t[1] - t[0])
    left, width = np.array(edges[:-1])[:, None], np.diff(edges)[:, None]
    points = (left + width * share).ravel()
    return points, (width * slope).ravel() * density(points)


HISTOGRAM = stats.rv_histogram(([3.0, 0.0, 1.0], [-2.0, -1.0, 1.0, 2.5]), density=True)
SPIKED = stats.Mixture([stats.Normal(), stats.Normal(mu=2, sigma=1e-4)], weights=[0.8, 0.2])
THREE = stats.rv_discrete(values=([0.5, 1.0, 3.0], [0.2, 0.5, 0.3]))

CASES = {
    "boundary": (bw.Between(-1, 2), "boundary", (np.array([-1.0, 2.0]), np.ones(2))),
    "cauchy": (bw.AtLeast(-1), stats.cauchy(0, 0.1), rule(stats.cauchy(0, 0.1).pdf, -1, 0, 20)),
    "pole": (bw.AtMost(3), stats.gamma(0.5), rule(stats.gamma(0.5).pdf, 0, 3)),
    "kink": (bw.Near(4), stats.laplace(0.3), rule(stats.laplace(0.3).pdf, -4, 0.3, 4)),
    "gap": (bw.AtMost(2), HISTOGRAM, rule(HISTOGRAM.pdf, -2, -1, 1, 2)),
    "spike": (bw.Near(5), SPIKED, rule(SPIKED.pdf, -5, 1.999, 2.001, 5)),
    "counts": (bw.AtLeast(1), stats.poisson(2), (np.r_[1.0:40], stats.poisson(2).pmf(np.r_[1:40]))),
    "at least": (
        bw.AtLeast(stats.norm(1, 0.5)),
        "uniform",
        rule(stats.norm(1, 0.5).cdf, -9, 1, 20),
    ),
    "at most": (bw.AtMost(stats.expon()), "uniform", rule(stats.expon.sf, -20, 0, 20)),
    "near": (
        bw.Near(stats.expon(scale=0.7)),
        "uniform",
        rule(lambda v: special.exp1(np.maximum(np.abs(v), 1e-300) / 0.7), -20, 0, 20),
    ),
    "three tolerances": (
        bw.Near(THREE, of=0.25),
        "uniform",
        rule(
            lambda v: (np.abs(v - 0.25)[:, None] < THREE.xk) @ (THREE.pk / THREE.xk),
            *(0.25 + np.array([-3, -1, -0.5, 0.5, 1, 3])),
        ),
    ),
}
every_case = pytest.mark.parametrize("name", CASES)


def fit_and_mixture(name, se2, corr=0.0):
    """The fit, and its posterior as normal laws: weights, means and one standard deviation."""
    constraint, prior, (points, weights) = CASES[name]
    model = bw.TwoSample(se1=SE1, se2=se2, corr=corr, difference=constraint, prior=prior)
    variance, covariance = SE1**2 + se2**2 - 2 * corr * SE1 * se2, SE1**2 - corr * SE1 * se2
    weights = weights * np.exp(-((points - (X1 - X2)) ** 2) / (2 * variance))
    means = X1 + covariance / variance * (points - (X1 - X2))
    noise = np.sqrt(max(SE1**2 - covariance**2 / variance, 0.0))
    return model.fit(X1, X2), weights / weights.sum(), means, noise


@every_case
@pytest.mark.parametrize(("se2", "corr"), [(0.0, 0.0), (0.3, 0.0), (1.5, 0.9)])
def test_moments_and_the_kl_prediction(name, se2, corr):
    fit, weights, means, noise = fit_and_mixture(name, se2, corr)
    mean = weights @ means
    assert_allclose([fit.estimate(), fit.posterior.mean()], mean, atol=1e-9)
    assert_allclose(fit.posterior.var(), weights @ (means - mean) ** 2 + noise**2, rtol=1e-9)
    parts, y = stats.norm(means, np.hypot(noise, 0.5)), np.array([[-2.0], [1.0], [5.0]])
    future = fit.predict(0.5)
    assert_allclose(future.pdf(y[:, 0]), parts.pdf(y) @ weights, rtol=1e-9)
    assert_allclose(future.sf(y[:, 0]), parts.sf(y) @ weights, rtol=1e-9)


@every_case
def test_another_divergence(name):
    fit, weights, means, noise = fit_and_mixture(name, 0.6)
    y, power = np.linspace(-7, 9, 201), 2 / (1 - 0.3)
    density = (stats.norm.pdf(y[:, None], means, np.sqrt(noise**2 + power / 4)) @ weights) ** power
    density /= density.sum()
    future = fit.predict(0.5, bw.Alpha(0.3))
    assert_allclose(future.pdf(y[50:150:10]) * 0.08, density[50:150:10], rtol=1e-9)
    assert_allclose(future.mean(), density @ y, atol=1e-9)
    assert_allclose(fit.predict(0.5, bw.ReverseKL()).mean(), weights @ means, atol=1e-9)


@pytest.mark.parametrize("name", ["boundary", "cauchy", "at least", "near"])
def test_credible_intervals(name):
    fit, weights, means, noise = fit_and_mixture(name, 0.6)
    parts = stats.norm(means, noise)
    ends = np.array(fit.interval(1 - 2e-6, "equal-tailed"))
    tails = parts.cdf(ends[0]) @ weights, parts.sf(ends[1]) @ weights
    assert_allclose(tails, 1e-6, rtol=1e-8)
    ends = np.array(fit.interval(0.9, "shortest"))[:, None]
    assert_allclose(np.diff(parts.cdf(ends) @ weights), 0.9, rtol=1e-10)
    assert_allclose(*(parts.pdf(ends) @ weights), rtol=1e-8)


LOSSES = [
    bw.Linex(-3),
    bw.Linex(1e-5),
    bw.Power(2, under=4),
    bw.ReflectedNormal(0.1),
    bw.Loss(np.cosh),
]


@pytest.mark.parametrize("name", ["boundary", "at least"])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_any_loss_finds_the_lowest_expected_loss(name, loss):
    fit, weights, means, noise = fit_and_mixture(name, 0.3)
    t, step = rule(np.ones_like, -12, -3, 0, 3, 12)
    slope = (loss(t * (1 + 1e-5)) - loss(t * (1 - 1e-5))) / (2e-5 * np.where(t == 0, 1, t))
    if isinstance(loss, bw.Linex):
        slope = loss.a * np.expm1(loss.a * t)
    kept = weights > 1e-20

    def gradient(estimate):
        z = (estimate - SE1 * t[:, None] - means[kept]) / noise
        return (step * slope) @ np.exp(-0.5 * z * z) @ weights[kept]

    estimate = fit.estimate(loss)
    assert gradient(estimate - 1e-7) < 0 < gradient(estimate + 1e-7)


def test_a_bounded_loss_picks_the_higher_of_two_peaks():
    fit = bw.OneSample(se=1.0, within=bw.Near(3), prior="boundary").fit([-0.05, 0.05])
    assert_allclose(fit.estimate(bw.ReflectedNormal(0.5)), [-3, 3], atol=1e-7)
    assert_allclose(fit.estimate(bw.Power(0.5)), [-3, 3], atol=1e-12)
    odds = np.exp(0.3)
    root = optimize.brentq(lambda e: (e + 3) ** 2 - odds * (3 - e) ** 2, -3, 3)
    assert_allclose(fit.estimate(bw.Power(3)), [-root, root], atol=1e-7)


def test_a_narrow_bounded_loss_finds_the_mode():
    # The density is in proportion to θ·exp(−θ − (θ − 1)²/2), whose mode is 1.
    fit = bw.OneSample(se=1.0, within=bw.AtLeast(0), prior=stats.gamma(2)).fit(1.0)
    assert_allclose(fit.estimate(bw.ReflectedNormal(1e-10)), 1, atol=1e-8)


def test_a_narrow_bounded_loss_finds_a_pole_that_holds_little_mass():
    fit = bw.OneSample(se=1.6, within=bw.Near(stats.uniform(0, 6.5))).fit(3.0)
    assert abs(fit.estimate(bw.ReflectedNormal(1e-8))) < 1e-4


@pytest.mark.parametrize("loss", [bw.Power(0.1), bw.ReflectedNormal(1e-8)], ids=repr)
def test_the_best_atom_is_found_between_the_quantiles(loss):
    points = np.arange(60.0)
    masses = np.where(points == 33, 1.9, 1.0)
    prior = stats.rv_discrete(values=(points, masses / masses.sum()))
    fit = bw.OneSample(se=100.0, within=bw.AtLeast(0), prior=prior).fit(30.0)
    costs = loss(np.subtract.outer(points, points) / 100) @ fit.posterior.pmf(points)
    assert_allclose(fit.estimate(loss), points[costs.argmin()], atol=1e-9)


def test_no_mass_hides_beside_your_own_loss_far_from_the_data():
    fit = bw.OneSample(se=0.64, within=bw.AtLeast(stats.norm(0, 0.003))).fit(-1345.0)
    assert_allclose(fit.estimate(bw.Loss(lambda t: t**4)), fit.estimate(bw.Power(4)), rtol=1e-7)


def test_your_own_loss_may_bend_just_beside_an_atom():
    fit = bw.OneSample(se=1.0, within=bw.Between(0, 1), prior="boundary").fit(-14.0)
    lopsided, odds = bw.Loss(lambda t: t * t * np.where(t < 0, 0.2, 1)), 0.2 * np.exp(-14.5)
    assert_allclose(fit.estimate(lopsided), odds / (1 + odds), rtol=1e-4)


def test_your_own_loss_may_cancel_on_a_narrow_posterior():
    fit = bw.OneSample(se=1.0, within=bw.AtLeast(0), prior=stats.gamma(2, scale=1e-5)).fit(0.0)
    assert_allclose(fit.estimate(bw.Loss(lambda t: 1 - np.exp(-t * t))), fit.estimate(), rtol=1e-3)


@pytest.mark.parametrize("name", ["cauchy", "near"])
def test_the_second_mean_and_the_difference(name):
    fit, weights, _, _ = fit_and_mixture(name, 0.6)
    points = CASES[name][2][0]
    means = X2 - 0.36 * (points - (X1 - X2))
    assert_allclose(fit.of("difference").estimate(), weights @ points, atol=1e-10)
    assert_allclose(fit.of("second").estimate(), weights @ means, atol=1e-10)
    below = stats.norm.cdf(0.1, means, 0.48) @ weights
    assert_allclose(fit.of("second").posterior.cdf(0.1), below, rtol=1e-9)


BOUND = stats.gamma(3, scale=0.5)
EVIDENCE = {
    "AtLeast": lambda m: stats.norm.sf(m, 2.2, 0.7),
    "AtMost": lambda m: stats.norm.cdf(m, 2.2, 0.7),
    "Near": lambda m: (stats.norm.cdf(m, 2.2, 0.7) - stats.norm.cdf(-m, 2.2, 0.7)) / m,
    "Ball": lambda m: stats.ncx2.cdf((m / 0.7) ** 2, 3, (2.2 / 0.7) ** 2) / m**3,
}


@pytest.mark.parametrize("kind", EVIDENCE)
def test_the_posterior_of_the_bound(kind):
    model = bw.OneSample(se=0.7, within=getattr(bw, kind)(BOUND))
    bound = model.fit([0.0, 2.2, 0.0] if kind == "Ball" else 2.2).of("bound")
    m, weights = rule(lambda m: BOUND.pdf(m) * EVIDENCE[kind](m), 0, 2, 40)
    weights /= weights.sum()
    assert_allclose(bound.estimate(), weights @ m, rtol=1e-10)
    assert_allclose(bound.posterior.var(), weights @ (m - weights @ m) ** 2, rtol=1e-10)
    assert_allclose(bound.posterior.cdf(2.0), weights[: len(m) // 2].sum(), rtol=1e-10)
    assert bound.summary()["lower"] < bound.estimate(bw.Absolute()) < bound.summary()["upper"]
