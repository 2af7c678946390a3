"""What each function of `triton.language` does. One is recognised as an object, not by its name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any as Anything

import triton
import triton.language as tl

from ....shapes.symbolic.nodes import TRUE, AtMost, Expr, Less, Max, Select
from ....shapes.symbolic.polynomials import multiply, scale
from . import blocks, memory
from .arithmetic import binary
from .choices import where
from .conversions import as_mask, as_tensor, broadcast, cast, constexpr, dtype_of, lifted, size
from .recorder import Recorder
from .values import (
    Block,
    Float,
    Integer,
    SomeType,
    Unknown,
    Value,
    Window,
    flattened,
    float_of,
    is_plain,
    may_point,
    may_wrap,
    unknown_among,
)

Model = Callable[..., Value]


def _operator(name: str) -> Model:
    def apply(recorder: Recorder, x: Value, y: Value, *_: Value, **__: Value) -> Value:
        is_weak = name not in ("min", "max") and not is_plain(x, y)
        operands = (x, y) if is_weak else (as_tensor(recorder, x), as_tensor(recorder, y))
        return binary(recorder, name, *operands)

    return apply


def _absolute(recorder: Recorder, x: Value) -> Value:
    if not isinstance(x := as_tensor(recorder, x), Integer) or x.is_boolean:
        return x
    term = Select(Less(x.term, 0), scale(x.term, -1), x.term)
    return replace(x.checked(), term=term, unchecked=recorder.line)


def _floats(recorder: Recorder, *operands: Value, **named: Value) -> Value:
    """Stands for an elementwise function that gives floats."""
    every = map(lifted, (*operands, *named.values()))
    return float_of(*broadcast(recorder, *(x for x in every if isinstance(x, Block))))


def _random(recorder: Recorder, *operands: Value, **named: Value) -> Value:
    """The generator wraps on purpose, so a run could not confirm a wrap in a seed or an offset."""
    given, name = _floats(recorder, *operands, **named), f"random numbers at {recorder.line}"
    recorder.put_aside(name, given.wraps, "goes into a random number")
    return Float(given.shape, wraps=recorder.taken_back([name] * bool(given.wraps)))


def _static_assert(recorder: Recorder, cond: Value, msg: Value = "") -> None:
    if isinstance(test := lifted(cond), Integer):
        recorder.require(test.condition, "a `static_assert`")


def _nothing(*_: Value, **__: Value) -> None:
    """Stands for a hint, a message, or an assertion that only a debug build makes."""


def _hint(recorder: Recorder, input: Value, values: Value) -> Value:
    return input


_FLOATS = "exp exp2 log log2 cos sin sqrt sqrt_rn rsqrt erf floor ceil fdiv div_rn fma clamp"
_LIBRARY_FLOATS = (
    f"{_FLOATS} tanh tan atan atan2 asin acos sinh cosh asinh acosh atanh expm1 log1p log10 exp10 "
    "pow erfc erfinv cbrt hypot rint round trunc nearbyint fmod copysign lgamma tgamma "
    "fast_expf fast_logf fast_dividef fast_sinf fast_cosf fast_tanf fast_powf"
)
_ATOMICS = [f"atomic_{name}" for name in ("add", "max", "min", "and", "or", "xor")]
_TAKES_ANYTHING: dict[str, Model] = {
    "program_id": lambda recorder, axis: Integer(term=recorder.program_id(axis)),
    "num_programs": lambda recorder, axis: Integer(term=recorder.grid[axis]),
    "load": memory.load,
    "store": memory.store,
    **dict.fromkeys(_ATOMICS, memory.atomic),
    "atomic_add": memory.accumulate,
    "atomic_xchg": memory.exchange,
    "atomic_cas": memory.compare_and_swap,
    "make_block_ptr": memory.window,
    "advance": memory.advance,
    "make_tensor_descriptor": memory.descriptor,
    "load_tensor_descriptor": memory.through_descriptor("load"),
    "store_tensor_descriptor": memory.through_descriptor("store"),
    "static_assert": _static_assert,
    **dict.fromkeys(["static_print", "device_print", "device_assert"], _nothing),
    **dict.fromkeys(["assume", "debug_barrier"], _nothing),
}
_FUNCTIONS: dict[str, Model] = {
    "arange": blocks.arange,
    "full": blocks.full,
    "cast": lambda recorder, input, dtype, *_, **__: cast(recorder, input, dtype),
    "to_tensor": as_tensor,
    "where": where,
    "abs": _absolute,
    "minimum": _operator("min"),
    "maximum": _operator("max"),
    **{name: _operator(name) for name in ("add", "sub", "mul")},
    **dict.fromkeys([*_FLOATS.split(), "sigmoid"], _floats),
    "softmax": blocks.softmax,
    **dict.fromkeys(["rand", "randn"], _random),
    **dict.fromkeys(["multiple_of", "max_contiguous", "max_constancy"], _hint),
    "expand_dims": blocks.expand_dims,
    "trans": blocks.permute,
    "permute": blocks.permute,
    "broadcast_to": blocks.broadcast_to,
    "broadcast": lambda recorder, input, other: (*broadcast(recorder, input, other),),
    "reshape": blocks.reshape,
    "view": partial(blocks.reshape, can_reorder=True),
    "flip": blocks.flip,
    "split": blocks.split,
    "join": blocks.join,
    "gather": blocks.gather,
    "sort": blocks.sort,
    **dict.fromkeys(["max", "min"], blocks.extremum),
    **dict.fromkeys(["argmax", "argmin"], blocks.position),
    "sum": blocks.total,
    "cumsum": blocks.cumsum,
    "dot": blocks.dot,
}
_INLINED = ("cdiv", "swizzle2d", "zeros", "zeros_like", "ravel", "interleave")
"""These are short `@jit` functions, so Triton's own source serves as their model."""
_DESCRIPTOR_METHODS = {
    "load": memory.through_descriptor("load"),
    "store": memory.through_descriptor("store"),
    **dict.fromkeys(_ATOMICS, memory.through_descriptor("atomic")),
}


