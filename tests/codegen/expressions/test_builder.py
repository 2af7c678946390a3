"""What the tensor expressions trace into, as the loop IR prints it, and what they refuse."""

from textwrap import dedent

import numpy as np
import pytest

from shapeproof import codegen
from shapeproof.codegen import Function, Local, compute, placeholder
from shapeproof.codegen.printer import format_program
from shapeproof.shapes import ShapeError


def body_of(function):
    lines = format_program(function.program).splitlines()[1:]
    return dedent("\n".join(x for x in lines if x.split()[0] not in ("input", "output"))) + "\n"


def test_a_program_prints_its_buffers_and_loops():
    a, b = placeholder("a", ["m", "n"]), placeholder("b", ["n"])
    function = Function([a, b], compute(a.shape, lambda at: (a[at] + 1) * b[at[1]]))
    assert format_program(function.program) == dedent("""\
        kernel function:
            input a: float32[m, n]
            input b: float32[n]
            output out: float32[m, n]
            for i0 in range(m):
                for i1 in range(n):
                    out(i0, i1) = (a(i0, i1) + 1.0) * b(i1)""")


def test_a_reduction_is_a_local_and_a_loop():
    a = placeholder("a", ["m", "n"], "int32")
    sums = compute(a.shape[:1], lambda at: codegen.reduce_sum(a.shape[1:], lambda k: a[*at, *k]))
    function = Function([a], sums)
    assert body_of(function) == dedent("""\
        for i0 in range(m):
            v0 = 0
            for i1 in range(n):
                v0 = v0 + a(i0, i1)
            t0 = v0
            out(i0) = t0
        """)
    assert function(np.arange(6, dtype="int32").reshape(2, 3)).tolist() == [3, 12]


def test_branches_and_locals():
    a = placeholder("a", ["n"], "int64")

    def sign(at):
        result = Local(1)
        with codegen.when(a[at] < 0):
            result.value = -1
        with codegen.otherwise(), codegen.when(a[at] == 0):
            result.value = 0
        return result.value

    function = Function([a], compute(a.shape, sign))
    assert "    if a(i0) < 0:\n        v0 = -1\n    else:\n" in body_of(function)
    assert function(np.array([-7, 0, 3])).tolist() == [-1, 0, 1]


@pytest.mark.parametrize("checked", [True, False])
def test_an_index_is_guarded_in_both_builds(checked):
    a, at = placeholder("a", ["n"]), placeholder("at", ["m"], "int32")
    taken = compute(at.shape, lambda i: a[codegen.checked_index(at[i], a.shape[0], i)])
    function, data = Function([a, at], taken, checked), np.float32([1, 2, 3])
    assert "guard -n <= k0 and k0 < n" in body_of(function)
    assert function(data, np.int32([-1, 0])).tolist() == [3, 1]
    with pytest.raises(ShapeError, match=r"the index 3 at position \[1\] must be in \[-3, 3\)"):
        function(data, np.int32([0, 3]))


def test_only_the_chosen_branch_is_read():
    a = placeholder("a", ["n"])
    padded = compute([a.shape[0] + 1], lambda at: codegen.where(at[0] < a.shape[0], a[at], 9))
    assert Function([a], padded)(np.float32([1, 2])).tolist() == [1, 2, 9]


def test_a_view_prints_its_shape():
    a = placeholder("a", ["m", "n"])
    function = Function([a], compute(a.flat.shape, lambda at: a.flat[at]))
    assert "out(i0) = a.view(m*n)(i0)" in body_of(function)


@pytest.mark.parametrize(
    ("element", "error", "message"),
    [
        (lambda a, at: a[at] + a[at].cast("int32"), TypeError, "cast one of them"),
        (lambda a, at: a[at] << 1, TypeError, "left_shift is not defined on float32"),
        (lambda a, at: a[at[0], 0], IndexError, "has rank 1"),
        (lambda a, at: a[a[at].cast("int64")], TypeError, "pass it through checked_index"),
        (lambda a, at: a[at] if a[at] > 0 else 0, Exception, "use where or when"),
        (lambda a, at: a.__setitem__(at, 0), TypeError, "must not write to its input"),
        (lambda a, at: codegen.otherwise().__enter__(), RuntimeError, "straight after a `when`"),
        (lambda a, at: a[at].cast("int8") + 300, ShapeError, "300 cannot be held by int8"),
    ],
)
def test_a_mistake_is_named(element, error, message):
    a = placeholder("a", ["n"])
    with pytest.raises(error, match=message):
        Function([a], compute(a.shape, lambda at: element(a, at)))


def test_a_loop_needs_a_kernel():
    with pytest.raises(RuntimeError, match="only be used inside a compute"), codegen.loop(3):
        pass


def test_shorthand_for_shapes_variables_and_elements():
    assert [(str(x), x.dtype) for x in codegen.constants([2, 3])] == [("2", "i4"), ("3", "i4")]
    i, j = codegen.variables("ij")
    assert str(placeholder("a", [4, 5])[i + 1, 2 * j]) == "a(i + 1, 2*j)"
    assert codegen.element("a", [4, 5], "ij").term == placeholder("a", [4, 5])[i, j].term
    with pytest.raises(ShapeError, match="needs 2 axis names, not 1"):
        codegen.element("a", [4, 5], "i")


def test_trailing_axes_line_up_at_the_right():
    axes = codegen.TrailingAxes([2, 3, 4])
    a, b, c = axes.elem("a", 3), axes.elem("b", 2), axes.elem("c", 0)
    assert str(a + b * c) == "a(ax0, ax1, ax2) + (b(ax1, ax2) * c())"
    assert b.term.buffer.shape == (3, 4)
    assert str(codegen.TrailingAxes([5], "k").elem("x", 1, "int8")) == "x(k0)"
    for rank in (-1, 4):
        with pytest.raises(ShapeError, match="must be from 0 to 3"):
            axes.elem("a", rank)
