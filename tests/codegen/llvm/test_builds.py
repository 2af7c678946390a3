"""The checked and the optimised build, and the objects that are kept on disk."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from shapeproof.codegen import Function, KernelFault, compute, ir, placeholder
from shapeproof.codegen.llvm import compiler, objects
from shapeproof.codegen.llvm.lowering import lower
from shapeproof.shapes import ShapeError
from shapeproof.shapes.symbolic.nodes import number, symbol

LOWEST = -(2**31)


@pytest.mark.parametrize("checked", [True, False])
@pytest.mark.parametrize(
    ("formula", "dtype", "left", "right", "wanted"),
    [
        (lambda a, b: a // b, "int32", [7, -7, 7, LOWEST], [2, 2, 0, -1], [3, -4, 0, LOWEST]),
        (lambda a, b: a % b, "int32", [7, -7, 7, LOWEST], [-2, 2, 0, -1], [-1, 1, 0, 0]),
        (lambda a, b: a << b, "uint8", [1, 1, 255], [7, 8, 1], [128, 0, 254]),
        (lambda a, b: a + b, "float16", [2048, 65504], [1, 32], [2048, np.inf]),
        (lambda a, b: a < b, "float64", [1, np.nan], [2, 2], [True, False]),
    ],
)
def test_arithmetic_never_traps(checked, formula, dtype, left, right, wanted):
    a, b = placeholder("a", ["n"], dtype), placeholder("b", ["n"], dtype)
    function = Function([a, b], formula(a, b), checked)
    # Long enough for the optimised build's vector loop.
    found = function(np.array(left * 9, dtype), np.array(right * 9, dtype))
    assert found.tolist() == wanted * 9


def test_the_checked_build_stops_a_stray_read():
    a = placeholder("a", ["m", "n"])
    function = Function([a], compute(a.shape, lambda at: a[at[0], at[1] + 1]))
    with pytest.raises(KernelFault, match=r"reads a\[0, 3\], outside its shape \[2, 3\]"):
        function(np.zeros((2, 3), "float32"))


def test_arguments_must_match_the_placeholders():
    a = placeholder("a", ["n", "n"])
    with pytest.raises(ShapeError, match=r"a must be float32\[n, n\], not float32\[2, 3\]"):
        Function([a], -a)(np.zeros((2, 3), "float32"))


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """Runs a kernel as a new process would, and returns how often LLVM has had to compile it."""
    monkeypatch.setenv("SHAPEPROOF_CACHE_DIR", str(tmp_path / "cache"))
    builds, emit = [], compiler.emit
    monkeypatch.setattr(compiler, "emit", lambda *given: builds.append(given) or emit(*given))
    monkeypatch.setattr(compiler, "load", compiler.load.__wrapped__)

    def run():
        a = placeholder("a", [], "int64")
        assert Function([a], a * 3, checked=False)(5) == 15
        return len(builds)

    return run


def test_an_object_is_compiled_once(compiled):
    assert [compiled(), compiled()] == [1, 1]


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:99] + bytes([x[99] ^ 1]) + x[100:]]
)
def test_a_damaged_entry_is_rebuilt(compiled, tmp_path, damage):
    compiled()
    (entry,) = tmp_path.glob("cache/objects-*/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiled(), compiled()] == [2, 2]


def test_kernels_run_without_a_usable_folder(compiled, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert [compiled(), compiled()] == [1, 2]


def test_an_entry_under_another_name_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPEPROOF_CACHE_DIR", str(tmp_path))
    for key in "ab":
        objects.cached([key], key.encode)
    first, second = tmp_path.glob("objects-*/*")
    second.write_bytes(first.read_bytes())
    assert [objects.cached([key], key.encode) for key in "ab"] == [b"a", b"b"]


def test_concurrent_writers_leave_whole_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPEPROOF_CACHE_DIR", str(tmp_path))
    keys = [str(request // 8) for request in range(160)]
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda key: objects.cached([key], lambda: key.encode() * 50_000), keys)
        assert all(code == key.encode() * 50_000 for key, code in zip(keys, found, strict=True))
    assert len([*tmp_path.glob("objects-*/*")]) == 20
    assert all(objects.cached([key], lambda: b"") for key in keys)


def test_a_jit_is_freed_with_its_last_function(monkeypatch):
    monkeypatch.setattr(compiler, "_LIBRARIES_IN_A_JIT", 2)
    monkeypatch.setattr(compiler, "_libraries", count(2**40))
    text = "define i64 @kernel(ptr %a, ptr %b, i64 %c) { ret i64 7 }"
    cycle = [compiler.load.__wrapped__(text, False)]
    cycle.append(cycle)
    jit = weakref.ref(compiler._jit(2**39))
    for _ in range(3):
        compiler.load.__wrapped__(text, False)
    assert cycle[0].function(b"", None) == 7 and jit() is not None
    del cycle
    gc.collect()
    assert jit() is None


def test_what_is_for_the_prover_only_is_not_lowered():
    size, index = symbol("n"), symbol("i")
    out = ir.Buffer("out", ir.INDEX, (size,), "output")
    store = ir.Store(out, (index,), ir.Index(index))
    loop = ir.Loop(index, size, (store,))
    assert "store" in lower(ir.Program("iota", (out,), (loop,)), checked=False).text
    for wrong in (
        replace(loop, kind="grid"),
        replace(loop, extent=ir.Narrow(size, number(32))),
        replace(loop, body=(replace(store, buffer=replace(out, strides=(size,))),)),
    ):
        with pytest.raises(NotImplementedError):
            lower(ir.Program("iota", (out,), (wrong,)), checked=False)
