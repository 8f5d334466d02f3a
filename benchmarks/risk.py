"""Exact risk and coverage curves of 2,000 truths, against vectorised SciPy quadrature."""

import numpy as np
from scipy import special as sp

import boundwise as bw
from benchmarks import baselines
from benchmarks.harness import compare

POINTS = 2000
ROOT_2PI = np.sqrt(2 * np.pi)


def hermite(count):
    nodes, weights = sp.roots_hermitenorm(count)
    return nodes, weights / ROOT_2PI


def legendre(count, low, high):
    """Nodes and weights on a new last axis."""
    nodes, weights = sp.roots_legendre(count)
    half = 0.5 * np.subtract(high, low)[..., None]
    return np.asarray(low)[..., None] + half * (nodes + 1), half * weights


def pdf(z):
    return np.exp(-0.5 * z * z) / ROOT_2PI


def bisect(is_past, low, high):
    for _ in range(34):
        middle = 0.5 * (low + high)
        past = is_past(middle)
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return 0.5 * (low + high)


# Each rival has about the fewest nodes that give ten digits, and unit standard errors.


def squared(at):
    z, weights = hermite(28)
    return (baselines.posterior_mean(at[:, None] + z, 1.0) - at[:, None]) ** 2 @ weights


def absolute(at):
    def median(x):
        return x - sp.ndtri(0.5 * sp.ndtr(x))

    root = bisect(lambda x: median(x) > at, at - 7, at + 7)
    pieces = legendre(36, at - 7, root), legendre(36, root, at + 7)
    centre = at[:, None]
    return sum((np.abs(median(x) - centre) * pdf(x - centre) * w).sum(axis=1) for x, w in pieces)


def blurs(n):
    """For two samples: the standard error once the future is seen, κ, and the peak affinity."""
    return np.sqrt(1 + n / (n + 1)), (n * (n + 1)) ** -0.5, (1 + 1 / n) ** (0.5 / n - 0.5)


def alpha(at, n=2, step=0.3):
    """One less the affinity. The inner integrals are on a lattice that all truths share."""
    after, kappa, peak = blurs(n)
    m = np.arange(at.min() - 14, at.max() + 14, step)
    blur = pdf((m[:, None] - m) / kappa) * (step / kappa)
    mass = sp.ndtr(m / after)
    gain = mass ** (n - 1) * (blur @ (blur @ mass**n) ** (1 / n - 1))
    m, gain = m[::3], gain[::3]
    return 1 - peak * (pdf((m - at[:, None]) / after) @ gain) * (3 * step / after)


def plug_in(at):
    """The MLE of two samples under Hellinger loss."""
    x, weights = legendre(24, 0 * at, at + 9)
    inside = (np.exp(-((x - at[:, None]) ** 2) * (1 / 36 + 1 / 4)) * weights).sum(axis=1)
    clipped = sp.ndtr(-at / np.sqrt(2)) * np.exp(-(at**2) / 36)
    return 1 - np.sqrt(4 / 4.5) * (inside / (ROOT_2PI * np.sqrt(2)) + clipped)


def ball(at, radius=2.0):
    """Two samples in three dimensions, under KL loss."""

    def expected_log_mass(s):
        r, weights = legendre(30, 0.0, at.max() / s + 8)
        distance = np.maximum(at[:, None] / s, 1e-7)
        density = r / distance * pdf(r - distance) * -np.expm1(-2 * r * distance)
        return density @ (weights * np.log(sp.chndtr((radius / s) ** 2, 3, r * r)))

    return 1.5 * np.log(2) - expected_log_mass(np.sqrt(1.5)) + expected_log_mass(np.sqrt(2))


def hellinger_in_a_disc(at, radius=2.0):
    def blur(centres, r, weights, s):
        t = centres[:, None] * (r / s**2)
        return np.exp(-0.5 * ((r - centres[:, None]) / s) ** 2) * sp.i0e(t) * (r * weights / s**2)

    def mass(r):
        return sp.chndtr((radius / after) ** 2, 2, (r / after) ** 2)

    after, kappa, peak = blurs(2)
    fine, coarse = legendre(60, 0.0, at.max() + 11), legendre(22, 0.0, at.max() + 8)
    normaliser = blur(fine[0], *fine, kappa) @ mass(fine[0]) ** 2
    gain = mass(coarse[0]) * (blur(coarse[0], *fine, kappa) @ normaliser**-0.5)
    return 1 - peak**2 * blur(at, *coarse, after) @ gain


