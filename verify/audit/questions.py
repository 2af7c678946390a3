"""The calls that a row is asked about, each with our own answer."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ...ops import Operator
from ...ops.declaration.signature import Slot
from ...shapes.dtypes import DType, DTypes
from ..fuzzing.campaign import Campaign
from ..fuzzing.choices import Choices
from ..fuzzing.data import Example, fill
from ..judging.outcomes import Outcome, Verdict
from ..judging.trials import Trial
from ..scopes.domain import Domain
from ..scopes.profiles import Profile
from .adapters import Case, Row, Target

_OURS = "our operator"
_WRAPPING = re.compile(r"^refuses: (\w+Error: )?| \(\S+:\d+\)$")
"""What stands around the message of a refusal: the exception's type, and its place."""


@dataclass(frozen=True, eq=False)
class Question:
    example: Example
    case: Case
    answer: Outcome
    """A refusal, or the reference's outputs, or else the rule's types."""

    @property
    def is_valid(self) -> bool:
        return self.answer.accepts

    @property
    def without_values(self) -> Outcome:
        return Outcome(_OURS, inferred=self.answer.types, refusal=self.answer.refusal)


@dataclass(frozen=True)
class RowDomain(Domain):
    index_dtypes: DTypes | None = None

    def dtypes_of(self, slot: Slot) -> DTypes:
        usual = super().dtypes_of(slot)
        wanted = self.index_dtypes if slot.spec.positions else None
        return tuple(dtype for dtype in usual if dtype in (wanted or usual)) or usual


def domain_of(target: Target, row: Row, operator: Operator, profile: Profile) -> Domain:
    rank = profile.max_rank if row.max_rank is None else row.max_rank
    if not row.uses_reference:
        operator = operator.variant(reference=None)
    plain = Domain.of(operator, rank, row.dtypes or target.dtypes, row.attrs)
    indices = tuple(map(DType, row.index_dtypes or target.index_dtypes or ()))
    return RowDomain(operator, rank, plain.dtypes, plain.pins, index_dtypes=indices)


class Oracle(Trial):
    """Our rule and our reference, with no kernel."""

    def __init__(self, domain: Domain, row: Row) -> None:
        super().__init__(domain.operator, helpers=[])
        self.domain, self._row = domain, row
        self._asked: list[Question] = []

    def question(self, example: Example) -> Question | None:
        """Returns None if we have no answer, or if the row cannot state the call."""
        return self._question(example, self.judge(example))

    def questions(self, profile: Profile, seed: int) -> list[Question]:
        cases = round(profile.cases * self._row.effort)
        campaign = Campaign(self.domain, self, replace(profile, cases=cases), seed)
        corners = _corners(campaign, Choices(f"corners {seed}"), cases // 60)
        deque(chain(campaign.failures(), self.judge_all(corners)), maxlen=0)
        return self._asked

    def judge_all(self, examples: Iterable[Example]) -> Iterator[tuple[Example, Verdict]]:
        """A call that the row cannot state is discarded, so that the campaign makes up for it."""
        for example, verdict in super().judge_all(examples):
            if question := self._question(example, verdict):
                self._asked.append(question)
            yield example, verdict if question else Verdict()

    def _question(self, example: Example, verdict: Verdict) -> Question | None:
        if verdict.fault is not None or verdict.validity == "discarded":
            return None
        case = Case(example.arrays, _named(self.operator, example))
        if verdict.validity == "valid":
            answer = Outcome(_OURS, verdict.wanted, verdict.types)
        else:
            # The rule's message, whether it knew the values or not, or else the reference's.
            is_rule = verdict.failed or not verdict.fits_by_shapes or verdict.reference is None
            said = _WRAPPING.sub("", str(verdict.rule if is_rule else verdict.reference))
            template = verdict.failed or said
            case = replace(case, refusal=template, by_values=verdict.fits_by_shapes)
            answer = Outcome(_OURS, refusal=said)
        is_stated = self._row.only is None or self._row.only(case)
        return Question(example, case, answer) if is_stated else None


def _named(operator: Operator, example: Example) -> dict[str, Any]:
    named, arguments = example.call.plain_attrs, example.call.arguments(example.arrays)
    for position, parameter in enumerate(operator.signature.inputs):
        rest = tuple(arguments[position:])
        named[parameter.name] = rest if parameter.arity == "variadic" else next(iter(rest), None)
    return named


def _corners(campaign: Campaign, pick: Choices, rounds: int) -> Iterator[Example]:
    """Yields more of where frameworks go wrong: empty tensors, and extreme values in each dtype."""
    domain, generator = campaign.domain, campaign.generator
    slots = domain.signature.slots(*domain.arities[-1])
    for _ in range(rounds):
        for dtype in dict.fromkeys(x for slot in slots for x in domain.dtypes_of(slot)):
            if call := generator.valid(pick, "long", dtype):
                example = fill(domain.operator, call, pick, "extreme")
                # Many a kernel refuses the whole call for one divisor of 0.
                arrays = (np.where(x == 0, np.ones_like(x), x) for x in example.arrays)
                yield replace(example, arrays=tuple(arrays)) if pick.one_in(2) else example
        for _ in range(8):
            if call := generator.valid(pick, "empty"):
                yield fill(domain.operator, call, pick)
                if generator.is_small(near := generator.near_miss(call, pick)):
                    yield fill(domain.operator, near, pick)
