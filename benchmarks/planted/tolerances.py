"""Faults that a fixed tolerance hides, beside twins that a tight one would refute."""

from typing import Annotated

import numpy as np

from shapeproof import ops
from shapeproof.shapes import require

from . import Planted


def along_rows(name, dtype, formula):
    """Declares an operator whose reference is the formula in float64."""

    @ops.operator(name, floats="rounded")
    def rule(x: Annotated[ops.Tensor, ops.Input(dtype, rank=2)]):
        require(x.shape[1] >= 1, "a row must have an element")
        return x.like(x.shape)

    rule.reference(lambda x: formula(x.astype("float64")).astype(x.dtype), validates=False)
    return rule


def running_sum(x, dtype="float32"):
    return x.cumsum(1, dtype)[:, -1:]


def softmax(x, dtype="float32"):
    powers = np.exp(x.astype(dtype) - x.max(1, keepdims=True))
    return (powers / running_sum(powers, dtype)).astype(x.dtype)


def normalise(x):
    centred = x - running_sum(x, x.dtype) / x.shape[1]
    return centred / np.sqrt(running_sum(centred**2, x.dtype) / x.shape[1] + 1e-5)


def variance_in_one_pass(x):
    mean = x.mean(1, keepdims=True)
    return (x - mean) / np.sqrt(abs((x**2).mean(1, keepdims=True) - mean**2) + 1e-5)


def gelu(x, factor=0.044715):
    return x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + factor * x * x * x)))


def flushing(floor):
    return lambda x: (result := softmax(x)) * (result >= floor)


HALF, SINGLE = (
    along_rows(f"softmax_in_{dtype}", dtype, lambda x: softmax(x, "float64"))
    for dtype in ("float16", "float32")
)
KERNELS = {
    "float16_flushed": (HALF, flushing(1e-4), softmax),
    "float32_flushed": (SINGLE, flushing(1e-9), softmax),
    "sum_in_float16": (HALF, lambda x: softmax(x, "float16"), softmax),
    "variance_in_one_pass": (
        along_rows("norm", "float32", normalise),
        variance_in_one_pass,
        normalise,
    ),
    "exp_minus_one": (along_rows("expm1", "float32", np.expm1), lambda x: np.exp(x) - 1, np.expm1),
    "constant_cut_short": (along_rows("gelu", "float32", gelu), lambda x: gelu(x, 0.0447), gelu),
}
FAULTS = [Planted(name, *kernels, {"valid_only": True}) for name, kernels in KERNELS.items()]
