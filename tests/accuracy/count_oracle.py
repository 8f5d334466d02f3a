"""The count models straight from their definitions, in long doubles."""

import mpmath as mp
import numpy as np

from tests.accuracy.long_double import Integral, Law, Long, bisect, from_mp, log_sum, on_panels

_STEPS = np.array([1, 2.2, 4, 6.5, 10, 16, 28, 50, 90, 170])
_STEPS = np.r_[-_STEPS[::-1], 0, _STEPS]


class Kernel:
    """exp(a·η − size·exp(η)), or with `b` the binomial pᵃ(1 − p)ᵇ in the log odds η."""

    def __init__(self, a, b=None, size=1.0):
        self.a, self.b = Long(a), b if b is None else Long(b)
        self.first = max(self.a, Long(0.5))
        self.second = size if b is None else max(self.b, Long(0.5))
        self.centre = np.log(self.first / self.second)

    def log(self, eta):
        v = eta - self.centre
        if self.b is None:
            return self.a * v - self.first * np.expm1(v)
        total = self.first + self.second
        if self.first <= self.second:
            return self.a * v - (self.a + self.b) * np.log1p(self.first / total * np.expm1(v))
        return -self.b * v - (self.a + self.b) * np.log1p(self.second / total * np.expm1(-v))

    def value(self, eta):
        return np.exp(eta) if self.b is None else 1 / (1 + np.exp(-eta))

    def natural(self, y):
        """η, and log(dη/dy)."""
        rest = 0 if self.b is None else np.log1p(-y)
        return np.log(y) - rest, -np.log(y) - rest

    def slope(self, eta):
        if self.b is None:
            return self.a - self.second * np.exp(eta)
        return self.a * self.value(-eta) - self.b * self.value(eta)

    def steepness(self, eta):
        bend = self.second * np.exp(eta)
        if self.b is not None:
            bend = (self.a + self.b) * self.value(eta) * self.value(-eta)
        return abs(self.slope(eta)) / 2 + np.sqrt(bend) + 1

    def log_window(self, eta, lower, upper):
        """The log of the integral of the kernel at η − d, for d between the ends."""
        column = np.asarray(eta, Long)[..., None]
        if lower == upper:
            return self.log(column[..., 0] - lower)
        top = np.clip(column - self.centre, lower, upper)
        edges = np.clip(top + _STEPS / self.steepness(column - top), lower, upper)
        used = (np.diff(edges) > 0).reshape(-1, len(_STEPS) - 1).any(axis=0)
        edges = edges[..., np.r_[used, False] | np.r_[False, used]] if used.any() else edges
        return on_panels(lambda d: self.log(column - d), edges)

    @property
    def log_total(self):
        return self.log_window(0, -np.inf, np.inf)

    def log_tail(self, eta, sign):
        """Of the normalised kernel: below η for `sign` 1, and above it for −1."""
        ends = (0, np.inf) if sign > 0 else (-np.inf, 0)
        return self.log_window(eta, *ends) - self.log_total


def excess_law(log_density, lower, upper):
    """From the log density of the excess over `lower`."""

    def variable(y):
        v = np.log(y - lower)
        return v, -v

    end = np.log(Long(upper) - lower)
    return Law(
        lambda v: v + log_density(np.exp(v)), lambda v: lower + np.exp(v), variable, upper=end
    )


def signal(count, exposure, background, lower, upper, pseudo):
    base = Long(lower) + background
    top = min(max(count / Long(exposure) - base, 1 / Long(exposure)), Long(upper) - lower)

    def log_density(excess):
        change = (excess - top) / (base + top)
        growth = np.where(change < -0.5, np.log((base + excess) / (base + top)), np.log1p(change))
        return (count + pseudo - 1) * growth - exposure * (excess - top)

    return excess_law(log_density, lower, upper)


def marginal(first, second, lower, upper):
    ends = np.log(Long([lower, upper]))
    return Law(
        lambda eta: first.log(eta) + second.log_window(eta, *ends), first.value, first.natural
    )


def ratio(first, second, lower, upper):
    def log_density(excess):
        d = np.log(lower + excess)
        if first.b is None:
            unit = np.log(first.second / Long(second.second))
            return Kernel(first.a, second.a).log(d + unit) - d
        column = d[:, None]
        top = bisect(lambda x: -first.slope(x) - second.slope(x - column), -400, 400, 30)
        around = top + _STEPS / (first.steepness(top) + second.steepness(top - column))
        # With few counts there may be a plateau, with a shoulder at each kernel's knee.
        far = np.array([-200, -90, -40, 40, 90, 200])
        knees = np.array([-12, -5, -2, 0, 2, 5, 12])
        shoulders = [first.centre + knees + 0 * column, second.centre + knees + column]
        edges = np.sort(np.hstack([around, top + far, *shoulders]))
        return on_panels(lambda eta: first.log(eta) + second.log(eta - column), edges) - d

    return excess_law(log_density, lower, upper)


