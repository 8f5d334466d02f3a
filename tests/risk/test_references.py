"""Exact risks and coverages against high-precision and published values."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import boundwise as bw
from tests.references import between, cases

UNIT = {"se1": 1.0, "se2": 1.0}
ORDERED = bw.TwoSample(**UNIT, difference=bw.AtLeast(0))
DOUBLED = bw.PlugIn("mle", 2.0)


def assert_exact(result, expected, tolerance, reference_error):
    assert result.method == "exact"
    assert_allclose(result.value, expected, rtol=tolerance)
    assert abs(result.value - expected) <= result.error + reference_error * expected
    assert result.error < 1e-6


@cases("risk")
def test_density_risks_match_the_reference(case):
    set_ = case["constraint"]
    constraint = bw.Ball(set_["radius"]) if set_["kind"] == "ball" else between(set_)
    model = bw.TwoSample(se1=case["se1"], se2=case["se2"], difference=constraint)
    rule = bw.PlugIn("mle", case["expand"]) if case["method"] == "mle" else case["method"]
    result = model.risk(case["delta"], bw.Alpha(case["alpha"]), rule, sd=case["sd"])
    assert_exact(result, case["risk"], 1e-10, 1e-13)


@cases("point_risk")
def test_point_risks_match_the_reference(case):
    kind, *parameters = case["loss"].values()
    loss = {"power": bw.Power, "linex": bw.Linex}[kind](*parameters)
    errors = case["errors"]
    model = bw.OneSample(
        se=1.0,
        within=bw.AtLeast(0),
        df=case["df"] or math.inf,
        prior_power=case["prior_power"],
        noise=bw.noise.Normal() if errors == "normal" else bw.noise.Student(errors["nu"]),
    )
    assert_exact(model.risk(case["mu"], loss, case["method"]), case["risk"], 1e-8, 1e-8)


def test_bayes_overtakes_the_doubled_plug_in_once():
    lower, upper = ORDERED.crossing(bw.KL(), sd=1.0, versus=DOUBLED, start=1.5)
    assert lower == pytest.approx(0.761884, abs=5e-7)
    assert upper == math.inf


@pytest.mark.parametrize(("tolerance", "limit"), [(1.0, 1.545), (2.0, 2.135)])
def test_an_interval_may_be_somewhat_wrong(tolerance, limit):
    model = bw.TwoSample(**UNIT, difference=bw.Near(tolerance))
    assert_allclose(model.crossing(bw.KL(), sd=1.0), [-limit, limit], atol=5e-4)


def test_a_half_line_may_not_be_wrong_at_all():
    assert_allclose(ORDERED.crossing(bw.KL(), sd=1.0), [0.0, math.inf], atol=1e-8)
    assert ORDERED.risk(-0.5, bw.KL(), sd=1.0, versus="mre").value == pytest.approx(1.181, abs=5e-4)


@pytest.mark.parametrize(
    ("tolerance", "rule", "ratios"),
    [
        (1, "mle", [0.953, 0.989]),
        (1, DOUBLED, [0.755, 0.773]),
        (1, "bayes", [0.596, 0.764]),
        (2, "mle", [1.257, 1.079]),
        (2, DOUBLED, [0.907, 0.818]),
        (2, "bayes", [0.679, 0.953]),
    ],
)
def test_the_ratios_behind_figures_3_and_4(tolerance, rule, ratios):
    model = bw.TwoSample(**UNIT, difference=bw.Near(tolerance))
    result = model.risk([0, tolerance], bw.KL(), rule, sd=1.0, versus="mre")
    assert_allclose(result.value, ratios, atol=5e-4)


def test_the_lowest_ratios_behind_figure_2():
    model = bw.TwoSample(se1=1.0, se2=np.sqrt([1, 2, 4]), difference=bw.AtLeast(0))
    ratios = model.risk(np.linspace(0, 5, 101)[:, None], bw.KL(), sd=1.0, versus="mre").value
    assert_allclose(ratios.min(axis=0), [0.828, 0.891, 0.937], atol=5e-4)


def test_hellinger_ratios_and_scale():
    ratios = ORDERED.risk([0, 1, 3], bw.Hellinger(), sd=1.0, versus="mre").value
    assert_allclose(ratios, [1, 0.831, 0.898], atol=5e-4)
    quarter, whole = (ORDERED.risk(1, loss, sd=1.0).value for loss in (bw.Hellinger(), bw.Alpha(0)))
    assert 4 * quarter == whole


def test_the_posterior_mean_is_no_safe_centre_under_hellinger_loss():
    risks = [ORDERED.risk(0, bw.Alpha(0), bw.PlugIn(c), sd=1.0).value for c in ("bayes", "mre")]
    assert_allclose(risks, [0.42634, 0.42229], atol=5e-6)


def test_kl_gains_with_an_estimated_scale():
    model = bw.OneSample(se=1.0, within=bw.AtLeast(0), df=[1, 4, 30])
    free, bayes = (model.risk([[0], [1]], bw.KL(), rule, sd=1.0) for rule in ("mre", "bayes"))
    assert_allclose(free.value[0], bayes.value[0], rtol=1e-9)
    assert_allclose(free.value[1] - bayes.value[1], [0.164, 0.144, 0.142], atol=5e-4)


@pytest.mark.parametrize(
    ("df", "minima"),
    [
        (math.inf, [0.85909, 0.92738, 0.98510]),
        (30, [0.8677, 0.9320, 0.9859]),
        (9, [0.8738, 0.9354, 0.9866]),
        (4, [0.8771, 0.9373, 0.9870]),
        (1, [0.8715, 0.9340, 0.9864]),
    ],
)
def test_the_minimum_coverages_of_the_shortest_interval(df, minima):
    model = bw.OneSample(se=1.0, within=bw.AtLeast(0), df=df)
    found = [model.coverage("worst", level, "shortest").value for level in (0.9, 0.95, 0.99)]
    assert_allclose(found, minima, atol=5e-6 if df == math.inf else 5e-5)
