"""Auditing one overload. PyTorch is loaded only in the worker, and once for all of its jobs."""

from dataclasses import dataclass

from ....reports.records import Finding
from ...judging.faults import FaultKind
from ..baselines import BaselineEntry
from ..jobs import RowResult
from .names import PREFIX

UNCHECKED = "disagreement on an unchecked call"
"""The CPU runs the call, but may only have failed to refuse it."""
META_STRIDES = "strides differ on meta only"
"""A meta tensor stands for any device, so its strides may be meant for another."""
_RANKS = (FaultKind.DISAGREES, FaultKind.CRASH, META_STRIDES, UNCHECKED, FaultKind.ACCEPTED)


@dataclass(frozen=True)
class OverloadJob:
    op: str
    profile: str
    seed: int
    known: tuple[BaselineEntry, ...] = ()

    @property
    def framework_op(self) -> str:
        return self.op

    def run(self) -> RowResult:
        from .search import audit_overload

        return audit_overload(self)


def rank_of(finding: Finding) -> int:
    """Among those on overloads, the faults on valid calls come first."""
    return _RANKS.index(finding.kind) if finding.op.startswith(PREFIX) else 0
