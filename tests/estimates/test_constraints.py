"""The sets, their intersections, and the restricted MLE."""

import itertools
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.optimize import isotonic_regression

import boundwise as bw
from boundwise.constraints.isotonic import isotonic
from boundwise.constraints.projection import project
from boundwise.models.conflict import quietly

pytestmark = pytest.mark.filterwarnings("ignore::boundwise.ConflictWarning")
seeds = given(st.integers(0, 2**32))
quick = settings(max_examples=40, deadline=None, derandomize=True)


def by_enumeration(x, cov, matrix, lower, upper):
    """The nearest of the feasible projections on every face. Each row has one side, or two."""
    precision, best = np.linalg.inv(cov), (math.inf, None)
    options = [
        [None, *(e for e in {a, b} if abs(e) < math.inf)] for a, b in zip(lower, upper, strict=True)
    ]
    for ends in itertools.product(*options):
        rows = matrix[[end is not None for end in ends]]
        gaps = np.array([end for end in ends if end is not None]) - rows @ x
        if len(rows) <= len(x):
            step = cov @ rows.T @ np.linalg.pinv(rows @ cov @ rows.T) @ gaps
            values, length = matrix @ (x + step), step @ precision @ step
            if np.all((lower - 1e-9 <= values) & (values <= upper + 1e-9)) and length < best[0]:
                best = length, x + step
    return best[1]


@quick
@seeds
def test_isotonic_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 40)
    x, weights = rng.normal(size=(3, size)).round(1), rng.lognormal(0, 3, (3, size))
    expected = [isotonic_regression(a, weights=w).x for a, w in zip(x, weights, strict=True)]
    assert_allclose(isotonic(x, weights), expected, atol=1e-12)


@quick
@seeds
def test_projection_is_the_nearest_point_with_equalities_and_redundant_rows(seed):
    rng = np.random.default_rng(seed)
    matrix, root = rng.integers(-2, 3, (4, 3)).astype(float), rng.normal(size=(3, 5))
    matrix = np.vstack([matrix, matrix[0] + matrix[1]])
    inside = matrix @ rng.integers(-2, 3, 3)
    lower = inside - rng.choice([0, 1, math.inf], 5)
    upper = inside + rng.choice([0, 1, math.inf, math.inf], 5)
    x, cov = rng.normal(0, 4, 3), root @ root.T
    fit = bw.Estimates(within=bw.Polyhedron(matrix, lower, upper), cov=cov).fit(x)
    expected = by_enumeration(x, cov, matrix, lower, upper)
    assert_allclose(fit.estimate(), expected, atol=1e-8)
    assert_allclose(project(x, cov, matrix, lower, upper), expected, atol=1e-8)


STEPS = np.diff(np.eye(6), axis=0)
LEAVES = np.delete(np.eye(6) - np.eye(6)[2], 2, axis=0)


@pytest.mark.parametrize(
    ("order", "matrix"),
    [
        (bw.Increasing(), STEPS),
        (bw.Decreasing(), -STEPS),
        (bw.Tree(2), LEAVES),
        (bw.Tree(-4, reverse=True), -LEAVES),
        (bw.Umbrella(3), STEPS * [[1], [1], [1], [-1], [-1]]),
        (bw.Umbrella(0), -STEPS),
    ],
)
@pytest.mark.parametrize("bounds", ["none", "common", "own"])
def test_orders_agree_with_the_general_solver_also_on_ties(order, matrix, bounds):
    rng = np.random.default_rng(1)
    x, se = rng.integers(-3, 4, (300, 6)) / 2, rng.uniform(0.3, 3, (300, 6))
    reach = {"none": math.inf, "common": 0.5, "own": rng.integers(0, 4, (2, 300, 6)) / 2}[bounds]
    below, above = np.broadcast_to(reach, (2, 300, 6))
    within = order & bw.Box(-below, above)
    lower = np.hstack([np.zeros((300, 5)), -below])
    upper = np.hstack([np.full((300, 5), math.inf), above])
    expected = project(
        x, se[..., None] ** 2 * np.eye(6), np.vstack([matrix, np.eye(6)]), lower, upper
    )
    fitted = bw.Estimates(within=within, se=se).fit(x).estimate()
    assert_allclose(fitted, expected, atol=1e-11)
    assert within.contains(fitted).all()
    assert_array_equal(within.contains(x), np.all(np.abs(expected - x) < 1e-11, axis=1))


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e9, 1e200])
@pytest.mark.parametrize("within", [bw.Increasing(), bw.Tree(1), "a + b <= 2*c; a >= 0"], ids=repr)
def test_results_do_not_depend_on_the_unit(unit, within):
    x, se = np.array([-1.0, 3.0, 0.5]), np.array([1.0, 2.0, 0.5])
    plain, scaled = (
        bw.Estimates(within=within, se=u * se, names=list("abc")).fit(u * x) for u in (1.0, unit)
    )
    assert_allclose(scaled.estimate() / unit, plain.estimate(), atol=1e-12)
    assert_allclose(np.divide(scaled.interval(), unit), plain.interval(), atol=1e-12)
    assert_allclose(scaled.conflict_pvalue, plain.conflict_pvalue, rtol=1e-10)
    assert_allclose(scaled.null_pvalue, plain.null_pvalue, rtol=1e-10)


