"""`verify-ops infer MODEL`."""

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from ...reports import write_model_report
from ...reports.models import Constraint, ModelReport, ModelTensor, ModelUnknown, Role
from ...reports.text import counted
from ...shapes import ShapeError
from .console import say

if TYPE_CHECKING:
    from ...ops.onnx import ModelInference


def show_model(path: Path, output: Path | None, bindings: dict[str, int], out: Path | None) -> None:
    from ...ops.onnx import infer_model

    general = infer_model(path)
    inference = _bound(general, bindings) if bindings else general
    _show(inference)
    known = {
        *general.symbols,
        *general.aliases.values(),
        *(str(gap.symbol) for gap in general.unknowns),
    }
    for name in sorted(bindings.keys() - known):
        say(f"ignored {name}: the symbols are {', '.join(general.symbols) or 'none'}")
    if output is not None:
        inference.save(output)
        say(f"The annotated model is in {output}")
    if out is not None:
        used = {name: size for name, size in bindings.items() if name in known}
        write_model_report(_report(path.name, inference, used), out)
        say(f"The report is in {out}")


def _bound(inference: "ModelInference", bindings: dict[str, int]) -> "ModelInference":
    try:
        return inference.bind(bindings)
    except ShapeError as error:
        example = inference.example({name: max(size, 1) for name, size in bindings.items()})
        if not example or bindings.items() <= example.items():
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
    for assumption in inference.assumes:
        say(f"assumes {assumption.explained}")
    for gap in inference.unknowns:
        say(f"unknown: {gap}")
    fresh = {gap.symbol for gap in inference.unknowns}
    shapes = [tensor.shape for tensor in inference.types.values() if tensor]
    exact = sum(not any(size.free_symbols & fresh for size in shape) for shape in shapes)
    say(f"{exact} of {counted(len(inference.types), 'value')} have an exact shape")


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
    )
