"""The models of PyTorch's operations give what PyTorch gives, whatever the sizes and strides."""

import random

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

from shapeproof import verify  # noqa: E402
from shapeproof.shapes import DType  # noqa: E402
from shapeproof.shapes.symbolic.nodes import All, Equal, negate, number  # noqa: E402
from shapeproof.shapes.symbolic.solver import solve  # noqa: E402
from shapeproof.verify.triton.launchers.tracer import trace_launcher  # noqa: E402

F = torch.nn.functional
OF_MATRICES = """
x.contiguous(); x.t().contiguous(); x.contiguous().view(-1); x.contiguous().view(-1, x.size(1))
x.view(-1); x.reshape(-1); x.reshape(-1, 1); x.view(-1, x.size(1)); x.view(x.size(0), 2, -1)
x.flatten(); x.unsqueeze(1); x.squeeze(); x.T[None]; x[1:]; x[:, ::2]; x[-1]; x[..., -2:]
x[:, 1:-1]; x.narrow(1, 1, 1); x.chunk(2, 1)[-1]; x.split([1, x.size(1) - 1], 1)[1]
x.expand(2, -1, 3); x.clone(); x.half(); torch.empty_like(x); x.new_zeros(x.shape[::-1])
torch.empty_like(x.contiguous().t()); torch.full((x.size(1), 2), 3); torch.arange(1, len(x), 2)
x * 2; x + x[0]; x.t() > x.t().contiguous(); x[:, :1] * x[:1]; torch.where(x > 0, x, 0.0)
x.sum(0); x.amax(1, keepdim=True); x.max(dim=0).indices; x.softmax(0); x.sort(-1).values
x.cumsum(0); x @ x.t(); F.linear(x, x); torch.cat([x, x[:1]]); torch.stack([x, x], 1)
F.pad(x, (0, 2, -1, 0)); x.repeat(2, 1, 2); x.repeat_interleave(2, 0); x.topk(2, 0).values
x.tril(); x.flip(0); x.roll(1, 0); F.layer_norm(x, x.shape[1:]); F.normalize(x); F.gelu(x)
x.index_select(0, torch.zeros(2, dtype=torch.long)); x[torch.zeros(2, dtype=torch.long)]
x.diagonal(); x.tile(2); torch.outer(x[0], x[:, 0]); torch.einsum("ij,kj->ki", x, x)
x.as_strided(x.shape[:1], x.stride()[:1]); torch.broadcast_tensors(x, x[0])[1]; x.view(torch.int32)
x.gather(0, torch.zeros_like(x).long()); x.scatter(0, torch.zeros_like(x).long(), 1.0)
"""
OF_CUBES = """
x.view(-1, x.size(2)); x.reshape(x.size(0), -1); x.contiguous().view(-1, x.size(2)); x.flatten(1)
x.permute(2, 0, 1).contiguous(); x.movedim(0, 2); torch.empty_like(x); x.exp(); x + x[0]; x.sum(1)
x @ x.mT; x.unflatten(1, (-1, 1)); x.squeeze(1); x.mT[:, 0]
"""
CASES = [
    (text, rank)
    for rank, texts in ((2, OF_MATRICES), (3, OF_CUBES))
    for text in texts.strip().replace("\n", "; ").split("; ")
]


@triton.jit
def _kernel(y, strides):
    pass


def samples(rank, seed):
    draw = random.Random(seed)
    for _ in range(8):
        shape = draw.choices([0, 1, 2, 3, 4], [1, 3, 4, 3, 1], k=rank)
        order = draw.sample(range(rank), rank) if draw.random() < 0.5 else list(range(rank))
        strides = torch.empty_permuted(shape, order).stride()
        strides = [draw.choice([0, 1, 2, 7]) if draw.random() < 0.3 else x for x in strides]
        yield torch.ones(200).as_strided(shape, strides)


def equal(expressions, values):
    return [Equal(x, value) for x, value in zip(expressions, values, strict=True)]


@pytest.mark.parametrize(("text", "rank"), CASES)
def test_a_model_allows_what_pytorch_gives_and_no_other_shape(text, rank):
    function = eval(f"lambda x: {text}")

    def launcher(x):
        with torch.autocast("cuda", enabled=False):
            y = function(x)
        _kernel[(1,)](y, y.stride())

    traced = trace_launcher(verify.from_torch(launcher, f"float32[{', '.join('MNK'[:rank])}]"))
    assert not traced.doubts
    for x in samples(rank, text):
        try:
            y = function(x)
        except (RuntimeError, IndexError):
            continue
        is_allowed = False
        for trace in (merged.trace for merged in traced.merged):
            given, (tensor, strides) = trace.inputs["x"], dict(trace.launches[0].arguments).values()
            call = [*equal(given.shape + given.strides, x.shape + x.stride()), *trace.facts]
            call += trace.details
            if solve(call).verdict == "unsat":
                continue
            assert (tensor.dtype, len(tensor.shape)) == (y.dtype, y.ndim)
            assert solve([*call, negate(All(*equal(tensor.shape, y.shape)))]).verdict == "unsat"
            axes = [axis for axis in range(y.ndim) if y.size(axis) > 1 and y.numel()]
            seen = equal(strides, y.stride()) + [
                Equal(tensor.strides[i], y.stride(i)) for i in axes
            ]
            seen += [Equal(tensor.offset, number(y.storage_offset()))] * bool(y.numel())
            is_allowed |= solve([*call, *seen]).verdict == "sat"
        assert is_allowed, f"{x.shape} {x.stride()} gives {y.shape} {y.stride()}"


@pytest.mark.parametrize(
    "text",
    ["x @ x", "x.float() @ x.float()", "x.sum(0)", "x.sum(0, dtype=x.dtype)", "x.mean(0)",
     "x.exp()", "x.square()", "x.tanh()", "1 / x", "x / 2", "F.normalize(x)",
     "F.layer_norm(x, [2])"],
)  # fmt: skip
def test_a_model_gives_the_dtype_that_autocast_does(text):
    function = eval(f"lambda x: {text}")

    def launcher(x):
        with torch.autocast("cuda", torch.bfloat16):
            _kernel[(1,)](function(x), ())

    with torch._subclasses.FakeTensorMode(), torch.autocast("cuda", torch.bfloat16, enabled=False):
        torch.set_autocast_enabled("cuda", True)  # `autocast` itself refuses without a GPU
        wanted = function(torch.empty(2, 2, dtype=torch.float16, device="cuda")).dtype
    traced = trace_launcher(verify.from_torch(launcher, "float16[2, 2]"))
    assert {x.trace.launches[0].arguments[0][1].dtype for x in traced.merged} == {DType(wanted)}
