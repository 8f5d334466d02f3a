"""Missing, invalid and conflicting input, and every kind of array."""

import math
import multiprocessing
import os
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import boundwise as bw

POSITIVE = bw.AtLeast(0)
MODEL = bw.OneSample(se=1.0, within=POSITIVE)


def everything(fit):
    future = fit.predict(1.0)
    return [
        *(fit.estimate(rule=rule) for rule in ("bayes", "mle", "mre")),
        *fit.interval(),
        *fit.interval(side="upper"),
        *fit.interval(0.9, "equal-tailed"),
        *(fit.conflict_pvalue, fit.null_pvalue, fit.log_mass, fit.posterior.std()),
        *(future.logpdf(1), future.cdf(1), future.ppf(0.3), future.mean(), future.rvs(rng=0)),
    ]


@pytest.mark.parametrize("name", ["x1", "x2", "se1", "se2", "corr", "bound"])
def test_a_missing_value_spoils_its_own_row_only(name):
    def results(middle):
        given = {"x1": 0.5, "x2": 0.1, "se1": 1.0, "se2": 2.0, "corr": 0.2, "bound": 0.0}
        given[name] = [given[name], middle(given[name]), given[name]]
        x1, x2, bound = (given.pop(key) for key in ("x1", "x2", "bound"))
        return np.array(everything(bw.TwoSample(**given, difference=bw.AtLeast(bound)).fit(x1, x2)))

    gappy, whole = results(lambda value: None), results(lambda value: value)
    assert np.isnan(gappy[:, 1]).all()
    np.testing.assert_array_equal(gappy[:, ::2], whole[:, ::2])


@pytest.mark.parametrize(
    "x",
    [
        np.ma.array([1, 99, 3], mask=[0, 1, 0]),
        np.array([1, np.nan, 3], np.float32),
        np.array([1, 0, np.nan, 0, 3])[::2],
        np.array([1, np.nan, 3], ">f8"),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series([1, pd.NA, 3], dtype=object),
        pl.Series([1, None, 3]),
        pa.array([1, None, 3]),
    ],
    ids=lambda x: type(x).__name__,
)
def test_any_kind_of_array_is_read_as_doubles(x):
    expected = [MODEL.fit(1).estimate(), np.nan, MODEL.fit(3).estimate()]
    np.testing.assert_array_equal(MODEL.fit(x).estimate(), expected)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (31,), (33,), (2, 0), (2, 700)])
def test_results_have_the_shape_of_the_rows(shape):
    assert {np.shape(result) for result in everything(MODEL.fit(np.ones(shape)))} == {shape}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MODEL.fit([0, 1, math.inf]), "x must be finite, but row 2 has inf"),
        (lambda: MODEL.fit(["1", "a"]), "x must be a real number, but row 0 has '1'"),
        (lambda: MODEL.fit(1j), "x must be a real number"),
        (lambda: bw.OneSample(se=[[1, 0]], within=POSITIVE), r"se must be .* row \(0, 1\) has 0"),
        (lambda: bw.OneSample(se=[1, 2], within=POSITIVE).fit([1, 2, 3]), r"x has shape \(3,\)"),
        (lambda: bw.OneSample(se=1, within=POSITIVE, df=0), "df must be positive, but got 0"),
        (lambda: bw.OneSample(se=1, within=POSITIVE, df=2, prior_power=-2), "prior_power"),
        (lambda: bw.TwoSample(se1=1, se2=-1, difference=POSITIVE), "se2 must be .* got -1"),
        (lambda: bw.TwoSample(se1=1, se2=1, corr=1, difference=POSITIVE), "corr must be"),
        (lambda: bw.Between([0, 2], 1), "constraint is empty.* row 1 has 2 and 1"),
        (lambda: bw.Near(-1), "tolerance must be zero or more"),
        (lambda: MODEL.fit(0).interval(95), "level must be strictly between 0 and 1"),
        (lambda: MODEL.fit(0).interval(kind="hpd"), "kind must be one of 'confidence'"),
        (lambda: MODEL.fit(0).estimate(rule="best"), "rule must be one of"),
        (lambda: MODEL.fit(0).predict(0), "sd must be positive"),
        (lambda: MODEL.fit(0).posterior.ppf(2), "q must be between 0 and 1"),
        (lambda: bw.OneSample.fit_replicates([1, None], within=POSITIVE), "at least 2 replicates"),
        (lambda: bw.OneSample.fit_replicates([0.1] * 3, within=POSITIVE), "must differ"),
    ],
)
def test_invalid_input_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_one_warning_a_call_at_a_threshold_that_allows_for_the_rows():
    with warnings.catch_warnings(record=True, action="always") as caught:
        MODEL.fit(-3.0)
        MODEL.fit(np.r_[-3.2, np.zeros(99)])
        assert not caught
        fit = MODEL.fit([0, -3.5, -9])
    assert [(w.category, w.filename) for w in caught] == [(bw.ConflictWarning, __file__)]
    assert "2 of 3 rows, worst in row 2" in str(caught[0].message)
    assert "contradict" in str(fit.summary())


