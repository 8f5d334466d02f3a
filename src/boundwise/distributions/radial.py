"""The posterior or the prediction of a vector under a constraint on a length."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._immutable import cached_property
from boundwise._numerics.engine.arguments import map_rows, shape_of
from boundwise._numerics.engine.blocks import BLOCK, block_of, join_blocks
from boundwise._truncated.priors import ball_vector
from boundwise._truncated.priors.ball_coordinate import Coordinate
from boundwise._truncated.priors.components import Point
from boundwise._truncated.priors.mixtures import Latent, Mixture
from boundwise._truncated.priors.tilted import Tilted
from boundwise._truncated.priors.weights import Ends
from boundwise.constraints.ball import length
from boundwise.distributions.base import Distribution, Seed, Shape
from boundwise.distributions.coordinates import as_vectors, one_contrast
from boundwise.distributions.joint import JointDistribution
from boundwise.distributions.tabulated import Placed, Tabulated
from boundwise.distributions.tilted import RadialMarginal


class Radial(JointDistribution):
    """centre + scale·u, where u is symmetric about the unit vector `axis`."""

    _law: Tilted
    _centre: Values
    _axis: Values
    _scale: Values

    def __init__(self, law: Tilted, centre: Values, axis: Values) -> None:
        scale = np.asarray(law.widths.scale)[..., None]
        self._set(_law=law, _centre=centre, _axis=axis, _scale=scale)

    @property
    def shape(self) -> Shape:
        return np.broadcast_shapes(self._centre.shape, self._scale.shape)[:-1]

    def __repr__(self) -> str:
        return f"<Radial in {self._centre.shape[-1]} dimensions, of shape {self.shape}>"

    @cached_property
    def _moments(self) -> list[Values]:
        return [np.asarray(moment)[..., None] for moment in ball_vector.moments(self._law)]

    @cached_property
    def _log_total(self) -> Values:
        return self._law.log_total()

    def mean(self) -> Values:
        if self._law.power == 1:
            along = np.asarray(self._law.mean_at_power_one())[..., None]
        else:
            along = self._moments[0]
        return self._centre + (self._scale * along) * self._axis

    def std(self) -> Values:
        _, along, across = self._moments
        share = self._axis**2
        return self._scale * np.sqrt(along * share + across * np.maximum(1 - share, 0.0))

    def cov(self) -> Values:
        along, across = ((self._scale**2 * moment)[..., None] for moment in self._moments[1:])
        share = self._axis[..., :, None] * self._axis[..., None, :]
        return along * share + across * (np.eye(share.shape[-1]) - share)

    @np.errstate(invalid="ignore", over="ignore")
    def logpdf(self, x: ArrayLike) -> Values:
        if self._law.is_sharp and self._law.prior.is_atomic():
            raise UnsupportedError("A distribution on the surface of a ball has no density.")
        vectors = as_vectors("x", x, self._centre.shape[-1]), self._centre, self._axis, self._scale
        full = shape_of(vectors)

        def of_block(index: Any) -> Values:
            law, log_total = block_of((self._law, self._log_total), full[:-1], index)
            y, centre, axis, scale = block_of(vectors, full, index)
            along, across = ball_vector.split(y, centre, axis, scale[..., 0])
            log_volume = full[-1] * np.log(scale[..., 0])
            return ball_vector.log_density(law, along, across) - log_total - log_volume

        return join_blocks(of_block, full[:-1], BLOCK)

    def rvs(self, size: int | Shape | None = None, *, rng: Seed = None) -> Values:
        generator, law, dimension = np.random.default_rng(rng), self._law, self._centre.shape[-1]
        lengths = Tabulated._unchecked(Placed(law, np.zeros(self.shape)))
        z = lengths.rvs(size, rng=generator)
        radius = np.maximum(law.anchor + z, 0.0)
        turn = ball_vector.draw_turn(np.asarray(radius * (law.d / law.kappa)), dimension, generator)
        u = np.asarray(z - radius * turn)[..., None] * self._axis
        if dimension > 1:
            aside = generator.standard_normal(u.shape)
            aside -= np.einsum("...i,...i", aside, self._axis)[..., None] * self._axis
            u += aside * (radius * np.sqrt(turn * (2 - turn)) / length(aside))[..., None]
        return self._centre + self._scale * u

    def marginal(self, which: Any) -> Distribution:
        return self._projected(one_contrast(which, self._centre.shape[-1]))

    def _projected(self, weights: Values, power: float = 1.0) -> Tabulated:
        """The law of a contrast, with its density raised to `power`."""
        size = length(weights)
        cos = self._axis @ (weights / size)
        sin = length(self._axis - cos[..., None] * (weights / size))
        return _marginal(
            self._law, cos, sin, power, self._centre @ weights, self._scale[..., 0], size
        )

    def _coordinates(self) -> Tabulated:
        """Every coordinate's marginal, along the last axis."""
        law = map_rows(lambda a: np.asarray(a)[..., None], self._law)
        sin = np.sqrt(np.maximum(1 - self._axis**2, 0.0))
        return _marginal(law, self._axis, sin, 1.0, self._centre, self._scale, 1.0)


def _marginal(
    law: Tilted, cos: Values, sin: Values, power: float, centre: Values, scale: Values, size: Values
) -> Tabulated:
    """Of a contrast whose weights have the length `size`, and make that angle with d."""
    if law.is_sharp and law.prior.is_atomic() and np.all(law.dimension == 1):
        # The surface is two points, which stay exact if they are measured from its middle.
        radius = law.nearest
        ends = Latent(Mixture(Point(), Ends(-radius, radius)), cos * law.d, law.kappa)
        return Tabulated._unchecked(Placed(ends, centre - size * cos * radius, size))
    return RadialMarginal._unchecked(Placed(Coordinate(law, cos, sin, power), centre, scale * size))
