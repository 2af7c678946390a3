"""The records of what a run found, and their renderers. It imports no other part."""

from .documents import as_json, from_json
from .files import read_report, write_model_report, write_report
from .models import Constraint, ModelReport, ModelTensor, ModelUnknown
from .records import (
    Check,
    Counterexample,
    Coverage,
    Description,
    Finding,
    Launch,
    Marked,
    Mutant,
    Mutants,
    NotedConvention,
    OperatorResult,
    Report,
    Seen,
    Status,
)

__all__ = [
    "Check",
    "Constraint",
    "Counterexample",
    "Coverage",
    "Description",
    "Finding",
    "Launch",
    "Marked",
    "ModelReport",
    "ModelTensor",
    "ModelUnknown",
    "Mutant",
    "Mutants",
    "NotedConvention",
    "OperatorResult",
    "Report",
    "Seen",
    "Status",
    "as_json",
    "from_json",
    "read_report",
    "write_model_report",
    "write_report",
]
