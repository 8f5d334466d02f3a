"""Scalar posteriors and predictions under any prior, and coordinates of those in a ball."""

import math

import numpy as np

from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.panels import Layout
from boundwise._truncated.priors.tilted import STEP
from boundwise.distributions.tabulated import Tabulated


class TiltedNormal(Tabulated):
    """A `Tilted` law, whose normaliser and mean need no second integral at power 1."""

    @cached_property
    def _outline(self) -> Layout:
        """A blurred law covers the whole line, so no row needs a look."""
        is_sharp = self._parameters.law.is_sharp
        return super()._outline if is_sharp else Layout(-math.inf, math.inf, [], STEP)

    @cached_property
    def _log_total(self) -> Values:
        return self._parameters.law.log_total()

    def mean(self) -> Values:
        law = self._parameters.law
        return self._outcome(law.mean_at_power_one()) if np.all(law.power == 1) else super().mean()


class RadialMarginal(Tabulated):
    """A `Coordinate`, whose moments at power 1 come from the joint law."""

    def mean(self) -> Values:
        law = self._parameters.law
        return self._outcome(law.moments()[0]) if np.all(law.power == 1) else super().mean()

    def std(self) -> Values:
        law, location, scale = self._parameters
        return scale * law.moments()[1] + 0 * location if np.all(law.power == 1) else super().std()
