"""The innermost loop of an int8 product. It is the one part that names processor instructions.

A *panel* holds the weights of `PANEL` outputs, as `[inputs / 4, PANEL, 4]`. That is the order in which the instructions
take them: each multiplies four neighbouring inputs by four weights, and adds the total to one lane of a register.
Compilers do not find those instructions in a plain loop. Sums of integers are exact, so every processor agrees.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from sctg.core.models.compiled.launch import FEATURES, intrinsic
from sctg.core.models.compiled.scalars import call, emit_prefetch

_BYTE, _SHORT, _INT, _LONG = (ir.IntType(bits) for bits in (8, 16, 32, 64))


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, sums, inputs, weights: call(builder, name, sums.type, sums, inputs, weights)


def _in_two_steps(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """AVX2 adds pairs of products in 16 bits, and then pairs of those in 32."""
    shorts = ir.VectorType(_SHORT, 16)
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, inputs, weights)
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, shorts([1] * 16)))


def _by_widening(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """For any processor."""
    wide = ir.VectorType(_INT, inputs.type.count)
    products = builder.mul(builder.sext(inputs, wide), builder.sext(weights, wide))
    for part in range(4):
        sums = builder.add(sums, builder.shuffle_vector(products, products, sums.type([*range(part, wide.count, 4)])))
    return sums


class _Registers(NamedTuple):
    lanes: int
    """The 32-bit sums that one register holds."""
    rows: int
    """How many rows a tile has. They cost little more than one, since the weights are read once."""
    zero: int
    """What stands for an input of 0, since x86 takes its inputs unsigned."""
    add_products: Callable[..., Any]


_BY_FEATURE = {
    "+avx512vnni": _Registers(16, 8, 128, _instruction("llvm.x86.avx512.vpdpbusd.512")),
    "+avxvnni": _Registers(8, 4, 128, _instruction("llvm.x86.avx512.vpdpbusd.256")),
    "+avx2": _Registers(8, 4, 128, _in_two_steps),
    "+dotprod": _Registers(4, 8, 0, _instruction("llvm.aarch64.neon.sdot.v4i32.v16i8")),
}
_LANES, ROWS, ZERO, _add_products = next(
    (registers for feature, registers in _BY_FEATURE.items() if feature in FEATURES.split(",")),
    _Registers(4, 1, 0, _by_widening),
)
PANEL = 2 * _LANES


def tile(rows: int) -> Any:
    """A compiled function `(inputs, panel, ahead, stride)`, which returns the sums `[rows · PANEL]` of so many rows.

    Each row of `inputs` is an array of 32-bit words, which hold four inputs each.
    As it works, it fetches memory from the address `ahead` on, `stride` bytes for each four inputs.
    """
    lanes, bytes_ = ir.VectorType(_INT, _LANES), ir.VectorType(_BYTE, 4 * _LANES)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        def load(array: Any, kind: Any, index: Any) -> Any:
            return builder.load(builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index]), align=1)

        inputs, panel = (context.make_array(signature.args[at])(context, builder, given[at]) for at in (0, 1))
        length, row_length = builder.extract_value(panel.shape, 0), builder.extract_value(inputs.shape, 1)
        ahead, stride = given[2:]
        totals = [cgutils.alloca_once_value(builder, lanes(None)) for _ in range(2 * rows)]
        with cgutils.for_range(builder, length) as loop:
            wanted = builder.add(ahead, builder.mul(loop.index, stride))
            halves = [builder.add(builder.mul(loop.index, _LONG(2)), _LONG(half)) for half in (0, 1)]
            for line in range(PANEL * 4 // 64 or 1):  # one request for each cache line
                emit_prefetch(builder, builder.add(wanted, builder.lshr(stride, _LONG(1))) if line else wanted)
            weights = [load(panel, bytes_, half) for half in halves]
            for row in range(rows):
                four = load(inputs, _INT, builder.add(builder.mul(row_length, _LONG(row)), loop.index))
                first = builder.insert_element(lanes(None), four, _INT(0))
                repeated = builder.bitcast(builder.shuffle_vector(first, first, lanes(None)), bytes_)
                for total, part in zip(totals[2 * row :], weights, strict=False):
                    builder.store(_add_products(builder, builder.load(total), repeated, part), total)
        sums = cgutils.alloca_once(builder, lanes, len(totals))
        for place, total in enumerate(totals):
            builder.store(builder.load(total), builder.gep(sums, [_INT(place)]))
        return builder.bitcast(sums, _INT.as_pointer())

    def signature(typing: Any, inputs: Any, panel: Any, ahead: Any, stride: Any) -> Any:
        return types.CPointer(types.int32)(inputs, panel, types.int64, types.int64), emit

    return intrinsic(signature)
