"""A call of a launcher as a counterexample's record, and back."""

import linecache
from collections.abc import Callable, Iterator
from math import prod
from typing import Any

import torch

from ...reports.records import Counterexample, Launch, Marked
from ...shapes import ShapeError
from ..pytorch.reproducers import ON_A_GPU, WATCHED, spelling
from ..results.literals import source
from ..sources.blame import shortened
from .bodies import Positional
from .candidates import Candidate, TensorArgument

_MOST_LISTED = 32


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
    has_run: bool = False,
) -> Counterexample:
    """If the whole call `has_run` in the interpreter, its reproducer runs it there too."""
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
        reproducer="; ".join(_reproducer(launcher, candidate, has_run)),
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
    """What JSON lacks is stored as text. A replay takes pinned values from the operator."""
    if isinstance(value, list | tuple):
        return list(map(_stored, value))
    return value if isinstance(value, int | float | str | None) else str(value)


def _restored(value: Any) -> Any:
    is_named = isinstance(value, str) and value.startswith("torch.")
    dtype = getattr(torch, value.removeprefix("torch."), None) if is_named else None
    return dtype if isinstance(dtype, torch.dtype) else value


def _reproducer(launcher: Callable[..., Any], candidate: Candidate, has_run: bool) -> Iterator[str]:
    """Yields statements. A GPU shows few faults, so only too large a call is left to one."""
    given = launcher if isinstance(launcher, Positional) else Positional(launcher)
    (imported, callee), keywords = spelling(given.function), given.keywords
    yield from filter(None, ("import torch", imported))
    if has_run:
        setting = {"configs": list(candidate.configs), "device": dict(candidate.device)}
        options = "".join(f", {name}={value}" for name, value in setting.items() if value)
        name = callee if callee.isidentifier() else "call"
        yield from (WATCHED, f"{name} = watched({callee}, {candidate.obligation!r}{options})")
        callee = name
    else:
        yield ON_A_GPU
    arguments = []
    for key, value in candidate.arguments.items():
        if not isinstance(value, TensorArgument):
            arguments.append(source(value))
        elif value.values and prod(value.shape) <= _MOST_LISTED and _is_dense(value):
            elements = [value.values.get(at, value.fill or 0) for at in range(span_of(value))]
            listed = torch.tensor(elements, dtype=getattr(torch, value.dtype)).view(value.shape)
            arguments.append(f"torch.tensor({listed.tolist()}, dtype=torch.{value.dtype})")
        elif values := {at: x for at, x in value.values.items() if 0 <= at < span_of(value)}:
            yield f"{key} = {_filled(value, [span_of(value)])}"
            yield from (f"{key}[{at}] = {element}" for at, element in values.items())
            arguments.append(f"{key}.as_strided({[*value.shape]}, {[*value.strides]})")
        elif _is_dense(value):
            arguments.append(_filled(value, list(value.shape)))
        else:
            memory = _filled(value, [span_of(value)])
            arguments.append(f"{memory}.as_strided({[*value.shape]}, {[*value.strides]})")
    count = len(arguments) - len(keywords)
    arguments[count:] = (f"{x}={y}" for x, y in zip(keywords, arguments[count:], strict=True))
    yield f"{callee}({', '.join(arguments)})"


def _is_dense(tensor: TensorArgument) -> bool:
    return bool(torch.empty(tensor.shape, device="meta").stride() == tuple(tensor.strides))


def _filled(tensor: TensorArgument, shape: list[int]) -> str:
    dtype = "" if tensor.dtype == "float32" else f", dtype=torch.{tensor.dtype}"
    fill = int("float" in tensor.dtype) if tensor.fill is None else tensor.fill
    if fill in (0, 1):
        return f"torch.{'ones' if fill else 'zeros'}({shape}{dtype})"
    return f"torch.full({shape}, {fill}, dtype=torch.{tensor.dtype})"
