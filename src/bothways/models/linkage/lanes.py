"""Arithmetic on eight adjacent numbers at once, which Numba would do one by one."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 8
# Numba supplies the first argument, which its annotations do not say.
_intrinsic: Any = intrinsic
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def _places(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return [builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer()) for at in arguments[1:]]


@_intrinsic
def add_product(typing: Any, array: Any, out: Any, left: Any, right: Any) -> Any:
    """array[out:out + 8] += array[left:left + 8] * array[right:right + 8]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        places = _places(context, builder, signature, arguments)
        total, a, b = (builder.load(place, align=8) for place in places)
        builder.store(builder.fadd(total, builder.fmul(a, b)), places[0], align=8)

    return types.void(array, types.int64, types.int64, types.int64), emit


@_intrinsic
def any_nonzero(typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [place] = _places(context, builder, signature, arguments)
        differs = builder.fcmp_unordered(
            "!=", builder.load(place, align=8), ir.Constant(_VECTOR, None)
        )
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(differs, bits), ir.Constant(bits, 0))

    return types.boolean(array, types.int64), emit
