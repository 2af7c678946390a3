"""Unmodified launchers, run in Triton's interpreter on watched memory and without a GPU."""

from .launching import interpreting, run_watched
from .watch import Violation, Watch

__all__ = ["Violation", "Watch", "interpreting", "run_watched"]
