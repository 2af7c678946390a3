"""Running the checks again at one call, given in Python or by a replay file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...ops import Data, Operator
from ...ops.calls import Call
from ...ops.declaration.signature import suggestion
from ...reports import as_json
from ...reports.files import file_name, read_record, write_json
from ...reports.records import Check, Counterexample, OperatorResult
from ...reports.summary import explain
from ...shapes import ShapeError, parse_type
from ..checks import check_names, is_fuzzed, plain_example, proof_check, subject_of_check, trial_for
from ..fuzzing.data import Example
from ..fuzzing.schedules import builds, schedule_names
from ..implementations.subjects import Subject
from ..proofs.prover import prove_operator
from ..scopes.domain import Domain
from ..sources.modules import find
from ..sources.watchdog import watching
from .counterexamples import from_trial
from .stored import arrays_of, call_of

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

    The operator may be given as `file.py::name`. The inputs are all arrays, or all type strings.
    An adapter before them takes the place of the operator's own kernel.
    """
    __tracebackhide__ = True
    if isinstance(operator, str):
        module, _, name = operator.partition("::")
        is_module = name and module.endswith(".py")
        operator = find(name, module) if is_module else find(operator)
    if inputs and isinstance(inputs[0], Subject):
        operator, inputs = operator.variant(compute=None, kernel=inputs[0]), inputs[1:]
    given = [parse_type(each) if isinstance(each, str) else np.asarray(each) for each in inputs]
    if not all(isinstance(x, int) or x.is_Integer for each in given for x in each.shape):
        raise ShapeError("the sizes of a call to replay must be numbers")
    call = call_of(operator, [x.shape for x in given], [x.dtype for x in given], attrs)
    arrays = [each for each in given if isinstance(each, np.ndarray)]
    known = arrays if len(arrays) == len(given) else None
    names = [x for x in check_names(operator) if subject_of_check(operator, x) is operator]
    checks = [_check_at(operator, name, call, known) for name in names]
    if failed := [each for each in checks if each.status in ("refuted", "unknown")]:
        raise AssertionError("\n\n".join(f"{each.name}: {explain(each)}" for each in failed))


@watching()
def check_again(operator: Operator, name: str, stored: Counterexample) -> Check:
    """One check, at the call of an earlier counterexample."""
    if name not in check_names(operator):
        hint = suggestion(name, check_names(operator))
        raise ShapeError(f"{operator.name} has no check {name!r}{hint}")
    call = call_of(subject_of_check(operator, name), stored.shapes, stored.dtypes, stored.attrs)
    arrays = None if stored.values is None else arrays_of(call, stored.values)
    return _check_at(operator, name, call, arrays)


def with_replay_files(result: OperatorResult, module: str | None, folder: Path) -> OperatorResult:
    """Write a file for each counterexample, and note its path there."""
    checks = []
    for check in result.checks:
        if check.counterexample is not None:
            path = folder / f"{file_name(result.name, check.name)}.json"
            record = Replay(result.name, check.name, check.counterexample, module)
            write_json(path, {"format": FORMAT, **as_json(record)})
            check = replace(check, counterexample=replace(check.counterexample, replay=str(path)))
        checks.append(check)
    return replace(result, checks=checks)


def read_replay(path: Path) -> Replay:
    return read_record(Replay, path, FORMAT)


def _check_at(operator: Operator, name: str, call: Call, arrays: Sequence[Data] | None) -> Check:
    """Without arrays, fuzzing makes up plain ones."""
    if is_fuzzed(operator, name):
        return _fuzz_at(operator, name, call, arrays)
    return proof_check(operator, prove_operator(Domain(operator), [name], call)[0])


def _fuzz_at(operator: Operator, name: str, call: Call, arrays: Sequence[Data] | None) -> Check:
    with trial_for(operator, name) as trial:
        example = (
            plain_example(trial.operator, call) if arrays is None else Example(call, (*arrays,))
        )
        if example is None:
            return Check("fuzz", name, "skipped", "one call", "the tensors are too large to make")
        trial.seconds = 6.0
        schedules = schedule_names(trial.operator) if trial.is_compiled else []
        for each in (example, *(x for name in schedules for x in builds(example, name))):
            if (verdict := trial.explain(each)).fault is not None:
                found = from_trial(trial.operator, each, verdict)
                return Check("fuzz", name, "refuted", "one call", "", 1, found)
    if verdict.validity == "discarded":
        return Check("fuzz", name, "skipped", "one call", "the call is too large, or passed over")
    return Check("fuzz", name, "passed", "one call", trial.left_out, 1)
