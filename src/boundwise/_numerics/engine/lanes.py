"""The vocabulary that kernels are written in.

A kernel is a pure function of `Lanes`: one number for each of several rows. Compiled, a `Lanes` is
a SIMD register, so a kernel may loop and branch and still be vectorised. The same source also runs
uncompiled on NumPy arrays, which is how it serves users' own Python functions.

Kernels use + - * /, comparisons, & | ~, `abs` and the functions here and in `elementary`. They
choose by `where`, and branch or loop only on `any_of`. There is no `**` and no `+=`. A row's result
must not depend on its neighbours, so a loop freezes the rows that have finished, and NaN must count
as finished. Compiled, everything here also accepts plain floats.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir

from boundwise._numerics.engine import simd

Lanes: TypeAlias = Any
Mask: TypeAlias = Any
Kernel: TypeAlias = Callable[..., Any]


def where(condition: Mask, if_true: Lanes, if_false: Lanes) -> Lanes:
    return np.where(condition, if_true, if_false)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The smaller one, or `a` if either is NaN."""
    return np.where(b < a, b, a)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The larger one, or `a` if either is NaN."""
    return np.where(b > a, b, a)


def any_of(condition: Mask) -> bool:
    return bool(np.any(condition))


def least_of(x: Lanes) -> float:
    """The least across the rows, ignoring NaN. It is for loops over rows, not for kernels."""
    return float(np.fmin.reduce(x))


def polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """Highest power first."""
    return np.polyval(coefficients, x)


def sqrt(x: Lanes) -> Lanes:
    return np.sqrt(x)


def floor(x: Lanes) -> Lanes:
    return np.floor(x)


def copysign(size: Lanes, sign: Lanes) -> Lanes:
    return np.copysign(size, sign)


def _pick(comparison: str) -> Kernel:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, b, a), b, a)


def _emit_polynomial(builder: Any, x: Any, *coefficients: Any) -> Any:
    def horner(x: Any, first: Any, *rest: Any) -> Any:
        multiply_add = simd.llvm("fmuladd")
        return functools.reduce(lambda total, c: multiply_add(builder, total, x, c), rest, first)

    if len(coefficients) < 8:
        return horner(x, *coefficients)
    # Odd and even powers make two chains that run side by side. The last step rounds as Horner's.
    *higher, constant = coefficients
    halves = higher[len(higher) % 2 :: 2], higher[1 - len(higher) % 2 :: 2]
    return horner(x, *(horner(builder.fmul(x, x), *half) for half in halves), constant)


def _emit_any_of(builder: Any, mask: Any) -> Any:
    packed = ir.IntType(getattr(mask.type, "count", 1))
    return builder.icmp_unsigned("!=", builder.bitcast(mask, packed), packed(0))


simd.primitive(where, lambda builder, *operands: builder.select(*operands))
simd.primitive(minimum, _pick("<"))
simd.primitive(maximum, _pick(">"))
simd.primitive(any_of, _emit_any_of, returns="single")
simd.primitive(least_of, simd.llvm("vector.reduce.fmin", reduces=True), returns="single")
simd.primitive(polynomial, _emit_polynomial)
simd.primitive(sqrt, simd.llvm("sqrt"))
simd.primitive(floor, simd.llvm("floor"))
simd.primitive(copysign, simd.llvm("copysign"))
