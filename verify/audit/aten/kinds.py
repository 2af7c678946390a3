"""The kinds of finding on an overload, and their order."""

from ....reports.records import Finding
from ...judging.faults import FaultKind
from .names import PREFIX

UNCHECKED = "disagreement on an unchecked call"
"""The CPU runs the call, but may only have failed to refuse it."""
META_STRIDES = "strides differ on meta only"
"""A meta tensor stands for any device, so its strides may be meant for another."""
_RANKS = (FaultKind.DISAGREES, FaultKind.CRASH, META_STRIDES, UNCHECKED, FaultKind.ACCEPTED)


def rank_of(finding: Finding) -> int:
    """Among those on overloads, the faults on valid calls come first."""
    return _RANKS.index(finding.kind) if finding.op.startswith(PREFIX) else 0
