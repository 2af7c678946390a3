"""The stand-in for a tensor, and the one place where PyTorch's calls are turned into models."""

import inspect
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ....shapes import Size
from ....shapes.rules.size import same_sizes, within
from ....shapes.symbolic import nodes
from ....shapes.symbolic.nodes import FALSE, TRUE
from ...exploration.integers import active, current, untraced
from ...exploration.monitor import is_library
from ..traces import ELEMENT
from . import autocast
from .failures import allocation_may_fail
from .layouts import Layout
from .operations import MODELS, PROPERTIES
from .operations.computation import may_give_tensors, model_of, written_keywords
from .paths import abandon, implies, path
from .views import View, new, opaque, views_in

_OPERATORS = {
    **{x: x for x in ("add", "sub", "mul", "pow", "matmul", "eq", "ne", "lt", "le", "gt", "ge")},
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "neg": "neg",
    "abs": "abs",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "invert": "bitwise_not",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}
_RESHAPING_IN_PLACE = (
    *("resize", "resize_as", "set", "as_strided", "t", "transpose", "swapaxes"),
    *("swapdims", "squeeze", "unsqueeze"),
)
_NO_TENSOR = ("tolist", "numpy", "untyped_storage", "storage", "register_hook", "dim_order")
"""These are not modelled, and an opaque tensor could not stand for what they give."""
_BLANK = torch.empty(0, device="meta")


class StandIn(torch.Tensor):  # type: ignore[misc]
    """It is a real tensor to C++, which is stopped if it computes with it."""

    has_symbolic_items = True

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__"):
            return torch.Tensor if name == "__class__" else object.__getattribute__(self, name)
        view = view_of(self)
        if name in view.attributes:
            return view.attributes[name]
        if name in PROPERTIES:
            return _modelled(name, PROPERTIES[name], (self,), {})
        if name == "backward":
            return partial(torch.autograd.backward, self)
        method = getattr(torch.Tensor, name)  # an AttributeError is the real one
        if not callable(method):
            abandon(f"`.{name}` of a tensor is not modelled")
        return partial(call, name, method, self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "requires_grad":
            view_of(self).requires_grad = value
        elif name != "grad" and hasattr(torch.Tensor, name):
            abandon(f"setting `.{name}` of a tensor is not modelled")
        else:
            view_of(self).attributes[name] = value

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return call(getattr(function, "__name__", str(function)), function, *args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, function: Any, *_: Any, **__: Any) -> Any:
        abandon(f"cannot follow a tensor into `{function}`")

    def __len__(self) -> int:
        return operator.index(self.size(0))

    def __iter__(self) -> Any:
        return iter(self.unbind())

    def __index__(self) -> int:
        return operator.index(self.item())

    __int__ = __index__

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, _: str = "") -> str:
        return format(MODELS["numel"](view_of(self))) and "tensor(...)"

    __repr__ = __str__ = __format__
    __hash__ = object.__hash__


def _method(name: str, real: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    return lambda *args: call(name, real, *(args[::-1] if is_reflected else args))


for _short, _name in _OPERATORS.items():
    _real = getattr(operator, f"__{_short}__")
    setattr(StandIn, f"__{_short}__", _method(_name, _real))
    if hasattr(operator, f"__i{_short}__"):
        setattr(StandIn, f"__r{_short}__", _method(_name, _real, is_reflected=True))
        setattr(StandIn, f"__i{_short}__", _method(f"{_name}_", _real))
for _name in ("__getitem__", "__setitem__", "__bool__"):
    setattr(StandIn, _name, _method(_name, getattr(torch.Tensor, _name)))


def view_of(tensor: Any) -> View:
    view, owner = object.__getattribute__(tensor, "__dict__")["view"]
    if owner is not (here := active.get()):
        (here or owner).abandon("cannot follow a tensor into another call or thread")
    return view  # type: ignore[no-any-return]


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: _mapped(change, entry) for key, entry in value.items()}
    if kind in (list, tuple) or kind.__module__ == "torch.return_types":
        return kind([_mapped(change, entry) for entry in value])
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return kind._make(_mapped(change, entry) for entry in value)
    return change(value)


def _wrap(value: Any) -> Any:
    if type(value) is not View:
        return value
    if value.tensor is None:
        value.tensor = torch.Tensor._make_subclass(StandIn, _BLANK)
        object.__getattribute__(value.tensor, "__dict__")["view"] = value, current()
        if (original := value.storage.original) is not None:
            path().maybe_identical.append({id(value.tensor), id(original.tensor)})
    return value.tensor


def _unwrap(value: Any) -> Any:
    if type(value) is StandIn:
        return view_of(value)
    return _constant(value) if isinstance(value, torch.Tensor) else value


def wrapped(value: Any) -> Any:
    return _mapped(_wrap, value)


def unwrapped(value: Any) -> Any:
    return _mapped(_unwrap, value)


def memory_of(tensor: Any) -> int:
    return int(tensor.untyped_storage()._cdata)


def may_vary(tensor: Any) -> bool:
    """Says whether a real tensor may have other values at another call."""
    here, key = path(), memory_of(tensor)
    is_exact = not (tensor.is_floating_point() or tensor.is_complex())
    return not is_exact or key in here.varying or key in here.surroundings.changed


