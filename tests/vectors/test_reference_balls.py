"""Balls against values that were computed to high precision."""

import numpy as np
import pytest

import boundwise as bw
from tests.references import assert_within, cases, relative_error, tolerance

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")


def ball_errors(case):
    expect, ball = case["expect"], bw.Ball(case["constraint"]["radius"])
    model = bw.TwoSample(se1=case["se1"], se2=case["se2"], difference=ball)
    fit = model.fit(case["x1"], case["x2"])
    spread = fit.posterior.std()
    points, logs = zip(*expect["logpdf"], strict=True)
    future = fit.predict(case["sd"], bw.Alpha(case["alpha"]))
    return {
        "mle": relative_error(fit.estimate(rule="mle"), expect["mle"], spread),
        "estimate": relative_error(fit.estimate(), expect["posterior_mean"], spread),
        "mean": relative_error(fit.posterior.mean(), expect["posterior_mean"], spread),
        "logpdf": relative_error(future.logpdf(np.array(points)), logs, 1.0),
    }


@cases("two_sample", lambda case: case["constraint"]["kind"] == "ball")
def test_ball_under_every_divergence(case):
    assert_within(ball_errors(case), tolerance(case))
