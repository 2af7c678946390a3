"""The path explorer on its own, and the ways in which a size can slip out of its sight."""

import contextlib
import io
import json
import logging
import sys
import textwrap
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from types import SimpleNamespace

import pytest

from shapeproof.shapes import parse_condition, parse_size
from shapeproof.verify.exploration import Inputs, explore

PAIR = Inputs(
    ["n", "m"],
    lambda numbers: ([numbers["n"], numbers["m"]], {}),
    (parse_condition("n >= 0"), parse_condition("m >= 0")),
)
MODULES = [contextlib, io, json, logging, sys, textwrap, traceback, warnings]


class InvalidShape(ValueError):
    def __init__(self, message, size=None):
        super().__init__(f"invalid: {message}")
        self.message, self.size = message, size


@dataclass
class Dimension:
    size: int


class Checker:
    def require(self, condition, message):
        if not condition:
            raise InvalidShape(message)


def require(condition, message):
    if not condition:
        raise ValueError(message() if callable(message) else message)


def shown(shape):
    return "[" + ", ".join(str(size) for size in shape) + "]"


def is_rare(text):
    return text == "7000021"


@lru_cache
def parsed(layout):
    return list(layout)


def paths(body):
    """Explores the body as that of `function(n, m)`, which has no source file."""
    names = dict(globals(), SimpleNamespace=SimpleNamespace, ThreadPoolExecutor=ThreadPoolExecutor)
    names.update(STATE=[], partial=partial)
    source = f"def function(n, m):\n{textwrap.indent(body, '    ')}\n    return n + m"
    exec(compile(source, "theirs.py", "exec"), names)
    return list(explore(names["function"], PAIR))


def test_each_path_has_its_conditions_and_its_end():
    found = paths("assert n != 3\nif n < m:\n    return n, 2 * m")
    ends = {(*map(str, path.conditions),): path.result or type(path.refusal) for path in found}
    assert ends == {
        ("n != 3", "m <= n"): parse_size("n + m"),
        ("n != 3", "n < m"): [parse_size("n"), parse_size("2 * m")],
        ("n == 3",): AssertionError,
    }
    assert not any(path.doubt for path in found)


def test_a_stored_set_finds_a_size_that_equals_a_number():
    found = paths("sizes = {n, 5}\nreturn 7000021 in sizes")
    assert [path.model["n"] for path in found if path.result] == [7000021]


@pytest.mark.parametrize(("premise", "count"), [("n > 5", 1), ("n < n", 0)])
def test_only_calls_that_meet_the_premises_are_explored(premise, count):
    inputs = Inputs(["n"], lambda numbers: ([], numbers), (parse_condition(premise),))
    assert [path.result for path in explore(lambda n: n > 2, inputs)] == [True] * count


@pytest.mark.parametrize(
    "body",
    [
        "if n > m:\n    raise ValueError(f'{n / 2} of {json.dumps([n])}'.strip().upper())",
        "if n > m:\n    text = textwrap.fill(f'{n:,} > {m:x}')\n    raise InvalidShape(text, n)",
        "assert n > m, '%s' % ([0] * min(n, 3)) + str(len(str(m)))",
        "require(n > m, f'{shown([n, m])} has {len([n])} axes')",
        "require(n > m, message='{} and {b}'.format(n, b=m))",
        "require(n > m, lambda: f'{n} and {m}')",
        "checker = Checker()\nchecker.require(n > m, 'got ' + repr((n, m)))",
        "text = f'{n}'\ntext += ' and %d' % m\nrequire(n > m, lambda: text)",
        "text = ', '.join([f'{size}' for size in (n, m)])\nrequire(n > m, text)",
        "problem = f'{n} is odd' if n % 2 else None\nif problem:\n    raise ValueError(problem)",
        "errors = []\nif n > m:\n    errors.append(f'{n}')\nassert not errors, '; '.join(errors)",
        "try:\n    assert n > m, f'{n}'\nexcept AssertionError:\n    return 0",
        "try:\n    raise InvalidShape(f'{n}', n)\nexcept ValueError:\n    pass",
        "try:\n    require(n, f'{n}')\nexcept ValueError as e:\n    raise TypeError(f'{e}') from e",
        "with contextlib.suppress(ValueError):\n    require(n, f'{n}')",
        "try:\n    require(n, f'{n}')\nfinally:\n    STATE.clear()",
        "print(n, f'{m}', file=sys.stderr)\nsys.stdout.write(f'{n}')",
        "logging.getLogger('theirs').warning('%d and %s', n, f'{m}')",
        "require(n > m, 'got %s' % list(map(str, [n, m])))",
        "def valid(): return n > m, f'{n}'\nis_valid, text = valid()\nrequire(is_valid, text)",
        "errors = [f'{x}' for x in (n, m) if x > 9]\nerrors += ['!']\nassert len(errors) < 2",
        "need = need(f'{n}')",
        "return Dimension(n) == Dimension(m) and type(n) is type(m)",
        "class Pair:\n  def __getitem__(self, at):\n    if at > 1: raise IndexError(f'{n}')\n"
        "    return n\nreturn list(Pair())",
        "sizes = {x for x in (n, m) if x != 1}\nassert len(sizes) < 2\nreturn next(iter(sizes), 1)",
        "STATE.append([n, m])",
        "parsed.cache_clear() if not STATE else 0\nSTATE.append(parsed('NC'))",
        "table = {1: 2, 3: 4}\nreturn table[n]",
        "return len({n, m, 5}) + len({size for size in (n, m)})",
    ],
)
def test_these_are_followed(body):
    assert [path.doubt for path in paths(body) if path.doubt] == []


