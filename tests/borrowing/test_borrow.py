"""The sweep against the Crohn's disease trial's figures, and its error rates against simulation."""

import csv
import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import boundwise as bw
from boundwise.cli import run

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

PLACEBO = -63.1, 13.9, -44.77, 3.4
ACTIVE = {"treatment": -29.2, "treatment_se": 14.0}
COMMAND = "borrow --value -63.1 --se 13.9 --other -44.77 --other-se 3.4"
ARM = " --treatment -29.2 --treatment-se 14 --claim higher --alpha 0.05"


def test_the_crohns_table():
    sweep = bw.borrow(*PLACEBO, **ACTIVE, claim="higher", tolerance=[0, 10, 20, 30, 40, 1e4])
    assert sweep["estimate"].round(1).tolist() == [-45.8, -48.3, -53.5, -58.2, -61.3, -63.1]
    assert sweep["posterior_sd"].round(1).tolist() == [3.3, 5.9, 8.7, 10.7, 12.3, 13.9]
    assert sweep["probability"].round(3).tolist() == [0.876, 0.895, 0.927, 0.946, 0.954, 0.957]
    assert_allclose(sweep["effect"], -29.2 - sweep["estimate"])
    assert_allclose(sweep["effect_sd"], np.hypot(14.0, sweep["posterior_sd"]))


def test_the_two_rules_tip_at_different_tolerances():
    options = {**ACTIVE, "claim": "higher", "alpha": 0.05}
    sweep = pickle.loads(pickle.dumps(bw.borrow(*PLACEBO, **options, tolerance=0)))
    (posterior,), (calibrated,) = sweep.tipping_points("posterior"), sweep.tipping_points()
    assert round(posterior, 1) == 33.4
    there = bw.borrow(*PLACEBO, **options, tolerance=[calibrated, posterior])
    assert_allclose([there["p_value"][0], there["probability"][1]], [0.05, 0.95], rtol=1e-9)
    assert bw.borrow(*PLACEBO, **ACTIVE, claim="lower").tipping_points().size == 0


def test_only_the_calibrated_rule_keeps_its_type_i_error():
    sweep = bw.borrow(*PLACEBO, **ACTIVE, claim="lower", tolerance=[0, 10, 20])
    assert sweep["posterior_type_i"].round(3).tolist() == [0.025, 0.067, 0.088]
    assert_allclose(sweep["type_i"], 0.025, rtol=1e-9)
    bias = np.linspace(-20, 20, 9)
    for rule, column in ("calibrated", "type_i"), ("posterior", "posterior_type_i"):
        assert_allclose(sweep.claim_rate(20, bias, rule=rule).max(), sweep[column][2], rtol=1e-9)
    assert sweep.claim_rate(20, -30) > 0.026  # past the tolerance the promise lapses


@pytest.mark.parametrize(("claim", "sign"), [("higher", 1), ("lower", -1)])
@pytest.mark.parametrize(("bias", "effect"), [(10, 0), (-10, 30), (25, 30)])
def test_claim_rates_match_simulated_trials(claim, sign, bias, effect):
    sweep = bw.borrow(*PLACEBO, **ACTIVE, claim=claim, tolerance=10)
    noise = np.random.default_rng(0).normal(size=(3, 100_000))
    control, earlier, treated = bias + 13.9 * noise[0], 3.4 * noise[1], bias + 14 * noise[2]
    treated += sign * effect
    fit = bw.TwoSample(se1=13.9, se2=3.4, difference=bw.Near(10)).fit(control, earlier)
    against = fit.predict(14.0).sf(treated) if sign > 0 else fit.predict(14.0).cdf(treated)
    # The critical value: a quantile of the statistic in null trials at the worst bias.
    worst = bw.TwoSample(se1=13.9, se2=3.4, difference=bw.Near(10)).fit(
        10 + 13.9 * noise[0], 3.4 * noise[1]
    )
    critical = np.quantile(10 + 14 * noise[2] - worst.estimate(rule="mle"), 0.975)
    statistic = sign * (treated - fit.estimate(rule="mle"))
    for rule, claims in ("posterior", against < 0.025), ("calibrated", statistic > critical):
        assert_allclose(sweep.claim_rate(10, bias, sign * effect, rule), claims.mean(), atol=0.01)


def test_no_tolerance_pools_the_studies_even_in_the_far_tail():
    sweep = bw.borrow(1, 2, 3, 1, tolerance=0, n=10, treatment=40, treatment_se=1, claim="higher")
    assert_allclose([sweep["estimate"], sweep["ess_gain"], sweep["n_gained"]], [[2.6], [4], [40]])
    assert_allclose(sweep["p_value"], stats.norm.sf(37.4 / np.sqrt(1.8)), rtol=1e-9)
    assert_allclose(sweep["conflict_p"], 2 * stats.norm.sf(2 / np.sqrt(5)))
    assert_allclose(sweep["upper"], sweep["credible_upper"])


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e12])
@pytest.mark.parametrize("other_se", [0.0, 1.0])
def test_the_default_grid_ends_with_next_to_no_borrowing(unit, other_se):
    arm = {"treatment": 3 * unit, "treatment_se": unit, "claim": "higher"}
    sweep = bw.borrow(0.0, unit, 2 * unit, other_se * unit, **arm)
    assert sweep["tolerance"][0] == 0
    assert 8 <= len(sweep["tolerance"]) <= 21
    assert sweep["ess_gain"][-1] < 0.02
    assert_allclose(sweep["type_i"], 0.025, rtol=1e-8)
    assert np.all(sweep["power_min"] <= sweep["power_max"] + 1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": [1, -1]}, "tolerance must be"),
        ({"tolerance": []}, "tolerance must be"),
        ({"level": 95}, "level must be"),
        (ACTIVE, "needs treatment, treatment_se and claim"),
        ({**ACTIVE, "claim": "better"}, "claim must be"),
        ({**ACTIVE, "claim": "lower", "alpha": 0.975}, "alpha must be"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        bw.borrow(*PLACEBO, **options)


def test_the_plot_has_a_panel_for_each_question():
    from matplotlib.figure import Figure

    sweep = bw.borrow(*PLACEBO, **ACTIVE, claim="higher", alpha=0.05)
    panels = sweep.plot(ax=Figure().add_subplot())
    assert len(panels) == 4
    assert_allclose(panels[2].lines[1].get_ydata(), sweep["posterior_type_i"])
    assert_allclose(panels[1].lines[-1].get_xdata(), sweep.tipping_points("posterior")[0])
    assert len(bw.borrow(*PLACEBO).plot(ax=Figure().add_subplot())) == 1


def test_the_command_pipes_one_table_and_draws(capsys, tmp_path):
    line = f"{COMMAND}{ARM} --tolerance 10 20 --plot {tmp_path / 'sweep.svg'}"
    assert run(line.split()) == 0
    out, err = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [(round(float(r["estimate"]), 1), r["claim"]) for r in rows] == [
        (-48.3, "false"),
        (-53.5, "true"),
    ]
    assert "changes at a tolerance of 33.44" in err
    assert (tmp_path / "sweep.svg").stat().st_size


def test_a_terminal_gets_narrow_tables(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "140")
    assert run((COMMAND + ARM).split()) == 0
    assert "posterior_type_i" in capsys.readouterr().out
    assert run([*COMMAND.split(), "--treatment", "1"]) == 1
