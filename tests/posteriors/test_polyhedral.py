import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from boundwise import UnsupportedError
from boundwise._truncated.polyhedron import polytope, sampler
from boundwise.distributions import polyhedral
from boundwise.distributions.ordered import OrderedPosterior
from boundwise.distributions.polyhedral import PolyhedralPosterior
from tests.posteriors.cases import (
    assert_same_law,
    by_rejection,
    chain_rows,
    reference_errors,
    rows_of,
)
from tests.references import assert_within, cases

X = np.array([0.4, -0.3, 0.6])
COV = np.array([[1.0, 0.3, -0.4], [0.3, 0.5, 0.1], [-0.4, 0.1, 2.0]])
FIVE_ROWS = (
    np.array([[1, 0, 0], [0, 1, 0], [1, 1, 1], [-1, 1, 0], [2, 0, -1]]),
    np.array([0, -1, -np.inf, -2, -np.inf]),
    np.array([np.inf, np.inf, 2, 1, 1.5]),
)
ONE_ROW = np.array([[1.0, -2.0, 0.0]]), -1.0, 0.5


@cases("linear", lambda case: len(case["x"]) < 50)
def test_reference_values(case):
    posterior = PolyhedralPosterior(case["x"], case["cov"], *rows_of(case), case["df"] or math.inf)
    assert_within(reference_errors(posterior, case), 0.005)
    assert 0 < posterior.error <= 0.001
    assert posterior.independent_draws


def test_the_reported_error_is_the_real_one():
    exact, rows = OrderedPosterior(X, 1.0), chain_rows(3)
    runs = [PolyhedralPosterior(X, np.eye(3), *rows, rng=seed) for seed in range(30)]
    misses = np.array([(run.mean() - exact.mean()) / exact.std() / run.error for run in runs])
    assert 0.3 < np.sqrt((misses**2).mean(axis=0)).max() < 1.5


@pytest.mark.parametrize("rows", [FIVE_ROWS, ONE_ROW], ids=["five", "one"])
@pytest.mark.parametrize("scales", [{}, {"df": 8.0}, {"df_each": [7.0, 9.0, 8.0]}], ids=str)
def test_everything_agrees_with_rejection_sampling(rows, scales):
    cov = np.diag(COV.diagonal()) if "df_each" in scales else COV
    posterior = PolyhedralPosterior(X, cov, *rows, **scales, tolerance=0.003)
    theta, scale, log_mass = by_rejection(X, cov, *rows, **scales)
    assert_allclose(posterior.log_mass, log_mass, atol=0.03)
    assert_allclose(posterior.mean(), theta.mean(axis=0), atol=0.015)
    assert_allclose(posterior.cov(), np.cov(theta.T), rtol=0.02, atol=0.01)
    own, own_scale = posterior.draws_with_scale(20_000, 0)
    assert_same_law(np.c_[own, own @ rows[0].T], np.c_[theta, theta @ rows[0].T])
    if scales:
        assert_same_law(own_scale.reshape(len(own), -1) * own[:, 2:], scale * theta[:, 2:])
    if rows is FIVE_ROWS:
        law = posterior.marginal([-1, 1, 0])
        assert_same_law(law.rvs((10_000, 1), rng=0), np.diff(theta[:, :2]))
        assert_allclose(law.support(), (-2, 1))


@pytest.mark.parametrize("far", [30.0, 1e8])
@pytest.mark.parametrize("df", [math.inf, 5.0])
def test_data_far_outside(far, df):
    x = -far * np.arange(1, 6)
    exact = OrderedPosterior(x, 1.0, 0.0, df=df)
    posterior = PolyhedralPosterior(x, np.eye(5), *chain_rows(5, 0.0), df=df)
    assert np.all(np.abs(posterior.mean() - exact.mean()) < 0.005 * exact.std())
    assert_allclose(posterior.log_mass, exact.log_mass, rtol=1e-4)
    assert_same_law(posterior.rvs(5000, rng=0), exact.rvs(5000, rng=1))


