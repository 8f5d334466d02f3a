"""The chi-bar-squared and F-bar tests."""

import math
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import boundwise as bw
from boundwise.constraints.isotonic import isotonic
from boundwise.rules.linear.level_probabilities import level_probabilities

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")


def equal_weight_levels(size):
    """Stirling numbers of the first kind, over size!."""
    chances = np.ones(1)
    for i in range(2, size + 1):
        chances = np.convolve(chances, [1 - 1 / i, 1 / i])
    return chances


@pytest.mark.parametrize("size", [1, 5, 60])
def test_level_probabilities_of_equal_weights(size):
    assert_allclose(
        level_probabilities(np.ones((1, size)))[0], equal_weight_levels(size), atol=1e-8
    )


@pytest.mark.parametrize("weights", [[1, 2, 3], [1e-8, 1, 1e8], [1e6, 1, 1e6]])
def test_level_probabilities_of_three_groups(weights):
    a, b, c = weights
    three = 0.25 - math.asin(math.sqrt(a * c / ((a + b) * (b + c)))) / (2 * math.pi)
    found = level_probabilities(np.array([weights], float))[0]
    assert_allclose(found, [0.5 - three, 0.5, three], atol=1e-8)


def test_an_order_with_a_bound_has_the_weights_of_its_two_binding_rows():
    def pvalues(within, **errors):
        fit = bw.Estimates(within=within, names=["a", "b"], **errors).fit([1.0, -0.4])
        return fit.conflict_pvalue

    # A trace of correlation selects the closed form for two rows.
    expected = pvalues("a >= b >= 0", cov=[[1, 1e-12], [1e-12, 9]])
    assert_allclose(pvalues(bw.Decreasing() & bw.AtLeast(0), se=[1, 3]), expected, atol=1e-8)


def test_level_probabilities_of_uneven_weights_match_simulation():
    weights = np.array([5, 0.1, 1, 30, 0.5, 2])
    noise = np.random.default_rng(0).normal(size=(400_000, 6)) / np.sqrt(weights)
    counts = np.bincount(np.count_nonzero(np.diff(isotonic(noise, weights)), axis=1), minlength=6)
    assert_allclose(level_probabilities(weights[None])[0], counts / len(noise), atol=0.003)


@pytest.mark.parametrize(
    ("size", "general", "tolerance"),
    [
        *((size, general, 1e-12) for size in (2, 3, 4) for general in (False, True)),
        *[(8, False, 1e-8), (8, True, 0.0016), (70, False, 0.02)],
    ],
)
def test_simple_orders_have_bartholomews_law(size, general, tolerance):
    x = np.random.default_rng(size).normal(size=size) + np.linspace(0, 0.5, size)
    x[:2] = 0.3, -0.2
    x[-1] = 0.9 if size > 2 else x[-1]
    # Equal correlations change nothing but the route: they add a shift that is common to all.
    fit = bw.Estimates(within=bw.Increasing(), cov=np.eye(size) + 0.5 * general, df=9).fit(x)
    mle, levels = isotonic(x, 1.0), np.arange(1, size + 1)

    def expected(statistic, degrees):
        tails = stats.f.sf(statistic / np.maximum(degrees, 1), np.maximum(degrees, 1), 9)
        return equal_weight_levels(size) @ (tails * (degrees > 0)) if statistic > 1e-20 else 1

    assert abs(fit.null_pvalue - expected(np.sum((mle - x.mean()) ** 2), levels - 1)) < tolerance
    assert abs(fit.conflict_pvalue - expected(np.sum((x - mle) ** 2), size - levels)) < tolerance


@pytest.mark.parametrize("df", [math.inf, 4])
@pytest.mark.parametrize("ends", [(0.5, math.inf), (-0.5, 0.5)])
def test_one_inequality_agrees_with_two_samples(df, ends):
    x = np.array([[0.0, 2.0], [3.0, 1.0], [1.0, 1.0]])
    within = bw.Polyhedron([1, -1], *ends)
    ours = bw.Estimates(within=within, cov=[[1, 0.6], [0.6, 4]], df=df).fit(x)
    scalar = bw.TwoSample(se1=1, se2=2, corr=0.3, difference=bw.Between(*ends), df=df).fit(*x.T)
    assert_allclose(ours.conflict_pvalue, scalar.conflict_pvalue, rtol=1e-10)
    if ends[1] == math.inf:
        assert_allclose(ours.null_pvalue, scalar.null_pvalue, rtol=1e-10)


CORRELATED = 0.6 ** np.abs(np.subtract.outer(range(5), range(5))) * np.outer(
    *[[1, -2, 1, 3, 1]] * 2
)
CONES = [
    bw.Tree("b"),
    bw.Umbrella("c"),
    bw.AtLeast(0),
    bw.Increasing() & "e <= 0",
    "a == b; c >= a; d + e <= 0; e >= 0",
    "a <= b <= d; a <= c <= d; a <= d",
]


@pytest.mark.parametrize("within", CONES, ids=repr)
@pytest.mark.parametrize(
    "cov", [np.diag(np.diag(CORRELATED)), CORRELATED], ids=["diagonal", "full"]
)
def test_pvalues_are_uniform_at_the_apex(within, cov):
    rng, draws = np.random.default_rng(2), 20_000
    x = rng.multivariate_normal(np.zeros(5), cov, draws)
    fit = bw.Estimates(within=within, cov=cov, names=list("abcde")).fit(x)
    for pvalues in fit.null_pvalue, fit.conflict_pvalue:
        for level in 0.01, 0.05, 0.2:
            assert abs(np.mean(pvalues < level) - level) < 4 * math.sqrt(level / draws)


