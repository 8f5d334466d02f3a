"""Redraw the figures of docs/papers.md and docs/counts.md.

Usage: python tools/draw_figures.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image  # Matplotlib depends on it

import boundwise as bw
from boundwise.plots import curves, saved_to

FOLDER = Path(__file__).parents[1] / "docs" / "figures"
POSITIVE = bw.AtLeast(0)
DF = 4
MEANS = 5 * np.linspace(0, 1, 41) ** 1.7
DRAWS = 2**15  # with finite df, simulating a coverage is much quicker than integrating it


def kl_ratio(at, within, rule="bayes", se2=1.0):
    model = bw.TwoSample(se1=1.0, se2=se2, difference=within)
    return model.risk(at, bw.KL(), rule, sd=1.0, versus="mre")


def draw_kl_ratios(at, series, title, ax):
    labels = {"xlabel": "θ₁ − θ₂", "ylabel": "Kullback–Leibler risk, relative to mre"}
    curves(at, series, reference=1, title=title, ax=ax, **labels)


def three_rules(at, within, title):
    def draw(ax):
        rules = {"Bayes": "bayes", "mle": "mle", "mle, variance doubled": bw.PlugIn("mle", 2.0)}
        series = {name: kl_ratio(at, within, rule) for name, rule in rules.items()}
        draw_kl_ratios(at, series, title, ax)

    return draw


def figure_2(ax):
    at = np.linspace(0, 8, 161)
    series = {f"σ₂² = {v}": kl_ratio(at, POSITIVE, se2=v**0.5) for v in (1, 2, 4)}
    draw_kl_ratios(at, series, "Figure 2: the Bayes density when θ₁ ≥ θ₂", ax)


def one_sample(**options):
    return bw.OneSample(se=1.0, df=DF, within=POSITIVE, **options)


def risks(title, cases):
    def draw(ax):
        series = {
            name: one_sample(**options).risk(MEANS, loss, versus="mre")
            for name, (loss, options) in cases.items()
        }
        labels = {"xlabel": "μ/σ", "ylabel": "risk, relative to mre"}
        curves(MEANS, series, reference=1, title=f"{title}, {DF} df", ax=ax, **labels)

    return draw


def coverages(title, cases):
    def draw(ax):
        at = 8 * np.linspace(0, 1, 36) ** 1.5
        series = {
            name: one_sample(**options).coverage(at, 0.95, kind, draws=DRAWS)
            for name, (kind, options) in cases.items()
        }
        labels = {"xlabel": "μ/σ", "ylabel": "coverage of a 95% interval"}
        curves(at, series, reference=0.95, title=f"{title}, {DF} df", ax=ax, **labels)

    return draw


def counts(ax):
    fit = bw.OnePoisson(background=3.0).fit(2)
    fit.plot(0.9, "unified", size=1, label="signal, or count with background", ax=ax)


STUDENT, LAPLACE = {"noise": bw.noise.Student(5)}, {"noise": bw.noise.ExponentialPower(0.5)}
FIGURES = {
    "figure-1": three_rules(np.linspace(0, 5, 101), POSITIVE, "Figure 1: θ₁ ≥ θ₂"),
    "figure-2": figure_2,
    "figure-3": three_rules(np.linspace(-1, 1, 81), bw.Near(1), "Figure 3: |θ₁ − θ₂| ≤ 1"),
    "figure-4": three_rules(np.linspace(-2, 2, 81), bw.Near(2), "Figure 4: |θ₁ − θ₂| ≤ 2"),
    "risk-a": risks(
        "Result A: convex losses, normal errors",
        {
            "squared, l = 0": (bw.Squared(), {}),
            "squared, l = 2": (bw.Squared(), {"prior_power": 2}),
            "LINEX(1), l = 0": (bw.Linex(1), {}),
            "squared, l = −1 (excluded)": (bw.Squared(), {"prior_power": -1}),
        },
    ),
    "risk-b": risks(
        "Result B: powers p ≥ 1, other errors",
        {
            "p = 2, Student(5)": (bw.Squared(), STUDENT),
            "p = 1, Laplace": (bw.Absolute(), LAPLACE),
            "p = 1, Student(5), l = 2": (bw.Absolute(), STUDENT | {"prior_power": 2}),
            "p = 1, over = 3, Student(5)": (bw.Power(1, over=3), STUDENT),
        },
    ),
    "risk-c": risks(
        "Result C: powers p < 1",
        {
            "p = 0.5, normal": (bw.Power(0.5), {}),
            "p = 0.5, Student(5)": (bw.Power(0.5), STUDENT),
            "p = 0.25, normal": (bw.Power(0.25), {}),
        },
    ),
    "coverage-a": coverages(
        "The priors of result A, normal errors",
        {
            "default interval, l = 0": ("confidence", {}),
            "shortest credible, l = 0": ("shortest", {}),
            "shortest credible, l = 2": ("shortest", {"prior_power": 2}),
        },
    ),
    "coverage-bc": coverages(
        "The errors of results B and C, l = 0",
        {
            "default, Student(5)": ("confidence", STUDENT),
            "shortest, Student(5)": ("shortest", STUDENT),
            "shortest, Laplace": ("shortest", LAPLACE),
        },
    ),
    "one-poisson": counts,
}


def main(folder=FOLDER):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, draw in FIGURES.items():
        path = Path(folder, f"{name}.png")
        with saved_to(path, dpi=100) as ax:
            draw(ax)
        # A palette makes the file a third of the size.
        with Image.open(path) as image:
            small = image.convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE)
        small.save(path, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
