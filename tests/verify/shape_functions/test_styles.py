"""Ways to write a shape function, and ways to fool a symbolic executor.

Most cases are `repeat` of a vector, whose output has the one size `n * k`.
"""

import copy
import ctypes
import logging
import math
import operator
import re
import sys
from functools import lru_cache, reduce

import numpy as np
import pytest

from shapeproof import ops, shapes
from shapeproof.verify.scopes.domain import Domain
from shapeproof.verify.shape_functions import check_shape_fn
from shapeproof.verify.shape_functions.probes import Prober
from shapeproof.verify.shape_functions.search import PathSearch

MISSING = object()
RARE = 1_000_003
RARE_SET = {RARE}


def require(condition, message):
    if not condition:
        raise ValueError(message)


def as_repeat(body):
    """A shape function with no source file, whose body gives the size from `n` and `k`."""
    lines = body.split("\n")
    indented = "".join(f"    {line}\n" for line in [*lines[:-1], f"return [{lines[-1]}]"])
    source = (
        f"def fn(data, repeats, axis):\n    (n,), k = data, repeats\n    assert k >= 1\n{indented}"
    )
    names = dict(globals(), np=np, math=math, copy=copy, ctypes=ctypes, logging=logging, re=re)
    names.update(operator=operator, reduce=reduce, lru_cache=lru_cache)
    exec(compile(source, "theirs.py", "exec"), names)
    return names["fn"]


def check(body):
    return check_shape_fn("repeat", as_repeat(body), attrs={"axis": 0}, max_rank=1)


@pytest.mark.parametrize(
    "body",
    [
        "n * k // k * k + n * k % k",
        "q, r = divmod(n, k)\n(q * k + r) * k",
        "max(n, 0) * min([k, k + 1], default=0) + abs(-n) - sum([n, 0])",
        "max(x for x in (n * k, 0, -k))",
        "max([n, k], key=lambda x: -x) * max(n, k)",
        "math.prod([n, k])",
        "reduce(operator.mul, map(int, [n, k]), 1)",
        "int(n) * operator.index(k)",
        "int(np.prod(data)) * k",
        "math.ceil(n) * round(k)",
        "a, b = sorted([n, k])\na * b",
        "0 if n in (0, -1) or [n, k] == [0, 1] or (n, k) < (0, 0) else n * k",
        "0 if n in {0, -1} else n * k",
        "n * k if n else 0",
        "n * k if n < float('inf') and k > 0.5 else -1",
        "((n >> 1 << 1) + (n & 1)) * (k**2 // k) + ~n + n + 1 + (n | 6) + (n & 6) - n - 6",
        "len(range(n)) * range(k + 1)[-1]",
        "n * k if k - 1 in range(k) else -1",
        "len(range(*slice(None, None, -1).indices(n))) * k",
        "assert isinstance(n, (int, np.integer)) and not isinstance(n, bool)\nn * k",
        "assert type(n) is int and type(data) is list and n.__class__ == int\nn * k",
        "assert n is not None and k is not MISSING and (n >= 0) is True\nn * k",
        "match data:\n    case [0]: return [0]\n    case [int(size)]: return [size * k]\n-1",
        "require(n >= 0, f'{n} of {data} is {k:>5d}')\nn * k",
        "text = 'sizes %d, %s' % (n, k)\nrequire(n >= 0, text + ', '.join(map(str, data)))\nn * k",
        "logging.debug('got %s', f'{n}')\nn * k",
        "try:\n    n // n\nexcept:\n    return (0,)\nn * k",
        "data[0] *= k\ndata.append(1)\ncopy.deepcopy(data)[0]",
        "sum(k for _ in range(n)) if n < 5 else n * k",
        "[0, k, 2 * k][n] if n < 3 else n * k",
        "import colorsys\nn * k",
        "(-n * k * k) // -k + (n * k) % k",
        "n * k + len({n, k, 1}) - len(set([1, k, n]))",
        "n * k + len({(x, 1) for x in (n, k)}) - 1 - (n != k)",
        "rest = set([n, 1]) - {1}\n(rest.pop() if rest else 1) * k",
        "both = set([n, k])\nmax(both) * sorted(both)[0] * (n in both)",
        "out = np.zeros((1,), 'int64')\nout[0] = n\nout[-1] *= k\nreturn out\n0",
        "out = np.array(data)\nother = out.copy()\nout[0] = 0\nother.tolist()[0] * k",
        "a = np.ones(2, int)\nview = a[1:]\na[1] = 0\na += 1\nn * k * int(view.sum())",
        "np.prod([n, k])",
    ],
)
def test_ordinary_python_is_proved(body):
    result = check(body)
    assert (result.status, result.reason) == ("proved", "")


