"""What several tables say."""

from collections.abc import Callable
from typing import Any

from .. import ACCEPTED, Case, Convention


def is_valid(case: Case) -> bool:
    return case.refusal is None


def accepted(words: str, reason: str, when: Callable[[Case], Any] = lambda _: True) -> Convention:
    """A convention for calls that the framework takes, and that we refuse in these words."""
    return Convention(ACCEPTED, lambda case: words in str(case.refusal) and when(case), reason)
