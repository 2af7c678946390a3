"""The templates. Whatever one prints is escaped for its format, unless it is marked as ours."""

import shlex
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from . import junit, matrix, summary
from .models import ModelReport, ends_first
from .pictures import picture
from .records import Finding, Report
from .text import code_block, code_span, counted, visible


def render(name: str, record: Report | ModelReport) -> str:
    environment = _environment(_as_markdown if name.endswith(".md") else _as_markup)
    return environment.get_template(name).render(report=record)


def _as_markup(value: Any) -> Any:
    return value if isinstance(value, Markup) else visible(str(value))


def _as_markdown(value: Any) -> Any:
    return value if isinstance(value, Markup | int) else Markup(code_span(str(value)))


@cache
def _environment(escape: Callable[[Any], Any]) -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0]),
        autoescape=True,
        finalize=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        count=Counter, junit=junit, matrix=matrix, summary=summary, picture=picture
    )
    environment.filters.update(
        code_block=lambda text: Markup(code_block(text)),
        counted=counted,
        ends_first=ends_first,
        shell_word=shlex.quote,
        visible=visible,
    )
    environment.tests.update(finding=lambda value: isinstance(value, Finding))
    return environment