@pytest.mark.parametrize(
    ("body", "size", "repeats"),
    [
        ("n * k + (n == RARE)", RARE, 1),
        ("n * k + (n in RARE_SET)", RARE, 1),
        ("n * k + (type(n) is int and n == RARE)", RARE, 1),
        ("n * k + (isinstance(k, int) and k == RARE)", 0, RARE),
        ("n * k % 2**62", 2**62, 1),
        ("n * k if n % 1000 != 999 else 0", 999, 1),
        ("n * k * n // n", 0, 1),
        ("n * k + {1000003: 1}.get(n, 0)", RARE, 1),
        ("n * k + len({n, k}) - 2", 1, 1),
        ("n * k + 2 - len({n, 7 * RARE + 0 * len(data)})", 7 * RARE, 1),
        ("n * k + 2 - len(set([(k,), (7 * RARE,)]))", 0, 7 * RARE),
        ("n * k + int(np.prod([k, 4]) == 0)", 0, 2**62),
        ("out = np.array([k])\nout[0] += 1\nn * k + int(out[0] < 0)", 0, 2**63 - 1),
        ("out = np.zeros(1, int)\nout[0] = k + 1\nn * k", 0, 2**63 - 1),
        ("math.ceil(n / 1) * k", 2**53 + 1, 1),
        ("n * k if n % 2 else int(n / 2) * 2 * k", 2**54 + 2, 1),
        ("int(np.float32(n)) * k", 2**24 + 1, 1),
        ("ctypes.c_int32(n).value * k", 2**31, 1),
        ("sum(k for _ in range(1, n))", 1, 1),
        ("np.zeros(data).repeat(min(k, 4)).size", 1, 5),
        ("None", 0, 1),
        ("[n * k]", 0, 1),
        ("n * k, 1", 0, 1),
    ],
)
def test_a_fault_is_found_at_its_smallest(body, size, repeats):
    found = check(body).counterexample
    assert found.shapes[0][0] + found.attrs["repeats"] <= size + repeats
    with np.errstate(over="ignore"), pytest.raises((AssertionError, ArithmeticError)):
        exec(found.reproducer, {"fn": as_repeat(body)})


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("sum(k for _ in range(n))", "a loop over a size"),
        ("total = 0\nwhile n:\n    n, total = n - 1, total + k\ntotal", "a loop over a size"),
        ("try:\n    [0] * n\nexcept:\n    pass\nn * k", "a plain integer"),
        ("try:\n    range(n).index(0)\nexcept BaseException:\n    return [0]\nn * k", "`.index`"),
        ("np.ones(data).repeat(k).size", "theirs.py:4"),
        ("n * k + (n in {x * RARE for x in range(7, 9)})", "in a set"),
        ("n * k + (str(n) == '7000021')", "a text"),
        ("text = f'n={n}'\nn * k + text.endswith('=7000021')", "a text"),
        ("n * k + bool(re.fullmatch('7000021', '%d' % n))", "a text"),
        ("n * k + (eval(repr(n)) == 7 * RARE)", "a text"),
        ("kind = type\nn * k + (kind(n) == int and n == 7 * RARE)", "`type` through a variable"),
        ("a = 7 * RARE\nn * k + (n is a)", "`is`"),
        ("n * k + operator.is_(n, 7 * RARE)", "`is_`"),
        ("n * k + (sys.getsizeof(n) > 99)", "getsizeof"),
        ("lru_cache(lambda x: x)(n) * k", "in a set"),
        ("n * k + (np.prod([k + 1]) == 0)", "int64"),
        ("n * k + 0 * list(set([n, k]))[0]", "the order of a set"),
        ("n * k + len({n} - {7 * RARE}) - 1", "in a set"),
        ("out = np.array(data)\nn * k + (out == 7 * RARE).sum()", "a NumPy call"),
        ("while n == 2:\n    pass\nn * k", "did not return"),
        (
            "while n == 2:\n  try:\n    while True: pass\n  except:\n    pass\nn * k",
            "did not return",
        ),
        ("[x > i for i in range(9) for x in (n, k)]\nn * k", "too many paths"),
        ("n * k if n != 2 else sys.exit()", "SystemExit"),
        ("n * k if n != 2 else fn(data, k, 0)", "RecursionError"),
    ],
)
def test_what_cannot_be_followed_is_unknown(body, reason, monkeypatch):
    monkeypatch.setattr("shapeproof.verify.shape_functions.search._PATHS_A_STRUCTURE", 16)
    tracer, result = sys.gettrace(), check(body)
    assert result.status == "unknown"
    assert reason in result.reason
    assert sys.gettrace() is tracer


def test_an_unknown_says_how_far_the_proof_got():
    def cast(data, dtype):
        return [sum(1 for _ in range(size)) for size in data] if len(data) == 3 else data

    found = check_shape_fn("cast", cast, attrs={"dtype": "int8"})
    assert found.reason.endswith("at ranks [3]; it is proved with max_rank=2")


