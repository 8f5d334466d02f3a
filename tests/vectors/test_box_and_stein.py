"""A box is a product of scalar problems, and Stein's rule shrinks what is left free."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

LOWER, UPPER = np.array([0.0, -1.0, -np.inf]), np.array([np.inf, 1.0, np.inf])
X = np.array([[-0.5, 2.0, 0.3], [1.0, 0.2, -4.0]])


def test_one_sample_in_a_box_is_independent_truncated_normals():
    se = np.array([[1.0], [0.5]])
    fit = bw.OneSample(se=se[:, 0], within=bw.Box(LOWER, UPPER)).fit(X)
    exact = stats.truncnorm((LOWER - X) / se, (UPPER - X) / se, X, se)
    assert fit.shape == fit.posterior.shape == (2,)
    assert_allclose(fit.estimate(), exact.mean())
    assert_allclose(fit.estimate(bw.Absolute()), exact.median())
    assert_allclose(fit.estimate(rule="mle"), np.clip(X, LOWER, UPPER))
    assert_allclose(fit.posterior.cov()[1], np.diag(exact.var()[1]))
    assert_allclose(fit.posterior.logpdf([0.5, 0.5, 0.5]), exact.logpdf(0.5).sum(axis=1))
    assert_allclose(fit.posterior.marginal(1).cdf(0.5), exact.cdf(0.5)[:, 1])
    assert_allclose(fit.of(-2).estimate(), exact.mean()[:, 1])
    inside = stats.norm.cdf(UPPER, X, se) - stats.norm.cdf(LOWER, X, se)
    assert_allclose(fit.log_mass, np.log(inside).sum(axis=1))
    assert fit.posterior.rvs((5, 2), rng=0).shape == (5, 2, 3)


@pytest.mark.parametrize("rule", ["bayes", "mre", "mle", "dual"])
@pytest.mark.parametrize("alpha", [-1.0, 0.4, 1.0])
def test_a_joint_prediction_is_the_product_of_the_scalar_ones(alpha, rule):
    def future(constraint, sd):
        model = bw.TwoSample(se1=1.0, se2=0.6, difference=constraint)
        return model.fit(X, 0.1).predict(sd, bw.Alpha(alpha), rule)

    each = future(bw.Between(LOWER, UPPER), [[0.5], [2.0]]).logpdf(X + 0.3)
    assert_allclose(future(bw.Box(LOWER, UPPER), [0.5, 2.0]).logpdf(X + 0.3), each.sum(axis=1))


@pytest.mark.parametrize(("upper", "least"), [(np.inf, 0.046), (0.0, 0.046), (0.7, 0.02)])
def test_the_conflict_test_holds_its_size_at_a_corner(upper, least):
    x = np.random.default_rng(0).normal(size=(50_000, 4))
    pvalues = bw.OneSample(se=1.0, within=bw.Box(0, upper)).fit(x).conflict_pvalue
    assert least < np.mean(pvalues < 0.05) < 0.054


def test_the_null_test_has_its_size_at_the_apex():
    x = np.random.default_rng(1).normal(size=(50_000, 3))
    box = bw.Box([0, 0, -np.inf], [np.inf, np.inf, 0])
    assert 0.046 < np.mean(bw.OneSample(se=1.0, within=box).fit(x).null_pvalue < 0.05) < 0.054


def test_stein_shrinks_the_weighted_mean_and_leaves_the_difference():
    x1, x2 = np.array([3.0, -1.0, 2.0, 0.0]), np.array([1.0, 1.0, 0.0, 2.0])
    fit = bw.TwoSample(se1=1.0, se2=2.0, difference=bw.Ball(1.0)).fit(x1, x2)
    pooled = 0.8 * x1 + 0.2 * x2
    expected = fit.estimate(rule="mle") - 2 * 0.8 / (pooled @ pooled) * pooled
    assert_allclose(fit.estimate(rule=bw.Stein("mle")), expected)
    assert_allclose(fit.predict(1.0, bw.ReverseKL(), bw.Stein("mle")).mean(), expected)


def stein_gain(theta1, theta2, constraint):
    """The mean fall in squared error, and its standard error."""
    noise = np.random.default_rng(2).normal(size=(2, 50_000, len(theta1)))
    model = bw.TwoSample(se1=1.0, se2=1.0, difference=constraint)
    fit = model.fit(theta1 + noise[0], theta2 + noise[1])
    base, shrunk = (
        ((fit.estimate(rule=r) - theta1) ** 2).sum(axis=1) for r in ("bayes", bw.Stein())
    )
    return np.mean(base - shrunk), stats.sem(base - shrunk)


def test_stein_gains_near_the_origin():
    gain, error = stein_gain(np.zeros(5), np.zeros(5), bw.Ball(1.0))
    assert gain > 1.5 + 4 * error  # (p − 2)·v, which plain James–Stein attains


def test_stein_loses_where_its_bias_adds_to_that_of_the_base_rule():
    theta1 = np.array([5.0, 0.0, 0.0])
    gain, error = stein_gain(theta1, theta1 - [2.0, 0.0, 0.0], bw.Ball(2.0))
    assert gain < -10 * error


@pytest.mark.parametrize(
    "fit",
    [
        bw.OneSample(se=1.0, within=bw.Ball(1.0)).fit([0.0, 0.0, 0.0]),
        bw.TwoSample(se1=1.0, se2=1.0, difference=bw.Box(0, 1)).fit([0.0, 0.0], 0.0),
    ],
)
def test_stein_needs_two_samples_in_three_dimensions(fit):
    with pytest.raises(bw.UnsupportedError, match="three or more"):
        fit.estimate(rule=bw.Stein())


@pytest.mark.parametrize("within", [bw.Ball(2), bw.Box(0, 1)], ids=repr)
@pytest.mark.parametrize("dimension", [1, 2, 30])
def test_the_warning_counts_the_rows_whose_pvalue_is_small(within, dimension):
    rng, rows = np.random.default_rng(0), 500
    x = rng.normal(0, 1, (rows, dimension)) * rng.uniform(0, 20 / dimension**0.5, (rows, 1))
    with pytest.warns(bw.ConflictWarning) as caught:
        fit = bw.OneSample(se=rng.uniform(0.9, 1.1, rows), within=within).fit(x)
    count = np.count_nonzero(fit.conflict_pvalue < 0.001 / rows)
    assert f"in {count} of {rows} rows" in str(caught[0].message)
    assert f"(p = {fit.conflict_pvalue.min():.2g})" in str(caught[0].message)