def _constant(tensor: Any) -> View:
    """Returns the view of a real tensor, such as a module's weight."""
    known, key = path().constants, memory_of(tensor)
    shape, steps = tuple(map(Size, tensor.shape)), tuple(map(Size, tensor.stride()))
    layout = Layout(steps, steps, Size(tensor.storage_offset()), may_overlap=False)
    if key not in known:
        known[key] = tensor, new("constant", shape, tensor.dtype, is_real=True).storage
        known[key][1].values = FALSE
    view = View(storage := known[key][1], tensor.dtype, shape, lambda: layout, is_whole=False)
    view.requires_grad = tensor.requires_grad
    is_bounded = tensor.dtype in (torch.int32, torch.int64) and tensor.numel()
    if is_bounded and not storage.version and not may_vary(tensor):
        low, high = int(tensor.min()), int(tensor.max())
        own = within(Size(ELEMENT) - low, high - low + 1).expression
        storage.values = nodes.Any(storage.values, own)  # another view may have other elements
    elif not storage.version:
        storage.values = TRUE
    if not may_vary(tensor):
        path().assumptions.append("only the function changes integer tensors that are no arguments")
    return view


def call(name: str, real: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Stands for the function or method `real`."""
    return _modelled(name, partial(_apply, name, real), args, options)


@untraced
def _modelled(name: str, model: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    try:
        args, options = unwrapped(args), unwrapped(options)
        result = model(*args, **options)
        storages = {view.storage for view in views_in([args, options])}
        if any(view.storage not in storages for view in views_in(result)):
            allocation_may_fail()
        if name not in ("detach", "data") and not name.endswith("_like") and name[:4] != "new_":
            _record_history(list(views_in([args, options])), list(views_in(result)))
        return wrapped(result)
    except Exception as error:
        if any(error is own for own in path().own_errors):
            raise
        abandon(f"cannot follow this call of `{name}`: {error!r}")


def _record_history(operands: list[View], results: list[View]) -> None:
    leaves = frozenset(name for view in operands for name in view.leaves)
    for result in (x for x in results if x.known_dtype is None or x.dtype.is_floating_point):
        is_view = result.storage.original or any(x.storage is result.storage for x in operands)
        result.leaves |= leaves if is_view or torch.is_grad_enabled() else frozenset()
    tracked = [view for view in operands if view.requires_grad]
    for result in results if tracked and torch.is_grad_enabled() else ():
        is_real = result.known_dtype is None or result.dtype.is_floating_point
        if is_real and operands != [result]:
            result.requires_grad = True
            result.history = tuple(dict.fromkeys(x for view in tracked for x in view.history))
            for view in tracked:
                view.uses += 2


def _apply(name: str, real: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    operands = list(views_in([args, options]))
    if (out := options.pop("out", None)) is not None:
        return _into(out, _apply(name, real, *args, **options))
    if name in _NO_TENSOR or (name.removesuffix("_") in _RESHAPING_IN_PLACE and name[-1] == "_"):
        abandon(f"`{name}` is not modelled")
    if name not in MODELS and name.endswith("_") and not name.endswith("__"):
        for view in (changed := list(views_in(args[0])) if args else operands):
            view.modify(x for x in operands if x not in changed)
        return args[0] if args else operands[0]
    if written := written_keywords(name).intersection(options):
        abandon(f"cannot follow `{min(written)}=` of `{name}`")
    model = model_of(name, real)
    is_known = all(view.known_shape is not None for view in operands)
    fits = model and (is_known or name in _FOR_ANY) and _takes(model, args, options)
    if model and fits and (result := model(*args, **options)) is not NotImplemented:
        autocast.recast(name, result, [*args, *options.values()])
        return result
    is_authors = inspect.isfunction(real) and not is_library(real.__module__, inspect.getfile(real))
    if is_authors or any(map(inspect.isroutine, (*args, *options.values()))):
        abandon(f"cannot follow `{name}`, which may run any code")
    if not may_give_tensors(name):
        abandon(f"`{name}` is not modelled")
    result = opaque(name if is_known else next(x.origin for x in operands if x.origin), operands)
    if model is None and not hasattr(torch.ops.aten, name):  # such as a collective
        result.modify(())
    return result


_FOR_ANY = (
    *("__setitem__", "__bool__", "copy_", "item", "size", "stride", "dim", "numel"),
    *("is_contiguous", "element_size", "data_ptr", "equal", "allclose", "requires_grad_"),
)
"""These give no tensor, so that they must answer or give up, even for an opaque one."""


def _takes(model: Callable[..., Any], args: Any, options: dict[str, Any]) -> bool:
    try:
        inspect.signature(model).bind(*args, **options)
    except TypeError:
        return False
    return True


def _into(out: Any, result: Any) -> Any:
    """PyTorch would resize an `out` of another shape."""
    if type(out) is not View or type(result) is not View:
        abandon("cannot follow `out=` with several results")
    if result.known_shape is None or not implies(same_sizes(out.shape, result.shape)):
        abandon("cannot follow an `out=` whose shape need not be that of the result")
    out.overwrite([result])
    return out
