"""The elements of a call's tensors. Nothing says what they mean, so each has a kind to keep to."""

from collections.abc import Mapping
from math import prod

import numpy as np

from ...ops import Data
from ...reports.layouts import DENSE, EXPANDED
from ...shapes import DType
from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import Comparison, Expr, names_in
from ..fuzzing.data import LARGE, PERIOD, SHORT_PERIOD, Example, repeated
from ..fuzzing.fitting import subexpressions
from ..fuzzing.scales import Scale, scale_of, scaled
from .arguments import Arguments, Operand
from .narrowing import Narrowing
from .operator import TorchOperator

SAFEST, PLAINEST = 0, 1
"""The seeds of the elements that are likeliest to be valid, and of 1, 2, 3 and so on."""


def fill(
    operator: TorchOperator,
    arguments: Arguments,
    seed: int = SAFEST,
    scale: Scale | None = None,
    layouts: Mapping[str, str] | None = None,
) -> Example | None:
    """Returns None if the stated facts allow no element, or the stated strides no layout."""
    narrowing, generator = Narrowing(operator, arguments), np.random.default_rng(seed)
    leaves = [leaf for leaf in arguments.leaves if isinstance(leaf.value, Operand)]
    floats = [at for at, leaf in enumerate(leaves) if "float" in leaf.value.dtype]
    arrays, laid = [], []
    for position, leaf in enumerate(leaves):
        name = scale_of(scale, position, floats) if scale and floats else ""
        fact = narrowing.fact_of(leaf)
        count = prod(shape := leaf.value.shape)
        is_repeated = leaf.value.elements in ("any", "unit") and count > LARGE
        count = min(count, PERIOD) if fact or is_repeated else count
        flat = _elements(
            leaf.value, count, _bound(arguments, leaf.value, generator, seed), generator, seed, name
        )
        if fact and (flat := _meeting(flat, leaf.parameter.name, *fact, generator)).size < count:
            return None
        array, wanted = repeated(flat, shape), (layouts or {}).get(leaf.name, DENSE)
        if wanted == EXPANDED and array.ndim and array.size:
            axis = [None, *range(array.ndim)][seed % (array.ndim + 1)]
            array = np.broadcast_to(array.take([0], axis), shape).copy()
        if not (allowed := narrowing.layouts_of(leaf, array)):
            return None
        arrays.append(array)
        laid.append(wanted if wanted in allowed else allowed[0])
    return Example(arguments.call, tuple(arrays), layouts=tuple(laid) * (set(laid) != {DENSE}))


def _bound(
    arguments: Arguments, operand: Operand, generator: np.random.Generator, seed: int
) -> int:
    """Returns a size that positions may lie within, or that offsets may end at."""
    others = (x for x in arguments.operands.values() if x is not operand)
    sizes = [size for other in others for size in other.shape] or [*operand.shape, 2]
    if operand.elements == "offsets" and seed % 2 == 0:
        return sizes[0]
    is_safest = seed in (SAFEST, PLAINEST) or generator.random() < 0.5
    return min(sizes) if is_safest else int(generator.choice(sizes))


def _elements(
    operand: Operand, count: int, bound: int, generator: np.random.Generator, seed: int, scale: str
) -> Data:
    dtype, kind = DType(operand.dtype), operand.elements
    flat: Data
    if kind in ("zeros", "ones"):
        flat = np.full(count, int(kind == "ones"))
    elif kind == "counting":
        flat = np.arange(count) + (dtype.kind == "f")
    elif kind == "offsets":
        flat = np.sort(generator.integers(0, bound + 1, count))
        flat[-1:], flat[:1] = bound, 0
    elif kind == "unit":
        flat = generator.uniform(0.05, 0.95, count)
    elif kind == "definite":
        rows, columns = (1, 1, *operand.shape)[-2:]
        matrix = np.eye(rows, columns) * (2 + rows) + 0.5 if count else np.zeros(0)
        flat = np.resize(matrix, count)
    elif kind == "positions":
        flat = generator.integers(0, max(bound, 1), count)
    elif dtype.kind == "b":
        flat = generator.random(count) < 0.5
    elif seed == PLAINEST:
        flat = np.arange(count) % SHORT_PERIOD + 1
    elif dtype.kind == "f" and (scale or seed == SAFEST or seed % 4):
        return scaled(generator, count, dtype, scale or "unit")
    elif dtype.kind == "c":
        flat = generator.integers(-3, 4, count) + 1j * generator.integers(-3, 4, count)
    else:
        # Small integers add up exactly. Larger ones show a position that nothing checks.
        ranges = [(-3, 4)] if dtype.kind == "f" else [(-3, 4), (0, max(bound, 1)), (-100, 101)]
        low, high = ranges[seed % len(ranges)]
        flat = generator.integers(max(low, 0) if dtype.kind == "u" else low, high, count)
    return flat.astype(dtype)


def _meeting(
    flat: Data, name: str, fact: Expr, numbers: Mapping[str, int], generator: np.random.Generator
) -> Data:
    """Returns elements for which the fact holds, its ends among them. There may be none."""
    comparisons = (part for part in subexpressions(fact) if isinstance(part, Comparison))
    sides = [x for part in comparisons for x in part.args if name not in names_in(x)]
    ends = [evaluate(side, numbers) for side in sides] or [0]
    near = [end + step for end in ends for step in range(-3, 4)]
    between = generator.uniform(min(ends) - 3, max(ends) + 3, 32)
    within = generator.uniform(min(ends), max(ends), 32)
    spare = np.concatenate([near, between, within]).astype(flat.dtype)

    def meets(values: Data) -> Data:
        return np.array([holds(fact, {**numbers, name: x}) for x in values.tolist()], bool)

    if not (spare := spare[meets(spare)]).size:
        return spare
    is_kept = meets(flat) & (generator.random(flat.size) < generator.choice([0, 1, 1]))
    return np.where(is_kept, flat, generator.choice(spare, flat.size))