def test_a_fit_is_immutable_picklable_and_deaf_to_later_changes():
    x, se = np.array([0.5, 1.0]), np.array([1.0, 2.0])
    fit = bw.OneSample(se=se, within=POSITIVE).fit(x)
    before = everything(fit)
    x[:], se[:], fit.raw[:] = 9, 9, 9
    np.testing.assert_array_equal(everything(pickle.loads(pickle.dumps(fit))), before)
    with pytest.raises(AttributeError, match="immutable"):
        fit.model.se = 2


def test_each_part_of_two_samples_has_its_own_fit():
    fit = bw.TwoSample(se1=1, se2=2, corr=0.3, difference=bw.Between(0.5, 2)).fit(0, 1)
    difference = bw.OneSample(se=math.sqrt(3.8), within=bw.Between(0.5, 2)).fit(-1)
    assert fit.of("difference").interval() == pytest.approx(difference.interval(), rel=1e-14)
    assert fit.estimate() - fit.of("second").estimate() == pytest.approx(difference.estimate())


def test_replicates_give_the_mean_its_error_and_the_future_spread():
    rows = [[0.3, -0.4, None, 0.9], [], [1e9 + 1, 1e9 + 2]]
    fit = bw.OneSample.fit_replicates(rows, within=POSITIVE)
    sd = np.array([np.std([0.3, -0.4, 0.9], ddof=1), np.nan, math.sqrt(0.5)])
    model = bw.OneSample(se=sd / np.sqrt([3, 1, 2]), within=POSITIVE, df=[2, 1, 1])
    same = model.fit([0.8 / 3, 0, 1e9 + 1.5])
    np.testing.assert_allclose(fit.estimate(), same.estimate(), rtol=1e-14)
    np.testing.assert_allclose(fit.predict(size=4).pdf(1), same.predict(sd / 2).pdf(1), rtol=1e-13)


def test_summary_keeps_labels_and_escapes_them():
    summary = MODEL.fit(pd.Series([-0.5, 2.0], index=["<b>", "blank"])).summary()
    assert "blank" in str(summary)
    assert "&lt;b&gt;" in summary._repr_html_()
    np.testing.assert_array_equal([summary["raw"], summary["mle"]], [[-0.5, 2], [0, 2]])


def many_estimates(_=None):
    return MODEL.fit(np.linspace(-2, 5, 3_000_001)).estimate()[::997]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_processes_give_identical_results(monkeypatch):
    monkeypatch.setenv("BOUNDWISE_THREADS", "1")
    expected = many_estimates()
    monkeypatch.setenv("BOUNDWISE_THREADS", "3")
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(many_estimates, range(3)))
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results.append(pool.apply_async(many_estimates).get(60))
    np.testing.assert_array_equal(results, [expected] * len(results))


@pytest.mark.skipif(sys.platform != "linux", reason="Only there are workers moved.")
def test_moving_the_workers_leaves_the_callers_cpus_alone(monkeypatch):
    monkeypatch.delenv("BOUNDWISE_THREADS", raising=False)
    before = os.sched_getaffinity(0)
    many_estimates()
    assert os.sched_getaffinity(0) == before


@pytest.mark.parametrize("loss", [bw.Power(1.5), bw.Linex(1), bw.Loss(np.cosh)], ids=repr)
@pytest.mark.parametrize("options", [{}, {"df": 5}, {"prior": "boundary"}], ids=str)
def test_no_rows_give_no_estimates_under_any_loss(loss, options):
    fit = bw.OneSample(se=1.0, within=bw.Between(0, 2), **options).fit(np.empty(0))
    assert fit.estimate(loss).shape == (0,)


def test_a_cpu_without_wide_registers_agrees_and_nothing_heavy_is_imported(monkeypatch, tmp_path):
    code = (
        "import sys, boundwise as bw; assert 'numba' not in sys.modules;"
        "print(bw.OneSample(se=1, within=bw.AtLeast(0)).fit(-0.5).estimate());"
        "assert not {'scipy.stats', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    printed = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    assert float(printed) == pytest.approx(MODEL.fit(-0.5).estimate(), rel=1e-15)
