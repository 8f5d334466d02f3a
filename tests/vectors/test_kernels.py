"""The Bessel functions and the ball's probability against mpmath."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from boundwise._numerics.engine.runner import run
from boundwise._truncated import ball


def mass(radius, distance, dimension):
    """A Poisson mixture of gamma laws, rearranged so that every term is positive."""
    x, rate, half = mpmath.mpf(radius) ** 2 / 2, mpmath.mpf(distance) ** 2 / 2, dimension / 2
    gamma, poisson, partial, total, j = x**half / mpmath.gamma(half + 1), 1, 1, 0, 0
    while gamma * partial > total * 1e-45:
        total, j = total + gamma * partial, j + 1
        gamma, poisson = gamma * x / (half + j), poisson * rate / j
        partial += poisson
    return total * mpmath.exp(-x - rate)


# On each side of the switches at radius·distance = 30 and between the series and quadrature.
SETTINGS = [
    (1e-9, 3),
    (1, 0),
    (2, 14.9),
    (2, 15.1),
    (9, 2),
    (0.5, 400),
    (40, 41),
    (70, 66),
    (70, 75),
]


@pytest.mark.parametrize("dimension", [1, 2, 3, 61, 62, 4000])
def test_mass_and_mean_keep_relative_accuracy(dimension):
    for radius, distance in SETTINGS:
        with mpmath.workdps(50):
            exact = mass(radius, distance, dimension)
            scaled = mpmath.log(exact) + max(mpmath.mpf(distance) - radius, 0) ** 2 / 2
            expected = [scaled, mass(radius, distance, dimension + 2) / exact, 1 - exact]
        found = run(ball.mass_and_shrinkage, radius, distance, dimension, outputs=2)
        assert_allclose(found[0], float(expected[0]), rtol=1e-13, atol=1e-13)
        assert_allclose(found[1], float(expected[1]), rtol=1e-13)
        outside = ball.mass_outside(radius, distance, dimension)
        assert_allclose(outside, float(expected[2]), rtol=1e-11)


def test_a_row_does_not_depend_on_its_neighbours():
    radius, distance = np.transpose(SETTINGS)
    together = run(ball.log_mass, radius, distance, 3.0)
    assert together.tolist() == [run(ball.log_mass, *setting, 3.0) for setting in SETTINGS]
