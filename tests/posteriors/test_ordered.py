import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from boundwise import UnsupportedError
from boundwise.distributions import ordered
from boundwise.distributions.ordered import OrderedPosterior
from tests.posteriors.cases import (
    assert_same_law,
    by_rejection,
    chain_rows,
    ends_of,
    reference_errors,
)
from tests.references import assert_within, cases

X, SE = np.array([0.4, -0.3, 0.6, 0.9]), np.array([1.0, 0.5, 2.0, 0.8])
SCALES = [{}, {"df": 7.0}, {"df_each": [6.0, 9.0, 7.0, 12.0]}]


def is_chain(case):
    cov = np.array(case["cov"])
    return case["constraint"]["kind"] == "increasing" and np.count_nonzero(cov) == len(cov)


@cases("linear", is_chain)
def test_reference_values(case):
    se, df = np.sqrt(np.diag(case["cov"])), case["df"] or math.inf
    posterior = OrderedPosterior(case["x"], se, *ends_of(case["constraint"]), df=df)
    assert_within(reference_errors(posterior, case), 1e-9)
    assert posterior.error == 0


@pytest.mark.parametrize(("size", "df"), [(1, math.inf), (10_000, math.inf), (40, 3.0)])
def test_equal_data_give_order_statistics(size, df):
    law, unit = stats.norm if df == math.inf else stats.t(df), np.linspace(1e-9, 1 - 1e-9, 9)
    posterior = OrderedPosterior(np.zeros(size), 1.0, df_each=df)
    assert_allclose(posterior.log_mass, -special.gammaln(size + 1), rtol=1e-12, atol=1e-12)
    for i in {0, size // 3}:
        rank = stats.beta(i + 1, size - i)
        assert_allclose(posterior.marginal(i).cdf(law.ppf(rank.ppf(unit))), unit, rtol=1e-4)
        mean = integrate.quad(lambda u, rank=rank: law.ppf(rank.ppf(u)), 0, 1, epsabs=1e-10)[0]
        assert_allclose(posterior.mean()[i], mean, atol=1e-8)


def test_a_narrow_range_gives_sorted_uniforms():
    posterior, rank = OrderedPosterior(np.zeros(6), 1e9, 0.0, 1.0), np.arange(1, 7) / 7
    assert_allclose(posterior.mean(), rank, rtol=1e-12)
    cov = np.minimum.outer(rank, rank) * (1 - np.maximum.outer(rank, rank)) / 8
    assert_allclose(posterior.cov(), cov, rtol=1e-10)
    y = np.array([1e-9, 1e-4, 0.3, 0.99])
    assert_allclose(posterior.marginal(2).logpdf(y), stats.beta(3, 4).logpdf(y), atol=0.02)
    assert_allclose(posterior.marginal(0)._shortest(0.9), [0, 1 - 0.1 ** (1 / 6)], atol=1e-9)


@pytest.mark.parametrize("far", [1e5, 1e12])
def test_far_below_a_bound_the_gaps_are_exponential(far):
    posterior, gaps = OrderedPosterior(np.full(5, -far), 1.0, lower=0), 1 / np.arange(5, 0, -1)
    assert_allclose(posterior.mean() * far, gaps.cumsum(), rtol=1e-8)
    assert_allclose(posterior.std() * far, np.sqrt((gaps**2).cumsum()), rtol=1e-8)
    assert_same_law(
        np.diff(posterior.rvs(5000, rng=0), prepend=0) * far,
        np.random.default_rng(0).exponential(gaps, (50_000, 5)),
    )


def test_a_precise_neighbour_gives_a_sharp_edge():
    law = OrderedPosterior([0.0, 0.0], [1e-6, 1.0], lower=0).marginal(1)
    y = np.array([5e-7, 2e-6, 1e-5, 1.0])
    total = 0.25 - math.atan(1e-6) / (2 * math.pi)
    expected = stats.norm.pdf(y) * (special.ndtr(y / 1e-6) - 0.5) / total
    assert_allclose(law.pdf(y), expected, rtol=1e-8)


def test_a_distant_group_costs_a_pressed_one_no_accuracy():
    posterior = OrderedPosterior([-1e7, 1e9], 1.0, lower=0)
    assert_allclose([posterior.mean(), posterior.std()], [[1e-7, 1e9], [1e-7, 1]], rtol=1e-11)


@pytest.mark.parametrize("scales", [{"df": 2.0}, {"df_each": 2.0}], ids=str)
def test_a_very_heavy_tail_on_one_side_keeps_its_mean(scales):
    assert_allclose(OrderedPosterior([0.0], 1.0, lower=0, **scales).mean(), math.sqrt(2), rtol=1e-9)


def test_separate_variances_far_outside_have_two_modes():
    posterior = OrderedPosterior([40.0, -40.0], [1.0, 0.8], df_each=[4.0, 4.0])

    def moment(order):
        def weight(t):
            return t**order * stats.t.pdf(t - 40, 4) * special.stdtr(4, -(t + 40) / 0.8)

        parts = (-np.inf, -60), (-60, -40), (-40, 0), (0, 40), (40, 60), (60, np.inf)
        return sum(integrate.quad(weight, *ends, epsabs=0, epsrel=1e-11)[0] for ends in parts)

    assert_allclose(posterior.log_mass, math.log(moment(0)), rtol=1e-10)
    assert_allclose(posterior.mean()[0], moment(1) / moment(0), rtol=1e-9)
    density = posterior.marginal(0).pdf([-41.0, 0.0, 40.0])
    assert density[1] < 0.1 * min(density[0], density[2])


@pytest.mark.parametrize("scales", SCALES, ids=str)
def test_everything_agrees_with_rejection_sampling(scales):
    lower, upper = [-2, -2, 0, 0], [1, 1, np.inf, np.inf]
    posterior = OrderedPosterior(X, SE, lower, upper, **scales)
    rows = np.r_[chain_rows(4)[0][:3], np.eye(4)], [0, 0, 0, *lower], [*[np.inf] * 3, *upper]
    theta, scale, log_mass = by_rejection(X, np.diag(SE**2), *rows, **scales)
    assert_allclose(posterior.log_mass, log_mass, atol=0.02)
    assert_allclose(posterior.cov(), np.cov(theta.T), atol=0.02)
    own, own_scale = posterior.draws_with_scale(20_000, 0)
    assert_same_law(np.c_[own, np.diff(own)], np.c_[theta, np.diff(theta)])
    if scales:
        assert_same_law(own_scale.reshape(len(own), -1) * own[:, 3:], scale * theta[:, 3:])
    for weights in [0, 0, -2, 0], [-1, 0, 0, 1]:
        law = posterior.marginal(weights)
        assert_same_law(law.rvs((20_000, 1), rng=0), theta @ np.c_[weights])
    assert law.support() == (0, math.inf)


def test_a_pinned_group_cuts_the_chain():
    posterior = OrderedPosterior([1.0, 5.0, 1.5], 1.0, [-np.inf, 2, 2], [2, 2, np.inf])
    left, right = stats.truncnorm(-np.inf, 1, loc=1), stats.truncnorm(0.5, np.inf, loc=1.5)
    assert_allclose(posterior.mean(), [left.mean(), 2, right.mean()], rtol=1e-12)
    assert_allclose(posterior.logpdf([0, 2, 3]), left.logpdf(0) + right.logpdf(3), rtol=1e-12)
    assert posterior.log_mass == -math.inf
    assert_array_equal(posterior.logpdf([[0, 2.1, 3], [0, 2, np.inf]]), -math.inf)


def test_moments_are_infinite_only_where_tails_are_too_heavy():
    own = OrderedPosterior([0, 0, 0, 0, 0], 1.0, df_each=1.0)
    assert_array_equal(np.isfinite(own.mean()), [False, True, True, True, False])
    assert_array_equal(np.isfinite(own.std()), [False, False, True, False, False])
    assert own.mean()[0] == own.marginal(0).mean() == -math.inf
    pooled = OrderedPosterior([0, 0], 1.0, 0.0, [1, np.inf], df=1.0)
    assert_array_equal(np.isfinite([pooled.mean(), pooled.std()]), [[True, True], [True, False]])


def test_rows_of_a_batch_stand_alone():
    x = np.array([X, [0, np.nan, 0, 0], -X, X])
    lower = np.array([[-1.0], [0], [-np.inf], [2]])
    upper, df = np.array([[9.0] * 4] * 3 + [[2, 9, 9, 9]]), np.array([5, 5, np.inf, np.inf])
    batch = pickle.loads(pickle.dumps(OrderedPosterior(x, SE, lower, upper, df)))
    every = batch.marginal(np.eye(4)[1:, None])
    for row in 0, 2, 3:
        alone = OrderedPosterior(x[row], SE, lower[row], upper[row], df[row])
        assert_allclose([batch.mean()[row], batch[row].mean()], [alone.mean()] * 2, rtol=1e-12)
        assert_allclose(every.ppf(0.3)[1, row], alone.marginal(2).ppf(0.3), rtol=1e-10)
    draws = batch.rvs((2000, 4), rng=0)
    assert_allclose(draws.mean(axis=0), batch.mean(), atol=0.15)
    missing = draws[:, 1], batch.log_mass[1], every.cdf(0)[:, 1], batch[1].marginal(0).mean()
    assert all(np.isnan(part).all() for part in missing)
    assert OrderedPosterior(np.empty((0, 3)), 1.0).cov().shape == (0, 3, 3)


def test_results_do_not_depend_on_threads(monkeypatch):
    x, results = np.random.default_rng(0).standard_normal((300, 4)), []
    for count in "1", "3":
        monkeypatch.setenv("BOUNDWISE_THREADS", count)
        posterior = OrderedPosterior(x, 1.0)
        results.append(np.c_[posterior.mean(), posterior.rvs(rng=0), posterior.marginal(1).sf(0)])
    assert_array_equal(*results)


def test_a_lone_group_keeps_its_own_law_at_any_distance_from_the_next():
    gaps = np.geomspace(1, 1e4, 3000)
    posterior = OrderedPosterior(np.c_[0 * gaps, gaps], 0.01)
    assert_allclose(posterior.mean()[:, 1], gaps, rtol=0, atol=1e-10)
    assert_allclose(posterior.std(), 0.01, rtol=1e-8)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    groups=st.lists(st.tuples(st.floats(-1e3, 1e3), st.floats(-2, 2)), min_size=1, max_size=8),
    lower=st.sampled_from([-math.inf, 0.0]),
    upper=st.sampled_from([1e-3, 5.0, math.inf]),
    scales=st.sampled_from([{}, {"df": 4.0}, {"df_each": 5.0}]),
    unit=st.sampled_from([1e-150, 1.0, 1e150]),
)
def test_a_mirror_image_in_other_units_agrees(groups, lower, upper, scales, unit):
    x, se = np.transpose(groups)[0], 10 ** np.transpose(groups)[1]
    own = OrderedPosterior(x, se, lower, upper, **scales)
    image = OrderedPosterior(
        -x[::-1] * unit, se[::-1] * unit, -upper * unit, -lower * unit, **scales
    )
    assert np.all(np.abs(own.mean() + image.mean()[::-1] / unit) <= 1e-8 * own.std() + 1e-12)
    assert_allclose(image.std()[::-1] / unit, own.std(), rtol=1e-8)
    assert_allclose(image.log_mass, own.log_mass, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": 1.0}, "last axis"),
        ({"x": [0, np.inf, 0, 0]}, "x must be finite"),
        ({"se": [1, 0, 1, 1]}, "se must be positive"),
        ({"se": [1, 1]}, "se must be one number or 4"),
        ({"lower": [1, 0, 0, 0], "upper": [2, 2, 2, 0.5]}, "empty"),
        ({"df": 3, "df_each": 3}, "not both"),
    ],
)
def test_invalid_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        OrderedPosterior(**({"x": X, "se": SE} | arguments))


def test_limits_are_refused():
    with pytest.raises(UnsupportedError, match="df_each"):
        OrderedPosterior(np.zeros(ordered.MOST_OVERLAPPING_WITH_OWN_DF + 1), 1.0, df_each=5)
    size = ordered.MOST_GROUPS_IN_CONTRAST + 1
    with pytest.raises(UnsupportedError, match="contrast"):
        OrderedPosterior(np.zeros(size), 1.0).marginal(np.ones(size))
