"""The laws of m that `mixtures` are made with: two atoms, or a user's SciPy distribution."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._errors import UnsupportedError
from boundwise._numerics import panels
from boundwise._numerics.elementary import clip, exp, expm1, log
from boundwise._numerics.engine.compiler import inlined
from boundwise._numerics.engine.lanes import Lanes, copysign, maximum, minimum
from boundwise._numerics.engine.runner import run
from boundwise._numerics.panels import Layout
from boundwise._numerics.quadrature import Floats
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise._truncated.priors.components import Pair
from boundwise._truncated.priors.underflow import underflow
from boundwise.constraints.uncertain import described, support_of

MOST_ATOMS = 2000
_PROBABILITIES = np.r_[0.001, np.arange(1, 256) / 256, 0.999]


@inlined
def _ends_evidence(lower: Lanes, upper: Lanes, mu: Lanes, s: Lanes) -> Lanes:
    log_odds = ((upper - lower) / s) * ((mu - (0.5 * lower + 0.5 * upper)) / s)
    inside = maximum(minimum(mu - lower, upper - mu), 0.0) / s
    return log((1.0 + exp(-abs(log_odds))) / s) - 0.5 * inside * inside - LOG_ROOT_2PI


@inlined
def _ends_mean(lower: Lanes, upper: Lanes, mu: Lanes, s: Lanes) -> Lanes:
    half, middle, unit = 0.5 * upper - 0.5 * lower, 0.5 * lower + 0.5 * upper, 1.0 / s
    log_odds = (2.0 * half * unit) * ((mu - middle) * unit)
    further = expm1(-abs(log_odds))
    return clip(middle + half * copysign(further / (2.0 + further), log_odds), lower, upper)


class Ends(NamedTuple):
    """Equal masses at two points."""

    lower: Any
    upper: Any

    def ends(self) -> Pair:
        return self.lower, self.upper

    def log(self, m: Any) -> Any:
        return 0.0 * m

    def seen(self, mu: Any, s: Any, result: int) -> Any:
        """As for `Mixture`, when these are the weights of points."""
        return run((_ends_evidence, _ends_mean)[result], *self, mu, s)

    def layout(self) -> Layout:
        return Layout(*self, list(self), self.upper - self.lower, atomic=True)


class Continuous:
    """The log density of a SciPy distribution, and what quadrature must know about its shape."""

    atomic = False

    def __init__(self, name: str, distribution: Any) -> None:
        self._distribution = distribution
        self.support = support_of(name, distribution)
        is_classic = hasattr(distribution, "ppf")
        quantiles = (distribution.ppf if is_classic else distribution.icdf)(_PROBABILITIES)
        median, gaps = quantiles[len(quantiles) // 2], np.diff(quantiles[1:-1])
        # Quantiles crowd together at a mode, however narrow it is.
        fall = gaps[:-2] - gaps[1:-1] - 1e-15 * abs(median)
        is_mode = (fall > 0.001 * gaps[:-2]) & (gaps[1:-1] <= 1.001 * gaps[2:])
        self.step = float(max(quantiles[-26] - quantiles[25], 1e-14 * abs(median), 1e-300))
        modes = quantiles[2:-3][is_mode]
        tails = (underflow(distribution.logpdf, quantiles, end) for end in self.support)
        self._tails = list(filter(None, tails))
        self.likeliest = median
        self.cut_at = [tail.edge for tail in self._tails if not tail.is_exact]
        """The points beyond which the density is not known."""
        self._slivers = list(self._poles(float(quantiles[-1] - quantiles[0])))
        edges = [edge for start, stop, _ in self._slivers for edge in (start, stop)]
        marks = np.r_[self.support, quantiles[[0, -1]], modes if modes.size else median, edges]
        self.landmarks = np.unique(marks[np.isfinite(marks)])
        self.noise = 1e-15 * abs(median) / self.step + self._jitter(quantiles[20::50], gaps[19::50])
        self._fingerprint = self(self.landmarks)
        whole = Given(self, *self.support)
        found, log_total = panels.cover(whole, *panels.layout_of(whole))
        self.edges, lost = np.union1d(found.left, found.right), np.expm1(log_total[0])
        if not abs(lost) < 1e-6 + 100 * self.noise:
            raise ValueError(
                f"The density of {name} integrates to {1 + lost:.7g}, not 1. Either it is not "
                "normalised, or it has a spike that is too narrow and too light to be found."
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        with np.errstate(all="ignore"):
            if not np.allclose(self(self.landmarks), self._fingerprint, equal_nan=True):
                raise ValueError(
                    "SciPy lost the parameters of a distribution in copying it. "
                    "Use a classic frozen one, such as stats.norm in place of stats.Normal."
                )

    def _jitter(self, points: Floats, gaps: Floats) -> float:
        """The rounding error of SciPy's log density, which is large for a large shape parameter."""
        logs = self(points[:, None] + 1e-3 * gaps[:, None] * np.arange(16))
        # The least of a few places, since one of them may hold a jump.
        return float(np.fmin.reduce(np.abs(np.diff(logs, 5)).max(axis=1), initial=1e-3))

    def _poles(self, spread: float) -> Any:
        """Doubles cannot follow an infinite density at an end, so a sliver there is made flat."""
        law = self._distribution
        tails = law.cdf, law.sf if hasattr(law, "sf") else law.ccdf
        for end, inwards, tail in zip(self.support, (1, -1), tails, strict=True):
            if math.isfinite(end):
                edge = end + inwards * max(1e-13 * spread, 1e-10 * abs(end))
                near, nearer = law.logpdf([end + 10 * (edge - end), edge])
                if nearer > near + 1e-3 and tail(edge) > 0:
                    yield min(end, edge), max(end, edge), math.log(tail(edge) / abs(edge - end))

    def __call__(self, m: Any) -> Any:
        result = self._distribution.logpdf(m)
        for start, stop, level in self._slivers:
            result = np.where((m >= start) & (m <= stop), level, result)
        for tail in self._tails:
            result = tail.mend(m, result)
        return result