def test_a_small_violation_is_mended_beside_a_huge_one():
    within = bw.Polyhedron([[1, 0], [0, 1], [1, 1]], [0, 0, 1e-4])
    assert_allclose(within.project([-1e6, -1e-3]), [0, 1e-4], atol=1e-9)


def test_a_parameter_on_its_bound_equals_it():
    cov = [[1.3, 0.7], [0.7, 0.9]]
    x = np.random.default_rng(0).normal([-3, 9], 0.5, (100, 2))
    assert np.all(bw.Estimates(within=bw.AtLeast(0.1), cov=cov).fit(x).estimate()[:, 0] == 0.1)


def test_two_elementwise_constraints_intersect_to_one():
    both = bw.AtLeast(0) & bw.AtMost([1, 2])
    assert type(both) is bw.Between
    assert_array_equal(bw.OneSample(se=1, within=both).fit(3).estimate(rule="mle"), [1, 2])
    assert type(bw.Box(0, [1, 2]) & bw.AtMost(1.5)) is bw.Box
    with pytest.raises(ValueError, match="empty"):
        bw.AtLeast(1) & bw.AtMost(0)


def test_text_joins_from_either_side_and_pickles():
    for within in bw.Increasing() & "c <= 2", "c <= 2" & bw.Increasing():
        model = pickle.loads(pickle.dumps(bw.Estimates(within=within, se=1, names=list("abc"))))
        assert_allclose(model.fit([1, 3, 2.5]).estimate(), [1, 2, 2])


@pytest.mark.parametrize(
    "within",
    [
        "a >= 1; a <= 0",
        "a - a >= 1",
        "a + b >= 1; a + b <= 0",
        "a + b <= -1; a >= 0; b >= 0",
        bw.Increasing() & "a >= 1; c <= 0",
        bw.Tree("a") & "a - b >= 1",
        bw.Polyhedron([[0, 0, 0]], 1, 2),
    ],
    ids=repr,
)
def test_an_empty_set_is_refused_by_name(within):
    with pytest.raises(ValueError, match="is empty") as error:
        bw.Estimates(within=within, se=1, names=list("abc"))
    assert repr(within) in str(error.value)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bw.Tree(3).project([1, 2, 3]), "from 0 to 2"),
        (lambda: bw.Tree("a").project([1, 2, 3]), "no names"),
        (lambda: bw.Umbrella(1.5), "position or a name"),
        (lambda: bw.Polyhedron([[1, 1]], 0).project([1, 2, 3]), "2 columns"),
        (lambda: bw.Polyhedron([[1, 1]], [0, 0]), "one for each"),
        (lambda: bw.Polyhedron([[1, math.nan]], 0), "missing"),
        (lambda: bw.Polyhedron([[1, 1]], 1, 0), "empty"),
        (lambda: (bw.Increasing() & bw.Box([0, 0], 1)).project([1, 2, 3]), "2 bounds"),
        (lambda: bw.Increasing() & 3, "or text"),
    ],
)
def test_invalid_constraints_say_why(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_orders_have_any_size_but_general_polyhedra_are_limited():
    x = np.random.default_rng(0).normal(size=20_000)
    assert_allclose(bw.Increasing().project(x), isotonic_regression(x).x, atol=1e-12)
    assert bw.Umbrella(9_000).contains(bw.Umbrella(9_000).project(x))
    with pytest.raises(bw.UnsupportedError, match="limits are 500"):
        bw.Estimates(within=bw.Polyhedron(np.ones(501), 0), se=np.ones(501))


def test_a_set_is_called_empty_exactly_when_a_linear_programme_finds_it_so():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(300):
        matrix, lower = rng.integers(-2, 3, (8, 4)), rng.integers(-2, 2, 8) / 10
        upper = lower + rng.choice([0, 0.3, math.inf], 8, p=[0.1, 0.2, 0.7])
        rows = optimize.LinearConstraint(matrix, lower, upper)
        verdicts.append(
            optimize.milp(np.zeros(4), constraints=rows, bounds=(-math.inf, math.inf)).success
        )
        units = 10.0 ** rng.integers(-20, 20, 4)
        arguments = {"within": bw.Polyhedron(matrix / units, lower, upper), "se": units}
        if verdicts[-1]:
            with quietly():
                values = matrix @ (bw.Estimates(**arguments).fit(units * 9).estimate() / units)
            assert np.all((lower - 1e-10 <= values) & (values <= upper + 1e-10))
        else:
            with pytest.raises(ValueError, match="empty"):
                bw.Estimates(**arguments)
    assert 50 < sum(verdicts) < 250


def test_nearly_parallel_rows_do_not_make_a_cone_empty():
    wedge = bw.Polyhedron([[1, 1e-7], [-1, 1e-7]], 0)
    assert_allclose(wedge.project([0.3, -1.0]), [0, 0], atol=1e-8)
