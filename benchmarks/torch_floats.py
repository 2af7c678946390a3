"""PyTorch's own kernels must pass, and a typical mistake in each must be refuted.

Run it as `python -m benchmarks.torch_floats`. No tolerance is stated anywhere in it.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import wraps
from itertools import product
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch.nn import functional

from shapeproof import ops, verify
from shapeproof.shapes import require

DTYPES = ("float16", "bfloat16", "float32")
Matrix = Annotated[ops.Tensor, ops.Input(DTYPES, rank=2)]
Volume = Annotated[ops.Tensor, ops.Input(DTYPES, rank=4)]


def like_x(rank):
    return Annotated[ops.Tensor, ops.Input(like="x", rank=rank)]


def reference_of(operator):
    """Declares a reference that works in float64, and rounds once."""

    def declare(function):
        @wraps(function)
        def rounded(*arrays):
            return function(*(x.astype("float64") for x in arrays)).astype(arrays[0].dtype)

        operator.reference(rounded, validates=False)
        return function

    return declare


@ops.operator("torch.matmul", floats="summed")
def matmul(x: Matrix, y: like_x(2)):
    require(x.shape[1] == y.shape[0], "the inner sizes must agree")
    return x.like([x.shape[0], y.shape[1]])


@ops.operator("torch.conv", floats="summed")
def conv(x: Volume, weight: like_x(4)):
    (batch, channels, height, width), (filters, depth, rows, columns) = x.shape, weight.shape
    require((channels == depth) & (depth >= 1) & (filters >= 1), "the channels must agree")
    require((rows >= 1) & (rows <= height), "the rows must fit")
    require((columns >= 1) & (columns <= width), "the columns must fit")
    return x.like([batch, filters, height - rows + 1, width - columns + 1])


@ops.operator("torch.layer_norm", floats="rounded")
def layer_norm(x: Matrix, weight: like_x(1), bias: like_x(1)):
    width = x.shape[1]
    require((width >= 1) & (weight.shape[0] == width) & (bias.shape[0] == width), "one width")
    return x.like(x.shape)


@ops.operator("torch.softmax", floats="rounded")
def softmax(x: Matrix):
    require(x.shape[1] >= 1, "a row must have an element")
    return x.like(x.shape)


@ops.operator("torch.attention", floats="summed")
def attention(x: Matrix, keys: like_x(2), values: like_x(2)):
    width, count = x.shape[1], keys.shape[0]
    require((width >= 1) & (keys.shape[1] == width) & (values.shape[1] == width), "one width")
    require((count >= 1) & (values.shape[0] == count), "a value for each key")
    return x.like(x.shape)


reference_of(matmul)(lambda x, y: x @ y)


@reference_of(conv)
def _(x, weight):
    return np.einsum("nchwij,fcij->nfhw", sliding_window_view(x, weight.shape[2:], (2, 3)), weight)


@reference_of(layer_norm)
def _(x, weight, bias):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight + bias


@reference_of(softmax)
def exact_softmax(x):
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


@reference_of(attention)
def _(x, keys, values):
    return exact_softmax(x @ keys.T / np.sqrt(x.shape[1])) @ values


def sum_in_16_bits(x, y):
    """The running sum is kept in the inputs' dtype, or for float32 in float16."""
    total = x.new_zeros(len(x), y.shape[1], dtype=x.dtype if x.itemsize == 2 else torch.float16)
    for column, row in zip(x.T, y, strict=True):
        total += torch.outer(column, row)
    return total.to(x.dtype)


def flipped_filter(x, weight):
    return functional.conv2d(x, weight.flip(2, 3))


def epsilon_outside_the_root(x, weight, bias):
    centred = x.float() - x.float().mean(1, keepdim=True)
    return (centred / (centred.square().mean(1, keepdim=True).sqrt() + 1e-5) * weight + bias).to(x)


def small_results_dropped(x):
    return (result := x.softmax(1)) * (result > 1e-4)


def no_max_subtraction(x, keys, values):
    powers = (x.float() @ keys.float().T / x.shape[1] ** 0.5).exp()
    return (powers / powers.sum(1, keepdim=True) @ values.float()).to(x)


def own_layer_norm(x, weight, bias):
    return functional.layer_norm(x, weight.shape, weight, bias)


def own_attention(*tensors):
    """With four axes, PyTorch takes its fused kernel."""
    return functional.scaled_dot_product_attention(*(x[None, None] for x in tensors))[0, 0]


KERNELS = {
    "matmul": (matmul, torch.matmul, sum_in_16_bits),
    "conv": (conv, functional.conv2d, flipped_filter),
    "layer_norm": (layer_norm, own_layer_norm, epsilon_outside_the_root),
    "softmax": (softmax, lambda x: x.softmax(1), small_results_dropped),
    "attention": (attention, own_attention, no_max_subtraction),
}


class KernelOnly(verify.TorchOp):
    """Fake tensors cost more than these kernels do, and have no values to judge."""

    can_infer = False


def examine(name, dtype, seed, is_mistaken, profile="default"):
    """Returns the check of one of the kernels, or of its mistake."""
    operator, own, mistaken = KERNELS[name]
    kernel = KernelOnly(mistaken if is_mistaken else own, validates=False)
    options = {"dtypes": [dtype], "seed": seed, "profile": profile, "valid_only": True}
    return verify.check_kernel(operator, kernel, **options)


def timed(run):
    began = sum(os.times()[:4])
    with TemporaryDirectory() as folder:  # or the last seed's counterexample would be tried first
        os.environ["SHAPEPROOF_CACHE_DIR"] = folder
        return examine(*run), sum(os.times()[:4]) - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(KERNELS), help=", ".join(KERNELS))
    parser.add_argument("--dtypes", nargs="+", default=DTYPES, choices=DTYPES)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(20))
    parser.add_argument("--mistake-seeds", nargs="*", type=int, default=range(3))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    runs = [*product(options.names, options.dtypes, options.seeds, [False])]
    runs += product(options.names, options.dtypes, options.mistake_seeds, [True])
    wrong, total = {False: 0, True: 0}, 0.0
    KernelOnly(abs)  # it imports much, which the workers then inherit
    print("| Kernel | Dtype | Seed | Verdict | CPU seconds |\n|---|---|---|---|---|")
    with ProcessPoolExecutor(options.jobs, get_context("fork")) as pool:
        for run, (check, seconds) in zip(runs, pool.map(timed, runs), strict=True):
            name, dtype, seed, is_mistaken = run
            is_wrong = check.status != ("refuted" if is_mistaken else "passed")
            wrong[is_mistaken], total = wrong[is_mistaken] + is_wrong, total + seconds
            said, found = f"{check.status} {check.reason}".strip(), check.counterexample
            said = "WRONG: " * is_wrong + (f"{found.call}: {found.problem}" if found else said)
            kernel = f"{name}: {KERNELS[name][2].__name__}" if is_mistaken else name
            print(f"| {kernel} | {dtype} | {seed} | {said} | {seconds:.1f} |", flush=True)
    print(f"\n{len(runs)} checks in {total:.0f} CPU seconds: ", end="")
    print(f"{wrong[False]} false alarms and {wrong[True]} misses")
    return any(wrong.values())


if __name__ == "__main__":
    sys.exit(main())
