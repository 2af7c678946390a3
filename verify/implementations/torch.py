"""A PyTorch operator: its kernel, and the fake function that `torch.compile` takes shapes from."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from ...ops import Data
from ...ops.declaration.operator import as_outputs
from ...ops.inference import apply_rule
from ...shapes import ShapeError
from ..judging.faults import Fault, Unsupported
from ..sources.blame import blame
from .adapter import Adapter
from .subjects import Run, output_names

_M_PERTURB = -6


class TorchOp(Adapter):
    """`operator(*tensors, **attrs)`: a custom op, one of `torch.ops`, or a lambda that calls one.

    The kernel and the fake function must both refuse invalid calls, unless `validates` is False.
    """

    def __init__(self, operator: Callable[..., Any], *, validates: bool = True) -> None:
        if not callable(operator):
            raise TypeError(f"expected a PyTorch operator, not {type(operator).__name__}")
        # A custom op imports this at its first call, which would be again after each crash.
        import_module("torch._dynamo")
        super().__init__()
        self._operator, self.validates = operator, validates

    def execute(self, run: Run) -> list[Data]:
        import torch

        tensors = list(map(torch.from_numpy, run.inputs))
        try:
            with _poisoned_heap(run.memory.placement.poison):
                result = self._operator(*tensors, **run.call.plain_attrs)
        except Unsupported:
            raise
        except Exception:
            if not _fits_the_rule(run):
                self._require_fake_refusal(run)
            raise
        if not all(isinstance(each, torch.Tensor) for each in as_outputs(result)):
            raise Fault("wrong dtype", f"the result is no tensor, but {type(result).__name__}")
        outputs = [each.numpy(force=True) for each in as_outputs(result)]
        # If the kernel itself is wrong, the trial says so.
        if _fits_the_rule(run) and run.expected in ([], [(x.shape, x.dtype) for x in outputs]):
            self._compare_fake(run, as_outputs(result))
        return outputs

    def _fake(self, run: Run) -> list[Any]:
        import torch
        from torch._subclasses.fake_tensor import FakeTensorMode
        from torch.fx.experimental.symbolic_shapes import ShapeEnv

        types = [(each.shape, getattr(torch, each.dtype.name)) for each in run.inputs]
        with FakeTensorMode(shape_env=ShapeEnv(), allow_fallback_kernels=False):
            tensors = [torch.empty(shape, dtype=dtype) for shape, dtype in types]
            return as_outputs(self._operator(*tensors, **run.call.plain_attrs))

    def _require_fake_refusal(self, run: Run) -> None:
        try:
            shown = ", ".join(map(_type, self._fake(run)))
        except Exception:
            return
        problem = f"the fake function gives {shown} for a call that the rule and the kernel refuse"
        raise Fault("invalid call accepted by the fake function", problem)

    def _compare_fake(self, run: Run, outputs: list[Any]) -> None:
        try:
            fakes = self._fake(run)
        except Exception as error:
            problem = f"the fake function refuses a call that the kernel accepts: {blame(error)}"
            raise Fault("valid call refused by the fake function", problem) from None
        if len(fakes) != len(outputs):
            problem = f"the fake function gives {len(fakes)} outputs, but the kernel {len(outputs)}"
            raise Fault("wrong shape from the fake function", problem)
        for name, fake, real in zip(output_names(len(fakes)), fakes, outputs, strict=True):
            problem = f"the fake function says {name} is {_type(fake)}, but it is {_type(real)}"
            if fake.ndim != real.ndim or not all(map(_allows, fake.shape, real.shape)):
                raise Fault("wrong shape from the fake function", problem)
            if fake.dtype != real.dtype:
                raise Fault("wrong dtype from the fake function", problem)


@contextmanager
def _poisoned_heap(poison: int) -> Iterator[None]:
    """PyTorch allocates its own outputs. glibc can fill each new block with a byte's complement."""
    set_option = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
    set_option(_M_PERTURB, poison ^ 0xFF)
    try:
        yield
    finally:
        set_option(_M_PERTURB, 0)


def _fits_the_rule(run: Run) -> bool:
    """By shapes and attributes, which are all that a fake function sees."""
    try:
        apply_rule(run.operator, run.call.tensors(), run.call.attrs)
    except ShapeError:
        return False
    return True


def _bounds(size: Any) -> tuple[Any, Any]:
    """A size that depends on values is a symbol, with the range that the fake function gave it."""
    if isinstance(size, int):
        return size, size
    found = size.node.shape_env.bound_sympy(size.node.expr)
    return found.lower, found.upper


def _allows(size: Any, actual: int) -> bool:
    low, high = _bounds(size)
    return bool(low <= actual <= high)


def _type(tensor: Any) -> str:
    sizes = (
        str(low) if low == high else f"{low}..{high}" for low, high in map(_bounds, tensor.shape)
    )
    return f"{str(tensor.dtype).removeprefix('torch.')}[{', '.join(sizes)}]"
