"""Teach Numba a SIMD vector of doubles, and its operators.

LLVM vectorises only innermost loops without branches, and silently stops when a kernel grows. An
explicit vector type is vectorised always, on whatever registers the CPU has.
"""

import operator
from collections.abc import Callable
from typing import Any, Literal

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_cast
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import models, register_model

# Several registers wide, so that one long chain of dependent operations still fills the pipeline.
WIDTH = 32

Emit = Callable[..., Any]


class VectorType(types.Type):  # type: ignore[misc]
    """`WIDTH` values of one scalar type."""

    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(name=f"Vector({element})")

    def unify(self, context: Any, other: Any) -> Any:
        return self if _element(other) == self.element else None


LANES = VectorType(types.float64)
MASK = VectorType(types.boolean)


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH))


register_model(VectorType)(_VectorModel)


def _element(operand: Any) -> Any:
    """The scalar type that an operand counts as, or None if it is no number."""
    if isinstance(operand, VectorType):
        return operand.element
    if isinstance(operand, types.Boolean):
        return types.boolean
    if isinstance(operand, types.UniTuple):
        return _element(operand.dtype)
    return types.float64 if isinstance(operand, types.Float | types.Integer) else None


def constant(llvm_type: Any, value: float) -> Any:
    is_vector = isinstance(llvm_type, ir.VectorType)
    return ir.Constant(llvm_type, [value] * WIDTH if is_vector else value)


def splat(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
    first = builder.insert_element(undefined, scalar, cgutils.int32_t(0))
    zeros = ir.Constant(ir.VectorType(cgutils.int32_t, WIDTH), None)
    return builder.shuffle_vector(first, undefined, zeros)


def as_bits(builder: Any, value: Any) -> Any:
    is_vector = isinstance(value.type, ir.VectorType)
    word = ir.IntType(64)
    return builder.bitcast(value, ir.VectorType(word, WIDTH) if is_vector else word)


def llvm(name: str, *, reduces: bool = False) -> Emit:
    """Emit a call of one of LLVM's own floating-point functions."""

    def emit(builder: Any, *operands: Any) -> Any:
        kind = operands[0].type
        suffix = f"v{WIDTH}f64" if isinstance(kind, ir.VectorType) else "f64"
        signature = ir.FunctionType(kind.element if reduces else kind, [kind] * len(operands))
        function = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.{name}.{suffix}"
        )
        return builder.call(function, operands)

    return emit


def _broadcast(context: Any, builder: Any, source: Any, target: VectorType, value: Any) -> Any:
    return splat(builder, context.cast(builder, value, source, target.element))


for _scalar in (types.Float, types.Integer, types.IntegerLiteral, types.Boolean):
    lower_cast(_scalar, VectorType)(_broadcast)


def primitive(
    function: Emit,
    emit: Emit,
    *,
    returns: Literal["last", "mask", "single"] = "last",
    scalars: bool = True,
) -> None:
    """Compile calls of `function` to `emit(builder, *operands)`, with scalars broadcast.

    The result is like the last operand, a mask, or a single item like those of the last operand.
    A tuple is passed item by item. `scalars=False` leaves calls without any vector to Numba.
    """

    def widened(element: Any, operands: Any) -> Any:
        has_vector = any(isinstance(operand, VectorType) for operand in operands)
        return VectorType(element) if has_vector else element

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = []
        for kind, value in zip(signature.args, values, strict=True):
            target = widened(_element(kind), signature.args)
            if isinstance(kind, types.UniTuple):
                items = [(kind.dtype, item) for item in cgutils.unpack_tuple(builder, value)]
            else:
                items = [(kind, value)]
            operands += [context.cast(builder, item, source, target) for source, item in items]
        return emit(builder, *operands)

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, operands: Any, keywords: Any) -> Any:
            if keywords or any(_element(operand) is None for operand in operands):
                return None
            element = types.boolean if returns == "mask" else _element(operands[-1])
            result = widened(element, operands)
            if not scalars and not isinstance(result, VectorType):
                return None
            return (element if returns == "single" else result)(*operands)

    infer_global(function, types.Function(Typing))
    if scalars:
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return
    lower_builtin(function, VectorType)(lower)
    lower_builtin(function, VectorType, VectorType)(lower)
    for scalar in (types.Number, types.Boolean):
        lower_builtin(function, VectorType, scalar)(lower)
        lower_builtin(function, scalar, VectorType)(lower)


def _instruction(name: str, **options: Any) -> Emit:
    return lambda builder, *operands: getattr(builder, name)(*operands, **options)


def _comparison(symbol: str) -> Emit:
    compare = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
    return lambda builder, a, b: getattr(builder, compare)(symbol, a, b)


_OPERATORS: dict[Emit, Emit] = {
    # Contraction into fused multiply-adds is the only liberty that LLVM may take.
    operator.add: _instruction("fadd", flags=["contract"]),
    operator.sub: _instruction("fsub", flags=["contract"]),
    operator.mul: _instruction("fmul", flags=["contract"]),
    operator.truediv: _instruction("fdiv"),
    operator.neg: _instruction("fneg"),
    operator.and_: _instruction("and_"),
    operator.or_: _instruction("or_"),
    operator.invert: _instruction("not_"),
    abs: llvm("fabs"),
}
_COMPARISONS: dict[Emit, str] = {
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
    operator.eq: "==",
    operator.ne: "!=",
}
for _function, _emit in _OPERATORS.items():
    primitive(_function, _emit, scalars=False)
for _function, _symbol in _COMPARISONS.items():
    primitive(_function, _comparison(_symbol), returns="mask", scalars=False)
