"""High-precision values straight from the definitions, sharing nothing with the kernels."""

import mpmath as mp

DIGITS = 90


def sf(z, df=None):
    """The upper tail of the standard normal or Student law."""
    if mp.isinf(z):
        return mp.mpf(z < 0)
    if df is None:
        return mp.ncdf(-z)
    if z < 0:
        return 1 - sf(-z, df)
    if z * z < 30 or df < 100:
        if z * z > df:
            return mp.betainc(df / 2, 0.5, 0, df / (df + z * z), regularized=True) / 2
        return (1 - mp.betainc(0.5, df / 2, 0, z * z / (df + z * z), regularized=True)) / 2
    # The same function after Euler's transformation, whose series suits large df.
    series = mp.hyp2f1((df + 1) / 2, 1, df / 2 + 1, df / (df + z * z), maxterms=10**6)
    return pdf(z, df) * z / df * series


def pdf(z, df=None):
    if mp.isinf(z):
        return mp.mpf(0)
    if df is None:
        return mp.npdf(z)
    peak = mp.gammaprod([(df + 1) / 2], [df / 2]) / mp.sqrt(df * mp.pi)
    return peak * (1 + z * z / df) ** (-(df + 1) / 2)


def mass(a, b, df=None):
    return sf(a, df) - sf(b, df) if a > -b else sf(-b, df) - sf(-a, df)


class Truncated:
    """x + se·T cut to [lower, upper]."""

    def __init__(self, x, se, lower, upper, df=None):
        self.x, self.se, self.df = mp.mpf(x), mp.mpf(se), df and mp.mpf(df)
        self.a, self.b = self.standard(lower), self.standard(upper)
        self.mass = mass(self.a, self.b, self.df)

    def standard(self, y):
        return (mp.mpf(y) - self.x) / self.se

    def _at_ends(self, power):
        def term(z):
            if mp.isinf(z):
                return 0
            return z**power * pdf(z, self.df) * (1 if self.df is None else self.df + z * z)

        return (term(self.a) - term(self.b)) / self.mass

    def _standard_mean(self):
        return self._at_ends(0) / (1 if self.df is None else self.df - 1)

    def mean(self):
        return self.x + self.se * self._standard_mean()

    def std(self):
        df = self.df
        square = 1 + self._at_ends(1) if df is None else (df + self._at_ends(1)) / (df - 2)
        return self.se * mp.sqrt(square - self._standard_mean() ** 2)

    def logpdf(self, y):
        return mp.log(pdf(self.standard(y), self.df) / self.mass / self.se)

    def cdf(self, y):
        return mass(self.a, self.standard(y), self.df) / self.mass

    def sf(self, y):
        return mass(self.standard(y), self.b, self.df) / self.mass


class Predictive:
    """The Bayes density of θ1 plus noise under lower ≤ θ1 − θ2 ≤ upper, with n = 2/(1 − α).

    Integrals are Gauss–Legendre sums between `knots`, which must span all of the mass.
    """

    def __init__(self, x1, se1, x2, se2, lower, upper, sd, n, knots, df=None):
        given = map(mp.mpf, (x1, se1, x2, se2, lower, upper, sd, n))
        self.x1, se1, x2, se2, self.lower, self.upper, sd, self.n = given
        self.d, self.df = self.x1 - x2, df and mp.mpf(df)
        self.variance = se1**2 + self.n * sd**2
        self.slope = se1**2 / self.variance
        self.remaining = se2**2 + self.slope * self.n * sd**2
        self.knots = [mp.mpf(knot) for knot in knots]
        nodes, weights = mp.gauss_quadrature(16, "legendre01")
        self.points, self.masses = [], []
        for start, end in zip(self.knots, self.knots[1:], strict=False):
            self.points.append([start + (end - start) * node for node in nodes])
            pairs = zip(self.points[-1], weights, strict=True)
            self.masses.append([(end - start) * weight * self.kernel(y) for y, weight in pairs])
        self.total = sum(map(sum, self.masses))

    def kernel(self, y):
        square = (y - self.x1) ** 2 / self.variance
        centre, scale = self.d + self.slope * (y - self.x1), mp.sqrt(self.remaining)
        if self.df is None:
            df, free = None, mp.exp(-square / 2)
        else:
            df = self.df + 1 / self.n
            free, scale = (self.df + square) ** (-df / 2), scale * mp.sqrt((self.df + square) / df)
        return (
            free * mass((self.lower - centre) / scale, (self.upper - centre) / scale, df)
        ) ** self.n

    def logpdf(self, y):
        return mp.log(self.kernel(mp.mpf(y)) / self.total)

    def cdf(self, knot):
        return sum(map(sum, self.masses[: self.knots.index(knot)])) / self.total

    def sf(self, knot):
        return sum(map(sum, self.masses[self.knots.index(knot) :])) / self.total

    def _expected(self, function):
        panels = zip(self.points, self.masses, strict=True)
        return sum(mp.fdot(map(function, ys), masses) for ys, masses in panels) / self.total

    def mean(self):
        return self._expected(lambda y: y)

    def std(self):
        mean = self.mean()
        return mp.sqrt(self._expected(lambda y: (y - mean) ** 2))


def loss_slope(derivative, degree, x, se, lower, upper, df, spread):
    """d ↦ the posterior mean of derivative(d − μ), for a loss that is homogeneous of `degree`."""
    x, se, lower, upper, spread = map(mp.mpf, (x, se, lower, upper, spread))

    def log_density(mu):
        square = ((mu - x) / se) ** 2
        return -square / 2 if df is None else -(mp.mpf(df) + degree + 1) / 2 * mp.log(df + square)

    def slope(d):
        def side(sign, room):
            # In s = log(distance) the integrand is smooth, whatever the power.
            def integrand(s):
                offset = sign * spread * mp.exp(s)
                return derivative(-offset / se) * mp.exp(
                    s + log_density(d + offset) - log_density(d)
                )

            end = min(mp.log(room / spread), 60 if df else 5)
            knots = [s for s in (-300, -100, -40, -15, -6, -2, 0, 1, 2, 3, 6, 15) if s < end]
            return mp.quad(integrand, [*knots, end], method="gauss-legendre", maxdegree=4)

        return side(-1, d - lower) + side(1, upper - d)

    return slope
