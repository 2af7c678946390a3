"""The proofs of a function that launches Triton kernels."""

from collections.abc import Sequence

from ...reports.records import Check
from ..scopes.profiles import Profile
from .operator import OBLIGATIONS, TorchOperator


def prove_launcher(
    operator: TorchOperator, names: Sequence[str], profile: Profile
) -> dict[str, Check]:
    """Returns each obligation in `names`, and `fake` too if a launcher's shapes decide it."""
    reason = "only Triton kernels can be proved, and none was traced"
    return {x: Check("proof", x, "skipped", "none", reason) for x in names if x in OBLIGATIONS}
