"""What kernels need and numba lacks: 16-bit floats, a quick `exp`, prefetching, and arrays on the stack."""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from sctg.core.models.compiled.launch import FEATURES, Array, emit_array, inlined, intrinsic

HAS_HALVES = not {"+f16c", "+neon"}.isdisjoint(FEATURES.split(","))
"""Whether the processor converts between fp16 and fp32."""


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call to one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def emit_prefetch(builder: Any, address: Any) -> None:
    is_write, keep_in_level_2, is_data = (ir.IntType(32)(number) for number in (0, 2, 1))
    pointer = builder.inttoptr(address, ir.IntType(8).as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, is_write, keep_in_level_2, is_data)


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Have the processor start reading memory that is wanted soon. Any address is safe."""
    return types.void(types.int64), lambda context, builder, signature, given: emit_prefetch(builder, given[0])


@intrinsic
def stack_floats(typing: Any, shape: Any) -> Any:
    """An uninitialised array, which lasts until the kernel returns. Do not call it in a loop."""
    kind = types.Array(types.float32, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        lengths = cgutils.unpack_tuple(builder, given[0])
        floats = builder.alloca(ir.FloatType(), reduce(builder.mul, lengths))
        floats.align = 64
        return emit_array(context, builder, kind, floats, lengths)

    return kind(types.UniTuple(types.int64, len(shape))), emit


@intrinsic
def widened(typing: Any, number: Any) -> Any:
    """An element of an fp32 or fp16 tensor, as fp32."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        if number == types.float32:
            return given[0]
        return builder.fpext(builder.bitcast(given[0], ir.HalfType()), ir.FloatType())

    return types.float32(number), emit


@intrinsic
def narrowed(typing: Any, number: Any, array: Any) -> Any:
    """A number as an element of this fp32 or fp16 tensor."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        if array.dtype == types.float32:
            return given[0]
        return builder.bitcast(builder.fptrunc(given[0], ir.HalfType()), ir.IntType(16))

    return array.dtype(types.float32, array), emit


@inlined
def exp(power: Any) -> Any:
    """Powers are clipped to ±80. Unlike the C library's `exp`, this one compiles to vector instructions."""
    power = min(max(power, np.float32(-80)), np.float32(80)) * np.float32(1.44269504)
    whole = np.int32(power + np.float32(127.5))  # the exponent, as a float stores it
    rest = (power - (np.float32(whole) - np.float32(127))) * np.float32(0.69314718)
    series = np.float32(1 / 720)
    for factorial in (120, 24, 6, 2, 1, 1):
        series = series * rest + np.float32(1 / factorial)
    return series * np.int32(whole << 23).view(np.float32)


@inlined
def fetch(line: Array, length: int) -> None:
    """Prefetch an array of this length."""
    for at in range(0, length * line.itemsize, 64):
        prefetch(np.int64(line.ctypes.data) + at)