@pytest.mark.parametrize(
    "body",
    [
        "_, *others = {f'{size}' for size in (n, m)}",
        "{f'{n}': 1, f'{m}': 2}",
        "names = SimpleNamespace()\nnames.left = f'{n}'",
        "names = {}\nnames[0] = f'{n}'",
        "global LAST\nLAST = str(n)",
        "STATE.append(str(n))",
        "assert str(n) != '7000021'",
        "text = f'{n:x}'\ntext == 'ff'",
        "text = '%x' % n\ntext == 'ff'",
        "text = f'{n!s:.2}'\nlen(text)",
        "text = '{:,}'.format(n)\n',' in text",
        "first, *rest = str(n)",
        "for digit in str(n):\n    pass",
        "match str(n):\n    case '7000021': return 0",
        "is_rare(str(n))",
        "is_rare(text=str(n) if m else '')",
        "text = str(n)\n(lambda: text == '7000021')()",
        "text = shown([n])\ntext.count('7')",
        "texts = [str(n)]\nother = texts\nother[0] == '7'",
        "texts = []\nbox = SimpleNamespace(texts=texts)\ntexts.append(str(n))\nbox.texts[0] == '7'",
        "test = str(n).startswith\ntest('7')",
        "sorted([n, m], key=str)",
        "sorted([n, m], key=lambda size: f'{size}')",
        "list(map(len, map(str, [n])))",
        "any(map(is_rare, map(str, [n])))",
        "text = ''.join(filter('7000021'.__eq__, map(str, [n])))\nif text:\n    return 0",
        "text = str(n)\nlocals()['text'] == '7'",
        "text = str(n)\neval('text == \"7\"')",
        "buffer = io.StringIO()\nprint(n, file=buffer)",
        "buffer = io.StringIO()\nbuffer.write(f'{n}')",
        "try:\n    raise ValueError(f'{n}')\nexcept ValueError as e:\n    str(e) == '7'",
        "try:\n    raise ValueError(n)\nexcept ValueError as e:\n    '7' in str(e)",
        "try:\n    require(0, f'{n}')\nexcept ValueError:\n    '7' in traceback.format_exc()",
        "try:\n    raise (KeyError if str(n) == '7' else OSError)()\nexcept OSError:\n    pass",
        "class Box:\n    def info(self, text): return text == '7'\nBox().info(str(n))",
        "with ThreadPoolExecutor(1) as pool:\n    pool.submit(str, n)",
        "STATE.append(n)\nSTATE[0] + 1",
        "kind = type\nreturn (kind(n) == int) * (n // 1000)",
        "7000021 in {n, m}",
        "digits = [*str(n)]\nlen(digits)",
        "digits = []\ndigits += str(n)\nlen(digits)",
        "def both(): return 1, str(n)\n_, text = both()\ntext == '7'",
        "def text(): return str(n)\nfirst, second = text()",
        "text = str(n)\npair = 1, text\n_, STATE[:] = pair",
        "text, other = str(n), str(m)\ntext, other = other, 0\ntext == '7'",
        "import operator\nsame = operator.is_\nsame(n, m)",
        "try:\n    json.dumps(n)\nexcept TypeError:\n    pass",
        "class A:\n  @property\n  def x(self): raise AttributeError(str(n))\nhasattr(A(), 'x')",
    ],
)
def test_these_leave_a_doubt(body):
    assert any(path.doubt for path in paths(body))
