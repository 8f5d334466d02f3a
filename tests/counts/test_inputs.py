"""Missing, invalid and repeated counts."""

import itertools
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import boundwise as bw

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

ORDERED = bw.AtLeast(1)
RATES = bw.TwoPoisson(exposure1=1, exposure2=2, ratio=ORDERED)
SHARES = bw.TwoBinomial(n1=6, n2=9, odds_ratio=ORDERED)


def results(fit):
    future = fit.predict(size=4)
    return np.array(
        [
            fit.raw,
            fit.estimate(),
            fit.estimate(rule="mle"),
            fit.estimate(bw.Power(1.5, under=2)),
            *fit.interval(),
            *fit.interval(kind="equal-tailed"),
            fit.posterior.std(),
            fit.posterior.cdf(0.3),
            fit.conflict_pvalue,
            fit.null_pvalue,
            fit.log_mass,
            future.pmf(0),
            future.pmf(-1),
            future.sf(1),
            future.median(),
        ]
    )


MAKERS = [
    lambda x, n, c=0: bw.OnePoisson(exposure=n, background=0.5, within=bw.AtLeast(c)).fit(x),
    lambda x, n, c=1: bw.TwoPoisson(exposure1=2, exposure2=n, ratio=bw.AtLeast(c)).fit(3, x),
    lambda x, n, c=1: bw.TwoBinomial(n1=n, n2=9, odds_ratio=bw.AtLeast(c)).fit(x, 3),
]


@pytest.mark.parametrize("make", MAKERS)
def test_anything_missing_gives_nan_in_its_row_only(make):
    table = results(make([2, None, 2, 2], [5, 5, np.nan, 5], [1, 1, 1, np.nan]))
    assert_allclose(table[:, 0], results(make(2, 5, 1)), rtol=1e-14, equal_nan=False)
    assert np.isnan(table[:, 1:]).all()
    assert results(make([], 5, 1)).shape == (17, 0)


@pytest.mark.parametrize("model", [bw.OnePoisson(background=2), RATES, SHARES], ids=repr)
def test_repeated_outcomes_give_what_single_rows_give(model):
    counts = np.random.default_rng(0).integers(0, 7, (2, 20, 30)).astype(float)
    counts[0, 0, 1] = np.nan
    counts = counts[: 1 if isinstance(model, bw.OnePoisson) else 2]
    many, few = model.fit(*counts), model.fit(*counts[:, 0])
    assert_allclose(results(many)[:, 0], results(few), rtol=1e-14)
    assert_allclose(many.posterior[0].pdf(counts[0, 0] / 7), few.posterior.pdf(counts[0, 0] / 7))
    assert_allclose(pickle.loads(pickle.dumps(many)).estimate(), many.estimate())


def test_rows_in_later_blocks_give_what_they_give_alone():
    background, level = np.linspace(0.1, 9, 35_000), np.array([[0.8], [0.95]])
    counts = np.random.default_rng(0).poisson(background, (2, background.size))
    background[999 * 34], counts[:, 999 * 34] = 300, [9, 0]
    with pytest.warns(bw.ConflictWarning, match=r"2 of 70000 rows, worst in row \(1, 33966\)"):
        many = bw.OnePoisson(background=background).fit(counts)
    few = bw.OnePoisson(background=background[::999]).fit(counts[:, ::999])
    assert_allclose(many.estimate()[:, ::999], few.estimate(), rtol=1e-14)
    assert_allclose(many.posterior.cdf(0.02)[:, ::999], few.posterior.cdf(0.02), rtol=1e-14)
    for kind in "confidence", "shortest":
        ends = np.array(many.interval(level, kind))
        assert_allclose(ends[..., ::999], few.interval(level, kind), rtol=1e-14)


def test_long_draws_follow_their_law_and_neither_repeat_nor_depend_on_the_threads(monkeypatch):
    posterior, draws = RATES.fit(np.full(300_000, 3), 5).posterior, []
    for threads in "12":
        monkeypatch.setenv("BOUNDWISE_THREADS", threads)
        draws.append(posterior.rvs(rng=0))
    assert np.unique(draws).size == np.count_nonzero(draws[0] == draws[1]) == 300_000
    assert stats.kstest(draws[0][::100], posterior[0].cdf).pvalue > 0.01


