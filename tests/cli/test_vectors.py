"""`ordered` and `regress`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

MEANS = 'g,y\nlow,2\n"a, b",1\nhigh,3\n'
ORDERED = "ordered a.csv --value y --group g --se 1 --order 'low, \"a, b\", high'"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--increasing", [1.5, 1.5, 3]),
        ("--decreasing", [2, 2, 2]),
        ("--increasing --at-most 2.5 --at-least 1.75", [1.75, 1.75, 2.5]),
        ("--umbrella 'a, b'", [2, 2, 2]),
        ("--smallest high", [2, 2, 2]),
        ("--smallest low", [1.5, 1.5, 3]),
        ("--largest low", [2.5, 1, 2.5]),
        ("--within '-low + high <= 0.5'", [2.25, 1, 2.75]),
    ],
)
def test_each_flag_gives_its_projection(boundwise, options, expected):
    result = boundwise(f"{ORDERED} {options}", MEANS)
    assert result.column("g", str) == ["low", "a, b", "high"]
    assert_allclose(result.column("estimate"), expected)


def test_pooled_doses_get_hwang_and_peddadas_intervals(boundwise):
    command = "ordered {data}/nitrofen.csv --value total --group conc --decreasing --equal-var"
    result = boundwise(f"{command} --plot doses.png")
    assert result.out.startswith("conc,n,mean,estimate,lower,upper\n")
    doses = pd.read_csv(Path(__file__).parents[2] / "examples/data/nitrofen.csv")
    half = stats.t.ppf(0.975, 45) * np.sqrt(doses.groupby("conc").total.var().mean() / 10)
    assert_allclose(result.column("upper"), np.add([31.45, 31.45, 28.3, 17.2, 6], half))
    assert Path("doses.png").read_bytes().startswith(b"\x89PNG")
    assert "10  28.3      28.3   25.8   30.8" in boundwise(command, terminal=80).out


def test_the_order_improves_on_the_next_surveys_heights(boundwise):
    options = "--value mean_cm --se se_cm --group age --by sex --by group --increasing"
    result = boundwise(f"ordered {{data}}/nhanes_child_height.csv {options}")
    later = pd.read_csv(Path(__file__).parents[2] / "examples/data/nhanes_child_height.csv")
    raw, fitted = (
        np.mean((result.column(n) - later.mean_next_cm) ** 2) for n in ("mean", "estimate")
    )
    assert 1 - fitted / raw == pytest.approx(0.09, abs=0.01)


def test_a_slope_of_the_wrong_sign_is_held_at_zero(boundwise):
    content = "Dose level,y\n1,5.1\n2,4.2\n3,5.0\n4,4.4\n"
    result = boundwise(
        "regress a.csv 'y ~ `dose level`' --within 'dose level >= 0' --tests", content
    )
    line = stats.linregress([1, 2, 3, 4], [5.1, 4.2, 5.0, 4.4])
    assert result.column("term", str) == ["Intercept", "dose level"]
    assert_allclose(result.column("estimate"), [4.675, 0], atol=1e-12)
    assert_allclose(result.column("se"), [line.intercept_stderr, line.stderr])
    assert_allclose(result.column("conflict_p"), line.pvalue / 2, atol=0.002)
