"""Compiling a kernel, keeping its machine code on disk, and running it on torch's threads.

numba could cache and thread a kernel itself. But its cache is a pickle, and its threads would compete with torch's.
"""

import ctypes
import inspect
import struct
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import numba.extending
import torch
from llvmlite import ir
from numba import types
from numba.core.codegen import get_host_cpu_features
from torch import Tensor

from sctg.core.models.kept import Kept


def _features() -> str:
    """LLVM's names for what the processor can do."""
    if numba.config.CPU_FEATURES is not None:
        return str(numba.config.CPU_FEATURES)
    # LLVM lists few of ARM's features, but uses them all on a processor that it knows by name.
    has = torch.cpu.get_capabilities()
    arm = {"+neon": has.get("neon"), "+dotprod": has.get("dot") and CPU != "generic"}
    return ",".join(filter(None, [get_host_cpu_features(), *(name for name in arm if arm[name])]))


CPU = numba.config.CPU_NAME or llvm.get_host_cpu_name()
FEATURES = _features()

# A kernel neither allocates nor raises, so its code needs nothing of numba when it is loaded again.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "nnan"}}
_ELEMENTS = {
    torch.float32: types.float32,
    torch.float16: types.uint16,  # numba has no such type, so a kernel sees the bits
    torch.int8: types.int8,
    torch.int32: types.int32,
    torch.int64: types.int64,
}
_COMPILING = threading.Lock()

Array = Any
"""A tensor, as a kernel sees it."""
Argument = Tensor | int | float
Kind = tuple[torch.dtype, int] | type | int
"""What a kernel is compiled for: a tensor's type and number of axes, a number's type, or a `Constant`."""

intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic
"""Marks a function that returns a signature, and a function that emits LLVM code for it."""


class Constant(int):
    """An argument that is compiled into the kernel, such as the length of an inner loop."""


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a function that kernels call."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


class Kernel:
    """Wraps `function(first, last, *arguments)`, which does the tasks in `range(first, last)`.

    Arguments are contiguous CPU tensors, which it sees as arrays, and numbers. It returns nothing, and no index is
    checked.
    """

    def __init__(self, function: Callable[..., None], *given: Argument) -> None:
        self._function, self._given = function, given
        self._kinds, self._words = _described(given)

    def given(self, *arguments: Argument) -> "Kernel":
        """The kernel with its first arguments fixed, which makes each call cheaper."""
        return Kernel(self._function, *self._given, *arguments)

    def __call__(self, tasks: int, *arguments: Argument) -> None:
        kinds, words = _described(arguments)
        _owner, address = _loaded(self._function, self._kinds + kinds)
        if _parallel_for()(0, tasks, 1, address, self._words + words):
            raise RuntimeError(f"torch could not run {self._function.__name__}")


def _described(arguments: Sequence[Argument]) -> tuple[tuple[Kind, ...], bytes]:
    """The arguments' kinds, and 64-bit words that hold each number and each tensor's address and shape."""
    kinds: list[Kind] = []
    words: list[int] = []
    for argument in arguments:
        if isinstance(argument, int):
            kinds.append(argument if isinstance(argument, Constant) else int)
            words.append(argument)
        elif isinstance(argument, float):
            kinds.append(float)
            words += struct.unpack("q", struct.pack("d", argument))
        elif argument.is_cpu and argument.is_contiguous():
            shape = argument.shape
            kinds.append((argument.dtype, len(shape)))
            words += argument.data_ptr(), *shape
        else:
            raise ValueError("a kernel takes only contiguous tensors on the CPU")
    return tuple(kinds), struct.pack(f"{len(words)}q", *words)


@cache
def _parallel_for() -> Any:
    """From torch's stable C interface. It gives each thread a range of tasks."""
    windows = Path(torch.__file__).with_name("lib") / "torch_cpu.dll"
    function = ctypes.CDLL(str(windows) if windows.exists() else torch._C.__file__).torch_parallel_for
    function.argtypes = *[ctypes.c_int64] * 3, ctypes.c_void_p, ctypes.c_char_p
    return function


@cache
def _loaded(function: Callable[..., None], kinds: tuple[Kind, ...]) -> tuple[object, int]:
    """The owner of a kernel's machine code, which must be held while the code runs, and the code's address."""
    with _COMPILING:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(CPU, FEATURES, 3, jit=True)

        def make() -> dict[str, Tensor]:
            code = machine.emit_object(_compiled(function, kinds))
            return {"code": torch.frombuffer(bytearray(code), dtype=torch.uint8)}

        source = inspect.getsource(function)  # it need not be in this folder
        kept = Kept(source, repr(kinds), CPU, FEATURES, numba.__version__, sources=("compiled/*",))
        code = kept.tensors("kernel", make, torch.device("cpu"))["code"].numpy().tobytes()
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        return engine, engine.get_function_address("kernel")


def _compiled(function: Callable[..., None], kinds: tuple[Kind, ...]) -> Any:
    """An LLVM module with the C function `kernel(first, last, words)`."""
    body, unpacked = inlined(function), _unpacker(kinds)

    @numba.cfunc(types.void(types.int64, types.int64, types.CPointer(types.int64)), **_OPTIONS)  # type: ignore[untyped-decorator]
    def entry(first: int, last: int, words: Any) -> None:
        body(first, last, *unpacked(words))

    module = llvm.parse_assembly(entry.inspect_llvm())
    module.get_function(entry.native_name).name = "kernel"
    return module


def _numba_type(kind: Kind) -> Any:
    if isinstance(kind, tuple):
        return types.Array(_ELEMENTS[kind[0]], kind[1], "C")
    return types.float32 if kind is float else types.int64


def _unpacker(kinds: tuple[Kind, ...]) -> Any:
    """A compiled function that turns `_described`'s words back into arguments."""
    members = [_numba_type(kind) for kind in kinds]

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        def constant(number: Any) -> Any:
            return context.get_constant(types.int64, number)

        words = (builder.load(builder.gep(given[0], [constant(place)])) for place in range(5 * len(kinds)))
        values = []
        for kind, member in zip(kinds, members, strict=True):
            word = next(words)
            if isinstance(kind, tuple):
                values.append(emit_array(context, builder, member, word, [next(words) for _ in range(kind[1])]))
            elif kind is float:
                bits = builder.bitcast(word, context.get_value_type(types.float64))
                values.append(context.cast(builder, bits, types.float64, member))
            else:
                values.append(word if kind is int else constant(kind))
        return context.make_tuple(builder, signature.return_type, values)

    return intrinsic(lambda typing, words: (types.Tuple(members)(words), emit))


def emit_array(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    """Emit a contiguous array over the memory at an address or pointer."""
    array = context.make_array(kind)(context, builder)
    size = context.get_constant(types.int64, kind.dtype.bitwidth // 8)
    strides = [size]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = (builder.inttoptr if address.type == ir.IntType(64) else builder.bitcast)(address, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()