class Method:
    """A function of the language, or a model of one, with its first argument."""

    def __init__(self, function: Anything, owner: Value) -> None:
        self.function, self.owner = function, owner


def is_of_language(function: Anything) -> bool:
    return str(getattr(function, "__module__", "")).startswith("triton.language")


def is_inlined(function: Anything) -> bool:
    if not isinstance(function, triton.JITFunction):
        return False
    return not is_of_language(function) or function.__name__ in _INLINED


def call(recorder: Recorder, function: Anything, *operands: Value, **named: Value) -> Value:
    """Calls anything but a function that is inlined."""
    name, arguments = getattr(function, "__name__", ""), (*operands, *named.values())
    is_builtin = getattr(tl, name, None) is function
    if function in _DESCRIPTOR_METHODS.values() or function is _logical:
        return function(recorder, *operands, **named)
    if is_builtin and name in _TAKES_ANYTHING:
        return _TAKES_ANYTHING[name](recorder, *operands, **named)
    if function is print:
        return None
    if function is min or function is max:
        return reduce(partial(binary, recorder, name), flattened(operands))
    if function is tl.constexpr or (function is len and isinstance(operands[0], tuple)):
        return operands[0] if function is tl.constexpr else len(operands[0])
    is_jit = isinstance(function, triton.JITFunction) or tl.core.is_builtin(function)
    if not is_jit and not isinstance(function, Unknown) and is_plain(*arguments):
        return unwrapped(function(*operands, **named))
    if is_builtin and name in _FUNCTIONS:
        return unknown_among(*arguments) or _FUNCTIONS[name](recorder, *operands, **named)
    return _unlisted(recorder, function, name, arguments, named)