@pytest.mark.parametrize(
    ("within", "sizes", "spreads", "draws"),
    [
        (bw.Increasing(), [5, 20], [2, 1], 20_000),
        (bw.Increasing(), [2, 30], [3, 1], 20_000),
        (bw.Increasing(), [4, 6, 10, 20, 5], [3, 2, 1, 1, 4], 10_000),
        (bw.Increasing(), [3] * 8, [1] * 8, 5_000),
        (bw.Tree(0), [4, 15, 15, 4], [3, 1, 1, 1], 10_000),
        (bw.Polyhedron([[1, -2, 1], [0, 1, -1]], 0), [4, 20, 6], [3, 1, 2], 10_000),
    ],
    ids=repr,
)
def test_separate_variances_keep_the_size(within, sizes, spreads, draws):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    values = np.random.default_rng(3).normal(0, np.take(spreads, groups), (draws, len(groups)))
    fit = bw.Estimates.fit_groups(values, groups, within=within)
    for pvalues in fit.null_pvalue, fit.conflict_pvalue:
        assert np.mean(pvalues < 0.05) > 0.01
        for level in 0.05, 0.01, 0.001:
            assert np.mean(pvalues < level) < level + 3 * math.sqrt(level / draws)


@pytest.mark.parametrize("within", [bw.Tree(0), bw.Increasing() & bw.AtLeast(0)], ids=repr)
def test_separate_variances_tend_to_known_ones(within):
    known, nearly = (
        bw.Estimates(within=within, se=[1, 2, 0.5], df_each=df).fit([1.0, -0.5, 2.0])
        for df in (None, 1e7)
    )
    assert_allclose(nearly.null_pvalue, known.null_pvalue, atol=1e-5)
    assert_allclose(nearly.conflict_pvalue, known.conflict_pvalue, atol=1e-5)


def test_a_bounded_set_is_tested_conservatively_and_its_range_is_left_out_of_the_null():
    x = np.random.default_rng(4).normal(size=(10_000, 4))
    bounded = bw.Estimates(within=bw.Increasing() & bw.Between(0, 1), se=1).fit(x)
    assert 0.02 < np.mean(bounded.conflict_pvalue < 0.05) < 0.055
    plain = bw.Estimates(within=bw.Increasing(), se=1).fit(x)
    assert_array_equal(bounded.null_pvalue, plain.null_pvalue)


@pytest.mark.parametrize(
    "within", [bw.Between(0, 1), "a == b", "a >= 0; b >= 0; a + b <= 1"], ids=repr
)
def test_a_null_that_does_not_exist_is_refused(within):
    fit = bw.Estimates(within=within, se=1, names=["a", "b"]).fit([0.2, 0.3])
    with pytest.raises(bw.UnsupportedError, match="null_pvalue"):
        _ = fit.null_pvalue


def test_a_simulated_pvalue_does_not_depend_on_the_other_rows():
    rng = np.random.default_rng(5)
    x, se = rng.normal(size=(3, 6)), rng.uniform(1, 2, (3, 6))
    alone = bw.Estimates(within=bw.Tree(0), se=se[1]).fit(x[1]).null_pvalue
    assert alone < 1
    for errors in se, se[1]:
        assert_allclose(bw.Estimates(within=bw.Tree(0), se=errors).fit(x).null_pvalue[1], alone)


@pytest.mark.parametrize("degrees", [{}, {"df": 50}, {"df_each": 50}])
def test_one_warning_names_the_row_that_contradicts_the_order(degrees):
    x = np.random.default_rng(6).normal(size=(500, 6))
    model = bw.Estimates(within=bw.Increasing(), se=1, **degrees)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(x)
        x[77, 0] = 15
        model.fit(x)
    assert [each.category for each in caught] == [bw.ConflictWarning]
    assert "worst in row 77" in str(caught[0].message)


@pytest.mark.parametrize("within", [bw.Increasing(), bw.Tree(0)], ids=repr)
@pytest.mark.parametrize("degrees", [{}, {"df_each": 30}], ids=str)
def test_the_warning_counts_every_row_in_conflict(within, degrees):
    rng = np.random.default_rng(7)
    x, se = np.outer(rng.uniform(2, 4, 80), -np.arange(5)), rng.uniform(0.5, 2, (80, 5))
    with pytest.warns(bw.ConflictWarning) as caught:
        found = bw.Estimates(within=within, se=se, **degrees).fit(x).conflict_pvalue
    count = np.count_nonzero(found < 0.001 / 80)
    assert 16 < count < 80
    assert f"in {count} of 80 rows, worst in row {found.argmin()} " in str(caught[0].message)


def test_a_simulated_pvalue_reports_its_error():
    # An exact root leaves independent leaves, so the weights are binomial.
    x = [[0, -1.5, -1] + [0.5] * 6, [0] + [1] * 8, [np.nan] * 9]
    fit = bw.Estimates(within=bw.Tree(0), se=[1e-9] + [1] * 8).fit(x)
    exact = bw.Estimates(within=bw.AtLeast(0), se=1).fit(x[0][1:])
    assert exact.conflict_pvalue_error == exact.null_pvalue_error == 0
    for test in "conflict_pvalue", "null_pvalue":
        error = getattr(fit, test + "_error")[0]
        assert 0 < abs(getattr(fit, test)[0] - getattr(exact, test)) < 4 * error <= 0.0016
    assert_allclose(fit.of(1).conflict_pvalue_error[1:], [0, np.nan])
