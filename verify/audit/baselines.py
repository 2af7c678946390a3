"""The findings that a project has accepted, each with the call that shows it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ... import ops
from ...reports.files import read_record, write_json
from ...reports.records import Finding
from ...shapes import ShapeError
from ..fuzzing.data import Example
from ..results.stored import arrays_of, call_of, unruled_example
from .aten.names import PREFIX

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
    layouts: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, finding: Finding) -> "BaselineEntry":
        call = finding.counterexample
        assert call is not None and call.values is not None
        stored = call.shapes, call.dtypes, call.attrs, call.values, call.absent, call.layouts
        return cls(finding.id, finding.op, *stored)

    def example(self) -> Example:
        stored = self.shapes, self.dtypes, self.attrs, self.absent
        if self.op.startswith(PREFIX):
            return unruled_example(*stored, self.values, self.layouts)
        call = call_of(ops.get(self.op), *stored)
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
            entry.example()
        except ShapeError as error:
            raise ValueError(f"{path}: the entry {entry.id} is damaged: {error}") from None
    return baseline.findings


def write_baseline(path: Path, target: str, findings: Iterable[BaselineEntry]) -> None:
    ordered = sorted(findings, key=lambda entry: entry.id)
    write_json(path, {"format": FORMAT, "target": target, "findings": ordered})
