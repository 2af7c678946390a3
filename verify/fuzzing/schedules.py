"""Calls that reach all of a schedule: each copy of its loops, whole tiles, tails, later blocks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ...codegen import ir
from ...codegen.rewriting import actions, free_names
from ...codegen.schedules.reindexings import SPLIT
from ...ops import Operator
from ...ops.calls import Call
from ...ops.declaration.operator import PLAIN
from ...ops.tracing import Trace
from ...shapes.dtypes import DType
from ...shapes.symbolic.nodes import AtMost, Expr, names_in, substitute
from ...shapes.symbolic.polynomials import scale
from ..judging.outcomes import Verdict
from ..judging.trials import Trial
from ..proofs.walk import learnt
from ..scopes.domain import Domain
from .calls import Generator
from .choices import Choices
from .data import LARGE, Example

_CANDIDATES, _MOST_KINDS, _MOST_PATHS = 24, 3, 8
_LLVM_VECTORS = (8, 130)
"""The elements that LLVM's own vector loops take at a time, from the narrowest to the widest."""


def schedule_names(operator: Operator) -> list[str | None]:
    return [*operator.schedules, PLAIN] if operator.schedules else [None]


def builds(example: Example, name: str | None) -> Iterator[Example]:
    """Guard pages do not see a schedule's own buffers, so a declared one is also run checked."""
    if name not in (None, PLAIN):
        yield replace(example, schedule=name)
    yield replace(example, optimised=True, schedule=name)


def first_fault(trial: Trial, example: Example) -> tuple[Example, Verdict]:
    """Returns the first build in which an example fails, or else the last, with its verdict."""
    names = schedule_names(trial.operator) if trial.is_compiled else []
    for built in (example, *(built for name in names for built in builds(example, name))):
        if (verdict := trial.explain(built)).fault or verdict.doubt:
            break
    return built, verdict


def most_scheduled(generator: Generator, name: str | None, pick: Choices) -> list[Call]:
    """Returns, for each kind of schedule that valid calls get, the call that it does most with.

    They are of float32 if they may be, and the most transformed comes first.
    """

    def steps(call: Call) -> list[tuple[str, int]]:
        found = _scheduled(generator, call, name)
        origins = [action.origin for action in actions(found[1].body)] if found else []
        return [(x.reindexing.name, x.piece) for origin in origins if origin for x in origin.steps]

    calls = (generator.valid(pick, "full", DType("float32")) for _ in range(_CANDIDATES))
    measured = [(call, steps(call)) for call in calls if call]
    kinds: dict[frozenset[tuple[str, int]], Call] = {}
    for call, taken in sorted(measured, key=lambda x: (all(x[0].shapes), len(x[1])), reverse=True):
        if taken or not kinds:
            kinds.setdefault(frozenset(taken), call)
    # Other calls are made from these, and an axis of 1 would leave its loop untried in them all.
    return [
        generator.meeting(call, [AtMost(2, size) for size in generator.sizes_of(call)]) or call
        for call in list(kinds.values())[:_MOST_KINDS]
    ]


def reaching(domain: Domain, call: Call, name: str | None, pick: Choices) -> Iterator[Call]:
    """Yields calls with the structure of this one, and so with its build."""
    generator = Generator(domain, most_elements=LARGE)
    if not (found := _scheduled(generator, call, name)):
        return
    trace, program = found
    aims = list(dict.fromkeys(_aims(trace, program)))
    for aim in pick.random.sample(aims, min(len(aims), _MOST_PATHS)):
        if fitted := generator.meeting(call, [substitute(x, trace.output_sizes) for x in aim]):
            yield fitted


def _scheduled(
    generator: Generator, call: Call, name: str | None
) -> tuple[Trace, ir.Program] | None:
    try:
        trace = generator.trace(call)
        return (trace, trace.scheduled(name)) if trace and trace.program else None
    except Exception:
        return None  # the trial reports it


def _aims(trace: Trace, program: ir.Program) -> Iterator[tuple[Expr, ...]]:
    """Yields the branches to each copy of a store, with an iteration or two past each tile."""
    loops = (x for x in ir.statements(trace.programs[-1].body) if isinstance(x, ir.Loop))
    extents = {loop.variable.name: loop.extent for loop in loops}
    arguments = free_names(trace.programs[-1].body)
    arguments |= {x for buffer in program.buffers for size in buffer.shape for x in names_in(size)}
    for store, conditions, innermost in _stores(program.body, (), None):
        factors: dict[Expr, list[int]] = defaultdict(list)
        taken = [x for x in conditions if names_in(x) <= arguments]
        for step in store.origin.steps if store.origin else ():
            values = dict(step.arguments)
            if step.reindexing is not SPLIT or not names_in(values["factor"]) <= arguments:
                continue
            factor, extent = values["factor"], extents[_root(values["k"])]
            if factor.is_Integer:
                factors[extent].append(int(factor))
            else:  # the tile is a size, as in `tile`, so it must be long and also repeat
                factors[factor].extend(_LLVM_VECTORS)
                yield (*taken, AtMost(_LLVM_VECTORS[0], factor), AtMost(scale(factor, 3), extent))
        if innermost and innermost.kind == "vector" and not ir.max_iterations(innermost.extent):
            factors[extents[_root(innermost.variable)]].extend(_LLVM_VECTORS)
        small = {x: min(tiles) * (2 if min(tiles) < 64 else 1) + 1 for x, tiles in factors.items()}
        # A product has no room for all of its axes to be long at once.
        small = {x: size if size < 200 else 3 for x, size in small.items()}
        for sizes in (small, *(small | {x: max(y) + 1} for x, y in factors.items())):
            least = (AtMost(max(size, small[x]), x) for x, size in sizes.items())
            yield (*taken, *least)


def _stores(
    block: ir.Block, conditions: tuple[Expr, ...], innermost: ir.Loop | None
) -> Iterator[tuple[ir.Store, tuple[Expr, ...], ir.Loop | None]]:
    """Yields each store of the compute, with the conditions and the innermost loop around it."""
    for node in block:
        if isinstance(node, ir.Store) and node.origin:
            yield node, conditions, innermost
        elif isinstance(node, ir.Loop):
            yield from _stores(node.body, conditions, node)
        elif isinstance(node, ir.If):
            for taken, branch in ((True, node.body), (False, node.otherwise)):
                yield from _stores(branch, (*conditions, *learnt(node.condition, taken)), innermost)


def _root(loop: Expr) -> str:
    """Returns the loop of the compute that a loop was made from."""
    return str(loop.name.partition(".")[0])
