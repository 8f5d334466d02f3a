"""Every entry of the table of guarantees against the risk engine."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boundwise as bw
from boundwise.risk import guarantees

sizes = st.floats(0.3, 3.0)
bounds = st.one_of(
    st.builds(bw.AtLeast, sizes), st.builds(bw.AtMost, sizes), st.builds(bw.Near, sizes)
)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def allowed(constraint):
    steps = np.array([0.0, 0.2, 0.7, 1.5, 3.0, 6.0, 12.0])
    if isinstance(constraint, bw.Ball):
        return np.outer(steps / 12 * constraint.radius, [0.6, 0.0, 0.8])
    if isinstance(constraint, bw.Box):
        return constraint.project(np.outer(steps, [1.0, -0.3]) - 1)
    return constraint.project(np.r_[-3 + steps, 3 - steps, -9, 9, np.clip([-9, 9], -3, 3) / 2])


def excess(model, at, loss, rule, rival, **options):
    """How far the ratio of risks rises above 1, beyond its error."""
    ratio = model.risk(at, loss, rule, versus=rival, **options)
    return np.max(ratio.value - 1 - 4 * ratio.error)


@seeded
@given(
    constraint=st.one_of(
        bounds, st.builds(bw.Ball, sizes), st.just(bw.Box([0, -1], [math.inf, 1]))
    ),
    se=sizes,
    other=st.one_of(st.just(0.0), sizes),
    corr=st.floats(-0.8, 0.8),
    sd=sizes,
    alpha=st.sampled_from([-0.5, 0.0, 0.6]),
)
def test_proved_claims_hold_with_known_errors(constraint, se, other, corr, sd, alpha):
    model = bw.TwoSample(se1=se, se2=other, corr=corr, difference=constraint)
    claims = [
        (bw.Squared(), "bayes", None),
        (bw.Squared(), "mle", None),
        (bw.KL(), "bayes", None),
        (bw.KL(), "dual", None),
        (bw.KL(), bw.PlugIn("mle", "safe"), None),
        (bw.KL(), bw.PlugIn("bayes", 2.0), bw.PlugIn("mre", 2.0)),
        (bw.ReverseKL(), "bayes", None),
        (bw.ReverseKL(), "mle", None),
        (bw.Alpha(alpha), "dual", None),
        (bw.Alpha(alpha), bw.PlugIn("mle", 1.3), bw.PlugIn("mre", 1.3)),
    ]
    for loss, rule, versus in claims:
        future = sd if isinstance(loss, bw.Alpha) else None
        found = model.guarantee(loss, rule, future, versus=versus)
        assert found.status == "proved"
        assert excess(model, allowed(constraint), loss, rule, found.rival, sd=future) <= 1e-9
    assert excess(model, allowed(constraint), bw.Alpha(alpha), "bayes", "mre", sd=sd) <= 1e-9


@seeded
@given(constraint=bounds, true=st.tuples(sizes, sizes, sizes), other=sizes, sd=sizes)
def test_claims_about_wrong_variances_hold(constraint, true, other, sd):
    model = bw.TwoSample(se1=1.0, se2=other, difference=constraint)
    options = {"sd": sd, "truth": dict(zip(("se1", "se2", "sd"), true, strict=True))}
    status = model.guarantee(bw.KL(), **options).status
    at = constraint.project(np.r_[np.linspace(-3, 3, 61), -9, 9])
    assert (excess(model, at, bw.KL(), "bayes", "mre", **options) > 1e-9) == (status == "fails")


@settings(seeded, max_examples=50)
@given(
    upper=st.booleans(),
    df=st.sampled_from([math.inf, 1, 2, 5]),
    prior_power=st.sampled_from([0, 0, 1.5, -0.5]),
    noise=st.sampled_from([bw.noise.Normal(), bw.noise.Student(8), bw.noise.Laplace()]),
    loss=st.sampled_from(
        [bw.Squared(), bw.Absolute(), bw.Power(1, over=9), bw.Power(1, under=9), bw.Power(0.5)]
    ),
)
def test_claims_about_one_sample_on_a_half_line_hold(upper, df, prior_power, noise, loss):
    within, inwards = (bw.AtMost(0), -1) if upper else (bw.AtLeast(0), 1)
    options = {"df": df, "prior_power": prior_power, "noise": noise} if df < math.inf else {}
    model = bw.OneSample(se=1.0, within=within, **options)
    status = model.guarantee(loss).status
    worst = excess(model, inwards * np.array([0, 0.5, 1.5, 4, 7, 12, 60]), loss, "bayes", "mre")
    assert status == "unknown" or (worst > 1e-9) == (status == "fails")


def one(within=None, **options):
    return bw.OneSample(se=1.0, within=within or bw.AtLeast(0), **options)


def two(difference, **options):
    return bw.TwoSample(se1=1.0, se2=1.0, difference=difference, **options)


BALL, ORDER = two(bw.Ball(2)), bw.Estimates(within=bw.Increasing(), se=1.0)
CASES = [
    (one(), bw.Squared(), "mre", {}, "proved"),
    (two(bw.Near(1)), bw.KL(), None, {}, "proved"),
    (BALL, bw.KL(), None, {}, "proved"),
    (one(), bw.KL(), None, {"sd": 1, "truth": {"sd": 0.5}}, "proved"),
    (one(), bw.KL(), None, {"sd": 1, "truth": {"sd": 2}}, "fails"),
    (BALL, bw.Squared(), None, {}, "proved"),
    (ORDER, bw.Squared(), None, {}, "proved"),
    (ORDER, bw.Hellinger(), None, {}, "proved"),
    (one(), bw.ReflectedNormal(1), "mle", {}, "proved"),
    (BALL, bw.Hellinger(), "dual", {}, "proved"),
    (one(), bw.Hellinger(), None, {}, "numerical"),
    (one(), bw.Alpha(0), bw.PlugIn("bayes"), {"sd": 1, "versus": bw.PlugIn("mre")}, "fails"),
    (two(bw.AtLeast(0)), bw.KL(), bw.PlugIn("mle", 3.48), {"sd": 1}, "proved"),
    (two(bw.AtLeast(0)), bw.KL(), bw.PlugIn("mle", 3.49), {"sd": 1}, "fails"),
    (one(), bw.ReverseKL(), bw.PlugIn("mle", "safe"), {}, "fails"),
    (BALL, bw.Squared(), bw.Stein("mre"), {}, "proved"),
    (BALL, bw.KL(), bw.Stein("bayes"), {}, "fails"),
    (one(bw.Near(1.169), prior="boundary"), bw.Squared(), None, {}, "numerical"),
    (one(bw.Near(1.171), prior="boundary"), bw.Squared(), None, {}, "fails"),
    (one(bw.Ball(1.835), prior="boundary"), bw.Squared(), None, {"dimension": 2}, "numerical"),
    (one(bw.Ball(1.837), prior="boundary"), bw.Squared(), None, {"dimension": 2}, "fails"),
    (one(bw.Ball(2.331), prior="boundary"), bw.Squared(), None, {"dimension": 3}, "numerical"),
    (one(bw.Ball(2.333), prior="boundary"), bw.Squared(), None, {"dimension": 3}, "fails"),
    (one(), bw.Linex(-1), None, {}, "proved"),
    (one(df=4, prior_power=2), bw.Squared(), None, {}, "proved"),
    (one(df=4), bw.Linex(1), None, {}, "proved"),
    (one(bw.AtMost(0), df=4), bw.Linex(-1), None, {}, "proved"),
    (one(df=4), bw.Power(0.5), None, {}, "proved"),
    (one(df=4, prior_power=1), bw.Power(0.5), None, {}, "numerical"),
    (one(df=4, prior_power=-0.5), bw.Squared(), None, {}, "fails"),
    (one(df=4, prior_power=2), bw.Power(1, over=9), None, {}, "fails"),
    (one(df=4), bw.Linex(-1), None, {}, "fails"),
    (two(bw.AtLeast(0), df=4), bw.KL(), None, {}, "proved"),
    (two(bw.Near(1), df=4), bw.KL(), None, {}, "numerical"),
    (one(), bw.KL(), "mle", {"sd": 1}, "fails"),
    (one(), bw.KL(), "mle", {}, "unknown"),
    (one(), bw.Squared(), lambda fit: fit.raw, {}, "unknown"),
    (one(bw.Near(1), df=4), bw.Squared(), None, {}, "unknown"),
    (one(df=4, noise=bw.noise.Kotz(1)), bw.Squared(), None, {}, "unknown"),
    (bw.Estimates(within=bw.Increasing(), se=[1, 2]), bw.KL(), "bayes", {"sd": 1}, "unknown"),
    (bw.Estimates(within=bw.Increasing(), cov=[[2, 1], [1, 2]]), bw.Squared(), None, {}, "unknown"),
    (bw.OnePoisson(), bw.Squared(), None, {}, "unknown"),
]


def test_each_result_is_found_where_it_applies():
    found = [model.guarantee(loss, rule, **options) for model, loss, rule, options, _ in CASES]
    assert [one.status for one in found] == [case[-1] for case in CASES]
    for result in guarantees.OF_RULES:
        assert any(
            one.statement.startswith(result.statement)
            and (result.status is None or one.conditions == result.conditions)
            for one in found
        ), result.statement


@pytest.mark.parametrize("df", [1, 4])
@pytest.mark.parametrize("constraint", [bw.AtLeast(0), bw.Between(0, 3)], ids=repr)
def test_kl_claims_with_an_estimated_scale_hold(constraint, df):
    assert excess(two(constraint, df=df), [0, 0.5, 1.5, 3], bw.KL(), None, "mre", sd=0.7) <= 1e-9


def test_stein_always_helps_the_raw_value_but_can_hurt_a_biased_one():
    model = two(bw.Box(0, math.inf))
    near, far = np.zeros((2, 5)), np.full((2, 5), -3.0)
    for base in "mre", "mle", "bayes":
        ratios = [
            model.risk(at, rule=bw.Stein(base), versus=base, draws=2**13) for at in (near, far)
        ]
        assert ratios[0].value < 0.7
        assert abs(ratios[1].value - 1) > 8 * ratios[1].error
        assert (ratios[1].value > 1) == (model.guarantee(rule=bw.Stein(base)).status == "fails")


@pytest.mark.parametrize(
    ("model", "kind", "status"),
    [
        (one(bw.Near(1)), "confidence", "proved"),
        (bw.TwoSample(se1=1, se2=0.25, difference=bw.Near(2)), "confidence", "numerical"),
        (one(), "unified", "proved"),
        (one(), "shortest", "fails"),
        (one(), "equal-tailed", "fails"),
    ],
)
def test_claims_about_intervals_hold(model, kind, status):
    assert model.guarantee(kind=kind).status == status
    assert (model.coverage("worst", 0.9, kind).value < 0.9 - 1e-7) == (status == "fails")


def test_a_summary_quotes_the_guarantee_that_applies():
    for model in one(), one(df=4, prior_power=-0.5):
        assert model.fit(1.0).summary().notes[-1] == str(model.guarantee())
    assert "Guarantee" not in repr(one(bw.Near(1), df=4).fit(1.0).summary())
