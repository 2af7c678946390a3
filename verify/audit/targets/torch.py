"""PyTorch: eager CPU kernels, meta and fake tensors, and TorchScript's shape functions."""

from pathlib import Path

from .. import ACCEPTED, Convention, Route, Row, Target

EAGER = Route("eager")
META = Route("meta", infers=True, kernel=EAGER)
FAKE = Route("fake", infers=True, kernel=EAGER, like=META, share=0.5)

ZERO_REPEATS = Convention(ACCEPTED, lambda c: 0 in c.reps, "a count of 0 gives an empty tensor")

ROWS = [
    Row("add", "torch.add", "torch.add(a, b)"),
    Row("tile", "torch.tile", "torch.tile(data, reps)", conventions=[ZERO_REPEATS]),
    Row("reverse", "torch.flip", "torch.flip(data, [axis])"),
    Row("gather", "torch.gather", "torch.gather(data, axis, indices)"),
]

TARGET = Target(
    "torch",
    Path(__file__).with_name("torch_code.py"),
    ["torch"],
    [EAGER, META, FAKE],
    ROWS,
    dtypes=["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"],
    index_dtypes=["int64"],
    internal_error="INTERNAL ASSERT FAILED",
)
