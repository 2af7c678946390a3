"""`verify-ops infer`, for one operator or a whole model."""

from pathlib import Path
from typing import Annotated

import typer

from .console import require_writable, say
from .options import Module

Target = Annotated[str, typer.Argument(metavar="OP or MODEL")]
Types = Annotated[
    list[str] | None, typer.Argument(metavar="[TYPE]...", help="Such as 'float32[N, 3, H, W]'.")
]
Attrs = Annotated[
    list[str] | None, typer.Option("--attr", metavar="NAME=VALUE", help="Once for each attribute.")
]
Bind = Annotated[
    list[str] | None,
    typer.Option(metavar="N=1,H=30", help="Sizes for symbols, or values for a model's inputs."),
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write the annotated model.")
]
Page = Annotated[Path | None, typer.Option(metavar="DIR", help="Write a page about the model.")]


def infer(
    target: Target,
    types: Types = None,
    attrs: Attrs = None,
    bind: Bind = None,
    output: Output = None,
    out: Page = None,
    module: Module = None,
) -> None:
    """Infer the symbolic shapes of an operator's outputs, or of every tensor in an ONNX model."""
    from ... import ops
    from ..sources.modules import find, load
    from .values import parse_attributes, parse_bindings, parse_model_bindings, split_types

    path = Path(target).expanduser()
    is_path = path.suffix.lower() == ".onnx" or len(path.parts) > 1
    if is_path or (path.is_file() and not (types or attrs)):
        from .model import show_model

        if types or attrs:
            raise ValueError("types and --attr are for an operator; give a model sizes with --bind")
        if module is not None:
            load(module)
        if out is not None:
            require_writable(out)
        return show_model(path, output, parse_model_bindings(bind or []), out)
    if output or out:
        raise ValueError("-o and --out are for a model, not for an operator")
    bindings, operator = parse_bindings(bind or []), find(target.strip(), module)
    given = parse_attributes(operator.signature, attrs or [])
    general = ops.infer(operator, *split_types(types or []), **given)
    result = general.bind(bindings)
    for tensor in result.outputs:
        say(str(tensor))
    for unknown in result.unknowns:
        say(f"where {unknown}")
    for requirement in result.requires:
        say(f"requires {requirement}")
    for name, size in bindings.items():
        if general.bind({name: size}) == general.bind({}):
            say(f"ignored {name}: no size depends on it")
    return None
