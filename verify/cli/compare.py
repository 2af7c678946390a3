"""`verify-ops compare`."""

from pathlib import Path
from typing import Annotated

import typer

from .console import exit_with, say
from .options import Module

First = Annotated[Path, typer.Argument(metavar="FIRST", help="The original ONNX model.")]
Second = Annotated[Path, typer.Argument(metavar="SECOND", help="The model that is to replace it.")]


def compare(first: First, second: Second, module: Module = None) -> None:
    """Prove that the second ONNX model takes all the input sizes that the first takes, with
    outputs of the same shapes and dtypes, or show the smallest sizes at which they differ."""
    from ...ops.onnx import compare_models
    from ..sources.modules import load

    if module is not None:
        load(module)
    found = compare_models(first.expanduser(), second.expanduser())
    say(str(found))
    for assumption in found.assumes:
        say(f"assumes {assumption.explained}")
    exit_with(found.status)
