"""What the pictures hold."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image

import boundwise as bw
from boundwise.risk.results import Risk
from tools import draw_figures

POSITIVE = bw.AtLeast(0)
MODEL = bw.OneSample(se=1.0, within=POSITIVE)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def drawn(ax):
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


def test_one_row_shows_its_numbers_and_a_posterior_that_integrates_to_one(ax):
    fit = MODEL.fit(-0.5)
    assert fit.plot(0.9, sd=2.0, ax=ax) is ax
    parts = drawn(ax)
    assert parts["raw"].get_xdata() == [-0.5]
    assert parts["estimate"].get_xdata() == [fit.estimate()]
    assert_allclose(parts["90% confidence interval"].get_xdata(), fit.interval(0.9))
    x, height = parts["posterior"].get_data()
    assert np.trapezoid(height, x) == pytest.approx(1, abs=1e-3)
    x, height = parts["prediction"].get_data()
    assert_allclose(height, fit.predict(2.0).pdf(x))
    assert parts["ruled out"].get_bbox().x1 == pytest.approx(0)


def test_a_predicted_count_is_drawn_on_the_scale_of_the_rate(ax):
    fit = bw.OnePoisson().fit(0)
    x, height = drawn(fit.plot(size=2, ax=ax))["predicted count / 2"].get_data()
    assert_allclose(x[:3], [0, 0.5, 1])
    assert_allclose(height, 2 * fit.predict(size=2).pmf(2 * x))
    assert ax.get_ylim()[1] < 10  # although the posterior has a pole at 0


def test_an_infinite_estimate_and_heavy_tails_leave_the_body_visible(ax):
    ratio = bw.TwoPoisson(exposure1=1, exposure2=1, ratio=bw.AtLeast(1)).fit(8, 0).of("ratio")
    assert ratio.plot(ax=ax).get_xlim()[1] < 10 * ratio.posterior.ppf(0.75)


def test_a_posterior_on_two_points_is_two_bars(ax):
    fit = bw.OneSample(se=1.0, within=bw.Near(1), prior="boundary").fit(0.4)
    tops = [bar[1] for bar in drawn(fit.plot(ax=ax))["posterior"].get_segments()]
    assert_allclose(tops, [[-1, 1 / (1 + np.exp(0.8))], [1, 1 / (1 + np.exp(-0.8))]])


def test_rows_stand_side_by_side_and_their_labels_stay_text(ax):
    names = [r"$\nonsense$", "_b", "$5 to $10"]
    fit = MODEL.fit(pd.Series([-1.0, np.nan, 2.0], index=names))
    fit.plot(side="lower", label=names[0], ax=ax).figure.draw_without_rendering()
    assert [tick.get_text() for tick in ax.get_xticklabels()] == names
    assert_allclose(drawn(ax)["estimate"].get_ydata(), fit.estimate())
    assert np.nanmax(drawn(ax)["95% confidence limit"].get_ydata()) == ax.get_ylim()[1]


def test_ordered_groups_get_their_band(ax):
    fit = bw.Estimates(se=[1, 1, 1], within=bw.Increasing(), names=list("abc")).fit([1, 0, 4])
    band = drawn(fit.plot(kind="simultaneous", ax=ax))["95% band"].get_paths()[0].vertices
    assert set(band[:, 1]) == set(np.ravel(fit.interval(kind="simultaneous")))
    assert [tick.get_text() for tick in ax.get_xticklabels()] == list("abc")


def test_curves_differ_in_grey_and_only_a_simulated_one_has_a_band(ax):
    at = [2, 0, 1]
    series = {"_exact": Risk(at, [3, 1, 2], 1e-12), r"$\oops$": Risk(at, [1, 1, 1], 0.1)}
    bw.plots.curves(at, series, title=r"$\oops$", ax=ax).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(series)
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()
    assert_allclose(ax.lines[0].get_data(), [[0, 1, 2], [1, 2, 3]])
    (band,) = ax.collections
    assert_allclose(np.unique(band.get_paths()[0].vertices[:, 1]), [0.8, 1.2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ax: MODEL.fit(np.nan).plot(ax=ax), "missing"),
        (lambda ax: MODEL.fit(np.ones(100_001)).plot(ax=ax), "100,000 rows"),
        (lambda ax: MODEL.fit([1, 2]).plot(sd=1, ax=ax), "several rows"),
        (lambda ax: bw.plots.curves([1, 2], {"a": [1, 2, 3]}, ax=ax), "shape"),
        (lambda _: bw.plots.saved_to("picture.doc").__enter__(), "End it in"),
    ],
)
def test_what_cannot_be_drawn_says_why(call, message, ax):
    with pytest.raises(ValueError, match=message):
        call(ax)


def test_matplotlib_is_needed_only_to_draw():
    script = (
        "import sys; sys.modules['matplotlib'] = None; import boundwise as bw;"
        "bw.OneSample, bw.plots.estimates; bw.plots.curves([0], {'a': [1]})"
    )
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "pip install matplotlib" in error.splitlines()[-1]


def test_the_figures_are_drawn_and_small(tmp_path, monkeypatch):
    every = draw_figures.FIGURES
    assert {path.stem for path in draw_figures.FOLDER.iterdir()} == set(every)
    monkeypatch.setattr(draw_figures, "FIGURES", {"figure-1": every["figure-1"]})
    draw_figures.main(tmp_path)
    with Image.open(tmp_path / "figure-1.png") as image:
        assert len(image.getcolors()) > 10
    assert (tmp_path / "figure-1.png").stat().st_size < 30_000
