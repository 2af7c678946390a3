"""Proving a route's PrimFuncs for all sizes. A counterexample is then judged like any call."""

from functools import partial
from itertools import cycle

from ...ops import Operator
from ...ops.calls import Call
from ...reports.records import Check
from ..checks import plain_example
from ..fuzzing.data import Example
from ..isolation.sandbox import Sandbox, SandboxError
from ..judging.faults import Fault
from ..proofs.programs import OBLIGATIONS
from ..tvm.confirming import TOO_LARGE
from ..tvm.proving import FunctionProof, case_of, prove_function
from .drivers import Driver
from .questions import Question

_DTYPES = ("int64", "int64", "int32")
"""Those of the sizes, for each function that is proved. Relax gives int64, and `te.var` int32."""
_SECONDS = 15.0
_LATER = "the proof comes before the runs"


def proved(
    name: str, operator: Operator, driver: Driver, questions: list[Question]
) -> tuple[list[Check], list[Example]]:
    """Returns a check for each of a few functions, and the calls at which they may break."""
    checks, calls = [], []
    with Sandbox(partial(_prove, name, operator, driver)) as sandbox:
        for example, dtype in zip(cycle(_most_general(operator, questions)), _DTYPES):
            try:
                check, found = sandbox.call(_SECONDS, example, dtype)
            except (Fault, SandboxError) as error:
                reason = f"the proof did not finish: {error}"
                check, found = Check("proof", f"{name} proof", "skipped", "none", reason), []
            checks.append(check)
            calls += found
    unlike = {(check.scope, check.reason): check for check in checks}
    return [*unlike.values()], list(filter(None, (plain_example(operator, call) for call in calls)))


def _most_general(operator: Operator, questions: list[Question]) -> list[Example]:
    """Sizes that are equal share a symbol and a 1 is fixed, so the more that differ, the better."""

    def generality(question: Question) -> tuple[bool, int, int]:
        call = question.example.call
        sizes = [size for shape in call.shapes for size in shape]
        is_opaque = any(dtype.name == "uint64" for dtype in call.dtypes)  # no index can be one
        return is_opaque, -min(len(set(sizes) - {1}), 4), len(sizes)

    chosen: dict[object, Example] = {}
    for question in sorted((x for x in questions if x.is_valid), key=generality):
        structure, _ = question.example.call.split(operator.signature)
        chosen.setdefault((structure.ranks, structure.attributes), question.example)
    return list(chosen.values())


def _prove(
    name: str, operator: Operator, driver: Driver, example: Example, dtype: str
) -> tuple[Check, list[Call]]:
    """What is not proved is skipped, since only a script that shows a fault makes it a finding."""
    from ..tvm.functions import Function

    calls: list[Call] = []

    def run(call: Call) -> str:
        calls.append(call)
        return _LATER if plain_example(operator, call) else TOO_LARGE

    try:
        function = Function(driver.prim_func(example, dtype))
    except Exception as error:
        reason = f"it cannot be made with symbolic sizes: {str(error)[:200]}"
        return Check("proof", f"{name} proof", "skipped", "none", reason), []
    proofs = list(map(FunctionProof, OBLIGATIONS))
    prove_function(function, case_of(operator, example.call, has_any_sizes=True), proofs, run)
    attrs = (f"{key}={value}" for key, value in example.call.plain_attrs.items())
    scope = "; ".join([f"arguments {function}", *attrs])
    left = [proof for proof in proofs if proof.status != "proved"]
    reason = "; ".join(dict.fromkeys(map(_account, left)))
    if sizes := [proof.safe_size for proof in left if proof.safe_size]:
        scope += f"; tensors of <= {sizes[0]} elements"
    is_proved = len(left) == len(sizes)
    counts = {"goals": sum(proof.counts["goals"] for proof in proofs)}
    details = scope, reason, int(is_proved), None, counts
    return Check("proof", f"{name} proof", "proved" if is_proved else "skipped", *details), calls


def _account(proof: FunctionProof) -> str:
    if proof.call is None or proof.violation is None:
        return proof.reason
    return f"at {', '.join(str(list(x)) for x in proof.call.shapes)}, {proof.violation.problem}"
