"""A call with its elements, and the calls of an overload that follow from those of another.

Guesses say little of an internal overload, which trusts its caller. Its valid calls are those that
a public overload makes, or that autograd makes for one. An `out=` is taken from the result.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ....reports.layouts import DENSE, strides_of
from ...fuzzing.data import Example
from ...pytorch.arguments import Arguments
from ...pytorch.cases import Case
from ...pytorch.elements import fill
from ...pytorch.kernel import bound
from ...pytorch.mutations import operand_of
from ...pytorch.operator import TorchOperator
from ...pytorch.parameters import Parameter
from ...pytorch.tensors import as_array, as_tensor
from .overloads import operator_of, outs_of
from .routes import filled

LAYOUTS = ("channels-last", "transposed", "column-major", "sliced")
GRADIENT = "the gradient"
"""Under this name a case gives the layout of what is passed to autograd."""


@dataclass(frozen=True)
class FilledCall:
    arguments: Arguments
    example: Example

    @cached_property
    def strides(self) -> list[list[int] | None]:
        """None is for a tensor that is dense."""
        arrays = self.example.arrays
        pairs = zip(arrays, self.example.layouts or [DENSE] * len(arrays), strict=True)
        return [
            None if y == DENSE or (x := strides_of(array, y)) == strides_of(array, DENSE) else x[0]
            for array, y in pairs
        ]

    def inputs(self) -> list[Any]:
        """Returns them as the routes take them."""
        return [
            (getattr(torch, array.dtype.name), array.shape, strides, as_tensor(array))
            for array, strides in zip(self.example.arrays, self.strides, strict=True)
        ]

    def run(self, overload: Any, *tensors: Any) -> Any:
        positional, keywords = bound(self.arguments, tensors, {})
        return overload(*positional, **keywords)


def call_of(operator: TorchOperator, case: Case) -> FilledCall | None:
    example = fill(operator, case.arguments, case.seed, None, dict(case.layouts))
    return None if example is None else FilledCall(case.arguments, example)


def derived(source: Any, functional: Any, overload: Any, case: Case) -> FilledCall | None:
    """Returns the call of `overload` that follows from a case of `source`, if one does."""
    if (call := call_of(operator_of(source), case)) is None:
        return None
    tensors = [filled(*x) for x in call.inputs()]
    with suppress(Exception):  # the case is refused
        if source is functional:
            given = _by_name(source, *bound(call.arguments, tensors, {}))
        else:
            given = _recorded(source, functional, call, tensors, dict(case.layouts))
        if overload is not functional:
            results = tree_leaves(functional(**given))
            outs = (x.new_empty(x.shape if case.seed % 2 == 0 else 0) for x in results)
            given |= dict(zip(outs_of(overload), outs, strict=True))
        return _as_call(operator_of(overload).parameters, given)
    return None


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, wanted: Any) -> None:
        super().__init__()
        self._wanted, self.calls = wanted, list[dict[str, Any]]()

    def __torch_dispatch__(self, overload: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if overload is self._wanted:
            self.calls.append(_by_name(overload, args, kwargs or {}))
        return overload(*args, **kwargs or {})


def _recorded(
    caller: Any, wanted: Any, call: FilledCall, tensors: list[Any], layouts: Mapping[str, str]
) -> dict[str, Any]:
    is_backward = "backward" in wanted._opname
    for name, tensor in zip(call.arguments.operands, tensors, strict=True) if is_backward else ():
        is_constant = name.startswith(("running", "random", "target")) or (
            name == "weight" and "loss" in caller._opname
        )
        tensor.requires_grad_(
            not is_constant and (tensor.is_floating_point() or tensor.is_complex())
        )
    with _Recorder(wanted) as recorder:
        result = tree_leaves(call.run(caller, *tensors))[0]
        if is_backward:
            strides, _ = strides_of(as_array(result), layouts.get(GRADIENT, DENSE))
            result.backward(result.new_empty_strided(result.shape, strides).fill_(1))
    return dict(recorder.calls[0])


def _by_name(
    overload: Any, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    names = (argument.name for argument in overload._schema.arguments)
    return {**dict(zip(names, positional, strict=False)), **keywords}


def _as_call(parameters: tuple[Parameter, ...], given: Mapping[str, Any]) -> FilledCall:
    arrays, layouts = [], []

    def plain(parameter: Parameter, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(plain(parameter, item) for item in value)
        if value is None or parameter.kind == "pinned":
            return None
        if parameter.kind == "tensor":
            arrays.append(array := as_array(value).copy())
            fitting = (x for x in (DENSE, *LAYOUTS) if strides_of(array, x)[0] == [*value.stride()])
            layouts.append(next(fitting, DENSE))
            return operand_of(array.dtype.name, array.shape)
        if parameter.kind == "constant":
            return str(value).removeprefix("torch.") if type(value) is not int else None
        return value

    values = tuple(plain(x, given.get(x.name, x.value)) for x in parameters)
    arguments = Arguments(parameters, values)
    return FilledCall(arguments, Example(arguments.call, tuple(arrays), layouts=tuple(layouts)))
