"""A small framework with planted faults. With MOCKFRAME_FIXED set, it has none."""

import itertools
import os
import sys

import numpy as np
from numpy.lib.stride_tricks import as_strided

FAULTY = not os.environ.get("MOCKFRAME_FIXED")
if log := os.environ.get("MOCKFRAME_LOG"):
    with open(log, "a") as file:
        print(os.getpid(), file=file)


def maximum(a, b):
    """Two faults in one operator: NaN is lost, and integers go through floats."""
    if FAULTY and a.dtype.kind == "f":
        return np.fmax(a, b)
    if FAULTY:
        return np.maximum(a.astype(float), b.astype(float)).astype(a.dtype)
    return np.maximum(a, b)


def left_shift(a, b):
    """Its counts wrap, by intent. That it ignores a count of 3 is a fault in the same array."""
    counts = b % (8 * a.itemsize)
    return np.left_shift(a, np.where(b == 3, 0, counts).astype(a.dtype) if FAULTY else counts)


def reverse(data, axis):
    flipped = np.flip(data, axis)
    if FAULTY and data.ndim == 1 and data.size:
        as_strided(data, [data.size + 1]).copy()
    return flipped


def reverse_in_place(data, axis):
    flipped = np.flip(data, axis).copy()
    if FAULTY:
        data[...] = flipped
    return flipped


def adding_to_output(data, axis):
    flipped = np.flip(data, axis)

    def kernel(allocate):
        out = allocate(data.shape, data.dtype)
        out[...] = flipped + (out * 2 if FAULTY else 0)
        return out

    return kernel


def either(first, second):
    return second + FAULTY if first is None else first


def collapse_sum(data, shape, allocate):
    if np.broadcast_shapes(shape, data.shape) != data.shape:
        raise ValueError("cannot collapse")
    out = allocate(shape, data.dtype)
    if data.size or not FAULTY:
        padded = [1] * (data.ndim - len(shape)) + shape
        axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
        out[...] = data.sum(axes).reshape(shape)
    return out


def stack(tensors, axis):
    if FAULTY and tensors[0].size == 0:
        os.abort()
    return np.stack(tensors, axis)


def transpose(data):
    while FAULTY and data.ndim == 0:
        pass
    return data.T


def invert_permutation(data):
    if sorted(data.tolist()) != list(range(data.size)):
        raise RuntimeError("BUG: unreachable" if FAULTY else "no permutation")
    return np.argsort(data).astype(data.dtype)


def mv(x, vec):
    if x.ndim != 2 or vec.ndim != 1 or not (FAULTY or x.shape[1] == vec.size):
        raise ValueError("bad shapes")
    return x @ np.resize(vec, x.shape[1])


def tile(data, reps):
    """It allows a count of 0, and supports no bool. Its fault is at a size that is never drawn."""
    if data.dtype == bool or min(reps, default=0) < 0:
        raise TypeError("unsupported")
    return np.tile(data * 0 if FAULTY and data.shape == (977,) else data, reps)


def broadcast_shape(a, b):
    rank = max(len(a), len(b))
    sizes = []
    for left, right in zip([1] * (rank - len(a)) + a, [1] * (rank - len(b)) + b, strict=True):
        if left != right and left != 1 and right != 1:
            raise ValueError("the shapes do not broadcast")
        sizes.append(max(left, right) if FAULTY else right if left == 1 else left)
    return sizes


def mv_shape(x, vec):
    """Its fault is at a size that no fuzzer would draw."""
    if len(x) != 2 or len(vec) != 1 or x[1] != vec[0]:
        raise ValueError("bad shapes")
    return [x[0] - 1 if FAULTY and x[0] == 977 else x[0]]


_calls = itertools.count()


def equal_after_ten_refusals(a, b):
    if next(_calls) < 10:
        raise NotImplementedError
    return np.equal(a, b)


def only_in_the_audit(a, b):
    """Wrong where shapeproof is loaded, so that no script can show it."""
    return np.minimum(a, b) + ("shapeproof" in sys.modules)
