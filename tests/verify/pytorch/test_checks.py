import ctypes
import random
from dataclasses import replace
from itertools import count

import pytest

from shapeproof import verify
from shapeproof.verify.results.replays import check_again
from shapeproof.verify.scopes.profiles import profile_named

SERIALS = count()
UNARY = "(Tensor x) -> Tensor"


def fuzz(function, *types, **options):
    operator = verify.from_torch(function, *types, **options)
    return verify.check_operator(operator, checks="fuzz", profile="quick")["fuzz"]


def like(x, *_):
    return x.new_empty(x.shape)


def test_a_plain_function_has_only_fuzz_and_says_what_it_tried(torch):
    operator = verify.from_torch(
        lambda a, b: a @ b, "float32[M, K]", "float32[K, N]", reference=torch.mm
    )
    result = verify.check_operator(operator, profile="quick")
    assert [check.status for check in result.checks] == ["skipped"] * 5 + ["passed"]
    assert result["fuzz"].coverage.largest == {"a": [8193, 8193], "b": [8193, 8193]}
    assert {"transposed", "expanded", "padded"} <= result["fuzz"].coverage.layouts.keys()


@pytest.mark.parametrize(
    ("function", "kind", "shape"),
    [
        (lambda x: x.exp() / x.exp().sum(), "wrong value", (1,)),
        (lambda x: x.softmax(0) * (len(x) <= 1024), "wrong value", (1025,)),
        (lambda x: x.softmax(0).double(), "wrong dtype", (1,)),
        (lambda x: x.softmax(0)[:100], "wrong shape", (101,)),
    ],
)
def test_results_are_held_against_the_reference(torch, fails, function, kind, shape):
    found = fuzz(function, "float32[N]", reference=lambda x: x.softmax(0)).counterexample
    assert (found.kind, found.shapes) == (kind, [list(shape)])
    assert fails(found.reproducer, function=function)
    assert not fails(found.reproducer, function=lambda x: x.softmax(0))


def test_a_reference_may_write_or_return_what_the_op_writes(torch, define):
    schema = "(Tensor x, Tensor(a!) out) -> ()"
    for factor, status in ((2, "passed"), (3, "refuted")):
        operator = define(schema, lambda x, out, k=factor: [out.copy_(k * x), None][1])
        for reference in (lambda x, out: 2 * x, lambda x, out: [out.copy_(2 * x), None][1]):
            check = fuzz(operator, "float32[N]", "float32[N]", reference=reference)
            assert check.status == status


def test_a_slip_in_the_reference_is_no_refusal(torch):
    found = fuzz(lambda x: x + 1, "float32[N]", reference=lambda x: x.plus(1)).counterexample
    assert found.kind == "error" and "AttributeError" in found.problem


def test_a_reference_that_refuses_everything_is_no_evidence(torch):
    check = fuzz(lambda x: x + 1, "float32[N]", reference=lambda x: x.view(7, 7, -5))
    assert check.status == "unknown" and "the reference refused it" in check.reason


@pytest.mark.parametrize(
    ("kernel", "schema", "problem"),
    [
        (lambda x: x.view(x.shape), UNARY, "returns memory of its input x"),
        (lambda x: (y := x + 1, y), "(Tensor x) -> (Tensor, Tensor)", "of an earlier output"),
        (lambda x: x.unsqueeze_(0)[0] + 1, UNARY, "changes the shape"),
        (lambda x: None, UNARY, "returns None"),
        (lambda x: x.numpy() + 1, UNARY, "PyTorch rejects the result"),
    ],
)
def test_a_kernel_keeps_to_its_schema(define, fails, kernel, schema, problem):
    found = fuzz(define(schema, kernel), "float32[N]").counterexample
    assert found.kind == "broken schema" and problem in found.problem
    assert fails(found.reproducer)


def test_a_declared_view_is_no_fault(define):
    operator = define("(Tensor(a) x) -> Tensor(a)", lambda x: x[1:], lambda x: x[1:])
    assert fuzz(operator, "float32[N]").status == "passed"


