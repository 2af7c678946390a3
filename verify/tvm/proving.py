"""Proving a PrimFunc for each call that both it and the operator's rule take."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from ...ops import Operator
from ...ops.calls import Call, Structure
from ...ops.tracing import trace_for
from ...shapes import evaluate
from ...shapes.symbolic.nodes import TRUE, Expr, number, substitute
from ..implementations.tvm import TVMFunction
from ..judging.faults import Fault
from ..proofs.case_proofs import CaseProof
from ..proofs.cases import ProofCase, traces_of
from ..proofs.goals import Assumptions, Extent, Goal, Model, Violation
from ..proofs.programs import OBLIGATIONS, prove
from ..proofs.solving import satisfy
from ..scopes.domain import Domain
from ..sources.blame import blame
from .confirming import Candidate, confirmed, run_at
from .errors import NotModelledError
from .translations import Size, Translation, arguments_of, buffers_of

if TYPE_CHECKING:
    from .functions import Function

_OF_SHARING = ("covered", "disjoint-writes")
"""The obligations that depend on which iterations have one buffer."""
_GRAVITY = ("refuted", "unknown", "proved", "skipped")


@dataclass(eq=False)
class FunctionProof(CaseProof):
    """A counterexample refutes it only once it is confirmed. Otherwise the search goes on."""

    confirm: Callable[[Violation, Model], tuple[Call, Violation] | str] | None = None
    """It returns the call and its fault, or the reason for doubt."""
    safe_size: int | None = None
    """After an overflow, the elements that each tensor may have for there to be none."""

    def refute(self, violation: Violation, model: Model) -> None:
        assert self.confirm is not None
        if isinstance(found := self.confirm(violation, model), str):
            self.undecided += 1
            self.status, self.reason = "unknown", self.reason if self.status == "unknown" else found
        else:
            self.call = found[0]
            super().refute(found[1], model)


def is_readable(kernel: object) -> bool:
    return isinstance(kernel, TVMFunction) and kernel.source is not None


def with_kernel(
    found: Mapping[str, CaseProof], domain: Domain, at: Call | None, keeps_queries: bool
) -> dict[str, CaseProof]:
    """Adds the proofs of an operator's PrimFunc to those of its rule and its compute."""
    names, kernel = [x for x in found if x in OBLIGATIONS], domain.operator.statements.kernel
    together = dict(found)
    for own in prove_kernel(domain, kernel, names, at, keeps_queries):
        other = found[own.name]
        if own.status == other.status == "proved":
            other.scope += f"; for the kernel, {own.scope}"
            other.counts += own.counts
            other.queries = other.queries and other.queries | (own.queries or {})
        elif other.status == "proved" or _GRAVITY.index(own.status) <= _GRAVITY.index(other.status):
            together[own.name] = own
    return together


def prove_kernel(
    domain: Domain,
    kernel: TVMFunction,
    names: Sequence[str] = tuple(OBLIGATIONS),
    at: Call | None = None,
    keeps_queries: bool = False,
) -> list[FunctionProof]:
    """Proves the named obligations: for the whole domain, or only `at` a call."""
    function, operator = kernel.source, domain.operator
    assert function is not None
    proofs = [FunctionProof(name, queries={} if keeps_queries else None) for name in names]
    domain, scope = replace(domain, max_rank=max(domain.max_rank, function.max_rank)), "one call"
    cases = _cases(domain, function) if at is None else case_of(operator, at)
    if names and at is None:
        scope = domain.rank_scope()
        with suppress(Exception):  # what enumerating raises will settle the proofs
            scope = f"{domain.scope()}; arguments {function}"
    prove_function(function, cases, proofs, partial(run_at, operator, kernel), kernel.arguments)
    for proof in proofs:
        proof.scope = scope
    return proofs


def prove_function(
    function: "Function",
    cases: Iterable[ProofCase],
    proofs: Sequence[FunctionProof],
    run: Callable[[Call], Fault | str | None],
    arguments: Callable[..., Sequence[Any]] | None = None,
) -> None:
    """`run` returns a call's fault, or why it cannot be run, or None if it is clean."""
    doubt = "no valid call is known to fit the function's parameters"
    try:
        for case in cases if proofs else ():
            if function.takes(given := arguments_of(case, arguments)):
                for has_copies in (False, True):
                    own = [x for x in proofs if (x.name in _OF_SHARING) == has_copies]
                    if own := [proof for proof in own if not proof.is_settled]:
                        translation = function.translate(
                            given, case.trace.recording.taken, has_copies
                        )
                        _consider(case, translation, own, run)
        unfinished = [proof for proof in proofs if not proof.cases]
    except Exception as error:
        is_stated, unfinished = isinstance(error, NotModelledError), list(proofs)
        doubt = str(error) if is_stated else f"the proof stopped at {blame(error)}"
    for proof in unfinished:
        if not proof.is_settled:
            proof.settle("unknown", doubt)


