"""The operators for which a node needs more than a rule. Each module registers its own."""

from . import control_flow, loops, sequences, tensors  # noqa: F401
