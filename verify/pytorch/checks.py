"""Running the checks of an operator that `from_torch` made."""

from collections.abc import Sequence

from ...reports.records import Check
from ..scopes.profiles import Profile
from .launchers import prove_launcher
from .operator import TorchOperator


def run_checks(
    operator: TorchOperator, names: Sequence[str], profile: Profile, seed: int
) -> dict[str, Check]:
    done = prove_launcher(operator, names, profile)
    reason = "calls of PyTorch functions are not made yet"
    return {x: done.get(x, Check("fuzz", x, "unknown", "none", reason)) for x in names}
