"""The density of one group of an ordered chain, with or without noise, by integration alone."""

import numpy as np

from boundwise._numerics.legendre import WEIGHTS
from boundwise._truncated import pieces
from boundwise._truncated.chain_batch import Chains
from boundwise.distributions.contrasts import Contrasts, Source


def group_source(chains: Chains, jobs: Contrasts, group: int) -> Source:
    """A mixture, over each job's values of the scale, of one group's density on its panels."""
    mixture, count = chains.mixture, len(jobs.row)
    sizes = np.diff(mixture.firsts)[jobs.row]
    owners = np.repeat(np.arange(count), sizes)
    nodes = np.arange(len(owners)) + (mixture.firsts[jobs.row] - (sizes.cumsum() - sizes))[owners]
    lines = chains.densities(nodes, group)
    index = lines[:, 0].astype(np.int64)
    job, node, width, values = owners[index], nodes[index], lines[:, 2] - lines[:, 1], lines[:, 3:]
    sigma, power, mass = 1 / mixture.root[node], jobs.power[job], width * (values @ WEIGHTS)
    firsts = np.searchsorted(job, np.arange(count))
    best = np.lexsort((-mass * mixture.share[node], job))[firsts]
    weight = jobs.weights[:, group]
    stretch, centre = weight * chains.unit[jobs.row, 0], lines[best, 1] + 0.5 * width[best]
    spread, sd = 0.4 * width[best] / mass[best], jobs.sd / np.abs(stretch)
    unit = np.hypot(spread, sd * sigma[best])
    left, width = (lines[:, 1] - centre[job]) / unit[job], width / unit[job]
    flipped = weight[job] < 0
    values = np.where(flipped[:, None], values[:, ::-1], values)
    values = values * (unit[job] * mixture.share[node] * sigma ** (1 - 1 / power))[:, None]
    noise = (sd / unit)[job] * np.sqrt(power) * sigma
    left = np.where(flipped, -left - width, left)
    parts = pieces.from_values(job, left, width, noise, values)
    # A precise neighbour gives a sharp edge, which the table's own nodes could miss.
    fine = (node == node[best][job]) & (np.maximum(width, noise) < 0.1) & (mass > 1e-13)
    moments, noise_variance = chains.moments, chains.mean_square_scale[jobs.row]
    return Source(
        parts.log_density,
        weight * chains.origin[jobs.row, 0] + stretch * centre,
        np.abs(stretch) * unit,
        np.hypot(spread / np.sqrt(jobs.power), sd * sigma[best]) / unit,
        np.maximum.reduceat(np.abs(left) + width, firsts),
        weight * moments.mean[jobs.row, group],
        np.hypot(weight * moments.std[jobs.row, group], jobs.sd * np.sqrt(noise_variance)),
        np.zeros(count),
        np.c_[job, left + 0.5 * width][fine],
    )
