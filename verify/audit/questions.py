"""The calls that a row is asked about, each with our own answer."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ...ops import Data, Operator, Tensor
from ...ops.declaration.signature import Slot
from ...ops.inference import apply_rule
from ...shapes import ShapeError
from ...shapes.dtypes import DTypes, as_dtype
from ..fuzzing.campaign import Campaign
from ..fuzzing.choices import Choices
from ..fuzzing.data import Example, fill
from ..judging.outcomes import Verdict
from ..judging.trials import Trial
from ..scopes.domain import Domain
from ..scopes.profiles import Profile
from .adapters import Case, Row, Target

Types = list[tuple[list[int | None] | None, str | None]]
_WRAPPING = re.compile(r"^refuses: (\w+Error: )?| \(\S+:\d+\)$")
"""What stands around the message of a refusal: the exception's type, and its place."""


@dataclass(frozen=True, eq=False)
class Question:
    example: Example
    case: Case
    message: str = ""
    """Why we refuse the call, if we do."""
    types: Types | None = None
    outputs: list[Data] | None = None
    """The reference's, if the call is valid and there is one."""


@dataclass(frozen=True)
class RowDomain(Domain):
    index_dtypes: DTypes | None = None

    def dtypes_of(self, slot: Slot) -> DTypes:
        usual = super().dtypes_of(slot)
        wanted = self.index_dtypes if slot.spec.positions else None
        return tuple(each for each in usual if each in (wanted or usual)) or usual


def domain_of(target: Target, row: Row, operator: Operator, profile: Profile) -> Domain:
    rank = profile.max_rank if row.max_rank is None else row.max_rank
    if not row.uses_reference:
        operator = operator.variant(reference=None)
    plain = Domain.of(operator, rank, row.dtypes or target.dtypes, row.attrs)
    indices = tuple(map(as_dtype, row.index_dtypes or target.index_dtypes or ()))
    return RowDomain(operator, rank, plain.dtypes, plain.pins, indices)


class Oracle(Trial):
    """Our rule and our reference, with no kernel."""

    def __init__(self, domain: Domain, row: Row) -> None:
        super().__init__(domain.operator)
        self.subject, self.is_own, self.is_compiled = None, False, False
        self.domain, self._row = domain, row
        self._asked: list[Question] = []

    def question(self, example: Example) -> Question | None:
        """None if we have no answer, or if the row cannot state the call."""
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
        call, reference = example.call, verdict.reference
        case = Case(example.arrays, _named(self.operator, example))
        if verdict.validity == "valid":
            outputs = reference.outputs if reference else None
            question = Question(example, case, "", self._types(example, outputs), outputs)
        else:
            try:
                apply_rule(self.operator, call.tensors(), call.attrs)
                said = _WRAPPING.sub("", str(verdict.rule if verdict.failed else reference))
                case = replace(case, refusal=verdict.failed or said, by_values=True)
                question = Question(example, case, said)
            except ShapeError as error:
                case = replace(case, refusal=error.requirement or str(error))
                question = Question(example, case, str(error))
        return question if self._row.only is None or self._row.only(case) else None

    def _types(self, example: Example, outputs: list[Data] | None) -> Types:
        if outputs is not None:
            return [(list(each.shape), each.dtype.name) for each in outputs]
        known = [Tensor(each.shape, each.dtype, values=each) for each in example.arrays]
        stated = apply_rule(self.operator, known, example.call.attrs).outputs
        return [([int(x) if x.is_Integer else None for x in y.shape], y.dtype.name) for y in stated]


def _named(operator: Operator, example: Example) -> dict[str, Any]:
    named = example.call.plain_attrs
    for position, parameter in enumerate(operator.signature.inputs):
        rest = example.arrays[position:]
        named[parameter.name] = rest if parameter.arity == "variadic" else next(iter(rest), None)
    return named


def _corners(campaign: Campaign, pick: Choices, rounds: int) -> Iterator[Example]:
    """More of where frameworks go wrong: empty tensors, and extreme values in each dtype."""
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
