"""Densities that are sums of polynomial pieces and atoms, each blurred by its own normal noise."""

from typing import Any, NamedTuple

import numpy as np

from boundwise._numerics.elementary import clip, exp
from boundwise._numerics.engine.compiler import compiled, inlined
from boundwise._numerics.engine.lane_access import load, store
from boundwise._numerics.engine.lanes import Lanes, any_of, maximum, minimum, where
from boundwise._numerics.engine.simd import WIDTH
from boundwise._numerics.engine.threads import in_slices
from boundwise._numerics.legendre import NODES, ORDER, WEIGHTS, horner
from boundwise._numerics.special.normal import ROOT_2PI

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
        blocks = -(-y.size // WIDTH)
        points, jobs = (np.resize(a, (blocks, WIDTH)) for a in (y, np.repeat(job * 1.0, ORDER)))
        jobs.flat[y.size :] = job[-1:]
        ranges = (
            self.job.searchsorted(jobs.min(axis=1)),
            self.job.searchsorted(jobs.max(axis=1), "right"),
        )
        task = self, np.abs(self.powers).sum(axis=1), ranges, jobs, points
        in_slices(lambda start, stop: _add_up(*task, start, stop), blocks, 4)
        out = points.ravel()[: y.size].reshape(y.shape)
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(out, 0.0))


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


@inlined
def _blurred(pieces: Pieces, p: int, nearest: Lanes, gap: Lanes) -> Lanes:
    """Offsets are from the piece's `nearest` point, so that neither scale swamps the other."""
    width, noise = pieces.width[p], pieces.noise[p]
    low, high = maximum(-nearest, -_REACH * noise), minimum(width - nearest, _REACH * noise)
    parts = 1 + int(0.25 * min(width / noise, 2 * _REACH))
    step, total = (high - low) * (1.0 / parts), 0.0 * gap
    for part in range(parts):
        for m in range(ORDER):
            offset = low + step * (part + NODES[m])
            value = horner(pieces.powers, p, (nearest + offset) * (2.0 / width) - 1.0)[0]
            z = gap + offset * (1.0 / noise)
            total = total + WEIGHTS[m] * value * exp(-0.5 * z * z)
    return total * step * (1.0 / (ROOT_2PI * noise))


@compiled
def _add_up(
    pieces: Pieces, sizes: Any, ranges: Any, jobs: Any, points: Any, start: int, stop: int
) -> None:
    """Replace each block of `points` by the densities of their jobs."""
    for block in range(start, stop):
        y, job = load(points, block, 0), load(jobs, block, 0)
        total = 0.0 * job
        for p in range(ranges[0][block], ranges[1][block]):
            inside, width, noise = y - pieces.left[p], pieces.width[p], pieces.noise[p]
            counts = job == float(pieces.job[p])
            if noise == 0.0:
                counts = counts & (inside >= 0.0) & (inside < width)
                if any_of(counts):
                    value = horner(pieces.powers, p, inside * (2.0 / width) - 1.0)[0]
                    total = where(counts, total + value, total)
                continue
            nearest = clip(inside, 0.0, width)
            gap = (nearest - inside) * (1.0 / noise)
            most = sizes[p] * exp(-0.5 * gap * gap)
            if width == 0.0:
                total = where(counts, total + most * (1.0 / (ROOT_2PI * noise)), total)
                continue
            counts = counts & (most * min(width / noise, 3.0) > 1e-17 * total)
            if any_of(counts):
                total = where(counts, total + _blurred(pieces, p, nearest, gap), total)
        store(points, block, 0, total)