def test_the_functions_globals_are_left_as_they_were():
    function = as_repeat("int(np.prod(data)) * max(k, 1)")
    before = dict(function.__globals__)
    assert check_shape_fn("repeat", function, attrs={"axis": 0}, max_rank=1).status == "proved"
    assert function.__globals__ == before


def test_is_fails_past_the_integers_that_python_shares():
    found = check("n * k if n != k or n is k else 0").counterexample
    assert (found.shapes, found.attrs["repeats"]) == ([[257]], 257)
    assert found.shapes[0][0] is not found.attrs["repeats"]


def test_a_function_with_a_memory_is_not_proved():
    calls = []

    def repeat(data, repeats, axis):
        calls.append(None)
        assert repeats >= 1 if len(calls) % 2 else repeats > 0
        return [data[0] * repeats]

    assert check_shape_fn("repeat", repeat, attrs={"axis": 0}, max_rank=1).status == "unknown"


def test_every_cause_is_found():
    def repeat(data, repeats, axis):
        assert data[0] != 5
        return [data[0] * min(repeats, 9)]

    search = PathSearch(Domain.of(ops.get("repeat"), 1, attrs={"axis": 0}), repeat)
    found = [trial.counterexample() for trial in search.faults()]
    assert [(fault.kind, fault.shapes, fault.attrs["repeats"]) for fault in found] == [
        ("invalid call accepted", [[0]], 0),
        ("valid call refused", [[5]], 1),
        ("wrong shape", [[1]], 10),
    ]


def test_a_rank_that_depends_on_sizes():
    def squeezing(least):
        return lambda data, axis: [size for size in data if not least <= size <= 1]

    assert check_shape_fn("squeeze", squeezing(1), attrs={"axis": None}).status == "proved"
    found = check_shape_fn("squeeze", squeezing(0), attrs={"axis": None}).counterexample
    assert (found.shapes, found.attrs) == ([[0]], {"axis": None})


def test_the_scope_gives_every_bound():
    assert check_shape_fn("tile", print, max_rank=2).scope == "rank <= 2; lists of <= 3 entries"
    result = check_shape_fn("stack", max, attrs={"axis": 0}, max_paths=1)
    assert result.scope == "rank <= 3; <= 3 variadic inputs; axis pinned"
    result = check_shape_fn("strided_slice", print, max_paths=1)
    assert "; lists as long as axes, unless" in result.scope


def test_a_shape_that_depends_on_values_is_skipped():
    assert check_shape_fn("argwhere", lambda data: [0, len(data)]).status == "skipped"


def test_the_limit_on_paths():
    result = check_shape_fn("cast", lambda data, dtype: data, max_paths=5)
    assert (result.status, "too many paths" in result.reason) == ("unknown", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"attrs": {"repeat": 2}}, "did you mean 'repeats'"),
        ({"attrs": {"repeats": "k"}}, "must be pinned to a number"),
        ({"max_rank": -1}, "max_rank must be >= 0"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(shapes.ShapeError, match=message):
        check_shape_fn("repeat", max, **arguments)


def test_the_shape_functions_of_pytorch():
    theirs = pytest.importorskip("torch.jit._shape_functions")
    assert check_shape_fn("add", theirs.broadcast).status == "proved"
    assert check_shape_fn("where", theirs.broadcast_three, max_rank=2).status == "proved"

    def matmul(x, y, **flags):
        return theirs.matmul(x, y) or [1]

    flags = {"trans_x": False, "trans_y": False}
    found = check_shape_fn("paddle.matmul", matmul, attrs=flags).counterexample
    assert (found.kind, max(map(len, found.shapes))) == ("invalid call accepted", 3)


def test_an_assert_that_pytest_rewrote_is_followed(pytester):
    """With a conftest that does not apply, pytest builds its hook for comparisons on first use."""
    files = {
        "elsewhere/conftest": "",
        "elsewhere/test_other": "def test_other(): pass",
        "test_repeat": """
            from shapeproof import verify

            def repeat(shape, repeats, axis):
                assert repeats >= 1
                return [shape[0] * repeats, *shape[1:]]

            def test_repeat():
                found = verify.check_shape_fn("repeat", repeat, attrs={"axis": 0}, max_rank=1)
                assert found.status == "proved", found.reason
        """,
    }
    pytester.makepyfile(**files)
    pytester.runpytest_subprocess().assert_outcomes(passed=2)


def test_one_costly_run_does_not_end_the_search_for_large_faults(monkeypatch):
    measured, pauses = Prober._measured, [False]

    def with_a_pause(*arguments):
        trial, is_cheap = measured(*arguments)
        return trial, pauses.pop() if pauses else is_cheap

    monkeypatch.setattr(Prober, "_measured", with_a_pause)
    assert check("int(np.float32(n)) * k").status == "refuted" and not pauses
