"""Running a call at which the prover expects a fault, before it is shown."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import torch

from ...reports.records import Counterexample
from ..isolation.sandbox import Sandbox, SandboxError, on_new_thread
from ..judging.faults import Fault
from ..sources.blame import blame
from .candidates import Candidate, TensorArgument
from .interpreter.excerpts import LARGEST_IN_MEMORY, Excerpt
from .interpreter.launching import call_watched, interpreting
from .interpreter.watch import Violation, Watch
from .records import counterexample_of, span_of

_MOST_ELEMENTS, _MOST_STEPS, _SECONDS = 1 << 25, 60_000, 120.0
_STEPS_BEFORE_AN_EXCERPT = 5000
_IN_EXCERPT = (
    "the call is too large to run, so just that program was evaluated, on integers of the true "
    "widths"
)


class Confirmation(NamedTuple):
    counterexample: Counterexample | None
    reason: str = ""
    """Why there is none."""
    ran_clean: bool = False
    """Whether the call ran, or was refused, without the fault. If not, nothing is known."""


def confirm(launcher: Callable[..., Any], name: str, candidate: Candidate) -> Confirmation:
    """Returns the record of the fault, if the candidate's obligation is seen to fail."""
    with Sandbox(lambda: on_new_thread(_confirm, launcher, name, candidate)) as sandbox:
        try:
            found: Confirmation = sandbox.call(_SECONDS)
        except (Fault, SandboxError) as error:
            return Confirmation(None, f"the call could not be run: {error}")
    return found


def _confirm(launcher: Callable[..., Any], name: str, candidate: Candidate) -> Confirmation:
    tensors = [x for x in candidate.arguments.values() if isinstance(x, TensorArgument)]
    fits = all(max(span_of(x), prod(x.shape)) <= _MOST_ELEMENTS for x in tensors)
    has_excerpt = candidate.launch is not None and bool(candidate.programs)
    seen: Violation | Confirmation = Confirmation(None, "the call is too large to run")
    if fits:
        steps = _STEPS_BEFORE_AN_EXCERPT if has_excerpt else _MOST_STEPS
        seen = _run(launcher, candidate, steps, is_whole=True)
    has_run = isinstance(seen, Violation)
    if has_excerpt and isinstance(seen, Confirmation) and not seen.ran_clean:
        seen = _run(launcher, candidate, _MOST_STEPS, is_whole=False)
    if isinstance(seen, Confirmation):
        return seen
    met = replace(candidate, filename=seen.filename, line=seen.line, kernel=seen.kernel)
    met = replace(met, programs=seen.programs, launch=seen.launch)
    return Confirmation(counterexample_of(launcher, name, met, seen.problem, seen.marked, has_run))


def _run(
    launcher: Callable[..., Any], candidate: Candidate, steps: int, is_whole: bool
) -> Violation | Confirmation:
    given = candidate.arguments.values()
    arguments = [_tensor(x, is_whole) if isinstance(x, TensorArgument) else x for x in given]
    contents = {
        tensor.untyped_storage()._cdata: (stated.values, stated.fill or 0)
        for stated, tensor in zip(given, arguments, strict=True)
        if isinstance(stated, TensorArgument)
    }
    excerpt = None if is_whole else Excerpt(candidate.launch or 0, candidate.programs, contents)
    try:
        with interpreting(Watch(steps, excerpt), candidate.configs, candidate.device) as watch:
            call_watched(watch, launcher, arguments)
    except Exception as error:
        # In an excerpt, the launcher may only have missed the values of a large tensor.
        is_refusal = is_whole and not isinstance(error, MemoryError)
        return Confirmation(None, f"the launcher raises {blame(error)}", is_refusal)
    if (found := watch.violation_of(candidate.obligation)) is None:
        return Confirmation(None, watch.obstacle or "the call runs clean", not watch.obstacle)
    return found if is_whole else replace(found, problem=f"{found.problem}; {_IN_EXCERPT}")


def _tensor(argument: TensorArgument, is_whole: bool) -> Any:
    dtype = getattr(torch, argument.dtype)
    if not is_whole and span_of(argument) > LARGEST_IN_MEMORY:
        return torch.empty_strided(argument.shape, argument.strides, dtype=dtype, device="meta")
    fill = int(dtype.is_floating_point) if argument.fill is None else argument.fill
    memory = torch.full([span_of(argument)], fill, dtype=dtype)
    for offset, value in argument.values.items():
        if 0 <= offset < len(memory):
            memory[offset] = value
    return memory.as_strided(argument.shape, argument.strides)
