"""What the fuzzer has tried so far."""

from collections import Counter, defaultdict

from ...reports.records import Coverage, Seen
from ..judging.outcomes import Verdict
from .data import Example

_SIZE_BINS = ((0, "0"), (1, "1"), (4, "2-4"), (8, "5-8"), (32, "9-32"))


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.requirements: defaultdict[str, Seen] = defaultdict(Seen)
        self._ranks: Counter[int] = Counter()
        self._sizes = Counter(dict.fromkeys([*(label for _, label in _SIZE_BINS), "33+"], 0))
        self._dtypes: Counter[str] = Counter()

    @property
    def cases(self) -> int:
        return self.counts["valid"] + self.counts["invalid"] + self.counts["failed"]

    def add(self, example: Example, verdict: Verdict) -> None:
        self.counts["failed" if verdict.fault else verdict.validity] += 1
        if verdict.validity == "discarded":
            return
        self.counts["empty"] += verdict.is_empty
        self.counts["optimised"] += example.optimised
        for template in dict.fromkeys(verdict.held):
            self.requirements[template].held += 1
        if verdict.failed is not None:
            self.requirements[verdict.failed].failed += 1
        for shape in example.call.shapes:
            self._ranks[len(shape)] += 1
            self._sizes.update(
                next((x for most, x in _SIZE_BINS if size <= most), "33+") for size in shape
            )
        self._dtypes.update({each.name for each in example.call.dtypes})

    def never_failed(self) -> list[str]:
        return [template for template, seen in self.requirements.items() if not seen.failed]

    def coverage(self) -> Coverage:
        shares = (
            round(self.counts[x] / max(self.cases, 1), 3) for x in ("valid", "invalid", "empty")
        )
        valid, invalid, empty = shares
        ranks = {str(rank): count for rank, count in sorted(self._ranks.items())}
        tried = ranks, dict(self._sizes), dict(sorted(self._dtypes.items()))
        return Coverage(
            valid, invalid, empty, self.counts["optimised"], dict(self.requirements), *tried
        )
