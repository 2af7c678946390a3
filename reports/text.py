"""Users' text, made safe to show: nothing in it is hidden, and nothing in it acts."""

import re

_UNUSUAL = re.compile(r"[^ -~\n]")


def visible(text: str) -> str:
    """Returns the text, with Python's escapes for all that does not print, except line breaks.

    That covers terminal escapes, changes of direction, and what XML or UTF-8 cannot hold. Inside
    a string literal of a reproducer, the escape means what the character did.
    """
    return _UNUSUAL.sub(lambda found: repr(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return visible(text).replace("\n", r"\n")


def code_span(text: str, limit: int = 120) -> str:
    """Returns Markdown in which no markup, link or mention takes effect."""
    shown = _clipped(one_line(text), limit)
    fence = _fence(shown, 1)
    padding = " " if {shown[:1], shown[-1:]} & {"`", " ", ""} else ""
    return f"{fence}{padding}{shown}{padding}{fence}"


def code_block(text: str, limit: int = 1200) -> str:
    shown = _clipped(visible(text), limit)
    fence = _fence(shown, 3)
    return f"{fence}text\n{shown}\n{fence}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… (cut short)"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
