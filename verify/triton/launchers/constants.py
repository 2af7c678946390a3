"""Real tensors, such as a module's weights. PyTorch itself computes with them.

Floats may have any values by the next call, and so may integers that a call changes. So the
launcher never gets the values that those have now, nor those of what is computed from them.
"""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from ...exploration.approximations import SymbolicFloat
from ...exploration.integers import active, untraced
from .operations.computation import tags_of
from .paths import path
from .tensors import StandIn, call, may_vary, memory_of

_READS = (
    *("item", "tolist", "numpy", "__array__", "__bool__", "__float__", "__int__", "__index__"),
    *("__contains__", "is_nonzero", "equal", "allclose"),
)
_IN_PLACE = ("__setitem__", "__ior__", "__iand__", "__ixor__", "__ilshift__", "__irshift__")
_MOST_LISTED = 4096


class Constants(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, options = getattr(function, "__name__", ""), kwargs or {}
        if active.get() is None or StandIn in types or name == "__get__":
            return function(*args, **options)
        operands = _tensors([args, options])
        varying = [tensor for tensor in operands if may_vary(tensor)]
        if varying and _gives_values_away(name, varying, operands):
            path().circumstances.append("for some values of a tensor that is no argument")
            if name == "tolist" and args[0].is_floating_point() and args[0].numel() <= _MOST_LISTED:
                return _any_floats(args[0].shape)
            return call(name, function, *args, **options)
        result = function(*args, **options)
        is_in_place = name in _IN_PLACE or (name.endswith("_") and not name.endswith("__"))
        written = _tensors([args[:1] if is_in_place else (), options.get("out")])
        _note(operands, written, _tensors(result), bool(varying))
        return result


@untraced
def _tensors(value: Any) -> list[Any]:
    leaves = (x for x in tree_leaves(value) if type(x) is not StandIn)
    return [x for x in leaves if isinstance(x, torch.Tensor) and x.layout is torch.strided]


def _gives_values_away(name: str, varying: list[Any], operands: list[Any]) -> bool:
    """A result's shape may tell of them too."""
    if name == "__getitem__":
        return any(x.dtype is torch.bool and x is not operands[0] for x in varying)
    is_search = (name == "where" and len(operands) == 1) or name.startswith("unique")
    is_shaped = torch.Tag.dynamic_output_shape in tags_of(name) and name != "repeat_interleave"
    return name in _READS or is_search or is_shaped


def _any_floats(shape: Any) -> Any:
    return [_any_floats(shape[1:]) for _ in range(shape[0])] if shape else SymbolicFloat()


def _note(operands: list[Any], written: list[Any], results: list[Any], varies: bool) -> None:
    here, given = path(), set(map(memory_of, operands))
    here.made |= {key: x for x in results if (key := memory_of(x)) not in given}
    fresh = [x for x in results if varies and memory_of(x) not in given]
    for tensor in (x for x in (*written, *fresh) if not x.is_floating_point()):
        if varies or memory_of(tensor) not in here.made:
            here.note_change(memory_of(tensor), tensor)
