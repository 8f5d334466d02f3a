"""The generalised skew-normal and skew-t laws: predictions, and posteriors of two samples."""

import math
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._immutable import cached_property
from boundwise._numerics.density import Density, Weight
from boundwise._numerics.engine.compiler import jitable
from boundwise._numerics.engine.lanes import Kernel, Lanes
from boundwise._numerics.engine.runner import fill_gaps, interpret, run
from boundwise._numerics.special.student import LARGEST_DF
from boundwise._truncated import selection, skew_normal, skew_power, skew_student
from boundwise._truncated.anchored import mass
from boundwise._truncated.selection import Recipe, Selection
from boundwise.distributions.base import Interval, Shape, open_uniform
from boundwise.distributions.integrated import Integrated
from boundwise.distributions.shortest import shortest_by_newton
from boundwise.distributions.truncated import Truncated, truncated


@jitable
def _built(recipe: Recipe) -> tuple[Lanes, ...]:
    """The fields of the `Selection` with df last, and before it the mass of the truncated part."""
    law = recipe.build(recipe.ingredients)
    return (*law[:8], mass(selection.truncated_part(law)), _or_infinity(law.df))


@jitable
def _or_infinity(df: Lanes | None) -> Lanes:
    if df is None:
        return math.inf
    return df


def offset_law(law: Selection) -> Truncated:
    """The distribution of W, the truncated part's offset from its mode."""
    return truncated(selection.offset_cut(law))


def built(recipe: Recipe, is_student: bool) -> tuple[Selection, Values]:
    """The law as arrays, and the mass of its truncated part."""
    *fields, cut_mass, df = run(_built, recipe, outputs=10)
    return Selection._make([*fields, df if is_student else None]), cut_mass


class Skewed(Integrated):
    """A `Selection` law: closed forms where they are accurate, and quadrature elsewhere."""

    _parameters: Recipe
    """Its ingredients have a `power`."""

    _is_student: bool

    @cached_property
    def _law_and_mass(self) -> tuple[Selection, Values]:
        return built(self._parameters, self._is_student)

    @property
    def _law(self) -> Selection:
        return self._law_and_mass[0]

    def _has_power(self, power: float) -> bool:
        same = self._parameters.ingredients.power == power
        return same if isinstance(same, bool) else bool(same.all())

    def _location_and_scale(self) -> tuple[Values, Values]:
        return self._law.centre, self._law.scale

    def _tail_index(self) -> Values:
        return interpret(selection.tail_index, self._law, self._law.df)

    def _make_density(self) -> Density:
        law, cut_mass = self._law_and_mass
        # The cut law's mass, over its peak density, is about as long as its spread.
        spread = np.hypot(law.rest, law.rho * np.minimum(cut_mass, 1.0)) / np.sqrt(law.power)
        step = 1.5 * self._to_variable(spread)[0]
        noise = (1e-15 if law.df is None else 3e-14) * law.power
        weight = Weight(selection.weight, self._law_and_mass, 0.0, step, noise=noise)
        if self._has_power(1):
            weight = weight._replace(
                log_total=run(selection.log_normaliser_at_power_one, law, law.df)
            )
        return Density(weight)

    def _fast(self, kernel: Kernel, careful: Kernel, *arguments: Any) -> Values:
        """`kernel(*arguments)`, with the method `careful` on the rows that it gives up on."""
        quick = run(kernel, *arguments, self._parameters)
        return fill_gaps(quick, self._on_rows(careful), self._parameters, *arguments)

    def _log_density(self, y: Values) -> Values:
        if self._has_power(1):
            return run(skew_normal.log_density, y, self._parameters)
        return super()._log_density(y)

    def _log_tail(self, y: Values, sign: float) -> Values:
        if kernels := self._kernels():
            return self._fast(kernels.log_tail, Integrated._log_tail, y, sign)
        return super()._log_tail(y, sign)

    def _quantile(self, probability: Values, sign: float) -> Values:
        if kernels := self._kernels():
            return self._fast(kernels.quantile, Integrated._quantile, probability, sign)
        return super()._quantile(probability, sign)

    def _shortest(self, level: Values) -> Interval:
        return shortest_by_newton(self, level)

    def _kernels(self) -> ModuleType | None:
        """The module with a quick `log_tail` and `quantile` for this law."""
        if self._has_power(1):
            return skew_student if self._is_student else skew_normal
        return None if self._is_student else skew_power

    def mean(self) -> Values:
        return self._moment(1.0, Integrated.mean)

    def std(self) -> Values:
        return self._moment(2.0, Integrated.std)

    def _moment(self, order: float, careful: Kernel) -> Values:
        if self._is_student and not self._has_power(1):
            return careful(self)
        kernel = selection.moment if self._has_power(1) else skew_power.moment
        return self._fast(kernel, lambda law, _: careful(law), order)

    def _draw(self, size: Shape, rng: np.random.Generator) -> Values:
        if not self._has_power(1):
            return super()._draw(size, rng)
        return run(selection.draw, *open_uniform((2, *size), rng), self._parameters)


