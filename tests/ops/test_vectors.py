"""Calls with known answers, each through the kernel, the rule on numbers and the rule on symbols.

A vector's `oracle` names the libraries that confirmed it, or is "spec" where none could.
"""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.ops.execution import Engine
from shapeproof.shapes import ShapeError, TensorType, Undecided

VECTORS = defaultdict(list)
for path in sorted(Path(__file__).with_name("vectors").glob("*.jsonl")):
    for vector in map(json.loads, path.read_text().splitlines()):
        VECTORS[vector["op"]].append(vector)

RANK_FROM_SIZE = {"squeeze", "gather_nd", "paddle.gather_nd"}
# Only the kernels of these find some of their invalid calls.
CHECKS_VALUES = {
    "adv_index", "gather", "gather_nd", "invert_permutation", "scatter", "scatter_add",
    "scatter_nd", "sparse_reshape", "strided_set", "take", "unravel_index", "paddle.bce_loss",
    "paddle.elementwise", "paddle.gather_nd", "paddle.gather_tree", "paddle.index_sample",
    "cinn.gather", "cinn.scatter_add", "cinn.scatter_assign",
}  # fmt: skip


def array(tensor):
    data = [float(element) if isinstance(element, str) else element for element in tensor["data"]]
    return np.array(data, tensor["dtype"]).reshape(tensor["shape"])


def outcome(call):
    try:
        return call()
    except Undecided:
        raise
    except ShapeError as refusal:
        return refusal


def tolerance(name, dtype):
    if ops.get(name).floats == "exact":
        return 0
    return {2: 2e-3, 4: 1e-4 if name == "stft" else 1e-5, 8: 1e-12}[dtype.itemsize]


def check_kernel(name, inputs, attrs, expected):
    result = outcome(lambda: ops.run(name, *inputs, **attrs))
    if expected is None:
        assert isinstance(result, ShapeError)
        assert str(result).startswith(f"{name}: ")
        return
    for got, want in zip(result if isinstance(result, tuple) else [result], expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind == "f" and (slack := tolerance(name, want.dtype)):
            np.testing.assert_allclose(got.astype(float), want.astype(float), slack, slack)
        else:
            np.testing.assert_array_equal(got, want)


def check_rule(name, inputs, attrs, expected):
    known = outcome(lambda: ops.infer(name, *inputs, **attrs))
    if expected is not None:
        for got, want in zip(known.outputs, expected, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
    else:
        assert isinstance(known, ShapeError) or name in CHECKS_VALUES


def check_symbols(name, inputs, attrs):
    sizes = [{f"d{k}_{x}": size for x, size in enumerate(a.shape)} for k, a in enumerate(inputs)]
    numbers = [TensorType(given.shape, given.dtype) for given in inputs]
    symbols = [TensorType(names, given.dtype) for names, given in zip(sizes, inputs, strict=True)]
    values = {symbol: size for named in sizes for symbol, size in named.items()}
    direct = outcome(lambda: ops.infer(name, *numbers, **attrs).outputs)
    try:
        bound = outcome(lambda: ops.infer(name, *symbols, **attrs).bind(values).outputs)
    except Undecided:
        assert name in RANK_FROM_SIZE
        return
    assert isinstance(bound, ShapeError) if isinstance(direct, ShapeError) else bound == direct


def test_every_operator_has_vectors():
    assert sorted(VECTORS) == ops.names()
    assert len(VECTORS) == 111


@pytest.mark.parametrize("name", VECTORS)
def test_vectors(name):
    for position, vector in enumerate(VECTORS[name]):
        inputs, attrs = [array(tensor) for tensor in vector["inputs"]], vector["attrs"]
        expected = None if "error" in vector else [array(tensor) for tensor in vector["outputs"]]
        try:
            # The optimised build takes ten times as long to compile, so it gets one vector.
            with Engine(checked=position > 0).active():
                check_kernel(name, inputs, attrs, expected)
            check_rule(name, inputs, attrs, expected)
            check_symbols(name, inputs, attrs)
        except Exception as error:
            error.add_note(json.dumps(vector))
            raise
