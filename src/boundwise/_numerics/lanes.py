"""The vocabulary that kernels are written in.

A kernel is a pure function of `Lanes`: one number for each of several rows. Compiled, a `Lanes` is
a SIMD register, so a kernel may loop and branch and still be vectorised. The same source also runs
uncompiled on NumPy arrays, which is how it serves users' own Python functions.

Kernels use + - * /, comparisons, & | ~, `abs` and the functions here and in `elementary`. They
choose by `where`, and branch or loop only on `any_of`. There is no `**` and no `+=`. A row's result
must not depend on its neighbours, so a loop freezes the rows that have finished, and NaN must count
as finished. Compiled, everything here also accepts plain floats.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir

from boundwise._numerics import simd

Lanes: TypeAlias = Any
Mask: TypeAlias = Any
Kernel: TypeAlias = Callable[..., Any]

_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023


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
    """Horner's rule, highest power first."""
    return np.polyval(coefficients, x)


def sqrt(x: Lanes) -> Lanes:
    return np.sqrt(x)


def floor(x: Lanes) -> Lanes:
    return np.floor(x)


def copysign(size: Lanes, sign: Lanes) -> Lanes:
    return np.copysign(size, sign)


def power_of_two(k: Lanes) -> Lanes:
    """2**k for a whole number k from -1022 to 1023."""
    return np.exp2(k)


def binary_exponent(x: Lanes) -> Lanes:
    """floor(log2(x)) for a positive normal number."""
    return np.frexp(x)[1] - 1.0


def _pick(comparison: str) -> Kernel:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, b, a), b, a)


def _emit_polynomial(builder: Any, x: Any, *coefficients: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = simd.llvm("fmuladd")(builder, total, x, coefficient)
    return total


def _emit_power_of_two(builder: Any, k: Any) -> Any:
    # Adding 2**52 leaves a small whole number in the lowest bits of the mantissa.
    biased = builder.fadd(k, simd.constant(k.type, 2.0**_MANTISSA_BITS + _EXPONENT_BIAS))
    bits = simd.as_bits(builder, biased)
    return builder.bitcast(builder.shl(bits, simd.constant(bits.type, _MANTISSA_BITS)), k.type)


def _emit_binary_exponent(builder: Any, x: Any) -> Any:
    bits = simd.as_bits(builder, x)
    biased = builder.lshr(bits, simd.constant(bits.type, _MANTISSA_BITS))
    carrier = simd.as_bits(builder, simd.constant(x.type, 2.0**_MANTISSA_BITS))
    offset = simd.constant(x.type, 2.0**_MANTISSA_BITS + _EXPONENT_BIAS)
    return builder.fsub(builder.bitcast(builder.or_(biased, carrier), x.type), offset)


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
simd.primitive(power_of_two, _emit_power_of_two)
simd.primitive(binary_exponent, _emit_binary_exponent)
