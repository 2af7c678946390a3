"""Wrong results of kernels that also accept invalid calls. The wrong result must come first."""

from functools import partial
from typing import Annotated

import numpy as np

from shapeproof import ops
from shapeproof.shapes import require

from . import Planted

Matrix = Annotated[ops.Tensor, ops.Input("float32", rank=2)]


@ops.operator
def swap_halves(x: Matrix):
    require(x.shape[1] % 2 == 0, "a row must have two halves")
    return x.like(x.shape)


@swap_halves.reference
def halves_swapped(x):
    _, columns = x.shape
    left, right = np.split(x, 2, axis=1)
    return np.concatenate([right, left], axis=1).reshape(len(x), columns)


def unguarded(x, longest=None, most_rows=None):
    rolled = np.roll(x, min(x.shape[-1] // 2, longest or x.size), -1) if x.ndim else x.copy()
    return rolled[:most_rows] if x.ndim == 2 else rolled


FAULTS = [
    Planted(name, swap_halves, partial(unguarded, **fault), halves_swapped, kind=kind)
    for name, fault, kind in [
        ("shift_capped", {"longest": 128}, "wrong value"),
        ("rows_capped", {"most_rows": 1024}, "wrong shape"),
    ]
]
