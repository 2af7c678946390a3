"""Proving an operator: each check over all its cases, and at any rank where that is possible."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from ...ops import Operator
from ...ops.calls import Call, Structure
from ...ops.declaration.operator import Law
from ...ops.tracing import trace_for
from ...shapes.rules.axes import RankNeeded
from ..scopes.domain import Domain
from ..sources.blame import blame
from ..tvm.proving import is_readable, with_kernel
from . import programs, rules
from .case_proofs import CaseProof, LawProof, Satisfiable
from .cases import ProofCase, cases, dtype_variants, traces_of
from .errors import TracingError
from .laws import law_goals
from .lifting import witnesses
from .schedules.obligation import PREMISES, DisjointWrites, ScheduleProof
from .solving import satisfy

ANY_RANK = "any rank"
Checks = Mapping[str, Law | None]
"""Each check by name, with its law if it is one."""
Proofs = dict[str, CaseProof]
_OF_SCHEDULES = {"disjoint-writes": DisjointWrites, "schedule": ScheduleProof}
_OF_KERNELS = ("in-bounds", "covered", "no-overflow", *_OF_SCHEDULES)


def skip_reason(operator: Operator, name: str) -> str:
    """Says why an obligation does not apply to an operator, if it does not."""
    if name not in _OF_KERNELS:
        return ""
    if operator.is_view:
        return "" if name in ("in-bounds", "no-overflow") else "a view has no kernel"
    if operator.statements.compute is not None:
        return ""
    if operator.statements.kernel is not None:
        return "the kernel is not in our loop IR, so it is only fuzzed"
    return "it needs a kernel in our loop IR"


def prove_operator(
    domain: Domain, names: Sequence[str], at: Call | None = None, keeps_queries: bool = False
) -> list[CaseProof]:
    """Proves the named obligations and laws: for the whole domain, or only `at` a call."""
    found = {
        name: CaseProof(name, "skipped", "none", reason)
        for name in names
        if (reason := skip_reason(domain.operator, name))
    }
    for own, checks in _by_subject(domain, names):
        found |= (
            _prove_at(own.operator, checks, at) if at else _prove_all(own, checks, keeps_queries)
        )
    if is_readable(kernel := domain.operator.statements.kernel):
        found = with_kernel(found, domain, at, keeps_queries)
    for name, proof in found.items():
        is_of_compute = name in _OF_KERNELS and proof.status == "proved"
        if is_of_compute and kernel is not None and not is_readable(kernel):
            proof.scope += "; the compute alone, since the kernel is only fuzzed"
    return [found[name] for name in names]


def first_refuted(domain: Domain, names: Sequence[str]) -> str | None:
    """Returns one of the named checks that has a counterexample. The search ends at the first."""
    for own, checks in _by_subject(domain, names):
        proofs = _run(cases(own), _start(checks), stops_at_a_fault=True)
        if refuted := [name for name in checks if proofs[name].status == "refuted"]:
            return refuted[0]
    return None


def _by_subject(domain: Domain, names: Sequence[str]) -> Iterator[tuple[Domain, Checks]]:
    """Yields the checks that apply, with the domain of the operator whose calls they range over."""
    operator, wanted = domain.operator, dict[Operator, dict[str, Law | None]]()
    laws = {law.name: law for law in operator.laws}
    for name in (name for name in names if not skip_reason(operator, name)):
        wanted.setdefault(laws[name].subject if name in laws else operator, {})[name] = laws.get(
            name
        )
    for subject, checks in wanted.items():
        yield domain if subject is operator else Domain(subject, domain.max_rank), checks


def _start(checks: Checks, keeps_queries: bool = False) -> Proofs:
    """Returns a new proof for each check, and for those on which `schedule` rests."""
    kinds, proofs = {"satisfiable": Satisfiable, **_OF_SCHEDULES}, Proofs()
    for name in (*checks, *(PREMISES if "schedule" in checks else ())):
        law = checks.get(name)
        proofs[name] = LawProof(law) if law else kinds.get(name, CaseProof)(name)
        proofs[name].queries = {} if keeps_queries else None
    return proofs


def _prove_all(domain: Domain, checks: Checks, keeps_queries: bool) -> Proofs:
    proofs = _run(cases(domain), _start(checks, keeps_queries))
    scope, doubt = domain.rank_scope(), ""
    with suppress(Exception):  # what enumerating raises has settled the proofs already
        scope, doubt = domain.scope(), domain.doubt()
    for proof in proofs.values():
        proof.scope = scope
        if doubt and proof.status == "proved":
            proof.settle("unknown", doubt)
    # Any rank is claimed only on top of the bounded proof.
    proved = {x: y for x, y in checks.items() if proofs[x].status == "proved"}
    for name, lifted in _lifted(domain, proved, keeps_queries).items():
        queries = {f"{ANY_RANK}: {x}": log for x, log in (lifted.queries or {}).items()}
        proofs[name].scope = ANY_RANK
        proofs[name].queries = queries | (proofs[name].queries or {})
    return {name: proofs[name] for name in checks}


def _lifted(domain: Domain, checks: Checks, keeps_queries: bool) -> Proofs:
    """Returns the proofs of those checks that hold at any rank."""
    has_any_rank = any(tensor.spec.takes_any_rank for tensor in domain.signature.inputs)
    checks = {name: law for name, law in checks.items() if name not in _OF_SCHEDULES}
    if not (checks and has_any_rank and domain.may_hide_ranks and not domain.pins):
        return {}
    proofs, structures = _start(checks, keeps_queries), dict[Structure, None]()
    for proof in proofs.values():
        proof.seeks_counterexamples = False

    def noted() -> Iterator[ProofCase]:
        """A structure that is refused is noted too, since its real calls may not be."""
        for structure in domain.structures(hidden=True):
            for trace in dtype_variants(domain, structure, hidden=True):
                structures[trace.structure] = None
                yield from [ProofCase(trace, {})] if trace.refusal is None else []

    proofs = _proved(_run(noted(), proofs))
    statements = {name: _statement(name, checks[name]) for name in proofs}
    try:
        alike, high = witnesses(domain, [*structures] if proofs else [], statements)
    except TracingError:
        return {}
    proofs = {name: proof for name, proof in proofs.items() if name in alike}
    for case in high:
        _consider(
            case, [proof for proof in _proved(proofs).values() if proof.name != "satisfiable"]
        )
    return _proved(proofs)


def _proved(proofs: Proofs) -> Proofs:
    return {name: proof for name, proof in proofs.items() if proof.status == "proved"}


def _statement(name: str, law: Law | None) -> Callable[[ProofCase], object]:
    """Returns a function that runs the code on which a check rests, besides the rule."""
    if law is not None:
        return lambda case: list(law_goals(law, case))
    return ProofCase.programs if name in rules.OBLIGATIONS else id


def _prove_at(operator: Operator, checks: Checks, call: Call) -> Proofs:
    def only() -> Iterable[ProofCase]:
        structure, numbers = call.split(operator.signature)
        traces_of(operator, structure)  # it raises what a proof would meet
        trace = trace_for(operator, structure, numbers)
        if trace.refusal is None:
            # Whether any sizes meet the requirements is no question about these sizes.
            yield ProofCase(trace, {} if "satisfiable" in checks else numbers)

    proofs = _run(only(), _start(checks), is_one_call=True)
    for proof in proofs.values():
        proof.scope = "one call"
    return {name: proofs[name] for name in checks}


def _run(
    every: Iterable[ProofCase],
    proofs: Proofs,
    is_one_call: bool = False,
    stops_at_a_fault: bool = False,
) -> Proofs:
    has_valid_call = is_one_call
    with _failing(proofs.values()):
        for case in every:
            has_valid_call = has_valid_call or satisfy(case.facts) == "sat"
            _consider(case, _unsettled(proofs.values()))
            is_refuted = any(proof.violation for proof in proofs.values())
            if (stops_at_a_fault and is_refuted) or not _unsettled(proofs.values()):
                return proofs
    for proof in _unsettled(proofs.values()):
        if not (has_valid_call or isinstance(proof, Satisfiable)):
            proof.settle("unknown", "no call in this scope is valid")
        elif proof.cases or not is_one_call:
            proof.conclude(proofs)
    return proofs


def _consider(case: ProofCase, proofs: list[CaseProof]) -> None:
    for proof in proofs:
        proof.subject = case
        with _failing([proof]):
            proof.consider(case)
    if of_programs := [proof for proof in _unsettled(proofs) if proof.name in rules.OBLIGATIONS]:
        with _failing(of_programs):
            for program in case.programs():
                programs.prove(program, case, of_programs)
    for proof in proofs:
        if proof.violation and proof.call is None:
            proof.call = case.call(proof.model)


@contextmanager
def _failing(proofs: Iterable[CaseProof]) -> Iterator[None]:
    """Settles the proofs if an error stops them. A fault is shown once, under the first."""
    try:
        yield
    except (Exception, RankNeeded) as error:
        is_stated = isinstance(error, TracingError)
        problem = str(error) if is_stated else f"the proof stopped at {blame(error)}"
        call = error.call if isinstance(error, TracingError) else None
        for proof in _unsettled(proofs):
            if call is None:
                proof.settle("unknown", problem)
            else:
                proof.refute_at(call, problem)
            call = None


def _unsettled(proofs: Iterable[CaseProof]) -> list[CaseProof]:
    return [proof for proof in proofs if not proof.is_settled]
