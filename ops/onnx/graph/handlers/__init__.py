"""The operators for which a node needs more than a rule. Each module registers its own."""

from . import classical, control_flow, loops, runtime, sequences, tensors  # noqa: F401