class GeneralisedSkewNormal(Skewed):
    """The law of loc + scale·z, where z has density ∝ φ(z)·(Φ(a0 + a1·z) − Φ(a2 + a1·z))ⁿ.

    `n` is any real number from 1 up. Leave out `a2` for the one-sided law.

    Examples
    --------
    >>> print(f"{GeneralisedSkewNormal(n=2, a0=1, a1=1).mean():.6f}")
    0.456554
    """

    _is_student = False

    def __init__(
        self,
        n: ArrayLike,
        a0: ArrayLike,
        a1: ArrayLike,
        a2: ArrayLike = -math.inf,
        *,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
    ) -> None:
        self._set(_parameters=_from_paper(n, a0, a1, a2, loc, scale, None))

    def _log_density(self, y: Values) -> Values:
        if self._has_power(1):
            return super()._log_density(y)
        kernel = skew_normal.log_density_of_square if self._has_power(2) else skew_power.log_density
        return self._fast(kernel, Integrated._log_density, y)

    def _draw(self, size: Shape, rng: np.random.Generator, rounds: int = 20) -> Values:
        """By rejection, and by inversion for the few draws that many rounds leave over."""
        if self._has_power(1) or not rounds:
            return super()._draw(size, rng)

        def again(rows: Values, recipe: Recipe) -> Values:
            law = self._unchecked(recipe) if self.shape else self
            return law._draw(rows.shape, rng, rounds - 1)

        noise = rng.standard_normal(size), rng.standard_exponential(size)
        draws = run(skew_power.propose, *noise, self._parameters)
        return fill_gaps(draws, again, 0.0, self._parameters)


class GeneralisedSkewStudent(Skewed):
    """The Student counterpart of `GeneralisedSkewNormal`, which it tends to as `df` grows.

    With u = z/√n and m = `df`, the density of z is proportional to the n-th power of
    (m + u²)^(−(m + 1/n)/2)·(T(w·(a0 + a1·z)) − T(w·(a2 + a1·z))), where T is Student's distribution
    function on m + 1/n degrees and w² = (m + 1/n)/(m + u²). For n = 1 it is the extended skew-t.
    """

    _is_student = True

    def __init__(
        self,
        df: ArrayLike,
        n: ArrayLike,
        a0: ArrayLike,
        a1: ArrayLike,
        a2: ArrayLike = -math.inf,
        *,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
    ) -> None:
        degrees = np.minimum(checks.degrees_of_freedom("df", df), LARGEST_DF)
        self._set(_parameters=_from_paper(n, a0, a1, a2, loc, scale, degrees))

    def _radius(self) -> Values:
        return np.hypot(np.sqrt(self._law.df), self._law.outside)

    def _to_variable(self, t: Values) -> tuple[Values, Values]:
        return np.arcsinh(t / self._radius()), -np.log(np.hypot(t, self._radius()))

    def _from_variable(self, v: Values) -> Values:
        return self._radius() * np.sinh(v)


def _from_paper(n: Any, a0: Any, a1: Any, a2: Any, loc: Any, scale: Any, df: Values) -> Recipe:
    n = checks.within_range("n", n, "at least 1 and finite", lambda x: (x >= 1) & (x < math.inf))
    a0, a1, a2 = checks.as_floats("a0", a0), checks.finite("a1", a1), checks.as_floats("a2", a2)
    loc, scale = checks.finite("loc", loc), checks.positive("scale", scale)
    checks.common_shape(n=n, a0=a0, a1=a1, a2=a2, loc=loc, scale=scale, df=df)
    checks.refuse(a2 >= a0, "a2 must be below a0", a2, a0)
    rest = 1 / np.hypot(1, a1 * np.sqrt(n))
    rho, scale = a1 * np.sqrt(n) * rest, scale * np.sqrt(n)
    top = np.clip(0.0, -a0, -a2)
    outside, left, right = top * rest, (top + a0) * rest, (-a2 - top) * rest
    law = Selection(loc + scale * rho * outside, scale, rho, rest, outside, left, right, n, df)
    return Recipe(selection.as_given, law)
