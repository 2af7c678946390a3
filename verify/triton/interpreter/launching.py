"""Calling a launcher, with each of its launches sent to the interpreter."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product, repeat
from math import prod
from traceback import walk_tb
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import triton.language as tl
from torch._library.triton import set_wrap_triton_enabled
from torch.utils._pytree import tree_leaves
from triton.runtime.autotuner import Autotuner
from triton.runtime.interpreter import InterpretedFunction, TensorHandle, interpreter_semantic
from triton.runtime.jit import JITFunction, TensorWrapper, mangle_type
from triton.tools.tensor_descriptor import TensorDescriptor

from ...judging.faults import SEEN_AS, Fault, TooLargeError
from ..devices import pretending
from ..patching import patched
from .accesses import Launch, Line
from .arithmetic import IN_AUTHORS_KERNEL
from .builder import WatchedBuilder
from .excerpts import ExcerptEnded
from .language import interpreted_by
from .regions import Region
from .rewriting import executable, jitted
from .watch import Watch, place_of

Configs = int | Sequence[int]
"""For each call of an autotuner in order, a position in its `configs`; or one number, which
counts round and round the configs that each leaves unpruned."""
_LARGEST_GRID = (2**31 - 1, 65535, 65535)
_GPU_ONLY = re.compile(r"Could not run '(\S+)' with arguments from the 'CPU' backend")
_COMPILERS_CHECKS = ("_new_static_assert", "arange", "validate_block_shape")
"""Where one of these raises, the launch raises on a GPU too, so the call is not valid."""


@contextmanager
def interpreting(
    watch: Watch, configs: Configs = 0, device: Mapping[str, int] | None = None
) -> Iterator[Watch]:
    """Inside, a launch that the interpreter cannot run raises TooLargeError, with the cause."""
    with launching_in(watch, configs, device), watch.allocations:
        yield watch


@contextmanager
def launching_in(
    watch: Watch,
    configs: Configs = 0,
    device: Mapping[str, int] | None = None,
    tensors: str = "cpu",
) -> Iterator[None]:
    """Takes over Triton's launches and the device, but leaves PyTorch's operators alone."""
    tune = Autotuner.run
    choices = repeat(None) if isinstance(configs, int) else iter(configs)

    def tuned(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        allowed = tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs
        if (position := next(choices, None)) is None:
            config = allowed[configs % len(allowed) if isinstance(configs, int) else 0]
        elif position >= len(tuner.configs) or (config := tuner.configs[position]) not in allowed:
            watch.give_up(f"the autotuner does not try config {position} for this call")
        if len(tuner.configs) > 1 and config.kwargs:
            watch.choices.append(", ".join(f"{name}={x}" for name, x in config.kwargs.items()))
        with patched((tuner, "configs", [config])):
            return tune(tuner, *args, **kwargs)

    def launched(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _launch(watch, kernel, *args, **kwargs)

    with (
        pretending(device or {}, tensors),
        set_wrap_triton_enabled(False),
        patched(
            (JITFunction, "run", launched),
            (InterpretedFunction, "run", launched),
            (Autotuner, "run", tuned),
        ),
    ):
        yield


def call_watched(watch: Watch, launcher: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Calls a launcher inside `interpreting`. A violation outlives an obstacle that follows it."""
    result = None
    try:
        result = launcher(*arguments)
    except ExcerptEnded:
        pass
    except Exception as error:
        if isinstance(error, NotImplementedError) and (lacking := _GPU_ONLY.match(str(error))):
            watch.obstacle = f"PyTorch has no {lacking[1]} for the CPU"
        if not watch.obstacle:
            raise
    for tensor in tree_leaves(list(arguments)):
        is_mutated = isinstance(tensor, torch.Tensor) and watch.has_stored_to(tensor)
        if is_mutated and Region("", tensor).overlaps_itself:
            watch.violations.clear()
            watch.obstacle = "a kernel stores to an argument whose elements overlap"
    if not watch.obstacle:
        watch.check_returned(result)
    return result


