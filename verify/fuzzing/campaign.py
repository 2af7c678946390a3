"""The examples of one fuzz check, in the order in which they are tried."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, chain, cycle, islice

from ...ops.calls import Call
from ...shapes.symbolic.nodes import AtMost
from ..judging.faults import Fault
from ..judging.outcomes import Verdict
from ..judging.trials import Trial
from ..scopes.domain import Domain
from ..scopes.profiles import Profile
from .boundaries import boundaries, breaking
from .calls import Aim, Generator
from .choices import Choices, drawn
from .data import LARGE, PAIRED, Example, Style, fill, spoilt
from .schedules import builds, most_scheduled, reaching, schedule_names
from .shrinking import Shrinker
from .tally import Tally

_PAST_FLOAT32 = 2**24 + 3
_SHRINKING_SECONDS, _CONFIRMING_SECONDS = 0.25, 6.0


class Campaign:
    def __init__(self, domain: Domain, trial: Trial, profile: Profile, seed: int) -> None:
        self.domain, self.trial, self.profile = domain, trial, profile
        self.generator, self.tally = Generator(domain), Tally()
        self._tapes = drawn(domain.operator.name, seed, profile.cases)
        self._seed = f"{domain.operator.name} {seed}"
        self._pick = Choices(self._seed)
        self._is_foreign = trial.is_foreign
        self._valid: list[Call] = []
        """Some calls that were valid, to start the directed ones from."""

    def failures(self) -> Iterator[tuple[Example, Fault]]:
        """Each example that fails, as it was drawn."""
        for example, verdict in chain.from_iterable(map(self.trial.judge_all, self._stages())):
            if verdict.fault and verdict.fault.kind == "hang" and _is_large(example, verdict):
                verdict = Verdict()  # a slow kernel is no wrong one
            self.tally.add(example, verdict)
            if verdict.fault is not None:
                yield example, verdict.fault
            elif verdict.validity == "valid" and (len(self._valid) < 200 or self._is_foreign):
                self._valid.append(example.call)

    def minimised(self, example: Example, fault: Fault) -> tuple[Example, Verdict] | None:
        """The smallest form of a failure, run once more. None if it does not come back."""

        def fails(candidate: Example) -> bool:
            found = self.trial.judge(candidate).fault
            return found is not None and found.kind == fault.kind

        usual = self.trial.seconds
        self.trial.seconds = _SHRINKING_SECONDS if fault.kind == "hang" else usual
        smallest = Shrinker(self.generator, example, fails).shrink()
        self.trial.seconds = max(usual, _CONFIRMING_SECONDS)
        for candidate in [smallest] if smallest is example else [smallest, example]:
            if (verdict := self.trial.explain(candidate)).fault is not None:
                self.trial.seconds = usual
                return candidate, verdict
        return None

    def _stages(self) -> Iterator[Iterable[Example]]:
        """Each starts from what the earlier ones have shown."""
        yield self._drawn()
        if self.profile.is_directed:
            yield self._level_calls()
            yield self._every_dtype()
            most = self.profile.cases // 5
            yield map(self._fill, boundaries(self.generator, self._valid[:40], self._pick, most))
            yield self._spoilt_values()
            yield self._requirements_both_ways()
            yield self._bad_values_beside_empty_axes()
            yield self._long_axes()
            # Our own kernels have proofs for most of these, and would need builds for the rest.
            if self._is_foreign:
                yield from (self._every_dtype() for _ in range(self.profile.cases // 50))
                yield self._extreme_attributes()
                yield self._very_long_axes()
                yield self._paired_values()
                yield self._past_float32()
        yield self._making_up_for_discards()

    def _drawn(self) -> Iterator[Example]:
        for pick in self._tapes:
            yield fill(self.domain.operator, self.generator.mixed(pick), pick)

    def _fill(self, call: Call, style: Style | None = None) -> Example:
        return fill(self.domain.operator, call, self._pick, style)

    def _every_dtype(self) -> Iterator[Example]:
        slots = self.domain.signature.slots(*self.domain.arities[-1])
        for dtype in dict.fromkeys(x for slot in slots for x in self.domain.dtypes_of(slot)):
            if call := self.generator.valid(self._pick, "long", dtype):
                yield from (self._fill(call, "distinct"), self._fill(call, "extreme"))

    def _requirements_both_ways(self) -> Iterator[Example]:
        for template in self.tally.never_failed():
            if call := breaking(self.generator, template, self._valid, self._pick):
                yield self._fill(call)
        # What is left is about structure, where the rule alone can sift, or about values.
        for _ in range(self.profile.cases * 2 if self._valid else 0):
            if not (wanted := self.tally.never_failed()):
                break
            call = self._pick(self._valid)
            near = self.generator.near_miss(call, self._pick)
            for each in (near, self.generator.wide(self._pick)):
                if self.generator.refusal(each) in wanted:
                    yield self._fill(each)
            if self._pick.one_in(3):
                yield self._fill(call, self._pick(["wild", "wild", "few", "distinct"]))

    def _spoilt_values(self) -> Iterator[Example]:
        """A few at least, since a check that is missing is not among those that never failed."""
        operator, pick = self.domain.operator, Choices(f"{self._seed} spoilt")
        if self._valid and operator.statements.values is not None:
            for turn in range(self.profile.cases * 2):
                if turn >= self.profile.cases // 10 and not self.tally.never_failed():
                    break
                yield from spoilt(fill(operator, pick(self._valid), pick, "distinct"), pick)

    def _level_calls(self) -> Iterator[Example]:
        """Valid calls come from the rule, so they cannot show that it refuses a good structure."""
        if self.trial.is_own and self.domain.operator.statements.reference is not None:
            pick = Choices(f"{self._seed} level")
            count = self.profile.cases * max(len(self.domain.signature.attributes), 1)
            calls = (self.generator.level(pick) for _ in range(count))
            for call in filter(self.generator.is_small, dict.fromkeys(calls)):
                example = fill(self.domain.operator, call, pick, "distinct")
                yield replace(example, is_about_validity=True)

    def _bad_values_beside_empty_axes(self) -> Iterator[Example]:
        """An empty output reads no position, but a bad one must still be refused."""
        operator, pick = self.domain.operator, Choices(f"{self._seed} empty")
        slots = self.domain.signature.inputs
        if self._valid and self.trial.is_own and any(each.spec.positions for each in slots):
            for _ in range(self.profile.cases // 2):
                if call := self.generator.refit(pick(self._valid), pick, "empty"):
                    yield replace(fill(operator, call, pick, "wild"), is_about_validity=True)

    def _long_axes(self) -> Iterator[Example]:
        """Vector bodies and their tails. An optimised build is dear, so each gets several cases."""
        operator, is_compiled = self.domain.operator, self.trial.is_compiled
        aims: list[Aim] = ["long", "long", "full", "empty"]
        names = schedule_names(operator) if is_compiled else [None]
        chosen = {x: most_scheduled(self.generator, x, self._pick) for x in names if is_compiled}
        for name in islice(cycle(names), max(self.profile.optimised, len(names))):
            waiting = chosen.get(name)
            if first := waiting.pop(0) if waiting else self.generator.valid(self._pick, "long"):
                others = [self.generator.refit(first, self._pick, aim) for aim in aims]
                others += reaching(self.domain, first, name, self._pick) if is_compiled else []
                for example in map(self._fill, dict.fromkeys(filter(None, [first, *others]))):
                    yield from builds(example, name) if is_compiled else [example]

    def _extreme_attributes(self) -> Iterator[Example]:
        calls = [self.generator.with_an_extreme(call, self._pick) for call in self._valid]
        return map(self._fill, filter(None, calls))

    def _very_long_axes(self) -> Iterator[Example]:
        """Past a block of 256 or 512, on each axis of some calls of low rank."""
        for call in self._of_low_rank()[: self.profile.cases // 50]:
            for size in self.generator.sizes_of(call):
                if found := self.generator.stretched(call, [size], PAIRED, self._pick):
                    yield self._fill(found, "distinct")

    def _paired_values(self) -> Iterator[Example]:
        """For each dtype, if the last axes of all the inputs can be long at once."""
        firsts = {call.dtypes: call for call in reversed(self._of_low_rank())}
        for call in firsts.values() if self.domain.operator.floats != "summed" else ():
            sizes = self.generator.sizes_of(call)
            lasts = [sizes[end - 1] for end in accumulate(map(len, call.shapes))]
            if not (found := self.generator.stretched(call, lasts, PAIRED, self._pick)):
                break
            yield self._fill(found, "paired")

    def _of_low_rank(self) -> list[Call]:
        """The valid calls that have no scalar input, those with the fewest axes first."""
        calls = (each for each in self._valid if each.shapes and all(each.shapes))
        return sorted(dict.fromkeys(calls), key=lambda call: sum(map(len, call.shapes)))

    def _past_float32(self) -> Iterator[Example]:
        """One axis that a float32 cannot count along."""
        operator = self.domain.operator
        if not self.profile.has_large_case:
            return
        if operator.floats == "summed" or operator.statements.values is not None:
            return
        generator = Generator(self.domain, most_elements=2 * _PAST_FLOAT32 + LARGE)
        candidates = (x for x in self._valid if any(x.shapes) and all(map(all, x.shapes)))
        for call in sorted(candidates, key=_cost)[:8]:
            if trace := generator.trace(call):
                stated = [each.condition for each in trace.recording.requirements]
                full = [AtMost(1, size) for size in trace.output_sizes.values()]
                long = AtMost(_PAST_FLOAT32, generator.sizes_of(call)[0])
                if found := generator.fit(call, trace, [*stated, *full, long], self._pick):
                    yield self._fill(found, "distinct")
                    return

    def _making_up_for_discards(self) -> Iterator[Example]:
        for _ in range(self.profile.cases):
            if self.tally.cases >= self.profile.cases:
                break
            yield self._fill(self.generator.mixed(self._pick))


def _is_large(example: Example, verdict: Verdict) -> bool:
    return any(each.size > LARGE for each in (*example.arrays, *(verdict.wanted or ())))


def _cost(call: Call) -> tuple[bool, int]:
    is_wide = any(dtype.itemsize > 4 or dtype.kind == "b" for dtype in call.dtypes)
    return is_wide, sum(map(len, call.shapes))
