"""Running an operator's checks, and checking an outside kernel against an operator."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from .. import ops
from ..ops import Operator
from ..ops.calls import Call
from ..ops.declaration.operator import PROOFS, declared
from ..ops.declaration.signature import suggestion
from ..ops.declaration.tensor import as_fuzzed_sizes
from ..ops.declaration.tolerances import Bound
from ..reports.records import (
    Check,
    Counterexample,
    Description,
    Marked,
    OperatorResult,
    Status,
    overall,
)
from ..shapes import ShapeError
from .fuzzing.calls import Generator, extent
from .fuzzing.campaign import Campaign
from .fuzzing.choices import Choices
from .fuzzing.data import LARGE, Example, fill
from .implementations.subjects import Subject, as_subject
from .judging.laws import LawTrial
from .judging.outcomes import Verdict
from .judging.trials import Trial
from .proofs.case_proofs import CaseProof
from .proofs.export import write_queries
from .proofs.prover import prove_operator
from .pytorch import checks as torch_checks
from .pytorch.operator import CHECKS, FAKE, TorchOperator
from .results.counterexamples import ADAPTER, from_proof, from_trial
from .results.description import describe
from .results.last_failures import LastFailure
from .scopes.domain import Domain
from .scopes.profiles import Profile, profile_named
from .sources.modules import Checked, find, find_any
from .sources.watchdog import StatementError, watching
from .tvm.proving import is_readable, prove_kernel

FUZZ = "fuzz"
_BEYOND_ANY_PROFILE = 8


def check_names(operator: str | Checked, /) -> list[str]:
    """Returns the obligations, the laws, and `fuzz`."""
    if isinstance(operator, TorchOperator):
        return list(CHECKS)
    return [*PROOFS, *(law.name for law in ops.get(operator).laws), FUZZ]


def check_operator(
    operator: str | Checked,
    /,
    *,
    checks: Iterable[str] | None = None,
    profile: str | Profile = "default",
    seed: int = 0,
    emit_smt: Path | None = None,
) -> OperatorResult:
    """Prove and fuzz an operator: with all its checks, or those named."""
    found, started = find_any(operator), time.perf_counter()
    effort, known = profile_named(profile), check_names(found)
    names = known if checks is None else [checks] if isinstance(checks, str) else list(checks)
    for name in set(names).difference(known):
        raise ShapeError(f"{found.name} has no check {name!r}{suggestion(name, known)}")
    if isinstance(found, TorchOperator):
        ordered = list(torch_checks.run_checks(found, names, effort, seed).values())
        return OperatorResult(found.name, ordered, describe(found), time.perf_counter() - started)
    forget_traces(found)
    domain, done, description = Domain(found, effort.max_rank), {}, Description()
    proved = [name for name in names if not is_fuzzed(found, name)]
    try:
        with watching():
            proofs = prove_operator(domain, proved, keeps_queries=emit_smt is not None)
            if emit_smt is not None:
                write_queries(found.name, proofs, emit_smt)
            done = {proof.name: proof_check(found, proof) for proof in proofs}
            done |= {
                name: fuzz_check(domain, name, effort, seed) for name in names if name not in done
            }
            description = describe(found)
    except StatementError as error:
        stopped = [name for name in names if name not in done] or names
        done |= {name: unfinished(found, name, "refuted", str(error)) for name in stopped}
    ordered = [done[name] for name in names]
    return OperatorResult(found.name, ordered, description, time.perf_counter() - started)


def unfinished(operator: Checked, name: str, status: Status, reason: str) -> Check:
    return Check("fuzz" if is_fuzzed(operator, name) else "proof", name, status, "none", reason)


@watching()
def check_kernel(
    operator: str | Operator,
    kernel: Callable[..., Any] | Subject,
    /,
    *,
    dtypes: Iterable[object] | None = None,
    attrs: Mapping[str, Any] | None = None,
    max_rank: int = 4,
    seed: int = 0,
    profile: str | Profile = "default",
    valid_only: bool = False,
    sizes: Iterable[int] = (),
    rtol: Bound = None,
    atol: Bound = None,
) -> Check:
    """Fuzz `kernel(*arrays, **attrs)` against an operator. It refuses a call by raising.

    `dtypes` restricts the data inputs, and `attrs` pins attributes. `valid_only` leaves out the
    calls that the operator refuses, and `sizes` are tried on every axis, besides the usual ones.
    `rtol` and `atol` take the place of the operator's tolerance.
    """
    found = find(operator)
    found = found if rtol is None and atol is None else found.variant().tolerate(rtol, atol)
    domain = Domain.of(found, max_rank, dtypes, attrs)
    forget_traces(domain.operator)
    name = ADAPTER if isinstance(kernel, Subject) else getattr(kernel, "__name__", "")
    with Trial(domain.operator, as_subject(kernel, validates=not valid_only)) as trial:
        effort, added = profile_named(profile), as_fuzzed_sizes(sizes)
        campaign = Campaign(domain, trial, effort, seed, valid_only=valid_only, sizes=added)
        fuzzed = _conclude(FUZZ, campaign, name if name.isidentifier() else "kernel")
    return _with_proofs(fuzzed, domain, kernel) if is_readable(kernel) else fuzzed


def _with_proofs(fuzzed: Check, domain: Domain, kernel: Any) -> Check:
    """Returns one check for a kernel whose code can be read. Its values are only fuzzed."""
    operator = domain.operator.variant(compute=None, kernel=kernel)
    proofs = [proof_check(operator, proof, ADAPTER) for proof in prove_kernel(domain, kernel)]
    faults = [found for check in (*proofs, fuzzed) for found in check.counterexamples]
    proved = ", ".join(check.name for check in proofs if check.status == "proved")
    reasons = (f"{check.name}: {check.reason}" for check in proofs if check.reason)
    return replace(
        fuzzed,
        status=overall(check.status for check in (*proofs, fuzzed)),
        scope=fuzzed.scope + f"; proved {proved} for {proofs[0].scope}" * bool(proved),
        reason="; ".join(filter(None, [*reasons, fuzzed.reason])),
        counterexample=next(iter(faults), None),
        further=faults[1:],
    )


def is_fuzzed(operator: Checked, name: str) -> bool:
    if isinstance(operator, TorchOperator):
        return name in (FAKE, FUZZ)
    return name == FUZZ or any(law.name == name and law.on_values for law in operator.laws)


def trial_for(operator: Operator, name: str) -> Trial:
    law = next((law for law in operator.laws if law.name == name and law.on_values), None)
    return Trial(operator) if law is None else LawTrial(law)


def subject_of_check(operator: Operator, name: str) -> Operator:
    """A law across operators ranges over the calls of one of them."""
    return next((law.subject for law in operator.laws if law.name == name), operator)


def fuzz_check(domain: Domain, name: str, profile: Profile, seed: int) -> Check:
    with trial_for(domain.operator, name) as trial:
        check = _conclude(name, campaign_for(domain, name, trial, profile, seed))
    # A rule alone is still held against its own trace, which can refute it but is no pass.
    is_alone = name == FUZZ and not trial.kernels and trial.operator.statements.reference is None
    if is_alone and check.status != "refuted":
        return Check("fuzz", name, "skipped", "none", "there is no kernel and no reference")
    return check


def forget_traces(operator: Operator) -> None:
    """A helper or a setting may have changed since any operator was last traced or built."""
    for stale in (operator, *chain(*declared.values())):
        stale.revision += 1


def campaign_for(domain: Domain, name: str, trial: Trial, profile: Profile, seed: int) -> Campaign:
    if name != FUZZ:
        if trial.operator is not domain.operator:
            domain = Domain(trial.operator, domain.max_rank)
        profile = replace(profile, cases=max(profile.cases // 4, 30), is_directed=False)
    return Campaign(domain, trial, profile, seed)


def proof_check(operator: Operator, proof: CaseProof, function: str | None = None) -> Check:
    has_no_call = proof.name == "satisfiable" and proof.status == "refuted" and not proof.call
    if has_no_call and _has_valid_calls_at_high_ranks(operator):
        reason = "only calls of higher ranks are valid: state those in the signature's `Input`"
        return Check("proof", proof.name, "unknown", proof.scope, reason)
    found = (
        _explained(subject_of_check(operator, proof.name), proof, function) if proof.call else None
    )
    details = proof.scope, proof.reason, proof.cases, found, dict(proof.counts)
    return Check("proof", proof.name, proof.status, *details)


def plain_example(operator: Operator, call: Call) -> Example | None:
    """Returns the call with ordinary data, unless its tensors are too large to make."""
    is_small = all(extent(shape) <= LARGE for shape in call.shapes)
    return fill(operator, call, Choices("plain"), "distinct") if is_small else None


def _has_valid_calls_at_high_ranks(operator: Operator) -> bool:
    generator, pick = Generator(Domain(operator, _BEYOND_ANY_PROFILE)), Choices("beyond")
    return any(generator.valid(pick, "any") for _ in range(12))


def _explained(operator: Operator, proof: CaseProof, function: str | None) -> Counterexample:
    assert proof.call is not None and proof.violation is not None
    call, fault, verdict, marked = proof.call, proof.violation, Verdict(), None
    if example := plain_example(operator, call):
        with Trial(operator) as trial:
            verdict = trial.explain(example)
    if fault.element is not None:
        name, shape, position = fault.element
        is_inside = all(0 <= at < size for at, size in zip(position, shape, strict=True))
        marked = Marked(name, shape, "unwritten" if is_inside else "out of range", [position])
    return from_proof(operator, call, proof.name, fault.problem, marked, verdict, function)


def _conclude(name: str, campaign: Campaign, function: str | None = None) -> Check:
    domain, tally = campaign.domain, campaign.tally
    last = LastFailure(domain, name, function)
    failures, kernels = campaign.faults(last.load()), campaign.trial.kernels
    faults = [from_trial(domain.operator, *failure, function, kernels) for failure in failures]
    last.store(found := next(iter(faults), None))
    doubt = "" if found else domain.doubt() or tally.shortfall(campaign.profile.cases)
    status: Status = "refuted" if found else "unknown" if doubt else "passed"
    left_out = "; ".join(filter(None, [campaign.trial.left_out, "" if found else tally.left_out()]))
    counts = {key: tally.counts[key] for key in ("compared", "discarded")}
    details = doubt or left_out, tally.cases, found, counts, tally.coverage()
    return Check("fuzz", name, status, _scope(campaign), *details, further=faults[1:])


def _scope(campaign: Campaign) -> str:
    domain, modes = campaign.domain, campaign.tally.compared_modes
    higher = (
        f"rank <= {x} with {mode}" for mode, x in domain.mode_ranks.items() if x and modes[mode]
    )
    return "; ".join([domain.rank_scope(), *higher, *["valid calls only"] * campaign.valid_only])
