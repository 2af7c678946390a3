"""A PyTorch operator: its kernel, and the fake function that `torch.compile` takes shapes from."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import ml_dtypes
import numpy as np

from ...ops import Data
from ...ops.declaration.operator import as_outputs
from ...shapes.limits import INT64_MAX
from ..fuzzing.data import Example
from ..judging.faults import Fault, FaultKind
from ..judging.outcomes import Outcome
from ..judging.types import Extent
from .adapter import Adapter
from .base import observe
from .subjects import Run

_FAKE = "the fake function"


class TorchOp(Adapter):
    """`operator(*tensors, **attrs)`: a custom op, one of `torch.ops`, or a lambda that calls one.

    The kernel and the fake function must both refuse invalid calls, unless `validates` is False.
    """

    takes_strides = True

    def __init__(self, operator: Callable[..., Any], *, validates: bool = True) -> None:
        if not callable(operator):
            raise TypeError(f"expected a PyTorch operator, not {type(operator).__name__}")
        # A custom op imports this at its first call, which would be again after each crash.
        import_module("torch._dynamo")
        super().__init__()
        self.function, self.validates = operator, validates

    def execute(self, run: Run) -> list[Data]:
        tensors = list(map(_as_input, run.inputs, run.storages))
        with run.memory.poisoned_heap():
            result = self.function(*tensors, **run.call.plain_attrs)
        return list(map(_as_array, _tensors_in(result)))

    def infer(self, example: Example) -> Outcome:
        import torch
        from torch._subclasses.fake_tensor import FakeTensorMode
        from torch.fx.experimental.symbolic_shapes import ShapeEnv

        def attempt() -> Outcome:
            call = example.call
            with FakeTensorMode(shape_env=ShapeEnv(), allow_fallback_kernels=False):
                dtypes = (getattr(torch, dtype.name) for dtype in call.dtypes)
                blanks = (torch.empty(x, dtype=y) for x, y in zip(call.shapes, dtypes, strict=True))
                fakes = _tensors_in(self.function(*call.arguments(blanks), **call.plain_attrs))
            types = [(list(map(_extent, fake.shape)), _dtype_name(fake)) for fake in fakes]
            return Outcome(_FAKE, inferred=types)

        return observe(_FAKE, attempt)


def _tensors_in(result: Any) -> list[Any]:
    import torch

    tensors = [] if result is None else as_outputs(result)
    if not all(isinstance(tensor, torch.Tensor) for tensor in tensors):
        raise Fault(FaultKind.WRONG_DTYPE, f"the result is no tensor, but {type(result).__name__}")
    return tensors


def _as_input(array: Data | None, storage: Data | None) -> Any:
    """One that is not dense is a view of all its storage, so that it has a storage offset."""
    if array is None or storage is None:
        return None if array is None else _as_tensor(array)
    strides = [stride // array.itemsize for stride in array.strides]
    offset = (array.ctypes.data - storage.ctypes.data) // array.itemsize
    return _as_tensor(storage).as_strided(array.shape, strides, offset)


def _as_tensor(array: Data) -> Any:
    """PyTorch does not know NumPy's bfloat16, so that crosses as its bits, in the same memory."""
    import torch

    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _as_array(tensor: Any) -> Any:
    import torch

    if tensor.dtype == torch.bfloat16:
        return _as_array(tensor.resolve_neg().view(torch.int16)).view(ml_dtypes.bfloat16)
    return tensor.numpy(force=True)


def _dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _extent(size: Any) -> Extent:
    """A size that depends on values is a symbol, with the range that the fake function gave it."""
    if isinstance(size, int):
        return size
    bounds = size.node.shape_env.bound_sympy(size.node.expr)
    return range(int(max(bounds.lower, 0)), int(min(bounds.upper, INT64_MAX)) + 1)
