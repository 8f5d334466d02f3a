"""Known and estimated standard errors against values that were computed to high precision."""

import math

import pytest

import boundwise as bw
from tests.references import (
    assert_within,
    between,
    cases,
    distribution_errors,
    relative_error,
    tolerance,
)

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")


def moment_errors(distribution, mean, variance):
    return {
        "mean": relative_error(distribution.mean(), mean, math.sqrt(variance)),
        "var": relative_error(distribution.var(), variance),
    }


def truncated_normal_errors(case):
    expect = case["expect"]
    posterior = bw.OneSample(se=case["se"], within=between(case)).fit(case["x"]).posterior
    errors = moment_errors(posterior, expect["mean"], expect["var"])
    return errors | distribution_errors(posterior, expect, math.sqrt(expect["var"]))


def two_sample_errors(case):
    expect = case["expect"]
    model = bw.TwoSample(se1=case["se1"], se2=case["se2"], difference=between(case["constraint"]))
    fit = model.fit(case["x1"], case["x2"])
    future = fit.predict(case["sd"], bw.Alpha(case["alpha"]))
    spread = math.sqrt(expect["posterior_var"])
    posterior = moment_errors(fit.posterior, expect["posterior_mean"], expect["posterior_var"])
    return {
        "mle": relative_error(fit.estimate(rule="mle"), expect["mle"], spread),
        "estimate": relative_error(fit.estimate(), expect["posterior_mean"], spread),
        **{f"posterior {name}": error for name, error in posterior.items()},
        **moment_errors(future, expect["mean"], expect["var"]),
        **distribution_errors(future, expect, math.sqrt(expect["var"])),
    }


def one_sample_fit(case):
    df = case["df"] or math.inf
    model = bw.OneSample(
        se=case["se"], within=between(case), df=df, prior_power=case["prior_power"]
    )
    return model.fit(case["x"])


def one_sample_errors(case):
    expect, fit = case["expect"], one_sample_fit(case)
    _, lower, upper = expect["equal_tailed"][0]
    spread = min(math.sqrt(expect.get("posterior_var", math.inf)), (upper - lower) / 4)
    errors = distribution_errors(fit.predict(expect["predict"]["sd"]), expect["predict"], 0.0)
    for name, value in ("mean", fit.posterior.mean()), ("var", fit.posterior.var()):
        wanted = expect.get(f"posterior_{name}", math.inf)
        actual = value if math.isfinite(wanted) else abs(value)
        errors[name] = relative_error(actual, wanted, spread if name == "mean" else 0.0)
    for kind in "shortest", "equal-tailed", "unified":
        for level, *ends in expect.get(kind.replace("-", "_"), []):
            errors[f"{kind} {level}"] = relative_error(fit.interval(level, kind), ends, spread)
    return errors


def is_interval(case):
    return case["constraint"]["kind"] == "interval"


@cases("truncated_normal")
def test_truncated_normal_cases_that_broke_other_libraries(case):
    assert_within(truncated_normal_errors(case), 1e-11)


@cases("two_sample", is_interval)
def test_two_samples_under_every_divergence(case):
    assert_within(two_sample_errors(case), tolerance(case))


@cases("one_sample")
def test_one_sample_posterior_intervals_and_prediction(case):
    assert_within(one_sample_errors(case), tolerance(case))
