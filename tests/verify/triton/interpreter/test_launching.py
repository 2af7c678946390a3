"""Unmodified launchers run without a GPU, and give what a GPU would."""

import re

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from shapeproof.verify.judging.faults import TooLargeError  # noqa: E402
from shapeproof.verify.triton.interpreter.launching import interpreting  # noqa: E402
from shapeproof.verify.triton.interpreter.watch import Watch  # noqa: E402

from ..samples import features  # noqa: E402
from ..samples.watching import run_watched  # noqa: E402


def tensor_of(text, sizes):
    dtype, *axes = re.findall(r"\w+", text)
    values = torch.rand([sizes[axis] for axis in axes], generator=torch.manual_seed(0)) * 5
    return values.to(getattr(torch, dtype))


@pytest.mark.parametrize("name", features.CASES)
def test_a_launcher_gives_what_its_reference_gives(name):
    launcher, types, options = features.CASES[name]
    arguments = [tensor_of(text, {"M": 37, "N": 70, "K": 19, "V": 5}) for text in types]
    expected = options["reference"](*(x.clone() for x in arguments))
    torch.testing.assert_close(run_watched(launcher, arguments), expected)


@pytest.mark.parametrize(("configs", "programs"), [([0], 4), ([1], 2), ([2], 1), (4, 2)])
def test_an_autotuner_takes_the_config_that_is_asked_for(configs, programs):
    with interpreting(Watch(), configs) as watch:
        features.tuned(torch.ones(100))
    assert [launch.grid for launch in watch.launches] == [(programs, 1, 1)]


def test_a_backward_pass_is_watched_too():
    x = torch.ones(3, requires_grad=True)
    with interpreting(Watch()) as watch:
        features.Reverse.apply(x).backward(torch.arange(3.0))
    assert len(watch.launches) == 2 and x.grad.tolist() == [2, 1, 0]


def test_triton_and_pytorch_are_left_as_they_were():
    owners = [tl, tl.core, tl.tensor, tl.math, triton.JITFunction, torch.cuda]
    before = [dict(vars(owner)) for owner in owners]
    run_watched(features.tanh, [torch.ones(2, 3)])
    assert [dict(vars(owner)) for owner in owners] == before
    assert not torch.ones(1).is_cuda


def test_a_call_that_is_too_long_is_given_up():
    with pytest.raises(TooLargeError, match="too long for Triton's interpreter"):
        run_watched(features.persistent, [torch.ones(100_000, 1)])


@triton.jit
def _assembly(x):
    tl.store(x, tl.inline_asm_elementwise("mov.u32 $0, 1;", "=r", [], tl.int32, True, 1))


def test_what_the_interpreter_lacks_is_named_with_its_line():
    with pytest.raises(TooLargeError, match=r"cannot run _assembly: inline_asm.*launching.py:\d+"):
        run_watched(lambda x: _assembly[(1,)](x), [torch.ones(1)])


def test_an_operator_that_only_a_gpu_has_is_no_refusal():
    with pytest.raises(TooLargeError, match=r"aten::mm.dtype"):
        run_watched(lambda x: torch.mm(x, x, out_dtype=torch.float32), [torch.ones(1, 1).half()])


def test_a_launchers_own_error_is_raised():
    with pytest.raises(AssertionError):
        run_watched(features.running_max, [torch.ones(2, 0)])
