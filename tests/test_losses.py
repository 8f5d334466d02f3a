"""Bayes and equivariant estimates under every loss and noise."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize

import boundwise as bw
from tests.references import assert_within, cases, relative_error, tolerance
from tests.test_reference_values import one_sample_fit

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")

POSITIVE = bw.AtLeast(0)
BUILT_IN = [bw.Power(1.5, under=3), bw.Linex(-1.5), bw.ReflectedNormal(0.7)]


def loss_of(description):
    options = {name: value for name, value in description.items() if name != "kind"}
    return {"power": bw.Power, "linex": bw.Linex}[description["kind"]](**options)


def estimate_errors(case):
    fit = one_sample_fit(case)
    _, lower, upper = case["expect"]["equal_tailed"][0]
    spread = min((upper - lower) / 4, case["se"])
    return {
        str(entry["loss"]): relative_error(
            fit.estimate(loss_of(entry["loss"])), entry["value"], spread
        )
        for entry in case["expect"]["estimates"]
    }


@cases("one_sample")
def test_reference_estimates(case):
    assert_within(estimate_errors(case), tolerance(case))


def two_samples(df):
    model = bw.TwoSample(se1=1.3, se2=0.7, corr=0.3, difference=bw.Between(-0.5, 2), df=df)
    return model.fit([-1.0, 0.5, 6.0], 0.2)


def one_sample(df):
    return bw.OneSample(se=2.0, within=POSITIVE, df=df, prior_power=1).fit([-9.0, 0.5, 30.0])


@pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
@pytest.mark.parametrize("df", [math.inf, 4])
@pytest.mark.parametrize("make", [one_sample, two_samples])
def test_own_loss_agrees_with_the_built_in_one_which_takes_another_route(make, df, loss):
    fit = make(df)
    assert relative_error(fit.estimate(bw.Loss(loss)), fit.estimate(loss), 1.0) < 1e-7


def brute_force(rho, x, se, df, log_f, lower=0.0):
    """Minimise the double integral over (mu, sigma) of the model's own definition."""
    v = np.exp(np.linspace(-9, 6, 1500))

    def risk(d):
        def over_sigma(mu):
            squares = ((x - mu) ** 2 + df * se**2) * v**2
            log_weight = (df + 1) * np.log(v) + log_f(squares)
            kept = log_weight > -600
            return np.exp(log_weight[kept]) @ rho((d - mu) * v[kept])

        pieces = (lower, d), (d, np.inf)
        return sum(integrate.quad(over_sigma, *ends, epsabs=0, epsrel=1e-11)[0] for ends in pieces)

    start = max(lower + 0.02, -3)
    return optimize.brentq(lambda d: risk(d + 1e-4) - risk(d - 1e-4), start, 2.5, xtol=1e-9)


