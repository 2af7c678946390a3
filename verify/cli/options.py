"""The arguments and options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..scopes.profiles import PROFILES

DEFAULT_OUT = Path("reports/latest")
ProfileName = StrEnum("ProfileName", list(PROFILES))  # type: ignore[misc]
DEFAULT_PROFILE = ProfileName("default")
Patterns = Annotated[
    list[str] | None, typer.Argument(metavar="[OP or GLOB]...", help="By default, all of them.")
]
Module = Annotated[
    str | None,
    typer.Option(metavar="FILE_OR_NAME", help="Take the operators of this Python module."),
]
Effort = Annotated[ProfileName, typer.Option(case_sensitive=False, help="How hard to look.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed for fuzzing.")]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Worker processes. By default, one a core.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the reports.")]
