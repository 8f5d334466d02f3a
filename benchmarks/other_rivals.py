"""Jobs that the baselines lack against vectorised SciPy, and the baselines' against JAX."""

import importlib.util
import math

import numpy as np
from scipy import special as sp

import boundwise as bw
from benchmarks import baselines
from benchmarks.harness import compare
from benchmarks.scalar import DF, POSITIVE, ROWS, jobs, sample

HERMITE = sp.roots_hermitenorm(24)
LEGENDRE = sp.roots_sh_legendre(40)


def default_interval(x, se):
    lower, upper = baselines.shortest_interval(x, se, 0.95)
    half = sp.ndtri(0.975) * se
    return np.minimum(lower, np.maximum(x - half, 0)), np.maximum(upper, x + half)


def posterior_draws(x, se, rng):
    return x - se * sp.ndtri(rng.random(x.size) * sp.ndtr(x / se))


def predictive_draws(x, se, x2, se2, sd, rng):
    spread = np.hypot(se, se2)
    k = (se / spread) ** 2
    shift = k * (posterior_draws(x - x2, spread, rng) - (x - x2))
    return x + shift + np.sqrt(sd**2 + k * se2**2) * rng.standard_normal(x.size)


def _log_normaliser(a0, a1, n):
    nodes, weights = HERMITE
    return np.log(sp.ndtr(a0[:, None] + a1[:, None] * nodes) ** n @ weights)


def alpha_logpdf(y, x, se, x2, se2, sd, n):
    scale, a0, a1 = baselines._skew_normal(x, se, x2, se2, sd, n)
    z = (y - x) / scale
    return n * sp.log_ndtr(a0 + a1 * z) - z * z / 2 - _log_normaliser(a0, a1, n) - np.log(scale)


def alpha_cdf(y, x, se, x2, se2, sd, n):
    scale, a0, a1 = baselines._skew_normal(x, se, x2, se2, sd, n)
    length = np.clip((y - x) / scale + 8, 0, 18)
    z = length[:, None] * LEGENDRE[0] - 8
    kernel = np.exp(-z * z / 2) * sp.ndtr(a0[:, None] + a1[:, None] * z) ** n
    return length * (kernel @ LEGENDRE[1]) / np.exp(_log_normaliser(a0, a1, n))


def two_sided_logpdf(y, x, se, x2, se2, sd):
    scale, a0, a1 = baselines._skew_normal(x, se, x2, se2, sd)
    a2 = baselines._skew_normal(x, se, x2 + 2, se2, sd)[1]
    z, h = (y - x) / scale, np.hypot(1, a1)
    tilt = (sp.ndtr(a0 + a1 * z) - sp.ndtr(a2 + a1 * z)) / (sp.ndtr(a0 / h) - sp.ndtr(a2 / h))
    return np.log(tilt / scale) - z * z / 2 - baselines.LOG_ROOT_2PI


def _student_kernel(u, a0, a1):
    tilt = sp.stdtr(DF + 1, (a0 + a1 * u) * np.sqrt((DF + 1) / (DF + u * u)))
    peak = math.gamma((DF + 1) / 2) / math.gamma(DF / 2) / math.sqrt(DF * math.pi)
    return peak * (1 + u * u / DF) ** (-(DF + 1) / 2) * tilt


def student_logpdf(y, x, se, x2, se2, sd):
    scale, a0, a1 = baselines._skew_normal(x, se, x2, se2, sd)
    mass = sp.stdtr(DF, a0 / np.hypot(1, a1))
    return np.log(_student_kernel((y - x) / scale, a0, a1) / (mass * scale))


def student_cdf(y, x, se, x2, se2, sd):
    scale, a0, a1 = baselines._skew_normal(x, se, x2, se2, sd)
    length = np.arctan((y - x) / scale / math.sqrt(DF)) + math.pi / 2
    u = math.sqrt(DF) * np.tan(length[:, None] * LEGENDRE[0] - math.pi / 2)
    kernel = _student_kernel(u, a0[:, None], a1[:, None]) * (DF + u * u) / math.sqrt(DF)
    return length * (kernel @ LEGENDRE[1]) / sp.stdtr(DF, a0 / np.hypot(1, a1))


