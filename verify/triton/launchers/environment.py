"""PyTorch and Triton as a launcher finds them while it is traced."""

import logging
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from typing import Any

import numpy as np
import torch
import triton
from torch._library.custom_ops import OPDEFS
from torch._library.triton import set_wrap_triton_enabled
from torch.amp.autocast_mode import _cast
from triton.runtime.autotuner import Autotuner
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor

from ...exploration.approximations import APPROXIMATIONS, IN_MATH
from ...exploration.integers import SymbolicInt, active, integer, untraced
from ...exploration.powers import next_power_of_two
from ...exploration.stand_ins import stand_in
from ...pytorch.registry import BUILT_IN
from ..bodies import cuda_body
from ..devices import pretending
from ..patching import Patch, patched
from . import autocast, autograd, launching
from .constants import Constants
from .hardware import Device, searching_names
from .operations import MODELS
from .operations.computation import broadcast
from .operations.metadata import Shape
from .operations.registry import sizes
from .paths import STAND_INS, abandon, path, require, size
from .tensors import StandIn, call, unwrapped
from .views import views_in

_LEN, _TYPE = stand_in(len) or len, stand_in(type) or type
_PRODUCT = stand_in(np.prod) or np.prod
_WITH_SIZES = ("clamp", "clip", "where", "tril", "triu", "roll", "add", "sub", "mul", "div")
"""Besides those with a model of their own, these may be given a size."""
_MODES = {
    "is_grad_enabled": True,
    "is_inference_mode_enabled": False,
    "are_deterministic_algorithms_enabled": False,
}


@untraced
def _next_power_of_2(n: Any) -> Any:
    return integer(next_power_of_two(path(), size(n)))


def _len(value: Any) -> Any:
    if type(value) is StandIn:
        require(value.ndim > 0, "a scalar has no length", TypeError)
        return value.size(0)
    return _LEN(value)


def _type(*args: Any) -> Any:
    is_ours = len(args) == 1 and type(args[0]) in (StandIn, Shape)
    return args[0].__class__ if is_ours else _TYPE(*args)


