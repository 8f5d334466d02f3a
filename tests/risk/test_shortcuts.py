"""The closed forms, lattices and interpolants, against plain integration or the fits themselves."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import boundwise as bw
from boundwise.models.experiments.base import Request
from boundwise.models.experiments.choice import experiment_of
from boundwise.models.experiments.question import Question
from boundwise.risk.averaging import lattice, surface
from boundwise.risk.turning_point import turning_point

POSITIVE = bw.OneSample(se=1.0, within=bw.AtLeast(0))


@pytest.mark.parametrize("upper", [1e-5, 2.0, math.inf])
@pytest.mark.parametrize("gamma", [None, 0.05, 3.0])
def test_the_risk_of_the_mle_keeps_its_relative_accuracy(upper, gamma):
    def integrand(z, at):
        square = (min(max(at + z, 0.0), upper) - at) ** 2
        loss = square if gamma is None else -math.expm1(-0.5 * square / gamma)
        return loss * math.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)

    model = bw.OneSample(se=1.0, within=bw.Between(0, upper))
    for at in -50.0, -1.0, 0.0, 0.7, 60.0:
        kinks = [z for z in (-at, upper - at) if abs(z) < 9]
        exact, _ = integrate.quad(integrand, -9, 9, (at,), points=kinks, epsabs=0, epsrel=1e-12)
        risk = model.risk(at, bw.ReflectedNormal(gamma) if gamma else bw.Squared(), "mle")
        assert_allclose(risk.value, exact, rtol=1e-10)


def test_the_mle_is_missing_where_df_is():
    model = bw.OneSample(se=1.0, within=bw.AtLeast(0), df=[math.inf, math.nan])
    assert_allclose(model.risk(0, rule="mle").value, [0.5, math.nan])


def test_the_lattice_averages_a_smooth_function_and_declines_a_kinked_one():
    centres = np.array([-2.0, 0.0, math.nan, 3.3])
    value, _ = lattice.average(np.cos, centres, 0.7, 8.0, 0.0)
    assert_allclose(value, np.cos(centres) * math.exp(-0.5 * 0.7**2), rtol=1e-13)
    assert lattice.average(np.abs, centres, 0.7, 8.0, 0.0) is None


@pytest.mark.parametrize("is_shared", [False, True])
def test_turning_points_at_kinks_flats_and_beyond_the_range(is_shared):
    levels = np.array([-1.0, 0.0, 1e-9, 0.5, 26.0, 1e6])
    found = turning_point(
        lambda d: np.maximum(d**3 - 1, 0.0), levels, np.full(6, -8.0), 16.0, is_shared
    )
    assert_allclose(found, [-8, *np.cbrt(1 + levels[1:-1]), 8], rtol=0, atol=2e-11)


def test_a_long_exponential_curve_keeps_its_small_values_and_overflows_to_infinity():
    at = np.linspace(-100, 5, 1000)
    curve, points = (POSITIVE.risk(truths, bw.Linex(2)).value for truths in (at, at[::37]))
    assert_allclose(curve[::37], points, rtol=1e-9)
    assert POSITIVE.risk(-1e6, bw.Linex(2)).value == math.inf


def test_interpolated_intervals_in_a_ball_are_those_of_the_fit():
    model = bw.OneSample(se=1.0, within=bw.Ball(2))
    request = Request(0.9, "equal-tailed", "both", bw.KL(), None)
    ends = experiment_of(model, Question()).intervals(request, np.array([1.0, 0, 0]), 4096)
    fit = model.fit([[0.3, -1.0, 2.5]])
    assert ends != request.of
    assert_allclose(ends(fit, None), fit.interval(0.9, "equal-tailed"), rtol=0, atol=1e-5)
    assert surface.fitted(lambda r, cosine: np.abs(r * cosine)[None], 0, 5, 1e-5, 1e4) is None


def test_each_coordinate_of_a_box_crosses_where_its_interval_does():
    model = bw.TwoSample(se1=1.0, se2=1.0, difference=bw.Box([-1, -2, 0], [1, 2, math.inf]))
    expected = [[-1.545, -2.135, 0], [1.545, 2.135, math.inf]]
    assert_allclose(model.crossing(bw.KL(), sd=2.0, size=4), expected, atol=5e-4)
    with pytest.raises(bw.UnsupportedError, match="tie the coordinates"):
        model.crossing(rule=bw.Stein())


def test_a_count_rule_crosses_where_the_two_sums_are_equal():
    counts = np.arange(80)
    ends = bw.OnePoisson(within=bw.Between(2, 6), background=1).crossing(rule="mle", versus=_raw)
    assert ends.lower < 2 < 6 < ends.upper
    for signal in ends:
        chances = np.exp(-signal - 1) * np.cumprod(np.r_[1, (signal + 1) / counts[1:]])
        assert_allclose(chances @ (np.clip(counts - 1, 2, 6) - signal) ** 2, signal + 1, rtol=1e-7)


def _raw(fit):
    return fit.raw


def test_two_counts_cross_along_the_first():
    model = bw.TwoBinomial(n1=10, n2=10, odds_ratio=bw.AtLeast(1))
    lower = model.crossing(rule="mle", versus=_raw, start=[0.5, 0.4]).lower
    ratios = model.risk([[lower, 0.4], [lower - 0.01, 0.4]], rule="mle", versus=_raw).value
    assert_allclose(ratios[0], 1, rtol=1e-7)
    assert ratios[1] > 1
    with pytest.raises(TypeError, match="needs start"):
        model.crossing()


def test_the_summary_of_estimates_quotes_its_guarantee():
    model = bw.Estimates(within=bw.Increasing(), se=1.0)
    assert str(model.guarantee()) in str(model.fit([1.0, 0.0, 3.0]).summary())
