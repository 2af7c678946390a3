"""Going through every path of a shape function at every structure, and comparing with the rule."""

from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

from ...shapes import Size
from ...shapes.symbolic.nodes import FALSE, All, Equal, Expr, is_expression, negate
from ..exploration import Execution, explore
from ..exploration.divisions import in_lowest_terms
from ..exploration.path import UNSTEADY
from ..exploration.solving import Solver, is_excluded
from ..judging.faults import FaultKind, gravity
from ..proofs.cases import ProofCase
from ..scopes.domain import Domain
from ..sources.blame import blame
from .probes import Prober
from .structures import TracedRule, WideDomain, settle
from .trials import ShapeTrial, as_shapes

MAX_PATHS = 300_000
_PATHS_A_STRUCTURE = 512
"""It doubles with each symbol. More paths than that come from a loop, which might never end."""
_REPLAYED_LAST = 300
"""These first paths run once more at the end, to see whether later calls left state behind."""
# Once a proof is out of reach, these bound the work that goes into looking for a fault.
_PATHS_AFTER_A_DOUBT, _ALL_PATHS_AFTER_A_DOUBT = 32, 30_000
_PATHS_AFTER: dict[str | None, int] = {FaultKind.WRONG_SHAPE: 300, FaultKind.REFUSED: 8000}
"""The search for other kinds of fault is short if they would rank below the one that it has."""
_MOST_UNDECIDED = 3
_PROBES, _FEW_PROBES = 40, 3
_STEPS_AFTER_A_DOUBT = 4_000_000


class PathSearch:
    """`faults()` finds the faults one by one. If there are none and no `doubt`, that is a proof."""

    def __init__(
        self,
        domain: Domain,
        function: Callable[..., Any],
        max_paths: int = MAX_PATHS,
        valid_only: bool = False,
    ) -> None:
        self.domain, self.function, self.max_paths = WideDomain.around(domain), function, max_paths
        self.structures = self.paths = 0
        self.doubt = ""
        """The first thing that could not be followed or decided."""
        self.skip_reason = ""
        self._unsought: set[str | None] = {FaultKind.ACCEPTED} if valid_only else set()
        """The kinds of fault that Z3 is not asked about."""
        self._bounds: dict[str, None] = {"valid calls only": None} if valid_only else {}
        self._valid_modes: dict[str | None, int] = {}
        """The lowest `max_rank` with a valid call, for each mode and, under None, at all."""
        self._first_paths: list[Execution] = []
        self._prober = Prober(function)
        self._level = self._probed = self._undecided = 0

    @property
    def scope(self) -> str:
        return "; ".join([self.domain.scope(), *self._bounds])

    @property
    def _valid_only(self) -> bool:
        return FaultKind.ACCEPTED in self._unsought

    def kinds_of_fault(self) -> list[ShapeTrial]:
        """Returns the first fault of each kind: wrong shapes, refusals, and then invalid calls."""
        found: dict[str | None, ShapeTrial] = {}
        for trial in self.faults():
            found.setdefault(trial.kind, trial)
            self._unsought.add(trial.kind)
            more = _PATHS_AFTER.get(trial.kind, _ALL_PATHS_AFTER_A_DOUBT)
            self.max_paths = min(self.max_paths, self.paths + more)
        return sorted(found.values(), key=lambda trial: gravity(trial.kind or ""))

    def faults(self) -> Iterator[ShapeTrial]:
        """Yields a fault for each cause, at its smallest in the first structure that has it."""
        causes = set()
        try:
            for rule in self._rules():
                for trial in sorted(self._compare(rule), key=lambda trial: trial.weight):
                    if trial.cause not in causes:
                        causes.add(trial.cause)
                        yield trial
        except (Exception, SystemExit) as error:  # those of the function end its own run
            self.doubt = f"the check stopped at {blame(error)}"
        if not (self.doubt or self.skip_reason or causes):
            self.doubt = self._final_doubt()

    def _rules(self) -> Iterator[TracedRule]:
        for level, structure in self.domain.smallest_first():
            rules, refuses_dtypes = self.domain.typings(structure)
            if any(trace.recording.unknowns for rule in rules for trace in rule.traces):
                self.skip_reason = "the output's shape depends on values, which the function lacks"
                return
            if refuses_dtypes:
                self._bounds["no dtypes that the rule refuses whatever the sizes"] = None
            self._level, self.structures = level, self.structures + 1
            yield from (rule for rule in rules if rule.valid_cases or not self._valid_only)
            if self.paths > self.max_paths or self._prober.wasted > _STEPS_AFTER_A_DOUBT:
                return

    def _final_doubt(self) -> str:
        if None not in self._valid_modes:
            return "the scope holds no valid call, so there is nothing to prove"
        if missing := " or ".join(x for x in self.domain.modes if x not in self._valid_modes):
            self._bounds[f"no valid call with {missing}"] = None
            if not self.domain.pins:  # pins may well rule a mode out
                return f"the scope holds no valid call with {missing}"
        return "" if all(path.replays() for path in self._first_paths) else UNSTEADY

    def _compare(self, rule: TracedRule) -> Iterator[ShapeTrial]:
        seeds: list[Mapping[str, int]] = []
        allowed = min(self.max_paths, self.paths + (_PATHS_A_STRUCTURE << len(rule.inputs.names)))
        solver = Solver() if self._undecided < _MOST_UNDECIDED else Solver(patience=0)
        for path in explore(self.function, rule.inputs, solver, Execution):
            self.paths += 1
            if self._valid_only and self.paths <= allowed and _is_invalid(path, rule):
                continue
            if self.paths > allowed:
                path.doubt = f"there are too many paths; stopped after {allowed:,}"
            found = [] if path.doubt else self._judge(path, rule, solver)
            yield from found
            if path.doubt:
                self._note(path.doubt, rule)
                self._prober.wasted += path.steps
                seeds.append(path.model)
            elif len(self._first_paths) < _REPLAYED_LAST:
                self._first_paths.append(path)
            if self.paths > allowed:
                break
            if path.doubt or any(trial.kind not in self._unsought for trial in found):
                allowed = min(allowed, self.paths + _PATHS_AFTER_A_DOUBT)
        self._undecided += solver.is_spent
        if seeds:
            self._probed += 1
            count = _PROBES if self._probed <= 200 else _FEW_PROBES
            yield from self._prober.probe(rule, seeds, count, self._valid_only)

    def _note(self, doubt: str, rule: TracedRule) -> None:
        if not self.doubt:
            self.doubt = f"{doubt}, at ranks {list(rule.structure.ranks)}"
            levels = (self._valid_modes.get(x, self._level) for x in (None, *self.domain.modes))
            if 1 < self._level <= self.domain.max_rank and max(levels) < self._level:
                self.doubt += f"; it is proved with max_rank={self._level - 1}"
            self.max_paths = min(self.max_paths, self.paths + _ALL_PATHS_AFTER_A_DOUBT)

    def _judge(self, path: Execution, rule: TracedRule, solver: Solver) -> list[ShapeTrial]:
        """Returns the faults on a path. A claim that is neither shown nor refuted is a doubt."""
        found = []
        for claim, given, case in _claims(path, rule, self._unsought):
            status, model = settle(claim, given, case, patient=not solver.is_spent)
            if status == "unknown":
                solver.patience = 0
                path.note_doubt(f"Z3 could not decide `{str(claim)[:200]}`")
            elif model is not None and (trial := ShapeTrial(rule, self.function, model)).fault:
                found.append(trial)
            elif model is not None:
                path.note_doubt("the function or the rule acts otherwise on plain integers")
        # The replay is judged too, since the rule might take another branch on numbers.
        replayed = ShapeTrial(rule, self.function, path.model)
        replayed.function.monitor = path.replay
        if replayed.expected.accepts:
            for mode in (None, *self.domain.modes_of(rule.structure)):
                self._valid_modes.setdefault(mode, self._level)
        elif self._valid_only:
            return found
        elif type(error := path.replay.refusal) is NameError or isinstance(error, ImportError):
            path.note_doubt(f"the function raises {error!r}, which is a mistake and no refusal")
        return found or ([replayed] if replayed.fault else [])


