"""The front end for Triton: from the launches of a path to programs, and then to verdicts."""

from .predictions import predicted_accesses
from .safe_sizes import safe_size
from .verdicts import Fault, Verdict, decide

__all__ = ["Fault", "Verdict", "decide", "predicted_accesses", "safe_size"]
