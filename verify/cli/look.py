"""`verify-ops list` and `verify-ops show`."""

from collections.abc import Iterable
from textwrap import indent
from typing import Annotated

import typer

from .console import say
from .options import Module, Patterns


def list_operators(patterns: Patterns = None, module: Module = None) -> None:
    """List operators, each with the first line of its description."""
    from ..sources.modules import select

    operators = select(patterns or [], module)
    width = max(len(operator.name) for operator in operators)
    for operator in operators:
        first = " ".join(operator.summary.partition("\n\n")[0].split())
        say(f"{operator.name:<{width}}  {first}".rstrip())


def show(
    name: Annotated[str, typer.Argument(metavar="OP")],
    module: Module = None,
    llvm: Annotated[bool, typer.Option("--llvm", help="Also show the optimised LLVM IR.")] = False,
) -> None:
    """Show an operator's signature and, for one typical call, its rule and its loop IR."""
    from ...codegen.printer import format_program
    from ..checks import check_names
    from ..results.description import describe, typical_trace
    from ..sources.blame import blame
    from ..sources.modules import find, find_any

    operator = find_any(name.strip(), module)
    found = describe(operator)
    say(f"{operator.name} ({found.location})\n\n{found.summary}".strip())
    _section("Signature", (f"{name}: {text}" for name, text in found.signature.items()))
    _section(f"Rule, for {found.call}", found.outputs)
    _section("Requirements", found.requirements)
    _section("Checked at run time", found.guards)
    _section("Checks", check_names(operator))
    _section("Loop IR", found.loop_ir.splitlines())
    if not found.loop_ir or not (trace := typical_trace(declared := find(operator))):
        return
    for schedule in declared.schedules or [None]:
        try:
            lines = format_program(trace.scheduled(schedule)).splitlines()
        except Exception as error:
            lines, llvm = [f"it raised {blame(error)}"], False
        _section(f"Scheduled loop IR ({schedule or 'default'})", lines)
    if llvm:
        from ...codegen.llvm.compiler import optimise
        from ...codegen.llvm.lowering import lower

        for program in (*trace.programs[:-1], trace.scheduled()):
            _section("LLVM IR", optimise(lower(program, False).text).splitlines())


def _section(title: str, lines: Iterable[str]) -> None:
    if body := "\n".join(lines):
        say(f"\n{title}:\n{indent(body, '  ')}")
