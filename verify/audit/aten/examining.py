"""Running one call on the CPU and on each route, and saying how they differ. It needs a sandbox."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import torch
from torch._subclasses.fake_impls import op_implementations_dict

from ...judging.faults import FaultKind
from ...judging.refusals import with_plain_values
from ...pytorch.arguments import Arguments
from ...pytorch.cases import Case
from . import conventions, routes
from .calls import FilledCall, call_of, derived
from .kinds import META_STRIDES, UNCHECKED
from .overloads import functional_of, is_internal, operator_of

META, FAKE, SYMBOLIC = "meta", "fake", "symbolic"
FACTS = ("presence", "rank", "shape", "dtype", "aliasing", "strides")
_TRIES_A_REFUSAL, _MOST_ELEMENTS, _MOST_WORDS = 5, 1 << 16, 9
_OF_THE_CALL = re.compile(
    r"(cpu|complex|b?float|u?int\d|half|double|long|short|byte|char).*|int|bool|unsigned|signed"
    r"|torch|c10|.|\d.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Trial:
    case: Case
    is_derived: bool = False
    """Whether the case is one of the source, from which the overload's call follows."""
    routes: tuple[str, ...] = (META, FAKE)
    stored: FilledCall | None = None
    """A baseline's call, which takes the place of the case."""
    was_unchecked: bool = False
    """Whether the baseline has it as a call that need not be valid."""
    is_insistent: bool = False
    """Whether to take each of the routes, even where that is unlikely to show anything new."""


@dataclass(frozen=True)
class Disagreement:
    kind: str
    route: str
    symptom: str
    problem: str
    fact: str = ""
    """What differs, if both sides answer."""


@dataclass
class Answer:
    validity: Literal["valid", "invalid", "none"] = "none"
    call: FilledCall | None = None
    shapes: list[list[int]] = field(default_factory=list)
    """Those of the CPU's outputs."""
    disagreements: list[Disagreement] = field(default_factory=list)
    conventions: list[str] = field(default_factory=list)
    compared: list[str] = field(default_factory=list)
    """The routes that answered, or refused for no reason that is a convention."""


