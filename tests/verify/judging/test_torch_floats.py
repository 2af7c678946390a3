"""One call of each kernel in `benchmarks/torch_floats.py`, at every scale of data."""

import runpy
from itertools import product
from pathlib import Path

import pytest

from shapeproof.ops.calls import Call
from shapeproof.shapes import DType
from shapeproof.verify.fuzzing.choices import Choices
from shapeproof.verify.fuzzing.data import fill
from shapeproof.verify.fuzzing.scales import SCALES, Scale
from shapeproof.verify.judging.trials import Trial

SHAPES = {
    "matmul": ((3, 1500), (1500, 3)),
    "conv": ((1, 3, 5, 6), (3, 3, 3, 3)),
    "layer_norm": ((9, 7), (7,), (7,)),
    "softmax": ((3, 40),),
    "attention": ((5, 8), (9, 8), (9, 8)),
}


@pytest.fixture(scope="module")
def benchmark():
    pytest.importorskip("torch", reason="torch is not installed")
    return runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/torch_floats.py"))


@pytest.mark.parametrize("name", SHAPES)
def test_pytorch_passes_and_a_mistake_is_refuted(benchmark, name):
    (operator, *kernels), shapes, pick = benchmark["KERNELS"][name], SHAPES[name], Choices(name)
    for is_mistaken, kernel in enumerate(kernels):
        with Trial(operator, benchmark["KernelOnly"](kernel)) as trial:
            refuted = set()
            for dtype, scale in product(benchmark["DTYPES"], SCALES[::-1]):
                if dtype not in refuted:
                    call = Call(shapes, (DType(dtype),) * len(shapes), ())
                    verdict = trial.judge(fill(operator, call, pick, scale=Scale(scale, 0)))
                    assert verdict.validity == "valid" or verdict.fault.kind == "wrong value"
                    refuted.update([dtype] if verdict.fault else [])
        assert refuted == set(benchmark["DTYPES"] * is_mistaken)
