"""The law of one group in an order, with or without noise, by integration alone."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from boundwise._numerics.legendre import NODES, ORDER, WEIGHTS, to_powers
from boundwise._truncated import pieces, scales
from boundwise._truncated.cloud import Cloud
from boundwise._truncated.order.standardised import Orders
from boundwise.distributions.contrasts import Contrasts, Source

_PARTS = 128  # no part of a panel holds more than one in this many of the mass


def _panels(orders: Orders, rows: Any, groups: Any, is_fine: bool) -> tuple[Any, ...]:
    """For every panel at every value of the scale: its job, node, left end, width and masses."""
    firsts = orders.mixture.firsts
    sizes = np.diff(firsts)[rows]
    owners = np.repeat(np.arange(len(rows)), sizes)
    nodes = np.arange(len(owners)) + (firsts[rows] - (sizes.cumsum() - sizes))[owners]
    lines = orders.masses(nodes, groups[owners], is_fine)
    index = lines[:, 0].astype(np.int64)
    return owners[index], nodes[index], lines[:, 1], lines[:, 2] - lines[:, 1], lines[:, 3:]


def group_clouds(orders: Orders, rows: Any, weights: Any, groups: Any) -> Iterator[Cloud]:
    """A rule of quadrature in the group's value and scale, fine enough for functions with kinks."""
    job, node, left, width, masses = _panels(orders, rows, groups, is_fine=False)
    batch, masses = orders.batch, masses * orders.mixture.share[node, None]
    powers, parts = to_powers(masses / WEIGHTS), np.ceil(_PARTS * masses.sum(axis=1)).clip(0)
    firsts = np.searchsorted(job, np.arange(len(rows) + 1))
    for index, (row, group) in enumerate(zip(rows, groups, strict=True)):
        weight, (first, stop) = weights[index, group], firsts[index : index + 2]
        panel = np.repeat(np.arange(first, stop), parts[first:stop].astype(int))[:, None]
        place = (np.arange(len(panel))[:, None] - panel[:, 0].searchsorted(panel) + NODES) / parts[
            panel
        ]
        mass = (
            np.polyval(powers[panel[:, 0]].T[::-1, :, None], 2 * place - 1) * WEIGHTS / parts[panel]
        )
        theta = orders.origin[row, group] + orders.unit[row, group] * (
            left[panel] + width[panel] * place
        )
        scale = np.repeat(1 / orders.mixture.root[node[panel]], ORDER, axis=1)
        if batch.df_each is not None:  # given the value, its scale has one more degree of freedom
            df = min(batch.df_each[row, group], scales.KNOWN)
            z = (theta - batch.x[row, group]) / batch.se[row, group]
            roots, shares = scales.prior_nodes(df + 1)
            scale = np.multiply.outer(np.hypot(math.sqrt(df), z) / math.sqrt(df + 1), 1 / roots)
            theta, mass = theta[..., None] + 0 * roots, mass[..., None] * shares
        kept = mass > 1e-25
        yield Cloud(weight * theta[kept], mass[kept], 0.0, scale[kept], 0.0)


def group_source(orders: Orders, jobs: Contrasts, group: Any) -> Source:
    """A mixture, over each job's values of the scale, of its one group's density on its panels."""
    mixture, count = orders.mixture, len(jobs.row)
    job, node, left, width, masses = _panels(orders, jobs.row, group, is_fine=True)
    sigma, power, mass = 1 / mixture.root[node], jobs.power[job], masses.sum(axis=1)
    values = masses / np.outer(width, WEIGHTS)
    firsts = np.searchsorted(job, np.arange(count))
    best = np.lexsort((-mass * mixture.share[node], job))[firsts]
    weight = jobs.weights[np.arange(count), group]
    stretch, centre = weight * orders.unit[jobs.row, group], left[best] + 0.5 * width[best]
    spread, sd = 0.4 * width[best] / mass[best], jobs.sd / np.abs(stretch)
    unit = np.hypot(spread, sd * sigma[best])
    left, width = (left - centre[job]) / unit[job], width / unit[job]
    flipped = stretch[job] < 0
    values = np.where(flipped[:, None], values[:, ::-1], values)
    values = values * (unit[job] * mixture.share[node] * sigma ** (1 - 1 / power))[:, None]
    noise = (sd / unit)[job] * np.sqrt(power) * sigma
    left = np.where(flipped, -left - width, left)
    parts = pieces.Pieces(job, left, width, noise, to_powers(values))
    # A precise neighbour gives a sharp edge, which the table's own nodes could miss.
    fine = (node == node[best][job]) & (np.maximum(width, noise) < 0.1) & (mass > 1e-13)
    # So does a bound inside the range of the panels, or at its end if noise rounds that off.
    kinks = (orders.kinks(jobs.row) - centre[:, None]) * (np.sign(stretch) / unit)[:, None]
    lowest, highest = np.minimum.reduceat(left, firsts), np.maximum.reduceat(left + width, firsts)
    room = 6 * noise[best] - 1e-9
    owner, bound = np.nonzero(
        (kinks > (lowest - room)[:, None]) & (kinks < (highest + room)[:, None])
    )
    beside = [np.c_[owner, kinks[owner, bound] + side * noise[best][owner]] for side in (-6, 6)]
    moments, noise_variance = orders.moments, orders.mean_square_scale[jobs.row]
    return Source(
        parts.log_density,
        weight * orders.origin[jobs.row, group] + stretch * centre,
        np.abs(stretch) * unit,
        np.hypot(spread / np.sqrt(jobs.power), sd * sigma[best]) / unit,
        np.maximum(-lowest, highest),
        weight * moments.mean[jobs.row, group],
        np.hypot(weight * moments.std[jobs.row, group], jobs.sd * np.sqrt(noise_variance)),
        np.zeros(count),
        np.vstack([np.c_[job, left + 0.5 * width][fine], *beside]),
    )