def student(at, df=4):
    """In polar coordinates, with the estimate found once for each angle."""
    angle, angle_weights = legendre(40, 0.0, np.pi)
    r, r_weights = legendre(28, 0.0, at.max() + 8)
    x, s = -np.cos(angle), np.sin(angle)
    estimate = baselines.posterior_mean_student(x, s / np.sqrt(df + 2), df + 2)
    weights = np.outer(s ** (df - 1) * angle_weights, r**df * r_weights).ravel()
    x, estimate, squares = np.outer(x, r).ravel(), np.outer(estimate, r).ravel(), np.tile(r * r, 40)
    mu = at[:, None]
    total = ((estimate - mu) ** 2 * np.exp(mu * x - 0.5 * (squares + mu * mu))) @ weights
    return total / (ROOT_2PI * 2 ** (df / 2 - 1) * sp.gamma(df / 2))


def coverage(at, level=0.95):
    """Of the shortest interval, with its expected length."""

    def ends(x):
        return baselines.shortest_interval(x, 1.0, level)

    first = bisect(lambda x: ends(x)[1] >= at, at - 7, at + 7)
    last = bisect(lambda x: ends(x)[0] > at, at - 7, at + 7)
    kink, length = sp.ndtri(1 / (2 - level)), 0.0
    for x, weights in legendre(28, at.min() - 7, kink), legendre(28, kink, at.max() + 7):
        length = length + pdf(x - at[:, None]) @ (weights * -np.subtract(*ends(x)))
    return np.stack([sp.ndtr(last - at) - sp.ndtr(first - at), length])


def main():
    at = np.linspace(0, 5, POINTS)
    one = bw.OneSample(se=1.0, within=bw.AtLeast(0))
    two = bw.TwoSample(se1=1.0, se2=1.0, difference=bw.AtLeast(0))
    estimated = bw.OneSample(se=1.0, within=bw.AtLeast(0), df=4)
    in_ball = bw.TwoSample(se1=1.0, se2=1.0, difference=bw.Ball(2.0))
    vectors = at[:, None] * [1.0, 0.0, 0.0]

    def covered():
        result = one.coverage(at, kind="shortest")
        return np.stack([result.value, result.length])

    jobs = {
        "KL risk": (
            lambda: two.risk(at, bw.KL(), sd=1.0).value,
            lambda at: baselines.kl_risk(at, 1.0, 1.0, 1.0),
        ),
        "squared-error risk": (lambda: one.risk(at).value, squared),
        "absolute-error risk": (lambda: one.risk(at, bw.Absolute()).value, absolute),
        "Hellinger risk": (lambda: two.risk(at, bw.Hellinger(), sd=1.0).value, alpha),
        "risk, α = 1/3": (
            lambda: two.risk(at, bw.Alpha(1 / 3), sd=1.0).value,
            lambda at: 4.5 * alpha(at, 3, 0.25),
        ),
        "Hellinger risk of the MLE": (
            lambda: two.risk(at, bw.Hellinger(), "mle", sd=1.0).value,
            plug_in,
        ),
        "KL risk in a ball": (lambda: in_ball.risk(vectors, bw.KL(), sd=1.0).value, ball),
        "Hellinger risk in a disc": (
            lambda: in_ball.risk(vectors[:, :2], bw.Hellinger(), sd=1.0).value,
            hellinger_in_a_disc,
        ),
        "squared-error risk, df = 4": (lambda: estimated.risk(at).value, student),
        "coverage and length": (covered, coverage),
    }
    for job, (ours, rival) in jobs.items():
        gap = np.abs(ours() - rival(at)).max()
        rivals = {"SciPy": (lambda rival=rival: rival(at), POINTS)}
        compare(f"{job} (differ by {gap:.0e})", ours, POINTS, rivals)
