"""Auditing one overload. PyTorch is loaded only in the worker, and once for all of its jobs."""

from dataclasses import dataclass

from ..baselines import BaselineEntry
from ..jobs import RowResult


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