@pytest.mark.parametrize("scales", [{}, {"df": 6.0}, {"df_each": 9.0}], ids=str)
def test_markov_chains_agree_with_integration(scales, monkeypatch):
    monkeypatch.setattr(sampler, "_LEAST_ACCEPTANCE", 2.0)
    monkeypatch.setattr(sampler, "_LEAST_EFFICIENCY", 2.0)
    x = np.array([1.5, 0.0, -1.0, 0.5])
    exact = OrderedPosterior(x, 1.0, -1.0, 1.0, **scales)
    posterior = PolyhedralPosterior(x, np.eye(4), *chain_rows(4, -1, 1), **scales, tolerance=0.003)
    assert not posterior.independent_draws
    assert np.all(np.abs(posterior.mean() - exact.mean()) < 4 * posterior.error * exact.std())
    assert_allclose(posterior.std(), exact.std(), rtol=0.02)
    assert_allclose(posterior.log_mass, exact.log_mass, atol=0.1)
    assert_same_law(posterior.rvs(4000, rng=0), exact.rvs(20_000, rng=0))


@pytest.mark.filterwarnings("ignore:With df_each")
def test_chains_find_the_right_mode_far_outside():
    x, se = [173, 165, -14, -194, 338], np.array([1.29, 1.42, 0.77, 0.75, 1.62])
    df = [45, 44, 53, 46, 31]
    exact, rows = OrderedPosterior(x, se, df_each=df), np.diff(np.eye(5), axis=0)
    posterior = PolyhedralPosterior(x, np.diag(se**2), rows, 0, np.inf, df_each=df, tolerance=0.03)
    assert np.all(np.abs(posterior.mean() - exact.mean()) < 0.1 * exact.std())
    assert_allclose(posterior.log_mass, exact.log_mass, atol=0.3)


def test_a_simulation_that_falls_short_says_so(monkeypatch):
    monkeypatch.setattr(sampler, "_BUDGET", 1.0)
    posterior = PolyhedralPosterior(X, COV, *FIVE_ROWS, tolerance=1e-5)
    with pytest.warns(UserWarning, match="stopped at an error") as caught:
        assert posterior.error > 1e-5
    assert caught[0].filename == __file__


@pytest.mark.parametrize("df", [math.inf, 5.0])
@pytest.mark.parametrize(
    "rows",
    [
        ([[1, -1, 0], [0, 1, -1]], 0, 0),
        ([[1, -1, 0], [0, 1, -1], [-1, 0, 1], [0, 0, 0], [2, -2, 0]], 0, np.inf),
    ],
    ids=["stated", "implied"],
)
def test_equalities_leave_the_common_mean(rows, df):
    precision = np.linalg.inv(COV)
    centre = precision.sum(axis=0) @ X / precision.sum()
    growth = (1 + (X - centre) @ precision @ (X - centre) / df) / (1 + 2 / df)
    law = stats.t(df + 2, centre, math.sqrt(growth / precision.sum()))
    posterior = PolyhedralPosterior(X, COV, *rows, df=df)
    assert_allclose(posterior.mean(), centre, rtol=1e-12)
    assert_allclose(posterior.cov(), law.var(), rtol=0.005)
    assert_allclose(posterior.logpdf([0.2] * 3), law.logpdf(0.2) - math.log(3) / 2, atol=0.005)
    assert_allclose(posterior.marginal(1).cdf(0.5), law.cdf(0.5), atol=0.001)
    assert posterior.log_mass == posterior.logpdf([0, 0, 0.1]) == -math.inf
    assert np.ptp(posterior.rvs(5, rng=0), axis=1).max() < 1e-14


def test_separate_variances_on_an_equality():
    posterior = PolyhedralPosterior([0, 3], np.diag([1, 4]), [[1, -1]], 0, 0, df_each=[4, 6])
    t = np.linspace(-60, 60, 12001)
    density = stats.t.pdf(t, 4) * stats.t.pdf(t, 6, 3, 2)
    density /= density.sum() * 0.01
    assert_allclose(posterior.mean(), density @ t * 0.01, atol=0.005)
    assert_allclose(posterior.logpdf([0, 0]), math.log(density[6000] / math.sqrt(2)), atol=0.01)


def test_a_box_of_independent_estimates_is_exact_at_any_distance():
    x = np.r_[np.linspace(-3, 3, 199), -1e9]
    posterior = PolyhedralPosterior(x, 4 * np.eye(200), np.eye(200), 0, np.inf)
    laws = stats.truncnorm(-x[:-1] / 2, np.inf, x[:-1], 2)
    assert_allclose(posterior.mean(), [*laws.mean(), 4e-9], rtol=1e-12)
    assert_allclose(posterior.log_mass, stats.norm.logcdf(x / 2).sum(), rtol=1e-12)
    assert_allclose(posterior.marginal(3).cdf(1.0), laws.cdf(1.0)[3], rtol=1e-12)
    assert posterior.error == 0


