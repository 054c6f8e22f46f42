"""What the processor can do and Numba would not ask of it: fetch ahead, and work in lanes.

Other files compile these into their own loops, so clear Numba's cache after an edit here.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .._numbers import Array
from . import helper

LANES = 8
ROWS_AHEAD = 16  # About as many rows as can be read while one is on its way from memory.
ALL_BUT_SIGN = 2**63 - 1


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to load ``array[index]``. This is only a hint, so any index is safe."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
        for_reading, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        hint = [address, for_reading, to_keep, as_data]
        shape = ir.FunctionType(ir.VoidType(), [part.type for part in hint])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape), hint)

    return types.void(array, types.uint64), build


@helper
def row_span(indptr: Array, row: int) -> tuple[Any, Any]:
    """Where a row lies. An unsigned index spares Numba its test for a negative one."""
    return np.uint64(indptr[row]), np.uint64(indptr[row + np.uint64(1)])


@helper
def prefetch_row(data: Array, indices: Any, indptr: Array, row: int) -> None:
    """Start to load a sparse row. The processor sees by itself how a long one goes on."""
    if indices is not None:
        start, stop = row_span(indptr, row)
        end = stop - np.uint64(1)
        prefetch(data, start)
        prefetch(data, min(start + np.uint64(8), end))
        prefetch(data, end)
        prefetch(indices, start)
        prefetch(indices, end)


@intrinsic
def multiply_add(
    _: Any, out: Any, base: Any, weights: Any, values: Any, columns: Any, at: Any, span: Any
) -> Any:
    """For each lane i, set ``out[at + i]`` to ``base[at + i]`` plus a sum over k.

    Its terms are ``weights[k + i] * values[columns[k + i]]``, for k in ``range(*span, LANES)``.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, base, weights, values, columns = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[:5], arguments, strict=False)
        )
        at, (start, stop) = arguments[5], cgutils.unpack_tuple(builder, arguments[6])
        vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)

        def lanes(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array, [index]), vector.as_pointer())

        total = cgutils.alloca_once_value(builder, builder.load(lanes(base, at), align=1))
        with cgutils.for_range_slice(builder, start, stop, start.type(LANES)) as (k, _):
            picked = vector(None)
            for i in map(k.type, range(LANES)):
                column = builder.load(builder.gep(columns, [builder.add(k, i)]))
                value = builder.load(builder.gep(values, [builder.zext(column, k.type)]))
                picked = builder.insert_element(picked, value, i)
            terms = builder.fmul(builder.load(lanes(weights, k), align=1), picked)
            builder.store(builder.fadd(builder.load(total), terms), total)
        builder.store(builder.load(total), lanes(out, at), align=1)

    pair = types.UniTuple(types.uint64, 2)
    return types.void(out, base, weights, values, columns, types.uint64, pair), build


@helper
def extremes(x: Array, y: Array) -> tuple[float, float]:
    """The least and the greatest of x - y. Floats are compared one by one, integers in lanes."""
    low, high = ALL_BUT_SIGN, -ALL_BUT_SIGN
    for i in range(len(x)):
        rank = _sortable(np.float64(x[i] - y[i]).view(np.int64))
        low, high = min(low, rank), max(high, rank)
    least, greatest = np.int64(_sortable(low)), np.int64(_sortable(high))
    return least.view(np.float64), greatest.view(np.float64)


@helper
def _sortable(bits: Any) -> Any:
    """The bits of a float as an integer in the same order, and back again."""
    return bits ^ ((bits >> 63) & ALL_BUT_SIGN)
