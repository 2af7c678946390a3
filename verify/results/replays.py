"""Running the checks again at one call, given in Python or by a replay file."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...ops import Operator
from ...ops.calls import Call
from ...ops.declaration.signature import suggestion
from ...reports import as_json
from ...reports.files import file_name, read_record, write_json
from ...reports.records import Check, Counterexample, OperatorResult
from ...reports.summary import explain
from ...shapes import ShapeError, parse_type
from ..checks import (
    check_names,
    forget_traces,
    is_fuzzed,
    plain_example,
    proof_check,
    subject_of_check,
    trial_for,
)
from ..fuzzing.data import Example
from ..fuzzing.schedules import first_fault
from ..implementations.subjects import Subject
from ..proofs.prover import prove_operator
from ..pytorch.checks import check_at, run_checks
from ..pytorch.operator import FUZZ, OBLIGATIONS, TorchOperator
from ..scopes.domain import Domain
from ..scopes.profiles import profile_named
from ..sources.modules import Checked, find
from ..sources.watchdog import watching
from ..triton.running import breach_of, confirmed_again
from .counterexamples import from_trial
from .stored import call_of, example_of, example_with

FORMAT = 1


@dataclass(frozen=True)
class Replay:
    """What a replay file holds."""

    operator: str
    check: str
    counterexample: Counterexample
    module: str | None = None


@watching()
def replay(operator: str | Operator, /, *inputs: Any, **attrs: Any) -> None:
    """Run every check of an operator at one call, and raise AssertionError if one fails.

    The operator may be given as `file.py::name`. The inputs are all arrays, or all type strings,
    but for any None. An adapter before them takes the place of the operator's own kernel.
    """
    __tracebackhide__ = True
    if isinstance(operator, str):
        module, _, name = operator.partition("::")
        is_module = name and module.endswith(".py")
        operator = find(name, module) if is_module else find(operator)
    if inputs and isinstance(inputs[0], Subject):
        operator, inputs = operator.variant(compute=None, kernel=inputs[0]), inputs[1:]
    present, absent = operator.signature.present(inputs)
    given = [parse_type(x) if isinstance(x, str) else np.asarray(x) for x in present]
    if not all(isinstance(x, int) or x.is_Integer for tensor in given for x in tensor.shape):
        raise ShapeError("the sizes of a call to replay must be numbers")
    call = call_of(operator, [x.shape for x in given], [x.dtype for x in given], attrs, absent)
    arrays = [tensor for tensor in given if isinstance(tensor, np.ndarray)]
    known = example_with(operator, call, arrays) if len(arrays) == len(given) else None
    names = [x for x in check_names(operator) if subject_of_check(operator, x) is operator]
    checks = [_check_at(operator, name, call, known) for name in names]
    if failed := [check for check in checks if check.status in ("refuted", "unknown")]:
        raise AssertionError("\n\n".join(f"{check.name}: {explain(check)}" for check in failed))


@watching()
def check_again(operator: Checked, name: str, stored: Counterexample) -> Check:
    """Returns one check, run at the call of an earlier counterexample."""
    if name not in check_names(operator):
        hint = suggestion(name, check_names(operator))
        raise ShapeError(f"{operator.name} has no check {name!r}{hint}")
    if isinstance(operator, TorchOperator):
        if name not in OBLIGATIONS and stored.values is not None:
            return check_at(operator, name, stored)
        found = _obligation_at(operator, name, stored)
        whole = partial(run_checks, operator, [name], profile_named("default"), 0)
        return whole()[name] if found is None else found
    subject = subject_of_check(operator, name)
    call = call_of(subject, stored.shapes, stored.dtypes, stored.attrs, stored.absent)
    example = None if stored.values is None else example_of(subject, stored)
    return _check_at(operator, name, call, example)


def with_replay_files(result: OperatorResult, module: str | None, folder: Path) -> OperatorResult:
    """Write a file for each counterexample, and note its path there."""
    checks = []
    for check in result.checks:
        noted = []
        for number, found in enumerate(check.counterexamples, 1):
            suffix = ".json" if number == 1 else f",{number}.json"  # no quoted name has a comma
            path = folder / (file_name(result.name, check.name) + suffix)
            record = Replay(result.name, check.name, found, module)
            write_json(path, {"format": FORMAT, **as_json(record)})
            noted.append(replace(found, replay=str(path)))
        checks.append(replace(check, counterexample=next(iter(noted), None), further=noted[1:]))
    return replace(result, checks=checks)


def read_replay(path: Path) -> Replay:
    return read_record(Replay, path, FORMAT)


def _obligation_at(operator: TorchOperator, name: str, stored: Counterexample) -> Check | None:
    """Returns None if the call cannot be run, so that only a proof can tell."""
    if stored.values is None:
        found, is_decided = confirmed_again(operator, stored)
    else:
        fuzz = check_at(operator, FUZZ, stored)
        found = breach_of(name, fuzz)
        is_decided = found is not None or bool(fuzz)
    check = Check("fuzz", name, "refuted" if found else "passed", "one call", "", 1, found)
    return check if is_decided else None


def _check_at(operator: Operator, name: str, call: Call, given: Example | None) -> Check:
    """Without an example, fuzzing makes up plain elements."""
    forget_traces(operator)
    if not is_fuzzed(operator, name):
        return proof_check(operator, prove_operator(Domain(operator), [name], call)[0])
    result = partial(Check, "fuzz", name, scope="one call")
    with trial_for(operator, name) as trial:
        if (given := given or plain_example(trial.operator, call)) is None:
            return result("skipped", reason="the tensors are too large to make")
        trial.seconds = 6.0
        example, verdict = first_fault(trial, given)
    if verdict.fault is not None:
        found = from_trial(trial.operator, example, verdict, kernels=trial.kernels)
        return result("refuted", cases=1, counterexample=found)
    if verdict.doubt:
        return result("unknown", reason=verdict.doubt)
    if verdict.validity == "discarded":
        return result("skipped", reason=f"the call was discarded, since {verdict.discarded}")
    return result("passed", reason=trial.left_out, cases=1)
