"""The cases of a check, made from the valid calls that were found. Each stage is one method."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice, product

from ...reports.layouts import LAYOUTS, LEAST_RANKS
from ...shapes.symbolic.nodes import ZERO, AtMost, Expr, negate, substitute, symbol
from ..fuzzing.boundaries import sides_of
from ..fuzzing.choices import SEEDS, Choices
from ..fuzzing.fitting import fit
from ..fuzzing.scales import SCALES, Scale
from ..fuzzing.search import drawn
from ..fuzzing.sizes import FEW_SIZES, PAST_POWERS, SIZES, TOGETHER
from ..judging.outcomes import Verdict
from ..scopes.profiles import Profile
from .arguments import Arguments
from .discovery import Discovery
from .elements import SAFEST
from .growth import Direction, moved, reaching
from .hints import Hints
from .mutations import Mutator
from .narrowing import Narrowing

_SMALL_SIZES = (2, 3, 1, 4, 5, 2, 3, 6, 7, 8, 1, 0, 33)
_MOST_ELEMENTS, _MOST_AT_A_BRANCH, _PAST_FLOAT32 = 1 << 20, 1 << 22, 2**24 + 3
_MOST_IF_SUSPECT = 1 << 25
_MOST_FORMS, _MOST_VARIANTS = 8, 16
_CHEAP_SECONDS, _CASE_SECONDS, _ALL_SECONDS = 0.05, 2.0, 4.0
_TOO_SLOW = "some large sizes were left out, since they take too long"


@dataclass(frozen=True)
class Case:
    """A call, and how its tensors are made."""

    arguments: Arguments
    seed: int = SAFEST
    scale: Scale | None = None
    layouts: tuple[tuple[str, str], ...] = ()
    """By name, those of the tensors that are not dense."""


class Cases:
    def __init__(self, discovery: Discovery, profile: Profile, seed: str) -> None:
        self._discovery, self._profile, self._seed = discovery, profile, seed
        self._growth, self._prober, self._pick = discovery.growth, discovery.prober, Choices(seed)
        self._operator = discovery.operator
        self._variants = [call for call in discovery.valid if not call.is_empty]
        firsts: dict[object, Arguments] = {}
        for call in self._variants:
            firsts.setdefault(call.form, call)
        ordered = sorted(firsts.values(), key=_distance_from_a_matrix)
        self._forms = [self._growth.spread(call) for call in _varied(ordered)[:_MOST_FORMS]]
        self.last = Verdict()
        """That of the case which was yielded last."""
        self.has_fault = False
        """Whether one is confirmed. The search for faults of other kinds is then briefer."""
        self.omissions: list[str] = []
        self.doubts: list[str] = []
        self._spent = 0.0

    def stages(self, has_values: bool) -> Iterator[Iterable[Case]]:
        """Without `has_values` only types are judged, for which the elements hardly matter."""
        refusals = islice(self._discovery.refusals.values(), self._profile.cases)
        yield map(self._case, chain(self._forms, self._discovery.valid))
        yield map(self._case, self._branches())
        yield (Case(refusal.calls[0][0]) for refusal in refusals)
        yield map(self._case, self._least_sizes())
        yield drawn(self._draw, self._seed, self._profile.cases if self._variants else 0)
        yield self._layouts()
        yield self._every_scale() if has_values else ()
        is_thorough = has_values and self._profile.has_large_case and not self.has_fault
        yield self._ladders(self._forms[:2], PAST_POWERS if is_thorough else FEW_SIZES)
        yield self._affordable(self._ladders(self._forms[2:], FEW_SIZES)) if has_values else ()
        yield self._affordable(self._together(TOGETHER if is_thorough else TOGETHER[2:3]))
        yield self._affordable(self._mentioned_sizes())
        if is_thorough:
            yield self._affordable(chain(self._every_variant(), self._every_size()))
            yield self._past_float32()
        yield map(Case, list(self._prober.suspects.values()))

    def _case(self, arguments: Arguments, scale: Scale | None = None) -> Case:
        return Case(arguments, self._pick(SEEDS), scale)

    def _draw(self, pick: Choices) -> Case:
        arguments = pick(pick([self._forms, self._variants, self._variants]))
        for direction in self._growth.directions(arguments):
            size, is_size = pick(_SMALL_SIZES), next(iter(direction)) in arguments.sizes
            other = reaching(arguments, direction, size)
            if (is_size or pick.one_in(3)) and other.extent <= 1 << 14 and self._prober.ask(other):
                arguments = other
        mutator = Mutator(pick, self._discovery.hints, self._profile.max_rank)
        for _ in range(pick([0, 1, 2, 3])):
            other = mutator.mutated(arguments, Hints())
            arguments = other if other.extent <= 1 << 14 and self._prober.ask(other) else arguments
        layouts = [(name, pick(LAYOUTS)) for name in arguments.operands if pick.one_in(4)]
        return Case(arguments, pick(SEEDS), Scale(pick(SCALES), pick(range(6))), tuple(layouts))

    def _branches(self) -> Iterator[Arguments]:
        """Yields calls on each side of what the fake or the kernel's Python compares or rounds."""
        waiting = [*self._forms, *map(self._growth.spread, self._variants[:_MOST_VARIANTS])]
        known: set[tuple[object, Expr]] = set()
        for arguments in islice(waiting, self._profile.cases // 4):
            context = repr(
                [arguments.form, [x for x in arguments.values if isinstance(x, bool | str)]]
            )
            branches = self._prober.branches(arguments)
            sizes = [size for trace in self._prober.traces(arguments) for size in trace.sizes]
            for wanted, earlier in sides_of(branches, sizes):
                if (context, wanted) not in known:
                    known.add((context, wanted))
                    for found in self._meeting(arguments, wanted, earlier):
                        yield found
                        if negate(wanted) in branches and self.last.validity == "valid":
                            waiting.insert(waiting.index(arguments) + 1, found)

    def _meeting(
        self, arguments: Arguments, wanted: Expr, earlier: Sequence[Expr]
    ) -> Iterator[Arguments]:
        """Yields a call whose sizes have moved together as they must, or else each as it likes."""
        directions = self._growth.directions(arguments)
        steps = {f"step {position}": direction for position, direction in enumerate(directions)}
        along = {
            name: now + sum(symbol(step) * x[name] for step, x in steps.items() if name in x)
            for name, now in arguments.numbers.items()
        }
        full = [AtMost(1, symbol(name)) for name in arguments.sizes]
        conditions = [
            substitute(x, {k: v + ZERO for k, v in along.items()})
            for x in (wanted, *earlier, *full)
        ]
        tied = arguments
        for step, count in (
            solved := fit(conditions, dict.fromkeys(steps, 0), frozenset()) or {}
        ).items():
            tied = moved(tied, steps[step], count)
        free = None if solved else Narrowing(self._operator, arguments).fitted([*earlier, wanted])
        for found in filter(None, [tied if solved else free]):
            if found.extent <= _MOST_AT_A_BRANCH:
                yield found
            elif not (suspicion := self._prober.suspicion(arguments, found)):
                self.omissions.append(f"a call with {wanted} is too large to make")
            elif found.extent <= _MOST_IF_SUSPECT and not self.has_fault:
                yield found
            else:
                self.doubts.append(
                    f"{suspicion} where {wanted}, but that call is too large to make"
                )

    def _sized(self, arguments: Arguments) -> list[Direction]:
        directions = self._growth.directions(arguments)
        return [direction for direction in directions if next(iter(direction)) in arguments.sizes]

    def _compact(self, arguments: Arguments, size: int = 2) -> Arguments:
        """Returns the call with its sizes as near to `size` as it allows."""
        for direction in self._sized(arguments):
            other = reaching(arguments, direction, size)
            arguments = other if not other.is_empty and self._prober.ask(other) else arguments
        return arguments

    def _least_sizes(self) -> Iterator[Arguments]:
        for arguments in [*self._forms, *self._variants[:_MOST_VARIANTS:3]]:
            yield self._compact(arguments, 1)
            for direction, size in product(self._growth.directions(arguments), (0, 1)):
                yield reaching(arguments, direction, size)

    def _layouts(self) -> Iterator[Case]:
        """Yields each layout on each tensor alone, and on all of them."""
        others = (
            self._pick(self._variants) for _ in range(self._profile.cases // 60) if self._forms
        )
        for serial, arguments in enumerate([*self._forms, *map(self._growth.spread, others)]):
            operands, directions = arguments.operands, self._sized(arguments)
            for layout in LAYOUTS[1:] if directions or operands else ():
                fitting = [x for x in operands if len(operands[x].shape) >= LEAST_RANKS[layout]]
                groups = [[name] for name in fitting[:6]] * (serial < 3 or layout in LAYOUTS[1:4])
                for names in dict.fromkeys(map(tuple, filter(None, [*groups, fitting]))):
                    call = arguments
                    if directions and (layout == "odd-strided" or self._pick.one_in(4)):
                        size = 1 if layout == "odd-strided" else 33
                        call = reaching(arguments, self._pick(directions), size)
                    yield replace(self._case(call), layouts=tuple((x, layout) for x in names))

    def _every_scale(self) -> Iterator[Case]:
        firsts = {
            operand.dtype: call
            for call in sorted(self._variants, key=_distance_from_a_matrix, reverse=True)
            for operand in islice((x for x in call.operands.values() if "float" in x.dtype), 1)
        }
        rounds = 3 if self._operator.reference else 1
        for call, choice, name in product(firsts.values(), range(rounds), SCALES):
            yield self._case(self._growth.spread(call), Scale(name, choice))

    def _large(self, arguments: Arguments, scale: Scale | None = None) -> Iterator[Case]:
        if arguments.extent <= _MOST_ELEMENTS:
            drawn_scale = Scale(self._pick(SCALES), self._pick(range(6)))
            yield self._case(arguments, scale or self._pick([None, drawn_scale]))

    def _ladders(self, calls: list[Arguments], sizes: Sequence[int]) -> Iterator[Case]:
        """Each axis grows until it is refused three times, or its next case might take too long."""
        for arguments in map(self._compact, calls):
            for direction in self._sized(arguments):
                refusals = 0
                for size, following in zip(sizes, [*sizes[1:], 0], strict=True):
                    self.last = Verdict(validity="valid")
                    yield from self._large(reaching(arguments, direction, size))
                    if (refusals := refusals + (self.last.validity != "valid")) == 3:
                        break
                    if self.last.seconds * (following / size) ** 2 > _CASE_SECONDS:
                        self.omissions.append(_TOO_SLOW)
                        break

    def _together(self, levels: Sequence[Sequence[int]]) -> Iterator[Case]:
        for sizes, arguments in product(levels, map(self._compact, self._forms[:2])):
            directions = self._sized(arguments)
            for group in islice(chain(*(combinations(directions, x) for x in (3, 2))), 16):
                call = arguments
                for direction, size in zip(group, sizes, strict=False):
                    call = reaching(call, direction, size)
                yield from self._large(call)

    def _mentioned_sizes(self) -> Iterator[Case]:
        """A number in the code may be a block's size. An int may be one too."""
        numbers = [number for number in self._discovery.hints.numbers if number > 4][:8]
        for arguments in map(self._compact, self._forms[:2]):
            for direction in self._growth.directions(arguments):
                is_size = next(iter(direction)) in arguments.sizes
                near = (number + step for number in numbers for step in (-1, 0, 1))
                for size in near if is_size else (5, 7, 17, 33):
                    yield from self._large(reaching(arguments, direction, size))

    def _every_variant(self) -> Iterator[Case]:
        """Yields long axes for each dtype and option, with the elements that long sums fail on."""
        kinds = {
            (
                *(x.dtype for x in call.operands.values()),
                *(x for x in call.values if isinstance(x, bool | str)),
            ): call
            for call in sorted(self._variants, key=_distance_from_a_matrix, reverse=True)
        }
        plainest = sorted(kinds, key=lambda kind: len(set(kind)))[:_MOST_VARIANTS]
        scales = [Scale("positive", 0), Scale("spiked", 0)] if self._operator.reference else [None]
        for arguments in (self._compact(self._growth.spread(kinds[kind])) for kind in plainest):
            for direction, scale in product(self._sized(arguments), scales):
                yield from self._large(reaching(arguments, direction, PAST_POWERS[-1]), scale)

    def _every_size(self) -> Iterator[Case]:
        for arguments, size in product(map(self._compact, self._forms[:2]), SIZES):
            for direction in self._sized(arguments):
                yield from self._large(reaching(arguments, direction, size))

    def _past_float32(self) -> Iterator[Case]:
        """Yields one axis that a float32 cannot count along, if long ones are quick."""
        if self._operator.reference and self._forms and _TOO_SLOW not in self.omissions:
            arguments = self._compact(
                min(self._forms, key=lambda call: (not call.sizes, len(call.sizes))), 1
            )
            for direction in self._sized(arguments)[-1:]:
                self.last = Verdict()
                yield from self._large(reaching(arguments, direction, _MOST_ELEMENTS // 4))
                is_quick = self.last.validity == "valid" and self.last.seconds < _CHEAP_SECONDS / 2
                call = reaching(arguments, direction, _PAST_FLOAT32)
                if is_quick and call.extent < 2 * _PAST_FLOAT32 and len(call.operands) <= 2:
                    yield self._case(call)

    def _affordable(self, cases: Iterable[Case]) -> Iterator[Case]:
        """Only cases that are not cheap count, so that time moves no usual kernel's cases."""
        for case in cases:
            if self._spent > _ALL_SECONDS:
                self.omissions.append(_TOO_SLOW)
                return
            yield case
            self._spent += self.last.seconds * (self.last.seconds > _CHEAP_SECONDS)


def _distance_from_a_matrix(arguments: Arguments) -> tuple[int, int]:
    ranks = [len(operand.shape) for operand in arguments.operands.values()]
    return abs(max(ranks, default=0) - 2), -len(ranks)


def _varied(calls: list[Arguments]) -> list[Arguments]:
    """Returns first the first call with each highest rank and number of tensors."""
    firsts: dict[object, Arguments] = {}
    for call in calls:
        ranks = [len(operand.shape) for operand in call.operands.values()]
        firsts.setdefault((max(ranks, default=0), min(len(ranks), 1)), call)
    return list(dict.fromkeys([*firsts.values(), *calls]))
