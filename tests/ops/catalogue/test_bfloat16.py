"""TVM's operators run on bfloat16, and infer types that no kernel runs on."""

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.shapes import DType, ShapeError

BFLOAT16 = DType("bfloat16")
DATA = np.array([[1.5, -2, 256], [0.25, 3, 1]], BFLOAT16)


def test_it_is_taken_wherever_float16_is():
    for name in ops.names():
        leaders = (x.spec.dtypes for x in ops.get(name).signature.inputs if not x.spec.like)
        assert all(("float16" in dtypes) == (BFLOAT16 in dtypes) for dtypes in leaders), name


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "wanted"),
    [
        ("add", [DATA[0], 1], {}, [2.5, -1, 256]),
        ("floor_divide", [DATA[0], DATA[1]], {}, [6, -1, 256]),
        ("transpose", [DATA], {}, [[1.5, 0.25], [-2, 3], [256, 1]]),
        ("cast", [np.array([257, 259])], {"dtype": BFLOAT16}, [256, 260]),
        ("collapse_sum_to", [np.ones(1000, BFLOAT16)], {"shape": []}, 1000),
        ("arange", [DATA[1, 2], DATA[1, 1], 0.5], {"dtype": "bf16"}, [1, 1.5, 2, 2.5]),
    ],
)
def test_known_values(name, inputs, attrs, wanted):
    found = ops.run(name, *inputs, **attrs)
    assert (found.dtype, found.tolist()) == (BFLOAT16, wanted)


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "int4", "string"])
def test_inference_knows_more_dtypes_than_kernels_do(dtype):
    assert str(ops.infer("transpose", f"{dtype}[M, N]").outputs[0]) == f"{dtype}[N, M]"
    assert ops.infer("cast", "float32[N]", dtype=dtype).outputs[0].dtype is DType(dtype)
    with pytest.raises(ShapeError, match=f"must be one of .* not {dtype}"):
        ops.infer("add", f"{dtype}[N]", f"{dtype}[N]")
    with pytest.raises(ShapeError, match=f"kernels do not run on {dtype}"):
        ops.run("cast", DATA, dtype=dtype)
