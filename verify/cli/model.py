"""`verify-ops infer MODEL`."""

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...reports import write_model_report
from ...reports.models import Constraint, ModelReport, ModelTensor, ModelUnknown, Role
from ...reports.text import counted
from ...shapes import ShapeError
from .console import say

if TYPE_CHECKING:
    from ...ops.onnx import ModelInference


_MISSING = {
    "unsupported": "an operator has no rule",
    "refused": "a subgraph could not be inferred",
    "undeclared": "an input has no declared shape",
    "inexpressible": "a size has no formula (--bind checks given sizes)",
}


def show_model(path: Path, output: Path | None, bindings: dict[str, Any], out: Path | None) -> None:
    from ...ops.onnx import infer_model

    general = infer_model(path)
    symbols = {*general.symbols, *general.aliases.values()}
    symbols |= {str(gap.symbol) for gap in general.unknowns}
    inputs = {info.name for info in general.stored.proto.graph.input} - symbols
    sizes = {name: size for name, size in bindings.items() if name in symbols}
    values = {name: value for name, value in bindings.items() if name in inputs}
    inference = _bound(general, sizes, values) if bindings else general
    _show(inference)
    for name in sorted(bindings.keys() - symbols - inputs):
        known = ", ".join(general.symbols) or "none"
        say(f"ignored {name}: it is no input, and the symbols are {known}")
    if output is not None:
        inference.save(output)
        say(f"The annotated model is in {output}")
    if out is not None:
        write_model_report(_report(path.name, inference, sizes), out)
        say(f"The report is in {out}")


def _bound(
    general: "ModelInference", sizes: dict[str, Any], values: dict[str, Any]
) -> "ModelInference":
    # The values come first, since they may select the branch whose requirements count.
    inference = general.bind(values) if values else general
    if any(name in general.symbols and name not in inference.symbols for name in sizes):
        return general.bind(sizes | values)
    try:
        return inference.bind(sizes)
    except ShapeError as error:
        if not all(isinstance(size, int) for size in sizes.values()):
            raise
        example = inference.example({name: max(size, 0) for name, size in sizes.items()})
        if not example or sizes.items() <= example.items():
            raise
        nearby = ",".join(f"{name}={size}" for name, size in example.items())
        raise ShapeError(f"{error}. The nearest sizes that will do are {nearby}") from None


def _show(inference: "ModelInference") -> None:
    for role, types in (("input", inference.inputs), ("output", inference.outputs)):
        for name, found in types.items():
            say(f"{role} {name}: {found or 'no tensor of known rank and dtype'}")
    for original, alias in inference.aliases.items():
        say(f"where {alias} is {original!r}")
    for requirement in inference.requires:
        say(f"requires {requirement}, for {requirement.origin}")
    for cause, reason in _MISSING.items():
        if places := [gap.node for gap in inference.incomplete if gap.cause == cause]:
            more = f" and {counted(len(places) - 1, 'other place')}" if places[1:] else ""
            say(f"the requirements are incomplete, since {reason}: at {places[0]}{more}")
    for assumption in inference.assumes:
        say(f"assumes {assumption.explained}")
    for gap in inference.unknowns:
        say(f"unknown: {gap}")
    exact, computed = inference.exact_count()
    verb = "has" if exact == 1 else "have"
    say(f"{exact:,} of {counted(computed, 'computed tensor')} {verb} an exact shape")


def _report(name: str, inference: "ModelInference", bindings: dict[str, int]) -> ModelReport:
    makers = {output: node for node in inference.nodes for output in node.output}
    roles: dict[str, Role] = dict.fromkeys(makers, "inner")
    roles |= dict.fromkeys(inference.outputs, "output")
    roles |= dict.fromkeys(inference.inputs, "input")
    tensors = [
        ModelTensor(
            value,
            found.dtype.name if found else "",
            list(map(str, found.shape)) if found else None,
            makers[value].name if value in makers else "",
            makers[value].op_type if value in makers else "",
            roles.get(value, "weight"),
        )
        for value, found in inference.types.items()
    ]
    unknowns = [
        ModelUnknown(str(gap.symbol or "a rank"), gap.cause, gap.node, gap.bounds, gap.reason)
        for gap in inference.unknowns
    ]
    return ModelReport(
        name,
        tensors,
        [Constraint(str(needed), needed.origin) for needed in inference.requires],
        unknowns,
        {alias: original for original, alias in inference.aliases.items()},
        bindings,
        {package: version(package) for package in ("shapeproof", "onnx")},
        [Constraint(str(assumption), assumption.origin) for assumption in inference.assumes],
        [
            ModelUnknown("a requirement", x.cause, x.node, "", _MISSING[x.cause])
            for x in inference.incomplete
        ],
    )
