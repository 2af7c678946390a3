"""An operator as its declaration states it, for `show` and for reports."""

from contextlib import suppress

from ...codegen.printer import format_program
from ...ops import Operator
from ...ops.tracing import Trace
from ...reports.records import Description
from ..fuzzing.calls import Generator
from ..fuzzing.choices import Choices
from ..implementations.subjects import guards_of
from ..judging.outcomes import show_type
from ..pytorch.operator import TorchOperator
from ..scopes.domain import Domain
from ..sources.blame import location, location_of, places_of


def describe(operator: Operator | TorchOperator) -> Description:
    if isinstance(operator, TorchOperator):
        signature = {parameter.name: str(parameter) for parameter in operator.parameters}
        stated = operator.summary, location_of(operator), signature
        return Description(*stated, requirements=operator.stated, places=places_of(operator))
    declaration = operator.summary, location(operator.rule), dict(operator.signature.describe())
    if (trace := typical_trace(operator)) is None:
        return Description(*declaration, places=places_of(operator))
    inputs = list(map(repr, trace.arguments))
    attrs = [f"{name}={_shown(value)}" for name, value in trace.structure.attributes]
    outputs = zip(trace.output_names, trace.outputs, strict=True)
    guards, loops = [], ""
    with suppress(Exception):  # a compute that raises is for the checks to report
        guards = list(guards_of(trace.programs))
        loops = "\n\n".join(map(format_program, trace.programs))
    return Description(
        *declaration,
        call=f"{operator.name}({', '.join([*inputs, *attrs])})",
        outputs=[
            *(f"{name}: {show_type(output)}" for name, output in outputs),
            *map(str, trace.recording.unknowns),
        ],
        requirements=list(dict.fromkeys(map(str, trace.recording.requirements))),
        guards=guards,
        loop_ir=loops,
        places=places_of(operator),
    )


def typical_trace(operator: Operator) -> Trace | None:
    """Returns a valid structure that shows much and is short: of rank 2, if there is one."""
    pick = Choices("typical")
    for max_rank in (2, 4):
        generator = Generator(Domain(operator, max_rank), None if max_rank > 2 else 4096)
        calls = filter(None, (generator.valid(pick, "full") for _ in range(8)))
        if traces := list(filter(None, map(generator.trace, calls))):
            return max(traces, key=_richness)
    return None


def _richness(trace: Trace) -> tuple[int, int, bool, bool]:
    is_usual = all(dtype.name in ("float32", "int64") for dtype in trace.structure.dtypes)
    is_plain = not any(isinstance(x, int) and x < 0 for _, x in trace.structure.attributes)
    return sum(trace.structure.ranks), len(trace.numbers), is_plain, is_usual


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return repr(value) if isinstance(value, str) else str(getattr(value, "name", value))
