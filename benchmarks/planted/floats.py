"""Faults that need floats of some magnitude. The references work in float64."""

from functools import partial
from typing import Annotated

import numpy as np

from shapeproof import ops
from shapeproof.shapes import require

from . import Planted

Matrix = Annotated[ops.Tensor, ops.Input("float32", rank=2)]
AnyMatrix = Annotated[ops.Tensor, ops.Input(["float16", "float32", "float64"], rank=2)]
Probabilities = Annotated[ops.Tensor, ops.Input("float32", rank=1, low=1e-30, high=1)]


def widened(x):
    return x.astype(np.promote_types(x.dtype, "float32"))


def softmax(x, shift=lambda x: x.max(-1, keepdims=True)):
    powers = np.exp(widened(x) - shift(x))
    return (powers / powers.sum(-1, keepdims=True)).astype(x.dtype)


def attention(q, k, v, **faults):
    return softmax(q @ k.T / q.dtype.type(np.sqrt(q.shape[1])), **faults) @ v


def layer_norm(x, epsilon=1e-5, variance=lambda x: x.var(-1, keepdims=True)):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(variance(x) + epsilon)


def rms_norm(x, widen=widened):
    mean = np.square(widen(x)).sum(-1, keepdims=True) / x.shape[1]
    return (widened(x) / np.sqrt(widened(mean) + 1e-5)).astype(x.dtype)


def softplus(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def tanh_by_powers(x):
    return np.expm1(2 * x) / (np.exp(2 * x) + 1)


def raw_moments(x):
    return np.square(x).mean(-1, keepdims=True) - np.square(x.mean(-1, keepdims=True))


def declared(function, rule):
    def reference(*inputs):
        return function(*(x.astype("float64") for x in inputs)).astype(inputs[0].dtype)

    operator = ops.operator(function.__name__, floats="rounded")(rule)
    operator.reference(validates=False)(reference)
    return operator


def rows(x: Matrix):
    require(x.shape[1] >= 1, "a row must have an element")
    return x.like(x.shape)


def any_rows(x: AnyMatrix):
    return rows(x)


def heads(q: Matrix, k: Matrix, v: Matrix):
    require((q.shape[1] >= 1) & (q.shape[1] == k.shape[1]), "the heads must have one size")
    require((k.shape[0] >= 1) & (k.shape[0] == v.shape[0]), "each key must have a value")
    return q.like([q.shape[0], v.shape[1]])


def probabilities(p: Probabilities):
    return p.like(p.shape)


def family(function, rule, **faulty):
    operator, options = declared(function, rule), {"valid_only": True}
    return [Planted(name, operator, kernel, function, options) for name, kernel in faulty.items()]


def shifted(function, shift):
    return partial(function, shift=shift)


FAULTS = [
    *family(
        softmax,
        any_rows,
        no_shift=shifted(softmax, lambda x: 0),
        no_shift_in_float64=shifted(softmax, lambda x: x.max(-1)[:, None] * (x.itemsize < 8)),
        maximum_starts_at_zero=shifted(softmax, lambda x: x.max(-1, keepdims=True, initial=0)),
        maximum_of_one_block=shifted(softmax, lambda x: x[:, :1024].max(-1, keepdims=True)),
        maximum_of_all_rows=shifted(softmax, lambda x: x.max(initial=-np.inf)),
    ),
    *family(attention, heads, attention_without_shift=shifted(attention, lambda x: 0)),
    *family(
        layer_norm,
        rows,
        variance_by_raw_moments=partial(layer_norm, variance=raw_moments),
        wrong_epsilon=partial(layer_norm, epsilon=1e-6),
    ),
    *family(rms_norm, any_rows, squares_summed_in_float16=partial(rms_norm, widen=lambda x: x)),
    *family(softplus, rows, softplus_overflows=lambda x: np.log1p(np.exp(x))),
    *family(np.tanh, rows, tanh_overflows=tanh_by_powers),
    *family(np.log, probabilities, probability_clamped=lambda p: np.log(np.maximum(p, 1e-12))),
]
