"""Concrete calls of a launcher, and what the interpreter sees in them. No prover is asked."""

import contextlib
import random
from itertools import product

import torch

from shapeproof.shapes.symbolic.evaluate import evaluate, holds
from shapeproof.shapes.symbolic.nodes import TRUE, names_in
from shapeproof.verify.triton.interpreter.excerpts import Excerpt
from shapeproof.verify.triton.interpreter.launching import call_watched, interpreting
from shapeproof.verify.triton.interpreter.watch import Watch

SIZES = (0, 1, 2, 3, 5, 8, 13, 16, 17, 31, 33, 64, 65, 100, 130, 1030)
FAR = 2**30
"""A stride at which 32 bits wrap after two steps."""


def random_call(operator, seed, is_far=False):
    """Returns the arguments, and the value of each symbol of their types."""
    chance = random.Random(seed)
    types = [x.type for x in operator.parameters if x.type]
    names = sorted({name for x in types for size in x.shape for name in names_in(size)})
    long = chance.choice(names)
    sizes = {name: chance.choice(SIZES if name == long else SIZES[:11]) for name in names}
    plain = {"int": chance.randint(-3, 3), "bool": chance.random() < 0.5, "float": 0.5}
    arguments = [
        _tensor(x, sizes, operator.value_facts.get(x.name, TRUE), chance, is_far)
        if x.type
        else plain[x.kind]
        for x in operator.parameters
    ]
    return arguments, sizes


def _tensor(parameter, sizes, fact, chance, is_far):
    shape = [evaluate(size, sizes) for size in parameter.type.shape]
    dtype = getattr(torch, parameter.type.dtype.name)
    axes, gap = list(range(len(shape))), 0
    if not parameter.is_contiguous and chance.random() < 0.6:
        chance.shuffle(axes)
        gap = chance.randrange(3)
    strides, step = [0] * len(shape), 1 + (gap == 2)
    for axis in reversed(axes):
        strides[axis] = step if shape[axis] != 1 else chance.choice([step, step + 3])
        step *= max(shape[axis], 1) + (gap == 1)
    if is_far and not parameter.is_contiguous and dtype.is_floating_point:
        strides[chance.choice(axes)] = FAR
        return torch.empty_strided(shape, strides, dtype=dtype, device="meta")
    allowed = [x for x in range(-3, 70) if holds(fact, sizes | {parameter.name: x})]
    if not allowed:
        return None
    memory = torch.tensor(chance.choices(allowed, k=step + 1)).to(dtype)
    return memory.as_strided(shape, strides)


def shown(operator, calls):
    """Returns the first violation of each obligation that some random calls show."""
    found = {}
    for seed in range(calls):
        is_far = seed % 4 == 3
        arguments, _ = random_call(operator, seed, is_far)
        if any(argument is None for argument in arguments):
            continue
        excerpt = Excerpt(0, tuple(product(range(3), range(2), [0]))) if is_far else None
        with contextlib.suppress(Exception):  # a refusal
            with interpreting(Watch(600, excerpt), seed, {"major": 8 + seed % 2}) as watch:
                call_watched(watch, operator.function, arguments)
            # The other obligations are stated of exact integers.
            wrap = watch.violation_of("no-overflow")
            found = {x.obligation: x for x in ([wrap] if wrap else watch.violations)} | found
    return found
