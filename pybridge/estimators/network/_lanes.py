"""A numba type that holds one number for each of `LANES` chains, so that one instruction advances many.

numba does not vectorise short fixed loops by itself. LLVM lowers this type to whatever the processor has.
"""

from __future__ import annotations

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of `LANES` elements of the array in the first argument, from the index in the second."""
    kind, index_kinds = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = [
        context.cast(builder, *pair, types.intp)
        for pair in zip(cgutils.unpack_tuple(builder, arguments[1]), index_kinds)
    ]
    first = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(first, ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    """Read from a C-ordered array of float32 or uint8."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_pointer(context, builder, signature, arguments), align=1)
        return values if array.dtype == types.float32 else builder.uitofp(values, _VECTOR)

    return (_lanes(array, index), generate) if array.layout == "C" else None


def _store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write to a C-ordered array. One of uint8 gets 1 where the value is positive, else 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = arguments[2]
        if array.dtype == types.uint8:
            positive = builder.fcmp_ordered(">", stored, ir.Constant(_VECTOR, None))
            stored = builder.zext(positive, ir.VectorType(ir.IntType(8), LANES))
        builder.store(stored, _pointer(context, builder, signature, arguments), align=1)

    return (types.void(array, index, values), generate) if array.layout == "C" else None


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the processor to bring these lanes into its cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_pointer(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for byte in range(0, LANES * array.dtype.bitwidth // 8, 64):
            builder.call(hint, [builder.gep(address, [cgutils.int32_t(byte)]), *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, index), generate


def _each(_: Any, number: Any) -> Any:
    """Put one number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = ir.Constant(ir.VectorType(cgutils.int32_t, LANES), None)
        first = builder.insert_element(ir.Constant(_VECTOR, None), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, zeros)

    return _lanes(types.float32), generate


def _anywhere(_: Any, values: Any) -> Any:
    """Whether any lane is positive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        positive = builder.fcmp_ordered(">", arguments[0], ir.Constant(_VECTOR, None))
        return builder.icmp_unsigned("!=", builder.bitcast(positive, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(_lanes), generate


def _where(_: Any, test: Any, positive: Any, otherwise: Any) -> Any:
    """In each lane, the second argument if the first is positive, and else the third."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", arguments[0], ir.Constant(_VECTOR, None)), *arguments[1:])

    return _lanes(_lanes, _lanes, _lanes), generate


def _truncate(_: Any, values: Any) -> Any:
    """Round towards zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sitofp(builder.fptosi(arguments[0], ir.VectorType(cgutils.int32_t, LANES)), _VECTOR)

    return _lanes(_lanes), generate


def _define(operation: Any, instruction: str) -> None:
    def typed(_: Any, left: Any, right: Any) -> Any:
        return _lanes(left, right), lambda context, builder, signature, pair: getattr(builder, instruction)(*pair)

    apply = intrinsic(typed)
    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


load, store, prefetch, each = map(intrinsic, (_load, _store, _prefetch, _each))
anywhere, where, truncate = map(intrinsic, (_anywhere, _where, _truncate))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
