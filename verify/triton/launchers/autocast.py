"""Autocast on CUDA. The caller may have it off, or on with either of two dtypes."""

import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch
from torch.amp import autocast_mode

from ...exploration.integers import active, untraced
from ..patching import Patch
from .paths import STAND_INS, abandon, path
from .views import View, views_in

_CALLERS = object()
"""Stands for the caller's setting, as long as nothing depends on it."""
_HALVES = (torch.float16, torch.bfloat16)
_LOWERED = ("matmul", "mm", "bmm", "mv", "addmm", "baddbmm", "addmv", "linear", "einsum", "prelu")
_PROMOTED = ("addcdiv", "addcmul", "atan2", "dot", "index_put", "scatter_add")
"""These run in the widest dtype of their operands, as they do without autocast."""
_CALL_A_WIDENED_ONE = ("linalg_norm", "normalize", "square")


def _callers() -> int:
    """Returns 0 if the caller has autocast off, and else a position in `_HALVES`, from 1."""
    here = path()
    if "autocast" not in here.modes:
        here.modes["autocast"] = choice = here.choose("autocast", 1 + len(_HALVES))
        here.circumstances += [f"under autocast to {_HALVES[choice - 1]}"] * bool(choice)
    return here.modes["autocast"]


@untraced
def is_enabled() -> bool:
    return bool(_callers() if (stated := _stated(0)) is _CALLERS else stated)


@untraced
def _dtype() -> Any:
    return _HALVES[max(_callers() - 1, 0)] if (stated := _stated(1)) is _CALLERS else stated


def _stated(part: int) -> Any:
    """Returns what the innermost `autocast` says of being enabled, or of the dtype."""
    return next((x[part] for x in reversed(path().autocasts) if x[part] is not None), _CALLERS)


def recast(name: str, result: Any, arguments: list[Any]) -> None:
    """Gives the result of one of PyTorch's operations the dtype that it has under autocast."""
    if type(result) is not View or result in views_in(arguments):
        return
    if result.known_dtype not in (*_HALVES, torch.float32) or name in _PROMOTED:
        return
    if any(isinstance(x, torch.dtype) for x in arguments):
        return
    if name == "div" and type(arguments[0]) is not View:
        name = "reciprocal"  # that is how Python's `1 / x` is computed
    if name in _LOWERED:
        result.known_dtype = _dtype() if is_enabled() else result.dtype
    elif result.dtype in _HALVES and name in _widened() and is_enabled():
        result.known_dtype = torch.float32


@cache
def _widened() -> frozenset[str]:
    registered = torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCUDA")
    names = (name.removeprefix("aten::").partition(".")[0] for name in registered)
    return frozenset([*names, *_CALL_A_WIDENED_ONE])


def patches() -> Iterator[Patch]:
    """PyTorch's own decorators ask too, and without a GPU its `autocast` would turn itself off."""
    answers = {
        "is_autocast_enabled": is_enabled,
        "get_autocast_dtype": _dtype,
        "get_autocast_gpu_dtype": _dtype,
        "set_autocast_enabled": _unmodelled,
        "set_autocast_dtype": _unmodelled,
        "set_autocast_gpu_dtype": _unmodelled,
    }
    for name, answer in answers.items():
        real = getattr(torch, name)
        STAND_INS[id(real)] = ours = _on_cuda(real, answer)
        yield torch, name, ours
    yield torch.autocast, "__init__", _init
    yield torch.autocast, "__enter__", untraced(_enter)
    yield torch.autocast, "__exit__", _exit


def _on_cuda(real: Callable[..., Any], answer: Callable[[], Any]) -> Callable[..., Any]:
    def function(*args: Any, **options: Any) -> Any:
        devices = {x for x in (*args, *options.values()) if isinstance(x, str)}
        is_ours = active.get() is not None and devices <= {"cuda"}
        if not is_ours:
            return real(*args, **options)
        # `custom_fwd` only keeps these for `custom_bwd`, unless it casts, so no path is spent.
        frame = sys._getframe(1)
        is_kept = frame.f_code.co_name == "decorate_fwd" and frame.f_globals is vars(autocast_mode)
        if is_kept and (answer is _dtype or frame.f_locals["cast_inputs"] is None):
            return _stated(answer is _dtype)
        return answer()

    return function


def _unmodelled() -> None:
    abandon("autocast is followed only as a context manager or a decorator")


def _init(
    block: Any, device_type: str, dtype: Any = None, enabled: bool = True, cache_enabled: Any = None
) -> None:
    vars(block).update(device=device_type, fast_dtype=dtype, _enabled=enabled, is_as_stated=True)


def _enter(block: Any) -> Any:
    here = path()
    if block.device == "cuda":
        # One that was made at import is off, whatever its author stated.
        is_on = block._enabled
        if not (is_on or hasattr(block, "is_as_stated")) and here.choose("autocast stated", 2):
            is_on = True
            here.circumstances.append("if an `autocast` that was made at import is enabled")
        here.autocasts.append((is_on or False, block.fast_dtype))
    return block


def _exit(block: Any, *_: Any) -> None:
    if block.device == "cuda":
        path().autocasts.pop()