class Discrete:
    """As `Continuous`, for the log mass at each of the `landmarks`."""

    atomic = True
    noise = 0.0

    def __init__(self, name: str, distribution: Any) -> None:
        self.support = support_of(name, distribution)
        family = getattr(distribution, "dist", distribution)
        if hasattr(family, "xk"):
            points, masses = family.xk + (self.support[0] - family.xk[0]), family.pk
        else:
            points = distribution.median() + np.arange(-MOST_ATOMS, MOST_ATOMS + 1)
            masses = distribution.pmf(points)
        likeliest = np.sort(np.argsort(masses)[-MOST_ATOMS:])
        kept = likeliest[masses[likeliest] > 0]
        if not masses[kept].sum() > (1 - 1e-12) * masses.sum() > 1 - 1e-7:
            raise UnsupportedError(
                f"{name} may take at most {MOST_ATOMS} likely values, but "
                f"{described(distribution)} takes more. Use a continuous distribution."
            )
        self.landmarks: Floats = points[kept].astype(float)
        self._logs = np.log(masses[kept])
        self.step = float(np.ptp(self.landmarks)) / len(kept)
        self._between = 0.5 * self.landmarks[:-1] + 0.5 * self.landmarks[1:]
        self.likeliest = points[masses.argmax()]
        ends = zip(self.landmarks[[0, -1]], masses[kept][[0, -1]], self.support, strict=True)
        self.cut_at = [m for m, mass, end in ends if m != end and mass < 1e-10]

    def __call__(self, m: Any) -> Any:
        return self._logs[np.searchsorted(self._between, m)]


class Given(NamedTuple):
    """A `Continuous` or `Discrete` distribution, cut to [lower, upper] and not normalised again."""

    shape: Any
    lower: Any
    upper: Any

    def ends(self) -> Pair:
        return self.lower, self.upper

    def log(self, m: Any) -> Any:
        return self.shape(m)

    def layout(self) -> Layout:
        shape = self.shape
        return Layout(*self.ends(), [shape.landmarks], shape.step, shape.noise, shape.atomic)


@np.errstate(all="ignore")
def given(name: str, distribution: Any, lower: Any = -math.inf, upper: Any = math.inf) -> Given:
    support_of(name, distribution)
    # SciPy's newer classes have both methods, and an infinite density at each atom.
    is_discrete = hasattr(distribution, "pmf") and distribution.pmf(distribution.median()) > 0
    is_discrete = is_discrete or not hasattr(distribution, "logpdf")
    shape = Discrete(name, distribution) if is_discrete else Continuous(name, distribution)
    return Given(shape, np.maximum(lower, shape.support[0]), np.minimum(upper, shape.support[1]))
