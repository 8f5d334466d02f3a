"""A normal law times a power of a blurred prior: every posterior and prediction of any prior.

The density of v is proportional to N(v; d, kappa²)·M(v)^power, where M is the prior convolved with
a normal law of standard deviation `blur`. For a prior on vectors, v and d are lengths.

The variable is z = (v − v*)/kappa, where v* would be the mode if the prior were flat between its
ends. Measured from there, no large terms cancel when the data lie far outside.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics import panels
from boundwise._numerics.compiler import jitable
from boundwise._numerics.elementary import clip, hypot
from boundwise._numerics.lanes import Lanes
from boundwise._numerics.normal import LOG_ROOT_2PI
from boundwise._numerics.panels import Layout
from boundwise._numerics.runner import run
from boundwise._truncated.ball import log_shell
from boundwise._truncated.mixtures import AROUND, Mixture, Prior


def fast_hypot(a: Any, b: Any) -> Any:
    """NumPy's starts sooner, and the kernel is several times faster."""
    return np.hypot(a, b) if np.size(a) + np.size(b) < 4096 else run(hypot, a, b)


@jitable
def _blurred_drop(
    z: Lanes, d: Lanes, lower: Lanes, upper: Lanes, kappa: Lanes, edge: Lanes
) -> tuple[Lanes, Lanes]:
    """v, and how far the two normal factors there are below their product at v*."""
    nearest, total, step = clip(d, lower, upper), hypot(kappa, edge), kappa * z
    share = (edge / total) * (edge / total)
    gap = (d - nearest) * share
    moved = clip(gap + step, lower - nearest, upper - nearest)
    outside = (step - moved) / edge
    drop = 0.5 * (z * z + outside * outside) - (gap / edge) * (moved / edge)
    return d * share + nearest * (kappa / total) * (kappa / total) + step, drop


class Tilted(NamedTuple):
    prior: Prior
    d: Any
    kappa: Any
    blur: Any  # None for the posterior of the constrained quantity itself
    power: Any
    dimension: Any  # None for a scalar

    def nearest(self) -> Any:
        """The allowed value that is nearest to d."""
        return np.clip(self.d, *self.prior.ends())

    def _spreads(self) -> tuple[Any, Any]:
        """The width of the edge of M^power, and that combined with kappa."""
        edge = 0.0 if self.blur is None else self.blur / np.sqrt(self.power)
        return edge, fast_hypot(self.kappa, edge)

    def anchor(self) -> Any:
        """v*/kappa."""
        edge, total = self._spreads()
        blend = self.d * (edge / total) ** 2 + self.nearest() * (self.kappa / total) ** 2
        return blend / self.kappa

    def pulled_to(self, value: Any) -> Any:
        """The mean of z if the prior were all at `value`."""
        total = self._spreads()[1]
        return (self.kappa / total) * ((value - self.nearest()) / total)

    def profile(self, z: Any) -> Any:
        """The log weight, without the factor that a vector's directions add."""
        lower, upper = self.prior.ends()
        if self.blur is None:
            nearest = self.nearest()
            drop = z * (0.5 * z + (nearest - self.d) / self.kappa)
            return self.prior.log(np.clip(nearest + self.kappa * z, lower, upper)) - drop
        edge = self.blur / np.sqrt(self.power)
        v, drop = run(_blurred_drop, z, self.d, lower, upper, self.kappa, edge, outputs=2)
        v = v if self.dimension is None else np.maximum(v, 0.0)
        return self.power * self.prior.evidence(v, self.blur) - drop

    def log(self, z: Any) -> Any:
        if self.dimension is None:
            return self.profile(z)
        length = np.maximum(self.anchor() + z, 0.0)
        if self.blur is None:
            length = np.maximum(length, 1e-300)
        return self.profile(z) + run(log_shell, length, self.d / self.kappa, self.dimension)

    def layout(self) -> Layout:
        lower, upper, step = -math.inf, math.inf, 1.0
        marks = [self.pulled_to(mark) for mark in self.prior.landmarks()]
        noise = self.power * self.prior.noise(self.d, self._spreads()[1])
        if self.blur is None:
            lower, upper = map(self.pulled_to, self.prior.ends())
            if self.prior.is_atomic():
                return Layout(lower, upper, marks, 1.0, atomic=True)
            step = 1 / (1 + np.abs(self.nearest() - self.d) / (4 * self.kappa))
        centre = 0.0
        if self.dimension is not None:
            anchor, others = self.anchor(), self.dimension - 1
            lower, noise = np.maximum(lower, -anchor), noise * self.dimension
            centre = np.minimum(others / (anchor + np.hypot(anchor, np.sqrt(others + 1))), upper)
        marks.append(centre + step * AROUND)
        # A mixture's density may fade to 0 at an end, where rounding v is then felt.
        is_felt = self.blur is None and isinstance(self.prior, Mixture)
        origin = self.nearest() / self.kappa if is_felt else 0.0
        return Layout(lower, upper, marks, 4 * step, noise, origin=origin)

    def log_total(self) -> Any:
        """The log of the weight's integral. At power 1 it is the evidence for d."""
        if np.any(self.power != 1) or (self.blur is None and self.prior.is_atomic()):
            return panels.log_total(self, unit=self.power)
        evidence = self.prior.evidence(self.d, self._spreads()[1])
        return evidence + (LOG_ROOT_2PI if self.dimension is None else 0.0)

    def mean_at_power_one(self) -> Any:
        """The mean of z, or for vectors that of the offset along d."""
        return self.pulled_to(self.prior.mean(self.d, self._spreads()[1]))
