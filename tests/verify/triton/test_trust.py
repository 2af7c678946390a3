"""The front end is trusted code, so it is held against Triton's interpreter.

benchmarks/triton_mutants.py is the long form of the test of mutants.
"""

import random

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

from shapeproof import verify  # noqa: E402
from shapeproof.shapes.symbolic import nodes  # noqa: E402
from shapeproof.verify.proofs.solving import find_model  # noqa: E402
from shapeproof.verify.triton.interpreter.launching import interpreting  # noqa: E402
from shapeproof.verify.triton.interpreter.watch import Watch  # noqa: E402
from shapeproof.verify.triton.kernels import predicted_accesses  # noqa: E402
from shapeproof.verify.triton.launchers.tracer import trace_launcher  # noqa: E402

from .samples import basic, calls, features, mutants  # noqa: E402

LAUNCHERS = {name: (*case[:2], {}) for name, case in basic.CASES.items()} | features.CASES


def observed(operator, arguments):
    """Returns the accesses of each launch, or None if the launcher refuses the call."""
    with interpreting(Watch(10**6)) as watch:
        try:
            operator.function(*arguments)
        except AssertionError:
            return None
    return [
        {
            (access.kind, access.program, access.line.number, access.region.start + offset)
            for access in launch.accesses
            for offset in access.offsets.tolist()
        }
        for launch in watch.launches
    ]


def predicted(traced, arguments, names):
    """Returns the accesses of the trace that has the call, under each first config."""
    tensors = dict(zip(names, arguments, strict=True))
    for merged in traced.merged:
        trace = merged.trace
        pinned = [
            nodes.Equal(formula, number)
            for name, x in trace.inputs.items()
            for formula, number in zip(
                x.shape + x.strides, tensors[name].shape + tensors[name].stride(), strict=True
            )
        ]
        if "multi_processor_count" in merged.members[0].path.device:
            pinned.append(nodes.Equal(nodes.symbol("multi_processor_count"), 4))
        is_first = any(not any(member.configs) for member in merged.members)
        if is_first and (model := find_model([*pinned, *trace.facts, *trace.details])) is not None:
            values = {
                name: x.as_strided([x.untyped_storage().nbytes() // x.itemsize], [1]).tolist()
                for name, x in tensors.items()
                if not x.is_floating_point()
            }
            launches = predicted_accesses(trace, model, values)
            return [{(*access[:3], access.offset) for access in launch} for launch in launches]
    return None


@pytest.mark.parametrize("name", LAUNCHERS)
def test_the_accesses_that_are_predicted_are_those_that_are_made(name):
    launcher, types, options = LAUNCHERS[name]
    operator = verify.from_torch(launcher, *types, **options)
    traced, names, compared = trace_launcher(operator), [x.name for x in operator.parameters], 0
    for seed in range(100):
        arguments, _ = calls.random_call(operator, seed)
        if any(x is None or x.numel() > 600 for x in arguments):
            continue
        if (seen := observed(operator, arguments)) is not None:
            assert predicted(traced, arguments, names) == seen, seed
            compared += any(seen)
        if compared == 3:
            return
    pytest.fail("too few calls were valid")


@pytest.mark.parametrize("name", ["softmax", "column_sum", "tuned"])
def test_no_mutant_is_proved_where_the_interpreter_sees_a_fault(name, tmp_path):
    seen = 0
    for mutant in random.Random(0).sample(list(mutants.mutants_of(name)), 4):
        operator = mutant.operator(tmp_path)
        if faults := calls.shown(operator, 12):
            seen += 1
            for check in verify.check_operator(operator, checks=list(faults)).checks:
                assert check.status in ("refuted", "unknown"), (mutant.change, faults[check.name])
    assert seen
