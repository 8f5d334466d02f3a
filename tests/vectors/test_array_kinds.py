"""Every kind of array gives the results of plain doubles, under each kind of set and prior."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

OPTIONS = {
    "ball": {"difference": bw.Ball(2)},
    "sphere": {"difference": bw.Ball(2), "prior": "boundary"},
    "uncertain radius": {"difference": bw.Ball(stats.gamma(3))},
    "box": {"difference": bw.Box(0, [1, 2])},
    "ends": {"difference": bw.Near(1), "prior": "boundary"},
    "density": {"difference": bw.AtLeast(0), "prior": stats.t(3)},
    "atoms": {"difference": bw.AtLeast(0), "prior": stats.poisson(2)},
    "uncertain bound": {"difference": bw.AtLeast(stats.norm())},
}
X = np.array([[1.0, -2.0], [0.0, 3.0], [2.0, 2.0]])


@pytest.fixture(params=[(name, se2) for name in OPTIONS for se2 in (0, 1)], ids=str)
def model(request):
    name, se2 = request.param
    return bw.TwoSample(se1=1, se2=se2, **OPTIONS[name])


def results(fit):
    future = fit.predict(1, bw.Hellinger())
    return np.stack([fit.estimate(), fit.posterior.std(), *fit.interval(), future.mean()])


def test_the_kind_of_array_makes_no_difference(model):
    expected = results(model.fit(X, 0))
    for x in X.astype(int), X.astype(np.float32), np.broadcast_to(X.repeat(2, 1), (3, 4))[:, ::2]:
        assert_array_equal(results(model.fit(x, 0)), expected)


def test_a_fit_survives_pickling_and_changes_to_the_callers_array(model):
    x = X.copy()
    fit = model.fit(x, 0)
    x[:] = 9
    expected = results(model.fit(X, 0))
    assert_array_equal(results(fit), expected)
    assert_array_equal(results(pickle.loads(pickle.dumps(fit))), expected)


def test_a_masked_row_is_missing(model):
    found = results(model.fit(np.ma.masked_array(X, [[1, 1], [0, 0], [0, 0]]), 0))
    assert np.isnan(found[:, 0]).all()
    assert_allclose(found[:, 1:], results(model.fit(X[1:], 0)), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("x", [X[:0], X * np.nan], ids=["empty", "all missing"])
def test_no_data_give_no_numbers(model, x):
    fit = model.fit(x, 0)
    others = fit.estimate(bw.Power(3)), *fit.interval(0.9, "shortest"), fit.posterior.rvs(rng=0)
    for found in *results(fit), *others:
        assert found.shape == x.shape
        assert np.isnan(found).all()
