"""A launcher's checks: each trace is decided, and each fault is run before it is shown."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...reports.records import Check, Counterexample, Status
from ...shapes.symbolic.evaluate import evaluate
from ...shapes.symbolic.nodes import is_expression
from ..exploration.approximations import at_ordinal
from ..exploration.integers import SymbolicInt
from ..pytorch.operator import FAKE, OBLIGATIONS, TorchOperator
from ..scopes.profiles import Profile
from .candidates import Candidate, TensorArgument
from .confirmation import confirm
from .kernels import Fault, decide, safe_size
from .launchers.arguments import ONE_AS_FLOAT
from .launchers.environment import CAPABILITIES
from .launchers.merging import Merged, fill_of
from .launchers.paths import LauncherPath
from .launchers.tracer import MOST_PATHS, Traced, trace_launcher
from .traces import Real, Tensor, tensors_in

_MOST_RUNS = 4
"""How many models may run clean, before no more are sought."""
_PATHS_IF_UNLIKELY = 8
_NOTHING_TO_SHOW = {
    "in-bounds": "no kernel accesses memory",
    "covered": "no result comes from uninitialised memory",
    "disjoint-writes": "no kernel stores, but atomically",
    "no-overflow": "no kernel computes an address",
}


def prove(
    operator: TorchOperator, names: Sequence[str], profile: Profile, is_likely: bool
) -> dict[str, Check]:
    """Returns no check if the function launches nothing. One that names a kernel `is_likely` to."""
    most_axes = min(profile.max_rank, 4)
    if not is_likely and not trace_launcher(operator, most_axes, _PATHS_IF_UNLIKELY).launches:
        return {}
    traced = trace_launcher(operator, most_axes, MOST_PATHS)
    wanted = [name for name in names if name in OBLIGATIONS]
    if traced.launches:
        checks = {name: check_obligation(operator, traced, name) for name in wanted}
        fake = _check_fake(operator, traced, most_axes) if FAKE in names else None
        return checks | ({FAKE: fake} if fake else {})
    if traced.paths and not (traced.doubts or traced.refusals):
        return {}
    outcome = "no call that it accepts launches a kernel" if traced.paths else "it accepts no call"
    demands = f", since it needs {_listed(traced.preconditions)}" * bool(traced.preconditions)
    demands = demands or "".join(f": {x.refusal} ({x.place})" for x in traced.refusals[:1])
    reason = traced.doubts[0] if traced.doubts else outcome + demands
    return {name: Check("proof", name, "unknown", "none", reason) for name in wanted}


def check_obligation(
    operator: TorchOperator,
    traced: Traced,
    name: str,
    observe: Callable[[Merged, Any], None] = lambda *_: None,
) -> Check:
    """`observe` is shown the verdict on each trace."""
    counts = Counter(paths=len(traced.paths), traces=len(traced.merged))
    reasons, statuses, runs = list(traced.doubts), set[Status](), 0

    def result(status: Status, reason: str = "", found: Counterexample | None = None) -> Check:
        scope = "none" if status == "skipped" else _scope(operator, traced, name)
        return Check("proof", name, status, scope, reason, len(traced.merged), found, dict(counts))

    for merged in traced.merged:
        verdict = decide(merged.trace, name, refutes=runs < _MOST_RUNS)
        observe(merged, verdict)
        counts.update(verdict.counts)
        statuses.add(verdict.status)
        if (fault := verdict.fault) is not None:
            runs += 1
            seen = confirm(_launcher(operator), operator.name, candidate_of(merged, name, fault))
            if (found := seen.counterexample) is not None:
                return result("refuted", found=_with_safe_size(found, traced))
            place = f" ({fault.filename}:{fault.line})" * bool(fault.line)
            reasons.append(
                fault.doubt or f"Z3 finds that {fault.problem}{place}, but {seen.reason}"
            )
        elif verdict.status == "unknown":
            reasons.append(verdict.reason)
        elif name == "covered" and not merged.has_all_configs:
            reasons.append("several autotuned kernels get one output, with too many configs")
    if reasons:
        return result("unknown", reasons[0])
    return result("proved") if "proved" in statuses else result("skipped", _NOTHING_TO_SHOW[name])


def _launcher(operator: TorchOperator) -> Callable[..., Any]:
    keywords = [x.name for x in operator.parameters if x.is_keyword]
    if not keywords:
        return operator.function
    count = len(operator.parameters) - len(keywords)
    return lambda *x: operator.function(*x[:count], **dict(zip(keywords, x[count:], strict=True)))


def _with_safe_size(found: Counterexample, traced: Traced) -> Counterexample:
    if found.kind != "no-overflow" or traced.doubts:
        return found
    if (size := safe_size([merged.trace for merged in traced.merged])) is None:
        return found
    advice = f"nothing wraps while each tensor spans, and each int is, at most {size:,}"
    return replace(found, problem=f"{found.problem}; {advice}")


def candidate_of(merged: Merged, obligation: str, fault: Fault) -> Candidate:
    member, model = merged.member_at(fault.model)
    path, launches = member.path, merged.trace.launches
    device = {
        name: evaluate(value._held.expression, model) if type(value) is SymbolicInt else value
        for name, value in path.device.items()
    }
    return Candidate(
        obligation,
        fault.problem,
        _arguments(path, model, _loaded(merged, fault.values)),
        member.configs,
        device,
        fault.launch,
        "" if fault.launch is None else launches[fault.launch].kernel.__name__,
        fault.programs,
        fault.filename,
        fault.line,
        fault.tensor,
        fault.element,
        fault.offset,
    )


def _loaded(
    merged: Merged, values: Mapping[str, Mapping[int, int]]
) -> dict[str, Mapping[int, int]]:
    """Returns the values that a fault depends on, under the inputs from which they were copied."""
    tensors = tensors_in(tuple(launch.arguments for launch in merged.trace.launches))
    sources = {x.memory.name: x.memory.copied_from or x.memory.name for x in tensors}
    return {sources.get(name, name): elements for name, elements in values.items()}


def _arguments(
    path: LauncherPath, model: Mapping[str, int], values: Mapping[str, Mapping[int, int]]
) -> dict[str, Any]:
    def concrete(name: str, value: Any) -> Any:
        if isinstance(value, Tensor):
            shape, strides = (
                tuple(evaluate(x, model) for x in y) for y in (value.shape, value.strides)
            )
            fill = model.get(fill_of(name).name)
            return TensorArgument(value.dtype.name, shape, strides, values.get(name, {}), fill)
        if isinstance(value, Real):
            return at_ordinal(model[name] + ONE_AS_FLOAT)
        return evaluate(value, model) if is_expression(value) else value

    return {name: concrete(name, value) for name, value in path.arguments.items()}


def _check_fake(operator: TorchOperator, traced: Traced, most_axes: int) -> Check | None:
    return None


def _listed(conditions: Sequence[str], most: int = 12) -> str:
    rest = f" and {len(conditions) - most} more" * (len(conditions) > most)
    return ", ".join(f"`{condition}`" for condition in conditions[:most]) + rest


def _scope(operator: TorchOperator, traced: Traced, name: str) -> str:
    types = ", ".join(f"{x.name}: {x}" for x in operator.parameters)
    parts = [f"all sizes, strides and values of ({types})"]
    if traced.types:
        parts.append(f"float32 where no type is given, at the ranks {', '.join(traced.types)}")
    stated = [str(fact) for fact in (*operator.size_facts, *operator.value_facts.values())]
    parts += [f"given {_listed(stated, len(stated))}"] * bool(stated)
    demands = traced.preconditions
    parts += [f"where the launcher needs {_listed(demands, len(demands))}"] * bool(demands)
    parts += dict.fromkeys(words for path in traced.paths for words in path.assumptions)
    parts.append(
        "for which PyTorch raises nothing, Triton compiles the kernels and CUDA takes the grids"
    )
    if any(site.configs for path in traced.paths for site in path.sites):
        parts.append("each autotuned config")
    if any("major" in path.device for path in traced.paths):
        parts.append(f"compute capabilities {min(CAPABILITIES)} to {max(CAPABILITIES)}")
    return "; ".join(parts + ["on exact integers"] * (name not in ("no-overflow", FAKE)))
