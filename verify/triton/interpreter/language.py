"""`triton.language`, switched over to the interpreter for the length of one launch."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
import triton.language as tl
from triton.language.extra import libdevice as declared
from triton.language.extra.cuda import libdevice as implemented
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from ..patching import Patch, patched
from . import reductions
from .arithmetic import numpy_dtype
from .builder import WatchedBuilder
from .rewriting import executable, with_semantic
from .shadows import ORIGIN, blurred, derived


@contextmanager
def interpreted_by(builder: WatchedBuilder) -> Iterator[None]:
    functions: dict[int, Callable[..., Any]] = {}

    def call(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        if id(kernel) not in functions:
            functions[id(kernel)] = executable(kernel)
        return functions[id(kernel)](*args, **kwargs)

    with (
        np.errstate(all="ignore"),
        patched(
            *_patches(),
            (interpreter.interpreter_semantic, "builder", builder),
            (JITFunction, "__call__", call),
            (interpreter.InterpretedFunction, "__call__", call),
        ),
    ):
        yield


@cache
def _patches() -> list[Patch]:
    """Triton finds its patches anew for each call of a helper, which takes milliseconds."""
    # The compiler keeps the functions that it finds when it is imported, so it must not be later.
    import_module("triton.compiler.code_generator")
    scope = interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    found = {(owner, name): getattr(owner, name) for owner, name, _ in scope._changes}
    scope.restore()
    for module in (tl, tl.core):
        del found[module, "range"], found[module, "static_range"]  # `Loop` tells them apart
        found[module, "reduce"] = reductions.reduce
        found[module, "associative_scan"] = reductions.associative_scan
        found[module, "static_print"] = found[module, "device_print"] = lambda *_, **__: None
        for hint in ("multiple_of", "max_contiguous", "max_constancy"):
            found[module, hint] = lambda input, values: input
    for name, function in inspect.getmembers(implemented, tl.core.is_builtin):
        found[implemented, name] = found[declared, name] = with_semantic(function)
    for name, member in vars(tl.tensor).items():
        if isinstance(member, JITFunction):
            found[tl.tensor, name] = _as_method(member)
        elif tl.core.is_builtin(getattr(tl.math, name, None)):  # such as `x.exp()`
            found[tl.tensor, name] = _as_method(with_semantic(getattr(tl.math, name)))
    for name in ("gdc_wait", "gdc_launch_dependents"):  # launches never overlap here
        found[tl.extra.cuda, name] = lambda: None
    del found[tl.tensor, "__bool__"]  # Triton's own code means "is not None" by it
    found[tl.tensor, "T"] = property(lambda block: tl.permute(block, (1, 0)))
    found[interpreter, "_get_np_dtype"] = numpy_dtype
    for handle in (interpreter.BlockPointerHandle, interpreter.TensorDescHandle):
        found[handle, "materialize_pointers"] = _with_shadows(handle.materialize_pointers)
    return [(owner, name, value) for (owner, name), value in found.items()]


def _as_method(function: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: function(*args, **kwargs)


def _with_shadows(materialize: Callable[..., Any]) -> Callable[..., Any]:
    def materialized(block: Any, argument: Any) -> Any:
        pointers, mask = materialize(block, argument)
        offsets = getattr(block, "offsets", argument)
        derived(pointers, block.base)
        if ORIGIN in pointers.attr:
            pointers.attr[ORIGIN] = int(np.max(pointers.attr[ORIGIN]))
        mask = interpreter.TensorHandle(mask, tl.int1)
        return blurred(pointers, block.base, *block.strides, *offsets), blurred(mask, *block.shape)

    return materialized
