import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from boundwise.distributions.ordered import OrderedPosterior
from boundwise.distributions.polyhedral import PolyhedralPosterior
from tests.posteriors.cases import assert_same_law, by_rejection, chain_rows

X, SE = np.array([0.5, -0.2, 0.4]), np.array([1.0, 0.5, 0.8])
LEVELS = np.array([0.01, 0.2, 0.5, 0.9])


def first_of_two(y, sd, power, df):
    """The Bayes density for θ₁ ≤ θ₂ on an even grid `y`. θ is integrated out exactly, then σ."""
    root = np.ones(1) if df == math.inf else np.exp(np.linspace(-7, 2, 150))
    prior = 1.0 if df == math.inf else stats.gamma.pdf(root**2, df / 2, scale=2 / df) * root**2
    total, offset = SE[0] ** 2 + power * sd**2, y[:, None] - X[0]
    centre = X[0] + offset * SE[0] ** 2 / total
    spread = math.sqrt(SE[1] ** 2 + SE[0] ** 2 * power * sd**2 / total)
    kernel = np.exp(-0.5 * (offset * root) ** 2 / total) * special.ndtr(
        (X[1] - centre) * root / spread
    )
    logs = power * np.log((kernel * prior * root ** (1 / power)).sum(axis=1) + 1e-300)
    return logs - special.logsumexp(logs) - math.log(y[1] - y[0])


@pytest.mark.parametrize("df", [math.inf, 9.0])
@pytest.mark.parametrize(("sd", "power"), [(0.7, 1), (0.001, 1), (0.7, 2), (0.3, 40.0)])
def test_a_group_is_predicted_as_by_direct_integration(sd, power, df):
    y = np.arange(-60, 60, 0.02)
    logs, near = first_of_two(y, sd, power, df), np.abs(y + 0.5) < 1.5
    law = OrderedPosterior(X[:2], SE[:2], df=df).predictive(0, sd, power)
    assert_allclose(law.logpdf(y[near]), logs[near], atol=1e-8)
    mean = np.exp(logs) @ y * 0.02
    assert_allclose([law.mean(), law.var()], [mean, np.exp(logs) @ (y - mean) ** 2 * 0.02], 1e-7)
    assert_allclose(law.sf(law.isf([1e-200, 1e-9, 0.3, 0.99])), [1e-200, 1e-9, 0.3, 0.99], 1e-9)
    if df == math.inf:
        exact = PolyhedralPosterior(X[:2], np.diag(SE[:2] ** 2), [-1, 1], 0, np.inf)
        assert_allclose(exact.predictive(0, sd, power).logpdf(y[near]), logs[near], atol=1e-8)


@pytest.mark.parametrize("df", [math.inf, 6.0])
@pytest.mark.parametrize(
    ("sd", "power"), [(0.0, 1), (0.01, 1), (0.7, 1), (0.7, 3), (0.7, math.inf)]
)
def test_simulated_laws_agree_with_integrated_ones(sd, power, df):
    both = (
        OrderedPosterior(X, SE, 0.0, df=df),
        PolyhedralPosterior(X, np.diag(SE**2), *chain_rows(3, 0), df),
    )
    exact, law = (p.predictive(0, sd, power) if sd else p.marginal(0) for p in both)
    y = exact.ppf(LEVELS)
    assert_allclose(law.cdf(y), LEVELS, atol=0.002)
    assert_allclose(law.pdf(y[1:]), exact.pdf(y[1:]), rtol=0.02)
    assert_allclose(law._shortest(0.9), exact._shortest(0.9), atol=0.03 * exact.std())


@pytest.mark.parametrize("scales", [{"df": 5.0}, {"df_each": [5.0, 7.0, 6.0]}], ids=str)
def test_the_largest_power_weights_by_precision(scales):
    theta, scale, _ = by_rejection(X, np.diag(SE**2), *chain_rows(3), **scales)
    precision, posterior = scale[:, 0] ** -2, OrderedPosterior(X, SE, **scales)
    law = posterior.predictive(0, 2.0, math.inf)
    assert_allclose(law.mean(), np.average(theta[:, 0], weights=precision), atol=0.01)
    assert_allclose(law.std(), 2 / math.sqrt(precision.mean()), rtol=0.005)
    if "df" in scales:
        assert_allclose(
            posterior.with_extra_df(2).mean(), precision @ theta / sum(precision), atol=0.01
        )


@pytest.mark.parametrize(
    ("corr", "scales"), [(0, {}), (0, {"df_each": [7.0, 9.0, 8.0]}), (0.4, {"df": 8.0})], ids=str
)
def test_the_joint_prediction_averages_the_density_of_the_noise(corr, scales):
    cov, sd = np.outer(SE, SE) * (corr + (1 - corr) * np.eye(3)), np.array([0.6, 1.5, 0.9])
    theta, scale, _ = by_rejection(X, cov, *chain_rows(3), **scales)
    posterior = OrderedPosterior(X, SE, **scales)
    if corr:
        posterior = PolyhedralPosterior(X, cov, *chain_rows(3), **scales)
    law, y = posterior.joint_predictive(sd), np.array([[0, 0, 1.0], [1, -1, 0]])
    densities = [stats.norm.pdf(point, theta, sd * scale).prod(axis=1).mean() for point in y]
    assert_allclose(np.exp(law.logpdf(y)), densities, rtol=0.02)
    futures = theta + sd * scale * np.random.default_rng(2).standard_normal(theta.shape)
    assert_same_law(law.rvs(20_000, rng=0), futures)
    assert_same_law(law.marginal([1, 1, 0]).rvs((20_000, 1), rng=0), futures @ [[1], [1], [0]])
    assert_allclose(law.cov(), np.cov(futures.T), atol=0.04)
    assert_allclose(law.std() ** 2, law.cov().diagonal())
    assert np.isnan(law.logpdf([0, np.nan, 0]))
