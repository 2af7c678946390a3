"""What the fuzzer has tried so far, and whether that is enough for a pass."""

from collections import Counter, defaultdict
from itertools import chain
from typing import NamedTuple

from ...ops.calls import Call
from ...reports.records import Coverage, Seen
from ..judging.outcomes import Verdict
from ..scopes.domain import Domain
from .data import Example

_SIZE_BINS = ((0, "0"), (1, "1"), (4, "2-4"), (8, "5-8"), (32, "9-32"))
FEWEST_COMPARED = 0.1
"""The share of a profile's cases that must be valid, with no empty input and some output."""


class InputAxis(NamedTuple):
    input: str
    rank: int
    position: int


class Tally:
    def __init__(self, domain: Domain) -> None:
        self.counts: Counter[str] = Counter()
        self.requirements: defaultdict[str, Seen] = defaultdict(Seen)
        self.valid_calls: list[Call] = []
        self.compared_calls: list[Call] = []
        self.sizes: defaultdict[InputAxis, set[int]] = defaultdict(set)
        """Those of the compared calls."""
        self.last_seconds = 0.0
        self.has_wrong_result = False
        """Whether one is confirmed. The search for faults of other kinds is then brief."""
        self.doubts: list[str] = []
        self.required_modes: set[str] = set()
        self.compared_modes: Counter[str] = Counter()
        self._domain = domain
        self._losses: Counter[str] = Counter()
        """Why calls whose shapes the rule accepts were not compared."""
        self._discarded_dtypes: set[str] = set()
        self._ranks: Counter[int] = Counter()
        self._sizes = Counter(dict.fromkeys([*(label for _, label in _SIZE_BINS), "33+"], 0))
        self._dtypes: Counter[str] = Counter()
        self._layouts: Counter[str] = Counter()
        self._omissions: dict[str, None] = {}

    @property
    def cases(self) -> int:
        return self.counts["valid"] + self.counts["invalid"] + self.counts["failed"]

    def add(self, example: Example, verdict: Verdict) -> None:
        self.doubts += filter(None, [verdict.doubt])
        self.last_seconds = verdict.seconds
        self.omit(verdict.left_out)
        if example.is_about_validity and verdict.fault is None:
            return
        error = example.error if verdict.fits_by_shapes else ""
        if verdict.fault is None and (verdict.validity == "discarded" or error):
            self.counts["discarded"] += 1
            self._losses[f"discarded, since {verdict.discarded or error}"] += 1
            self._discarded_dtypes.update(dtype.name for dtype in example.call.dtypes)
        else:
            self._add_case(example, verdict)

    def omit(self, sentence: str) -> None:
        """Notes something that a pass must say it did not try."""
        self._omissions[sentence] = None

    def axes_of(self, call: Call) -> list[InputAxis]:
        slots = zip(call.slots(self._domain.signature), map(len, call.shapes), strict=True)
        return [
            InputAxis(slot.name, rank, position) for slot, rank in slots for position in range(rank)
        ]

    def shortfall(self, cases: int) -> str:
        """Returns why a profile of that many cases has no evidence for a pass, or else nothing."""
        compared, discarded = self.counts["compared"], self.counts["discarded"]
        cause = "".join(f"; {count} were {loss}" for loss, count in self._losses.most_common(1))
        if self.doubts:
            return self.doubts[0]
        if discarded > self.cases:
            return (
                f"only {self.cases} of {self.cases + discarded} cases ran, which is too few{cause}"
            )
        if compared < FEWEST_COMPARED * cases:
            return f"only {compared} valid calls ran that are not empty, which is too few{cause}"
        missing = " or ".join(sorted(self.required_modes - self.compared_modes.keys()))
        return missing and f"no valid call with {missing} ran that is not empty{cause}"

    def left_out(self) -> str:
        compared = {dtype.name for call in self.valid_calls for dtype in call.dtypes}
        names = ", ".join(sorted(self._discarded_dtypes - compared))
        discarded = names and f"every valid call with {names} was discarded"
        return "; ".join(filter(None, [discarded, *self._omissions]))

    def never_failed(self) -> list[str]:
        return [template for template, seen in self.requirements.items() if not seen.failed]

    def coverage(self) -> Coverage:
        shares = (
            round(self.counts[x] / max(self.cases, 1), 3) for x in ("valid", "invalid", "empty")
        )
        valid, invalid, empty = shares
        ranks = {str(rank): count for rank, count in sorted(self._ranks.items())}
        tried = ranks, dict(self._sizes), dict(sorted(self._dtypes.items()))
        counts = self.counts["optimised"], dict(self.requirements)
        layouts = dict(self._layouts.most_common())
        return Coverage(valid, invalid, empty, *counts, *tried, self._largest(), layouts)

    def _largest(self) -> dict[str, list[int]]:
        largest: dict[str, dict[int, int]] = {}
        for axis, sizes in self.sizes.items():
            known = largest.setdefault(axis.input, {})
            known[axis.position] = max(known.get(axis.position, 0), *sizes)
        return {name: list(known.values()) for name, known in largest.items()}

    def _add_case(self, example: Example, verdict: Verdict) -> None:
        call, outcome = example.call, "failed" if verdict.fault else verdict.validity
        self.counts.update(
            [outcome, *["empty"] * verdict.is_empty, *["optimised"] * example.optimised]
        )
        if outcome == "valid":
            self.valid_calls.append(call)
            if not verdict.is_empty and all(map(all, call.shapes)):
                self.counts["compared"] += 1
                self.compared_calls.append(call)
                self._layouts.update(dict.fromkeys(["dense", *verdict.layouts], 1))
                for axis, size in zip(self.axes_of(call), chain(*call.shapes), strict=True):
                    self.sizes[axis].add(size)
                structure = call.split(self._domain.signature)[0]
                self.compared_modes.update(self._domain.modes_of(structure))
        elif verdict.fits_by_shapes and verdict.reference and verdict.reference.refusal:
            self._losses[f"refused by the reference: {verdict.reference.refusal}"] += 1
        for template in dict.fromkeys(verdict.held):
            self.requirements[template].held += 1
        if verdict.failed is not None:
            self.requirements[verdict.failed].failed += 1
        self._ranks.update(map(len, call.shapes))
        for size in chain(*call.shapes):
            self._sizes[size_bin(size)] += 1
        self._dtypes.update({dtype.name for dtype in call.dtypes})


def is_refused(verdict: Verdict) -> bool:
    """Returns whether the rule or the reference holds the call to be invalid."""
    if verdict.rule is not None and verdict.types is None:
        return True
    reference = verdict.reference
    return reference is not None and reference.refusal is not None and not reference.is_accident


def size_bin(size: int) -> str:
    return next((label for most, label in _SIZE_BINS if size <= most), "33+")
