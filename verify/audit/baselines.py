"""The findings that a project has accepted, each with the call that shows it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ... import ops
from ...ops import Operator
from ...reports.files import read_record, write_json
from ...reports.records import Finding
from ...shapes import ShapeError
from ..fuzzing.data import Example
from ..results.stored import arrays_of, call_of

FORMAT = 1


@dataclass(frozen=True)
class BaselineEntry:
    """The call is tried again in every audit, so one that is not found is fixed, not missed."""

    id: str
    op: str
    shapes: list[list[int]]
    dtypes: list[str]
    attrs: dict[str, Any]
    values: list[list[Any]]
    absent: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, finding: Finding) -> "BaselineEntry":
        call = finding.counterexample
        assert call is not None and call.values is not None
        stored = call.shapes, call.dtypes, call.attrs, call.values, call.absent
        return cls(finding.id, finding.op, *stored)

    def example(self, operator: Operator) -> Example:
        call = call_of(operator, self.shapes, self.dtypes, self.attrs, self.absent)
        return Example(call, arrays_of(call, self.values))


@dataclass(frozen=True)
class Baseline:
    target: str
    findings: list[BaselineEntry]


def read_baseline(path: Path, target: str) -> list[BaselineEntry]:
    baseline = read_record(Baseline, path, FORMAT)
    if baseline.target != target:
        raise ValueError(f"{path} is a baseline for {baseline.target!r}, not for {target!r}")
    for entry in baseline.findings:
        try:
            entry.example(ops.get(entry.op))
        except ShapeError as error:
            raise ValueError(f"{path}: the entry {entry.id} is damaged: {error}") from None
    return baseline.findings


def write_baseline(path: Path, target: str, findings: Iterable[BaselineEntry]) -> None:
    ordered = sorted(findings, key=lambda entry: entry.id)
    write_json(path, {"format": FORMAT, "target": target, "findings": ordered})
