"""What `Estimates` takes and refuses, and the rules that need no posterior."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import boundwise as bw

X = np.array([1.0, 0.2, 2.0])
COV = np.array([[1.0, 0.3, -0.2], [0.3, 2.0, 0.5], [-0.2, 0.5, 0.8]])
NAMES = ["a", "b", "c"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either se or cov"),
        ({"se": 1, "cov": COV}, "either se or cov"),
        ({"se": [1, 0, 1]}, "se must be positive"),
        ({"se": [1, 1]}, "se has 2, x has 3"),
        ({"se": 1, "names": ["a", "b"]}, "names has 2, x has 3"),
        ({"se": 1, "names": ["a", "b", "a"]}, "'a' occurs twice"),
        ({"se": 1, "names": "abc"}, "must be a list"),
        ({"se": 1, "df": 3, "df_each": 3}, "takes the place of df"),
        ({"cov": COV, "df_each": 3}, "goes with se"),
        ({"cov": [1, 1, 1]}, "cov must end in the shape"),
        ({"cov": -COV}, "diagonal of cov"),
        ({"cov": np.triu(COV)}, "symmetr"),
        ({"cov": [COV, np.ones((3, 3))]}, "eigenvalue.*row 1"),
    ],
)
def test_invalid_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bw.Estimates(within=bw.Increasing(), **options).fit(X)


@pytest.mark.parametrize("within", [bw.Increasing(), bw.Tree(0), "a + b <= c; a <= b"], ids=repr)
@pytest.mark.parametrize("gap", ["x", "se", "df_each", "df", "cov", "bound"])
def test_a_missing_value_spoils_only_its_row(within, gap):
    def results(spoil):
        def rows(name, value):
            both = np.array([value, value], float)
            both.flat[-1] = np.nan if spoil and name == gap else both.flat[-1]
            return both

        errors = {"cov": rows("cov", COV)} if gap == "cov" else {"se": rows("se", [1, 2, 1])}
        errors |= {"df_each": rows(gap, [4, 5, 6])} if gap == "df_each" else {"df": rows("df", 9)}
        bounded = within & bw.Between(rows("bound", [-9] * 3), 9)
        fit = bw.Estimates(within=bounded, names=NAMES, **errors).fit(rows("x", X))
        contrast, future = fit.of("c - a"), fit.predict(1.0)
        return [
            *(fit.raw, fit.estimate(), fit.conflict_pvalue, fit.null_pvalue),
            *(*fit.interval(), *fit.interval(kind="simultaneous"), *contrast.interval()),
            *(future.std(), future.logpdf(X), contrast.predict(1.0).cdf(0.0)),
        ]

    for whole, spoilt in zip(results(False), results(True), strict=True):
        assert np.isfinite(whole).all()
        assert_allclose(spoilt[0], whole[0], rtol=1e-12)
        assert np.isnan(spoilt[1]).all()


@pytest.mark.parametrize("shape", [(0,), (2, 2)])
@pytest.mark.parametrize("errors", [{"se": 1}, {"cov": COV}, {"se": 1, "df_each": 5}])
def test_leading_axes_are_rows(shape, errors):
    fit = bw.Estimates(within=bw.Tree(0), **errors).fit(np.broadcast_to(X, (*shape, 3)))
    assert fit.estimate().shape == fit.interval().lower.shape == (*shape, 3)
    assert fit.shape == fit.null_pvalue.shape == fit.conflict_pvalue.shape == shape
    assert fit.of(1).interval().upper.shape == fit.predict(1).shape == shape


def test_a_fit_shares_no_array_with_its_caller():
    x, se = X.copy(), np.ones(3)
    fit = bw.Estimates(within=bw.Increasing(), se=se).fit(x)
    x[:], se[:], fit.estimate()[:], fit.raw[:] = 7, 7, 7, 7
    assert_allclose([fit.raw, fit.estimate()], [X, [0.6, 0.6, 2]])


def test_pandas_labels_name_and_align_the_parameters():
    x, cov = pd.Series(X, NAMES), pd.DataFrame(COV, NAMES, NAMES)
    expected = bw.Estimates(within="a <= b", cov=COV, names=NAMES).fit(X).estimate()
    for model, data in [
        (bw.Estimates(within="a <= b", cov=COV), x),
        (bw.Estimates(within="a <= b", cov=cov), x[::-1]),
        (bw.Estimates(within="a <= b", cov=cov.iloc[::-1, ::-1], names=NAMES), X),
    ]:
        assert_array_equal(model.fit(data).estimate(), expected)
    with pytest.raises(ValueError, match="no names"):
        bw.Estimates(within="a <= b", cov=COV).fit(X)


def test_every_spelling_of_a_contrast_agrees():
    fit = bw.Estimates(within=bw.Increasing(), se=1, names=NAMES).fit(X)
    for what in "c - a", [-1, 0, 1], {"c": 1, "a": -1}, pd.Series({"c": 1, "a": -1}):
        assert_allclose([fit.of(what).raw, fit.of(what).estimate()], [1, 1.4])
    assert_allclose(fit.of(np.eye(3)).interval(), fit.interval())
    assert fit.of(-1).estimate() == fit.of("c").estimate() == 2
    for what, message in (
        (3, "0 to 2"),
        ("d", "unknown"),
        ([1, 1], "3 weights"),
        ([0, 0, 0], "not zero"),
    ):
        with pytest.raises(ValueError, match=message):
            fit.of(what)


def test_a_dose_is_not_taken_for_a_position():
    fit = bw.Estimates(within=bw.Increasing(), se=1, names=[0, 2.5, 80.0]).fit(X)
    assert fit.of("80").estimate() == 2
    with pytest.raises(ValueError, match="write '80'"):
        fit.of(80)


@pytest.mark.parametrize(
    ("within", "errors", "moved"),
    [
        (bw.Increasing(), {"se": 1}, True),
        ("b >= a; c >= b; c >= a", {"cov": np.eye(3)}, True),
        (bw.AtLeast(0.5), {"se": 1}, True),
        (bw.AtLeast(0.5), {"cov": COV}, False),
        (bw.Increasing(), {"cov": COV}, False),
        (bw.Tree(0), {"se": 1}, False),
    ],
)
def test_the_default_prediction_moves_only_under_simple_orders_and_boxes(within, errors, moved):
    fit = bw.Estimates(within=within, names=NAMES, **errors).fit(X)
    centre = fit.estimate() if moved else X
    assert_allclose(fit.predict(1).mean(), centre)
    assert_allclose(fit.of(1).predict(1).mean(), centre[1])
    assert_allclose(fit.predict(1, rule="mre").mean(), X)
    assert_allclose(fit.predict(2, rule=bw.PlugIn("mle", 4)).cov(), 16 * np.eye(3))


@pytest.mark.parametrize("df", [math.inf, 6])
@pytest.mark.parametrize("loss", [bw.KL(), bw.Alpha(0.5)], ids=repr)
def test_the_equivariant_density_is_normal_or_student(df, loss):
    fit, sd = bw.Estimates(within=bw.Tree(0), cov=COV, df=df).fit(X), np.array([1, 0.5, 2])
    future, shape = fit.predict(sd, loss), COV / loss.n + np.diag(sd**2)
    expected = stats.multivariate_t(X, shape, df=df * loss.n)
    points = np.array([[0, 0, 0], [30, -2, 1]])
    assert_allclose(future.logpdf(points), expected.logpdf(points), rtol=1e-11)
    cov = shape / (1 - 2 / (df * loss.n))
    assert_allclose(future.cov(), cov, rtol=1e-11)
    assert_allclose(np.cov(future.rvs(200_000, rng=0).T), cov, atol=0.12)
    contrast = fit.of([1, 0, -1]).predict(math.sqrt(5), loss)
    assert_allclose(future.marginal([1, 0, -1]).cdf(0.3), contrast.cdf(0.3), rtol=1e-11)


def test_what_is_not_offered_is_refused_by_name():
    fit = bw.Estimates(within=bw.Increasing(), se=1).fit(X)
    for part in fit, fit.of(0):
        with pytest.raises(bw.UnsupportedError, match="unified"):
            part.interval(kind="unified")
        with pytest.raises(bw.UnsupportedError, match="Stein"):
            part.estimate(rule=bw.Stein())
        with pytest.raises(bw.UnsupportedError, match="dual"):
            part.predict(1, rule="dual")
        with pytest.raises(bw.UnsupportedError, match="safe"):
            part.predict(1, rule=bw.PlugIn(expand="safe"))
