"""`fit_groups` and `fit_results`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import boundwise as bw
from tests.references import DATA

NITROFEN = pd.read_csv(DATA / "nitrofen.csv")
VALUES = [1.0, 2.0, 6.0, 8.0, 3.0, 5.0]
WORDS = ["low", "low", "mid", "mid", "high", "high"]


def test_nitrofen_agrees_with_restriktor():
    fit = bw.Estimates.fit_groups(
        NITROFEN.total, NITROFEN.conc, within=bw.Decreasing(), equal_var=True
    )
    assert fit.names == ("0", "80", "160", "235", "310")
    assert_allclose(fit.estimate(), [31.45, 31.45, 28.3, 17.2, 6.0])
    assert_allclose(fit.conflict_pvalue, 0.9874, atol=5e-5)
    degrees = np.arange(1, 5)
    expected = [5 / 12, 7 / 24, 1 / 12, 1 / 120] @ stats.f.sf(316.9545 / degrees, degrees, 45)
    assert_allclose(fit.null_pvalue, expected, rtol=1e-4)


def test_each_group_has_its_own_variance_unless_pooled():
    data = NITROFEN.sample(frac=0.8, random_state=0)
    fit = bw.Estimates.fit_groups(data.total, data.conc, within=bw.Decreasing())
    groups = data.groupby("conc").total
    assert_allclose(fit.raw, groups.mean())
    assert_allclose(fit.model.se, groups.sem())
    n, last = groups.count().iloc[-1], groups.get_group(310)
    expected = stats.t.interval(0.9, n - 1, last.mean(), last.std() * np.sqrt(1 + 1 / n))
    assert_allclose(fit.of("310").predict().interval(0.9), expected)
    assert_allclose(fit.predict().marginal(4).interval(0.9), expected)


def test_two_pooled_groups_give_the_one_sided_t_test():
    fit = bw.Estimates.fit_groups(
        VALUES[:5], [0, 0, 1, 1, 1], within=bw.Increasing(), equal_var=True
    )
    assert_allclose(
        fit.null_pvalue, stats.ttest_ind(VALUES[:2], VALUES[2:5], alternative="less").pvalue
    )


@pytest.mark.parametrize(
    ("groups", "options"),
    [
        ([2, 2, 9, 9, 10, 10], {}),
        (["2", "2", "9", "9", "10", "10"], {}),
        (WORDS, {"order": ["low", "mid", "high"]}),
        (pd.Categorical(WORDS, ["none", "low", "mid", "high"], ordered=True), {}),
        (pl.Series(WORDS, dtype=pl.Enum(["low", "mid", "high"])), {}),
    ],
)
def test_groups_are_put_in_order(groups, options):
    fit = bw.Estimates.fit_groups(VALUES[::-1], groups[::-1], within=bw.Increasing(), **options)
    assert_allclose(fit.raw, [1.5, 7, 4])


def test_text_groups_need_an_order_only_if_the_constraint_goes_by_position():
    for within in bw.Increasing(), bw.Tree(0), bw.Umbrella("mid"), bw.Box([0, 1, 2], 9):
        with pytest.raises(ValueError, match="order="):
            bw.Estimates.fit_groups(VALUES, WORDS, within=within)
    for within in "low <= mid <= high", bw.Tree("high", reverse=True) & bw.AtLeast(0):
        fit = bw.Estimates.fit_groups(VALUES, WORDS, within=within)
        assert_allclose(fit.of("high").estimate(), 5.5)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, 3, None, 4, 5], {}, "'mid' with a single value.*equal_var=True"),
        ([1, 2, 0.1, 0.1, 4, 5], {}, "'mid' with all its values equal.*equal_var=True"),
        ([1, 1, 1, 1, 1, 1], {}, "'low' with all its values equal"),
        ([1, 2, None, None, 4, 5], {"equal_var": True}, "'mid' with none"),
        ([1, 1, 2, 2, 3, 3], {"equal_var": True}, "pooled variance needs"),
        (VALUES[1:], {}, "5 values, but 6"),
        (VALUES, {"order": ["low", "high"]}, "leaves out 'mid'"),
        (VALUES, {"order": ["low", "mid", "high", "top"]}, "lists 'top'"),
    ],
)
def test_unusable_groups_are_named(values, options, message):
    with pytest.raises(ValueError, match=message):
        bw.Estimates.fit_groups(values, WORDS, within="low <= mid <= high", **options)


@pytest.mark.parametrize("equal_var", [False, True])
def test_missing_values_and_labels_are_left_out(equal_var):
    values = np.array([[*VALUES, np.nan, 99], [np.nan] * 8]) + 1e9
    groups = [0, 0, 1, 1, 2, 2, 2, None]
    fit = bw.Estimates.fit_groups(values, groups, within=bw.Increasing(), equal_var=equal_var)
    assert_allclose(fit.estimate() - 1e9, [[1.5, 5.5, 5.5], [np.nan] * 3], atol=1e-6)


def regression_data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"x": rng.uniform(1, 3, 40), "z": rng.normal(size=40), "g": list("ab") * 20}
    )
    return data.assign(y=rng.poisson(3 * data.x + 3 - 0.8 * data.z), w=rng.uniform(1, 2, 40))


@pytest.mark.parametrize("weighted", [False, True])
def test_a_binding_sign_gives_the_fit_without_that_term(weighted):
    data = regression_data()
    full, reduced = (
        smf.wls(formula, data, weights=data.w if weighted else 1.0).fit()
        for formula in ("y ~ C(g) + np.log(x) + z", "y ~ C(g) + np.log(x)")
    )
    fit = bw.Estimates.fit_results(full, within="np.log(x) >= 0; z >= 0; C(g)[T.b] <= 100")
    assert_allclose(fit.estimate(), [*reduced.params, 0])
    new = pd.DataFrame({"g": ["b", "a", "a"], "x": [1.5, 4.0, np.nan], "z": [0.0, 1.0, 1.0]})
    for rows in fit.of(new), pickle.loads(pickle.dumps(fit)).of(pl.DataFrame(new)):
        assert_allclose(rows.estimate(), reduced.predict(new))
        expected = full.get_prediction(new[:2], weights=1.0).conf_int(obs=True).T
        assert_allclose(rows.predict()[:2].interval(), expected)
    assert_allclose(fit.of({"g": "b", "x": 1.5, "z": 0}).estimate(), reduced.predict(new)[0])
    with pytest.raises(ValueError, match="do not fit the formula"):
        fit.of(new.drop(columns="z"))


def test_without_a_formula_the_constant_is_filled_in():
    data = regression_data()
    results = sm.OLS(data.y, sm.add_constant(data[["x", "z"]])).fit()
    fit = bw.Estimates.fit_results(results, within="x >= -100")
    assert_allclose(np.transpose(fit.interval()), results.conf_int())
    assert_allclose(fit.of(data[["z", "x"]]).estimate(), results.fittedvalues)
    assert_allclose(
        fit.of([1, 2, 0]).predict().interval(),
        results.get_prediction([1, 2, 0]).conf_int(obs=True)[0],
    )
    with pytest.raises(ValueError, match="lack 'z'"):
        fit.of({"x": 1})


def test_a_glm_is_constrained_on_the_scale_of_its_link():
    data = regression_data()
    results = smf.glm("y ~ x + z", data, family=sm.families.Poisson()).fit()
    fit = bw.Estimates.fit_results(results, within="x >= 0")
    assert_allclose(np.transpose(fit.interval()), results.conf_int())
    assert_allclose(fit.null_pvalue, results.pvalues["x"] / 2)
    assert_allclose(np.exp(fit.of(data).estimate()), results.fittedvalues)
    with pytest.raises(TypeError, match="needs sd"):
        fit.of(data).predict()


@pytest.mark.filterwarnings("ignore")
def test_unusable_results_are_refused():
    data = regression_data()
    with pytest.raises(TypeError, match="fitted statsmodels"):
        bw.Estimates.fit_results(smf.ols("y ~ x", data), within="x >= 0")
    with pytest.raises(bw.UnsupportedError, match="RLM"):
        bw.Estimates.fit_results(smf.rlm("y ~ x", data).fit(), within="x >= 0")
    with pytest.raises(ValueError, match="linearly dependent"):
        bw.Estimates.fit_results(smf.ols("y ~ x + I(2 * x)", data).fit(), within="x >= 0")
