"""Move `Lanes` to and from a line of a two-dimensional array, for kernels with a vector a row."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boundwise._numerics.engine.simd import LANES, WIDTH


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, indices = signature.args[0], zip(values[1:3], signature.args[1:3], strict=True)
    array = context.make_array(kind)(context, builder, values[0])
    at = [context.cast(builder, index, source, types.intp) for index, source in indices]
    item = cgutils.get_item_pointer(context, builder, kind, array, at)
    return builder.bitcast(item, ir.VectorType(ir.DoubleType(), WIDTH).as_pointer())


def _is_plain(array: Any) -> bool:
    return bool(array.ndim == 2 and array.layout == "C" and array.dtype == types.float64)


def _load(typing: Any, array: Any, line: Any, first: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=8)

    return (LANES(array, line, first), emit) if _is_plain(array) else None


def _store(typing: Any, array: Any, line: Any, first: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.cast(builder, values[3], value, LANES)
        builder.store(vector, _pointer(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return (types.none(array, line, first, value), emit) if _is_plain(array) else None


load = intrinsic(_load)
"""`load(array, line, first)` is `array[line, first : first + WIDTH]`, which must all exist."""

store = intrinsic(_store)
"""`store(array, line, first, value)` is the reverse."""
