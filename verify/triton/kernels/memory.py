"""Loads, stores and atomics: through pointers, block pointers and tensor descriptors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any as Anything
from typing import Literal

from ....codegen import ir
from ....codegen.rewriting import replacing
from ....shapes.symbolic.nodes import (
    FALSE,
    TRUE,
    All,
    Any,
    AtMost,
    Equal,
    Expr,
    Select,
    conjuncts,
    negate,
    substitute,
)
from ....shapes.symbolic.polynomials import add
from ..traces import ELEMENT, Tensor
from . import widths
from .arithmetic import binary
from .choices import where
from .conversions import as_mask, as_tensor, broadcast, cast, converted, refusal, size, width_in
from .recorder import Recorder
from .values import (
    Float,
    Integer,
    Pointer,
    Value,
    Window,
    Wrap,
    guarded,
    inside,
    joined,
    lanes,
    may_wrap,
)

Kind = Literal["load", "store", "atomic"]
_MOST_CHOICES = 3
_UNKNOWN_VALUE = ir.Named("stored", ir.INDEX)


def buffer_of(name: str, tensor: Tensor, role: ir.Role = "mutated") -> ir.Buffer:
    placement = ir.Placement(tensor.memory.name, tensor.offset, tensor.may_overlap, tensor.is_dense)
    return ir.Buffer(name, tensor.dtype, tensor.shape, role, None, tensor.strides, placement)


def load(
    recorder: Recorder,
    pointer: Value,
    mask: Value = None,
    other: Value = None,
    boundary_check: Value = (),
    padding_option: Value = "",
    *_: Value,
    **__: Value,
) -> Value:
    if isinstance(pointer, Window):
        pointer, mask = _addresses(recorder, pointer, boundary_check)
        other = 0 if padding_option == "zero" else None
    pointer, mask = _record(recorder, "load", pointer, mask)
    filler = other if other is None else cast(recorder, other, pointer.dtype)
    wraps = as_mask(recorder, filler, pointer.shape).wraps if may_wrap(filler) else ()
    held = _held(recorder, pointer)
    if (width := width_in(pointer.dtype)) is None:
        wraps = joined(held, guarded(wraps, negate(mask.term)))
        return Float(pointer.shape, wraps=wraps, dtype=pointer.dtype)
    value = replace(_integers_at(recorder, pointer, width), wraps=held)
    if mask.term is TRUE:
        return value
    if not isinstance(filler, Integer):
        filler = recorder.opaque(pointer.shape, width, recorder.describe("a masked load's value"))
        filler = replace(filler, wraps=wraps)
    return where(recorder, mask, value, filler)


def store(
    recorder: Recorder,
    pointer: Value,
    value: Value,
    mask: Value = None,
    boundary_check: Value = (),
    *_: Value,
    **__: Value,
) -> None:
    if isinstance(pointer, Window):
        pointer, mask = _addresses(recorder, pointer, boundary_check)
    _keep(recorder, *_record(recorder, "store", pointer, mask), value)


def atomic(
    recorder: Recorder, pointer: Value, val: Value, mask: Value = None, *_: Value, **__: Value
) -> Value:
    pointer, mask = _record(recorder, "atomic", pointer, mask)
    _keep(recorder, pointer, mask, val)
    if (width := width_in(pointer.dtype)) is None:
        return Float(pointer.shape, wraps=_held(recorder, pointer), dtype=pointer.dtype)
    old = recorder.opaque(pointer.shape, width, recorder.describe("an atomic's result"))
    recorder.atomic_results.add(next(reversed(recorder.findings.causes)))
    return replace(old, wraps=_held(recorder, pointer))


def accumulate(
    recorder: Recorder, pointer: Value, val: Value, *rest: Value, **more: Value
) -> Value:
    _keep_sum(recorder, pointer)
    return atomic(recorder, pointer, val, *rest, **more)


def exchange(recorder: Recorder, *arguments: Value, **options: Value) -> Value:
    recorder.lock = recorder.line
    return atomic(recorder, *arguments, **options)


def compare_and_swap(
    recorder: Recorder, pointer: Value, cmp: Value, val: Value, *_: Value, **__: Value
) -> Value:
    if isinstance(pointer, Pointer):
        _keep(recorder, pointer, None, cmp)
    return exchange(recorder, pointer, val)


def _keep(recorder: Recorder, pointer: Pointer, mask: Integer | None, value: Value) -> None:
    """Puts aside what must not wrap for a stored value to be exact."""
    if not may_wrap(value):
        return
    if not isinstance(value, Float):
        value = as_mask(recorder, cast(recorder, value, pointer.dtype))
    wraps = value.wraps
    if mask is not None and value.shape in ((), mask.shape):
        wraps = guarded(wraps, All(inside(mask.shape), mask.term))
    for parameter, tensor, _ in pointer.targets if wraps else ():
        recorder.put_aside(tensor.memory.name, wraps, f"is stored to `{parameter}`")
        recorder.findings.may_hold_wraps.add(tensor.memory.name)


def _keep_sum(recorder: Recorder, pointer: Value) -> None:
    """A sum in memory can wrap, though none of its terms does."""
    if isinstance(pointer, Pointer) and (width := width_in(pointer.dtype)) is not None:
        total = recorder.arbitrary((), recorder.describe("a sum in memory"))
        _keep(recorder, pointer, None, Integer((), total, (), width, unchecked=recorder.line))


def _held(recorder: Recorder, pointer: Pointer) -> tuple[Wrap, ...]:
    """Returns what stands for the wraps that kernels may have left where a value is loaded."""
    names = {x for _, tensor, _ in pointer.targets for x in (tensor.memory.name, *tensor.origins)}
    recorder.read |= names
    return recorder.taken_back(names & recorder.findings.may_hold_wraps)


def _record(recorder: Recorder, kind: Kind, pointer: Value, mask: Value) -> tuple[Pointer, Integer]:
    if not isinstance(pointer, Pointer):
        raise refusal(recorder, pointer, "an address")
    mask = as_mask(recorder, True if mask is None else mask, pointer.shape)
    pointer, mask = broadcast(recorder, pointer, mask)
    for parameter, tensor, chosen in pointer.targets:
        if kind != "load" and tensor.memory.is_real and width_in(pointer.dtype) is not None:
            # PyTorch would give the launcher, or its next call, values that were never traced.
            raise recorder.unmodelled(f"a store to `{parameter}`, whose integers outlast the call,")
        buffer = buffer_of(parameter, tensor)
        for offset, condition in _by_cases(pointer.term, All(chosen, mask.term), _MOST_CHOICES):
            action: ir.Action = ir.Let(_UNKNOWN_VALUE, ir.Load(buffer, (offset,)))
            if kind != "load":
                action = ir.Store(buffer, (offset,), _UNKNOWN_VALUE, is_atomic=kind == "atomic")
                recorder.findings.written.add(tensor.memory.name)
            recorder.access(action, pointer.shape, condition, parameter)
    recorder.check(joined(mask.wraps, guarded(pointer.wraps, All(inside(mask.shape), mask.term))))
    return pointer, mask


def _by_cases(offset: Expr, mask: Expr, depth: int) -> Iterator[tuple[Expr, Expr]]:
    """Takes the choices out of an offset, since they hide its strides and its digits."""
    if mask is FALSE:
        return
    if not depth or (choice := next(_choices(offset), None)) is None:
        yield offset, mask
        return
    test, known = choice.args[0], set(conjuncts(mask))
    for holds, arm in zip((test, negate(test)), choice.args[1:], strict=True):
        if not known.issuperset(conjuncts(negate(holds))):
            left = depth - (not known.issuperset(conjuncts(holds)))
            yield from _by_cases(replacing({choice: arm})(offset), All(mask, holds), left)


def _choices(expression: Expr) -> Iterator[Expr]:
    if isinstance(expression, Select):
        yield expression
    elif expression.is_Add or expression.is_Mul:
        for operand in expression.args:
            yield from _choices(operand)


def _integers_at(recorder: Recorder, pointer: Pointer, width: Expr) -> Integer:
    """Values that a kernel may have changed are arbitrary. The others are the caller's."""
    tensor, findings = pointer.targets[0].tensor, recorder.findings
    memory, dtype = tensor.memory, tensor.dtype.name.replace("bool", "int1")
    is_own = len(pointer.targets) == 1 and dtype == widths.name_of(width.p)
    if not is_own or {memory.name, memory.copied_from} & findings.written:
        return recorder.opaque(pointer.shape, width, recorder.describe("what a kernel stored"))
    if tensor not in recorder.loaded:
        table = recorder.loaded[tensor] = recorder.fresh(f"{memory.name} values")
        # What is stated holds of the elements, and there may be none.
        is_empty = Any(*(AtMost(extent, 0) for extent in tensor.shape))
        stated = Any(is_empty, substitute(tensor.values, {ELEMENT.name: table}))
        findings.tables[table.name] = All(widths.fits(table, width), stated)
        findings.memories[table.name] = memory.name
        if not (memory.is_input or memory.copied_from):
            findings.causes[table.name] = recorder.describe("what the launcher computed")
    value = ir.Lookup(recorder.loaded[tensor], add(tensor.offset, pointer.term))
    term = Equal(value, 1) if width is widths.BOOLEAN else value
    return Integer(pointer.shape, term, (), width)


