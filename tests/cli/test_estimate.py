"""`estimate` and `predict`: each option reaches the model that it names."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import boundwise as bw

TABLE = "id,x,se,y,n,cap\n007,-0.50,1,0.25,4,3\n1E3,2,0.5,1,9,2.5\n"
X, SE, Y, N, CAP = np.array([[-0.5, 2], [1, 0.5], [0.25, 1], [4, 9], [3, 2.5]])
NEUTRINOS = "estimate {data}/neutrino_mass_squared.csv --value m2 --se se --at-least 0"


def test_a_pipe_gets_the_input_as_typed_and_every_digit(boundwise):
    result = boundwise("estimate a.csv --value x --se se --at-least 0", TABLE)
    header, first, second = result.out.splitlines()
    assert header == "id,x,se,y,n,cap,estimate,posterior_sd,lower,upper,mle,conflict_p"
    assert first.startswith("007,-0.50,1,0.25,4,3,")
    assert second.startswith("1E3,2,0.5,1,9,2.5,")
    katz = X + SE * stats.norm.pdf(X / SE) / stats.norm.cdf(X / SE)
    assert_allclose(result.column("estimate"), katz, rtol=1e-13)
    assert (result.status, result.err) == (0, "")


def test_the_published_neutrino_limit_comes_out_with_one_warning(boundwise):
    result = boundwise(f"{NEUTRINOS} --interval shortest --side upper --level 0.9")
    limits = dict(zip(result.column("reference", str), result.column("upper"), strict=True))
    assert np.sqrt(limits["AKER 2019"]) == pytest.approx(1.1, abs=0.05)
    assert result.err.count("\n") == 1
    assert "warning: The data contradict the constraint" in result.err


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("--at-most -1e-3", lambda: bw.OneSample(se=SE, within=bw.AtMost(-1e-3))),
        ("--between -1 cap", lambda: bw.OneSample(se=SE, within=bw.Between(-1, CAP))),
        ("--between -inf 3", lambda: bw.OneSample(se=SE, within=bw.AtMost(3))),
        ("--at-least y --at-most 3", lambda: bw.OneSample(se=SE, within=bw.Between(Y, 3))),
        (
            "--at-least 0 --df n --prior-power 1",
            lambda: bw.OneSample(se=SE, within=bw.AtLeast(0), df=N, prior_power=1),
        ),
        (
            "--other y --other-se 2 --corr -0.3 --near 0.5",
            lambda: bw.TwoSample(se1=SE, se2=2, corr=-0.3, difference=bw.Near(0.5)),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")
def test_the_options_describe_the_model(boundwise, options, model):
    fit = model().fit(X, Y) if "--other" in options else model().fit(X)
    result = boundwise(f"estimate a.csv --value x --se se {options}", TABLE)
    assert result.column("estimate") == list(fit.estimate())
    assert result.column("upper") == list(fit.interval().upper)


@pytest.mark.parametrize(
    ("options", "choice"),
    [
        ("--loss absolute", lambda: {"loss": bw.Absolute()}),
        ("--loss power:1.5:3:1", lambda: {"loss": bw.Power(1.5, under=3, over=1)}),
        ("--loss linex:-0.5", lambda: {"loss": bw.Linex(-0.5)}),
        ("--loss reflected-normal:2", lambda: {"loss": bw.ReflectedNormal(2)}),
        ("--rule mre", lambda: {"rule": "mre"}),
    ],
)
def test_losses_and_rules_go_by_name(boundwise, options, choice):
    result = boundwise(f"estimate a.csv --value x --se se --at-least 0 {options}", TABLE)
    fit = bw.OneSample(se=SE, within=bw.AtLeast(0)).fit(X)
    assert result.column("estimate") == list(fit.estimate(**choice()))


def test_limits_are_named_columns(boundwise):
    result = boundwise("estimate a.csv --value x --se se --at-least 0 --limits", TABLE)
    posterior = stats.truncnorm(-X / SE, np.inf, X, SE)
    assert_allclose(result.column("symmetric_upper"), posterior.ppf(0.975))
    assert_allclose(result.column("shortest_upper")[0], posterior.ppf(0.95)[0])
    assert_allclose(result.column("detection_limit"), 2 * stats.norm.ppf(0.95) * SE)
    assert result.column("detected", str) == ["false", "true"]


@pytest.mark.parametrize(
    ("side", "ends"), [("both", (0.05, 0.95)), ("upper", (0, 0.9)), ("lower", (0.1, 1))]
)
def test_a_prediction_from_the_bound_is_skew_normal(boundwise, side, ends):
    options = f"--value x --se 2 --at-least 0 --sd sd --exceeds 3 --level 0.9 --side {side}"
    result = boundwise(f"predict a.csv {options}", "x,sd\n0,0.5\n")
    law = stats.skewnorm(2 / 0.5, scale=np.hypot(2, 0.5))  # a half-normal plus a normal
    names = ["prediction", "prediction_sd", "lower", "upper", "p_exceeds"]
    expected = [law.mean(), law.std(), *law.ppf(ends), law.sf(3)]
    assert_allclose([result.column(name)[0] for name in names], expected, rtol=1e-9)


def test_a_prediction_takes_a_loss(boundwise):
    options = "--value x --se se --at-least 0 --sd 1 --loss alpha:0.5"
    law = bw.OneSample(se=SE, within=bw.AtLeast(0)).fit(X).predict(1, loss=bw.Alpha(0.5))
    assert boundwise(f"predict a.csv {options}", TABLE).column("prediction") == list(law.mean())


@pytest.mark.parametrize("command", ["estimate", "predict --sd 1"])
def test_a_picture_comes_with_the_table_or_neither_does(boundwise, command):
    command += " a.csv --value X --se se --at-least 0 --level 0.9 --prefix b_ -o out.csv --plot"
    assert "End it in .png" in boundwise(f"{command} out.doc", TABLE).err
    assert "censored" in boundwise(f"{command} out.svg", TABLE + "c,<1,1\n").err
    assert os.listdir() == ["a.csv"]
    assert boundwise(f"{command} out.svg", TABLE).status == 0
    assert Path("out.csv").read_text().count("\n") == 3
    assert all(text in Path("out.svg").read_text() for text in ["007", "1E3", "90% "])


COUNTS = "k,t,j,u\n3,10,5,20\n0,4,2,8\n"
K, T, J, U = np.array([[3, 0], [10, 4], [5, 2], [20, 8]])


def test_a_count_over_a_background_gets_feldman_and_cousins_interval(boundwise):
    options = "--family poisson --value k --background 3 --interval unified --level 0.9"
    result = boundwise(f"estimate a.csv {options} --plot k.svg", "k\n6\n")
    assert_allclose(result.column("lower") + result.column("upper"), [0.15, 8.47], atol=0.005)


@pytest.mark.parametrize(
    ("options", "posterior"),
    [
        ("poisson --exposure t", stats.gamma(K + 0.5, scale=1 / T)),
        ("poisson --exposure t --prior flat", stats.gamma(K + 1, scale=1 / T)),
        (
            "poisson --exposure t --other j --other-exposure u --at-least 0",
            stats.gamma(K + 0.5, scale=1 / T),
        ),
        (
            "binomial --trials t --other j --other-trials u --at-least 0",
            stats.beta(K + 0.5, T - K + 0.5),
        ),
    ],
)
def test_unconstrained_counts_have_their_conjugate_posteriors(boundwise, options, posterior):
    options = f"a.csv --value k --family {options}"
    assert_allclose(boundwise(f"estimate {options}", COUNTS).column("estimate"), posterior.mean())
    future = boundwise(f"predict {options} --size u").column("prediction")
    assert_allclose(future, U * posterior.mean())


def test_the_constraint_on_two_counts_is_on_their_ratio(boundwise):
    options = "--family poisson --value k --exposure t --other j --other-exposure u --at-least 2"
    mle = boundwise(f"estimate a.csv {options}", COUNTS).column("mle")
    assert_allclose(mle, 2 * (K + J) / (2 * T + U))
    assert (
        "line 2, column 'k' has 2.5"
        in boundwise(f"estimate a.csv {options}", "k,t,j,u\n2.5,1,1,1").err
    )


def test_standard_input_is_read_and_never_replaced(boundwise, monkeypatch):
    Path("a.csv").write_text("x;se\n−0,5;1\n", encoding="utf-16")
    with open("a.csv") as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        command = "estimate - --value x --se se --at-least 0"
        assert "would change the input" in boundwise(f"{command} -o a.csv").err
        assert boundwise(command).out.splitlines()[1].startswith("-0.5,1,0.641")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("a.csv --se se", "Give a constraint"),
        ("a.csv --se se --at-least 0 --near 1", "only one of"),
        ("a.csv --se se --between 2 1", "constraint is empty"),
        ("a.csv --at-least 0", "needs se (--se)"),
        ("a.csv --se 0 --at-least 0", "se must be positive"),
        ("a.csv --se 0,5 --at-least 0", "with a decimal point"),
        ("a.csv --se 1 --at-least nan", "no column is named 'nan'"),
        ("a.csv --se x --at-least 0", "a.csv, line 2, column 'x' has -0.5."),
        ("a.csv --se se --at-least 0 --loss kl", "--loss must be one of squared"),
        ("a.csv --se se --at-least 0 --loss power:1:2", "as power:P[:UNDER:OVER]"),
        ("a.csv --se se --at-least 0 --level 95", "such as 0.95"),
        ("a.csv --se se --at-least 0 --sheet A", "not a workbook"),
        ("a.csv --se se --at-least 0 --encoding klingon", "not the name of a text encoding"),
        ("a.csv --se se --at-least 0 --workers 0", "--workers"),
        ("a.csv --se se --at-leest 0", "--at-least"),
        ("b.csv --se se --at-least 0", "b.csv: No such file"),
    ],
)
def test_a_failure_is_one_line_on_standard_error(boundwise, options, message):
    result = boundwise(f"estimate {options} --value x", TABLE)
    assert result.status != 0
    assert result.out == ""
    assert result.err.count("\n") == 1
    assert message in result.err


def test_a_missing_extra_is_named(boundwise, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = boundwise("estimate a.csv --value x --se se --at-least 0 --workers 2", TABLE)
    assert "pip install 'dask[dataframe,distributed]'" in result.err


def test_a_number_that_also_names_a_column_must_be_spelled_out(boundwise):
    command = "estimate a.csv --value 2019 --se 1 --other-se 1 --at-most 5000 --rule mle --other"
    content = "2019,2020\n7000,0\n"
    assert "'`2020`' for the column, or 2020.0" in boundwise(f"{command} 2020", content).err
    assert boundwise(f"{command} '`2020`'").column("estimate") == pytest.approx([6000])
    assert boundwise(f"{command} 2020.0").column("estimate") == [7000]
    assert "ambiguous" in boundwise("estimate a.csv --value 2019 --se 1 --between 0 2020").err


@pytest.mark.parametrize(
    "command",
    [
        "estimate a.csv --value x --se se --at-least 0",
        "risk --se 1 --at-least 0",
        "borrow --value 1 --se 1 --other 2 --other-se 1",
    ],
)
def test_a_table_that_cannot_be_written_leaves_no_picture(boundwise, command):
    content = f"note,x,se\n{'a' * 40_000},1,1\n"
    output = "out.xlsx" if "a.csv" in command else "absent/out.csv"
    assert boundwise(f"{command} --plot out.svg -o {output}", content).status == 1
    assert os.listdir() == ["a.csv"]
