"""What one path shows about all the calls of a launcher."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Surroundings:
    """The paths share it. They are followed again if it has grown, since some did not know all."""

    changed: dict[int, Any] = field(default_factory=dict)
    """The real tensors of integers that a call changes, by the identity of their memory."""
    tunings: list[tuple[Any, dict[str, Any]]] = field(default_factory=list)
    """Each autotuner that prunes, with plain arguments that it may get and that its key lacks."""

    @property
    def extent(self) -> int:
        tuners = {tuner for tuner, _ in self.tunings}
        return len(self.changed) + len(self.tunings) - len(tuners)
