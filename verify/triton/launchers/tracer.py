"""Following every path through a launcher."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, takewhile
from types import FunctionType
from typing import Any

import torch

from ....shapes.rules.size import all_of, same_sizes
from ....shapes.symbolic.nodes import FALSE, Expr, truth
from ...exploration import explore
from ...exploration.integers import untraced
from ...exploration.path import UNSTEADY, Start
from ...pytorch.operator import TorchOperator
from ...pytorch.registry import may_alias
from ..devices import holding
from ..patching import patched
from ..top_level import DOUBTS
from ..traces import Output
from .arguments import Calls, typings
from .environment import call_operator, tracing
from .hardware import Compiled, Device
from .layouts import is_empty
from .merging import Merged, merge
from .paths import LauncherPath, abandon, path
from .preconditions import precondition
from .surroundings import Surroundings
from .tensors import unwrapped
from .views import Storage, View

MOST_PATHS = 1000
_MOST_NESTED = _MOST_ROUNDS = 16
_PLAIN = (int, float, complex, str, bytes, type, torch.dtype, torch.device, Compiled)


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
    ranks: list[str] = field(default_factory=list)
    """Where types were made up for a schema, the tensors' ranks in each that some call has."""

    @property
    def preconditions(self) -> list[str]:
        stated = map(precondition, sorted(self.refusals, key=lambda path: path.refused_at))
        return list(dict.fromkeys(filter(None, stated)))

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
    surroundings = Surroundings()
    for _ in range(_MOST_ROUNDS):
        before = surroundings.extent
        found = _traced(operator, most_axes, most_paths, is_faked, surroundings)
        if surroundings.extent == before:
            return found
    found.doubts.append(UNSTEADY)
    return found


def _traced(
    operator: TorchOperator,
    most_axes: int,
    most_paths: int,
    is_faked: bool,
    surroundings: Surroundings,
) -> Traced:
    found, followed, left = Traced(), list[LauncherPath](), most_paths
    before = surroundings.extent
    with tracing():
        for parameters in typings(operator.parameters, most_axes):
            calls = Calls(parameters, operator.size_facts, operator.value_facts)
            call = partial(_call, operator, calls, is_faked, surroundings)
            paths = explore(call, calls.inputs(), run=LauncherPath)
            steady = takewhile(lambda _: surroundings.extent == before, islice(paths, left + 1))
            taken = [x for x in steady if not x.is_out_of_scope]
            if surroundings.extent > before:
                break
            refused = [x for x in taken if x.refusal is not None and not x.doubt]
            found.refusals += refused
            if last := next((x for x in reversed(taken) if x.sites and x not in refused), None):
                # What the launcher keeps from one call shows in the next.
                last.doubt = last.doubt or LauncherPath(call, last.inputs, Start(last.model)).doubt
            followed += (x for x in taken if x not in refused)
            if len(refused) < len(taken) and parameters != list(operator.parameters):
                ranks = (str(x.type.rank) for x in parameters if x.type is not None)
                found.ranks.append(f"({', '.join(ranks)})")
            if (left := left - len(taken)) < 0 or next(paths, None):
                found.doubts.append(f"the function has more than {most_paths:,} paths")
                break
    found.doubts[:0] = (x.doubt for x in followed if x.doubt)
    found.doubts += filter(None, [DOUBTS.get(operator.module)] * any(x.sites for x in followed))
    found.paths = [x for x in followed if not x.doubt]
    found.merged = merge(x for x in followed if x.sites or x.outputs)
    return found


def _call(
    operator: TorchOperator,
    calls: Calls,
    is_faked: bool,
    surroundings: Surroundings,
    numbers: Mapping[str, Any],
) -> None:
    path().surroundings = surroundings
    args, options = calls.stand_ins(numbers)
    function = (
        operator.function if operator.schema is None else partial(call_operator, operator.function)
    )
    with torch.enable_grad(), patched(*holding(Device())):
        result = function(*args, **options)
    _note_outputs(result)
    if is_faked and operator.fake is not None:
        _compare(result, operator.fake, args, options)
        if not may_alias(operator.function) and untraced(_returns_an_input)(result):
            path().fake_claims.append(FALSE)


def _returns_an_input(result: Any) -> bool:
    return any(type(leaf) is View and _aliased(leaf) for leaf in _leaves(result))


def _leaves(result: Any, depth: int = _MOST_NESTED) -> list[Any]:
    """Returns the tensors and plain values in a result, wherever an object may hold them."""
    if isinstance(result, (torch.Tensor, *_PLAIN)) or result is None:
        return [unwrapped(result)]
    if isinstance(result, Mapping | Collection):
        parts = result.values() if isinstance(result, Mapping) else result
    else:
        slots = (getattr(result, name, None) for name in getattr(result, "__slots__", ()))
        parts = [*slots, *getattr(result, "__dict__", {}).values()]
        depth *= not isinstance(result, FunctionType | Iterator)
    if not depth:
        abandon(f"cannot tell which tensors a {type(result).__name__} in the result holds")
    return [leaf for part in parts for leaf in _leaves(part, depth - 1)]


@untraced
def _note_outputs(result: Any) -> None:
    here, named = path(), dict[Output, str]()
    was_plain = here.has_plain_outputs
    for position, view in enumerate(x for x in _leaves(result) if type(x) is View):
        # A real tensor may have been allocated just now, by a call that was not seen.
        is_real = view.storage.version > 0 and view.storage.memory.is_real
        unseen = [Output("", view.record(), len(here.sites))] if is_real else []
        was_plain &= not is_real
        for read in (*view.reads(), *unseen):
            named.setdefault(read, f"output {position}")
    here.outputs[:0] = [replace(read, name=name) for read, name in named.items()]
    here.has_plain_outputs = was_plain


def _compare(result: Any, fake: Callable[..., Any], args: Any, options: Any) -> None:
    try:
        faked = fake(*args, **options)
    except Exception:
        faked = NotImplemented
    untraced(lambda: path().fake_claims.extend(_agreement(*map(_leaves, (result, faked)))))()


def _agreement(real: list[Any], faked: list[Any]) -> Iterator[Expr]:
    """A stride matters only between two elements."""
    if list(map(type, real)) != list(map(type, faked)):
        yield FALSE
        return
    for one, other in zip(real, faked, strict=True):
        if type(one) is not View:
            yield truth(one is None)
        elif (one.rank, one.dtype, _aliased(one)) != (other.rank, other.dtype, _aliased(other)):
            yield FALSE
        else:
            axes = zip(one.shape, one.steps, other.steps, strict=True)
            are_alike = all_of((size == 1) | (x == y) for size, x, y in axes) | is_empty(one.shape)
            yield from (same_sizes(one.shape, other.shape).expression, are_alike.expression)


def _aliased(view: View) -> Storage | None:
    """Returns its storage, if that may be an argument's."""
    return view.storage if view.storage.memory.is_input or view.storage.original else None
