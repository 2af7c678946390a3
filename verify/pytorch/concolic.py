"""Running a kernel's Python on real tensors whose sizes are symbols, to see what it asks of them.

Unlike a run on fake tensors, it gets past NumPy, C code and `len`. It may miss a branch, so it only
suggests calls.
"""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from ...ops.calls import size_names
from ...shapes.symbolic.evaluate import evaluate
from ...shapes.symbolic.nodes import Expr
from ..exploration import Execution, Inputs
from ..exploration.integers import SymbolicInt, plain, untraced
from ..exploration.path import Start
from ..exploration.stand_ins import stand_in
from .arguments import Arguments
from .fakes import Invoke
from .tensors import storage_of

_LEN = stand_in(len) or len


class ConcolicRun(Execution):
    """It branches as the call `steered` would, though it computes on `tensors`, of any sizes."""

    trusts_frameworks = True

    def __init__(
        self, invoke: Invoke, arguments: Arguments, tensors: Sequence[Any], steered: Arguments
    ) -> None:
        self._real, self.returns_an_input = arguments.numbers, False

        def call(numbers: Mapping[str, Any]) -> None:
            shapes = {
                id(tensor): _Shape(numbers[x] for x in size_names(name, tensor.ndim))
                for name, tensor in zip(arguments.operands, tensors, strict=True)
            }
            with _Sizes(shapes):
                result = invoke(list(tensors), {x: numbers[x] for x in arguments.integers})
            outputs = result if isinstance(result, list | tuple) else [result]
            returned = {storage_of(x) for x in outputs if isinstance(x, torch.Tensor)}
            self.returns_an_input = not returned.isdisjoint(map(storage_of, tensors))

        inputs = Inputs(list(self._real), lambda numbers: ([numbers], {}))
        super().__init__(call, inputs, Start(steered.numbers))

    def plain(self, number: Expr, use: str) -> int:
        return evaluate(number, self._real)

    def digits(self, number: Expr) -> int:
        return evaluate(number, self._real)

    def stand_in(self, function: object) -> Callable[..., Any] | None:
        return _len if function is len else super().stand_in(function)


def _len(value: Any) -> Any:
    return value.shape[0] if isinstance(value, torch.Tensor) and value.ndim else _LEN(value)


class _Shape(tuple[Any, ...]):
    def numel(self) -> Any:
        return prod(self)


class _Sizes(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, shapes: dict[int, _Shape]) -> None:
        super().__init__()
        self._shapes, self._kept = shapes, list[Any]()

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, options = untraced(tree_map)(_plain, (args, kwargs or {}))
        result, name = function(*args, **options), getattr(function, "__name__", "")
        if not args or (shape := self._shapes.get(id(args[0]))) is None:
            return result
        if isinstance(result, torch.Size):
            return shape
        if name in ("size", "numel", "nelement"):
            return shape[(*args, *options.values())[1]] if name == "size" else shape.numel()
        if isinstance(result, torch.Tensor) and result.shape == args[0].shape:
            self._shapes.setdefault(id(result), shape)
            self._kept.append(result)  # so that its identity is not used again
        return result


def _plain(value: Any) -> Any:
    if type(value) is _Shape:
        return torch.Size(map(_plain, value))
    return plain(value, "") if type(value) is SymbolicInt else value