class Examiner:
    def __init__(self, overload: Any, source: Any) -> None:
        self._overload, self._source, self._functional = overload, source, functional_of(overload)
        self._refusals: Counter[str] = Counter()
        self._kinds: set[object] = set()

    def call_for(self, trial: Trial) -> FilledCall | None:
        if trial.is_derived:
            return derived(self._source, self._functional, self._overload, trial.case)
        return trial.stored or call_of(operator_of(self._overload), trial.case)

    def examine(self, trial: Trial) -> Answer:
        call = self.call_for(trial)
        if call is None or call.arguments.extent > _MOST_ELEMENTS:
            return Answer()
        actual = self._run("cpu", call)
        answer = Answer("invalid" if isinstance(actual, str) else "valid", call)
        # With no tensor, nothing says that the call is one for the meta device.
        ways = [route for route in trial.routes if route != META or call.arguments.operands]
        if not isinstance(actual, str):
            answer.shapes = [facts["shape"] for facts in actual if "shape" in facts]
            found = list(self._of_valid(call, actual, ways, answer, trial.is_insistent))
            if found and not self._is_surely_valid(trial):
                found = [replace(x, kind=UNCHECKED) for x in found]
        elif "allocate" in actual or "storage" in actual:
            return Answer()
        else:
            self._refusals[gist := _gist(actual, call.arguments)] += 1
            is_new = trial.is_insistent or self._refusals[gist] <= _TRIES_A_REFUSAL
            ways = ways if self._refusals[gist] == 1 else ways[:1]
            found = list(self._of_invalid(call, actual, ways, answer)) if is_new else []
        return replace(answer, disagreements=found)

    def _run(self, route: str, call: FilledCall) -> Any:
        """Returns the outputs' facts, or else the refusal."""
        try:
            return getattr(routes, route)(partial(call.run, self._overload), call.inputs())
        except Exception as error:
            return f"{type(error).__name__}: {' '.join(str(error).split())}"[:400]

    def _of_valid(
        self, call: FilledCall, actual: Any, ways: Sequence[str], answer: Answer, is_insistent: bool
    ) -> Iterator[Disagreement]:
        """A fault that several routes show is the plainest one's."""
        found: dict[str, Disagreement] = {}
        for route in ways:
            is_wanted = is_insistent or any(x.kind == META_STRIDES for x in found.values())
            if route == FAKE and not (is_wanted or self._is_worth_a_fake(call, actual, answer)):
                continue
            stated = self._run(route, call)
            if isinstance(stated, str) and (reason := conventions.of_route(stated)):
                answer.conventions.append(reason)
                continue
            answer.compared.append(route)
            if isinstance(stated, str):
                problem = f"{route} refuses a call that the CPU runs: {stated}"
                symptom = f"refuses {_gist(stated, call.arguments)}"
                is_right = conventions.is_right_to_refuse(stated, call.arguments)
                kind = UNCHECKED if is_right else FaultKind.DISAGREES
                found[route] = Disagreement(kind, route, symptom, problem)
            elif differing := routes.difference(stated, actual, FACTS):
                fact, position, said, given = differing
                problem = f"{route} gives output {position} the {fact} {said}, but the CPU {given}"
                if reason := self._excuse(call, route, fact, position):
                    answer.conventions.append(reason)
                else:
                    is_excused = (route, fact) == (META, "strides")
                    kind = META_STRIDES if is_excused else FaultKind.DISAGREES
                    found[route] = Disagreement(kind, route, f"wrong {fact}", problem, fact)
        shown: list[Disagreement] = []
        for one in (
            found[route] for route in sorted(found, key=lambda x: found[x].kind == META_STRIDES)
        ):
            shown += [one] * all(other.fact != one.fact for other in shown)
        return iter(shown)

    def _is_worth_a_fake(self, call: FilledCall, actual: Any, answer: Answer) -> bool:
        """It costs five times what meta does, and mostly runs the same code."""
        kind = repr([(x.get("rank"), x.get("dtype")) for x in actual])
        given = call.arguments
        key = (given.key, repr(call.strides)) if any(call.strides) else (given.is_empty, given.form)
        is_new = (kind, key) not in self._kinds
        self._kinds.add((kind, key))
        is_own = self._overload in op_implementations_dict or META not in answer.compared
        return is_new or is_own or conventions.ANY_DEVICE in answer.conventions

    def _excuse(self, call: FilledCall, route: str, fact: str, at: int) -> str:
        if route == META and conventions.depends_on_device(self._overload._opname, fact):
            return conventions.ANY_DEVICE
        if any(x.name == f"output_mask[{at}]" and not x.value for x in call.arguments.leaves):
            return conventions.MASKED
        key = torch._C.DispatchKey.CompositeImplicitAutograd
        is_composite = self._overload.has_kernel_for_dispatch_key(key)
        return conventions.MAY_ALIAS * (fact == "aliasing" and is_composite)

    def _is_surely_valid(self, trial: Trial) -> bool:
        """Many a kernel returns before its checks if there are no elements."""
        if trial.stored:
            return not trial.was_unchecked
        name, given = self._overload._opname, trial.case.arguments
        if conventions.is_unchecked(name) or conventions.is_misuse(name, given):
            return False
        if is_internal(self._overload) and not (trial.is_derived and not is_internal(self._source)):
            return False
        if not given.is_empty:
            return True
        empty = [name for name, size in given.sizes.items() if size == 0]
        for size in dict.fromkeys([1, *filter(None, given.sizes.values()), 2]):
            case = Case(given.with_numbers(dict.fromkeys(empty, size)))
            other = self.call_for(replace(trial, case=case))
            if other and not isinstance(self._run("cpu", other), str):
                return True
        return False

    def _of_invalid(
        self, call: FilledCall, refusal: str, ways: Sequence[str], answer: Answer
    ) -> Iterator[Disagreement]:
        lax = (x for x in ways if not isinstance(self._run(x, call), str))
        if (route := next(lax, None)) is None:
            return
        plain = (replace(x, layouts=call.example.layouts) for x in with_plain_values(call.example))
        others = (replace(call, example=example) for example in plain)
        reason = conventions.of_kernel(refusal)
        if not reason and any(self._run("cpu", other) != refusal for other in others):
            reason = conventions.REFUSES_ELEMENTS
        if reason:
            answer.conventions.append(reason)
        else:
            problem = f"{route} accepts a call that the CPU refuses: {refusal}"
            symptom = f"accepts {_gist(refusal, call.arguments)}"
            yield Disagreement(FaultKind.ACCEPTED, route, symptom, problem)


def _gist(refusal: str, arguments: Arguments) -> str:
    """Returns the first words of a refusal that hold nothing of the call."""
    text = re.sub(r"^\w+: |INTERNAL ASSERT FAILED.*PyTorch\.", " ", refusal)
    given = {leaf.value for leaf in arguments.leaves if isinstance(leaf.value, str)}
    words: list[str] = []
    for word in re.findall(r"\w+", text):
        is_turn = word.lower() in ("but", "got", "found")
        if len(words) == _MOST_WORDS or (is_turn and len(words) > 2):
            break
        words += [word] * (not (is_turn or word in given or _OF_THE_CALL.fullmatch(word)))
    return " ".join(words) or refusal.partition(":")[0]
