"""Whether a function may launch a kernel is read off its code."""

import functools
import sys
import types

import pytest

from shapeproof.verify.triton.reach import may_launch


@pytest.fixture
def kernel(monkeypatch):
    jit = types.SimpleNamespace(KernelInterface=type("KernelInterface", (), {}))
    monkeypatch.setitem(sys.modules, "triton.runtime.jit", jit)
    return jit.KernelInterface()


def test_a_kernel_is_found_however_it_is_held(kernel):
    class Layer:
        def forward(self):
            return kernel

    module = types.ModuleType("kernels")
    module.__file__, module.wanted, table = "kernels.py", kernel, {"a": [kernel]}
    holders = [lambda: table, functools.partial(print, kernel), Layer(), Layer().forward]
    assert all(map(may_launch, [*holders, lambda: module.wanted, lambda x=kernel: x]))
    assert not may_launch(lambda: module.other)


def test_a_module_that_is_yet_to_be_imported_may_hold_one(tmp_path, monkeypatch):
    (tmp_path / "late_kernels.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)

    def late():
        import late_kernels  # noqa: F401

    def plain():
        import colorsys  # noqa: F401

    assert may_launch(late) and not may_launch(plain)
