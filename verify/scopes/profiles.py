"""How hard to look. This module is light, so that the CLI and the plugin can start with it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    max_rank: int
    cases: int
    """The calls that Hypothesis draws. Boundaries and other directed calls come on top."""
    optimised: int
    """The number of optimised builds that are fuzzed."""
    is_directed: bool = True
    """Whether there are directed calls at all."""
    has_large_case: bool = True
    """Whether a kernel that is not ours also gets one call with an axis above 2^24."""


PROFILES = {
    "quick": Profile(max_rank=3, cases=60, optimised=1, has_large_case=False),
    "default": Profile(max_rank=4, cases=200, optimised=6),
    "deep": Profile(max_rank=6, cases=2000, optimised=40),
}


def profile_named(name: str | Profile) -> Profile:
    if isinstance(name, Profile):
        return name
    if name not in PROFILES:
        raise ValueError(f"unknown profile {name!r}; there are {', '.join(PROFILES)}")
    return PROFILES[name]
