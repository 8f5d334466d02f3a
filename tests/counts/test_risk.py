"""Risk and coverage of the count models."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

SIGNAL = bw.OnePoisson(background=3.0, exposure=2.0)
RATES = bw.TwoPoisson(exposure1=1, exposure2=3, ratio=bw.Between(1, 2))
SHARES = bw.TwoBinomial(n1=12, n2=20, odds_ratio=bw.AtLeast(1))


def pairs(first, second):
    return np.stack(np.broadcast_arrays(first, second), axis=-1)


def test_the_raw_estimate_has_its_textbook_risk():
    assert_allclose(SIGNAL.risk([0, 4, np.nan], rule="mre").value, [1.5, 3.5, np.nan], rtol=1e-11)
    assert RATES.risk([5, 4], rule="mre").value == pytest.approx(5, rel=1e-11)
    assert SHARES.risk([0.3, 0.1], rule=lambda fit: fit.raw).value == pytest.approx(0.21 / 12)
    wrong = SIGNAL.risk(1, rule="mre", truth={"background": 5})
    assert wrong.value == pytest.approx(3 + 2**2, rel=1e-11)


def test_a_loss_that_grows_fast_widens_the_sum():
    risk = bw.OnePoisson().risk(4, bw.Linex(2.0), "mre")
    assert risk.value == pytest.approx(math.exp(4 * math.expm1(2) - 8) - 1, rel=1e-9)


def test_each_row_may_have_its_own_model():
    model = bw.TwoBinomial(n1=[5, 40], n2=7, odds_ratio=bw.AtLeast(1))
    assert_allclose(model.risk([0.3, 0.2], rule="mre").value, [0.21 / 5, 0.21 / 40], rtol=1e-11)


@pytest.mark.parametrize("loss", [bw.KL(), bw.ReverseKL(), bw.Hellinger(), bw.Alpha(0.6)], ids=repr)
def test_density_risk_of_a_plug_in_has_a_closed_form(loss):
    k = np.arange(100)
    true, plugged = 4.0 * 3, np.maximum(k / 2, 3) * 3
    b = (1 + loss.alpha) / 2
    if abs(loss.alpha) == 1:
        losses = special.kl_div(*(true, plugged)[:: -int(loss.alpha)])
    else:
        overlap = np.exp(plugged**b * true ** (1 - b) - b * plugged - (1 - b) * true)
        losses = loss.factor * (1 - overlap) / (b * (1 - b))
    exact = stats.poisson.pmf(k, 8) @ losses
    assert SIGNAL.risk(1.0, loss, "mle", size=3).value == pytest.approx(exact, rel=1e-10)
    simulated = SIGNAL.risk(1.0, loss, "mle", size=3, draws=8192)
    assert abs(simulated.value - exact) < 4 * simulated.error < 0.2 * exact


def test_kl_risk_of_the_posterior_predictive():
    k, y = np.arange(60)[:, None], np.arange(60)
    true = stats.poisson.pmf(y, 2.5)
    losses = special.rel_entr(true, stats.nbinom.pmf(y, k + 0.5, 0.5)).sum(axis=1)
    assert bw.OnePoisson().risk(2.5, bw.KL()).value == pytest.approx(true @ losses, rel=1e-9)
    assert bw.OnePoisson().risk(2.5, bw.KL(), "mle").value == math.inf


@pytest.mark.parametrize(("model", "at"), [(SIGNAL, 1), (RATES, [3, 2]), (SHARES, [0.4, 0.3])])
def test_summed_and_simulated_agree(model, at):
    exact, simulated = (model.risk(at, versus="mle", draws=draws) for draws in (None, 8192))
    assert (exact.method, simulated.method) == ("exact", "simulated")
    assert abs(exact.value - simulated.value) < 4 * simulated.error < 0.1


def test_large_counts_are_simulated():
    risk = RATES.risk([1e6, 7e5], rule="mre")
    assert risk.method == "simulated"
    assert abs(risk.value - 1e6) < 4 * risk.error < 1e4
    # Far from the bound, a prediction from as much data as it predicts loses log(2)/2.
    risk = bw.OnePoisson().risk([1e3, 1e6], bw.KL(), draws=4096)
    assert np.all(np.abs(risk.value - math.log(2) / 2) < 4 * risk.error + 1e-4)


@pytest.mark.parametrize("side", ["both", "lower", "upper"])
def test_the_default_interval_keeps_its_level(side):
    grid = np.linspace(0.01, 0.99, 40)
    for model, at in [
        (SIGNAL, np.linspace(0, 12, 400)),
        (RATES, pairs(10 * grid * [[1], [1.4], [2]], 10 * grid)),
        (SHARES, pairs(grid, grid * [[1], [0.8], [0.1]])),
    ]:
        coverage = model.coverage(at, 0.9, side=side)
        assert coverage.method == "exact"
        assert 0.9 <= coverage.value.min() < 0.96


def test_unified_keeps_its_level_and_a_credible_interval_does_not():
    at = np.linspace(0, 10, 500)
    assert SIGNAL.coverage(at, 0.9, "unified").value.min() >= 0.9
    assert SIGNAL.coverage(at, 0.9, "shortest").value.min() < 0.88


@pytest.mark.parametrize("kind", ["confidence", "shortest"])
def test_the_worst_coverage_is_the_least_on_a_fine_grid(kind):
    model = bw.OnePoisson(background=3.0, within=bw.Between(0, 15))
    least = model.coverage(np.linspace(0, 15, 5001), 0.9, kind).value.min()
    assert least - 1e-3 < model.coverage("worst", 0.9, kind).value <= least


def test_the_interval_for_the_odds_ratio_keeps_its_level():
    x1, x2 = np.mgrid[:13, :21]
    model = bw.TwoBinomial(n1=12, n2=20, odds_ratio=bw.Between(1, 6))
    lower, upper = model.fit(x1, x2).of("ratio").interval(0.9)
    assert np.all(lower < upper)
    for odds in 1, 2.5, 6:
        chances = stats.binom.pmf(x1, 12, odds / (odds + 2)) * stats.binom.pmf(x2, 20, 1 / 3)
        assert chances[(lower <= odds) & (odds <= upper)].sum() >= 0.9


def test_coverage_and_length_are_the_plain_sums():
    k = np.arange(80)
    chances, fit = stats.poisson.pmf(k, 9), SIGNAL.fit(k)
    lower, upper = fit.interval(0.8)
    coverage = SIGNAL.coverage(1.5, 0.8)
    assert coverage.value == pytest.approx(chances @ ((lower <= 1.5) & (upper >= 1.5)))
    assert coverage.length == pytest.approx(chances @ (upper - lower))
    lower, upper = fit.predict(size=2).interval(0.8)
    held = stats.poisson.cdf(upper, 9) - stats.poisson.cdf(lower - 1, 9)
    assert SIGNAL.coverage(1.5, 0.8, "prediction", size=2).value == pytest.approx(chances @ held)
