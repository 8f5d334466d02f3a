"""The posterior of a count's natural parameter η, given a constraint on it or on η − η2."""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.density import Density, Weight
from boundwise._numerics.elementary import clip, exp
from boundwise._numerics.engine.arguments import take_rows
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, minimum, sqrt, where
from boundwise._numerics.engine.runner import run
from boundwise._numerics.special import logit_beta, logit_beta_tails
from boundwise._numerics.special.logit_beta import ENDLESS, Law

VALUE, ETA, COMPLEMENT = 0.0, 1.0, 2.0
"""What moments are of: the rate or proportion, η, or 1 less the proportion."""

_MANY = 1e4


class Window(NamedTuple):
    """The chance that η, less a variable with this law, lies between `lower` and `upper`."""

    law: Law
    lower: Lanes
    upper: Lanes


class Natural(NamedTuple):
    """η has the law `own`, cut to [lower, upper] and weighted by its window on the other sample."""

    own: Law
    other: Window
    lower: Lanes = -math.inf
    upper: Lanes = math.inf


OPEN = Window(Law(1.0, 1.0, 1.0, 0.0, 0.0), -math.inf, math.inf)
"""The window that lets everything through."""


class Sample(NamedTuple):
    """A binomial count, or with endless `trials` a Poisson count over its `exposure`."""

    count: Lanes
    trials: Lanes = ENDLESS
    exposure: Lanes = 1.0

    @property
    def is_binomial(self) -> bool:
        return ENDLESS not in np.asarray(self.trials).flat[:1]

    @property
    def size(self) -> Any:
        """What turns a rate or a proportion into an expected count."""
        return self.trials if self.is_binomial else self.exposure

    def law(self, pseudo: Any) -> Law:
        """The posterior of η, with so many more successes and failures than were seen."""
        return law_of(self.count + pseudo, self.trials - self.count + pseudo, self.exposure)


KNOWN = Sample(ENDLESS, 2 * ENDLESS)
"""What a lone count is set against: a count so large that its rate is known."""


class Evidence(NamedTuple):
    """The ends bound the rate above `background` for one sample, and the odds ratio for two.

    A rate ratio is the odds ratio of endless trials. The prior adds `pseudo` to every count.
    """

    first: Sample
    second: Sample
    lower: Lanes
    upper: Lanes
    pseudo: Lanes
    background: Lanes = 0.0

    @property
    def is_lone(self) -> bool:
        return ENDLESS in np.asarray(self.second.count).flat[:1]

    @property
    def samples(self) -> list[Sample]:
        return [self.first] if self.is_lone else [self.first, self.second]

    @np.errstate(divide="ignore")
    def natural(self) -> Natural:
        laws = [sample.law(self.pseudo) for sample in self.samples]
        lower, upper = (np.log(end + self.background) for end in (self.lower, self.upper))
        if not self.is_lone:
            return Natural(laws[0], Window(laws[1], lower, upper))
        # A rate that is known exactly still needs a range to be averaged over.
        upper = np.maximum(upper, lower + 1e-13 * np.maximum(lower, 1.0))
        return Natural(laws[0], OPEN, lower, upper)


def law_of(a: Any, b: Any, unit: Any = 1.0) -> Law:
    return Law(*run(logit_beta.law_of, a, b, unit, outputs=5))


@jitable
def _log_chance(eta: Lanes, window: Window) -> Lanes:
    shut = (window.lower > -math.inf) | (window.upper < math.inf)
    if not any_of(shut):
        return 0.0 * eta
    width = window.upper - window.lower
    return logit_beta_tails.log_mass(eta - window.upper, eta - window.lower, width, window.law)


def log_chance(eta: Any, window: Window) -> Any:
    """The log of the window's chance at η, or of the density if the window has no width."""
    return run(_log_chance, eta, window)


def log_mass(law: Law, lower: Any, upper: Any) -> Any:
    """The log of the mass between the ends, or of the density if they are equal."""
    return log_chance(0.0, Window(law, -upper, -lower))