@pytest.mark.parametrize(
    ("kernel", "fake", "problem"),
    [
        (lambda x: x.repeat(2)[len(x) :], like, "storage offset"),
        (lambda x: x.clone(), lambda x: x.new_empty(x.shape, device="meta"), "is on meta"),
        (lambda x: x.clone(), lambda x: like(x) if x.sum() > 0 else x[:0], "refuses a call"),
    ],
)
def test_the_fake_is_held_to_more_than_types(define, fails, kernel, fake, problem):
    found = fuzz(define(UNARY, kernel, fake), "float32[N]").counterexample
    assert problem in found.problem and fails(found.reproducer)


def test_one_dynamic_size_has_one_value(torch, define):
    def fake(x):
        size = torch.library.get_ctx().new_dynamic_size()
        return x.new_empty(size), x.new_empty(size)

    operator = define("(Tensor x) -> (Tensor, Tensor)", lambda x: (x[x > 0], x[x < 0]), fake)
    assert "earlier dynamic size" in fuzz(operator, "float32[N]").counterexample.problem


def test_an_op_without_a_fake_fails_only_that_check(define):
    operator = verify.from_torch(define(UNARY, lambda x: x + 1), "float32[N]")
    result = verify.check_operator(operator, profile="quick")
    assert "there is no fake function" in result["fake"].counterexample.problem
    assert result["fuzz"].status == "passed" and "no fake function" in result["fuzz"].reason


def test_a_lax_fake_is_a_remark_unless_strict(torch, define, fails):
    def kernel(x):
        assert x.ndim == 1
        return x.clone()

    operator = define(UNARY, kernel, like)
    assert (lax := fuzz(operator)) and "accepts calls that the kernel refuses" in lax.reason
    found = fuzz(operator, strict=True).counterexample
    assert found.kind == "invalid call accepted" and fails(found.reproducer)


def test_a_fake_cannot_refuse_values_even_when_strict(torch, define):
    def kernel(x):
        if (x < 2).any():
            raise ValueError("the elements of any shape must be at least 2")
        return x.clone()

    assert fuzz(define(UNARY, kernel, like), "float32[N]", strict=True).status != "refuted"


def test_a_size_may_be_fixed_where_the_kernel_takes_no_other(torch, define):
    def kernel(x):
        assert x.shape[1] == 4
        return x.contiguous().clone()

    operator = define(UNARY, kernel, lambda x: x.new_empty(x.shape[0], int(x.shape[1])))
    checked = verify.from_torch(operator, "float32[M, N]")
    assert verify.check_operator(checked, checks="fake", profile="quick")


def test_too_few_valid_calls_are_unknown_with_the_types_to_add(torch, define):
    def kernel(x, key):
        if hash((key, *x.shape)) != hash((90001, 7)):
            raise ValueError("not that")
        return x.clone()

    operator = define("(Tensor x, int key) -> Tensor", kernel, like)
    check = fuzz(operator, "float32[2, 2]")
    assert check.status == "unknown" and "not that" in check.reason
    assert 'from_torch(op, "float32[x0, x1]"' in check.reason
    assert fuzz(operator, "float32[7]", 90001).status == "passed"


def test_an_optional_tensor_that_is_never_accepted_is_unknown(torch, define):
    def kernel(x, bias):
        assert bias is None
        return x.clone()

    operator = define("(Tensor x, Tensor? bias) -> Tensor", kernel, like)
    assert "bias is given" in fuzz(operator, "float32[N]").reason
    assert fuzz(operator, "float32[N]", None).status == "passed"


def unchecked_take(table, ids):
    out = table.new_empty(len(ids))
    for at, index in enumerate(ids[:40].tolist()):
        out[at] = ctypes.c_float.from_address(table.data_ptr() + 4 * index).value
    out[40:] = 0
    return out