def window(
    recorder: Recorder,
    base: Value,
    shape: Value,
    strides: Value,
    offsets: Value,
    block_shape: Value,
    order: Value = None,
) -> Window:
    """Once they are in it, a block pointer holds all its integers in 64 bits."""
    if not isinstance(base, Pointer):
        raise refusal(recorder, base, "a block pointer's base")
    sizes = tuple(size(recorder, entry) for entry in _entries(block_shape))
    wide = (_widened(recorder, entries) for entries in (shape, strides, offsets))
    return Window(base, next(wide), next(wide), next(wide), recorder.require_block(sizes))


def descriptor(
    recorder: Recorder, base: Value, shape: Value, strides: Value, block_shape: Value, **_: Value
) -> Window:
    block = window(recorder, base, shape, strides, (0,) * len(shape), block_shape)
    return block._replace(is_descriptor=True)


def advance(recorder: Recorder, base: Value, offsets: Value) -> Window:
    if not isinstance(base, Window):
        raise refusal(recorder, base, "a block pointer")
    pairs = zip(base.offsets, _widened(recorder, offsets), strict=True)
    return base._replace(offsets=tuple(binary(recorder, "add", *pair) for pair in pairs))


def through_descriptor(kind: Kind) -> Anything:
    """The hardware leaves out what is past the descriptor's shape."""

    def access(recorder: Recorder, desc: Value, offsets: Value, value: Value = None) -> Value:
        moved, axes = advance(recorder, desc, offsets), tuple(range(len(offsets)))
        if kind == "load":
            return load(recorder, moved, boundary_check=axes)
        pointer, mask = _record(recorder, kind, *_addresses(recorder, moved, axes))
        _keep(recorder, pointer, mask, value)
        if kind == "atomic":
            _keep_sum(recorder, pointer)
        return None

    return access


def _entries(value: Value) -> tuple[Value, ...]:
    return value if isinstance(value, tuple) else (value,)


def _widened(recorder: Recorder, entries: Value) -> tuple[Integer, ...]:
    found = [as_tensor(recorder, entry) for entry in _entries(entries)]
    for entry in found:
        size(recorder, entry)
    return tuple(converted(recorder, entry, widths.INT64) for entry in found)


def _addresses(recorder: Recorder, block: Window, checked: Value) -> tuple[Value, Value]:
    pointer: Value = block.base
    mask: Value = True
    axes = {axis % len(block.shape) for axis in _entries(checked or ())}  # Triton reads 0 as none
    for axis, lane in enumerate(lanes(block.block_shape)):
        own = Integer(block.block_shape, lane, width=widths.INT64)
        index = binary(recorder, "add", block.offsets[axis], own)
        step = binary(recorder, "mul", index, block.strides[axis])
        pointer = binary(recorder, "add", pointer, step)
        for name, bound in (("ge", 0), ("lt", block.shape[axis])) if axis in axes else ():
            mask = binary(recorder, "and_", mask, binary(recorder, name, index, bound))
    return pointer, mask