@inlined
def _weight(eta: Lanes, _: Lanes, setting: tuple[Law, Window, Window, Lanes]) -> tuple[Lanes, ...]:
    own, other, future, of = setting
    posterior = logit_beta.log_density(eta, own) + _log_chance(eta, other)
    value = 1.0 / (exp(where(of == COMPLEMENT, eta, -eta)) + where(own.b < ENDLESS, 1.0, 0.0))
    return posterior + _log_chance(eta, future), where(of == ETA, eta, value)


@jitable
def _steepness(eta: Lanes, window: Window) -> Lanes:
    """A bound on the slope of the window's log chance within some spreads of η."""
    law = window.law
    nearest = clip(law.centre, eta - window.upper, eta - window.lower)
    share, rest = logit_beta.shares(nearest, law)
    slope = abs(law.a * rest - law.b * share) + 3.0 * sqrt(minimum(law.a, law.b))
    return slope * (1.0 + (1.0 + abs(nearest)) / (1.0 + abs(eta)))


def noise_at(eta: Any, steepness: Any, width: Any) -> Any:
    """What rounding η does to a log density, and to an offset within a range of that width.

    The quadrature's error estimate is far above its error, so it is given some slack as well.
    """
    return 1e-10 + 4e-16 * (1 + np.abs(eta)) * (steepness + 1 / width)


def density(natural: Natural, future: Window = OPEN, of: Any = VALUE) -> Density:
    """The posterior of η, times the chance of `future`. It is log-concave."""
    own, other = natural.own, natural.other
    raw = own.centre - other.law.centre
    allowed = np.clip(raw, other.lower, other.upper)
    guess = own.centre + 0 * allowed
    if np.any(allowed != raw):
        guess = np.where(allowed == raw, guess, run(logit_beta.joint_mode, allowed, own, other.law))
    guess = np.clip(guess, natural.lower, natural.upper)
    sizes = [np.minimum(law.a, law.b) for law in (own, other.law, future.law)]
    step, steepness = 1.5 / np.sqrt(sizes[0] + 0.5), sum(sizes)
    weight = Weight(_weight, (own, other, future, of), guess, step, natural.lower, natural.upper)
    # No factor is steeper than its count, but to allow so much noise would hide a narrow cliff.
    if np.any(many := steepness > _MANY):
        guess = np.where(many, Density(weight)._peak[0], guess)
        windows = Window(own, 0.0, 0.0), other, future
        steepness = np.where(many, sum(run(_steepness, guess, w) for w in windows), steepness)
    noise = noise_at(guess, steepness, natural.upper - natural.lower)
    weight = weight._replace(guess=guess, noise=noise)
    if future is OPEN and np.any(other.law.b == ENDLESS):
        # Exposures taken from the laws share their rounding, which then cancels from the total.
        first, second = (law.odds * ENDLESS * np.exp(-law.centre) for law in (own, other.law))
        shape = np.where((own.a > 0) & (other.law.a > 0), own.a, np.nan)
        ratio = law_of(shape, other.law.a, first / second)
        weight = weight._replace(log_total=log_mass(ratio, other.lower, other.upper))
    return Density(weight)


def draw(natural: Natural, size: tuple[int, ...], rng: np.random.Generator) -> Any:
    """η by rejection: a standardised log-concave density is below min(1, exp(1 − |z|))."""
    law = density(natural, of=ETA)
    mean = law.moment(1.0)
    rows = (natural, mean, np.sqrt(law.moment(2.0, mean)), law.log_total)
    draws = np.full(size or (1,), np.nan)
    waiting = np.nonzero(np.broadcast_to(~np.isnan(mean), draws.shape))
    while count := waiting[0].size:
        own = take_rows(rows, draws.shape, waiting) if np.ndim(mean) else rows
        (first, other, lower, upper), centre, spread, log_total = own
        z = rng.uniform(-2, 2, count)
        excess = np.where(np.abs(z) > 1, rng.standard_exponential(count), 0.0)
        draws[waiting] = eta = centre + spread * (np.clip(z, -1, 1) + np.copysign(excess, z))
        height = log_mass(first, eta, eta) + log_chance(eta, other) - log_total + np.log(spread)
        too_low = height + excess + rng.standard_exponential(count) < 0
        waiting = tuple(index[too_low | (eta < lower) | (eta > upper)] for index in waiting)
    return draws.reshape(size)[()]