def call_checked(watch: Watch, launcher: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Returns the launcher's result. Raises its own error, a Fault, or else TooLargeError.

    A wrap is no fault here until it leads to one, since hashes wrap on purpose.
    """
    result = call_watched(watch, launcher, arguments)
    for obligation, kind in SEEN_AS.items():
        if found := watch.violation_of(obligation):
            fault = Fault(kind, found.problem, found.marked)
            fault.line = (found.filename, found.line) if found.filename else None
            raise fault
    if watch.obstacle:
        raise TooLargeError(watch.obstacle)
    return result


def _launch(
    watch: Watch, kernel: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any
) -> Any:
    function = jitted(kernel)
    named = {name: value for name, value in kwargs.items() if name in function.arg_names}
    (bound := function.signature.bind(*args, **named)).apply_defaults()
    if warmup:
        return _Compiled(kernel, bound.arguments)
    for hook in kernel.pre_run_hooks:
        hook(*args, **kwargs)
    x, y, z = map(int, (*(grid(dict(bound.arguments)) if callable(grid) else grid), 1, 1)[:3])
    if min(x, y, z) > 0 and any(map(int.__gt__, (x, y, z), _LARGEST_GRID)):
        raise RuntimeError(f"the grid {x, y, z} is larger than CUDA allows")
    watch.launches.append(Launch(function.__name__, (x, y, z)))
    is_chosen = watch.excerpt is None or watch.excerpt.launch == len(watch.launches) - 1
    if watch.runs_kernels and is_chosen:
        with torch._C.DisableTorchFunction():
            _run_programs(watch, function, bound.arguments)
        if watch.excerpt is not None:
            raise ExcerptEnded
    return _Compiled(kernel, bound.arguments)


def _run_programs(watch: Watch, kernel: Any, arguments: Mapping[str, Any]) -> None:
    builder, grid = WatchedBuilder(watch), watch.launches[-1].grid
    builder.set_grid_dim(*grid)
    if min(grid) <= 0:
        return
    if watch.excerpt is None:
        watch.spend(prod(grid))
        programs = list(product(*map(range, grid)))
    else:
        programs = [x for x in watch.excerpt.programs if all(map(int.__lt__, x, grid))]
    try:
        with interpreted_by(builder):
            values = [_parameter(builder, x, arguments[x.name]) for x in kernel.params]
            body, before = executable(kernel), watch.steps_left
            for position, program in enumerate(programs):
                if position == 1 and watch.is_hasty:
                    watch.expect((before - watch.steps_left) * (len(programs) - 1))
                builder.set_grid_idx(*program)
                body(*values)
    except Exception as error:
        frames = list(walk_tb(error.__traceback__))
        is_checked = frames[-1][0].f_code.co_name in _COMPILERS_CHECKS
        if is_checked and isinstance(error, AssertionError | ValueError):
            raise
        lines = [
            Line(x.f_code.co_filename, at) for x, at in frames if IN_AUTHORS_KERNEL in x.f_globals
        ]
        place = f" ({place_of(*lines[-1])})" if lines else ""
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        watch.give_up(
            watch.obstacle or f"Triton's interpreter cannot run {kernel.__name__}: {cause}{place}"
        )
    finally:
        watch.check_collisions()


def _parameter(builder: WatchedBuilder, parameter: Any, value: Any) -> Any:
    value = tl.core._unwrap_if_constexpr(value) if isinstance(value, tl.constexpr) else value
    if parameter.is_constexpr:
        return value
    return _converted(builder, parameter.name, value, parameter.annotation_type)


def _converted(builder: WatchedBuilder, name: str, value: Any, annotation: str = "") -> Any:
    """Returns an argument as the kernel sees it, with the type that the compiler gives it."""
    if isinstance(value, tuple):
        items = [_converted(builder, f"{name}[{at}]", item) for at, item in enumerate(value)]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if isinstance(value, TensorDescriptor):
        convert = partial(_converted, builder, name)
        return interpreter_semantic.make_tensor_descriptor(
            convert(value.base),
            list(map(convert, value.shape)),
            [*map(convert, value.strides[:-1]), tl.constexpr(1)],
            list(map(tl.constexpr, value.block_shape)),
            value.padding,
        )
    if not isinstance(value, int | float | torch.Tensor | TensorWrapper):
        return value
    dtype = tl.str_to_ty(annotation or mangle_type(value), None)
    if isinstance(value, int | float):
        whole = tl.uint64 if value >= 2**63 else tl.int64
        given = TensorHandle(np.array([value]), tl.float64 if isinstance(value, float) else whole)
        return tl.tensor(builder.cast_impl(given, dtype), dtype)
    tensor = value.base if isinstance(value, TensorWrapper) else value
    if not tensor.is_cpu and builder.watch.excerpt is None:
        raise NotImplementedError(f"{name} is on the device {tensor.device}")
    return tl.tensor(builder.pointer_to(name, tensor, dtype), dtype)


class _Compiled:
    """What a launch returns. Some launchers size a grid by its registers, and then launch it."""

    n_regs, n_spills, metadata = 32, 0, SimpleNamespace(shared=1024, num_warps=4)

    def __init__(self, kernel: Any, arguments: Mapping[str, Any]) -> None:
        self._kernel, self._arguments = kernel, arguments

    def _init_handles(self) -> None:
        pass

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        return lambda *args: self._kernel[grid](*args, *[*self._arguments.values()][len(args) :])
