"""The proofs of a function that launches Triton kernels."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec

from ...reports.records import Check, Status
from ..isolation.sandbox import Sandbox, SandboxError, on_new_thread
from ..judging.faults import Fault
from ..scopes.profiles import Profile
from ..triton.reach import may_launch
from .operator import OBLIGATIONS, TorchOperator

_SECONDS = 900.0
NO_KERNEL = "only Triton kernels can be proved, and the function launches none"


def prove_launcher(
    operator: TorchOperator, names: Sequence[str], profile: Profile
) -> dict[str, Check]:
    """Returns each obligation in `names`, and `fake` too if a launcher's shapes decide it."""

    def all_with(status: Status, reason: str) -> dict[str, Check]:
        return {x: Check("proof", x, status, "none", reason) for x in names if x in OBLIGATIONS}

    body = operator.body
    if operator.schema is not None and "triton" in sys.modules:
        from ..triton.bodies import cuda_body, is_registered_from_python

        body = cuda_body(operator.function)
        if body is None and is_registered_from_python(operator.function, "CUDA"):
            return all_with("unknown", "its CUDA kernel cannot be found: give that function itself")
    is_likely = body is not None and may_launch([operator.function, body])
    has_triton = "triton" in sys.modules or (is_likely and find_spec("triton") is not None)
    if body is None or not has_triton or not set(names) - {"fuzz"}:
        return all_with("skipped", NO_KERNEL)
    from ..triton.proving import prove  # it imports Triton

    def work() -> dict[str, Check]:
        return prove(operator, names, profile, is_likely) or all_with("skipped", NO_KERNEL)

    # A launcher may keep what it is given, and that must not outlast the proof.
    with Sandbox(lambda: on_new_thread(work)) as sandbox:
        try:
            found: dict[str, Check] = sandbox.call(_SECONDS)
        except (Fault, SandboxError) as error:
            return all_with("unknown", f"the proof did not finish: {error}")
    return found
