"""A call of a launcher as a counterexample's record, and back."""

import linecache
import sys
from collections.abc import Callable, Iterator
from math import prod
from typing import Any

import torch

from ...reports.records import Counterexample, Launch, Marked
from ...shapes import ShapeError
from ..results.counterexamples import source
from ..sources.blame import shortened
from .candidates import Candidate, TensorArgument


def span_of(tensor: TensorArgument) -> int:
    """Returns the number of elements from the first to the last, the gaps included."""
    reach = sum((size - 1) * x for size, x in zip(tensor.shape, tensor.strides, strict=True))
    return reach + 1 if prod(tensor.shape) else 0


def counterexample_of(
    launcher: Callable[..., Any],
    name: str,
    candidate: Candidate,
    problem: str,
    marked: Marked | None = None,
) -> Counterexample:
    arguments = candidate.arguments
    tensors = [x for x in arguments.values() if isinstance(x, TensorArgument)]
    launch = Launch(
        list(arguments),
        [[list(pair) for pair in sorted(tensor.values.items())] for tensor in tensors],
        [tensor.fill for tensor in tensors],
        list(candidate.configs),
        dict(candidate.device),
        candidate.launch,
        candidate.kernel,
        list(map(list, candidate.programs)),
    )
    return Counterexample(
        name,
        [list(tensor.shape) for tensor in tensors],
        [tensor.dtype for tensor in tensors],
        {key: _stored(x) for key, x in arguments.items() if not isinstance(x, TensorArgument)},
        candidate.obligation,
        problem,
        marked=marked,
        reproducer="; ".join(_reproducer(launcher, name, candidate)),
        strides=[list(tensor.strides) for tensor in tensors],
        place=candidate.filename and f"{shortened(candidate.filename)}:{candidate.line}",
        statement=linecache.getline(candidate.filename, candidate.line).strip(),
        launch=launch,
    )


def candidate_of(stored: Counterexample) -> Candidate:
    if (launch := stored.launch) is None:
        raise ShapeError("the counterexample is not of a Triton launcher")
    names = [name for name in launch.arguments if name not in stored.attrs]
    columns = names, stored.dtypes, stored.shapes, stored.strides, launch.elements, launch.fills
    if len({len(column) for column in columns}) > 1:
        raise ShapeError("each tensor needs a name, a dtype, sizes, strides, elements and a fill")
    found = {name: _restored(value) for name, value in stored.attrs.items()}
    for name, dtype, shape, strides, elements, fill in zip(*columns, strict=True):
        if not isinstance(getattr(torch, dtype, None), torch.dtype):
            raise ShapeError(f"PyTorch has no dtype {dtype!r}")
        if len(shape) != len(strides) or min([0, *shape, *strides]) < 0:
            raise ShapeError(f"{name} needs a stride for each size, and all must be >= 0")
        if any(len(pair) != 2 for pair in elements):
            raise ShapeError(f"each element of {name} must be an offset and a value")
        values = {pair[0]: pair[1] for pair in elements}
        found[name] = TensorArgument(dtype, tuple(shape), tuple(strides), values, fill)
    if any(len(program) != 3 for program in launch.programs):
        raise ShapeError("each program needs three ids")
    return Candidate(
        stored.kind,
        stored.problem,
        {name: found[name] for name in launch.arguments},
        tuple(launch.configs),
        launch.device,
        launch.position,
        launch.kernel,
        tuple((x, y, z) for x, y, z in launch.programs),
    )


def _stored(value: Any) -> Any:
    """JSON has no dtypes."""
    return str(value) if isinstance(value, torch.dtype) else value


def _restored(value: Any) -> Any:
    is_named = isinstance(value, str) and value.startswith("torch.")
    dtype = getattr(torch, value.removeprefix("torch."), None) if is_named else None
    return dtype if isinstance(dtype, torch.dtype) else value


def _reproducer(launcher: Callable[..., Any], name: str, candidate: Candidate) -> Iterator[str]:
    """Yields statements in plain PyTorch. They use the GPU, if there is one."""
    imported, callee = _spelling(launcher, name)
    yield from filter(None, ("import torch", imported))
    yield 'torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")'
    arguments = []
    for key, value in candidate.arguments.items():
        if not isinstance(value, TensorArgument):
            arguments.append(source(value))
        elif values := {at: x for at, x in value.values.items() if 0 <= at < span_of(value)}:
            yield f"{key} = {_filled(value, [span_of(value)])}"
            yield from (f"{key}[{at}] = {element}" for at, element in values.items())
            arguments.append(f"{key}.as_strided({[*value.shape]}, {[*value.strides]})")
        elif torch.empty(value.shape, device="meta").stride() == tuple(value.strides):
            arguments.append(_filled(value, list(value.shape)))
        else:
            memory = _filled(value, [span_of(value)])
            arguments.append(f"{memory}.as_strided({[*value.shape]}, {[*value.strides]})")
    yield f"{callee}({', '.join(arguments)})"


def _filled(tensor: TensorArgument, shape: list[int]) -> str:
    dtype = "" if tensor.dtype == "float32" else f", dtype=torch.{tensor.dtype}"
    fill = int("float" in tensor.dtype) if tensor.fill is None else tensor.fill
    if fill in (0, 1):
        return f"torch.{'ones' if fill else 'zeros'}({shape}{dtype})"
    return f"torch.full({shape}, {fill}, dtype=torch.{tensor.dtype})"


def _spelling(launcher: Any, name: str) -> tuple[str, str]:
    """Returns the import that a call of the launcher needs, if one is known, and the callee."""
    if isinstance(launcher, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return "", f"torch.ops.{launcher}"
    owner = getattr(launcher, "__self__", None)  # as of `Function.apply`
    target = owner if isinstance(owner, type) else launcher
    module = sys.modules.get(getattr(getattr(target, "_init_fn", target), "__module__", ""))
    for key, value in vars(module).items() if module else ():
        if value is target:
            assert module is not None
            callee = key if target is launcher else f"{key}.{launcher.__name__}"
            return f"from {module.__name__} import {key}", callee
    return "", name
