"""Running a function on fake tensors, as `torch.compile` does: on sizes, or on symbols."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._guards import detect_fake_mode
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.utils._pytree import tree_map_only

from ...ops.calls import Call, size_names
from ...reports.layouts import DENSE, strides_of
from ...shapes.symbolic.nodes import Expr, symbol
from ..fuzzing.data import Example
from ..implementations.base import observe
from ..judging.outcomes import Outcome, Symbolic
from .formulas import translated
from .registry import BUILT_IN
from .tensors import outputs_in, type_of, views_of

FAKE = "the fake function"
Invoke = Callable[[list[Any], Mapping[str, Any]], Any]
"""Calls the function on these tensors. Its integers that are named are replaced by those given."""


def infer(invoke: Invoke, example: Example, is_operator: bool) -> Outcome:
    """Returns the fake function's answer.

    Unless the function `is_operator` itself, it is glue. If that calls no custom op, its author
    wrote no fake function, and only the types are given.
    """

    def attempt() -> Outcome:
        layouts = example.layouts or [DENSE] * len(example.arrays)
        with _faking(_Environment(is_operator)) as environment:
            inputs = list(map(_blank, example.arrays, layouts))
            outputs = outputs_in(invoke(inputs, {}))
            views = views_of(inputs, outputs) if environment.has_met_operator else None
            return Outcome(FAKE, inferred=list(map(type_of, outputs)), views=views)

    return observe(FAKE, attempt)


def trace(
    invoke: Invoke,
    call: Call,
    names: Sequence[str],
    is_operator: bool,
    integers: Mapping[str, int] | None = None,
) -> Outcome:
    """Runs on a symbol for each size and each of the `integers`, with the call's values as hints.

    As under `torch.compile`, sizes of 0 and 1 stay numbers. What glue does with symbols is excused.
    """
    environment, role = _Environment(is_operator), f"on symbolic sizes, {FAKE}"
    sizes: list[Any] = []

    def attempt() -> Outcome:
        with _faking(environment):
            inputs = []
            for name, shape, dtype in zip(names, call.shapes, call.dtypes, strict=True):
                symbols = list(map(environment.named, size_names(name, len(shape)), shape))
                inputs.append(torch.empty(symbols, dtype=getattr(torch, dtype.name)))
            given = {name: environment.named(name, x) for name, x in (integers or {}).items()}
            outputs = outputs_in(invoke(inputs, given))
            sizes.extend(size for output in outputs for size in getattr(output, "shape", ()))
            return Outcome(role, inferred=list(map(type_of, outputs)))

    outcome = observe(role, attempt)
    if not environment.has_met_operator or not (outcome.accepts or environment.depth):
        return Outcome(role)
    formulas = (size.node.expr for size in sizes if not isinstance(size, int))
    found = environment.branches, formulas, environment.fixed
    return replace(outcome, symbolic=Symbolic(*map(environment.translated, found)))


def follows_inputs(invoke: Invoke, call: Call) -> list[bool] | None:
    """Says of each output whether it is on the inputs' device, when that is not the CPU.

    PyTorch's own `meta` device stands for a GPU. It returns None if the function cannot run so.
    """
    with suppress(Exception), _faking(_Environment(True)):
        types = zip(call.shapes, call.dtypes, strict=True)
        inputs = [torch.empty(x, dtype=getattr(torch, y.name), device="meta") for x, y in types]
        outputs = outputs_in(invoke(inputs, {}))
        return [isinstance(x, torch.Tensor) and x.fake_device.type == "meta" for x in outputs]
    return None


def call_faked(function: Callable[..., Any], positional: Any, keywords: Any) -> None:
    """Calls a function on fake copies of real tensors."""
    with _faking(_Environment(True)):
        faked = partial(detect_fake_mode().from_tensor, static_shapes=True)
        positional, keywords = tree_map_only(torch.Tensor, faked, (positional, keywords))
        function(*positional, **keywords)


def warm_up() -> None:
    """PyTorch loads much at the first symbolic call, which would be again after each crash."""
    with _faking(_Environment(True)) as environment:
        torch.empty(environment.named("size", 2)) + 1


class _Environment(ShapeEnv):  # type: ignore[misc]
    """Tells the guards of branches from those by which a size was taken as a plain number."""

    def __init__(self, is_operator: bool) -> None:
        super().__init__(duck_shape=False)
        self.has_met_operator, self.depth = is_operator, int(is_operator)
        """The depth is the number of operators under check that were entered and not left."""
        self.ours: dict[Any, Expr] = {}
        self.branches: list[Any] = []
        self.fixed: list[Any] = []

    def named(self, name: str, value: int) -> Any:
        if value < 2:
            return value
        source = ConstantSource(f"number{len(self.ours)}")
        theirs = self.create_symbol(value, source, DimDynamic.DYNAMIC)
        self.ours[theirs] = symbol(name)
        return self.create_symintnode(theirs, hint=value, source=source)

    def evaluate_expr(self, formula: Any, *others: Any, **options: Any) -> Any:
        before, is_number = len(self.guards), getattr(formula, "is_integer", False)
        # A remainder or a clamped size has a few values, and is no more than a branch.
        is_wide = is_number and (formula.is_Symbol or self.bound_sympy(formula).upper > 1 << 31)
        value = super().evaluate_expr(formula, *others, **options)
        if is_wide and self.depth and len(self.guards) > before:
            self.fixed.append(formula)
        else:
            self.branches += [guard.expr for guard in self.guards[before:]]
        return value

    def translated(self, formulas: Iterable[Any]) -> tuple[Expr, ...]:
        found = (translated(formula, self.ours) for formula in formulas)
        return tuple(dict.fromkeys(x for x in found if x is not None))


class _Mode(FakeTensorMode):  # type: ignore[misc]
    def dispatch(self, function: Any, *others: Any, **options: Any) -> Any:
        is_custom = function.namespace not in (*BUILT_IN, "prim")
        self.shape_env.has_met_operator |= is_custom
        self.shape_env.depth += is_custom
        result = super().dispatch(function, *others, **options)
        self.shape_env.depth -= is_custom
        return result


@contextmanager
def _faking(environment: _Environment) -> Iterator[_Environment]:
    """Sets PyTorch up as `torch.compile` does, but keeps it from logging each refusal."""
    usual = logging.root.manager.disable
    logging.disable()
    try:
        mode = _Mode(shape_env=environment, allow_fallback_kernels=False)
        with warnings.catch_warnings(action="ignore"), enable_python_dispatcher(), mode:
            yield environment
    finally:
        logging.disable(usual)


def _blank(array: Any, layout: str) -> Any:
    dtype = getattr(torch, array.dtype.name)
    if layout == DENSE or not array.size:
        return torch.empty(array.shape, dtype=dtype)
    strides, offset = strides_of(array, layout)
    last = offset + sum((size - 1) * x for size, x in zip(array.shape, strides, strict=True))
    return torch.empty(last + 1, dtype=dtype).as_strided(array.shape, strides, offset)


@contextmanager
def following(is_followed: Callable[[str], bool], reached: set[tuple[int, int]]) -> Iterator[None]:
    """Notes each instruction, since one line may hold several checks, and one message serve all."""

    def enter(frame: FrameType, *_: object) -> Any:
        if not is_followed(frame.f_code.co_filename):
            return None
        frame.f_trace = step  # Python 3.13 wants this before it reports instructions
        frame.f_trace_opcodes = True
        return step

    def step(frame: FrameType, *_: object) -> Any:
        reached.add((frame.f_code.co_firstlineno, frame.f_lasti))
        return step

    sys._getframe().f_trace_opcodes = True  # Python 3.12 wants this before `settrace`
    sys.settrace(enter)
    try:
        yield
    finally:
        sys.settrace(None)