def _is_invalid(path: Execution, rule: TracedRule) -> bool:
    """Returns whether only invalid calls take a path that could not be followed to its end."""
    return bool(path.doubt) and all(
        any(is_excluded(in_lowest_terms(x), path.given) for x in case.requirements)
        for case in rule.valid_cases
    )


def _claims(
    path: Execution, rule: TracedRule, unsought: Container[str | None]
) -> Iterator[tuple[Expr, tuple[Expr, ...], ProofCase]]:
    """Yields what must hold for a path to agree with the rule, with what may be assumed."""
    is_settled = path.refusal is not None and FaultKind.REFUSED in unsought
    for case in () if is_settled else rule.valid_cases:
        given = (*path.given, *map(in_lowest_terms, case.trace.recording.decisions))
        requirements = list(map(in_lowest_terms, case.requirements))
        if path.refusal is not None:
            # One requirement at a time first: those queries are small, and other paths share them.
            if not any(is_excluded(requirement, given) for requirement in requirements):
                yield negate(All(*requirements)), given, case
            continue
        for requirement in requirements:
            if FaultKind.ACCEPTED not in unsought:
                yield requirement, given, rule.any_call
            given = (*given, requirement)
        if FaultKind.WRONG_SHAPE not in unsought:
            yield in_lowest_terms(_agreement(path.result, case)), given, case
    for trace in () if FaultKind.ACCEPTED in unsought else rule.traces:
        if trace.refusal is not None and path.refusal is None:
            decisions = map(in_lowest_terms, trace.recording.decisions)
            yield negate(All(*decisions)), path.given, rule.any_call


def _agreement(result: Any, case: ProofCase) -> Expr:
    shapes, outputs = as_shapes(result, case.trace.has_several_outputs), case.trace.outputs
    if shapes is None or list(map(len, shapes)) != [output.rank for output in outputs]:
        return FALSE
    sizes = (size for shape in shapes for size in shape)
    wanted = (size for output in outputs for size in output.shape)
    return All(*map(_is_size, sizes, wanted))


def _is_size(value: Any, wanted: Expr) -> Expr:
    if is_expression(value):
        return Equal(value, wanted)
    return Equal(Size(int(value)).expression, wanted) if value % 1 == 0 else FALSE