def _number(convert: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """The element of a real tensor may be a symbol too."""
    return convert(*(x.item() if isinstance(x, torch.Tensor) else x for x in args), **options)


def _product(values: Any, *rest: Any, **options: Any) -> Any:
    """The sizes of a tensor have a product that fits int64."""
    is_shape = type(values) is Shape and not rest and not options
    return values.numel() if is_shape else _PRODUCT(values, *rest, **options)


@untraced
def _broadcast_shapes(*shapes: Any) -> Shape:
    return Shape(map(integer, broadcast([sizes([shape]) for shape in shapes])))


def _check(condition: Any, message: Any = None) -> None:
    require(bool(condition), "a check failed")


def _mode(real: Callable[[], bool], usual: bool) -> bool:
    """The caller may have set it either way, unless the launcher has changed it since."""
    modes, name = path().modes, real.__name__
    if real() is not usual:
        return not usual
    if name not in modes:
        modes[name] = choice = path().choose(name, 2)
        path().circumstances += [f"where `torch.{name}()` is {not usual}"] * choice
    return usual != bool(modes[name])


def call_operator(overload: Any, *args: Any, **options: Any) -> Any:
    """Stands for calling anything in `torch.ops`."""
    packet = getattr(overload, "overloadpacket", overload)
    if packet._qualified_op_name.partition("::")[0] in BUILT_IN:
        return call(packet.__name__, packet._op, *args, **options)
    overload = overload if overload is not packet else getattr(packet, packet.overloads()[0])
    if (body := untraced(cuda_body)(overload)) is None:
        abandon(f"cannot follow `{overload}`, whose kernel is no Python function that can be found")
    definition = OPDEFS.get(overload.name())
    if (
        overload.has_kernel_for_dispatch_key(torch._C.DispatchKey.AutocastCUDA)
        and autocast.is_enabled()
    ):
        if (dtype := getattr(definition, "_autocast_dtype", {}).get("cuda")) is None:
            abandon(f"cannot follow what `{overload}` does under autocast")
        with torch.autocast("cuda", enabled=False):
            return call_operator(overload, *_cast(args, "cuda", dtype), **options)
    set_up, backward = (getattr(definition, x, None) for x in ("_setup_context_fn", "_backward_fn"))

    def forward(context: autograd.Context) -> Any:
        result = body(*args, **options)
        if set_up and any(x.requires_grad for x in views_in(unwrapped(args))):
            set_up(ctx=context, inputs=args, output=result)
        return result

    return autograd.differentiable(forward, backward, args)


def _for_authors(real: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    """Libraries get the real function, and so does an import, which outlasts the path."""

    def function(*args: Any, **options: Any) -> Any:
        frame, here = sys._getframe(1), active.get()
        is_traced = here is not None and any(x.frame is frame for x in here.activations[-1:])
        return (ours if is_traced else real)(*args, **options)

    STAND_INS[id(real)] = ours
    return function


def _when_given_stand_ins(real: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any, **options: Any) -> Any:
        leaves = torch.utils._pytree.tree_leaves([args, options])
        is_ours = any(type(leaf) in (StandIn, SymbolicInt) for leaf in leaves)
        return (ours if is_ours else real)(*args, **options)

    return function


def _interpreted(kernel: InterpretedFunction, *args: Any, **options: Any) -> Any:
    """With TRITON_INTERPRET set, `triton.jit` has made another kind of kernel."""
    if "compiled" not in vars(kernel):
        kernel.compiled = JITFunction(kernel.fn)
    return launching.run(kernel.compiled, *args, **options)


def _patches() -> Iterator[Patch]:
    functions: dict[str, Any] = {x: getattr(torch, x, None) for x in (*MODELS, *_WITH_SIZES)}
    replacements: list[Patch] = [
        *((torch, x, partial(call, x, f)) for x, f in functions.items() if _is_function(f)),
        (torch, "broadcast_shapes", _broadcast_shapes),
        *((torch, x, partial(_mode, getattr(torch, x), usual)) for x, usual in _MODES.items()),
        *((math, name, ours) for name, ours in IN_MATH.items()),
        *((torch, name, _check) for name in ("_check", "_check_value", "_check_index", "_assert")),
    ]
    for owner, name, ours in replacements:
        yield owner, name, _for_authors(getattr(owner, name), ours)
    power = triton.next_power_of_2
    yield power, "fn", _when_given_stand_ins(power.fn, _next_power_of_2)
    for kind in (torch._ops.OpOverload, torch._ops.OpOverloadPacket):
        yield kind, "__call__", _when_given_stand_ins(kind.__call__, call_operator)
    yield torch.autograd.function._SingleLevelFunction, "apply", classmethod(autograd.apply)
    yield from ((torch.autograd, name, getattr(autograd, name)) for name in ("grad", "backward"))
    yield from ((JITFunction, "run", launching.run), (InterpretedFunction, "run", _interpreted))
    yield from autocast.patches()
    for name in ("search", "match", "fullmatch"):
        yield re, name, searching_names(getattr(re, name))
    yield TensorDescriptor, "__post_init__", launching.check_descriptor
    yield Autotuner, "run", launching.autotune
    yield Autotuner, "best_config", property(launching.best_config)


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, type)


@contextmanager
def tracing() -> Iterator[None]:
    has_compiler = "torch._dynamo" in sys.modules
    eager = torch.compiler.set_stance("force_eager") if has_compiler else nullcontext()
    STAND_INS.update({id(len): _len, id(type): _type, id(torch.Size): Shape, id(np.prod): _product})
    STAND_INS.update({id(x): partial(_number, APPROXIMATIONS[id(x)]) for x in (float, int)})
    with (
        patched(*_patches()),
        pretending(Device(), None),
        set_wrap_triton_enabled(False),
        eager,
        Constants(),
        # What it prints or logs would have made-up sizes, and come once for each path.
        redirect_stdout(StringIO()),
        redirect_stderr(StringIO()),
        patched((logging.root.manager, "_disable", logging.CRITICAL)),
    ):
        yield
