"""A finding's script in plain PyTorch, and running it."""

import inspect
import re
import textwrap
from typing import Any

from ...isolation.sandbox import Sandbox, SandboxError
from ...judging.faults import Fault, FaultKind
from ...pytorch.kernel import bound
from ...results.literals import source
from . import routes
from .calls import FilledCall
from .examining import Disagreement

_IMPORTS = re.findall(r"^from torch.* import (\w+)$", _ROUTES := inspect.getsource(routes), re.M)
_SECONDS = 20.0


class _Name(str):
    __repr__ = str.__str__


def script(overload: Any, call: FilledCall, found: Disagreement) -> str:
    names = [_Name(re.sub(r"\W+", "_", name).strip("_")) for name in call.arguments.operands]
    positional, keywords = bound(call.arguments, names, {})
    given = [*map(source, positional), *(f"{key}={source(x)}" for key, x in keywords.items())]
    callee = str(overload).replace("aten.random_.from", "aten.random_.__getattr__('from')")
    inputs = "".join(
        f"    ({dtype}, {[*shape]}, {strides}, {source(elements.flatten().tolist())}),\n"
        for dtype, shape, strides, elements in call.inputs()
    )
    main = (
        f"def call({', '.join(names)}):\n    return torch.ops.{callee}({', '.join(given)})\n\n\n"
        f"inputs = [  # dtype, shape, strides, elements\n{inputs}]\n{_checks(found)}"
    )
    for name in ("difference", "symbolic", "fake", "meta", "cpu", "described", "filled", "blank"):
        if re.search(rf"(?<![\w.]){name}\(", main):
            text = re.sub(
                r": Any| -> Any|  # (noqa|type).*", "", inspect.getsource(vars(routes)[name])
            )
            main = f"{text}\n\n{main}"
    used = (re.findall(rf"from torch.* import {x}\n", _ROUTES)[0] for x in _IMPORTS if x in main)
    summary = textwrap.wrap(f"{overload}: {found.problem}", 98)
    lines = [*summary, "", "Exits non-zero while the fault is there."]
    comment = "".join(f"# {line}".strip() + "\n" for line in lines)
    return f"{comment}\nimport sys\n\nimport torch\n{''.join(used)}\n\n{main}\nprint('no fault')\n"


def _checks(found: Disagreement) -> str:
    route = found.route
    on_cpu = "try:\n    actual = cpu(call, inputs)\nexcept Exception as refusal:\n"
    if found.kind == FaultKind.ACCEPTED:
        return (
            f"try:\n    stated = {route}(call, inputs)\nexcept Exception:\n    sys.exit(0)\n"
            f"{on_cpu}    sys.exit(f'FAULT: {route} gives {{stated}}; the CPU says {{refusal}}')"
        )
    on_cpu += "    print(refusal)\n    sys.exit(0)"
    if found.kind == FaultKind.CRASH:
        return on_cpu.replace("cpu(", f"{route}(")
    if not found.fact:
        return (
            f"{on_cpu}\ntry:\n    {route}(call, inputs)\nexcept Exception as error:\n"
            f"    sys.exit(f'FAULT: the CPU runs the call, but {route} raises {{error!r}}')"
        )
    return (
        f"{on_cpu}\nif found := difference({route}(call, inputs), actual, [{found.fact!r}]):\n"
        f"    sys.exit('FAULT: the {{}} of output {{}}: {route} {{}}, CPU {{}}'.format(*found))"
    )


def new_runner() -> Sandbox:
    """Importing PyTorch takes seconds, so scripts run in a fork that no trial has touched."""
    return Sandbox(_fails)


def shows_fault(runner: Sandbox, text: str, is_fatal: bool) -> bool:
    try:
        return bool(runner.call(_SECONDS, text)) and not is_fatal
    except Fault as fault:
        return is_fatal and fault.kind == FaultKind.CRASH
    except SandboxError:
        return False


def _fails(text: str) -> bool:
    try:
        exec(text, {"__name__": "__main__"})
    except SystemExit as end:
        return str(end.code).startswith("FAULT: ")
    return False
