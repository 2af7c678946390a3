"""Which overloads there are. They are read from PyTorch's own list, without importing it."""

import re
from functools import cache
from importlib.resources import files

from ...sources.modules import matching

PREFIX = "aten."
_LIST = "packaged/ATen/native/native_functions.yaml"


def overloads_matching(pattern: str) -> list[str]:
    """A name without an overload, such as `aten.mm`, stands for all of its overloads."""
    known, pattern = _overloads(), pattern.strip()
    own = [name for name in known if name.rpartition(".")[0] == pattern]
    return own or matching(pattern, known, " in torch")


@cache
def _overloads() -> list[str]:
    text = files("torchgen").joinpath(_LIST).read_text("utf-8")
    lines = re.findall(r"^(?:- func|  autogen): *([\w., ]+)", text, re.MULTILINE)
    names = (name.strip() for line in lines for name in line.split(","))
    return sorted({PREFIX + name + ".default" * ("." not in name) for name in names})
