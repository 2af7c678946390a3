"""What holding verdicts against brute force has found."""

from collections import Counter
from dataclasses import dataclass, field

ANY_RANK = "any rank"


@dataclass
class Findings:
    counts: Counter = field(default_factory=Counter)
    verdicts: Counter = field(default_factory=Counter)
    """By the name of the check, and its status. A proof for any rank counts under that too."""
    contradictions: list[str] = field(default_factory=list)

    def contradict(self, seed, kind, check, evidence):
        self.contradictions.append(f"seed {seed}: {kind}: {check}: {evidence}")

    def note_search(self, is_found):
        """Notes whether brute force finds a refuted fault too, as it must a falsely proved one."""
        self.counts[f"refutations that brute force {'finds' if is_found else 'misses'}"] += 1

    def note_counterexample(self, seed, check, is_confirmed, evidence):
        """`is_confirmed` is None if the counterexample could not be run to its end."""
        if is_confirmed is False:
            self.contradict(seed, "false alarm", check, evidence)
        else:
            self.counts[f"counterexamples {'confirmed' if is_confirmed else 'too large'}"] += 1
