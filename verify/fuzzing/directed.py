"""Examples that are aimed where drawn ones seldom go. Each stage is one method."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, cycle, islice, product

import numpy as np

from ...ops.calls import Call, size_names
from ...shapes import DType
from ...shapes.symbolic.nodes import AtMost, Equal, Expr, symbol
from ..judging.trials import Trial
from ..scopes.profiles import Profile
from .aliased import aliased_examples
from .boundaries import boundaries, breaking, sides_of
from .calls import Aim, Generator
from .choices import Choices
from .data import LARGE, PAIRED, Example, Style, corrupted, fill, is_in_range, needs_gentle_floats
from .layouts import laid_out_examples
from .neighbours import neighbours
from .scales import SCALES, Scale
from .schedules import builds, most_scheduled, reaching, schedule_names
from .sizes import LargeSizes
from .tally import Tally

_PAST_FLOAT32 = 2**24 + 3
_CASES_A_MODE = 4
_FAR_POSITION = 127
"""Every integer dtype holds it, and few drawn axes are as long."""


class DirectedCases:
    def __init__(
        self, generator: Generator, trial: Trial, tally: Tally, profile: Profile, seed: str
    ) -> None:
        self._generator, self._trial, self._tally, self._profile = generator, trial, tally, profile
        self._domain, self._operator = generator.domain, generator.domain.operator
        self._pick, self._valid = Choices(seed), tally.valid_calls

    def stages(self, sizes: Sequence[int] = ()) -> Iterator[Iterable[Example]]:
        """Yields each stage once the earlier ones are judged, since it starts from their calls."""
        cases = self._profile.cases
        yield self._every_arity()
        yield self._every_mode()
        yield self._second_opinions()
        yield self._every_dtype()
        yield map(self._fill, boundaries(self._generator, self._valid[:40], self._pick, cases // 5))
        yield self._corrupted_values()
        yield self._requirements_both_ways()
        yield self._bad_values_beside_empty_axes()
        yield self._long_axes()
        yield self._every_scale()
        # Our own kernels have proofs for most of these, and would need builds for the rest.
        inputs, is_foreign = self._domain.signature.inputs, self._trial.is_foreign
        if sizes or any(tensor.spec.sizes for tensor in inputs):
            yield LargeSizes(self._generator, self._tally, self._pick).stated(sizes)
        if is_foreign or (self._trial.is_compiled and needs_gentle_floats(self._operator)):
            yield self._paired_values()
        if is_foreign:
            rounds = 0 if self._tally.has_wrong_result else cases // 50
            yield self._inference_branches()
            if any(
                kernel.takes_mixed_dtypes and kernel.validates for kernel in self._trial.kernels
            ):
                yield self._mixed_dtypes()
            yield from (self._every_dtype() for _ in range(rounds))
            if any(kernel.takes_strides for kernel in self._trial.kernels):
                yield laid_out_examples(self._generator, self._valid, self._pick, cases // 20)
            large = LargeSizes(self._generator, self._tally, self._pick)
            yield from large.stages(self._is_thorough)
            yield self._extreme_attributes()
            if self._is_thorough:
                yield self._past_float32()
            if self._is_thorough and any(kernel.is_native for kernel in self._trial.kernels):
                yield aliased_examples(self._generator, self._trial, self._valid)

    @property
    def _is_thorough(self) -> bool:
        return self._profile.has_large_case and not self._tally.has_wrong_result

    def _fill(self, call: Call, style: Style | None = None) -> Example:
        return fill(self._operator, call, self._pick, style)

    def _every_arity(self) -> Iterator[Example]:
        seen = {(len(call.shapes), call.absent) for call in self._valid}
        for arity in self._domain.arities[: self._profile.cases]:
            if arity not in seen and (
                call := self._generator.valid(self._pick, "full", arity=arity)
            ):
                yield self._fill(call, "distinct")

    def _every_mode(self) -> Iterator[Example]:
        """Yields calls of each mode that the draws hardly met, at a higher rank if it needs one."""
        for mode in self._domain.modes:
            self._tally.required_modes.add(mode)
            if self._tally.compared_modes[mode] < _CASES_A_MODE:
                rank = self._domain.mode_ranks.get(mode) or self._domain.max_rank
                generator = Generator(replace(self._domain, max_rank=rank), mode=mode)
                drawn = (generator.valid(self._pick, "full") for _ in range(2 * _CASES_A_MODE))
                calls = list(filter(None, drawn))
                if calls and not any(map(generator.is_full, calls)):
                    self._tally.required_modes.remove(mode)  # the rule allows only empty ones
                yield from map(self._fill, calls)

    def _every_dtype(self) -> Iterator[Example]:
        slots = self._domain.signature.slots(*self._domain.arities[-1])
        for dtype in dict.fromkeys(x for slot in slots for x in self._domain.dtypes_of(slot)):
            if call := self._generator.valid(self._pick, "long", dtype):
                yield from (self._fill(call, "distinct"), self._fill(call, "extreme"))

    def _requirements_both_ways(self) -> Iterator[Example]:
        generator, pick = self._generator, self._pick
        for template in self._tally.never_failed():
            if call := breaking(generator, template, self._valid):
                yield self._fill(call)
        # What is left is about structure, where the rule alone can sift, or about values.
        for _ in range(self._profile.cases * 2 if self._valid else 0):
            if self._tally.has_wrong_result or not (wanted := self._tally.never_failed()):
                break
            call = pick(self._valid)
            for invalid in (generator.near_miss(call, pick), generator.wide(pick)):
                if generator.refusal(invalid) in wanted:
                    yield self._fill(invalid)
            if pick.one_in(3):
                yield self._fill(call, pick(["wild", "wild", "few", "distinct"]))

    def _inference_branches(self) -> Iterator[Example]:
        """Yields calls on each side of what a fake function compares or rounds."""
        generator = Generator(self._domain, most_elements=1 << 22)
        known: set[Expr] = set()
        # The list grows as these are judged, with what lies behind each branch.
        for call, symbolic in islice(self._trial.on_symbols.traced, self._profile.cases):
            for wanted, earlier in sides_of(symbolic.branches, symbolic.sizes):
                if wanted not in known and (found := generator.meeting(call, [*earlier, wanted])):
                    known.add(wanted)
                    yield self._fill(found, "distinct")

    def _mixed_dtypes(self) -> Iterator[Example]:
        """Yields valid calls in which one input is then given a dtype other than its `like=`."""
        for call in {call.dtypes: call for call in self._tally.compared_calls}.values():
            for position, slot in enumerate(slots := call.slots(self._domain.signature)):
                allowed = (
                    self._domain.dtypes_of(slots[slot.leader]) if slot.leader != position else ()
                )
                for dtype in [x for x in allowed if x != call.dtypes[position]][:2]:
                    dtypes = *call.dtypes[:position], dtype, *call.dtypes[position + 1 :]
                    yield self._fill(replace(call, dtypes=dtypes), "few")

    def _corrupted_values(self) -> Iterator[Example]:
        """Yields a few at least, since a missing check is not among those that never failed."""
        if self._valid and self._operator.statements.values is not None:
            for iteration in range(self._profile.cases * 2):
                if iteration >= self._profile.cases // 10 and not self._tally.never_failed():
                    break
                changed = corrupted(self._fill(self._pick(self._valid), "distinct"), self._pick)
                yield from (example for example in changed if is_in_range(self._operator, example))

    def _second_opinions(self) -> Iterator[Example]:
        """Valid calls come from the rule, so they cannot show that it refuses a good one."""
        statements = self._operator.statements
        if not self._trial.is_own or statements.reference is None:
            return
        count = self._profile.cases * max(len(self._domain.signature.attributes), 1)
        uniform = (self._generator.uniform(self._pick) for _ in range(count))
        near = neighbours(self._generator, self._valid) if statements.reference_validates else ()
        filled: dict[object, Example] = {}
        for call in dict.fromkeys(chain(uniform, near)):
            # Only a `values` function makes the elements depend on the attributes.
            key = call if statements.values else (call.shapes, call.dtypes, call.absent)
            if key not in filled:
                filled[key] = self._fill(call, "distinct")
            yield Example(call, filled[key].arrays, is_about_validity=True)

    def _bad_values_beside_empty_axes(self) -> Iterator[Example]:
        """An empty output reads no position, but a bad one must still be refused."""
        has_positions = any(tensor.spec.positions for tensor in self._domain.signature.inputs)
        if self._valid and self._trial.is_own and has_positions:
            for _ in range(self._profile.cases // 2):
                if call := self._generator.refit(self._pick(self._valid), self._pick, "empty"):
                    yield replace(self._fill(call, "wild"), is_about_validity=True)
            calls = list(dict.fromkeys(self._tally.compared_calls))[: self._profile.cases // 3]
            unread = filter(None, map(self._with_unread_position, calls))
            yield from (example for example in unread if is_in_range(self._operator, example))

    def _with_unread_position(self, call: Call) -> Example | None:
        """Returns the call with an empty input of data, and one position that no axis has."""
        generator, pick = self._generator, self._pick
        slots = call.slots(generator.signature)
        positions = [at for at, slot in enumerate(slots) if slot.spec.positions]
        kept = [
            symbol(x) for at in positions for x in size_names(slots[at].name, len(call.shapes[at]))
        ]
        free = [size for size in generator.sizes_of(call) if size not in kept]
        for size in pick.random.sample(free, len(free)) if positions else ():
            wanted = [Equal(size, 0), *(AtMost(1, other) for other in kept)]
            if found := generator.meeting(call, wanted, is_full=False):
                example, at = self._fill(found, "distinct"), pick(positions)
                if (array := example.arrays[at].copy()).dtype.kind in "iu":
                    array.flat[pick(range(array.size))] = _FAR_POSITION
                return replace(example.with_array(at, array), is_about_validity=True)
        return None

    def _long_axes(self) -> Iterator[Example]:
        """Yields vector bodies and their tails, several to each optimised build, which is dear."""
        generator, pick, is_compiled = self._generator, self._pick, self._trial.is_compiled
        aims: list[Aim] = ["long", "long", "long", "full", "empty"]
        names = schedule_names(self._operator) if is_compiled else [None]
        chosen = {name: most_scheduled(generator, name, pick) for name in names if is_compiled}
        for name in islice(cycle(names), max(self._profile.optimised, len(names))):
            waiting = chosen.get(name)
            if first := waiting.pop(0) if waiting else generator.valid(pick, "long"):
                others = [generator.refit(first, pick, aim) for aim in aims]
                others += reaching(self._domain, first, name, pick) if is_compiled else []
                for example in map(self._fill, dict.fromkeys(filter(None, [first, *others]))):
                    yield from builds(example, name) if is_compiled else [example]

    def _extreme_attributes(self) -> Iterator[Example]:
        calls = [self._generator.with_an_extreme(call, self._pick) for call in self._valid]
        return map(self._fill, filter(None, calls))

    def _every_scale(self) -> Iterator[Example]:
        """Yields each scale in each float dtype, and in each input if the kernel is not ours."""
        is_foreign, is_inexact = self._trial.is_foreign, self._operator.floats != "exact"
        # An exact compute has had the extremes, which span all the scales.
        is_needed = is_foreign or (is_inexact and self._trial.is_compiled)
        calls: dict[DType, list[Call]] = {}
        for call in self._tally.compared_calls if is_needed else ():
            if dtype := next((dtype for dtype in call.dtypes if dtype.kind == "f"), None):
                calls.setdefault(dtype, []).append(call)
        rounds = 1
        if is_foreign and not self._tally.has_wrong_result:
            rounds = 3 + self._profile.cases // 30 if is_inexact else 2
        for options in calls.values():
            # Sums, and a maximum, need several elements on every axis.
            roomy = [call for call in options if all(min(x, default=2) > 1 for x in call.shapes)]
            for choice, name in product(range(rounds), SCALES):
                call = self._pick(roomy if roomy and choice % 4 < 3 else options)
                yield fill(self._operator, call, self._pick, "distinct", Scale(name, choice))

    def _paired_values(self) -> Iterator[Example]:
        """Yields one for each dtype, if the last axes of all the inputs can be long at once."""
        firsts = {call.dtypes: call for call in reversed(self._of_low_rank())}
        for call in firsts.values() if self._operator.floats != "summed" else ():
            sizes = self._generator.sizes_of(call)
            long = [AtMost(PAIRED, sizes[end - 1]) for end in accumulate(map(len, call.shapes))]
            if not (found := self._generator.meeting(call, long)):
                break
            if needs_gentle_floats(self._operator) and not self._is_pointwise(found):
                break
            yield self._fill(found, "paired")

    def _is_pointwise(self, call: Call) -> bool:
        """Returns whether an element of each float input moves just one of the reference's.

        Where elements are mixed, it is the order of the work that decides what an infinity gives.
        """
        example = self._fill(call, "distinct")
        arrays = (np.ones_like(x) if DType(x.dtype).kind == "f" else x for x in example.arrays)
        example = replace(example, arrays=tuple(arrays))
        before = self._trial.judge(example).reference
        for position in (at for at, dtype in enumerate(call.dtypes) if dtype.kind == "f"):
            moved, size = [0], example.arrays[position].size
            for index, value in ((0, 0.5), (size // 2, 2)):
                changed = example.arrays[position].copy()
                changed.flat[index] = value
                after = self._trial.judge(example.with_array(position, changed)).reference
                if not (before and after and before.accepts and before.types == after.types):
                    return False
                pairs = zip(before.results.values(), after.results.values(), strict=True)
                moved += [int(np.sum(x != y)) if x.size >= size else size for x, y in pairs]
            if max(moved) != 1:
                return False
        return True

    def _of_low_rank(self) -> list[Call]:
        """Returns the valid calls that have no scalar input, those with the fewest axes first."""
        calls = (call for call in self._valid if call.shapes and all(call.shapes))
        return sorted(dict.fromkeys(calls), key=lambda call: sum(map(len, call.shapes)))

    def _past_float32(self) -> Iterator[Example]:
        """Yields one axis that a float32 cannot count along."""
        is_plain = self._operator.floats != "summed" and self._operator.statements.values is None
        calls = (call for call in self._valid if any(call.shapes) and all(map(all, call.shapes)))
        cheapest = sorted(calls, key=_cost)[:8] if is_plain else []
        # Its many copies take most of the memory of a check, so there is no room for a second row.
        generator = Generator(self._domain, most_elements=_PAST_FLOAT32 + LARGE)
        for axis, call in product((0, -1), cheapest):
            if found := generator.meeting(
                call, [AtMost(_PAST_FLOAT32, generator.sizes_of(call)[axis])]
            ):
                yield self._fill(found, "distinct")
                return


def _cost(call: Call) -> tuple[bool, int]:
    is_wide = any(dtype.bits > 32 or dtype.kind == "b" for dtype in call.dtypes)
    return is_wide, sum(map(len, call.shapes))
