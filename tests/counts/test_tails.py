"""The tails of the beta and gamma laws, on both sides of each change of method."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import boundwise as bw
from boundwise._numerics.special.logit_beta import ENDLESS
from boundwise._truncated import natural
from tests.accuracy.count_oracle import Kernel, marginal, moments


@pytest.mark.parametrize(
    ("a", "b"),
    [(0.5, ENDLESS), (1599, ENDLESS), (1601, ENDLESS), (3.5, 0.5), (1e5, 1700), (1e6, 3e6)],
)
def test_masses_keep_their_relative_accuracy(a, b):
    law = natural.law_of(a, b)
    z = np.array([[-np.inf, -1.69], [-np.inf, -30], [0.1, np.inf], [1.71, np.inf], [1, 1.000001]])
    lower, upper = (law.centre + np.sqrt(1 / a + 1 / b) * z).T
    kernel = Kernel(a, None if b == ENDLESS else b)
    exact = [kernel.log_window(0, *ends) for ends in zip(-upper, -lower, strict=True)]
    exact = np.subtract(exact, kernel.log_total).astype(float)
    assert_allclose(natural.log_mass(law, lower, upper), exact, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("a", [0.5, 1, 11.5, 12, 46.5, 47, 1000])
def test_gamma_tails_on_both_sides_of_the_expansion(a):
    law = natural.law_of(a, ENDLESS)
    eta = law.centre + np.array([-1.2, -1.18, -1e-9, 0, 1e-9, 0.84, 0.86])
    with mpmath.workdps(30):
        for lower, upper in (-np.inf, eta), (eta, np.inf):
            ends = np.frompyfunc(mpmath.exp, 1, 1)(np.broadcast_arrays(lower, upper)).T
            exact = [float(mpmath.log(mpmath.gammainc(a, *e, regularized=True))) for e in ends]
            assert_allclose(natural.log_mass(law, lower, upper), exact, rtol=1e-13, atol=1e-14)


def test_quantiles_of_a_count_far_below_its_background_are_nearly_exponential():
    background = np.geomspace(300, 1e5, 2000)
    with pytest.warns(bw.ConflictWarning):
        posterior = bw.OnePoisson(background=background).fit([[0], [1], [5]]).posterior
    assert_allclose(posterior.isf(0.05), -np.log(0.05), rtol=0.02)
    assert_allclose(posterior.sf(posterior.isf(0.05)), 0.05, rtol=1e-8)


def test_a_narrow_cliff_from_billions_of_counts_is_not_taken_for_rounding():
    model = bw.TwoBinomial(n1=956612769, n2=9601465000, odds_ratio=bw.AtLeast(1277124743.0410244))
    fit = model.fit(956612769, 2208410047)
    kernels = Kernel(956612769.5, 0.5), Kernel(2208410047.5, 7393054953.5)
    with np.errstate(all="ignore"):
        exact = marginal(*kernels, 1277124743.0410244, np.inf)
    assert fit.posterior.std() == pytest.approx(float(moments(exact)[1]), rel=1e-8, abs=0)


def test_the_far_formula_for_a_signal_meets_the_near_one():
    count = np.array([0.0, 3, 40, 5000, 1e6])
    switch = count + 0.5 + 5 * np.sqrt(count + 0.5) + 5
    with pytest.warns(bw.ConflictWarning):
        law = (
            bw.OnePoisson(background=np.outer([1 - 1e-15, 1 + 1e-15], switch)).fit(count).posterior
        )
    assert_allclose(*law.mean(), rtol=1e-10)
    assert_allclose(*law.std(), rtol=1e-10)
