import math
from pathlib import Path

import pytest
from numpy.testing import assert_allclose


def test_the_kl_curve_its_guarantee_and_its_picture(boundwise):
    run = boundwise(
        "risk --se 1 --other-se 1 --at-least 0 --loss kl --sd 1 --at 0 1 2 --plot r.svg"
    )
    assert_allclose(run.column("ratio"), [1, 0.8387, 0.8437], atol=5e-5)
    assert_allclose(run.column("rival_risk"), math.log(2) / 2)
    assert "proved" in run.err
    assert "true difference" in Path("r.svg").read_text()


def test_by_default_the_truths_reach_outside_the_constraint(boundwise):
    run = boundwise("risk --se 2 --at-most 1 --rule mle")
    at, allowed = run.column("at"), run.column("allowed", str)
    assert (at[0], at[-1], len(at)) == (-7, 3, 21)
    assert allowed[at.index(1) :] == ["true"] + ["false"] * 4
    assert run.column("ratio")[at.index(1)] == pytest.approx(0.5)


def test_a_terminal_gets_the_guarantee_under_the_table(boundwise):
    run = boundwise("risk --se 1 --at-least 0 --interval shortest --at 3.34", terminal=100)
    assert "0.927" in run.out
    assert "fails" in run.out
    assert not run.err


def test_counts(boundwise):
    run = boundwise("risk --family poisson --background 3 --exposure 2 --range 0 1 --points 2")
    assert_allclose(run.column("rival_risk"), [1.5, 2])
    pair = "--family binomial --trials 8 --other-trials 9 --other-true 0.25"
    run = boundwise(f"risk {pair} --at-least 1 --at 3")
    assert_allclose(run.column("rival_risk"), 0.25 / 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--at-least 0", "--se"),
        ("--se 1", "Give a constraint"),
        ("--se 1 --at-least low", "must be a number"),
        ("--se 1 --at-least 0 --loss kl", "needs --sd"),
        ("--se 1 --at-least 0 --sd 1", "for predictions"),
        ("--se 1 --at-least 0 --at 1 --range 0 1", "only one"),
        ("--se 1 --at-least 0 --at nan", "finite"),
        ("--se 1 --at-least 0 --points 1000000000", "--points"),
        ("--se 1 --at-least 0 --interval shortest --rule mle", "does not depend"),
        ("--se 1 --at-least 0 --plot r.doc", ".png"),
        ("--family binomial --trials 5 --other-trials 5 --at-least 1", "--other-true"),
    ],
)
def test_a_mistake_gives_one_message_and_no_table(boundwise, options, message):
    run = boundwise(f"risk {options}")
    assert (run.status, run.out) == (1, "")
    assert message in run.err
