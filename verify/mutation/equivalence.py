"""Whether Z3 shows a mutant to be the same operator: the same calls, shapes and loop IR."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import islice, product
from typing import Any

from ...codegen import ir
from ...ops import Operator
from ...ops.calls import Structure
from ...ops.tracing import Trace, all_traces, other_dtypes
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import FALSE, All, AtMost, Equal, Expr, Less, is_expression, negate
from ..proofs.cases import ProofCase
from ..proofs.goals import Goal
from ..proofs.solving import decide
from ..proofs.walk import learnt
from ..scopes.domain import Domain
from .changes import swapped

MOST_INVALID = 6000
"""Invalid structures are compared up to the highest rank that has no more than this."""
Given = tuple[Expr, ...]


def is_equivalent(domain: Domain, swaps: list[tuple[Any, str, Any]]) -> bool:
    operator = domain.operator
    # Where an attribute is cut short, a change that shows in no trace may act only past the cut.
    kinds = (attribute.kind for attribute in operator.signature.attributes.values())
    is_in_sight = not any(kind.limit(domain.max_rank) for kind in kinds)
    for first in _structures(operator, domain.max_rank):
        found = [first]
        for structure in found:
            originals = _traced(operator, structure)
            with swapped(swaps):
                mutants = _traced(operator, structure)
            if not all(_are_alike(*pair) for pair in product(originals, mutants)):
                return False
            is_in_sight = is_in_sight or [*map(_whole, originals)] != [*map(_whole, mutants)]
            for trace in (*originals, *mutants):
                found += [
                    other for other in other_dtypes(trace, domain.dtypes_of) if other not in found
                ]
    return is_in_sight


@cache
def _structures(operator: Operator, max_rank: int) -> list[Structure]:
    for bound in range(max_rank, -1, -1):
        wide = list(islice(Domain(operator, bound).structures(wide=True), MOST_INVALID + 1))
        if len(wide) <= MOST_INVALID:
            break
    return list(dict.fromkeys([*Domain(operator, max_rank).structures(), *wide]))


def _traced(operator: Operator, structure: Structure) -> list[Trace]:
    traces = list(all_traces(operator, structure))
    for trace in traces:
        _ = trace.programs if trace.refusal is None else ()
    return traces


def _are_alike(original: Trace, mutant: Trace) -> bool:
    if original.refusal is not None and mutant.refusal is not None:
        return True
    case = ProofCase(original, {})
    given = (*case.premises, *case.exclusions, *mutant.recording.decisions)

    def shows(claim: Expr, known: Given) -> bool:
        goal = Goal(claim, known)
        return decide(goal, case).status == "proved"

    decisions = All(*original.recording.decisions, *mutant.recording.decisions)
    if decisions.args and shows(negate(decisions), case.premises):
        return True  # no call takes both ways
    one, other = map(_accepted, (original, mutant))
    if one != other and not (
        _implies(one, other, given, shows) and _implies(other, one, given, shows)
    ):
        return False
    if FALSE in (one, other):
        return True
    given = (*given, one, *case.ranges)
    claims = (
        (case.resolved(claim), tuple(map(case.resolved, known)))
        for claim, known in _claims(_statements(original), _statements(mutant), given)
    )
    return all(shows(*claim) for claim in claims)


def _implies(premise: Expr, claim: Expr, given: Given, shows: Any) -> bool:
    if premise is FALSE:
        return True
    if claim is FALSE:
        return bool(shows(negate(premise), given))
    return bool(shows(claim, (*given, premise)))


def _accepted(trace: Trace) -> Expr:
    stated = (stated.condition for stated in trace.recording.requirements)
    return All(*stated) if trace.refusal is None else FALSE


def _statements(trace: Trace) -> tuple[Any, ...]:
    return trace.has_several_outputs, trace.outputs, trace.recording.unknowns, trace.programs


def _whole(trace: Trace) -> object:
    return None if trace.refusal else (_accepted(trace), _statements(trace))


def _claims(one: Any, other: Any, given: Given) -> Iterator[tuple[Expr, Given]]:
    """Yields what it takes for two pieces of a trace to be the same."""
    if type(one) is type(other) and one == other:
        return
    if is_expression(one) and is_expression(other):
        if nodes.is_condition(one):
            yield nodes.Any(All(one, other), All(negate(one), negate(other))), given
        else:
            yield Equal(one, other), given
    elif type(one) is not type(other):
        yield _unreachable(given)
    elif isinstance(one, tuple | list) and len(one) == len(other):
        for part, counterpart in zip(one, other, strict=True):
            yield from _claims(part, counterpart, given)
            if isinstance(part, ir.Guard):
                given = (*given, *learnt(part.condition, True))
    elif is_dataclass(one):
        for name in (field.name for field in fields(one) if field.name != "details"):
            known = (*given, *_known_in(one, name))
            yield from _claims(getattr(one, name), getattr(other, name), known)
    else:
        yield _unreachable(given)


def _known_in(node: Any, part: str) -> Given:
    if isinstance(node, ir.Loop) and part == "body":
        return AtMost(0, node.variable), Less(node.variable, node.extent)
    if isinstance(node, ir.If | ir.Choose) and isinstance(node.condition, ir.Test):
        test = node.condition.condition
        return {"condition": (), "otherwise": (negate(test),)}.get(part, (test,))
    return ()


def _unreachable(given: Given) -> tuple[Expr, Given]:
    return negate(All(*given)), ()
