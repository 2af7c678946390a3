"""What PyTorch has registered for an operator. All use of its private tables is here."""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

from ...shapes import ShapeError

BUILT_IN = ("aten", "prims")


def is_torch_op(function: object) -> bool:
    """Whether it is a custom op, or anything in `torch.ops`."""
    if (torch := sys.modules.get("torch")) is None:
        return False
    kinds = torch.library.CustomOpDef, torch._ops.OpOverload, torch._ops.OpOverloadPacket
    return issubclass(type(function), kinds)


def overload_of(function: Any) -> Any:
    """Returns the overload that an operator stands for, or None for a plain function."""
    if not is_torch_op(function):
        return None
    if not isinstance(function, sys.modules["torch"]._ops.OpOverloadPacket):
        return getattr(function, "_opoverload", function)
    if len(names := function.overloads()) > 1 and "default" not in names:
        raise ShapeError(f"{function} has several overloads, so name one: {', '.join(names)}")
    return getattr(function, "default" if "default" in names else names[0])


def overload_called(function: Any) -> Any:
    """Returns the overload that a call of it is sure to reach, or else None."""
    is_packet = is_torch_op(function) and hasattr(type(function), "overloads")
    return None if is_packet and len(function.overloads()) > 1 else overload_of(function)


def is_composite(overload: Any) -> bool:
    """PyTorch traces through such an operator, so it needs no fake function, and may alias."""
    keys = sys.modules["torch"]._C.DispatchKey
    return bool(overload.has_kernel_for_dispatch_key(keys.CompositeImplicitAutograd))


def may_alias(overload: Any) -> bool:
    return is_composite(overload) or any(x.alias_info for x in overload._schema.returns)


def name_of(function: Any) -> str:
    if is_torch_op(function):
        name = str(function)
        return name if function.namespace in BUILT_IN else name.removesuffix(".default")
    if isinstance(function, partial):
        return name_of(function.func)
    if isinstance(owner := getattr(function, "__self__", None), type):
        return owner.__name__
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def body_of(overload: Any) -> Callable[..., Any] | None:
    """Returns the function that `custom_op` or `triton_op` decorated."""
    if (definition := _definition(overload)) is None:
        return None
    function: Callable[..., Any] = definition._init_fn
    return definition._abstract_fn if is_triton_op(overload) else function


def is_triton_op(overload: Any) -> bool:
    """Such an op's body is its own fake function."""
    definition = _definition(overload)
    return definition is not None and definition._init_fn.__module__ == "torch._library.triton"


def takes_any_device(overload: Any) -> bool:
    """Whether it has one Python body, which runs on the CPU and on any other device."""
    return list(getattr(_definition(overload), "_backend_fns", ())) == [None]


def fake_of(overload: Any) -> Callable[..., Any] | None:
    from torch._library.simple_registry import singleton

    if (definition := _definition(overload)) is not None:
        return definition._abstract_fn  # type: ignore[no-any-return]
    kernel = singleton.find(overload.name()).fake_impl.kernel
    return kernel and inspect.unwrap(kernel.func)  # type: ignore[no-any-return]


def defined_in(module: ModuleType) -> Iterator[Any]:
    """Yields the overloads that a module defines, with `custom_op` or through a `Library`."""
    if (torch := sys.modules.get("torch")) is None:
        return
    from torch._library.custom_ops import OPDEFS
    from torch._library.simple_registry import singleton
    from torch._library.utils import lookup_op

    names = []
    for name, definition in list(OPDEFS.items()):
        if getattr(body_of(definition._opoverload), "__module__", None) == module.__name__:
            names.append(name)
    for value in vars(module).values():
        if issubclass(type(value), torch.library.Library):
            names += sorted(value._op_defs)
    # `torch.library.define` keeps its library to itself, but a fake function knows its file.
    for name, entry in singleton._data.items():
        source = entry.fake_impl.kernel.source if entry.fake_impl.kernel else ""
        if name not in OPDEFS and source.rpartition(":")[0] == vars(module).get("__file__"):
            names.append(name)
    yield from dict.fromkeys(map(lookup_op, names))


def _definition(overload: Any) -> Any:
    from torch._library.custom_ops import OPDEFS

    return OPDEFS.get(overload.name())
