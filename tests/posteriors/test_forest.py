"""Trees and umbrellas that are integrated, against integrals that share no code with them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import boundwise as bw
from boundwise._truncated import polyhedron_grid
from boundwise.distributions.ordered import OrderedPosterior
from boundwise.distributions.polyhedral import PolyhedralPosterior
from tests.posteriors.cases import chain_rows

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


def test_the_root_of_equal_data_is_their_maximum(monkeypatch):
    monkeypatch.delattr(PolyhedralPosterior, "_sampler")
    model = bw.Estimates(within=bw.Tree(0, reverse=True), se=1)
    assert_allclose(model.fit(np.zeros(50)).posterior.mean()[0], 2.24907, atol=1e-4)
    quantiles = model.fit(np.zeros(8)).of(0).posterior.ppf([0.1, 0.9])
    assert_allclose(stats.norm.cdf(quantiles) ** 8, [0.1, 0.9], atol=1e-3)


@pytest.mark.parametrize(("far", "scales"), [(100.0, {"df": 40.0}), (1e4, {"df_each": 4.0})])
def test_a_long_branch_agrees_with_the_simple_order(far, scales):
    x = NOISE - far * (np.arange(SIZE) == 12)
    exact = OrderedPosterior(x, SE, **scales)
    posterior = PolyhedralPosterior(x, np.diag(SE**2), *chain_rows(SIZE), **scales)
    for name in "mean", "std", "invariant_mean":
        miss = getattr(posterior, name)() - getattr(exact, name)()
        assert_allclose(miss / exact.std(), 0, atol=1e-3)
    assert_allclose(posterior.log_mass, exact.log_mass, rtol=1e-3)


def test_simulation_agrees_on_an_umbrella_and_takes_over_where_a_grid_fails(monkeypatch):
    model = bw.Estimates(within=bw.Umbrella(3), se=SE[:8])
    x = 0.3 * NOISE[:8] - np.abs(np.arange(8) - 3)
    integrated = model.fit(x).posterior
    mean, std = integrated.mean(), integrated.std()
    assert_allclose(integrated.cov().diagonal(), std**2, rtol=1e-12)
    monkeypatch.setattr(polyhedron_grid, "_MOST_CELLS", 0)
    simulated = model.fit(x).posterior
    assert 0 < np.abs((simulated.mean() - mean) / std).max() < 0.004
