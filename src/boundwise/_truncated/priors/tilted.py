"""A normal law times a power of a blurred prior: every posterior and prediction of any prior.

The density of v is proportional to N(v; d, kappa²)·M(v)^power, where M is the prior convolved with
a normal law of standard deviation `blur`. For a prior on vectors, v and d are lengths.

The variable is z = (v − v*)/kappa, where v* would be the mode if the prior were flat between its
ends. Measured from there, no large terms cancel when the data lie far outside.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from boundwise._immutable import cached_property
from boundwise._numerics import panels
from boundwise._numerics.elementary import clip, hypot
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Lanes
from boundwise._numerics.engine.runner import run
from boundwise._numerics.panels import Layout
from boundwise._numerics.special.normal import LOG_ROOT_2PI
from boundwise._truncated.ball import log_shell
from boundwise._truncated.priors.mixtures import AROUND, EVIDENCE, MEAN, Mixture, Prior, side_of

STEP = 4.0
"""A typical width of a panel in z."""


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


class Widths(NamedTuple):
    kappa: Any
    blur: Any  # None for the posterior of the constrained quantity itself
    total: Any  # kappa combined with blur/√power, which is the width of the edge of M^power
    scale: Any  # of the outcome, for a unit of z


class _Fields(NamedTuple):
    prior: Prior
    d: Any
    source: Any
    """Has a method `widths(power)`. Rows differ in fewer numbers this way, for `over_rows`."""
    power: Any
    dimension: Any  # None for a scalar


class Tilted(_Fields):
    @cached_property
    def widths(self) -> Widths:
        widths: Widths = self.source.widths(self.power)
        return widths

    @cached_property
    def kappa(self) -> Any:
        return self.widths.kappa if self.dimension is None else np.abs(self.widths.kappa)

    @property
    def is_sharp(self) -> bool:
        return self.widths.blur is None

    @property
    def side(self) -> Any:
        return side_of(self.prior, self.d)

    @cached_property
    def nearest(self) -> Any:
        """The allowed value that is nearest to d."""
        return np.clip(self.d, *self.prior.ends())

    @cached_property
    def _edge(self) -> Any:
        return 0.0 if self.is_sharp else self.widths.blur / np.sqrt(self.power)

    @cached_property
    def anchor(self) -> Any:
        """v*/kappa."""
        total = self.widths.total
        blend = self.d * (self._edge / total) ** 2 + self.nearest * (self.kappa / total) ** 2
        return blend / self.kappa

    def pulled_to(self, value: Any) -> Any:
        """The mean of z if the prior were all at `value`."""
        total = self.widths.total
        return (self.kappa / total) * ((value - self.nearest) / total)

    def _length(self, z: Any) -> Any:
        """Not quite 0, where the prior's pole must meet the same length as the shell's zero."""
        return np.maximum(self.anchor + z, 1e-150)

    def profile(self, z: Any) -> Any:
        """The log weight, without the factor that a vector's directions add."""
        lower, upper = self.prior.ends()
        if self.is_sharp:
            v = (
                self.nearest + self.kappa * z
                if self.dimension is None
                else self.kappa * self._length(z)
            )
            drop = z * (0.5 * z + (self.nearest - self.d) / self.kappa)
            return self.prior.log(np.clip(v, lower, upper)) - drop
        v, drop = run(_blurred_drop, z, self.d, lower, upper, self.kappa, self._edge, outputs=2)
        v = v if self.dimension is None else np.maximum(v, 0.0)
        return self.power * self.prior.seen(v, self.widths.blur, EVIDENCE) - drop

    def log(self, z: Any) -> Any:
        if self.dimension is None:
            return self.profile(z)
        shell = run(log_shell, self._length(z), self.d / self.kappa, self.dimension)
        return self.profile(z) + shell

    def layout(self) -> Layout:
        lower, upper, step = -math.inf, math.inf, 1.0
        marks = self.peaks()
        noise = self.power * self.prior.noise(self.d, self.widths.total)
        if self.is_sharp:
            lower, upper = map(self.pulled_to, self.prior.ends())
            if self.prior.is_atomic():
                return Layout(lower, upper, marks, 1.0, atomic=True)
            step = 1 / (1 + np.abs(self.nearest - self.d) / (4 * self.kappa))
        centre = 0.0
        if self.dimension is not None:
            anchor, others = self.anchor, self.dimension - 1
            lower, noise = np.maximum(lower, -anchor), noise * self.dimension
            centre = np.minimum(others / (anchor + np.hypot(anchor, np.sqrt(others + 1))), upper)
        around = (centre + step * offset for offset in AROUND)
        # A mixture's density may fade to 0 at an end, where rounding v is then felt.
        is_felt = self.is_sharp and isinstance(self.prior, Mixture)
        origin = self.nearest / self.kappa if is_felt else 0.0
        return Layout(lower, upper, chain(marks, around), STEP * step, noise, origin=origin)

    def peaks(self) -> Iterator[Any]:
        """The z of each of the prior's landmarks."""
        width = self._edge * (self.widths.total / np.abs(self.kappa))
        yield from map(self.pulled_to, self.prior.landmarks(width))

    def log_total(self) -> Any:
        """The log of the weight's integral. At power 1 it is the evidence for d."""
        if np.any(self.power != 1) or (self.is_sharp and self.prior.is_atomic()):
            return panels.log_total(self, unit=self.power)
        evidence = self.prior.seen(self.d, self.widths.total, EVIDENCE)
        return evidence + (LOG_ROOT_2PI if self.dimension is None else 0.0)

    def mean_at_power_one(self) -> Any:
        """The mean of z, or for vectors that of the offset along d."""
        return self.pulled_to(self.prior.seen(self.d, self.widths.total, MEAN))
