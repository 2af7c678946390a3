"""Proving that a custom op's fake function gives the outputs that its launcher does."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

import torch
from torch._library.triton import set_wrap_triton_enabled
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from ...reports.records import Counterexample
from ...shapes import Size, maximum
from ...shapes.symbolic.nodes import Equal, negate
from ...shapes.symbolic.solver import follows
from ..fuzzing.data import LONGEST_LISTED
from ..judging.faults import FaultKind
from ..proofs.solving import find_model
from ..pytorch.operator import TorchOperator
from ..pytorch.registry import may_alias
from ..pytorch.tensors import storage_of
from .bodies import cuda_body
from .candidates import Candidate, TensorArgument
from .devices import pretending
from .launchers.calls import call_at
from .launchers.layouts import row_major
from .launchers.paths import LauncherPath
from .patching import patched
from .records import counterexample_of
from .traces import Tensor


def agrees(path: LauncherPath) -> bool:
    """Says whether Z3 shows that the fake function agrees with the launcher on a path."""
    return all(follows(claim, path.given) for claim in path.fake_claims)


def disagreement(operator: TorchOperator, path: LauncherPath) -> Counterexample | None:
    """Returns a call on dense tensors at which the two were seen to give other types."""
    known = [*path.given, *path.inputs.ranges, *(x.detail for x in path.definitions.values())]
    for tensor in (x for x in path.arguments.values() if isinstance(x, Tensor)):
        strides = row_major(tuple(maximum(Size(size), 1) for size in tensor.shape))
        known += (Equal(x, y.expression) for x, y in zip(tensor.strides, strides, strict=True))
    for claim in (x for x in path.fake_claims if not follows(x, path.given)):
        if (model := find_model([negate(claim), *known], path.model)) is None:
            continue
        if found := _seen(operator, call_at(path, model, FaultKind.DISAGREES)):
            return found
    return None


def misplacement(operator: TorchOperator, path: LauncherPath) -> Counterexample | None:
    """Stand-ins have no device. One call shows those of all the calls that take its path."""
    return _seen(operator, call_at(path, path.model, FaultKind.DISAGREES), is_expected=False)


def _seen(
    operator: TorchOperator, candidate: Candidate, is_expected: bool = True
) -> Counterexample | None:
    functions = (cuda_body(operator.function), operator.fake)
    real, faked = (_outcome(operator, x, candidate) for x in functions)
    if real.startswith("raises") or (faked.startswith("raises") and not is_expected):
        return None
    if _ALIASED in real and not may_alias(operator.function):
        kind = FaultKind.BROKEN_SCHEMA
        problem = f"the kernel {real}, which its schema does not declare"
    elif real != faked:
        kind, problem = FaultKind.DISAGREES, f"the fake function {faked}, but the kernel {real}"
    else:
        return None
    found = counterexample_of(operator.function, operator.name, candidate, problem)
    ones = [[1] * (1 if size > LONGEST_LISTED else size) for size in map(prod, found.shapes)]
    dense = [list(torch.empty(shape, device="meta").stride()) for shape in found.shapes]
    return replace(found, kind=str(kind), launch=None, values=ones, strides=dense, reproducer="")


_NO_LAUNCH = [(kind, "run", lambda *_, **__: None) for kind in (JITFunction, Autotuner)]
_ALIASED = " in the memory of an input"


def _outcome(operator: TorchOperator, function: Callable[..., Any] | None, call: Candidate) -> str:
    """Shapes do not depend on what a kernel does, so none is launched."""
    assert function is not None
    given = {
        name: torch.empty(x.shape, dtype=getattr(torch, x.dtype), device="meta")
        if isinstance(x, TensorArgument)
        else x
        for name, x in call.arguments.items()
    }
    inputs = {storage_of(x) for x in given.values() if isinstance(x, torch.Tensor)}
    keywords = {x.name: given.pop(x.name) for x in operator.parameters if x.is_keyword}
    try:
        with pretending(call.device, "meta"), patched(*_NO_LAUNCH), set_wrap_triton_enabled(False):
            leaves = torch.utils._pytree.tree_leaves(function(*given.values(), **keywords))
    except Exception as error:
        return f"raises {error!r}"
    types = (
        f"{str(x.dtype).removeprefix('torch.')}{list(x.shape)}"
        + " on the CPU" * x.is_cpu
        + _ALIASED * (storage_of(x) in inputs)
        for x in leaves
        if isinstance(x, torch.Tensor)
    )
    return f"gives {', '.join(types) or 'no tensor'}"
