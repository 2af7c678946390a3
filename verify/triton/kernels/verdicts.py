"""Deciding an obligation on one path of a launcher."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ....reports.records import Status
from ....shapes.symbolic.polynomials import add
from ....shapes.symbolic.solver import QUICK_BUDGET, solve
from ...proofs.offsets.tables import read_by, value_at
from ...proofs.programs import prove
from ...proofs.proof import Proof
from ...proofs.walk import Access, Narrowing
from ..traces import Output, Trace
from . import widths
from .programs import Translation, Walked, translation_of
from .recorder import Source


@dataclass(frozen=True)
class Fault:
    """A call at which Z3 says that an obligation fails. It has not been run."""

    problem: str
    model: Mapping[str, int]
    launch: int | None = None
    programs: tuple[tuple[int, int, int], ...] = ()
    filename: str = ""
    line: int = 0
    tensor: str = ""
    element: tuple[int, ...] = ()
    offset: int | None = None
    """From the start of the memory."""
    values: Mapping[str, Mapping[int, int]] = field(default_factory=dict)
    """For each memory, the integers on which the fault depends, by their offsets."""
    doubt: str = ""
    """What is not modelled, if the fault depends on it. If empty, it holds on plain integers."""


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    launches: tuple[Status, ...] = ()
    fault: Fault | None = None


def decide(trace: Trace, obligation: str, refutes: bool = True, only: int | None = None) -> Verdict:
    """Proves an obligation for all the calls on a path for which Triton compiles the kernels.

    With `only`, it is about the launch at that position alone.
    """
    translation = translation_of(trace)
    call, findings = translation.call, translation.findings
    is_required = findings.requirements or findings.powers
    if is_required and solve([*call.facts, *call.exclusions], QUICK_BUDGET).verdict == "unsat":
        return Verdict("skipped", "Triton compiles no call that takes this path")
    verdicts: list[Verdict] = []
    positions = range(len(trace.launches)) if only is None else [only]
    for subject in trace.outputs if obligation == "covered" else positions:
        seeks = refutes and not any(x.fault and not x.fault.doubt for x in verdicts)
        proof = Proof(obligation, seeks_counterexamples=seeks, is_patient=seeks)
        if isinstance(subject, Output):
            verdicts.append(_of_output(translation, subject, proof))
        else:
            verdicts.append(_of_launch(translation, subject, proof))
    order = ("refuted", "unknown", "proved", "skipped")
    worst = min(
        verdicts,
        key=lambda x: (order.index(x.status), bool(x.fault and x.fault.doubt)),
        default=Verdict("skipped"),
    )
    statuses = () if obligation == "covered" else tuple(verdict.status for verdict in verdicts)
    return replace(worst, counts=sum((x.counts for x in verdicts), Counter()), launches=statuses)


def _of_launch(translation: Translation, position: int, proof: Proof) -> Verdict:
    walked = translation.launches[position]
    prove(walked.program, translation.call, [proof])
    if proof.violation is None:
        if walked.stop:
            return Verdict("unknown", walked.stop, proof.counts)
        if proof.name == "no-overflow" and (doubt := wrap_aside(translation, position)):
            return Verdict("unknown", doubt, proof.counts)
        return Verdict(proof.status, _open(translation, proof), proof.counts)
    fault = _fault(translation, walked, proof)
    if proof.name == "disjoint-writes" and walked.recorder.lock is not None:
        reason = (
            f"programs may wait for each other at {walked.recorder.lock}, which is not modelled"
        )
        return Verdict("unknown", reason, proof.counts)
    if proof.name == "no-overflow" and fault.doubt:
        return Verdict("unknown", fault.doubt, proof.counts)
    return Verdict("refuted", "", proof.counts, fault=replace(fault, launch=position))


def wrap_aside(translation: Translation, position: int) -> str:
    """Says which integer may wrap on its way through memory, if one may.

    It is not known which element comes back, so that is no counterexample.
    """
    walked = translation.launches[position]
    for aside, use in translation.needed_asides(position):
        proof = Proof("no-overflow", seeks_counterexamples=False)
        program = replace(walked.program, body=walked.recorder.checking(aside))
        prove(program, translation.call, [proof])
        if proof.status not in ("proved", "skipped"):
            return (
                f"an integer that may wrap {aside.way}, and what comes of it feeds a mask, a loop "
                f"bound or an address at {use}"
            )
    return ""


def _of_output(translation: Translation, output: Output, proof: Proof) -> Verdict:
    stop = next(filter(None, (x.stop for x in translation.launches[: output.launches])), "")
    if stop:
        return Verdict("unknown", stop)
    prove(translation.writing(output), translation.call, [proof])
    if proof.violation is None or proof.violation.element is None:
        return Verdict(proof.status, _open(translation, proof, output.name), proof.counts)
    tensor, element = output.tensor, proof.violation.element[2]
    at = add(tensor.offset, *(x * y for x, y in zip(element, tensor.strides, strict=True)))
    fault = replace(_found(translation, proof), tensor=output.name, element=tuple(element))
    return Verdict(
        "refuted", "", proof.counts, fault=replace(fault, offset=value_at(at, proof.model))
    )


def _open(translation: Translation, proof: Proof, output: str = "") -> str:
    """Says what keeps a proof open, if anything does."""
    if proof.status == "proved":
        return ""
    points = proof.open_goal.points if proof.open_goal else ()
    if doubt := _doubt(translation, (lookup.args[0].name for lookup in read_by(points))):
        return doubt
    lines = " and ".join(dict.fromkeys(str(x.line) for x in map(_source, points) if x))
    subject = f"that all of {output} is written" if output else f"`{proof.name}`"
    return f"Z3 could not decide {subject}" + f", at {lines}" * bool(lines)


def _doubt(translation: Translation, tables: Iterable[str]) -> str:
    return next(filter(None, map(translation.findings.causes.get, tables)), "")


def _source(point: Access | Narrowing) -> Source | None:
    return point.place.branches[-1].statement.source if point.place.branches else None


def _found(translation: Translation, proof: Proof) -> Fault:
    assert proof.violation is not None
    tables = proof.violation.values
    values: dict[str, dict[int, int]] = {}
    for table, memory in translation.findings.memories.items():
        for (offset,), value in tables.get(table, {}).items():
            values.setdefault(memory, {})[offset] = value
    model = {name: proof.model[name] for name in translation.call.names}
    return Fault(proof.violation.problem, model, values=values, doubt=_doubt(translation, tables))


def _fault(translation: Translation, walked: Walked, proof: Proof) -> Fault:
    assert proof.violation is not None
    points, model = proof.violation.points, proof.model
    first: Any = points[0]
    source = _source(first)
    assert source is not None
    names = [getattr(walked.recorder.program_id(axis), "name", "") for axis in range(3)]
    programs: Any = tuple(
        tuple(model.get(name + mark, 0) for name in names) for mark in ("", "'")[: len(points)]
    )
    fault = replace(_found(translation, proof), programs=programs, tensor=source.parameter)
    fault = replace(fault, filename=source.line.filename, line=source.line.number)
    if source.wrap is None:
        return replace(fault, offset=value_at(first.offset, model))
    value, name = value_at(source.wrap.value, model), widths.name_of(source.wrap.width)
    return replace(fault, problem=f"an integer is {value}, which does not fit {name}")
