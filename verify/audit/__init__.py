"""Auditing a framework: its shape inference and its kernels, against each other and against us.

A target is two files. Its *code* imports only the framework and NumPy, and holds one *driver* for
each way into the framework. Its *table* imports no framework, and holds a `Target` made of `Row`s.
A row is one Python expression, over the names of our operator's inputs and attributes and the
names in the code. The audit wraps it as `def call(data, *, axis): return <expression>`, adds the
top-level statements of the code that it and the driver need, and runs that text in a sandbox. The
same text starts the stand-alone script of each finding.

    # the code
    def eager(call, inputs, attrs):
        return [call(*map(torch.from_numpy, inputs), **attrs).numpy()]

    # the table
    EAGER = Route("eager")
    META = Route("meta", infers=True, kernel=EAGER)
    ROWS = [Row("reverse", "torch.flip", "torch.flip(data, [axis])")]
    TARGET = Target("torch", Path(__file__).with_name("code.py"), ["torch"], [EAGER, META], ROWS)

A driver gets `call`, the inputs as NumPy arrays, and the attributes as a dict of plain values. It
refuses a call by raising, and passes over one by raising NotImplementedError.

- A kernel's driver returns a list of arrays. Its inputs lie between guard pages, and it runs twice
  for a call, with a different poison, so one that compiles should keep its last build. With
  `Route(allocates=True)` it gets a fourth argument, `allocate(shape, dtype)`, for guarded and
  poisoned outputs.
- The driver of an inference returns a `(shape, dtype name)` for each output. None stands for a
  size, a shape or a dtype that is not known.

A statement of the code that binds no name, such as `torch.set_num_threads(1)`, is always kept. The
code is loaded before the sandbox is forked: import what is slow at the top, and start no threads.

A package adds a target with an entry point in the group `shapeproof.targets`.
"""

from .adapters import (
    ACCEPTED,
    CRASH,
    DISAGREES,
    HANG,
    MEMORY_FAULT,
    UNWRITTEN,
    WRONG_VALUE,
    Case,
    Convention,
    Route,
    Row,
    Target,
)

__all__ = [
    "ACCEPTED",
    "CRASH",
    "DISAGREES",
    "HANG",
    "MEMORY_FAULT",
    "UNWRITTEN",
    "WRONG_VALUE",
    "Case",
    "Convention",
    "Route",
    "Row",
    "Target",
]
