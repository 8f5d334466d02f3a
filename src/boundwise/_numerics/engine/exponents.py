"""Read and change the binary exponent of `Lanes`.

AVX-512 has an instruction for each. Elsewhere they are done on the bits, with the same results.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from boundwise._numerics.engine import simd
from boundwise._numerics.engine.lanes import Lanes

_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_REGISTER = ir.VectorType(ir.DoubleType(), 8)
_AS_THE_CPU_ROUNDS = cgutils.int32_t(4)


def times_power_of_two(x: Lanes, k: Lanes) -> Lanes:
    """x·2**k for a whole number k from −2044 to 2046."""
    return np.ldexp(x, np.asarray(k, int))


def binary_exponent(x: Lanes) -> Lanes:
    """floor(log2(x)) for a positive finite number."""
    return np.frexp(x)[1] - 1.0


def _has_instructions(operand: Any) -> bool:
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return isinstance(operand.type, ir.VectorType) and "+avx512f" in features.split(",")


def _instruction(name: str, builder: Any, *operands: Any) -> Any:
    def pick(first: Any, second: Any, start: int, count: int) -> Any:
        lanes = ir.Constant(ir.VectorType(cgutils.int32_t, count), [*range(start, start + count)])
        return builder.shuffle_vector(first, second, lanes)

    unmasked = [ir.Constant(_REGISTER, None), cgutils.int8_t(-1), _AS_THE_CPU_ROUNDS]
    kind = ir.FunctionType(_REGISTER, [_REGISTER] * len(operands) + [x.type for x in unmasked])
    name = f"llvm.x86.avx512.mask.{name}.pd.512"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    parts = [
        builder.call(function, [pick(x, x, start, _REGISTER.count) for x in operands] + unmasked)
        for start in range(0, simd.WIDTH, _REGISTER.count)
    ]
    while len(parts) > 1:
        parts = [
            pick(a, b, 0, 2 * a.type.count) for a, b in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


def _emit_times_power_of_two(builder: Any, x: Any, k: Any) -> Any:
    if _has_instructions(x):
        return _instruction("scalef", builder, x, k)
    number = functools.partial(simd.constant, k.type)
    # Two factors, because 2**k itself may be out of range when the result is not.
    half = simd.llvm("floor")(builder, builder.fmul(k, number(0.5)))
    for part in half, builder.fsub(k, half):
        # Adding 2**52 leaves a small whole number in the lowest bits of the mantissa.
        bits = simd.as_bits(
            builder, builder.fadd(part, number(2.0**_MANTISSA_BITS + _EXPONENT_BIAS))
        )
        bits = builder.shl(bits, simd.constant(bits.type, _MANTISSA_BITS))
        x = builder.fmul(x, builder.bitcast(bits, k.type))
    return x


def _emit_binary_exponent(builder: Any, x: Any) -> Any:
    if _has_instructions(x):
        return _instruction("getexp", builder, x)
    number = functools.partial(simd.constant, x.type)
    # Rescaling brings subnormal numbers within reach of the exponent's bits.
    is_small = builder.fcmp_ordered("<", x, number(1.0))
    bits = simd.as_bits(builder, builder.select(is_small, builder.fmul(x, number(2.0**64)), x))
    biased = builder.lshr(bits, simd.constant(bits.type, _MANTISSA_BITS))
    carried = builder.or_(biased, simd.as_bits(builder, number(2.0**_MANTISSA_BITS)))
    offset = 2.0**_MANTISSA_BITS + _EXPONENT_BIAS
    offset = builder.select(is_small, number(offset + 64), number(offset))
    return builder.fsub(builder.bitcast(carried, x.type), offset)


simd.primitive(times_power_of_two, _emit_times_power_of_two)
simd.primitive(binary_exponent, _emit_binary_exponent)
