"""A PrimFunc, or a function that TVM has compiled."""

from collections.abc import Sequence
from math import prod
from typing import Any

import ml_dtypes
import numpy as np

from ...ops import Data
from ..judging.faults import TooLargeError
from .adapter import Arguments, BufferKernel
from .subjects import Run


class TVMFunction(BufferKernel):
    """A PrimFunc, which is proved too; or what `tvm.compile` made, or a loaded module's function.

    It gets the inputs and then the outputs, unless `arguments(out, *inputs, **attrs)` gives others.
    """

    alignment = 64

    def __init__(self, function: Any, arguments: Arguments | None = None) -> None:
        import tvm

        from ..tvm.functions import Function

        super().__init__(arguments)
        self.takes_strides, self.arguments = False, arguments
        self.source: Function | None = None
        if isinstance(function, tvm.ir.BaseFunc | tvm.IRModule):
            self.source = Function(function)
            function = self.source.build()
        if isinstance(function, tvm.runtime.Executable):
            function = function.jit()  # once, and not after each crash
        if not callable(function):
            raise TypeError(
                f"expected a PrimFunc or the result of tvm.compile, not {type(function).__name__}"
            )
        self._function, self._from_dlpack = function, tvm.runtime.from_dlpack

    def usual_arguments(self, run: Run, outputs: list[Data]) -> Sequence[Any]:
        return [*run.inputs, *outputs]

    def launch(self, run: Run, arguments: Sequence[Any]) -> None:
        sizes = (size for x in arguments if isinstance(x, np.ndarray) for size in x.shape)
        if max(sizes, default=0) >= 2**31:
            raise TooLargeError("a size of TVM's may have 32 bits, and would wrap unchecked")
        self._function(*(self._tensor(x) if isinstance(x, np.ndarray) else x for x in arguments))

    def _tensor(self, array: Data) -> Any:
        """NumPy's strides take a size of 0 for 1, and TVM refuses those as not compact."""
        if array.dtype == ml_dtypes.bfloat16:  # NumPy does not export it, so it crosses as its bits
            return self._tensor(array.view(np.uint16))._create_view(array.shape, "bfloat16")
        strides = [array.itemsize * prod(array.shape[axis + 1 :]) for axis in range(array.ndim)]
        return self._from_dlpack(np.lib.stride_tricks.as_strided(array, strides=strides))