def _consider(
    case: ProofCase,
    translation: Translation,
    proofs: list[FunctionProof],
    run: Callable[[Call], Fault | str | None],
) -> None:
    """TVM refuses a call whose shapes differ from the function's. For an output that is a fault."""
    program, sizes = translation.program, translation.sizes
    passed = {buffer.name for buffer in program.buffers}
    left_out = [output for output in buffers_of(case)[1] if output.name not in passed]
    program = replace(program, buffers=(*program.buffers, *left_out))
    taken = _assuming(case, [x for x in sizes if not x.output], translation.ranges)
    accepted = _assuming(case, sizes, translation.ranges)
    verdict = satisfy((*accepted.facts, *accepted.single_limits))
    for proof in proofs:
        proof.subject = f"the PrimFunc at {case}"
        if proof.name == "well-formed":
            goals = [
                Goal(taken.resolved(x.agrees), taken.facts, partial(_other_size, x, taken))
                for x in sizes
                if x.output
            ]
            candidate = Candidate(proof.name, case, program, taken, goals)
            proof.confirm = partial(confirmed, candidate, run, proof)
            proof.decide(goals, taken)
        if proof.name in translation.doubts:
            proof.settle("unknown", translation.doubts[proof.name])
        proof.confirm = partial(
            confirmed, Candidate(proof.name, case, program, accepted), run, proof
        )
        proof.cases += verdict == "sat"
    if verdict != "unsat":
        prove(program, accepted, proofs)


def _assuming(case: ProofCase, sizes: list[Size], ranges: Sequence[Expr]) -> Assumptions:
    """Each number that is pinned, or that the function fixes, is put in the place of its symbol."""
    fixed = {name: number(x) for name, x in case.pinned.items() if isinstance(x, int)}
    for size in sizes:
        if size.given.is_Symbol and (size.declared.is_Integer or size.declared.is_Symbol):
            declared = substitute(size.declared, fixed)
            if size.given.name not in fixed and declared != size.given:
                fixed = {
                    name: substitute(x, {size.given.name: declared}) for name, x in fixed.items()
                }
                fixed[size.given.name] = declared
    facts = [*case.facts, *ranges, *(size.agrees for size in sizes)]
    kept = [x for x in (substitute(fact, fixed) for fact in facts) if x is not TRUE]

    def extents(tensors: Sequence[Extent]) -> tuple[Extent, ...]:
        return tuple((tuple(substitute(x, fixed) for x in shape), most) for shape, most in tensors)

    integers = tuple(x for x in case.integers if x.name not in fixed)
    exclusions = tuple(substitute(x, fixed) for x in case.exclusions)
    tensors = extents(case.inputs), extents(case.outputs)
    return Assumptions(tuple(dict.fromkeys(kept)), *tensors, integers, fixed, exclusions)


def _other_size(size: Size, known: Assumptions, model: Model) -> Violation:
    declared, given = (evaluate(known.resolved(x), model) for x in (size.declared, size.given))
    return Violation(f"the function gives {size.output} a size of {declared}, and the rule {given}")


def _cases(domain: Domain, function: "Function") -> Iterator[ProofCase]:
    pinned = domain.pinned_numbers()
    for first in domain.structures():
        for structure in _retyped(domain, first, function.dtypes):
            for trace in traces_of(domain.operator, structure):
                yield from [ProofCase(trace, pinned)] if trace.refusal is None else []


def _retyped(domain: Domain, structure: Structure, dtypes: set[str]) -> Iterator[Structure]:
    """Yields the structure at each choice among the dtypes that the function has."""
    slots = structure.slots(domain.signature)
    options = {
        slot.leader: [x for x in domain.dtypes_of(slots[slot.leader]) if x.name in dtypes]
        or [usual]
        for slot, usual in zip(slots, structure.dtypes, strict=True)
    }
    for choice in product(*options.values()):
        chosen = dict(zip(options, choice, strict=True))
        yield replace(structure, dtypes=tuple(chosen[slot.leader] for slot in slots))


def case_of(operator: Operator, call: Call, has_any_sizes: bool = False) -> Iterator[ProofCase]:
    """Yields the case of one call, or of all that have its attributes, unless it is refused."""
    structure, numbers = call.split(operator.signature)
    if (trace := trace_for(operator, structure, numbers)).refusal is None:
        yield ProofCase(trace, operator.signature.numbers(call.attrs) if has_any_sizes else numbers)
