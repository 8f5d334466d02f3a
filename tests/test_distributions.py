"""The whole method set of each family, and predictions against their definition."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import boundwise as bw
from boundwise import distributions
from boundwise.distributions.integrated import Integrated
from boundwise.models.conflict import quietly

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")


def two_samples(se2=0.7, df=math.inf, **options):
    model = bw.TwoSample(se1=1.2, se2=se2, difference=bw.Between(0, 2), df=df, **options)
    return model.fit(np.array([-1.0, 0.4, 7.0]), 0.3)


LAWS = {
    "truncated normal": lambda: distributions.TruncatedNormal([-30, 0, 2], 1, 0, 3),
    "truncated Student": lambda: distributions.TruncatedStudent([0.7, 2, 50], -1, 2, -2, 90),
    "posterior, some exact": lambda: two_samples([0, 0.7, 0]).posterior,
    "KL": lambda: two_samples().predict(0.5),
    "alpha": lambda: two_samples().predict(0.5, bw.Alpha(0.3)),
    "Student KL": lambda: two_samples(df=5).predict(0.5),
    "Student alpha": lambda: two_samples(df=3).predict(0.5, bw.Hellinger()),
}
each_law = pytest.mark.parametrize("make", LAWS.values(), ids=LAWS)


@each_law
def test_draws_follow_the_distribution(make):
    law = make()
    draws = law.rvs((3000, 3), rng=5)
    assert stats.kstest(law.cdf(draws), "uniform").pvalue.min() > 1e-3
    np.testing.assert_array_equal(draws, law.rvs((3000, 3), rng=np.random.default_rng(5)))


@each_law
def test_moments_and_tails_are_integrals_of_the_density(make):
    law = make()
    lower, upper = law.support()

    def integral(power, end):
        def integrand(y, row):
            return y**power * law[row.astype(int)].pdf(y)

        return integrate.tanhsinh(
            integrand, lower, end, args=(np.arange(3.0),), rtol=1e-11, minlevel=6
        ).integral

    np.testing.assert_allclose(integral(0, law.isf(0.3)), 0.7, rtol=1e-9)
    np.testing.assert_allclose(integral(1, upper), law.mean(), rtol=1e-9)
    np.testing.assert_allclose(integral(2, upper), law.var() + law.mean() ** 2, rtol=1e-9)


@each_law
def test_indexing_pickling_and_scipy_give_the_same_rows(make):
    law = make()
    y = law.median()
    assert (law.shape, law[1].shape, law[1:].shape, law[:, None].shape) == ((3,), (), (2,), (3, 1))
    assert law[1].logsf(y[1]) == pytest.approx(math.log(0.5), rel=1e-12)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(law)).logcdf(y), law.logcdf(y))
    frozen = law.to_scipy()
    np.testing.assert_allclose(frozen.pdf(y), law.pdf(y), rtol=1e-12)
    np.testing.assert_allclose(frozen.interval(0.9), law.interval(0.9), rtol=1e-12)
    np.testing.assert_allclose(frozen.mean(), law.mean(), rtol=1e-12)


@pytest.mark.parametrize(
    ("n", "a0", "a1", "a2"), [(1, 0.5, -2, -math.inf), (2, 1, 1, -1), (3.7, -2, 4, -2.5)]
)
def test_skew_normal_in_the_papers_parameters(n, a0, a1, a2):
    def kernel(z):
        return stats.norm.pdf(z) * (stats.norm.cdf(a0 + a1 * z) - stats.norm.cdf(a2 + a1 * z)) ** n

    z = np.linspace(-12, 12, 4001)
    law = distributions.GeneralisedSkewNormal(n, a0, a1, a2, loc=3, scale=2)
    assert law.pdf(3.6) == pytest.approx(kernel(0.3) / np.trapezoid(kernel(z), z) / 2, rel=1e-10)
    student = distributions.GeneralisedSkewStudent(1e14, n, a0, a1, a2, loc=3, scale=2)
    assert student.cdf(3.6) == pytest.approx(law.cdf(3.6), rel=1e-10)


@pytest.mark.parametrize("alpha", [-1, -0.4, 0.5, 1])
@pytest.mark.parametrize("df", [math.inf, 4])
def test_bayes_density_is_a_power_mean_over_both_means_and_sigma(df, alpha):
    """The brute-force posterior of (θ1, θ1 − θ2, σ), with correlated errors and a prior power."""
    fit, sd = two_samples(df=df, corr=0.4, prior_power=1), 0.9
    nodes, weights = np.polynomial.legendre.leggauss(40)
    delta, steps = (1 + nodes)[:, None, None], np.linspace(-9, 9, 121)[:, None]
    sigma = np.ones(1) if df == math.inf else np.exp(np.linspace(-2, 6.5, 90))
    theta = 0.75 + 1.6 * np.hypot(sigma, 0.3) * steps
    e1, e2 = (0.4 - theta) / 1.2, (0.3 - theta + delta) / 0.7
    mass = np.exp(-(e1**2 - 0.8 * e1 * e2 + e2**2) / (2 * 0.84 * sigma**2)) * weights[:, None, None]
    if df < math.inf:
        mass *= np.hypot(sigma, 0.3) * sigma ** -(df + 3) * np.exp(-df / (2 * sigma**2))

    def log_kernel(y):
        log_q = -((y - theta) ** 2) / (2 * (sd * sigma) ** 2) - np.log(sigma)
        if alpha == 1:
            return np.sum(mass * log_q) / mass.sum()
        return np.log(np.sum(mass * np.exp(log_q * (1 - alpha) / 2))) * 2 / (1 - alpha)

    y = np.array([-2.0, 0.5, 3.0])
    actual = fit.predict(sd, bw.Alpha(alpha))[1].logpdf(y)
    np.testing.assert_allclose(np.diff(actual), np.diff(list(map(log_kernel, y))), atol=1e-8)


@pytest.mark.parametrize("df", [math.inf, 3])
@pytest.mark.parametrize("alpha", [-1, 0.2, 1])
def test_mre_density_is_the_bayes_one_without_a_constraint(alpha, df):
    fit = bw.OneSample(se=1.5, within=bw.Between(-math.inf, math.inf), df=df).fit(0.3)
    bayes, mre = (fit.predict(0.8, bw.Alpha(alpha), rule) for rule in ("bayes", "mre"))
    np.testing.assert_allclose(mre.logpdf([-4, 0, 9]), bayes.logpdf([-4, 0, 9]), rtol=1e-12)


def test_densities_run_into_reverse_kl_as_alpha_tends_to_one():
    limit = two_samples().predict(0.9, bw.ReverseKL()).cdf(1.0)
    for gap in 1e-3, 1e-6, 1e-12:
        assert two_samples().predict(0.9, bw.Alpha(1 - gap)).cdf(1.0) == pytest.approx(
            limit, abs=gap + 1e-7
        )


def test_plug_in_density_expands_the_variance_about_its_centre():
    fit = two_samples()
    law = fit.predict(2.0, rule=bw.PlugIn("bayes", expand=1.75), size=4)
    np.testing.assert_allclose([law.mean(), law.var()], [fit.estimate(), [1.75] * 3], rtol=1e-14)
    np.testing.assert_allclose(fit.predict(2.0, rule="mle").mean(), fit.estimate(rule="mle"))


def test_heavy_tails_have_infinite_moments():
    fit = bw.OneSample(se=1, within=bw.AtMost(0), df=[1, 2, 2.5]).fit(0)
    assert fit.posterior.mean().tolist() == pytest.approx(
        [-math.inf, -math.sqrt(2), -10 / 3 * stats.t.pdf(0, 2.5)], rel=1e-13
    )
    assert np.isinf(fit.posterior.var()).tolist() == [True, True, False]
    assert np.isinf(fit.predict(1).var()).tolist() == [True, True, False]


def test_a_moment_that_barely_exists_counts_its_whole_tail():
    law = distributions.GeneralisedSkewStudent(1.005, 2, 0, 0)
    assert law.var() == pytest.approx(2.01 / 0.01, rel=1e-10)


def test_a_single_point_is_a_valid_constraint():
    fit = bw.OneSample(se=1, within=bw.Near(0, of=2)).fit(0.5)
    assert (fit.estimate(), *fit.interval(), fit.posterior.std()) == (2, 2, 2, 0)
    assert fit.predict(3).logpdf(1) == pytest.approx(stats.norm.logpdf(1, 2, 3), rel=1e-12)
    pooled = bw.TwoSample(se1=1, se2=2, difference=bw.Near(0)).fit(0, 5).posterior
    assert (pooled.mean(), pooled.var()) == pytest.approx((1, 0.8), rel=1e-14)


def test_draws_need_a_size_that_ends_in_the_shape():
    with pytest.raises(ValueError, match=r"size=\(10, 3\)"):
        two_samples().posterior.rvs(10)


def test_a_heavy_tailed_prediction_keeps_its_density_where_squares_overflow():
    law = bw.TwoSample(se1=1.0, se2=1.0, difference=bw.AtLeast(0), df=0.5).fit(0.3, 1.0).predict(1)
    near, far = law.logpdf([1e50, 1e250])
    assert_allclose(far, near - 1.5 * math.log(1e200), rtol=1e-14)


def test_a_quantile_of_a_subnormal_probability_is_finite():
    assert_allclose(bw.distributions.Normal().isf(1e-310), 37.6630603319495, rtol=1e-13)


@pytest.mark.parametrize(
    ("alpha", "df"), [(-1, 3.0), *((alpha, math.inf) for alpha in (-1, -0.95, -0.5, 0, 0.4))]
)
def test_the_quick_rules_agree_with_adaptive_quadrature_on_many_rows(alpha, df):
    rng, rows = np.random.default_rng(1), 3000
    x, (width, se2, sd) = rng.normal(0, 4, rows), 10 ** rng.uniform(-1.7, 1.3, (3, rows))
    kind = rng.integers(3, size=rows)
    within = bw.Between(np.where(kind == 0, -math.inf, 0), np.where(kind == 1, math.inf, width))
    with quietly():
        fit = bw.TwoSample(se1=1.0, se2=se2, difference=within, df=df).fit(x, 0.0)
    law, q = fit.predict(sd, bw.Alpha(alpha)), rng.random(rows) ** rng.choice([1, 12], rows)
    y = law.ppf(q)
    assert_allclose(Integrated._log_tail(law, y, 1.0), np.log(q), rtol=0, atol=1e-10)
    assert_allclose(law.logsf(y), Integrated._log_tail(law, y, -1.0), rtol=1e-11)
    assert_allclose(law.logpdf(y), Integrated._log_density(law, y), rtol=2e-12, atol=2e-12)
    # Student's closed forms are published as good to 2e-12.
    assert_allclose(law.std(), Integrated.std(law), rtol=1e-13 if df == math.inf else 2e-12)


def test_rows_that_are_taken_in_blocks_give_the_same_results(monkeypatch):
    model = bw.TwoSample(se1=np.linspace(1, 2, 7), se2=1.0, difference=bw.AtLeast(0), df=4)
    y = np.linspace(-1, 1, 3)[:, None]

    def results():
        fit = model.fit(0.5, 0.2)
        law = fit.predict(1.0, bw.Hellinger())
        return [law.cdf(y), law[0].logpdf(y), law.std(), *fit.interval(kind="shortest")]

    whole = results()
    monkeypatch.setattr("boundwise.distributions.base._BLOCK", 2)
    for blocked, expected in zip(results(), whole, strict=True):
        np.testing.assert_array_equal(blocked, expected)
