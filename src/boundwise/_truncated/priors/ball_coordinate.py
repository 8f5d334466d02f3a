"""One coordinate of the vector u of `ball_vector`, found by integrating over the rest of it."""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from boundwise._numerics import panels
from boundwise._numerics.elementary import hypot, log
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes, maximum, minimum
from boundwise._numerics.engine.runner import run
from boundwise._numerics.panels import Layout
from boundwise._truncated.ball import log_shell, mass_and_shrinkage
from boundwise._truncated.priors.ball_vector import moments, polar
from boundwise._truncated.priors.holding import LADDER
from boundwise._truncated.priors.mixtures import AROUND, Mixture
from boundwise._truncated.priors.tilted import Tilted


class Coordinate(NamedTuple):
    """The part of u along a unit vector at an angle to d, with its density raised to `power`."""

    law: Tilted
    cos: Any
    sin: Any
    power: Any

    def moments(self) -> tuple[Any, Any]:
        """The mean and the standard deviation at power 1."""
        mean, along, across = moments(self.law)
        return self.cos * mean, np.sqrt(self.cos**2 * along + self.sin**2 * across)

    def log(self, w: Any) -> Any:
        if np.all(self.law.dimension == 1):
            z, drop = polar(self.law, self.cos * w, 0.0)
            return self.power * (self.law.profile(z) - drop)
        law = self.law
        if not law.is_sharp or law.prior.is_atomic():
            return self.power * panels.log_total(_Across(law, self.cos, self.sin, w))
        slices = _Slices(law, self.cos, self.sin, w)
        if isinstance(law.prior, Mixture):
            return panels.log_total(slices)
        b = slices.at(law.pulled_to(law.prior.m))
        return slices.one(law.anchor * self.sin + b, b)[0]

    def layout(self) -> Layout:
        radial, anchor = self.law.layout(), self.law.anchor
        poles = [
            side * (anchor * (1 - side * self.cos) + z)
            for z in [radial.upper, *self.law.peaks()]
            for side in (-1, 1)
        ]
        upper, lower = poles[1], poles[0]
        mean, spread = self.moments()
        spread = spread / np.sqrt(self.power)
        marks = [*poles[2:], -anchor * self.cos, mean + spread * AROUND]
        law, noise = self.law, radial.noise
        if law.is_sharp:
            noise = law.prior.noise(law.d, law.kappa, 0.03) * law.dimension
        noise = noise + 2e-12 + 2e-15 * spread * law.d / law.kappa
        return Layout(lower, upper, marks, 4 * spread, self.power * noise)


class _Across(NamedTuple):
    """Given a `Coordinate` w, the length of the rest of the vector, less that of the anchor's."""

    law: Tilted
    cos: Any
    sin: Any
    w: Any

    def log(self, b: Any) -> Any:
        law, cos, sin, w = self
        z, drop = polar(law, cos * w + sin * b, cos * b - sin * w)
        rest = np.maximum(law.anchor * sin + b, 0.0)
        result = law.profile(z) - drop
        result = result + run(log_shell, rest, law.d / law.kappa * sin, law.dimension - 1)
        return result + np.log((law.anchor + z) / rest) if law.is_sharp else result

    def at(self, z: Any) -> Any:
        """The b at which the whole vector has the length z, or else the least b."""
        anchor = self.law.anchor
        start = anchor * self.sin
        room = z * (2 * anchor + z) - self.w * (2 * anchor * self.cos + self.w)
        b = room / (start + np.sqrt(start * start + room))
        return np.where(np.isinf(z), z, np.where(start * start + room > 0, b, -start))

    def layout(self) -> Layout:
        radial, start = self.law.layout(), self.law.anchor * self.sin
        if radial.atomic:
            return radial._replace(lower=-start, upper=math.inf, landmarks=[self.at(radial.upper)])
        marks = [*map(self.at, self.law.peaks()), self._around(math.inf)]
        return Layout(-start, math.inf, marks, 4.0, radial.noise)

    def _around(self, upper: Any) -> Any:
        """Landmarks for where the normal factor puts b."""
        law, others = self.law, self.law.dimension - 2
        start = law.anchor * self.sin
        centre = np.minimum(others / (start + np.hypot(start, np.sqrt(others + 1))), upper)
        steepness = np.maximum((law.d / law.kappa - law.anchor) * self.sin - upper, 0.0)
        return centre + AROUND / (1 + steepness / 4)


@jitable
def _log_slice(
    rest: Lanes, b: Lanes, w: Lanes, cos: Lanes, sin: Lanes, ball: Any
) -> tuple[Lanes, Lanes]:
    """The log of what a slice of radius `rest` adds at w, and the radius of its ball."""
    anchor, gap, dimension = ball
    length, inner = maximum(hypot(anchor * cos + w, rest), 1e-150), minimum(b, gap * sin)
    drop = 0.5 * (w * w + inner * inner) - gap * (cos * w + sin * inner)
    mass = mass_and_shrinkage(rest, (anchor + gap) * sin, dimension - 1.0)[0]
    return mass - drop - dimension * log(length), length


class _Slices(_Across):
    """With no blur, each solid ball's slice at w has a closed form.

    For a mixture of them, the variable is the slice's radius less that of the smallest ball's.
    """

    def one(self, rest: Any, b: Any) -> Any:
        law, cos, sin, w = self
        ball = law.anchor, (law.d - law.nearest) / law.kappa, law.dimension
        return run(_log_slice, np.maximum(rest, 0.0), b, w, cos, sin, ball, outputs=2)

    def _rest(self, m: Any) -> Any:
        radius, along = m / self.law.kappa, np.abs(self.law.anchor * self.cos + self.w)
        return np.sqrt(np.maximum(radius - along, 0.0) * (radius + along))

    def log(self, growth: Any) -> Any:
        weights = cast(Mixture, self.law.prior).weights
        rest = self._rest(weights.lower) + growth
        result, length = self.one(rest, rest - self.law.anchor * self.sin)
        inside = np.nextafter(weights.ends(), weights.ends()[::-1])
        result = result + weights.log(np.clip(self.law.kappa * length, *inside))
        return result if weights.shape.atomic else result + np.log(rest / length)

    def layout(self) -> Layout:
        law, weights = self.law, cast(Mixture, self.law.prior).weights
        radii = weights.layout()
        least = self._rest(radii.lower)

        def growth(m: Any) -> Any:
            squares = ((m - radii.lower) / law.kappa) * ((m + radii.lower) / law.kappa)
            rest = self._rest(m)
            return np.where((least > 0) & (m < math.inf), squares / (rest + least), rest)

        upper, *marks = map(growth, (radii.upper, *radii.landmarks))
        if radii.atomic:
            return Layout(0.0, math.inf, marks, 1.0, atomic=True)
        b, along = least - law.anchor * self.sin, np.abs(law.anchor * self.cos + self.w)
        marks += [self._around(b + upper) - b, np.minimum(along * LADDER, 1.0) - least]
        # Where the density of the radius falls steeply, rounding it is the main error.
        here, nearer = (weights.log(law.kappa * along * k) for k in (1.0, 1 - 1e-14))
        noise = law.prior.noise(law.d, law.kappa) * law.dimension
        noise = noise + np.where(nearer - here < math.inf, np.maximum(nearer - here, 0.0), 0.0)
        return Layout(
            0.0, upper, marks, np.minimum(radii.step / law.kappa, 4.0), noise, origin=least
        )
