"""A launcher is followed as it is, and what cannot be followed is never taken for a proof."""

import functools
import math
import sys

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

from shapeproof import verify  # noqa: E402
from shapeproof.verify.pytorch.launchers import prove_launcher  # noqa: E402
from shapeproof.verify.results.replays import check_again  # noqa: E402
from shapeproof.verify.scopes.profiles import profile_named  # noqa: E402

VECTOR = "float32[N]"


@triton.jit
def _fill(out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, 1.0, mask=i < n)


@triton.jit
def _look_up(table, ids, out):
    i = tl.program_id(0)
    tl.store(out + i, tl.load(table + tl.load(ids + i)))


def filled(n, programs=None, block=8):
    out = torch.empty(n, device="cuda")
    _fill[(triton.cdiv(n, block) if programs is None else programs,)](out, n, BLOCK=block)
    return out


def check(name, function, *types, **facts):
    operator = verify.from_torch(function, *types, **facts)
    return prove_launcher(operator, [name], profile_named("default")).get(name)


def covered(function):
    return check("covered", function, VECTOR)


def test_a_scope_has_the_facts_and_the_preconditions():
    def launcher(x):
        assert len(x) < 2**20, f"{x} is too long: {x.shape}"
        if not x.is_contiguous():
            raise ValueError("strided")
        return filled(len(x))

    result = check("in-bounds", launcher, VECTOR, where="N > 2")
    assert result.status == "proved"
    for words in ("`N > 2`", "`len(x) < 2 ** 20`", "`x.is_contiguous()`", "on exact integers"):
        assert words in result.scope


def doubled(n):
    block = 1
    while block < n:
        block *= 2
    return block


@pytest.mark.parametrize(
    "block",
    [
        triton.next_power_of_2,
        lambda n: 1 << (n - 1).bit_length(),
        lambda n: 2 ** math.ceil(math.log2(n)),
        doubled,
    ],
)
def test_each_spelling_of_a_power_of_two_is_followed(block):
    def launcher(x, short):
        assert 1 < len(x) <= 40
        return filled(len(x), 1, block(len(x) - short))

    assert check("covered", launcher, VECTOR, 0).status == "proved"
    assert check("covered", launcher, VECTOR, 1).status == "refuted"


def test_a_table_of_sizes_is_followed_and_a_launch_may_be_returned():
    table = {17: 4}

    def launcher(x):
        return _fill[(1,)](x, len(x) + table.get(len(x), 0), BLOCK=32)

    assert check("in-bounds", launcher, VECTOR, contiguous=True).counterexample.shapes == [[17]]


def test_a_rounded_float_is_followed_and_the_scope_says_how_far():
    result = covered(lambda x: filled(len(x), math.ceil(len(x) / 8)))
    assert result.status == "proved" and "2^53" in result.scope
    assert covered(lambda x: filled(len(x), int(len(x) / 8))).counterexample.shapes == [[1]]


def test_a_launcher_that_accepts_no_call_is_unknown():
    def launcher(x):
        assert x.dtype == torch.float16
        return filled(len(x))

    result = covered(launcher)
    assert result.status == "unknown" and "x.dtype == torch.float16" in result.reason


@pytest.mark.parametrize(
    "unmodelled",
    [lambda x: x.tolist(), lambda x: x.unfold(0, 1, 1).shape, lambda x: math.gamma(len(x))],
)
def test_what_is_not_modelled_is_no_refusal_even_if_it_is_caught(unmodelled):
    def launcher(x):
        try:
            len(x) > 100 and unmodelled(x)
        except BaseException:
            raise ValueError("refused") from None
        return filled(len(x))

    result = covered(launcher)
    assert result.status == "unknown" and "test_proving.py:" in result.reason


def test_an_error_that_pytorch_would_raise_can_be_caught():
    def launcher(x):
        try:
            x.view(-1, 2)
        except RuntimeError:
            return filled(len(x), 0)
        return filled(len(x))

    assert covered(launcher).counterexample.shapes == [[1]]


def test_a_fault_is_found_beside_a_loop_that_cannot_be_followed():
    assert covered(lambda x: [filled(9) for _ in range(len(x))]).status == "unknown"
    assert covered(lambda x: [filled(9, 1) for _ in range(len(x))]).status == "refuted"


def test_uninitialised_memory_is_followed_through_pytorch():
    def padded(x, end):
        out = torch.empty(len(x) + 2)
        _fill[(triton.cdiv(len(x), 8),)](out, len(x), BLOCK=8)
        out[len(x) : len(x) + end] = 0
        return {"total": out.half().sum()}

    assert check("covered", padded, VECTOR, 2).status == "proved"
    assert check("covered", padded, VECTOR, 1).status in ("refuted", "unknown")


