"""The findings that a project has accepted, each with the call that shows it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...ops import Operator
from ...ops.calls import Call
from ...reports.files import read_record, write_json
from ...reports.records import Counterexample, Finding
from ..fuzzing.calls import extent
from ..fuzzing.data import LARGE, Example

FORMAT = 1


@dataclass(frozen=True)
class Known:
    """The call is tried again in every audit, so one that is not found is fixed, not missed."""

    id: str
    op: str
    shapes: list[list[int]]
    dtypes: list[str]
    attrs: dict[str, Any]
    values: list[list[Any]]

    @classmethod
    def of(cls, finding: Finding) -> "Known":
        call = finding.counterexample
        assert call is not None and call.values is not None
        return cls(finding.id, finding.op, call.shapes, call.dtypes, call.attrs, call.values)

    def example(self, operator: Operator) -> Example:
        try:
            return self._example(operator)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"the baseline's entry {self.id} is damaged: {error}") from None

    def _example(self, operator: Operator) -> Example:
        if any(extent(shape) > 16 * LARGE for shape in self.shapes):
            raise ValueError(f"an input may have at most {16 * LARGE} elements")
        record = Counterexample(self.op, self.shapes, self.dtypes, self.attrs, "", "", self.values)
        arrays = tuple(record.inputs or ())
        shapes, dtypes = tuple(x.shape for x in arrays), tuple(x.dtype for x in arrays)
        operator.signature.check_dtypes(dtypes)
        attrs = operator.signature.parse(self.attrs)
        return Example(Call(shapes, dtypes, tuple(attrs.items())), arrays)


@dataclass(frozen=True)
class Baseline:
    target: str
    findings: list[Known]


def read_baseline(path: Path, target: str) -> list[Known]:
    baseline = read_record(Baseline, path, FORMAT)
    if baseline.target != target:
        raise ValueError(f"{path} is a baseline for {baseline.target!r}, not for {target!r}")
    return baseline.findings


def write_baseline(path: Path, target: str, findings: Iterable[Known]) -> None:
    ordered = sorted(findings, key=lambda each: each.id)
    write_json(path, {"format": FORMAT, "target": target, "findings": ordered})
