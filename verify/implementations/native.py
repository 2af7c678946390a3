"""Kernels with a C signature: in a shared library, or as LLVM IR.

Unless `arguments` says otherwise, a function gets a pointer, a shape and a rank for each input and
then for each output, and then the attributes in order, each list followed by its length. An
optional input that is not given is NULL, NULL and 0.
"""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...ops import Data
from ..judging.faults import Fault, FaultKind
from .adapter import Arguments, BufferKernel
from .subjects import Run

_CTYPES = (ctypes._SimpleCData, ctypes._Pointer, ctypes.Array, ctypes.Structure)


class NativeFunction(BufferKernel):
    def __init__(
        self, address: int, owner: object, arguments: Arguments | None, status: bool
    ) -> None:
        """The code at the address lives as long as its `owner`."""
        super().__init__(arguments)
        self._function = ctypes.CFUNCTYPE(ctypes.c_int if status else None)(address)
        self._owner = owner

    def usual_arguments(self, run: Run, outputs: list[Data]) -> Sequence[Any]:
        arguments: list[Any] = []
        left_out = [None] * (len(run.operator.signature.inputs) - len(run.inputs))
        for tensor in (*run.inputs, *left_out, *outputs):
            arguments += [None, None, 0] if tensor is None else [tensor, tensor.shape, tensor.ndim]
        for value in run.call.plain_attrs.values():
            arguments += [value, len(value)] if isinstance(value, list) else [value]
        return arguments

    def launch(self, run: Run, arguments: Sequence[Any]) -> None:
        placed = [_placed(run, position, value) for position, value in enumerate(arguments, 1)]
        if status := self._function(*map(_as_ctype, placed)):
            raise ValueError(f"it returns the status {status}")


class CFunction(NativeFunction):
    """The function `name` of a shared library.

    `arguments(out, *inputs, **attrs)` gives its arguments, if they are not the usual ones. With
    `status` it returns an int, and refuses a call if that is not 0.
    """

    def __init__(
        self,
        library: str | os.PathLike[str] | ctypes.CDLL,
        name: str,
        arguments: Arguments | None = None,
        *,
        status: bool = False,
    ) -> None:
        if not isinstance(library, ctypes.CDLL):
            # A bare name is looked for on the system's path, but not in the current folder.
            path = Path(library).expanduser()
            library = ctypes.CDLL(str(path.absolute() if path.exists() else path))
        try:
            address = ctypes.cast(library[name], ctypes.c_void_p).value or 0
        except AttributeError:
            problem = f"{library._name} has no function {name!r}"
            raise ValueError(
                f'{problem}; it must not be static, and in C++ needs extern "C"'
            ) from None
        super().__init__(address, library, arguments, status)


class LLVMFunction(NativeFunction):
    """The function `name` in the text of an LLVM module, compiled as it stands. See `CFunction`."""

    def __init__(
        self, text: str, name: str, arguments: Arguments | None = None, *, status: bool = False
    ) -> None:
        from ...codegen.llvm.compiler import load

        try:
            loaded = load(text.removeprefix("\ufeff"), False, name)
        except RuntimeError as error:
            reason = " ".join(str(error).split()).rstrip(" ^")
            raise ValueError(f"cannot compile {name!r}: {reason}") from None
        super().__init__(loaded.address, loaded, arguments, status)


def _placed(run: Run, position: int, value: Any) -> Any:
    """A list of integers goes between guard pages too."""
    if not isinstance(value, list | tuple):
        return value
    if all(isinstance(entry, np.ndarray | None) for entry in value):
        value = [0 if array is None else array.ctypes.data for array in value]
    if not all(isinstance(entry, int | np.integer) for entry in value):
        raise Fault(FaultKind.ERROR, f"argument {position} must hold only integers, or only arrays")
    return run.memory.copy(f"argument {position}", np.array(value, np.int64))


def _as_ctype(value: Any) -> Any:
    match value:
        case np.ndarray():
            return ctypes.c_void_p(value.ctypes.data)
        case np.generic() if value.dtype.kind in "biuf" and value.dtype != "float16":
            return np.ctypeslib.as_ctypes_type(value.dtype.name)(value.item())
        case int():
            return ctypes.c_int64(value)
        case float():
            return ctypes.c_double(value)
        case str():
            return value.encode()
    if value is None or isinstance(value, _CTYPES):
        return value
    raise Fault(FaultKind.ERROR, f"a {type(value).__name__} cannot be passed to native code")
