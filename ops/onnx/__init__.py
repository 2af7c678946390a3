"""Symbolic shape inference for ONNX models, and the rules of ONNX's operators.

`rules` declares those as operators, and `graph` applies them node by node. Only the names below
are public.
"""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ModuleNotFoundError("ONNX needs the onnx package: pip install onnx", name="onnx")

from .comparison import compare_models
from .comparison.result import ModelComparison
from .graph.values import Assumption, Gap
from .inference import ModelInference, infer_model
from .rules.declaring import RULES

__all__ = [
    "Assumption",
    "Gap",
    "ModelComparison",
    "ModelInference",
    "compare_models",
    "infer_model",
    "names",
]


def names() -> list[str]:
    """Returns the names of the built-in rules, such as "onnx.Conv" and "com.microsoft.QGemm"."""
    return sorted(rule.name for rule in RULES.values())
