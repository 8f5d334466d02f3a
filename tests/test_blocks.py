"""Long batches are cut into blocks, which must show in nothing but memory."""

import threading
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose, assert_array_equal

import boundwise as bw
from boundwise import _checks as checks
from boundwise._immutable import cached_property
from boundwise._numerics.engine.blocks import in_blocks
from boundwise._numerics.engine.threads import in_slices

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")


@settings(derandomize=True, deadline=None, database=None)
@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=6), st.integers(1, 40))
def test_blocks_of_any_shape_join_into_the_whole(shapes, size):
    a, b = (np.random.default_rng(0).random((*shape, 3)) for shape in shapes.input_shapes)

    def function(a, b):
        assert (a * b).size <= max(size, 3)
        return (a * b).sum(axis=-1), a - b

    total, difference = in_blocks(function, a, b, size=size, axes=1)
    assert_array_equal(total, (a * b).sum(axis=-1), strict=True)
    assert_array_equal(difference, a - b, strict=True)


def test_an_error_names_its_row_in_the_whole():
    x = np.ones((3, 50))
    x[2, 31] = -1
    for values, row in (x, r"\(2, 31\)"), (x.ravel(), "131"):
        with pytest.raises(ValueError, match=f"row {row} has -1"):
            in_blocks(lambda part: checks.positive("x", part), values, size=20)


def test_an_error_names_its_row_among_repeated_counts():
    fit = bw.TwoPoisson(exposure1=1, exposure2=1, ratio=bw.AtLeast(1)).fit(1, [5] * 300 + [0])
    with pytest.raises(ValueError, match=r"No estimate exists.*row 300 "):
        fit.of("ratio").estimate(bw.Power(3))


def test_threads_let_go_of_each_finished_block(monkeypatch):
    monkeypatch.setenv("BOUNDWISE_THREADS", "2")

    def wasteful(x):
        scratch = np.ones(1_000_000)
        in_slices(lambda start, stop: time.sleep(0.002 * scratch[0]), 3)
        return x

    assert peak_of(lambda: in_blocks(wasteful, np.zeros(40), size=1))[1] < 60e6


def test_other_threads_keep_the_callers_error_state(monkeypatch):
    monkeypatch.setenv("BOUNDWISE_THREADS", "2")
    with np.errstate(divide="ignore"):
        assert np.isinf(in_blocks(np.log, np.zeros(2_000_000), size=1000)).all()


def test_a_cached_result_does_not_hold_up_that_of_another_object():
    both_inside = threading.Barrier(2, timeout=10)

    class Slow:
        @cached_property
        def place(self):
            return both_inside.wait()

    first, second = Slow(), Slow()
    thread = threading.Thread(target=lambda: first.place)
    thread.start()
    assert second.place in (0, 1)
    thread.join()
    assert first.place + second.place == 1


def peak_of(call):
    call()
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_many_rows_at_many_points_need_little_more_memory_than_the_result(monkeypatch):
    monkeypatch.setenv("BOUNDWISE_THREADS", "1")
    x, se, other, sd = np.random.default_rng(0).uniform(0.5, 2, (4, 1000))
    model = bw.TwoSample(se1=se, se2=sd, difference=bw.AtLeast(0))
    future, grid = model.fit(x, other).predict(sd), np.linspace(-3, 5, 2000)
    found, peak = peak_of(lambda: future.logpdf(grid[:, None]))
    assert peak < 2 * found.nbytes
    assert_array_equal(found[777], future.logpdf(grid[777]))


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_both_ends_of_a_band_have_a_row_for_each_level(side):
    fit = bw.Estimates(se=1.0, within=bw.Increasing()).fit([1.0, 0.0, 2.0, 3.0])
    many = fit.interval(np.full((5000, 4), 0.9), "simultaneous", side)
    for ends, one in zip(many, fit.interval(0.9, "simultaneous", side), strict=True):
        assert_allclose(ends, np.broadcast_to(one, (5000, 4, 4)), rtol=1e-14, strict=True)


MODELS = {
    "order": lambda se: bw.Estimates(within=bw.Increasing() & bw.AtLeast(0), se=se, df=9),
    "tree": lambda se: bw.Estimates(within=bw.Tree(0), se=se),
    "box": lambda se: bw.OneSample(se=se[..., 0], within=bw.Box(0, [1, 2, np.inf])),
    "ball": lambda se: bw.OneSample(se=se[..., 0], within=bw.Ball(2)),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_long_batch_of_vectors_gives_what_its_parts_do(model):
    rng = np.random.default_rng(0)
    x, y = rng.normal(0.5, 1.5, (2, 2, 40_000, 3))
    se = rng.uniform(0.5, 2, (2, 1, 3))
    x[1, -2, 1] = np.nan

    def results(x, y, se):
        fit = model(se).fit(x)
        tests = fit.conflict_pvalue, fit.predict(1.5).logpdf(y)
        return *tests, *fit.interval(), *fit.interval(kind="simultaneous")

    for whole, part in zip(results(x, y, se), results(x[1, -99:], y[1, -99:], se[1]), strict=True):
        assert np.isnan(part[-2]).any()
        assert_allclose(whole[1, -99:], part, rtol=1e-12)
