"""A proof holds whatever the arguments leave open: modes, the GPU, failures and earlier calls."""

import re
from contextlib import suppress

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton.compiler.errors import CompilationError  # noqa: E402

from .test_proving import VECTOR, check, covered, filled  # noqa: E402

MATRIX, HALVES = "float32[N, N]", "float16[N]"


def short_if(is_short, x):
    """Leaves a tail unwritten, if asked to."""
    return filled(len(x), len(x) // 8 if is_short else None)


def assert_open(result, cause):
    assert result.status == "unknown" and cause in result.reason


class Casting(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float16)
    def forward(ctx, x):
        return short_if(x.element_size() == 2, x)


class Keeping(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda")
    def forward(ctx, x):
        return filled(len(x))

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx, gradient):
        return short_if(torch.is_autocast_enabled(), gradient)


def test_autocast_costs_paths_only_where_it_matters():
    def trained(x):
        return torch.autograd.grad(Keeping.apply(x.requires_grad_()).sum(), x)

    assert (
        covered(Keeping.apply).counts["paths"] == covered(lambda x: filled(len(x))).counts["paths"]
    )
    assert_open(covered(trained), "under autocast")


@torch.library.custom_op("surroundings::casting", mutates_args=())
def casting(x: torch.Tensor) -> torch.Tensor:
    return short_if(x.element_size() == 2, x)


casting.register_autocast("cuda", torch.float16)


@pytest.mark.parametrize(
    ("launcher", "given"),
    [
        (lambda x: short_if(torch.is_autocast_enabled(), x), VECTOR),
        (lambda x: short_if(torch.get_autocast_dtype("cuda") == torch.bfloat16, x), VECTOR),
        (lambda x: short_if((x @ x).element_size() == 2, x), MATRIX),
        (lambda x: short_if(x.softmax(0).dtype != x.dtype, x), HALVES),
        (lambda x: short_if((1 / x).dtype != x.dtype, x), HALVES),
        (lambda x: Casting.apply(x), VECTOR),
        (casting, VECTOR),
    ],
)
def test_the_caller_may_have_autocast_on(launcher, given):
    assert_open(check("covered", launcher, given), "under autocast to torch.")


@pytest.mark.parametrize("enabled", [False, True])
def test_the_launchers_own_autocast_is_followed(enabled):
    def launcher(x):
        with torch.autocast("cuda", enabled=enabled):
            return short_if((x @ x).element_size() == 2, x)

    assert (check("covered", launcher, MATRIX).status == "proved") != enabled


def name():
    return torch.cuda.get_device_name()


H100 = re.compile("H100")


@pytest.mark.parametrize(
    "test",
    [
        lambda: re.search(r"H\d00", name()),
        lambda: H100.search(name()),
        lambda: name() in {"NVIDIA H100"},
        lambda: name() in "NVIDIA H100 PCIe",
        lambda: name().split()[1] == "H100",
        lambda: name()[7:] == "H100",
        lambda: name().find("H100") >= 0,
        lambda: name().replace(" ", "_") == "NVIDIA_H100",
        lambda: "H100" in f"{name()}",
        lambda: "H100" in str(torch.cuda.get_device_properties(0)),
        lambda: getattr(torch.cuda.get_device_properties(0), "is_integrated", False),
        lambda: not torch.cuda.is_bf16_supported(including_emulation=False),
    ],
)
def test_any_test_of_the_gpu_may_hold(test):
    assert covered(lambda x: short_if(test(), x)).status in ("unknown", "refuted")


def test_a_launcher_that_is_right_on_any_gpu_is_proved():
    def launcher(x):
        print(f"running on {name()}")
        block = 16 if re.search(r"H\d00", name()) or "B200" in name() else 8
        programs = triton.cdiv(len(x), 16 if re.search(r"H\d00", name()) else 8)
        return filled(len(x), programs, block)

    assert covered(launcher).status == "proved"


@pytest.mark.parametrize("kind", [Exception, RuntimeError, CompilationError, triton.OutOfResources])
@pytest.mark.parametrize("is_short", [False, True])
def test_a_handler_of_a_failure_is_followed(kind, is_short):
    def launcher(x):
        try:
            return filled(len(x), block=1024)
        except kind:
            return short_if(is_short, x)

    if is_short:
        assert_open(covered(launcher), " fails at ")
    else:
        assert covered(launcher).status == "proved"


@triton.jit
def _whole_blocks(out, n, IS_WIDE: tl.constexpr, BLOCK: tl.constexpr):
    tl.store(out + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 0)


def tuned(key, prune=None):
    configs = [triton.Config({"BLOCK": block}) for block in (8, 16)]

    def pruner(configs, named, **_):
        return configs if prune(named) else configs[:1]

    return triton.autotune(configs, key, prune and {"early_config_prune": pruner})(_whole_blocks)


def test_a_tuned_launch_may_fail_too():
    kernel = tuned([])

    def launcher(x):
        out = x.new_empty(16)
        with suppress(Exception):
            kernel[lambda meta: (16 // meta["BLOCK"],)](out, 16, False)
        return out

    assert_open(covered(launcher), "after a launch fails")


def test_an_allocation_may_fail():
    def launcher(x):
        try:
            workspace = x.new_empty(2**30)
        except torch.OutOfMemoryError:
            workspace = None
        return short_if(workspace is None, x)

    assert_open(covered(launcher), "after an allocation fails")


@pytest.mark.parametrize(
    ("key", "prune", "status"),
    [
        (["n"], lambda named: named["n"] % 16 == 0, "proved"),
        (["n"], lambda named: len(named["out"]) % 16 == 0, "proved"),
        (["IS_WIDE"], lambda named: named["IS_WIDE"], "proved"),
        ([], lambda named: named["n"] % 16 == 0, "unknown"),  # the launcher has asked already
        ([], lambda named: len(named["out"]) % 16 == 0, "unknown"),
        ([], lambda named: named["IS_WIDE"], "unknown"),
    ],
)
def test_a_config_that_one_call_keeps_runs_on_all_with_its_key(key, prune, status):
    kernel = tuned(key, prune)

    def launcher(x):
        n = len(x)
        assert n < 2**20 and n % 8 == 0
        is_wide = bool(n % 16 == 0)
        kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x.new_zeros(n), n, is_wide)

    result = check("in-bounds", launcher, VECTOR)
    assert result.status == status and ("reuses the config" in result.reason) == (not result)


def test_pruning_for_speed_alone_needs_no_key():
    kernel = tuned([], lambda named: named["n"] > 64)

    def launcher(x):
        n = len(x)
        assert n < 2**20 and n % 16 == 0
        kernel[lambda meta: (n // meta["BLOCK"],)](x.new_zeros(n), n, False)

    assert check("in-bounds", launcher, VECTOR).status == "proved"


SCALE, STEP, TABLE = torch.zeros(1), torch.zeros(1, dtype=torch.int64), torch.tensor([9, 0])


@pytest.mark.parametrize(
    "test",
    [
        lambda x: SCALE.item() > 0,
        lambda x: float(SCALE) > 0,
        lambda x: SCALE.tolist()[0] > 0,
        lambda x: SCALE.abs().max() > 0,
        lambda x: SCALE.long().item() > 0,
        lambda x: len(SCALE.nonzero()),
        lambda x: len(SCALE[SCALE > 0]),
        lambda x: SCALE.numpy()[0] > 0,
        lambda x: (STEP.item() > 10**6, STEP.add_(1))[0],
        lambda x: STEP.copy_(x.sum()) is None or STEP.item() > 10**6,
    ],
)
def test_the_values_of_a_real_tensor_may_be_others_at_the_next_call(test):
    assert covered(lambda x: short_if(test(x), x)).status == "unknown"


def test_a_real_tensor_may_be_read():
    def launcher(x):
        block = 8 if float(SCALE.exp()) > 0 or (SCALE > 1).any() else 16
        return filled(len(x) + TABLE.tolist()[1], block=block) * SCALE.item()

    assert covered(launcher).status == "proved"


@triton.jit
def _look_up_first(table, first, second):
    tl.load(table + tl.load(first))


def test_each_view_of_a_real_tensor_keeps_its_values():
    def launcher(x):
        _look_up_first[(1,)](x.new_zeros(1), TABLE[:1], TABLE[1:])

    assert check("in-bounds", launcher, VECTOR).status != "proved"


class Saving(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return short_if(ctx.needs_input_grad[0], x)


@pytest.mark.parametrize(
    "launcher", [lambda x: short_if((2 * x).requires_grad, x), lambda x: Saving.apply(x)]
)
def test_an_argument_may_require_a_gradient(launcher):
    assert_open(covered(launcher), "where x requires a gradient")
