"""The reference of onnxruntime's own operators."""

# ruff: noqa: E501

import copy

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.ops.onnx import infer_model, names
from shapeproof.verify.onnx.models import NodeCall
from shapeproof.verify.onnx.runtime.completions import completed
from shapeproof.verify.onnx.runtime.deviations import ACCEPTS, ERRS, REFUSES
from shapeproof.verify.sources.modules import find

GROUPS = {"num_heads": 2, "kv_num_heads": 1}
SEARCH = {"max_length": 5, "num_beams": 3, "num_return_sequences": 2}
PAST = "f2,1,3,8"
# An input is its NumPy type code and its shape.
CALLS = [
    ("GroupQueryAttention", ["f2,1,32", None, None, PAST, PAST, "i2"], GROUPS | {"total_sequence_length": 4}, [(2, 1, 16), (2, 1, 4, 8)]),
    ("GroupQueryAttention", ["f2,1,32", None, None, PAST, PAST, "i2"], GROUPS | {"total_sequence_length": 2}, [(2, 1, 16), (2, 1, 3, 8)]),
    ("GroupQueryAttention", ["f2,3,32", None, None, "f2,1,0,8", "f2,1,0,8", "i2"], GROUPS | {"total_sequence_length": 3}, [(2, 3, 16), (2, 1, 3, 8)]),
    ("SparseAttention", ["f2,1,32", None, None, PAST, PAST], GROUPS | {"total_sequence_length": 2}, [(2, 1, 16), (2, 1, 3, 8)]),
    ("MultiHeadAttention", ["f2,1,8"] * 3 + [None, None, PAST, PAST], {"num_heads": 1}, [(2, 1, 8), (2, 1, 4, 8)]),
    ("MatMulNBits", ["e2,20"], {"K": 20, "N": 3}, [(2, 3)]),
    ("GatherBlockQuantized", ["B5,8", "l3", "f5,1"], {}, [(3, 16)]),
    ("BeamSearch", ["i2,3"], SEARCH | {"vocab_size": 7}, [(2, 2, 5), (2, 2), (2, 2, 3, 7)]),
    ("BeamSearch", ["i2,9"], SEARCH | {"model_type": 1}, [(2, 2, 5), (2, 2)]),
    ("WhisperBeamSearch", ["f2,4,9"], SEARCH, [(2, 2, 5), (2, 2)]),
    ("SparseToDenseMatMul", ["f2,3", "f4,3"], {"transB": True}, [(2, 4)]),
    ("nchwc.GlobalMaxPool", ["f2,8,3,3"], {}, [(2, 8, 1, 1)]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "inputs", "attrs", "expected"), CALLS)
def test_the_reference_and_the_graph_agree(name, inputs, attrs, expected):
    operator = find(f"com.microsoft.{name}")
    arrays = [x and np.zeros(list(map(int, x[1:].split(","))), x[0]) for x in inputs]
    attrs = {**{x: y.default for x, y in operator.signature.attributes.items()}, **attrs}
    call = NodeCall(operator, arrays, attrs)
    (run,) = completed(call, given=call)
    for outputs in (
        operator.statements.reference(*arrays, **attrs),
        infer_model(run.model()).outputs.values(),
    ):
        assert [output.shape for output in list(outputs)[: len(expected)]] == expected


def test_the_verifier_passes_a_rule():
    assert verify.check_operator("ai.onnx.ml.Scaler", profile="quick").status == "passed"


def test_the_reference_catches_a_wrong_rule():
    def forgetting_the_row_of_a_vector(x: ops.Tensor, y: ops.Tensor) -> ops.Tensor:
        return right.rule(x, y) if x.rank > 1 else x.like(right.rule(x, y).shape[1:])

    wrong = copy.copy(right := find("ai.onnx.ml.ArrayFeatureExtractor"))
    wrong.rule = forgetting_the_row_of_a_vector
    assert verify.check_operator(wrong, checks=["fuzz"], profile="quick").status == "refuted"


def test_each_deviation_names_operators_that_exist():
    known = {NodeCall(find(name), [], {}).short_name for name in names()}
    listed = {name for x in ACCEPTS + REFUSES + ERRS for name in x.op_types.split()}
    assert listed - {"*"} <= known
