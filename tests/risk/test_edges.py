"""Missing models, empty truths, and questions that cannot be settled."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boundwise as bw

NAN = math.nan
BALL = bw.OneSample(se=1.0, within=bw.Ball(2))


def test_a_search_finds_a_small_loss_and_claims_nothing_that_its_error_hides():
    model = bw.TwoSample(se1=1.0, se2=1.0, difference=bw.Near(1))
    assert model.guarantee(bw.Hellinger(), sd=300, versus="mle").status == "fails"
    assert model.guarantee(bw.Hellinger(), sd=1e6, versus="mle").status == "unknown"


def test_a_missing_model_has_no_verdict_that_depends_on_its_numbers():
    assert bw.OneSample(se=NAN, within=bw.Near(3), prior="boundary").guarantee().status == "unknown"
    pair = bw.TwoSample(se1=NAN, se2=1.0, difference=bw.AtLeast(0))
    assert pair.guarantee(bw.Absolute()).status == "unknown"


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (bw.OneSample(se=[1, NAN], within=bw.AtLeast(0)), {}),
        (bw.OneSample(se=[1, NAN], within=bw.Ball(2)), {"dimension": 3}),
        (bw.OnePoisson(background=[1, NAN]), {}),
    ],
)
def test_both_ends_of_a_crossing_have_every_row(model, options):
    assert_array_equal(np.isnan(model.crossing(**options)), [[False, True]] * 2)


@pytest.mark.parametrize("within", [bw.Ball(2), bw.Box(0, 2)], ids=repr)
@pytest.mark.parametrize("rows", [{"se": [1, NAN]}, {"se": 1, "prior_power": [0, NAN]}], ids=str)
def test_the_mle_of_a_vector_has_the_rows_of_its_model(within, rows):
    estimate = bw.OneSample(within=within, **rows).fit([3, 0]).estimate(rule="mle")
    assert_array_equal(estimate, [[2, 0], [NAN, NAN]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BALL.risk([]), "coordinates on its last axis"),
        (lambda: BALL.coverage([]), "coordinates on its last axis"),
        (lambda: BALL.coverage("worst"), "along one line"),
        (lambda: BALL.risk([0, 1e18]), "within 1e\\+13 standard errors"),
        (lambda: bw.OneSample(se=1e-100, within=bw.AtLeast(0)).risk(1), "standard errors of 0"),
        (lambda: bw.OnePoisson(exposure=1e-100).risk(3e100, bw.KL()), "expected future count"),
    ],
)
def test_truths_without_an_answer_are_refused(call, message):
    with pytest.raises((ValueError, bw.UnsupportedError), match=message):
        call()


def test_a_missing_count_model_has_no_worst_coverage():
    assert math.isnan(bw.OnePoisson(background=NAN).coverage("worst").value)


def test_a_count_quantile_of_zero_has_no_sign():
    fit = bw.TwoPoisson(exposure1=1, exposure2=2, ratio=bw.AtLeast(1)).fit(0, 4)
    assert str(fit.predict().ppf(0.1)) == "0.0"


def test_many_truths_in_an_uneven_box_agree_with_few():
    model = bw.TwoSample(se1=1.0, se2=0.7, difference=bw.Box(0, [1, 2, math.inf]))
    at = np.random.default_rng(0).uniform(0, 2, (40, 3))
    for ask in (
        lambda at: model.risk(at, bw.Hellinger(), sd=2.0, size=3).value,
        lambda at: model.risk(at, rule="mre", truth={"se1": 2}).value,
        lambda at: model.coverage(at, kind="simultaneous").value,
        lambda at: model.coverage(at, kind="shortest").length,
    ):
        assert_allclose(ask(at)[:2], ask(at[:2]), rtol=1e-8)


def test_a_pair_of_truths_serves_every_row_of_a_model():
    model = bw.TwoSample(se1=[1, 2, 3], se2=1.0, difference=bw.Box(0, 1))
    assert model.risk(np.zeros((2, 4)), rule=bw.Stein(), draws=64).value.shape == (3,)