def test_stated_facts_bound_the_elements(torch, fails):
    types, options = ("float32[V]", "int64[T]"), {"contiguous": True}
    found = fuzz(unchecked_take, *types, **options).counterexample
    assert found.kind == "memory fault"
    check = fuzz(unchecked_take, *types, where="0 <= ids < V", **options)
    assert check.status == "passed" and "ids < V" in check.scope


def test_a_read_past_the_end_has_a_script(torch, fails):
    def peek(x, extra=1):
        ctypes.string_at(x.data_ptr(), x.nbytes + extra * bool(len(x)))
        return x + 1

    found = fuzz(lambda x: peek(x), "float32[N]", contiguous=True).counterexample
    assert "past the end of x" in found.problem
    assert fails(found.reproducer, function=peek)
    assert not fails(found.reproducer, function=lambda x: peek(x, 0))


def test_stated_strides_and_formulas_are_kept_to(torch):
    def column_major(x, y):
        if x.numel() and (x.stride() != (1, len(x)) or len(y) != 2 * len(x)):
            ctypes.string_at(0)
        return x + 1

    assert fuzz(column_major, "float32[M, N][1, M]", "float32[2 * M]").status == "passed"


def test_random_values_are_no_fault(torch):
    own = random.SystemRandom()
    for function in (torch.rand_like, lambda x: x + own.random()):
        check = fuzz(function, "float32[M, N]")
        assert check.status == "passed" and "random" in check.reason


def test_a_hang_is_a_fault(torch):
    def stepping(x, step):
        position = 0
        while position < len(x):
            position += abs(step)
        return x + 1

    found = fuzz(stepping, "float32[N]", "int").counterexample
    assert (found.kind, found.attrs) == ("hang", {"step": 0})


def test_a_counterexample_replays_with_its_lists_and_layouts(torch, define):
    schema = "(Tensor?[] parts, int[] order, ScalarType dtype) -> Tensor"

    def kernel(parts, order, dtype):
        assert len(parts) == 2 and parts[0] is None and parts[1].ndim == 2 and len(order) == 1
        return parts[1].to(dtype, copy=True)

    def made(fake):
        return verify.from_torch(define(schema, kernel, fake))

    wrong = made(lambda parts, order, dtype: parts[1].new_empty(parts[1].shape, dtype=dtype))
    right = made(lambda parts, order, dtype: parts[1].to(dtype, copy=True))
    found = verify.check_operator(wrong, checks="fuzz", profile="quick").counterexample
    assert found.absent == [0] and found.layouts == ["transposed"]
    assert check_again(wrong, "fuzz", found).status == "refuted"
    assert check_again(right, "fuzz", found).status == "passed"
    with pytest.raises(ValueError, match="does not fit the arguments"):
        check_again(verify.from_torch(define("(Tensor x, int k) -> Tensor", like)), "fuzz", found)


@pytest.mark.parametrize(
    ("types", "options", "message"),
    [
        ((), {}, "give one type for each positional argument"),
        (("float33[N]",), {}, "unknown dtype"),
        (("float32[N]",), {"where": "M > 0"}, "M is no size"),
        (("float32[N]",), {"contiguous": "y"}, "no tensor 'y'"),
    ],
)
def test_what_is_stated_wrongly_is_named(types, options, message):
    with pytest.raises(ValueError, match=message):
        verify.from_torch(lambda x: x, *types, **options)


def test_a_kernel_that_needs_a_layout_gets_it(torch, define):
    def kernel(a, b):
        assert a.dtype == b.dtype == torch.float32 and b.ndim == 2 and b.stride() == (1, len(b))
        assert a.ndim == 2 and min(b.shape) > 1
        return (a @ b).contiguous()

    schema = "(Tensor a, Tensor b) -> Tensor"
    assert fuzz(define(schema, kernel, lambda a, b: a.new_empty(a.shape[0], b.shape[1])))
    found = fuzz(define(schema, kernel, lambda a, b: like(a))).counterexample
    assert found.layouts == ["dense", "transposed"]