@pytest.mark.parametrize(
    ("noise", "log_f", "loss"),
    [
        (bw.noise.Student(3), lambda t: -4 * np.log1p(t / 3), bw.ReflectedNormal(0.5)),
        (bw.noise.Student(5), lambda t: -5 * np.log1p(t / 5), bw.Power(1.5, over=2)),
        (bw.noise.Laplace(), lambda t: -np.sqrt(t) / 2, bw.Linex(0.3)),
        (bw.noise.ExponentialPower(2), lambda t: -t * t / 2, bw.Linex(-1)),
        (bw.noise.Kotz(-0.3), lambda t: -0.3 * np.log(t) - t / 2, bw.Linex(1)),
        (bw.noise.Spherical(lambda t: -(t**0.8)), lambda t: -(t**0.8), bw.ReflectedNormal(2)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_estimates_under_each_noise_minimise_the_posterior_loss(noise, log_f, loss):
    estimate = bw.OneSample(se=0.8, within=POSITIVE, df=4, noise=noise).fit(0.3).estimate(loss)
    assert estimate == pytest.approx(brute_force(loss, 0.3, 0.8, 4, log_f), abs=2e-7)


@pytest.mark.parametrize("loss", [bw.Linex(1.0), bw.Power(3, under=4)], ids=repr)
def test_equivariant_estimate_is_the_unconstrained_bayes_one_whatever_the_prior(loss):
    fit = bw.OneSample(se=0.8, within=POSITIVE, df=4, prior_power=2).fit(0.3)
    expected = brute_force(loss, 0.3, 0.8, 4, lambda t: -t / 2, lower=-np.inf)
    assert fit.estimate(loss, "mre") == pytest.approx(expected, abs=2e-7)


def test_equivariant_linex_estimate_with_known_sigma_shifts_by_half_of_a():
    fit = bw.OneSample(se=3.0, within=POSITIVE).fit(1.0)
    assert fit.estimate(bw.Linex(0.8), "mre") == pytest.approx(1.0 - 3.0 * 0.4, rel=1e-14)


def test_a_loss_with_jumps_centres_the_most_probable_window():
    fit = bw.OneSample(se=1.0, within=POSITIVE).fit([-1.0, 3.0])
    miss_by_half = bw.Loss(lambda t: np.where(np.abs(t) > 0.5, 1.0, 0.0))
    assert fit.estimate(miss_by_half) == pytest.approx([0.5, 3.0], abs=2e-4)


def test_a_loss_that_is_flat_far_around_the_posterior_still_has_its_estimate():
    fit = bw.OneSample(se=1.0, within=POSITIVE).fit([-40.0, -1.0, 0.5])
    assert fit.estimate(bw.Loss(lambda t: np.maximum(abs(t) - 1, 0)))[0] == pytest.approx(
        1, abs=1e-4
    )
    assert fit.estimate(bw.Loss(lambda t: 1.0 * (abs(t) > 4)))[1:] == pytest.approx(4, abs=2e-4)


@pytest.mark.parametrize("df", [math.inf, 4])
@pytest.mark.parametrize("make", [one_sample, two_samples])
def test_a_very_wide_reflected_normal_loss_is_squared_loss(make, df):
    fit = make(df)
    assert relative_error(fit.estimate(bw.ReflectedNormal(1e24)), fit.estimate(), 1.0) < 1e-12


def test_linex_keeps_its_digits_for_tiny_errors():
    assert bw.Linex(1e-6)(1e-6) == pytest.approx(0.5e-24, rel=1e-12, abs=0)
    noise = bw.noise.Spherical(lambda t: -t - t * t)
    fit = bw.OneSample(se=1, within=POSITIVE, df=45, noise=noise).fit(30.0)
    assert fit.estimate(bw.Linex(-3e-4), "mre") == pytest.approx(30, abs=1e-3)


def test_rows_past_one_chunk_get_their_own_estimates():
    x = np.linspace(-3, 3, 1200).reshape(2, -1)
    x[1, 5] = np.nan
    for df in math.inf, 4:
        fit = bw.OneSample(se=1.0, within=POSITIVE, df=df).fit(x)
        np.testing.assert_allclose(fit.estimate(bw.Loss(np.square)), fit.estimate(), rtol=1e-7)


@pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
@pytest.mark.parametrize("make", [one_sample, two_samples])
def test_large_df_runs_into_known_sigma(make, loss):
    known = make(math.inf).estimate(loss)
    assert 1e-9 < relative_error(make(1e6).estimate(loss), known, 1.0) < 1e-4
    assert relative_error(make([1e15, math.inf, 1e300]).estimate(loss), known, 1.0) < 1e-11


@pytest.mark.parametrize("df", [math.inf, 3])
@pytest.mark.parametrize("loss", [*BUILT_IN, bw.Absolute(), bw.Power(0.3)], ids=repr)
def test_an_exact_second_mean_is_one_sample_and_a_missing_row_stays_alone(loss, df):
    x = np.array([-2.0, np.nan, 1.0])
    one = bw.OneSample(se=1.5, within=bw.Between(5, 7), df=df).fit(x + 5).estimate(loss)
    fit = bw.TwoSample(se1=1.5, se2=0, difference=bw.Between(0, 2), df=df).fit(x + 5, 5)
    assert np.isnan(one).tolist() == [False, True, False]
    np.testing.assert_allclose(fit.estimate(loss), one, rtol=1e-10)
    np.testing.assert_array_equal(fit.of("second").estimate(loss), [5, np.nan, 5])


@pytest.mark.parametrize(
    ("noise", "loss"),
    [
        (bw.noise.Student(5), bw.Linex(0.1)),
        (bw.noise.ExponentialPower(0.4), bw.Linex(0.1)),
        (bw.noise.Laplace(), bw.Linex(-2)),
        (bw.noise.Student(2), bw.Squared()),
        (bw.noise.Student(2), bw.Loss(lambda t: t**4)),
        (bw.noise.Spherical(lambda t: -3.5 * np.log1p(t)), bw.Power(2)),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("rule", ["bayes", "mre"])
def test_an_estimate_that_does_not_exist_says_why(noise, loss, rule):
    fit = bw.OneSample(se=1, within=POSITIVE, df=4, noise=noise).fit(0.5)
    with pytest.raises(ValueError, match=r"No estimate exists.*infinite"):
        fit.estimate(loss, rule)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bw.Power(0), "p must be positive"),
        (lambda: bw.Linex(0), "a must not be 0"),
        (lambda: bw.Alpha(1.5), "alpha must be between -1 and 1"),
        (lambda: bw.Loss(np.sin), "bowl-shaped"),
        (lambda: bw.OneSample(se=1, within=POSITIVE, noise=bw.noise.Laplace()), "finite df"),
        (
            lambda: bw.OneSample(
                se=1, within=POSITIVE, df=3, prior_power=4, noise=bw.noise.Student(3)
            ),
            "proper posterior",
        ),
    ],
)
def test_invalid_losses_and_noise_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_cubic_loss_balances_its_slopes_in_every_one_of_many_two_sample_rows():
    rng, rows = np.random.default_rng(0), 3000
    se2, width = 10 ** rng.uniform(-1, 0, rows), 10 ** rng.uniform(0, 1.5, rows)
    model = bw.TwoSample(se1=1.0, se2=se2, difference=bw.Between(0, width))
    fit = model.fit(rng.normal(1, 2, rows), 0.0)
    estimate, (nodes, weights) = fit.estimate(bw.Power(3)), np.polynomial.legendre.leggauss(400)
    s = 5 * (nodes[:, None] + 1)
    below, above = (weights @ (s * s * fit.posterior.pdf(estimate + way * s)) for way in (-1, 1))
    np.testing.assert_allclose(below, above, rtol=1e-10)
