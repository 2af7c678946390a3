"""Every operator that onnxruntime adds and runs on the CPU is known."""

from shapeproof.ops.onnx.graph.handlers.registry import HANDLERS
from shapeproof.ops.onnx.rules.declaring import RULES
from shapeproof.ops.onnx.schemas import RUNTIME_SCHEMAS
from shapeproof.verify.onnx.runtime.registries import kernels, table

WITHOUT_RULES = {
    "ai.onnx.ml.CastMap": "it takes a map, and a rule takes tensors",
    "ai.onnx.ml.DictVectorizer": "it takes a map, and a rule takes tensors",
    "ai.onnx.ml.ZipMap": "it gives a sequence of maps, and a rule gives tensors",
}


def test_every_kernel_has_a_rule_or_a_reason():
    assert kernels().keys() - RULES.keys() == WITHOUT_RULES.keys()
    assert kernels().keys() <= HANDLERS.keys()


def test_every_rule_of_another_domain_has_a_kernel_to_judge_it():
    assert {op_type for op_type in RULES if "." in op_type} <= kernels().keys()


def test_our_copy_of_the_schemas_is_that_of_the_runtime():
    assert RUNTIME_SCHEMAS.read_text() == table()
