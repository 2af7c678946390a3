"""Following every path through a launcher."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import torch

from ....shapes.rules.size import same_sizes
from ....shapes.symbolic.nodes import FALSE, Expr
from ...exploration import explore
from ...exploration.integers import untraced
from ...pytorch.operator import TorchOperator
from .arguments import Calls, typings
from .environment import call_operator, tracing
from .merging import Merged, merge
from .paths import LauncherPath, path
from .preconditions import precondition
from .tensors import unwrapped
from .views import View

MOST_PATHS = 600


@dataclass
class Traced:
    """All that a launcher was seen to do."""

    paths: list[LauncherPath] = field(default_factory=list)
    """Those that return."""
    refusals: list[LauncherPath] = field(default_factory=list)
    merged: list[Merged] = field(default_factory=list)
    """What they launch, and what is launched before a doubt."""
    doubts: list[str] = field(default_factory=list)
    """If there is none, the paths have all the calls that the launcher accepts."""
    preconditions: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    """The types that were made up for a schema, and that some call has."""

    @property
    def launches(self) -> bool:
        return any(merged.trace.launches for merged in self.merged)


def trace_launcher(
    operator: TorchOperator,
    most_axes: int = 3,
    most_paths: int = MOST_PATHS,
    is_faked: bool = False,
) -> Traced:
    """With `is_faked`, each path goes on through the fake function."""
    found, launching = Traced(), list[LauncherPath]()
    with tracing():
        for parameters in typings(operator.parameters, most_axes):
            calls = Calls(parameters, operator.size_facts, operator.value_facts)
            run = partial(_call, operator, calls, is_faked)
            paths = explore(run, calls.inputs(), run=LauncherPath)
            taken = list(islice(paths, most_paths + 1))
            if len(taken) > most_paths:
                found.doubts.append(f"the function has more than {most_paths} paths")
            found.doubts += (x.doubt for x in taken if x.doubt)
            refused = [x for x in taken if x.refusal is not None and not x.doubt]
            followed = [x for x in taken if x not in refused and not x.is_out_of_scope]
            found.refusals += refused
            found.paths += (x for x in followed if not x.doubt)
            launching += (x for x in followed if x.sites or x.outputs)
            if followed or len(parameters) == sum(x in operator.parameters for x in parameters):
                found.preconditions += map(
                    precondition, sorted(refused, key=lambda x: x.refused_at)
                )
            if followed and parameters != list(operator.parameters):
                ranks = (str(x.type.rank) for x in parameters if x.type is not None)
                found.types.append(f"({', '.join(ranks)})")
    found.merged = merge(launching)
    found.preconditions = list(dict.fromkeys(filter(None, found.preconditions)))
    return found


def _call(
    operator: TorchOperator, calls: Calls, is_faked: bool, numbers: Mapping[str, Any]
) -> None:
    args, options = calls.stand_ins(numbers)
    function = (
        operator.function if operator.schema is None else partial(call_operator, operator.function)
    )
    with torch.enable_grad():
        result = function(*args, **options)
    _note_outputs(result)
    if is_faked and operator.fake is not None:
        _compare(result, operator.fake, args, options)


def _leaves(result: Any) -> Iterator[Any]:
    return map(unwrapped, torch.utils._pytree.tree_leaves(result))


@untraced
def _note_outputs(result: Any) -> None:
    views = [leaf for leaf in _leaves(result) if type(leaf) is View]
    named = {
        read: f"output {at}"
        for at, view in reversed(list(enumerate(views)))
        for read in view.reads()
    }
    path().outputs = [replace(read, name=name) for read, name in reversed(named.items())]


def _compare(result: Any, fake: Callable[..., Any], args: Any, options: Any) -> None:
    claims = path().fake_claims
    try:
        faked = fake(*args, **options)
    except Exception:
        claims.append((FALSE, "the fake function refuses a call that the launcher accepts"))
    else:
        claims += untraced(lambda: list(_agreement(list(_leaves(result)), list(_leaves(faked)))))()


def _agreement(real: list[Any], faked: list[Any]) -> Iterator[tuple[Expr, str]]:
    if list(map(type, real)) != list(map(type, faked)):
        yield FALSE, "the fake function gives other kinds of outputs"
        return
    for position, (one, other) in enumerate(zip(real, faked, strict=True)):
        if type(one) is View:
            is_same = same_sizes(one.shape, other.shape) & (one.dtype is other.dtype)
            yield is_same.expression, f"output {position} has another shape or dtype"
