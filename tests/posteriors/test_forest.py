"""Trees and umbrellas that are integrated, against integrals that share no code with them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import boundwise as bw
from tests.posteriors.cases import assert_same_law, by_rejection

SIZE = 16
SE, NOISE = np.linspace(1.5, 0.5, SIZE), np.random.default_rng(0).standard_normal(SIZE)


def over_the_root(x, se, df=None):
    """The log masses of values of the root, and two moments of θ − x given each."""
    tail = np.geomspace(1e-3, 1e4, 300)
    t = np.r_[x.min() - 12 - tail[::-1], np.linspace(x.min() - 12, x.max() + 12, 3000)][:, None]
    z = (t - x) / se
    law = stats.norm() if df is None else stats.t(df)
    density, tail = law.logpdf(z), law.logsf(z)
    first = np.exp(density - tail) * (1 if df is None else (df + z * z) / (df - 1))
    second = 1 + z * first if df is None else (df + (df - 1) * z * first) / (df - 2)
    first[:, 0], second[:, 0] = z[:, 0], z[:, 0] ** 2
    logs = density[:, 0] + tail[:, 1:].sum(axis=1) + np.log(np.gradient(t[:, 0]) / se[0])
    return logs, se * first, se**2 * second


@pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")
@pytest.mark.parametrize("df", [None, 9.0])
@pytest.mark.parametrize(
    "x", [0 * NOISE, NOISE, np.r_[60.0, NOISE[1:]], np.r_[NOISE[1:], -200.0]], ids=range(4)
)
def test_a_tree_agrees_with_an_integral_over_its_root(x, df):
    logs, first, second = over_the_root(x, SE, df)
    shares, errors = special.softmax(logs), {} if df is None else {"df_each": df}
    std = np.sqrt(shares @ second - (shares @ first) ** 2)
    posterior = bw.Estimates(within=bw.Tree(0), se=SE, **errors).fit(x).posterior
    assert_allclose((posterior.mean() - x - shares @ first) / std, 0, atol=2e-4)
    assert_allclose(posterior.std(), std, rtol=2e-4)
    assert_allclose(posterior.log_mass, special.logsumexp(logs), rtol=2e-4)


def test_the_root_of_equal_data_is_their_maximum():
    model = bw.Estimates(within=bw.Tree(0, reverse=True), se=1)
    assert_allclose(model.fit(np.zeros(50)).posterior.mean()[0], 2.24907, atol=1e-4)
    quantiles = model.fit(np.zeros(8)).of(0).posterior.ppf([0.1, 0.9])
    assert_allclose(stats.norm.cdf(quantiles) ** 8, [0.1, 0.9], atol=1e-10)


@pytest.mark.parametrize("scales", [{}, {"df": 8.0}, {"df_each": [7.0, 9, 8, 12]}], ids=str)
@pytest.mark.parametrize(
    ("within", "rows"),
    [
        (bw.Umbrella(1) & bw.AtLeast(-1), [[-1, 1, 0, 0], [0, 1, -1, 0], [0, 0, 1, -1]]),
        (bw.Tree(2) & bw.AtLeast(-1), [[1, 0, -1, 0], [0, 1, -1, 0], [0, 0, -1, 1]]),
        (bw.AtLeast(-1) & "a <= d; c <= b", [[-1, 0, 0, 1], [0, 1, -1, 0]]),
    ],
    ids=["umbrella", "tree", "pairs"],
)
def test_draws_and_covariances_agree_with_rejection_sampling(within, rows, scales):
    x, se = 0.5 * NOISE[:4], SE[::4]
    ends = np.r_[np.zeros(len(rows)), -np.ones(4)], np.inf
    theta, _, log_mass = by_rejection(x, np.diag(se**2), np.r_[rows, np.eye(4)], *ends, **scales)
    posterior = bw.Estimates(within=within, se=se, names=list("abcd"), **scales).fit(x).posterior
    draws = posterior.rvs(20_000, rng=0)
    assert posterior.error == 0
    assert np.isfinite(posterior.logpdf(draws)).all()
    assert_same_law(np.c_[draws, np.diff(draws)], np.c_[theta, np.diff(theta)])
    assert_allclose(posterior.cov(), np.cov(theta.T), rtol=0.03, atol=0.01)
    assert_allclose(posterior.log_mass, log_mass, atol=0.02)


def test_a_pinned_root_leaves_independent_leaves():
    within = bw.Tree(0) & bw.Box([1, -np.inf, -np.inf], [1, np.inf, 4])
    posterior = bw.Estimates(within=within, se=2).fit([0.0, 0.5, 3.0]).posterior
    leaves = stats.truncnorm([0.25, -1], [np.inf, 0.5], [0.5, 3], 2)
    assert_allclose(posterior.mean(), [1, *leaves.mean()], rtol=1e-10)
    assert_allclose(posterior.cov(), np.diag([0, *leaves.var()]), atol=1e-10)


def test_a_tree_may_have_thousands_of_groups():
    posterior = bw.Estimates(within=bw.Tree(0), se=1).fit(np.zeros(3000)).posterior
    assert_allclose(posterior.log_mass, -np.log(3000), rtol=1e-10)
