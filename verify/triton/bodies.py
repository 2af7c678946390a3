"""The Python function that an operator runs on CUDA tensors."""

import gc
import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from types import FrameType, FunctionType
from typing import Any

import torch
from torch._library.custom_ops import OPDEFS

from ..exploration.monitor import is_library
from ..pytorch.registry import BUILT_IN, body_of, overload_called

_KEYS = ("CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd", "", "CPU")
"""Under TRITON_INTERPRET, a kernel for the CPU can launch too."""
_SAMPLES = {"Int": 1, "SymInt": 1, "Float": 1.0, "Bool": False, "Number": 1, "String": ""}


class _Entered(BaseException):
    """Stops a call at the first line of its author's."""


def is_registered_from_python(overload: Any, key: str) -> bool:
    name = overload.name().replace("::", "/")
    return overload.namespace not in BUILT_IN and f"{name}/{key}" in torch.library._impls


def is_only_for_cuda(overload: Any) -> bool:
    """Such an operator cannot be called on the tensors that the interpreter has."""
    return [key for key in _KEYS if is_registered_from_python(overload, key)] == ["CUDA"]


def on_the_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a launcher or an operator in the form that takes the interpreter's tensors."""
    overload = overload_called(function)
    return (overload and is_only_for_cuda(overload) and cuda_body(overload)) or function


@dataclass(frozen=True)
class Positional:
    """A function whose last arguments are passed on as these keywords."""

    function: Callable[..., Any]
    keywords: Sequence[str] = ()

    def __call__(self, *arguments: Any) -> Any:
        count = len(arguments) - len(self.keywords)
        named = dict(zip(self.keywords, arguments[count:], strict=True))
        return on_the_cpu(self.function)(*arguments[:count], **named)


def cuda_body(overload: Any) -> Callable[..., Any] | None:
    """Returns None if the kernel is not a Python function, or cannot be found."""
    if (definition := OPDEFS.get(overload.name())) is None:
        key = next((key for key in _KEYS if is_registered_from_python(overload, key)), None)
        return None if key is None else _registered(overload, "CPU" if key == "CPU" else "CUDA")
    if (wrapper := definition._backend_fns.get("cuda")) is not None:
        function = inspect.getclosurevars(wrapper.__wrapped__).nonlocals["fn"]
        if function is not definition._init_fn:
            return function  # type: ignore[no-any-return]
    return body_of(overload)


@cache
def _registered(overload: Any, device: str) -> Callable[..., Any] | None:
    """`Library.impl` hands a function to C++ for good, so the operator is called to find it."""
    parameters, entered = overload._schema.arguments, list[tuple[Any, dict[str, Any]]]()
    given = {x.name: _sample(x.type) for x in parameters}

    def stop(frame: FrameType, event: str, _: Any) -> None:
        module, code = frame.f_globals.get("__name__"), frame.f_code
        if event == "call" and not is_library(module, code.co_filename):
            entered.append((code, dict(frame.f_locals)))
            raise _Entered

    key = getattr(torch._C.DispatchKey, device)
    keywords = {x.name: given[x.name] for x in parameters if x.kwarg_only}
    positional = [given[x.name] for x in parameters if not x.kwarg_only]
    previous = sys.getprofile()
    sys.setprofile(stop)
    with suppress(_Entered, Exception):
        overload.redispatch(torch._C.DispatchKeySet(key), *positional, **keywords)
    sys.setprofile(previous)
    if not entered:
        return None
    code, variables = entered[0]
    owners = [x for x in gc.get_referrers(code) if type(x) is FunctionType and x.__code__ is code]
    owners = [x for x in owners if _closes_over(x, variables)]
    # With `partial` or a method in between, the function would need more than the operator has.
    takes_all = code.co_argcount + code.co_kwonlyargcount in (0, len(parameters))
    return owners[0] if owners and takes_all else None


def _closes_over(function: FunctionType, variables: dict[str, Any]) -> bool:
    """Functions with one code act alike if their free variables are the same."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return all(name not in variables or variables[name] is x.cell_contents for name, x in cells)


def _sample(kind: Any) -> Any:
    name = kind.kind().removesuffix("Type")
    if name == "List":
        return [_sample(kind.getElementType())]
    return torch.empty(0) if name == "Tensor" else _SAMPLES.get(name)
