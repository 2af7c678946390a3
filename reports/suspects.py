"""Which statement a failure points at, and which failures are one fault."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from .records import Check, Counterexample

_RAISED_AT = re.compile(r" \(([^()]+:\d+)\)$")
_TYPE = re.compile(r"\w+\[[-\d, ]*\]")
_SCHEDULE = re.compile(r"under the (.+?) schedule")
_OF_THE_RULE = ("satisfiable", "well-formed")
_OF_A_SHAPE = ("well-formed", "in-bounds", "covered", "fuzz")
_OF_SCHEDULES = ("schedule", "disjoint-writes")
_SEEN_AS = {"in-bounds": "memory fault", "covered": "unwritten output", "disjoint-writes": "race"}
"""The kind of fault that the fuzzer finds where a proof is refuted."""


class Suspicion(NamedTuple):
    statements: list[str]
    """The keys of a description's `places`. There are two if the checks cannot tell which."""
    fault: str
    """It is the same for failures that are one fault."""
    raised_at: str = ""


def suspicion(check: Check, places: Mapping[str, str]) -> Suspicion:
    """Returns what a check's first counterexample, or else its reason, points at."""
    found = check.counterexample
    problem, kind = (found.problem, found.kind) if found else (check.reason, check.name)
    statements, fault = _suspects(check.name, found, places)
    statements = [name for name in dict.fromkeys(statements) if name in places]
    if found and found.place:
        return Suspicion(statements, f"{_SEEN_AS.get(kind, kind)} {found.place}", found.place)
    raised = _RAISED_AT.search(problem)
    if raised and kind in (check.name, "error"):
        return Suspicion(statements, raised[1], raised[1])
    return Suspicion(statements, f"{statements} {fault}" if found else f"{check.status} {problem}")


def _suspects(
    name: str, found: Counterexample | None, places: Mapping[str, str]
) -> tuple[list[str], str]:
    if f"law {name}" in places:
        return [f"law {name}", "rule"], name
    problem, kind = (found.problem, found.kind) if found else ("", name)
    if name in _OF_A_SHAPE and found and found.rule and found.reference:
        stated, given = _types(found.rule), _types(found.reference)
        # Loops over an output of the wrong shape go wrong too, through no fault of their own.
        if stated and given and stated != given:
            return ["rule"], "shape"
        if given and found.rule.startswith("refuses"):
            return ["rule", "reference"], "refusal"
        if stated and not given and found.reference.startswith("refuses"):
            # The rule lacks a requirement, or the kernel a guard on values.
            return ["rule", _kernel(name, problem, places)], "acceptance"
    scheduled = _SCHEDULE.match(problem)
    if scheduled or name in _OF_SCHEDULES:
        declared = [key for key in places if key.startswith("schedule ")]
        named = [key for key in declared if f"the {key.partition(' ')[2]} schedule" in problem]
        return named or declared or ["compute"], "schedule"
    if name in _OF_THE_RULE or kind == "inconsistent rule":
        return ["rule"], kind
    if "fake function" in places and "the fake function" in problem:
        return ["fake function", "kernel"], re.sub(r"with .*?, |[-\d]|\[.*?\]", "", problem)
    if kind == "wrong value":
        return [_kernel(name, problem, places), "reference"], kind
    kernel, kind = _kernel(name, problem, places), _SEEN_AS.get(kind, kind)
    # With no reference to side with the rule, the output's shape may be what is wrong.
    if found and kernel == "compute" and kind in _SEEN_AS.values() and "reference" not in places:
        return ["rule", kernel], kind
    return [kernel], kind


def _kernel(name: str, problem: str, places: Mapping[str, str]) -> str:
    """Proofs are about the compute. Fuzzing calls it by that name if there is a kernel too."""
    is_foreign = name == "fuzz" and "kernel" in places and "the compute" not in problem
    roles = ("kernel",) if is_foreign else ("compute", "kernel")
    return next((role for role in roles if role in places), "rule")


def _types(answer: str) -> list[str]:
    """Returns the types of the outputs, which come before any input that was mutated."""
    return _TYPE.findall(answer.partition(" becomes ")[0]) if _TYPE.match(answer) else []
