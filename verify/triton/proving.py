"""A launcher's checks: each trace is decided, and each fault is run before it is shown."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from ...reports.records import Check, Counterexample, Status
from ..pytorch.operator import FAKE, OBLIGATIONS, TorchOperator
from ..scopes.profiles import Profile
from ..sources.blame import shortened
from .bodies import Positional
from .confirmation import confirm
from .fakes import agrees, disagreement, misplacement
from .kernels import Fault, decide, safe_size
from .launchers.calls import call_at
from .launchers.hardware import CAPABILITIES
from .launchers.merging import Merged
from .launchers.tracer import MOST_PATHS, Traced, trace_launcher
from .records import counterexample_of
from .traces import tensors_in

_MOST_SETBACKS = 6
"""How many traces may be left open, before no fault is sought in the others."""
_PATHS_IF_UNLIKELY = 16
_PLACE = ("problem", "launch", "programs", "filename", "line", "tensor", "element", "offset")
_ON_PLAIN_INTEGERS = (
    "the call is too large to run, so each store was evaluated on its sizes, as plain integers"
)
_NOTHING_TO_SHOW = {
    "in-bounds": "no kernel accesses memory",
    "covered": "no result comes from uninitialised memory",
    "disjoint-writes": "no kernel stores, but atomically",
    "no-overflow": "no kernel computes an address",
}


def prove(
    operator: TorchOperator, names: Sequence[str], profile: Profile, is_likely: bool
) -> dict[str, Check]:
    """Returns no check if nothing is launched. A function that names a kernel `is_likely` to."""
    most_axes = min(profile.max_rank, 4)
    if not is_likely and not trace_launcher(operator, most_axes, _PATHS_IF_UNLIKELY).launches:
        return {}
    traced = trace_launcher(operator, most_axes, MOST_PATHS)
    wanted = [name for name in names if name in OBLIGATIONS]
    if traced.launches:
        checks = {name: _check_obligation(operator, traced, name) for name in wanted}
        fake = _check_fake(operator, most_axes) if FAKE in names and operator.fake else None
        return checks | ({} if fake is None else {FAKE: fake})
    if traced.paths and not (traced.doubts or traced.refusals):
        return {}
    outcome = "no call that it accepts launches a kernel" if traced.paths else "it accepts no call"
    demands = f", since it needs {_listed(traced.preconditions)}" * bool(traced.preconditions)
    demands = demands or "".join(f": {x.refusal} ({x.place})" for x in traced.refusals[:1])
    reason = traced.doubts[0] if traced.doubts else outcome + demands
    return {name: Check("proof", name, "unknown", "none", reason) for name in wanted}


def _check_obligation(operator: TorchOperator, traced: Traced, name: str) -> Check:
    counts = Counter(paths=len(traced.paths), traces=len(traced.merged))
    reasons, statuses, setbacks = list(traced.doubts), set[Status](), 0
    excuses: list[str] = []

    def result(status: Status, reason: str = "", found: Counterexample | None = None) -> Check:
        scope = "none" if status == "skipped" else _scope(operator, traced, name)
        return Check("proof", name, status, scope, reason, len(traced.merged), found, dict(counts))

    for merged in traced.merged:
        if setbacks == _MOST_SETBACKS:
            break
        verdict = decide(merged.trace, name)
        setbacks += verdict.status in ("refuted", "unknown")
        counts.update(verdict.counts)
        statuses.add(verdict.status)
        if (fault := verdict.fault) is not None:
            found, reason = confirmed(operator, merged, name, fault)
            if found is not None:
                return result("refuted", found=_with_safe_size(found, traced))
            reasons.append(reason)
        elif verdict.status == "unknown":
            reasons.append(verdict.reason)
        elif verdict.status == "skipped" and verdict.reason:  # no call of this trace is left
            excuses.append(verdict.reason)
        elif name == "covered" and not merged.has_all_configs:
            reasons.append("several autotuned kernels get one output, with too many configs")
    if reasons or (excuses and "proved" not in statuses):
        return result("unknown", [*reasons, *excuses][0])
    return result("proved") if "proved" in statuses else result("skipped", _NOTHING_TO_SHOW[name])


def confirmed(
    operator: TorchOperator, merged: Merged, obligation: str, fault: Fault
) -> tuple[Counterexample | None, str]:
    """Returns the record of a fault that was seen again, or else why it was not."""
    member, model = merged.member_at(fault.model)
    launches, launcher = merged.trace.launches, launcher_of(operator)
    candidate = replace(
        call_at(member.path, model, obligation, _loaded(merged, fault.values)),
        configs=member.configs,
        kernel="" if fault.launch is None else launches[fault.launch].kernel.__name__,
        **{name: getattr(fault, name) for name in _PLACE},
    )
    seen = confirm(launcher, operator.name, candidate)
    is_too_large = any(words in seen.reason for words in ("too large", "too long"))
    if is_too_large and obligation == "covered" and member.path.is_exact and not fault.doubt:
        problem = f"{fault.problem}; {_ON_PLAIN_INTEGERS}"
        return counterexample_of(launcher, operator.name, candidate, problem), ""
    place = f" ({shortened(fault.filename)}:{fault.line})" * bool(fault.line)
    supposed = "".join(f" {x}," for x in dict.fromkeys(member.path.circumstances))
    but = "but that could not be arranged, and" if supposed else "but"
    reason = fault.doubt or f"Z3 finds that {fault.problem}{place},{supposed} {but} {seen.reason}"
    return seen.counterexample, reason


def launcher_of(operator: TorchOperator) -> Callable[..., Any]:
    return Positional(operator.function, [x.name for x in operator.parameters if x.is_keyword])


def _with_safe_size(found: Counterexample, traced: Traced) -> Counterexample:
    if found.kind != "no-overflow" or traced.doubts:
        return found
    if (size := safe_size([merged.trace for merged in traced.merged])) is None:
        return found
    advice = f"nothing wraps while each int, size, stride, span and numel is at most {size:,}"
    return replace(found, problem=f"{found.problem}; {advice}")


def _loaded(
    merged: Merged, values: Mapping[str, Mapping[int, int]]
) -> dict[str, Mapping[int, int]]:
    """Returns the values that a fault depends on, under the inputs from which they were copied."""
    tensors = tensors_in(tuple(launch.arguments for launch in merged.trace.launches))
    sources = {x.memory.name: x.memory.copied_from or x.memory.name for x in tensors}
    return {sources.get(name, name): elements for name, elements in values.items()}


def _check_fake(operator: TorchOperator, most_axes: int) -> Check | None:
    """Returns None if it is neither proved nor refuted, so that it can still be fuzzed."""
    traced = trace_launcher(operator, most_axes, is_faked=True)
    open_paths = [path for path in traced.paths if not agrees(path)]
    result = partial(Check, "proof", FAKE, scope=_scope(operator, traced, FAKE))
    tried = chain(
        (disagreement(operator, path) for path in open_paths[:_MOST_SETBACKS]),
        (misplacement(operator, path) for path in traced.paths),
    )
    if found := next(filter(None, tried), None):
        return result("refuted", cases=len(traced.paths), counterexample=found)
    is_proved = traced.paths and not (traced.doubts or open_paths)
    return result("proved", cases=len(traced.paths)) if is_proved else None


def _listed(conditions: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(conditions) - most} more" * (len(conditions) > most)
    return ", ".join(f"`{condition}`" for condition in conditions[:most]) + rest


def _scope(operator: TorchOperator, traced: Traced, name: str) -> str:
    types = ", ".join(f"{x.name}: {x}" for x in operator.parameters)
    parts = [f"all sizes, strides and values of ({types})"]
    if traced.ranks:
        parts.append(f"float32 where no type is given, at the ranks {', '.join(traced.ranks)}")
    stated = [str(fact) for fact in (*operator.size_facts, *operator.value_facts.values())]
    parts += [f"given {_listed(stated, len(stated))}"] * bool(stated)
    demands = traced.preconditions
    parts += [f"where the launcher needs {_listed(demands, len(demands))}"] * bool(demands)
    parts += dict.fromkeys(words for path in traced.paths for words in path.assumptions)
    parts.append("where PyTorch, Triton's compiler and CUDA's grid limits allow the call")
    if any(site.configs for path in traced.paths for site in path.sites):
        parts.append("each autotuned config")
    if any("major" in path.device for path in traced.paths):
        parts.append(f"compute capabilities {min(CAPABILITIES)} to {max(CAPABILITIES)}")
    return "; ".join(parts + ["on exact integers"] * (name not in ("no-overflow", FAKE)))