def against_scipy(rows=100_000):
    x, se, x2, se2, sd, y, _ = sample(rows)
    two, rng, alpha = (x, se, x2, se2, sd), np.random.default_rng(), bw.Alpha(1 / 3)

    def one():
        return bw.OneSample(se=se, within=POSITIVE).fit(x)

    def future(*loss, within=POSITIVE, df=math.inf):
        model = bw.TwoSample(se1=se, se2=se2, difference=within, df=df)
        return model.fit(x, x2).predict(sd, *loss)

    pairs = {
        "default interval": (lambda: one().interval(), lambda: default_interval(x, se)),
        "posterior draws": (lambda: one().posterior.rvs(), lambda: posterior_draws(x, se, rng)),
        "predictive draws": (lambda: future().rvs(), lambda: predictive_draws(*two, rng)),
        "logpdf, α = 1/3": (lambda: future(alpha).logpdf(y), lambda: alpha_logpdf(y, *two, 3.0)),
        "cdf, α = 1/3": (lambda: future(alpha).cdf(y), lambda: alpha_cdf(y, *two, 3.0)),
        "logpdf, two bounds": (
            lambda: future(within=bw.Between(0, 2)).logpdf(y),
            lambda: two_sided_logpdf(y, *two),
        ),
        "logpdf, finite df": (lambda: future(df=DF).logpdf(y), lambda: student_logpdf(y, *two)),
        "cdf, finite df": (lambda: future(df=DF).cdf(y), lambda: student_cdf(y, *two)),
    }
    for job, (ours, rival) in pairs.items():
        if "draws" not in job and np.median(np.abs(np.subtract(ours(), rival()))) > 1e-9:
            raise AssertionError(f"The rival for {job} computes something else.")
        compare(job, ours, rows, {"SciPy": (rival, rows)})


def against_jax():
    """CPU time counts all of JAX's threads. Its inputs are on its device already."""
    import jax
    import jax.numpy as jnp
    from jax.scipy import special

    jax.config.update("jax_enable_x64", True)

    def mean(x, se):
        z = x / se
        return x + se * jnp.exp(-z * z / 2 - baselines.LOG_ROOT_2PI) / special.ndtr(z)

    def shortest(x, se):
        mass = special.ndtr(x / se)
        half = -se * special.ndtri(jnp.minimum(0.05 * mass, (1 - 0.95 * mass) / 2))
        return jnp.maximum(x - half, 0), x + half

    def logpdf(x, se, x2, se2, sd, y):
        scale = jnp.sqrt(sd**2 + se**2)
        beta, z = (se / scale) ** 2, (y - x) / scale
        after = (x - x2 + beta * (y - x)) / jnp.sqrt(se2**2 + beta * sd**2)
        tilt = special.log_ndtr(after) - special.log_ndtr((x - x2) / jnp.sqrt(se**2 + se2**2))
        return tilt - z * z / 2 - baselines.LOG_ROOT_2PI - jnp.log(scale)

    data = sample(ROWS)
    arrays, ours = jax.device_put(data), jobs(*data)
    rivals = {"posterior mean": mean, "shortest interval": shortest, "predictive logpdf": logpdf}
    for job, function in rivals.items():

        def rival(jitted=jax.jit(function), given=arrays[: function.__code__.co_argcount]):  # noqa: B008
            return jax.block_until_ready(jitted(*given))

        compare(job, ours[job][0], ROWS, {"JAX": (rival, ROWS)})


def main():
    against_scipy()
    if importlib.util.find_spec("jax"):
        against_jax()
    else:
        print("  JAX is not installed, so it is left out.")