def test_a_fault_that_is_too_large_to_run_is_shown_on_plain_integers():
    found = covered(lambda x: filled(len(x), min(triton.cdiv(len(x), 1024), 65535), 1024))
    assert found.counterexample.shapes == [[65535 * 1024 + 1]]
    assert "plain integers" in found.counterexample.problem


@pytest.mark.parametrize(
    ("guard", "status"),
    [
        (lambda ids, v: ids.min() >= 0 and ids.max() < v, "proved"),
        (lambda ids, v: ((ids >= 0) & (ids < v)).all(), "proved"),
        (lambda ids, v: not (ids < 0).any() and int(ids.max()) + 1 <= v, "proved"),
        (lambda ids, v: ids.min() >= 0 and ids.max() <= v, "refuted"),
        (lambda ids, v: ids.min() >= 0 and ids[:1].max() < v, "unknown"),
    ],
)
def test_an_assertion_on_values_is_a_precondition(guard, status):
    def launcher(table, ids):
        assert len(ids) > 1 and guard(ids, len(table))
        _look_up[(len(ids),)](table, ids, table.new_empty(len(ids)))

    assert check("in-bounds", launcher, VECTOR, "int64[T]", contiguous=True).status == status


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda ids, v: ids.int().long().clamp(0, v - 1), "proved"),
        (lambda ids, v: ids.clone(), "proved"),
        (lambda ids, v: ids.add_(1), "open"),
        (lambda ids, v: [torch._foreach_add_([ids.clone(), ids], 1), ids][1], "open"),
    ],
)
def test_a_stated_fact_lasts_until_the_values_change(change, status):
    def launcher(table, ids):
        _look_up[(len(ids),)](table, change(ids, len(table)), table.new_empty(len(ids)))

    facts = {"where": ["0 <= ids < N", "N == 1"], "contiguous": True}
    found = check("in-bounds", launcher, VECTOR, "int64[T]", **facts).status
    assert found in (("refuted", "unknown") if status == "open" else (status,))


def test_a_fact_does_not_outlast_a_store_to_a_copy():
    def launcher(table, ids):
        _fill[(1,)](changed := ids.clone(), 1, BLOCK=1)
        _look_up[(1,)](table, changed.clone(), table.new_empty(1))

    facts = {"where": "ids == 0", "contiguous": True}
    assert check("in-bounds", launcher, "float32[1]", "int64[1]", **facts).status != "proved"


def test_each_config_of_each_autotuned_kernel_is_checked():
    def tuned(*blocks):
        kernel = triton.autotune([triton.Config({"BLOCK": x}) for x in blocks], key=[])(_fill)

        def launcher(x):
            out = torch.empty(len(x))
            kernel[(triton.cdiv(len(x), 8),)](out, len(x))
            return out

        return launcher

    assert "autotuned" in covered(tuned(8, 16)).scope and covered(tuned(8, 16)).status == "proved"
    assert covered(tuned(8, 16, 4)).counterexample.launch.configs == [2]


@functools.cache
def processors():
    return torch.cuda.get_device_properties(0).multi_processor_count


def test_the_device_may_be_any():
    def launcher(x):
        assert len(x) <= 16
        return filled(len(x), processors())

    def on_hopper(x):
        return filled(len(x), 0 if torch.cuda.get_device_capability() == (9, 0) else None)

    assert covered(launcher).counterexample.launch.device == {"multi_processor_count": 1}
    assert covered(on_hopper).counterexample.launch.device == {"major": 9, "minor": 0}
    assert processors.cache_info().currsize == 0


