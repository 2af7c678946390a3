"""What `TorchOp` checks under a declared rule, besides shapes and values."""

from typing import Annotated

import pytest

from shapeproof import ops, verify

Matrix = Annotated[ops.Tensor, ops.Input(["float32", "float64"], rank=2)]
UNARY = "(Tensor x) -> Tensor"


@ops.operator
def double(x: Matrix):
    return x.like(x.shape)


@double.reference(validates=False)
def _(x):
    return 2 * x


def dense(x):
    return (2 * x).contiguous()


@pytest.mark.parametrize(
    ("kernel", "fake", "problem"),
    [
        (dense, lambda x: x.new_empty(x.shape), None),
        (dense, lambda x: x, "shares the memory of x"),
        (lambda x: 2 * x, lambda x: x.new_empty(x.shape), "with x transposed, the fake function"),
        (dense, lambda x: x.new_empty(len(x), x.shape[1]), "fixes x.shape[0]"),
        (dense, lambda x: x.new_empty([{0: 0}.get(n, n) for n in x.shape]), "on symbolic sizes"),
        (dense, lambda x: x.new_empty(x.shape if x.shape[1] != 777 else ()), "says out is float"),
        (lambda x: dense(x) + (x.shape[0] > 8), lambda x: x.new_empty(x.shape), "should be"),
    ],
)
def test_a_custom_op_needs_no_adapter_and_gets_a_script(define, fails, kernel, fake, problem):
    operator = define(UNARY, kernel, fake)
    check = verify.check_kernel(double, operator, valid_only=True, profile="quick")
    if problem is None:
        assert check.status == "passed"
    else:
        assert problem in check.counterexample.problem and fails(check.counterexample.reproducer)


def test_glue_may_fix_sizes_but_the_fake_behind_it_may_not(define):
    def status(fake, glue):
        operator = define("(Tensor x, SymInt rows) -> Tensor", lambda x, _: dense(x), fake)
        adapter = verify.TorchOp(lambda x: operator(x, glue(x)), validates=False)
        return verify.check_kernel(double, adapter, profile="quick").status

    assert status(lambda x, _: x.new_empty(x.shape), len) == "passed"
    assert status(lambda x, _: x.new_empty(len(x), x.shape[1]), lambda x: 0) == "refuted"


def test_a_write_that_the_rule_declares_must_be_in_the_schema_too(define):
    @ops.operator
    def clear(x: Annotated[ops.Tensor, ops.Input("float32", rank=1, mutated=True)]):
        return ()

    def check(schema):
        operator = define(schema, lambda x: [x.zero_(), None][1], lambda x: None)
        return verify.check_kernel(clear, operator, valid_only=True, profile="quick")

    assert check("(Tensor x) -> ()").counterexample.kind == "broken schema"
    assert check("(Tensor(a!) x) -> ()").status != "refuted"


@pytest.mark.parametrize("checks_dtypes", [False, True])
def test_a_call_that_breaks_a_like_must_be_refused(torch, define, fails, checks_dtypes):
    @ops.operator
    def first(a: Matrix, b: Annotated[ops.Tensor, ops.Input(like="a")]):
        return a.like(a.shape)

    first.reference(lambda a, b: a.reshape(len(a), a.shape[1]) if a.ndim == 2 else a[0, 0, "no"])

    def checked(a, b, is_checked=True):
        torch._check(a.ndim == 2 and (a.dtype == b.dtype or not is_checked))
        return a.clone(memory_format=torch.contiguous_format)

    schema = "(Tensor a, Tensor b) -> Tensor"
    operator = define(schema, checked, lambda a, b: checked(a, b, checks_dtypes))
    found = verify.check_kernel(first, operator, profile="quick").counterexample
    assert (found is None) == checks_dtypes
    assert checks_dtypes or (len(set(found.dtypes)) == 2 and fails(found.reproducer))