def test_a_fake_gets_the_decompositions_that_torch_compile_uses(torch):
    """Without them, `to` on a meta tensor would fix its sizes."""
    pytest.importorskip("torch.ao.quantization.fx._decomposed")
    types = "bfloat16[N]", 1.0, 0, 0, 1, torch.int8
    operator = verify.from_torch(torch.ops.quantized_decomposed.quantize_per_tensor, *types)
    assert verify.check_operator(operator, checks="fake", profile="quick")


def test_the_length_of_a_list_may_fix_a_size(define):
    operator = define(
        "(Tensor x) -> Tensor[]",
        lambda x: [row.clone() for row in x[:9]],
        lambda x: [x.new_empty(()) for _ in range(x.shape[0])],
    )
    checked = verify.from_torch(operator, "float32[N]", where="N <= 9")
    assert verify.check_operator(checked, checks="fake", profile="quick")


def test_what_pytorchs_own_meta_function_gets_wrong_is_not_the_authors_fault(torch, define):
    def loss(x, target):  # it promotes when it is faked, and not when it is run
        return torch.nn.functional.huber_loss(x, target)

    operator = define("(Tensor x, Tensor target) -> Tensor", loss, loss)
    check = fuzz(operator, "float32[N]", "float64[N]")
    assert check.status == "passed" and "PyTorch's own, in the fake function" in check.reason


def test_what_another_custom_op_gets_wrong_is(torch, define):
    inner = define(UNARY, lambda x: x.double(), like)
    operator = define(UNARY, lambda x: inner(x), lambda x: inner(x))
    assert "says out is float32" in fuzz(operator, "float32[N]").counterexample.problem


def test_a_fake_that_is_wrong_only_on_fake_tensors_is(torch, define):
    def both(x):
        return like(x) if torch._subclasses.fake_tensor.is_fake(x) else x.double()

    assert fuzz(define(UNARY, both, both), "float32[N]").status == "refuted"


def fake_check(torch, body, fake=like, **options):
    name = f"checks::op{next(SERIALS)}"
    operator = torch.library.custom_op(name, body, mutates_args=(), schema=UNARY, **options)
    operator.register_fake(fake)
    checked = verify.from_torch(operator, "float32[M, N]", contiguous=True)
    brief = replace(profile_named("quick"), cases=16)
    return verify.check_operator(checked, checks="fake", profile=brief)["fake"]


def test_a_fake_must_put_its_outputs_on_the_kernels_device(torch, fails):
    def on_the_cpu(x):
        return torch.empty(x.shape)

    found = fake_check(torch, lambda x: x + 1, on_the_cpu).counterexample
    assert "says out is on the CPU, but the kernel's is on that device" in found.problem
    assert fails(found.reproducer)
    assert fake_check(torch, lambda x: x + 1, on_the_cpu, device_types="cpu").status == "passed"


@pytest.mark.parametrize(
    ("is_rare", "status"),
    [
        (lambda x: len(x) % 1009 == 421, "refuted"),
        (lambda x: x.numpy().ndim and x.shape[0] % 97 == 53 and x.size(1) == 41, "refuted"),
        (lambda x: x.numel() == 3 * 9973, "refuted"),
        (lambda x: x.numpy().ndim and x.numel() > 2**31, "unknown"),
    ],
)
def test_a_body_that_returns_its_input_at_rare_sizes_does_not_pass(
    torch, monkeypatch, is_rare, status
):
    monkeypatch.setattr("shapeproof.verify.pytorch.cases._MOST_AT_A_BRANCH", 9999)
    check = fake_check(torch, lambda x: x if is_rare(x) else x + 1)
    assert check.status == status
    assert "return its input" in check.reason or check.counterexample.kind == "broken schema"


def test_a_branch_that_is_too_large_to_take_is_judged_on_fake_tensors(torch):
    def body(x):
        return x.double() if x.numel() > 2**31 else x + 1

    assert "seems to say float32" in fake_check(torch, body).reason
    assert fake_check(torch, body, body).status == "passed"
