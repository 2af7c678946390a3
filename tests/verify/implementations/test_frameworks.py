"""PyTorch's custom ops and TVM's compiled functions, where those are installed."""

from functools import cache
from itertools import count
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.shapes import Size, ceil_divide, unknown

Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]
serials = count()


@ops.operator
def thin(x: Vector, *, step: Annotated[Size, ops.Integer(low=1, high=1000)]):
    return x.like([ceil_divide(x.shape[0], step)])


@thin.reference
def _(x, *, step):
    assert x.ndim == 1 and 1 <= step <= 1000
    return x[::step]


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="torch is not installed")


@pytest.fixture
def tvm():
    return pytest.importorskip("tvm", reason="TVM is not installed")


def real(x, step):
    return x[::step].clone()


def fake(x, step):
    return x.new_empty((x.shape[0] + step - 1) // step)


def checking(function):
    def checked(x, step):
        if x.ndim != 1 or not 1 <= step <= 1000:
            raise ValueError("expected a vector and a positive step")
        return function(x, step)

    return checked


def custom_op(torch, kernel, shape_function, schema="(Tensor x, SymInt step) -> Tensor"):
    name = f"tests::op{next(serials)}"
    operator = torch.library.custom_op(name, kernel, mutates_args=(), schema=schema)
    if shape_function is not None:
        operator.register_fake(shape_function)
    return operator


def test_a_right_custom_op_passes_however_it_is_named(torch):
    operator = custom_op(torch, checking(real), checking(fake))
    packet = getattr(torch.ops.tests, operator._name)
    for spelling in (operator, packet, packet.default, lambda x, step: operator(x, step)):
        assert (
            verify.check_kernel(thin, verify.TorchOp(spelling), profile="quick").status == "passed"
        )


def unwritten(x, step):
    out = fake(x, step)
    out[:2] = x[::step][:2]
    return out


@pytest.mark.parametrize(
    ("kernel", "shape_function", "problem", "shape"),
    [
        (real, lambda x, step: x.new_empty(len(x) // step), "says out is float32[0], but", [1]),
        (real, lambda x, step: fake(x, step).double(), "says out is float64[0], but", [0]),
        (real, lambda x, step: x.new_empty(1 + (max(len(x), 1) - 1) // step), "[1], but", [0]),
        (real, lambda x, step: fake(x, step) * (1 / len(x)), "refuses a call that the", [0]),
        (lambda x, step: real(x, step)[:3], fake, "but the kernel gives float32[3]", [4]),
        (lambda x, step: x.neg_()[::step].neg(), fake, "the kernel overwrites x[0]", [1]),
        (unwritten, fake, "the kernel leaves out[2] unwritten", [3]),
    ],
    ids=["fake shape", "fake dtype", "size 0", "fake refusal", "shape", "input", "unwritten"],
)
def test_a_fault_of_the_kernel_or_the_fake_is_named(torch, kernel, shape_function, problem, shape):
    adapter = verify.TorchOp(custom_op(torch, checking(kernel), checking(shape_function)))
    found = verify.check_kernel(thin, adapter, profile="quick").counterexample
    assert problem in found.problem and found.shapes == [shape]


def test_a_fake_function_must_exist_and_refuse_what_the_kernel_does(torch):
    def check(shape_function, **options):
        adapter = verify.TorchOp(custom_op(torch, checking(real), shape_function), **options)
        return verify.check_kernel(thin, adapter, profile="quick")

    assert check(fake).counterexample.kind == "invalid call accepted"
    assert check(fake, validates=False).status == "passed"
    assert "no fake impl registered" in check(None).counterexample.problem


def test_positions_counted_in_float32_are_caught(torch):
    def counting(x, step):
        out, tail = x.clone(), torch.arange(max(len(x) - 8, 0), len(x))
        out[tail] = x[tail.float().long().clamp(max=len(x) - 1)]
        return out

    adapter = verify.TorchOp(custom_op(torch, checking(counting), checking(fake)))
    found = verify.check_kernel(thin, adapter, attrs={"step": 1}).counterexample
    assert (found.kind, found.shapes) == ("wrong value", [[2**24 + 2]])


@pytest.mark.parametrize(("least", "status"), [(0, "passed"), (1, "refuted")])
def test_a_size_that_depends_on_values_must_be_in_the_fakes_range(torch, least, status):
    @ops.operator
    def positives(x: Vector):
        return x.like([unknown("kept", 0, x.shape[0])])

    def shape_function(x):
        return x.new_empty(torch.library.get_ctx().new_dynamic_size(min=least))

    operator = custom_op(torch, lambda x: x[x > 0], shape_function, "(Tensor x) -> Tensor")
    adapter = verify.TorchOp(operator, validates=False)
    assert verify.check_kernel(positives, adapter, profile="quick").status == status


def test_a_built_in_operator_with_several_dtypes_and_outputs(torch):
    adapter = verify.TorchOp(lambda x, axis: torch.ops.aten.sort(x, stable=True, dim=axis))

    @ops.operator
    def sort(x: Annotated[ops.Tensor, ops.Input(min_rank=1)], *, axis: ops.Axis):
        return x.like(x.shape), ops.Tensor(x.shape, "int64")

    adapter.validates = False
    assert verify.check_kernel(sort, adapter, profile="quick").status == "passed"


def test_a_fake_function_is_checked_behind_a_dispatch(torch):
    adapter = verify.TorchOp(custom_op(torch, real, lambda x, step: x.new_empty(len(x))))
    found = verify.check_kernel(thin, verify.Dispatch(lambda x: adapter), profile="quick")
    assert found.counterexample.kind == "inference disagrees with the kernel"


Half = Annotated[ops.Tensor, ops.Input("bfloat16", rank=1)]


@ops.operator
def negate(
    flag: Half | None, x: Annotated[ops.Tensor, ops.Input("bfloat16", rank=1, mutated=True)]
):
    return x


@negate.reference
def _(flag, x):
    assert x.ndim == 1 and (flag is None or flag.ndim == 1)
    x[:] = -x
    return x if flag is None else -x


@pytest.mark.parametrize(("is_right", "status"), [(True, "passed"), (False, "refuted")])
def test_a_custom_op_gets_none_and_bfloat16_and_may_mutate(torch, is_right, status):
    def kernel(flag, x):
        return x.neg_().clone() if flag is None or not is_right else -x.neg_()

    schema = "(Tensor? flag, Tensor(a!) x) -> Tensor"
    name = f"tests::op{next(serials)}"
    operator = torch.library.custom_op(name, kernel, mutates_args=["x"], schema=schema)
    operator.register_fake(lambda flag, x: torch.empty_like(x))
    adapter = verify.TorchOp(operator, validates=False)
    assert verify.check_kernel(negate, adapter, profile="quick").status == status


@pytest.mark.parametrize(("shift", "status"), [(0, "passed"), (1, "refuted")])
def test_a_tvm_function_gets_bfloat16(tvm, shift, status):
    from tvm import te

    @ops.operator
    def copy(x: Half):
        return x

    @copy.reference
    def _(x):
        assert x.ndim == 1
        return x

    x = te.placeholder((size := te.var("size", "int64"),), "bfloat16")
    out = te.compute((size,), lambda i: x[(i + shift) % size])
    adapter = verify.TVMFunction(tvm.compile(te.create_prim_func([x, out]), target="llvm"))
    assert verify.check_kernel(copy, adapter, profile="quick").status == status


def compiled_thin(tvm, index, is_parallel=False):
    from tvm import te

    size, kept, step = (te.var(name, "int64") for name in ("size", "kept", "step"))
    x = te.placeholder((size,), "float32")
    function = te.create_prim_func([x, te.compute((kept,), lambda i: x[index(i, step)]), step])
    if is_parallel:
        schedule = tvm.s_tir.Schedule(function)
        schedule.parallel(*schedule.get_loops("compute"))
        function = schedule.mod
    return tvm.compile(function, target="llvm")


def with_step(out, x, step):
    return x, out, step


def test_a_tvm_function_passes_and_a_read_before_its_input_is_named(tvm):
    right = verify.TVMFunction(compiled_thin(tvm, lambda i, step: i * step), with_step)
    assert verify.check_kernel(thin, right, profile="quick").status == "passed"
    wrong = verify.TVMFunction(compiled_thin(tvm, lambda i, step: (i + 1) * step - 2), with_step)
    with pytest.raises(AssertionError, match=r"out\[0\] is|before the start of x"):
        verify.replay(thin, wrong, "float32[1]", step=1)
    assert verify.check_kernel(thin, wrong, profile="quick").counterexample.shapes == [[1]]


def test_a_tvm_function_that_has_used_its_threads_does_not_hang_after_the_fork(tvm, monkeypatch):
    monkeypatch.setenv("TVM_NUM_THREADS", "2")
    function = compiled_thin(tvm, lambda i, step: i * step, is_parallel=True)
    function(*(tvm.runtime.tensor(np.ones(9, "f")) for _ in range(2)), 1)
    verify.replay(thin, verify.TVMFunction(function, with_step), "float32[9]", step=2)


def test_tvm_functions_can_be_built_for_each_call(tvm):
    from tvm import te, topi

    @cache
    def build(rank, dtype):
        x = te.placeholder([te.var(f"n{axis}", "int64") for axis in range(rank)], dtype)
        return verify.TVMFunction(tvm.compile(te.create_prim_func([x, topi.transpose(x)]), "llvm"))

    def check(**options):
        kernel = verify.Dispatch(lambda x: build(x.ndim, x.dtype.name), **options)
        domain = {"attrs": {"axes": None}, "dtypes": ["float32", "bool"], "max_rank": 2}
        return verify.check_kernel("transpose", kernel, profile="quick", **domain)

    assert check(alignment=64).status == "passed"
    assert "needs Dispatch(..., alignment=64)" in check().counterexample.problem