def test_moments_are_infinite_only_where_tails_are_too_heavy():
    rows = np.eye(3), [0, 0, -np.inf], [1, np.inf, 0]
    posterior = PolyhedralPosterior(X, COV, *rows, df=0.5, tolerance=0.01)
    assert np.isfinite(posterior.mean()).all()
    assert_array_equal(np.isfinite(posterior.std()), [True, False, False])
    assert_array_equal(PolyhedralPosterior(X, COV, [0, 0, 1], -np.inf, 0, df=1).mean()[2], -np.inf)


def test_a_tail_is_as_heavy_as_the_fewest_coordinates_that_can_leave_together():
    """A concave curve can fall at one end, taking only the points beyond with it."""
    concave, ones = np.diff(np.eye(6), 2, axis=0), np.ones(6)
    bounds = np.full(4, -np.inf), np.zeros(4)
    costs = [polytope.cheapest_escape(concave, *bounds, -way, 0.5 * ones) for way in np.eye(6)]
    assert costs == [0.5, 1.0, 1.5, 1.5, 1.0, 0.5]


@pytest.mark.parametrize("rows", [FIVE_ROWS, ONE_ROW], ids=["five", "one"])
def test_rows_of_a_batch_stand_alone(rows, monkeypatch):
    x, cov = np.array([X, X, -X]), np.array([COV, COV * np.nan, 2 * COV])
    monkeypatch.setenv("BOUNDWISE_THREADS", "3")
    batch = PolyhedralPosterior(x, cov, *rows)
    means, draws = batch.mean(), pickle.loads(pickle.dumps(batch)).rvs((3000, 3), rng=0)
    monkeypatch.setenv("BOUNDWISE_THREADS", "1")
    for row in 0, 2:
        assert_array_equal(means[row], PolyhedralPosterior(x[row], cov[row], *rows).mean())
        assert_array_equal(means[row], batch[row].mean())
    assert_allclose(draws.mean(axis=0), means, atol=0.15)
    assert np.isnan(np.r_[means[1], batch.error[1], batch[1].mean(), batch[1].rvs()]).all()
    assert PolyhedralPosterior(np.empty((0, 3)), COV, *rows).cov().shape == (0, 3, 3)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(2, 9), st.floats(0, 5), st.sampled_from([math.inf, 6.0]))
def test_draws_are_inside_and_no_weight_passes_its_bound(seed, count, log_distance, df):
    rng = np.random.default_rng(seed)
    matrix, upper = rng.integers(-2, 3, (count, 3)), rng.choice([0.01, 1, np.inf], count)
    x = rng.standard_normal(3) * 10**log_distance
    posterior = PolyhedralPosterior(x, COV, matrix, 0.0 - (upper > 1), upper, df, tolerance=0.01)
    assert np.isfinite(posterior.logpdf(posterior.rvs(50, rng=0))).all()
    assert posterior._sampler(0)._pilot.max() < 1 + 1e-6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cov": np.ones((3, 3))}, "eigenvalue"),
        ({"cov": np.triu(COV)}, "asymmetry"),
        ({"cov": np.eye(2)}, "cov must end in"),
        ({"matrix": np.eye(2)}, "3 columns"),
        ({"matrix": [[1, 0, 0], [0, 1, 0], [-1, -1, 0]], "lower": 1}, "empty"),
        ({"lower": 1, "upper": 0}, "empty"),
        ({"df_each": 4}, "not diagonal"),
        ({"tolerance": 0}, "tolerance"),
    ],
)
def test_invalid_input_is_named(arguments, message):
    valid = {"x": X, "cov": COV, "matrix": np.eye(3), "lower": 0, "upper": np.inf}
    with pytest.raises(ValueError, match=message):
        PolyhedralPosterior(**(valid | arguments))


@pytest.mark.parametrize(
    ("size", "count", "what"),
    [
        (polyhedral.MOST_PARAMETERS + 1, 1, "parameters"),
        (2, polyhedral.MOST_ROWS + 1, "rows"),
        (polyhedral.MOST_DIMENSIONS + 1, polyhedral.MOST_DIMENSIONS + 1, "dimensions"),
    ],
)
def test_a_large_polyhedron_is_refused_when_it_is_made(size, count, what):
    with pytest.raises(UnsupportedError, match=what):
        PolyhedralPosterior(np.zeros(size), np.eye(size), np.tri(count, size), 0, np.inf)
