"""The posterior of `Estimates`, and the rules that follow from it."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import boundwise as bw
from tests.references import DATA, between, cases

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")
NAMES = list("abc")


def fit_case(case):
    given = case["constraint"]
    if given["kind"] == "increasing":
        within = bw.Increasing() & between(given)
    else:
        lower = [-math.inf if end is None else end for end in given["lower"]]
        upper = [math.inf if end is None else end for end in given["upper"]]
        within = bw.Polyhedron(given["matrix"], lower, upper)
    return bw.Estimates(within=within, cov=case["cov"], df=case["df"] or math.inf).fit(case["x"])


@cases("linear")
def test_reference_values(case):
    fit, expect, cov = fit_case(case), case["expect"], np.array(case["cov"])
    is_chain = case["constraint"]["kind"] == "increasing" and np.count_nonzero(cov) == len(cov)
    limit, sd = 1e-8 if is_chain and not case["df"] else 0.005, np.array(expect["posterior_sd"])
    assert np.abs((fit.estimate() - expect["mle"]) / sd).max() < 1e-8
    assert np.abs((fit.posterior.mean() - expect["posterior_mean"]) / sd).max() < limit
    assert np.abs(fit.posterior.std() / sd - 1).max() < limit
    assert abs(fit.log_mass - expect["log_mass"]) < limit * max(1, abs(expect["log_mass"]))


@pytest.mark.parametrize(
    ("within", "order"),
    [
        (bw.Decreasing() & bw.AtMost(2), [2, 1, 0]),
        ("2 >= a >= c; c >= b; a >= b", [1, 2, 0]),
        (
            bw.Polyhedron(
                [[0, 3, -3], [-1, 0, 1], [0, 2, 0]], [0, 0, -math.inf], [math.inf] * 2 + [4]
            ),
            [0, 2, 1],
        ),
    ],
    ids=["decreasing", "text", "matrix"],
)
@pytest.mark.parametrize("separate", [False, True])
def test_every_spelling_of_a_simple_order_is_integrated_alike(within, order, separate):
    x, se, df, sd = np.array([[0.3, 1.0, 0.1], [1, 0.5, 2], [6, 9, 20], [1, 2, 3]])
    fit = bw.Estimates(within=within, se=se, df_each=df if separate else None, names=NAMES).fit(x)
    plain = bw.Estimates(
        within=bw.Increasing() & bw.AtMost(2), se=se[order], df_each=df[order] if separate else None
    ).fit(x[order])
    ours = pickle.loads(pickle.dumps(fit)).posterior
    assert ours.error == 0
    assert_array_equal(ours.mean()[order], plain.posterior.mean())
    assert_array_equal(ours.logpdf(fit.estimate()), plain.posterior.logpdf(plain.estimate()))
    assert_array_equal(ours.rvs(3, rng=0)[:, order], plain.posterior.rvs(3, rng=0))
    assert_array_equal(ours.cov()[np.ix_(order, order)], plain.posterior.cov())
    assert_array_equal(fit.estimate(rule="bayes")[order], plain.estimate(rule="bayes"))
    assert fit.of(order[0]).posterior.cdf(0.0) == plain.of(0).posterior.cdf(0.0)
    future, expected = fit.predict(sd, rule="bayes"), plain.predict(sd[order], rule="bayes")
    assert_array_equal(future.std()[order], expected.std())


def two_samples(route, df):
    """One problem as `Estimates`, by either kind of posterior, and as `TwoSample`."""
    corr = 0.0 if route == "order" else 0.4
    cov = [[1, 2 * corr], [2 * corr, 4]]
    ours = bw.Estimates(within=bw.Decreasing(), cov=cov, df=df).fit([0.3, 1.1], tolerance=0.0015)
    scalar = bw.TwoSample(se1=1, se2=2, corr=corr, difference=bw.AtLeast(0), df=df).fit(0.3, 1.1)
    return ours, scalar


@pytest.mark.parametrize("route", ["order", "polyhedron"])
@pytest.mark.parametrize("df", [math.inf, 6])
@pytest.mark.parametrize("loss", [bw.Squared(), bw.Power(1, under=3), bw.Linex(0.5)], ids=repr)
def test_estimates_agree_with_two_samples(route, df, loss):
    ours, scalar = two_samples(route, df)
    for rule in "bayes", "mre":
        assert_allclose(ours.of(0).estimate(loss, rule), scalar.estimate(loss, rule), atol=0.005)
    expected = scalar.of("difference").estimate(loss)
    assert_allclose(ours.of([1, -1]).estimate(loss, "bayes"), expected, atol=0.01)


@pytest.mark.parametrize("route", ["order", "polyhedron"])
@pytest.mark.parametrize("df", [math.inf, 6])
def test_intervals_and_predictions_agree_with_two_samples(route, df):
    ours, scalar = two_samples(route, df)
    for kind in "shortest", "equal-tailed":
        assert_allclose(
            np.array(ours.interval(0.9, kind))[:, 0], scalar.interval(0.9, kind), atol=1e-5
        )
    for loss in bw.KL(), bw.Hellinger(), bw.ReverseKL():
        expected = scalar.predict(1.5, loss).cdf([-1, 2])
        assert_allclose(ours.of(0).predict(1.5, loss, "bayes").cdf([-1, 2]), expected, atol=1e-5)
    whole = ours.predict(1.5, bw.ReverseKL(), "bayes")
    assert_allclose(whole.marginal(0).cdf([-1, 2]), expected, atol=1e-5)
    with pytest.raises(bw.UnsupportedError, match="whole vector"):
        ours.predict(1.5, bw.Hellinger(), "bayes")


@pytest.mark.parametrize("loss", [bw.Squared(), bw.Absolute()], ids=repr)
def test_with_separate_variances_a_loss_is_scaled_by_the_groups_own(loss):
    x, se, df = [-0.5, 1.0], [1.0, 2.0], [4.0, 5.0]
    ours = bw.Estimates(within=bw.AtLeast(0), se=se, df_each=df).fit(x, tolerance=0.004)
    expected = bw.OneSample(se=se, df=df, within=bw.AtLeast(0)).fit(x).estimate(loss)
    assert_allclose(ours.estimate(loss, "bayes"), expected, atol=0.02)
    # A weight too small to matter takes the other route, through draws of θ and σ.
    assert_allclose(ours.of([1e-9, 1]).estimate(loss, "bayes"), expected[1], atol=0.02)


def test_rows_of_data_and_of_contrasts_broadcast():
    x = np.array([[0.0, 1.0, 0.5], [np.nan, 0, 0]])
    model = bw.Estimates(within=bw.Decreasing(), se=1, df=8)
    for loss in bw.Absolute(), bw.Linex(1):
        each = model.fit(x[0], tolerance=0.02).estimate(loss, "bayes")[1]
        both = model.fit(x, tolerance=0.02).of([[[0, 1, 0]], [[0, 2, 0]]])
        assert_allclose(both.estimate(loss, "bayes"), [[each, np.nan], [2 * each, np.nan]])


def test_the_summary_has_a_line_for_each_parameter():
    fit = bw.Estimates(within=bw.Increasing(), se=1, names=["low", "<b>"]).fit([1.0, 0.0])
    summary = fit.summary()
    assert_allclose(summary["mle"], [0.5, 0.5])
    assert_allclose(summary["bayes"], fit.posterior.mean())
    assert "low" in repr(summary)
    assert "&lt;b&gt;" in fit._repr_html_()
    assert_allclose(fit.of(0).summary()["bayes"], summary["bayes"][0])


def test_a_posterior_that_is_too_large_leaves_the_rest():
    fit = bw.Estimates(within=bw.Tree(0), se=1, df_each=5).fit(np.arange(3000.0))
    with pytest.raises(bw.UnsupportedError, match="at most"):
        _ = fit.posterior
    assert "There is no posterior" in repr(fit.summary())


def test_the_order_predicts_later_heights_better():
    data = pd.read_csv(DATA / "nhanes_child_height.csv").sort_values(["sex", "group", "age"])
    x, se, later = (
        data[c].to_numpy().reshape(10, 18) for c in ("mean_cm", "se_cm", "mean_next_cm")
    )
    fit = bw.Estimates(within=bw.Increasing(), se=se).fit(x)
    raw, mle, bayes = (
        np.mean((fit.estimate(rule=r) - later) ** 2) for r in ("mre", "mle", "bayes")
    )
    assert_allclose([1 - mle / raw, 1 - bayes / raw], [0.09, 0.17], atol=0.01)


def test_a_simulated_contrast_reports_its_error():
    fit = bw.Estimates(within=bw.Decreasing(), se=[1, 2]).fit([[[0.3, 1.1]], [[np.nan, 0]]])
    law, y = fit.of([[1, -1], [0, 3]]).posterior, np.array([0.5, 1.5, 3])
    exact = two_samples("order", math.inf)[1].of("difference").posterior
    assert_array_equal(law.error > 0, [[True, False], [False, False]])
    assert np.abs(law[0, 0].cdf(y) - exact.cdf(y)).max() < 3 * law[0, 0].error < 0.003
    assert np.isnan(law.error[1]).all()


def test_a_long_batch_gives_the_same_results_in_parts(monkeypatch):
    rng = np.random.default_rng(0)
    model = bw.Estimates(within=bw.Increasing(), se=rng.uniform(1, 2, (2, 3)))
    x = rng.normal(size=(5, 2, 3))

    def results():
        fit = model.fit(x)
        return fit.estimate(bw.Absolute(), "bayes"), *fit.interval(kind="shortest")

    whole = results()
    monkeypatch.setattr("boundwise.models.estimates_fit._MOST_ROWS", 4)
    np.testing.assert_allclose(results(), whole, rtol=0, atol=1e-9)