def moments(law):
    """The mean and standard deviation, with no outcome rounded against a far-off origin."""
    origin = law.outcome(Long(-np.inf))
    values = law.outcome(law.whole.nodes)
    mean = origin + law.whole.mean(values - origin)
    return mean, np.sqrt(law.whole.mean((values - mean) ** 2))


def heavy_moment(law, order, about=0.0):
    """Where the tail may hold much of it."""
    return np.exp(law.log_average(lambda v: order * np.log(abs(law.outcome(v) - about) + 1e-300)))


class Future:
    """A count over an exposure or a number of trials, whose η is `natural(v)` under `law`."""

    def __init__(self, law, natural, size, binomial):
        self.law, self.natural, self.size, self.binomial = law, natural, size, binomial

    def _kernel(self, a, b):
        return Kernel(a, b) if self.binomial else Kernel(a, size=self.size)

    def logpmf(self, k):
        kernel, n = self._kernel(k, self.size - k), mp.mpf(self.size)
        first, second = mp.mpf(float(kernel.first)), mp.mpf(float(kernel.second))
        at_centre = k * mp.log(first) - first - mp.loggamma(k + 1)
        if self.binomial:
            p = first / (first + second)
            at_centre = mp.log(mp.binomial(n, k)) + k * mp.log(p) + (n - k) * mp.log1p(-p)
        return from_mp(at_centre) + self.law.log_average(lambda v: kernel.log(self.natural(v)))

    def log_tail(self, k, sign):
        """At most k succeed if the (k + 1)-th order statistic is above the rate."""
        kernel = self._kernel(k + 1, self.size - k)
        return self.law.log_average(lambda v: kernel.log_tail(self.natural(v), -sign))


class Conditional:
    """The first count given the sum of two, or a lone Poisson count, by sums over its values.

    `odds` is the odds ratio, the ratio of expected counts, or the one expected count.
    """

    def __init__(self, count, total=None, trials=None, reach=None):
        self.total, self.trials = total, trials
        lowest, highest = 0, reach if total is None else total
        if trials:
            lowest, highest = max(total - trials[1], 0), min(total, trials[0])
        self.k = k = np.arange(lowest, highest + 1).astype(Long)
        self.index, j = int(count - lowest), k[:-1]
        steps = (1 if total is None else total - j) / (j + 1)
        if trials:
            steps = steps * (trials[0] - j) / (trials[1] - total + j + 1)
        # Summed outwards from the observed count, so that little rounding builds up near it.
        before, after = np.split(np.log(steps), [self.index])
        self.logs = np.r_[-np.cumsum(before[::-1])[::-1], 0, np.cumsum(after)]

    def chance(self, odds, which):
        logs = self.logs + (self.k - self.k[self.index]) * np.log(max(Long(odds), Long(1e-300)))
        return np.exp(log_sum(logs, 1.0 * which) - log_sum(logs))

    def tail(self, odds, sign):
        """Up to the observed count for `sign` 1, and from it for −1."""
        return self.chance(odds, sign * (self.k - self.k[self.index]) <= 0)

    def _cells(self, k):
        cells = [k] if self.total is None else [k, self.total - k]
        if self.trials:
            cells += [self.trials[0] - k, self.trials[1] - self.total + k]
        return cells

    def fitted(self, odds):
        """The expected first count that fits these odds best."""
        if self.total is None or not self.trials:
            return Long(odds) if self.total is None else self.total / (1 + 1 / Long(odds))

        def rises(k):
            a, c, b, d = self._cells(k)
            return a * d - odds * b * c

        return bisect(rises, self.k[0], self.k[-1], 100) if odds < np.inf else self.k[-1]

    def deviances(self, best):
        """Half the deviance of each count from the expected count `best`."""
        pairs = zip(self._cells(self.k), self._cells(best), strict=True)
        return sum(np.where(o > 0, o * np.log(o / e), 0) - (o - e) for o, e in pairs)

    def conflict(self, lower, upper):
        ends = self.fitted(lower), self.fitted(upper)
        if ends[0] * (1 - 1e-14) <= self.k[self.index] <= ends[1] * (1 + 1e-14):
            return 1.0
        deviance = self.deviances(np.clip(self.k, *ends))
        as_bad = deviance >= deviance[self.index] * (1 - 1e-12)
        return max(self.chance(end, as_bad) for end in (lower, upper) if 0 < end < np.inf)

    def accepts(self, mean, least, most, level):
        """Feldman and Cousins' test of one expected count."""
        best = np.clip(self.k, least, most)
        rank = np.where(self.k > 0, self.k * np.log(mean / best), 0) + best
        return self.chance(mean, rank <= rank[self.index]) > 1 - level


def loss_imbalance(law, derivative):
    """d ↦ the log ratio of the pulls of a loss from below d and from above it."""

    def pull(d, sign):
        middle, end = law.variable(d)[0], law.ends[sign > 0]
        room = min(abs(end - middle), 200)

        def log_f(s):
            v = middle + sign * np.exp(s)
            return s + law.log_f(v) + np.log(abs(derivative(d - law.outcome(v))) + 1e-300)

        return Integral(log_f, -42, np.log(room)).log

    return lambda d: pull(d, -1) - pull(d, 1)
