"""Calling a kernel, and holding it to what its schema promises."""

import random
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from traceback import extract_tb
from typing import Any

import numpy as np

from ..judging.faults import Fault, FaultKind
from .registry import is_composite, overload_called
from .tensors import storage_of

_COMPLAINT = re.compile(
    r"must not also be an input|^Unable to cast|^Expected PythonKernelHolder"
    r"|is not an instance of 'sequence'|^Expected \d+ returns"
)
"""What PyTorch raises once a kernel has returned something that its schema does not allow."""


def call_kernel(
    function: Callable[..., Any], positional: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Returns the result. Any exception but a `Fault` is the kernel's refusal of the call."""
    overload = overload_called(function)
    inputs = list(_inputs(overload, positional, keywords)) if overload else []
    before = [None if is_written else _state(tensor) for _, tensor, is_written in inputs]
    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*positional, **keywords)
    except (RuntimeError, TypeError) as error:
        is_from_dispatch = re.search(r"_ops\.py$|_library", _last_file(error))
        if is_from_dispatch and _COMPLAINT.search(text := " ".join(str(error).split())):
            said = re.sub(
                r".*?(The output of this)|\. The most common.*| \(#define.*", r"\1", text
            )[:300]
            raise Fault(FaultKind.BROKEN_SCHEMA, f"PyTorch rejects the result: {said}") from None
        raise
    for (name, tensor, _), state in zip(inputs, before, strict=True):
        if state is not None and state != _state(tensor):
            problem = f"the kernel changes the shape, strides or memory of its input {name}"
            raise Fault(FaultKind.BROKEN_SCHEMA, f"{problem}, which its schema does not declare")
    if overload and not is_composite(overload):
        _require_fresh(overload._schema.returns, result, inputs)
    return result


def is_aliasing(fault: Fault) -> bool:
    """Whether an output has memory that is not its own, which no fake function can say."""
    is_said = re.search("returns memory of|must not also be an input", fault.problem)
    return fault.kind == FaultKind.BROKEN_SCHEMA and bool(is_said)


def declared_writes(
    function: Callable[..., Any], positional: Sequence[Any], keywords: Mapping[str, Any]
) -> list[Any] | None:
    """Returns the tensors that the schema lets the kernel write, if there is a schema."""
    overload = overload_called(function)
    inputs = _inputs(overload, positional, keywords) if overload else ()
    return [tensor for _, tensor, is_written in inputs if is_written] if overload else None


def reseed() -> Callable[[], bool]:
    """Makes a run repeatable. The result tells whether a random number has been drawn since."""
    import torch

    def states() -> tuple[Any, ...]:
        _, key, position, *_ = np.random.get_state()
        drawn = torch.default_generator.get_state().numpy().tobytes()
        return drawn, np.asarray(key).tobytes(), position, random.getstate()

    torch.default_generator.manual_seed(0)
    np.random.seed(0)
    random.seed(0)
    start = states()
    return lambda: states() != start


def _inputs(
    overload: Any, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> Iterator[tuple[str, Any, bool]]:
    arguments = overload._schema.arguments
    given = dict(zip((argument.name for argument in arguments), positional, strict=False))
    for argument in arguments:
        is_written = bool(argument.alias_info and argument.alias_info.is_write)
        for tensor in _tensors_in(keywords.get(argument.name, given.get(argument.name))):
            yield argument.name, tensor, is_written


def _require_fresh(returns: Sequence[Any], result: Any, inputs: Sequence[tuple[Any, ...]]) -> None:
    owners = {storage_of(tensor): f"its input {name}" for name, tensor, _ in inputs}
    for declared, value in zip(returns, result if len(returns) > 1 else [result], strict=False):
        if value is None and str(declared.type) == "Tensor" and len(returns) == 1:
            raise Fault(FaultKind.BROKEN_SCHEMA, "the kernel returns None, and not a tensor")
        for tensor in _tensors_in(value) if declared.alias_info is None else ():
            if owner := owners.get(storage_of(tensor)):
                problem = f"the kernel returns memory of {owner}, which its schema does not declare"
                raise Fault(FaultKind.BROKEN_SCHEMA, problem)
            owners[storage_of(tensor)] = "an earlier output"


def _tensors_in(value: Any) -> list[Any]:
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if str(getattr(item, "layout", "")) == "torch.strided"]


def _state(tensor: Any) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.data_ptr()


def _last_file(error: Exception) -> str:
    return extract_tb(error.__traceback__)[-1].filename
