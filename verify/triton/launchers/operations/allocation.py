"""New tensors, and copies."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from .....shapes import Size, maximum, select
from .....shapes.rules.size import Sizes, all_of, within
from .....shapes.symbolic.nodes import TRUE, Equal, Expr
from ....exploration.integers import size_of
from ...traces import ELEMENT
from ..layouts import Layout, dense, like
from ..paths import abandon, decide, implies, require, size
from ..views import Formula, View, new
from .metadata import order_of
from .registry import MODELS, models, sizes

_FILLS = {"empty": None, "zeros": 0, "ones": 1, "rand": 0.5, "randn": 0.5}
_CASTS = {"float": "float32", "double": "float64", "half": "float16", "bfloat16": "bfloat16"}
_CASTS |= {"long": "int64", "int": "int32", "short": "int16", "char": "int8", "byte": "uint8"}
_CASTS |= {"bool": "bool"}


def is_integer(dtype: Any) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex)


def filled_with(value: Any, dtype: Any) -> Expr:
    """Returns what is known of the elements of a tensor that is filled with one value."""
    number = size_of(value)
    if number is None or not is_integer(dtype) or dtype is torch.bool:
        return TRUE
    limits = torch.iinfo(dtype)
    fits = implies((number >= limits.min) & (number <= limits.max))
    return Equal(ELEMENT, number.expression) if fits else TRUE


def _allocate(
    name: str, shape: Sizes, fill: Any, arrange: Callable[[str], Layout] | None, /, **options: Any
) -> Any:
    if options.get("out") is not None or options.get("layout", torch.strided) is not torch.strided:
        return NotImplemented
    require(all_of(x >= 0 for x in shape), "a size is negative")
    dtype = options.get("dtype") or torch.get_default_dtype()
    if arrange is None:
        order = order_of(len(shape), options.get("memory_format"))
        arrange = lambda _: dense(shape, order)  # noqa: E731
    view = new(name, shape, dtype, (), arrange, is_uninitialised=fill is None)
    view.storage.values = filled_with(fill, dtype)
    view.requires_grad = options.get("requires_grad", False)
    return view


def _dtype_of(number: Any) -> Any:
    kinds = {bool: torch.bool, int: torch.int64}
    return kinds.get(number.__class__) or torch.get_default_dtype()


def _of_shape(name: str, *shape: Any, size: Any = None, **options: Any) -> Any:
    return _allocate(name, sizes(shape, size), _FILLS[name], None, **options)


def _new(name: str, view: View, *shape: Any, dtype: Any = None, **options: Any) -> Any:
    return _of_shape(name, *shape, dtype=dtype or view.dtype, **options)


def _like(name: str, fill: Any, input: View, *, dtype: Any = None, **options: Any) -> Any:
    arrange = None
    if options.get("memory_format") in (None, torch.preserve_format):
        arrange = partial(_layout_like, input)
    return _allocate(name, input.shape, fill, arrange, dtype=dtype or input.dtype, **options)


def _layout_like(view: View, name: str) -> Layout:
    if implies(view.contiguity):
        view.take_as_contiguous()
    return like(name, view.shape, view.layout)


for _name, _fill in _FILLS.items():
    MODELS[_name], MODELS[f"new_{_name}"] = partial(_of_shape, _name), partial(_new, _name)
    MODELS[f"{_name}_like"] = partial(_like, f"{_name}_like", _fill)


@models("full")
def _full(size: Any, fill_value: Any, *, dtype: Any = None, **options: Any) -> Any:
    dtype = dtype or _dtype_of(fill_value)
    return _allocate("full", sizes([size]), fill_value, None, dtype=dtype, **options)


@models("new_full")
def _new_full(view: View, size: Any, fill_value: Any, *, dtype: Any = None, **options: Any) -> Any:
    return _full(size, fill_value, dtype=dtype or view.dtype, **options)


@models("full_like")
def _full_like(input: View, fill_value: Any, **options: Any) -> Any:
    return _like("full_like", fill_value, input, **options)


@models("empty_strided")
def _empty_strided(size: Any, stride: Any, **options: Any) -> Any:
    shape, steps = sizes([size]), sizes([stride])
    require(len(shape) == len(steps) and all_of(x >= 0 for x in steps), "the strides are wrong")
    return _allocate("empty_strided", shape, None, lambda _: Layout(steps, steps), **options)


@models("arange")
def _arange(*bounds: Any, dtype: Any = None, **options: Any) -> Any:
    if not bounds or any(size_of(x) is None for x in bounds) or {"end", "step"} & set(options):
        return NotImplemented
    ends = slice(*map(size, bounds))
    start, step = (
        Size(default if x is None else x) for x, default in ((ends.start, 0), (ends.step, 1))
    )
    if not decide(step > 0):
        return NotImplemented
    require(ends.stop >= start, "the bounds do not fit the step")
    length = (ends.stop - start + step - 1) // step
    view = _allocate("arange", (length,), 0.5, None, dtype=dtype or torch.int64, **options)
    if view.dtype is torch.int64 or filled_with(0, view.dtype) is not TRUE:
        limits = torch.iinfo(view.dtype)
        fits = (start >= limits.min) & (ends.stop <= limits.max + 1)
        is_within = (Size(ELEMENT) >= start) & (Size(ELEMENT) < ends.stop)
        view.storage.values = (is_within if implies(fits) else is_within | ~fits).expression
    return view


@models("randint")
def _randint(*given: Any, size: Any = None, dtype: Any = None, **options: Any) -> Any:
    *bounds, shape = given if size is None else (*given, size)
    low, high = sizes([0, *bounds][-2:])
    require(low < high, "the range is empty")
    view = _allocate("randint", sizes([shape]), 0.5, None, dtype=dtype or torch.int64, **options)
    view.storage.values = within(Size(ELEMENT) - low, high - low).expression
    return view


MODELS["randperm"] = lambda n, **options: _randint(maximum(size(n), 1), [n], **options)
MODELS["linspace"] = lambda start, end, steps, **options: _of_shape("rand", steps, **options)
MODELS["eye"] = lambda n, m=None, **options: _of_shape("rand", n, n if m is None else m, **options)


@models("as_tensor")
def _as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Any:
    return _to(data, dtype=dtype, device=device) if type(data) is View else _tensor(data, dtype)


@models("tensor")
def _tensor(data: Any, dtype: Any = None, device: Any = None, **options: Any) -> Any:
    if type(data) is View:
        return _to(data, dtype=dtype, copy=True)
    is_list = isinstance(data, list | tuple)
    numbers = list(data) if is_list else [data]
    if not all(isinstance(number, int | float) for number in numbers):
        return NotImplemented
    kinds = {_dtype_of(number) for number in numbers} or {torch.get_default_dtype()}
    dtype = dtype or max(kinds, key=lambda kind: (kind.is_floating_point, kind.itemsize))
    view = _allocate("tensor", (Size(len(numbers)),) * is_list, 0.5, None, dtype=dtype, **options)
    facts = [filled_with(number, dtype) for number in numbers]
    is_exact = dtype is torch.int64 and all(size_of(number) is not None for number in numbers)
    if facts and (is_exact or TRUE not in facts):
        view.entries = tuple(map(size, numbers))
        view.storage.values = (~all_of(x != Size(ELEMENT) for x in view.entries)).expression
        view.formula = None if is_list else Formula(view.entries[0].expression)
    return view


def copy_of(view: View, dtype: Any, arrange: Callable[[str], Layout] | None = None) -> View:
    """A copy of memory that nothing has written is as good as uninitialised itself."""
    old = view.storage
    is_blank = old.is_uninitialised and not old.version
    traits = {"is_uninitialised": is_blank, "copied_from": old.source}
    made = new("copy", view.shape, dtype, () if is_blank else [view], arrange, **traits)
    if is_integer(dtype) and is_integer(view.dtype) and _holds(dtype, view.dtype):
        made.storage.values = old.lasting_values
        if (dtype is torch.bool) == (view.dtype is torch.bool) and not old.version:
            made.formula, made.entries = view.formula and view.element, view.entries
    return made


def _holds(wide: Any, narrow: Any) -> bool:
    return bool(torch.promote_types(wide, narrow) is wide)


@models("clone")
def _clone(input: View, *, memory_format: Any = None) -> Any:
    return _to(input, copy=True, memory_format=memory_format)


@models("to", "cuda")
def _to(view: View, *targets: Any, copy: bool = False, **options: Any) -> Any:
    """A copy on the CPU passes for one on the device, since no kernel could take it."""
    dtypes = [x.dtype if type(x) is View else x for x in (*targets, options.get("dtype"))]
    dtype = next((x for x in dtypes if isinstance(x, torch.dtype)), view.dtype)
    devices = [x for x in (*targets, options.get("device")) if isinstance(x, str | torch.device)]
    copy |= [x for x in targets if type(x) is bool][1:] == [True]  # it follows `non_blocking`
    is_changed = copy or dtype is not view.dtype or any("cuda" not in str(x) for x in devices)
    if (memory_format := options.get("memory_format")) in (None, torch.preserve_format):
        return copy_of(view, dtype, partial(_layout_like, view)) if is_changed else view
    order = order_of(view.rank, memory_format)
    arrange = lambda _: dense(view.shape, order)  # noqa: E731
    return copy_of(view, dtype, arrange) if is_changed else NotImplemented


@models("type")
def _type(view: View, dtype: Any = None, non_blocking: bool = False) -> Any:
    if not isinstance(dtype, torch.dtype):
        abandon("cannot follow the name of a tensor's type")
    return _to(view, dtype)


MODELS["cpu"] = lambda view: _to(view, "cpu")
MODELS["new_tensor"] = lambda view, data, dtype=None, **_: _tensor(data, dtype or view.dtype)
MODELS["type_as"] = _to
for _name, _cast in _CASTS.items():
    MODELS[_name] = partial(_to, dtype=getattr(torch, _cast))


@models("contiguous")
def contiguous(view: View, memory_format: Any = None) -> View:
    """An input and its copy are alike to a kernel, so that the path need not tell them apart."""
    if memory_format not in (None, torch.contiguous_format):
        order = order_of(view.rank, memory_format)
        if MODELS["is_contiguous"](view, memory_format):
            return view
        return copy_of(view, view.dtype, lambda _: dense(view.shape, order))
    contiguity = view.contiguity
    is_plain = view.storage.memory.is_input and not is_integer(view.dtype)
    if not is_plain or implies(contiguity) or implies(~contiguity):
        return view if view.is_contiguous() else copy_of(view, view.dtype)
    fresh = dense(view.shape)
    pairs = zip(view.layout.strides, fresh.strides, strict=True)
    either = (None if x is None or y is None else select(contiguity, x, y) for x, y in pairs)
    layout = replace(fresh, strides=tuple(either))
    made = new(f"{view.name}.contiguous", view.shape, view.dtype, [view], lambda _: layout)
    made.storage.original = view
    return made


@models("zero_", "fill_")
def _fill_in_place(view: View, value: Any = 0) -> View:
    view.overwrite([value] if type(value) is View else [], filled_with(value, view.dtype))
    return view


@models("uniform_", "normal_", "random_", "bernoulli_", "exponential_")
def _randomise(view: View, *_: Any, **__: Any) -> View:
    view.overwrite([])
    return view
