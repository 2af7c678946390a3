"""A cached result is used only while all that the operator depends on is the same."""

import sys
from textwrap import dedent

import pytest

from shapeproof.verify.running.fingerprints import fingerprint
from shapeproof.verify.sources.modules import find

HEAD = "from shapeproof.ops import Tensor, operator\n"
RULE = "@operator\ndef grow(data: Tensor):\n    return data.like([{}])\n"


@pytest.fixture
def digest(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)

    def of(helper, size, imports="from grow_helper import *\n"):
        (tmp_path / "grow_helper.py").write_text(dedent(helper))
        (tmp_path / "grow_ops.py").write_text(HEAD + imports + RULE.format(size))
        try:
            return fingerprint(find("grow", "grow_ops"))
        finally:
            sys.modules.pop("grow_helper", None)
            sys.modules.pop("grow_ops", None)

    return of


@pytest.mark.parametrize(
    ("helper", "size"),
    [
        ("def f():\n    return @@", "f()"),
        ("def g():\n    return @@\ndef f():\n    return g() if g else f()", "f()"),
        ("LIMIT = @@", "LIMIT"),
        ("TABLE = {'a': [{@@, 'x', 'y'}]}", "len(TABLE)"),
        ("import numpy as np\nTABLE = np.arange(@@)", "len(TABLE)"),
        ("def f(n=@@):\n    return n", "f()"),
        ("f = (lambda n: lambda: n)(@@)", "f()"),
        ("import functools\n@functools.cache\ndef f():\n    return @@", "f()"),
        ("import functools\nf = functools.partial(max, @@)", "f(0)"),
        ("class A:\n    @property\n    def n(self):\n        return @@\nclass B(A): ...", "B().n"),
        ("import dataclasses\n@dataclasses.dataclass\nclass A:\n    n: int\na = A(@@)", "a.n"),
        ("import os\nLIMIT = int(os.environ.get('UNSET', @@))", "LIMIT"),
        ("import sys\nme = sys.modules[__name__]\ndel sys\nLIMIT = @@", "me.LIMIT"),
        (
            HEAD + "from shapeproof import ops\n@operator('inner')\ndef _(data: Tensor):\n"
            "    return data.like([@@])",
            "ops.get('inner')(data).shape[0]",
        ),
    ],
)
def test_an_edit_to_what_a_rule_uses_changes_the_digest(digest, helper, size):
    first, same, edited = (digest(helper.replace("@@", each), size) for each in "112")
    assert None not in (first, edited) and first == same != edited


def test_an_edit_elsewhere_does_not(digest):
    assert digest("A = 1\nB = 1", "A") == digest("A = 1\nB = 2", "A")


@pytest.mark.parametrize(
    "helper",
    [
        "def f():\n    return int(open('size.txt').read())",
        "import os\ndef f():\n    return int(os.environ['SIZE'])",
        "from os import getenv\ndef f():\n    return int(getenv('SIZE'))",
        "from pathlib import Path\nP = Path('size.txt')\ndef f():\n    return int(P.read_text())",
        "def f():\n    import not_loaded_yet\n    return not_loaded_yet.SIZE",
        "def f():\n    from . import sibling\n    return sibling.SIZE",
        "import ctypes\nf = ctypes.CDLL(None).rand",
    ],
)
def test_what_cannot_be_followed_is_never_cached(digest, helper):
    assert digest(helper, "f()") is None


def test_a_foreign_kernel_is_never_cached(digest):
    assert digest("", "1])\ngrow.kernel(abs)\n([1") is None
