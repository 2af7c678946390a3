"""In each style, the accesses that the front end predicts are those that the interpreter makes."""

from random import Random

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

from shapeproof import verify  # noqa: E402
from shapeproof.shapes.symbolic import nodes  # noqa: E402
from shapeproof.shapes.symbolic.evaluate import evaluate  # noqa: E402
from shapeproof.shapes.symbolic.solver import solve  # noqa: E402
from shapeproof.verify.triton.kernels import predicted_accesses  # noqa: E402
from shapeproof.verify.triton.launchers.tracer import trace_launcher  # noqa: E402

from ..test_trust import observed  # noqa: E402
from .styles import CASES  # noqa: E402

# These address by values that are only bounded, so that no accesses can be predicted.
BY_VALUES = ("argmax", "search", "append")
SIZES = {
    "grouped": {"M": 290, "K": 2, "N": 17},
    "rotated": {"M": 330, "K": 1, "N": 33},
    "swizzled": {"M": 290, "K": 1, "N": 17},
    "causal": {"Z": 2, "H": 2, "S": 35, "D": 16},
    "unpack": {"P": 5, "G": 2},
    "rotate": {"D": 6, "E": 3},
    "described": {"M": 20, "N": 4},
    "convolution": {"L": 2, "C": 2, "H": 5, "W": 6, "F": 3, "R": 3},
}


def small_call(operator, seed):
    random, sizes = Random(seed), dict(SIZES.get(operator.name, {}))
    arguments = []
    for parameter in operator.parameters:
        if parameter.type is None:
            arguments.append(random.randint(1, 3))
            continue
        for name in sorted(nodes.names_in(sum(parameter.type.shape))):
            sizes.setdefault(name, random.choice([2, 3, 4, 5] + [35, 70] * (len(sizes) < 2)))
        shape = [evaluate(size, sizes) for size in parameter.type.shape]
        values = torch.arange(torch.Size(shape).numel()).reshape(shape) % 3 - int(
            "labels" in parameter.name
        )
        values = values.clamp(max=1) if parameter.name == "index" else values
        arguments.append(values.to(getattr(torch, parameter.type.dtype.name)))
    return arguments


def predicted(operator, arguments):
    given = dict(zip((x.name for x in operator.parameters), arguments, strict=True))
    for trace in (merged.trace for merged in trace_launcher(operator).merged):
        pinned = []
        for name, own in trace.inputs.items():
            if isinstance(value := given[name], int):
                pinned.append(nodes.Equal(own, value))
            else:
                pinned += map(nodes.Equal, own.shape + own.strides, value.shape + value.stride())
        if (answer := solve([*pinned, *trace.facts, *trace.details])).verdict == "sat":
            values = {x: y.flatten().long() for x, y in given.items() if not isinstance(y, int)}
            launches = predicted_accesses(trace, answer.model, values)
            return [{(*access[:3], access.offset) for access in launch} for launch in launches]
    return None


@pytest.mark.parametrize("name", [name for name in CASES if name not in BY_VALUES])
def test_the_predicted_accesses_are_those_that_are_made(name):
    launcher, types, options = CASES[name]
    operator = verify.from_torch(launcher, *types, **options)
    calls = (small_call(operator, seed) for seed in range(50))
    runs = ((arguments, observed(operator, arguments)) for arguments in calls)
    arguments, seen = next(run for run in runs if run[1] and all(run[1]))
    assert predicted(operator, arguments) == seen