class Filling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return filled(len(x))

    @staticmethod
    def backward(ctx, gradient):
        return filled(len(gradient), len(gradient) // 8)


def test_a_backward_function_is_checked_when_it_is_called():
    def trained(x):
        (2 * Filling.apply(x.requires_grad_())).sum().backward()
        return x.grad

    assert covered(Filling.apply).status == "proved"
    assert covered(trained).status == "refuted"


def custom_op(name, fake):
    schema = "(Tensor x) -> Tensor"
    body = lambda x: filled(x.numel() + 1)  # noqa: E731
    op = torch.library.custom_op(f"proving::{name}", body, mutates_args=(), schema=schema)
    op.register_fake(lambda x: x.new_empty(fake(x.numel())))
    return op


def test_a_fake_function_is_proved_or_refuted():
    right = custom_op("right", lambda n: 1 + n)
    assert check("fake", right).status == check("covered", right).status == "proved"
    assert "float32 where no type is given" in check("fake", right).scope
    found = check("fake", custom_op("wrong", lambda n: min(n, 5000) + 1), VECTOR).counterexample
    assert found.shapes == [[5001]] and "float32[5001]" in found.problem


def test_a_triton_op_is_followed_through_its_wrappers():
    @torch.library.triton_op("proving::wrapped", mutates_args=())
    def wrapped(x: torch.Tensor, *, spare: int) -> torch.Tensor:
        out = x.new_empty(len(x))
        torch.library.wrap_triton(_fill)[(triton.cdiv(len(x), 8),)](out, len(x) - spare, BLOCK=8)
        return out

    assert check("covered", lambda x: wrapped(x, spare=0), VECTOR).status == "proved"
    assert check("covered", wrapped, VECTOR).counterexample.attrs == {"spare": 1}


@pytest.mark.parametrize("key", ["CUDA", "CompositeExplicitAutograd"])
def test_a_kernel_that_a_library_registers_is_found(key):
    with torch.library._scoped_library("proving", "FRAGMENT") as library:
        for name, kernel in (("short", lambda x: filled(len(x), 1)), ("bound", {}.get)):
            library.define(f"{name}{key}(Tensor x) -> Tensor")
            library.impl(name + key, kernel, key)
        assert covered(getattr(torch.ops.proving, f"short{key}")).counterexample.shapes == [[9]]
        assert key != "CUDA" or covered(torch.ops.proving.boundCUDA).status == "unknown"


def test_a_launcher_is_unknown_if_triton_compiles_none_of_its_calls():
    assert covered(lambda x: filled(len(x), block=12)).status == "unknown"


def test_a_function_that_launches_nothing_is_skipped():
    assert covered(lambda x: x.unfold(0, 1, 1).tolist()).status == "skipped"
    assert covered(lambda x: globals()["fil" + "led"](len(x), 0)).status == "refuted"


def test_triton_is_not_imported_for_a_function_that_cannot_reach_it(monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == "triton"]:
        monkeypatch.delitem(sys.modules, name)
    assert covered(lambda x: x + 1).status == "skipped" and "triton" not in sys.modules


@triton.jit
def _describe(descriptor, out):
    tl.store(out, tl.sum(descriptor.load([0])))


def test_only_the_calls_that_a_descriptor_takes_are_left():
    def launcher(x):
        descriptor = TensorDescriptor.from_tensor(x, [4])
        _describe[(min(len(x), x.stride(0)),)](descriptor, out := x.new_empty(1))
        return out

    assert covered(launcher).status == "proved"


@pytest.mark.parametrize(
    ("name", "fake"),
    [
        ("fixing", lambda x: x.new_empty(len(x))),
        ("raising", lambda x: x.new_empty(x.shape[0] + 0 * x.data_ptr())),
    ],
)
def test_equal_shapes_do_not_hide_another_fault_of_a_fake_function(name, fake):
    schema, body = "(Tensor x) -> Tensor", lambda x: filled(len(x))
    op = torch.library.custom_op(f"proving::{name}", body, mutates_args=(), schema=schema)
    op.register_fake(fake)
    assert check("fake", op, VECTOR).status == "proved"
    result = verify.check_operator(verify.from_torch(op, VECTOR), checks=["fake"], profile="quick")
    assert result.status == "refuted"


@pytest.mark.parametrize("is_alike", [False, True])
def test_a_body_that_returns_its_input_at_rare_sizes_is_refuted(is_alike):
    def body(x):
        return x.contiguous() if len(x) > 5000 else filled(len(x))

    schema = "(Tensor x) -> Tensor"
    op = torch.library.custom_op(
        f"proving::aliasing{is_alike}", body, mutates_args=(), schema=schema
    )
    op.register_fake(body if is_alike else lambda x: x.new_empty(x.shape))
    found = check("fake", op, VECTOR).counterexample
    assert (found.kind, found.shapes) == ("broken schema", [[5001]])
    assert check_again(verify.from_torch(op, VECTOR), "fake", found).status == "refuted"


@pytest.mark.parametrize("shortest", [1, 100])
def test_a_fake_function_on_another_device_is_refuted(shortest):
    def fake(x):
        return torch.empty(x.shape, device="cpu" if x.shape[0] >= shortest else "cuda")

    name, schema = f"proving::placed{shortest}", "(Tensor x) -> Tensor"
    op = torch.library.custom_op(name, lambda x: filled(len(x)), mutates_args=(), schema=schema)
    op.register_fake(fake)
    found = check("fake", op, VECTOR).counterexample
    assert found.shapes == [[shortest]] and "on the CPU, but the kernel" in found.problem
    assert check_again(verify.from_torch(op, VECTOR), "fake", found).status == "refuted"
