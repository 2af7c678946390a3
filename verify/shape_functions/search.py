"""Going through every path of a shape function at every structure, and comparing with the rule."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...shapes import Size, evaluate
from ...shapes.symbolic.nodes import FALSE, All, Equal, Expr, negate
from ..proofs.cases import Case
from ..scopes.domain import Domain
from .divisions import in_lowest_terms
from .execution import Execution
from .integers import Symbolic, size_of
from .path import Start
from .probes import Prober
from .rule import Explored, Rule
from .solving import Solver, is_excluded
from .trials import ShapeFault, Trial, as_shapes

MAX_PATHS = 300_000
_PATHS_A_STRUCTURE = 512
"""It doubles with each symbol. More paths than that come from a loop, which might never end."""
_HARD_QUESTIONS = 48
# Once a proof is out of reach, these bound the work that goes into looking for a fault.
_PATHS_AFTER_A_DOUBT, _ALL_PATHS_AFTER_A_DOUBT = 32, 30_000
_MOST_UNDECIDED = 3
_PROBES, _FEW_PROBES = 40, 3
_STEPS_AFTER_A_DOUBT = 4_000_000


class Search:
    """`faults()` finds the faults one by one. If there are none and no `doubt`, that is a proof."""

    def __init__(
        self, domain: Domain, function: Callable[..., Any], max_paths: int = MAX_PATHS
    ) -> None:
        self.domain, self.function, self.max_paths = Explored.around(domain), function, max_paths
        self.structures = self.paths = 0
        self.doubt = ""
        """The first thing that could not be followed or decided."""
        self.skip_reason = ""
        self._prober = Prober(function)
        self._level = self._probed = self._undecided = 0

    def faults(self) -> Iterator[ShapeFault]:
        """One fault for each cause, each at its smallest in the first structure that has it."""
        causes = set()
        for level, rule in self.domain.rules():
            self._level = level
            if any(trace.recording.unknowns for trace in rule.traces):
                self.skip_reason = "the output's shape depends on values, which the function lacks"
                return
            self.structures += 1
            for trial in sorted(self._compare(rule), key=lambda each: each.weight):
                if (fault := trial.fault()).cause not in causes:
                    causes.add(fault.cause)
                    yield fault
            if self.paths > self.max_paths or self._prober.wasted > _STEPS_AFTER_A_DOUBT:
                return

    def _compare(self, rule: Rule) -> Iterator[Trial]:
        waiting, seeds = [Start(rule.first_model())], list[Mapping[str, int]]()
        allowed = min(self.max_paths, self.paths + (_PATHS_A_STRUCTURE << len(rule.names)))
        solver = Solver(_HARD_QUESTIONS if self._undecided < _MOST_UNDECIDED else 0)
        while waiting:
            self.paths += 1
            if self.paths > allowed:
                self._note(f"there are too many paths; stopped after {allowed:,}", rule)
                seeds.append(waiting[-1].model)
                break
            path = Execution(rule, waiting.pop())
            path.follow(self.function)
            found = [] if path.doubt else self._judge(path, solver)
            if not path.doubt and not found and not self._replays(path):
                path.note_doubt("the function does not treat symbolic and plain integers alike")
            for start in path.alternatives(solver):
                if start is None:
                    path.note_doubt("Z3 could not tell whether a branch can be taken")
                else:
                    waiting.append(start)
            yield from found
            if path.doubt:
                self._note(path.doubt, rule)
                self._prober.wasted += len(path.footprint)
                seeds.append(path.start.model)
            if path.doubt or found:
                allowed = min(allowed, self.paths + _PATHS_AFTER_A_DOUBT)
        self._undecided += solver.is_spent
        if seeds:
            self._probed += 1
            count = _PROBES if self._probed <= 200 else _FEW_PROBES
            yield from self._prober.probe(rule, seeds, count)

    def _note(self, doubt: str, rule: Rule) -> None:
        if not self.doubt:
            self.doubt = f"{doubt}, at ranks {list(rule.structure.ranks)}"
            self.doubt += f"; it is proved with max_rank={self._level - 1}" * (self._level > 1)
            self.max_paths = min(self.max_paths, self.paths + _ALL_PATHS_AFTER_A_DOUBT)

    def _replays(self, path: Execution) -> bool:
        """Whether plain integers run the same instructions, to the same end."""
        model = path.start.model
        trial = Trial(path.rule, self.function, model)
        if trial.doubt or trial.footprint != path.footprint:
            return False
        if path.refusal is not None or trial.refusal is not None:
            return type(path.refusal) is type(trial.refusal)
        return _same(path.result, trial.result, model)

    def _judge(self, path: Execution, solver: Solver) -> list[Trial]:
        """The faults on a path. A claim that is neither shown nor refuted is a doubt."""
        found = []
        for claim, given, case in _claims(path):
            status, model = solver.settle(claim, given, case)
            if status == "proved":
                continue
            if model is None:
                path.note_doubt(f"Z3 could not decide `{str(claim)[:200]}`")
            elif (trial := Trial(path.rule, self.function, model)).kind:
                found.append(trial)
            else:
                path.note_doubt("the function does not treat symbolic and plain integers alike")
        return found


def _claims(path: Execution) -> Iterator[tuple[Expr, tuple[Expr, ...], Case]]:
    """What must hold for a path to agree with the rule, with what may be assumed."""
    rule = path.rule
    for case in rule.valid_calls:
        given = (*path.given, *map(in_lowest_terms, case.trace.recording.decisions))
        requirements = list(map(in_lowest_terms, case.requirements))
        if path.refusal is not None:
            # One requirement at a time first: those queries are small, and other paths share them.
            if not any(is_excluded(each, given) for each in requirements):
                yield negate(All(*requirements)), given, case
            continue
        for requirement in requirements:
            yield requirement, given, rule.any_call
            given = (*given, requirement)
        yield in_lowest_terms(_agreement(path.result, case)), given, case
    for trace in rule.traces:
        if trace.refusal is not None and path.refusal is None:
            decisions = map(in_lowest_terms, trace.recording.decisions)
            yield negate(All(*decisions)), path.given, rule.any_call


def _agreement(result: Any, case: Case) -> Expr:
    shapes, outputs = as_shapes(result, case.trace.has_several_outputs), case.trace.outputs
    if shapes is None or list(map(len, shapes)) != [each.rank for each in outputs]:
        return FALSE
    sizes = (size for shape in shapes for size in shape)
    wanted = (size for output in outputs for size in output.shape)
    return All(*map(_is_size, sizes, wanted))


def _is_size(value: Any, wanted: Expr) -> Expr:
    size = size_of(value)
    if size is None and float(value).is_integer():
        size = Size(int(value))
    return FALSE if size is None else Equal(size.expression, wanted)


def _same(symbolic: Any, concrete: Any, model: Mapping[str, int]) -> bool:
    if type(symbolic) is list and type(concrete) is list:
        pairs = zip(symbolic, concrete, strict=False)
        return len(symbolic) == len(concrete) and all(_same(*each, model) for each in pairs)
    if type(symbolic) is Symbolic:
        symbolic = evaluate(symbolic._size.expression, model)
    return bool(symbolic == concrete)