def test_the_flat_prior_is_refused_exactly_where_it_is_improper():
    model = bw.TwoBinomial(n1=2, n2=2, odds_ratio=ORDERED, prior="flat")
    for x1, x2 in itertools.product(range(3), repeat=2):
        if x1 < 2 and x2 > 0:
            assert 0 < model.fit(x1, x2).estimate() < 1
        else:
            with pytest.raises(ValueError, match=r"improper.*jeffreys"):
                model.fit(x1, x2)
    flat = bw.TwoPoisson(exposure1=1, exposure2=1, ratio=ORDERED, prior="flat")
    with pytest.raises(ValueError, match=r"improper.*row 1 has 3 and 0"):
        flat.fit([0, 3], [2, 0])
    with pytest.raises(ValueError, match=r"improper.*without the constraint"):
        flat.fit(0, 2).predict(rule="mre")
    with pytest.raises(bw.UnsupportedError, match="no risk"):
        flat.risk([1, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bw.OnePoisson().fit([1, -1]), "count must be a whole number.*row 1 has -1"),
        (lambda: bw.OnePoisson().fit(2.5), "count must be a whole number.*2.5"),
        (lambda: bw.OnePoisson().fit(math.inf), "count must be a whole number"),
        (lambda: bw.OnePoisson(exposure=0), "exposure must be positive"),
        (lambda: bw.OnePoisson(within=bw.AtMost(-3), background=2), "must be positive"),
        (lambda: bw.OnePoisson(prior="uniform"), "prior must be one of"),
        (lambda: bw.TwoPoisson(exposure1=1, exposure2=1, ratio=bw.AtMost(0)), "must be positive"),
        (lambda: SHARES.fit(1, [3, 10]), "x2 must not exceed.*row 1 has 10 and 9"),
        (lambda: SHARES.fit([1, 2], [1, 2, 3]), "matching rows"),
        (lambda: SHARES.fit(1, 2).predict(size=1.5), "size must be a whole number"),
        (lambda: SHARES.risk([1.2, 0.5]), "at must be a proportion"),
        (lambda: SHARES.risk([0.1, 0.2, 0.3]), "pair"),
        (lambda: bw.OnePoisson().risk(-1), "at must give an expected count"),
    ],
)
def test_invalid_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.predict(sd=1.0),
        lambda fit: fit.predict(loss=bw.Hellinger()),
        lambda fit: fit.predict(rule=bw.PlugIn(expand=2)),
        lambda fit: fit.interval(kind="unified"),
        lambda fit: fit.limits(),
        lambda fit: fit.of("ratio").predict(),
        lambda fit: fit.model.risk([1, 1], truth={"se": 2}),
    ],
)
def test_what_is_not_offered_is_refused(call):
    with pytest.raises(bw.UnsupportedError):
        call(RATES.fit(3, 4))


FORMS = {
    "integers": lambda a: a.astype(np.uint8),
    "float32": lambda a: a.astype(np.float32),
    "strided": lambda a: np.repeat(a[::-1], 2)[::-2],
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "masked": lambda a: np.ma.array(a, mask=False),
}


@pytest.mark.parametrize("make", MAKERS)
def test_every_form_of_array_gives_the_same_results(make):
    counts, sizes = np.array([0.0, 3, 200]), np.array([4.0, 3, 250])
    expected = results(make(counts, sizes))
    for name, form in FORMS.items():
        assert_allclose(results(make(form(counts), form(sizes))), expected, 1e-15, err_msg=name)
    masked = results(make(np.ma.array([0, -7, 200], mask=[0, 1, 0]), sizes))
    assert_allclose(masked, np.where([True, False, True], expected, np.nan), 1e-15)


@pytest.mark.parametrize("make", MAKERS)
def test_a_fit_keeps_its_own_copies_and_its_laws_pickle(make):
    counts, sizes = np.array([0.0, 3]), np.array([4.0, 5])
    fit, expected = make(counts, sizes), results(make(counts, sizes))
    future = fit.predict(size=sizes)
    chances = make(counts, sizes).predict(size=sizes).pmf(1)
    counts[:], sizes[:] = 1, 9
    assert_allclose(results(fit), expected, 1e-15)
    fit, future = pickle.loads(pickle.dumps((fit, future)))
    assert_allclose(results(fit), expected, 1e-15)
    assert_allclose([future.pmf(1), [future[0].pmf(1), future[1].pmf(1)]], [chances] * 2, 1e-14)


@pytest.mark.parametrize("model", [RATES, SHARES], ids=repr)
def test_the_fit_of_a_ratio_has_missing_and_empty_rows_too(model):
    def table(fit):
        law = fit.posterior
        kinds = (fit.interval(kind=kind) for kind in ("confidence", "shortest"))
        return np.array([fit.estimate(), law.pdf(2), law.cdf(2), *itertools.chain(*kinds)])

    rows = table(pickle.loads(pickle.dumps(model.fit([5, None], 2).of("ratio"))))
    assert_allclose(rows[:, 0], table(model.fit(5, 2).of("ratio")), rtol=1e-13, equal_nan=False)
    assert np.isnan(rows[:, 1]).all()
    assert table(model.fit([], 2).of("ratio")).shape == (7, 0)


@pytest.mark.parametrize(
    ("ask", "error"),
    [
        (lambda model: model.risk(1, "squared"), TypeError),
        (lambda model: model.coverage(1, kind="widest"), ValueError),
        (lambda model: model.coverage("worst", level=[0.9, 0.95]), ValueError),
    ],
)
def test_counts_and_normal_models_refuse_in_the_same_words(ask, error):
    messages = set()
    for model in (bw.OnePoisson(), bw.OneSample(se=1, within=bw.AtLeast(0))):
        with pytest.raises(error) as raised:
            ask(model)
        messages.add(str(raised.value))
    assert len(messages) == 1


@pytest.mark.parametrize("kind", ["one", "two", "proportions"])
def test_the_warning_counts_the_rows_whose_pvalue_is_small(kind):
    rng, rows, within = np.random.default_rng(0), 800, bw.Between(0.7, 1.5)
    size, counts = rng.integers(200, 300, rows), rng.integers(0, 200, (2, rows))
    model = {
        "one": bw.OnePoisson(within=within, exposure=size / 3),
        "two": bw.TwoPoisson(exposure1=size, exposure2=250, ratio=within),
        "proportions": bw.TwoBinomial(n1=size, n2=250, odds_ratio=within),
    }[kind]
    with pytest.warns(bw.ConflictWarning) as caught:
        fit = model.fit(*counts[: 1 if kind == "one" else 2])
    count = np.count_nonzero(fit.conflict_pvalue < 0.001 / rows)
    assert f"in {count} of {rows} rows" in str(caught[0].message)
    assert f"(p = {fit.conflict_pvalue.min():.2g})" in str(caught[0].message)
