"""Densities that are sums of polynomial pieces and atoms, each blurred by its own normal noise."""

from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.compiler import compiled
from boundwise._numerics.elementary import exp
from boundwise._numerics.legendre import NODES, ORDER, WEIGHTS, horner, to_powers
from boundwise._numerics.normal import ROOT_2PI
from boundwise._numerics.threads import in_slices

_REACH = 9.0  # standard deviations of noise, beyond which it carries nothing


class Pieces(NamedTuple):
    """In order of `job`. A piece of no `width` is an atom whose mass is `powers[:, 0]`."""

    job: Any
    left: Any
    width: Any
    noise: Any
    powers: Any

    def log_density(self, job: Any, y: Any) -> Any:
        """Of each job at its line of `y`."""
        first, stop = (np.searchsorted(self.job, job, side) for side in ("left", "right"))
        sizes, out = np.abs(self.powers).sum(axis=1), np.zeros(y.shape)
        in_slices(lambda a, b: _add_up(self, sizes, first, stop, y, out, a, b), len(y), 4)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(out, 0.0))


def from_values(job: Any, left: Any, width: Any, noise: Any, values: Any) -> Pieces:
    return Pieces(job, left, width, noise, to_powers(values))


def from_points(points: Any, weights: Any, noise: Any, spread: float, typical: float) -> Pieces:
    """Atoms for job 0. Neighbours are merged, keeping their mass, mean and variance."""
    band = np.round(16 * np.log(noise))
    bin_width = np.exp(band / 16) * min(0.25, 0.125 * spread / typical)
    _, group = np.unique(band + 1j * np.floor(points / bin_width), return_inverse=True)
    mass = np.bincount(group, weights)
    mean = np.bincount(group, weights * points) / mass
    variance = np.bincount(group, weights * (noise**2 + (points - mean[group]) ** 2)) / mass
    powers = np.zeros((len(mass), ORDER))
    powers[:, 0] = mass
    return Pieces(np.zeros(len(mass), np.int64), mean, 0 * mean, np.sqrt(variance), powers)


@compiled
def _add_up(
    pieces: Pieces, sizes: Any, first: Any, stop: Any, y: Any, out: Any, start: int, end: int
) -> None:
    kernel, powers = np.empty(ORDER), pieces.powers
    for line in range(start, end):
        for p in range(first[line], stop[line]):
            left, width, noise = pieces.left[p], pieces.width[p], pieces.noise[p]
            if width == 0.0:
                for n in range(ORDER):
                    z = (y[line, n] - left) / noise
                    out[line, n] += exp(-0.5 * z * z) * (powers[p, 0] / (ROOT_2PI * noise))
                continue
            for n in range(ORDER):
                inside = y[line, n] - left
                if noise == 0.0:
                    if 0.0 <= inside < width:
                        out[line, n] += horner(powers, p, 2.0 * inside / width - 1.0)[0]
                    continue
                # Offsets are from the piece's nearest point, so neither scale swamps the other.
                nearest = min(max(inside, 0.0), width)
                gap, unit = (nearest - inside) / noise, 1.0 / noise
                if (
                    sizes[p] * min(width * unit, 3.0) * exp(-0.5 * gap * gap)
                    <= 1e-17 * out[line, n]
                ):
                    continue
                low, high = max(-nearest, -_REACH * noise), min(width - nearest, _REACH * noise)
                parts = 1 + int(0.25 * (high - low) * unit)
                step, stretch = (high - low) / parts, 2.0 / width
                for part in range(parts):
                    for m in range(ORDER):
                        offset = low + step * (part + NODES[m])
                        value = horner(powers, p, (nearest + offset) * stretch - 1.0)[0]
                        z = gap + offset * unit
                        kernel[m] = WEIGHTS[m] * value * exp(-0.5 * z * z)
                    for m in range(ORDER):
                        out[line, n] += kernel[m] * (step * unit / ROOT_2PI)
