"""Each formula against a simulation of the fits themselves, and that simulation's honesty."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import boundwise as bw

POSITIVE = bw.OneSample(se=1.0, within=bw.AtLeast(0))
PAIR = {"se1": 1.3, "se2": 0.7, "corr": 0.3}
VECTORS = [[0.0, 0.0, 0.0], [1.0, 0.5, -1.5]]
BOX = bw.Box([0, -1, -math.inf], [math.inf, 1, 0])
MODELS = {
    "half-line": bw.OneSample(se=1.3, within=bw.AtMost(1)),
    "interval": bw.TwoSample(**PAIR, difference=bw.Near(1)),
    "negative slope": bw.TwoSample(se1=1, se2=2, corr=0.9, difference=bw.AtLeast(0)),
    "box": bw.TwoSample(**PAIR, difference=BOX),
    "ball": bw.TwoSample(**PAIR, difference=bw.Ball(1.5)),
}
ESTIMATED = bw.OneSample(se=1.3, within=bw.AtMost(1), df=4, prior_power=1)
LAPLACE = bw.OneSample(se=0.5, within=bw.AtLeast(0), df=3, noise=bw.noise.Laplace())
POOLED = bw.TwoSample(**PAIR, difference=bw.AtLeast(0), df=3)
BOUNDARY = bw.TwoSample(**PAIR, difference=bw.Near(1), prior="boundary")


def truths(name):
    return VECTORS if name in ("box", "ball") else [-0.5, 0.0, 1.2]


def assert_agree(measure, *arguments, **options):
    exact, simulated = measure(*arguments, **options), measure(*arguments, **options, draws=2**14)
    assert (exact.method, simulated.method) == ("exact", "simulated")
    assert np.all(simulated.error <= 0.02 * np.maximum(exact.value, 0.5))
    assert np.all(np.abs(simulated.value - exact.value) <= 4 * simulated.error + exact.error)
    if isinstance(exact, bw.Coverage):
        gap = np.abs(simulated.length - exact.length)
        assert np.all(gap <= 4 * simulated.length_error + exact.length_error)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("loss", "rule"),
    [
        (bw.Squared(), "bayes"),
        (bw.Squared(), "mle"),
        (bw.KL(), "bayes"),
        (bw.KL(), bw.PlugIn("mle", "safe")),
        (bw.Hellinger(), "bayes"),
        (bw.Alpha(-0.4), "dual"),
        (bw.Alpha(0.5), bw.PlugIn("mle", 1.5)),
        (bw.Alpha(0.5), "mre"),
        (bw.ReverseKL(), "bayes"),
    ],
    ids=repr,
)
def test_risks_with_known_errors(name, loss, rule):
    sd = 0.8 if isinstance(loss, bw.Alpha) else None
    assert_agree(MODELS[name].risk, truths(name), loss, rule, sd=sd)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("loss", "rule"),
    [(bw.Squared(), "bayes"), (bw.KL(), "bayes"), (bw.KL(), "mre"), (bw.Hellinger(), "mle")],
    ids=repr,
)
def test_risks_with_misspecified_errors(name, loss, rule):
    truth = {"se": 0.9} if name == "half-line" else {"se1": 0.9, "se2": 1.1, "corr": -0.2}
    future = {"sd": 1.6, "size": 4} if isinstance(loss, bw.Alpha) else {}
    truth |= {"sd": 2.2} if future else {}
    assert_agree(MODELS[name].risk, truths(name), loss, rule, truth=truth, **future)


@pytest.mark.parametrize("model", [MODELS["half-line"], MODELS["interval"], LAPLACE, POOLED])
@pytest.mark.parametrize(
    "loss",
    [bw.Power(0.5, over=3), bw.Linex(-0.1), bw.ReflectedNormal(0.1), bw.Loss(lambda t: t * t > 1)],
    ids=["power", "linex", "reflected", "step"],
)
def test_other_point_losses(model, loss):
    assert_agree(model.risk, [-0.5, 0.8], loss, "mle")


@pytest.mark.parametrize(
    ("model", "loss", "options"),
    [
        (ESTIMATED, bw.Absolute(), {}),
        (ESTIMATED, bw.KL(), {"sd": 0.8}),
        (ESTIMATED, bw.Squared(), {"truth": {"se": 2.0}}),
        (LAPLACE, bw.Squared(), {"versus": "mre"}),
        (POOLED, bw.Squared(), {}),
        (bw.TwoSample(**PAIR, difference=bw.Near(1), df=3), bw.KL(), {"sd": 0.8}),
        (BOUNDARY, bw.Squared(), {}),
        (BOUNDARY, bw.KL(), {"sd": 0.8}),
        (MODELS["interval"], bw.Hellinger(), {"sd": 0.8, "truth": {"se2": 1.5, "sd": 0.5}}),
    ],
)
def test_bayes_risks_with_estimated_errors_or_other_priors(model, loss, options):
    assert_agree(model.risk, [-0.5, 0.0, 1.2], loss, **options)


@pytest.mark.parametrize(
    ("model", "kind", "options"),
    [
        (POSITIVE, "confidence", {}),
        (POSITIVE, "confidence", {"side": "upper"}),
        (POSITIVE, "shortest", {"truth": {"se": 1.5}}),
        (POSITIVE, "equal-tailed", {}),
        (POSITIVE, "prediction", {"sd": 0.1}),
        (MODELS["interval"], "confidence", {}),
        (MODELS["negative slope"], "equal-tailed", {}),
        (MODELS["interval"], "prediction", {"sd": 0.8, "rule": "mle"}),
        (ESTIMATED, "shortest", {}),
        (LAPLACE, "confidence", {}),
        (POOLED, "confidence", {}),
    ],
)
def test_coverage_and_length(model, kind, options):
    assert_agree(model.coverage, [-0.5, 0.0, 1.2], 0.9, kind, **options)


@pytest.mark.parametrize("kind", ["confidence", "simultaneous"])
def test_coverage_in_a_box(kind):
    assert_agree(MODELS["box"].coverage, VECTORS, 0.9, kind)


def test_an_interval_that_ends_on_an_atom_holds_it():
    # The upper end is +1 once its posterior odds, exp(2x), pass 1 to 19.
    model = bw.OneSample(se=1.0, within=bw.Near(1), prior="boundary")
    for draws in None, 2**14:
        result = model.coverage(1.0, 0.9, "equal-tailed", draws=draws)
        expected = stats.norm.cdf(1 + 0.5 * math.log(19))
        assert abs(result.value - expected) <= 4 * result.error + 1e-9


@pytest.mark.parametrize(
    ("measure", "options"),
    [
        (MODELS["interval"].risk, {"loss": bw.KL(), "sd": 1.0}),
        (MODELS["interval"].risk, {"versus": "mle"}),
        (MODELS["interval"].coverage, {}),
        (POOLED.risk, {"rule": "mle"}),
    ],
)
def test_the_reported_error_is_calibrated(measure, options):
    exact = measure(0.5, **options).value
    runs = [measure(0.5, **options, draws=2**11, rng=seed) for seed in range(120)]
    z = np.array([(run.value - exact) / run.error for run in runs])
    assert abs(z.mean()) < 0.35
    assert 0.75 < z.std() < 1.3


def test_a_simulation_reaches_a_thousandth_of_a_standard_deviation():
    result = POSITIVE.risk(3.0, rule=lambda fit: fit.raw)
    assert result.error <= 0.001 * math.sqrt(2)
    assert abs(result.value - 1) < 4 * result.error


def test_rivals_share_their_draws():
    result = POSITIVE.risk(5.0, rule=lambda fit: np.maximum(fit.raw, 0), versus="mre")
    assert_allclose([result.value, result.error], [1.0, 0.0], atol=1e-12)


def test_the_seed_is_fixed_unless_given():
    first, again, other = (POSITIVE.risk(1.0, draws=256, rng=rng).value for rng in (None, None, 1))
    assert first == again != other


def test_simulated_fits_never_warn():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert POSITIVE.risk(-30.0, rule=lambda fit: POSITIVE.fit(fit.raw).estimate()).value > 900
        assert MODELS["ball"].risk([30.0, 0.0]).value > 100
        assert bw.Estimates(within=bw.Increasing(), se=1).risk([30, 0], draws=64).value > 400


def test_a_simulation_does_not_silence_other_threads():
    def rule(fit):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(POSITIVE.fit, -30.0).result()
        return fit.raw

    with pytest.warns(bw.ConflictWarning):
        POSITIVE.risk(0.0, rule=rule, draws=32)
    with pytest.warns(bw.ConflictWarning):
        POSITIVE.fit(-30.0)


def test_a_users_rule_may_predict_with_scipy():
    for loss in bw.KL(), bw.Alpha(0.5):
        own = POSITIVE.risk(1.0, loss, lambda fit: stats.norm(fit.raw, 2.0), sd=1.0, draws=2**14)
        named = POSITIVE.risk(1.0, loss, bw.PlugIn("mre", 4.0), sd=1.0)
        assert abs(own.value - named.value) < 4 * own.error


def test_two_ordered_estimates_are_two_samples():
    model = bw.Estimates(within=bw.Decreasing(), se=[1.0, 2.0], df=5)
    pairs = [
        bw.TwoSample(se1=1, se2=2, difference=bw.AtLeast(0)).risk(0.5, rule="mle"),
        bw.TwoSample(se1=2, se2=1, difference=bw.AtMost(0)).risk(-0.5, rule="mle"),
    ]
    result = model.risk([0.5, 0.0])
    assert abs(result.value - sum(pair.value for pair in pairs)) < 4 * result.error < 0.01


def test_correlated_estimates_are_drawn_with_their_covariance():
    cov = [[1.0, 1.2], [1.2, 4.0]]
    model = bw.Estimates(within="a >= b", cov=cov, names=["a", "b"])
    pairs = [
        bw.TwoSample(se1=1, se2=2, corr=0.6, difference=bw.AtLeast(0)).risk(0.0, rule="mle"),
        bw.TwoSample(se1=2, se2=1, corr=0.6, difference=bw.AtMost(0)).risk(0.0, rule="mle"),
    ]
    result = model.risk([0.0, 0.0], draws=2**13)
    assert abs(result.value - sum(pair.value for pair in pairs)) < 4 * result.error < 0.05


@pytest.mark.parametrize("degrees", [{"df": 4}, {"df_each": [3, 9]}])
def test_estimates_far_inside_keep_the_exact_student_level(degrees):
    model = bw.Estimates(within=bw.Increasing(), se=[1.0, 2.0], **degrees)
    result = model.coverage([0.0, 1e3], 0.9, draws=2**14)
    assert np.all(np.abs(result.value - 0.9) < 4 * result.error)
    assert_array_equal(result.error < 0.003, True)


def test_a_true_covariance_can_replace_that_of_estimates():
    model = bw.Estimates(within=bw.Increasing(), se=1.0)
    result = model.risk([0, 1e3], bw.KL(), "mle", sd=1.0, truth={"cov": np.diag([4.0, 9.0])})
    assert abs(result.value - 0.5 * (4 + 9)) < 4 * result.error < 0.05
