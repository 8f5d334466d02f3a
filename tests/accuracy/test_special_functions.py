"""The special functions beneath every result."""

import mpmath as mp
import numpy as np
import pytest

from boundwise._numerics import elementary
from boundwise._numerics.engine.runner import run
from boundwise._numerics.roots import solve
from boundwise._numerics.special import law
from tests.accuracy import oracle
from tests.references import relative_error


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p"])
def test_elementary_functions_match_numpy_over_all_doubles(name):
    rng = np.random.default_rng(0)
    sizes = np.r_[10 ** rng.uniform(-320, 308, 5000), rng.uniform(0, 2, 5000), 0, 1, 709.7, np.inf]
    x = np.r_[sizes, -sizes, np.nan]
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    np.testing.assert_allclose(run(getattr(elementary, name), x), expected, rtol=1e-15, atol=5e-324)


@pytest.mark.parametrize("df", [None, 0.01, 1, 2.5, 10, 300, 1e6])
def test_tails_are_accurate_on_both_sides_of_every_switch(df):
    switch = 2.2 if df is None else np.sqrt(4.84 * df / (df + 10))
    z = np.r_[-3.0, 0, 1e-9, 1, switch * (1 - 1e-12), switch * (1 + 1e-12), 5, 30]
    with mp.workdps(60):
        exact = [float(oracle.sf(mp.mpf(value), df and mp.mpf(df))) for value in z]
    assert relative_error(run(law.sf, z, df), exact) < 3e-13
    assert relative_error(run(law.isf, exact[3:], df), z[3:]) < 1e-12


def test_a_root_is_found_from_a_start_where_the_function_is_flat():
    def cube(x, _):
        return x**3 - 1e-12, 3 * x * x

    with np.errstate(all="ignore"):
        root = solve(cube, None, np.array([1e-6]), 1.0, 0.0, 1.0, 1e-9)
    assert abs(root[0] ** 3 - 1e-12) < 1e-9
