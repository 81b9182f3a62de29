"""Hints to the processor, which change no result."""

from typing import Any

from numpy.typing import NDArray


def prefetch(array: NDArray[Any], index: Any) -> None:
    """In a compiled kernel, start loading `array[index]` into the cache. Any index is safe."""


def register() -> None:
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils
    from numba.extending import intrinsic, overload

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        instruction = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        builder.call(instruction, [address, word(0), word(3), word(1)])  # Read, keep in every level, data.

    hint = intrinsic(lambda typing_context, array, index: (types.void(array, types.uintp), emit))
    overload(prefetch, strict=False, jit_options={"forceinline": True})(
        lambda *types: lambda array, index: hint(array, index)
    )
