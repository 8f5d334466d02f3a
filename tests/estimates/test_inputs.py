"""Every kind of array, through every kind of posterior."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boundwise as bw

X = np.array([[1.0, 0, 2], [0, 1, 1]])
MODELS = {
    "order": {"within": bw.Decreasing(), "se": [1, 2, 1], "df": 9},
    "tree": {"within": bw.Tree(1) & bw.AtMost(3), "se": 1, "df_each": [5, 6, 7]},
    "box": {"within": bw.AtLeast(0), "se": 2},
    "polyhedron": {"within": bw.AtLeast(0), "cov": np.eye(3) + 1},
}
each_model = pytest.mark.parametrize("name", MODELS)


def fit(name, x):
    return bw.Estimates(**MODELS[name]).fit(x, tolerance=0.02)


def results(fit):
    """Each has the rows on its first axis."""
    posterior, one = fit.posterior, fit.of(0)
    return [
        *(fit.estimate(), fit.estimate(rule="bayes"), fit.estimate(bw.Absolute(), "bayes")),
        *(*fit.interval(), *fit.interval(kind="simultaneous"), *one.interval(kind="shortest")),
        *(fit.conflict_pvalue, fit.null_pvalue, fit.log_mass, posterior.cov(), posterior.error),
        *(fit.predict(1.0).logpdf([0, 1, 2]), fit.predict(1.0, rule="bayes").logpdf([0, 1, 2])),
        *(one.predict(1.0).cdf(0), one.estimate(bw.ReflectedNormal(1), "bayes")),
        posterior.logpdf([1, 1, 1]),
    ]


@each_model
def test_the_kind_of_array_and_later_changes_to_it_do_not_matter(name):
    changed, frozen = X.copy(), np.asfortranarray(X)
    frozen.flags.writeable = False
    kinds = X.astype(np.int8), X.astype(np.float32), np.repeat(X, 2, axis=1)[:, ::2], frozen
    fits = [fit(name, x) for x in (X, changed, *kinds)]
    changed[:] = 7
    expected = results(fits[0])
    for other in pickle.loads(pickle.dumps(fits[0])), fits[1]:
        for found, wanted in zip(results(other), expected, strict=True):
            assert_array_equal(found, wanted)
    for other in fits[2:]:
        assert_array_equal(other.estimate(), expected[0])
        assert_array_equal(other.estimate(rule="bayes"), expected[1])


@each_model
def test_a_masked_value_spoils_its_own_row_only(name):
    masked = fit(name, np.ma.array(X, mask=[[0, 1, 0], [0, 0, 0]]))
    for found, wanted in zip(results(masked), results(fit(name, X[1])), strict=True):
        assert np.isnan(found[0]).all()
        assert_allclose(found[1], wanted, rtol=1e-12)


@each_model
@pytest.mark.parametrize("rows", [0, 1])
def test_no_rows_or_only_missing_ones_give_the_same_rows(name, rows):
    empty = fit(name, np.full((rows, 3), np.nan))
    for found in *results(empty), empty.posterior.rvs(rng=0):
        assert len(found) == rows
        assert np.isnan(found).all()


def test_a_large_batch_is_worked_in_parts_that_do_not_show():
    x, lower = np.random.default_rng(0).standard_normal((1000, 3)), np.full((1000, 3), -1.0)
    lower[::3, 2] = 2  # pins the last group
    posterior = (
        bw.Estimates(within=bw.Increasing() & bw.Box(lower, 2), se=1, df=30).fit(x).posterior
    )
    some = [0, 1, 998, 999]
    assert_array_equal(posterior.mean()[some], posterior[some].mean())
    assert_array_equal(posterior.rvs(rng=0)[:, 2] == 2, lower[:, 2] == 2)


def test_a_loss_that_a_few_draws_decide_says_so():
    difference = bw.Estimates(within=bw.Increasing(), se=1).fit([0, 1]).of([-1, 1])
    with pytest.warns(UserWarning, match="farther tails"):
        difference.estimate(bw.Linex(-6), "bayes")


def test_many_numeric_labels_group_as_their_list_does():
    rng = np.random.default_rng(0)
    groups, values = rng.choice([2.5, np.nan, 0, 80], 60_000), rng.standard_normal(60_000)
    fits = [bw.Estimates.fit_groups(values, g, within=bw.Tree(0)) for g in (groups, list(groups))]
    assert fits[0].names == fits[1].names == ("0", "2.5", "80")
    for each in fits:
        assert_allclose(each.raw, [values[groups == g].mean() for g in (0, 2.5, 80)], atol=1e-13)
