"""Build the compiled loop that feeds rows to a kernel, `WIDTH` at a time."""

import functools
import math
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from boundwise._numerics.engine.arguments import ROW
from boundwise._numerics.engine.compiler import entry_point, inlined
from boundwise._numerics.engine.lanes import Kernel, least_of, minimum, where
from boundwise._numerics.engine.simd import LANES, MASK, WIDTH, constant, splat

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)

# Each copy of a loop sees its own value of these.
kernel: Any = None
load: Any = None
store: Any = None


def _loop(columns: Any, results: Any, start: int, stop: int) -> None:
    for row in range(start, stop, WIDTH):
        first = block_start(row, stop)
        arguments, missing = load(columns, first)
        store(results, first, kernel(*arguments), missing)


def _largest(columns: Any, start: int, stop: int) -> float:
    least = math.inf
    for row in range(start, stop, WIDTH):
        arguments, missing = load(columns, block_start(row, stop))
        least = minimum(least, where(missing, math.inf, -kernel(*arguments)))
    return -least_of(least)


@inlined
def block_start(row: int, stop: int) -> int:
    """The last block overlaps the one before it, which saves compiling a remainder loop."""
    return max(min(row, stop - WIDTH), 0)


@functools.cache
def row_loop(kernel: Kernel, layout: tuple[Any, ...], outputs: int) -> Kernel:
    """`loop(columns, results, start, stop)`, or with no outputs `largest(columns, start, stop)`."""
    parts = [kernel, *_leaves(layout)]
    variant = [f"{p.__module__}.{p.__qualname__}" if callable(p) else p for p in parts]
    columns = types.UniTuple(types.Array(types.float64, 1, "C", readonly=True), parts.count(ROW))
    results = [types.float64[:, ::1]] if outputs else []
    return entry_point(
        _loop if outputs else _largest,
        (columns, *results, types.intp, types.intp),
        repr((variant, outputs)),
        filter(callable, parts),
        kernel=kernel,
        load=_loader(layout),
        store=_storer(outputs),
    )


def _leaves(layout: Any) -> Iterator[Any]:
    if isinstance(layout, tuple):
        yield len(layout)
        for item in layout:
            yield from _leaves(item)
    else:
        yield layout


def _numba_type(typing: Any, layout: Any) -> Any:
    if not isinstance(layout, tuple):
        return LANES if layout is ROW else typing.resolve_value_type(layout)
    container, *items = layout
    return types.BaseTuple.from_types([_numba_type(typing, item) for item in items], container)


def _vector_at(builder: Any, array: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())


def _read(builder: Any, column: Any, first: Any) -> Any:
    slot = cgutils.alloca_once(builder, _VECTOR)
    is_single = builder.icmp_signed("==", column.nitems, column.nitems.type(1))
    with builder.if_else(is_single) as (single, many):
        with single:
            builder.store(splat(builder, builder.load(column.data)), slot)
        with many:
            builder.store(builder.load(_vector_at(builder, column, first), align=8), slot)
    return builder.load(slot)


def _loader(layout: tuple[Any, ...]) -> Any:
    def load(typing: Any, columns: Any, first: Any) -> Any:
        result = types.Tuple([_numba_type(typing, layout), MASK])

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            as_array = context.make_array(columns.dtype)
            vectors = [
                _read(builder, as_array(context, builder, column), values[1])
                for column in cgutils.unpack_tuple(builder, values[0])
            ]
            missing = functools.reduce(
                builder.or_, [builder.fcmp_unordered("uno", vector, vector) for vector in vectors]
            )
            unused = iter(vectors)

            def assemble(kind: Any) -> Any:
                if isinstance(kind, types.BaseTuple):
                    return context.make_tuple(builder, kind, [assemble(item) for item in kind])
                return next(unused) if kind == LANES else context.get_dummy_value()

            return context.make_tuple(builder, result, [assemble(result[0]), missing])

        return result(columns, first), emit

    return intrinsic(load)


def _storer(outputs: int) -> Any:
    def store(typing: Any, results: Any, first: Any, answer: Any, missing: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            array = context.make_array(results)(context, builder, values[0])
            rows = builder.extract_value(array.shape, 1)
            items = cgutils.unpack_tuple(builder, values[2]) if outputs > 1 else [values[2]]
            if len(items) != outputs:
                raise TypeError(f"The kernel gives {len(items)} outputs, not {outputs}.")
            for index, item in enumerate(items):
                value = context.cast(builder, item, answer[index] if outputs > 1 else answer, LANES)
                value = builder.select(values[3], constant(_VECTOR, float("nan")), value)
                offset = builder.add(builder.mul(rows, rows.type(index)), values[1])
                builder.store(value, _vector_at(builder, array, offset), align=8)
            return context.get_dummy_value()

        return types.none(results, first, answer, missing), emit

    return intrinsic(store)