def _unlisted(
    recorder: Recorder, function: Anything, name: str, arguments: Value, named: Value
) -> Value:
    if isinstance(function, Unknown) and not may_point(function, *arguments):
        return unknown_among(function, *arguments)
    if name == "next_power_of_2" and str(function.__module__).startswith("triton"):
        return _next_power_of_two(recorder, size(recorder, *arguments))
    if name == "cdiv" and str(function.__module__).startswith("triton"):
        rounded_up = binary(recorder, "sub", binary(recorder, "add", *arguments), 1)
        return binary(recorder, "floordiv", rounded_up, arguments[1])
    if function is float:
        return cast(recorder, arguments[0], tl.float32)
    if function is int:
        return arguments[0] if isinstance(arguments[0], Integer) else recorder.unknown("`int`")
    bodies = [x for x in arguments if isinstance(x, triton.JITFunction)]
    touches = any(word in body.src for body in bodies for word in ("load", "store", "atomic"))
    is_assembly = name == "inline_asm_elementwise" and not _is_pure(arguments, named)
    if may_point(*arguments) or touches or is_assembly or not is_of_language(function):
        raise recorder.unmodelled(f"a call of `{name}`" if name else "this call")
    if function.__module__.endswith("libdevice") and not unknown_among(*arguments):
        if name in _LIBRARY_FLOATS.split():
            return _floats(recorder, *arguments)
        if name in ("isnan", "isinf", "finitef", "isfinited"):
            return as_mask(recorder, _floats(recorder, *arguments))
    return recorder.unknown(f"`{name}`", may_wrap=may_wrap(*arguments))


def _next_power_of_two(recorder: Recorder, n: Expr) -> Value:
    recorder.need(AtMost(0, n), "`next_power_of_2` of a negative number")
    return constexpr(Max(*(Select(Less(2**power // 2, n), 2**power, 0) for power in range(64))))


def _is_pure(arguments: Value, named: Value) -> bool:
    return bool(named["is_pure"] if "is_pure" in named else arguments[4])


def _logical(recorder: Recorder, owner: tuple[str, Value], other: Value) -> Value:
    name, value = owner
    return binary(recorder, name, as_mask(recorder, value), as_mask(recorder, other))


def unwrapped(value: Value) -> Value:
    """Returns a value from outside the kernel in the form that the walk has for it."""
    if isinstance(value, tl.constexpr):
        return unwrapped(value.value)
    return tuple(map(unwrapped, value)) if type(value) in (tuple, list, tl.tuple) else value


def attribute(recorder: Recorder, owner: Value, name: str) -> Value:
    if isinstance(owner, int | float) and name in ("to", "cast", "value"):
        owner = owner if name == "value" else lifted(owner)
    is_constexpr = isinstance(owner, Integer) and owner.is_constexpr is TRUE
    if name == "value" and (is_constexpr or isinstance(owner, int | float | str | Float)):
        return owner
    if isinstance(owner, Window):
        return _of_window(owner, name)
    if isinstance(owner, SomeType):
        return owner if name == "scalar" else recorder.unknown("this value's dtype", may_wrap=False)
    if not isinstance(owner, Block | Unknown):
        return unwrapped(getattr(owner, name))
    if name in ("logical_and", "logical_or"):
        return Method(_logical, (name.removeprefix("logical_") + "_", owner))
    if name not in ("T", "shape", "numel", "dtype", "type") and hasattr(tl.tensor, name):
        return Method(getattr(tl, "cast" if name == "to" else name), owner)
    if isinstance(owner, Unknown):
        return owner
    if name == "T":
        return blocks.permute(recorder, owner, 1, 0)
    if name in ("dtype", "type"):
        return dtype_of(as_tensor(recorder, owner))
    sizes = {
        "shape": tuple(map(constexpr, owner.shape)),
        "numel": constexpr(multiply(*owner.shape)),
    }
    return sizes[name]


def _of_window(window: Window, name: str) -> Value:
    if name == "block_shape":
        return tuple(map(constexpr, window.block_shape))
    if name in ("dtype", "type"):
        return window.base.dtype if window.is_descriptor else tl.pointer_type(window.base.dtype)
    if name in ("shape", "strides"):
        return getattr(window, name)
    return Method(tl.advance if name == "advance" else _DESCRIPTOR_METHODS[name], window)
