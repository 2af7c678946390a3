"""Auditing a framework: its shape inference and its kernels, against each other and against us.

A target is two files. Its *code* imports only the framework and NumPy, and holds one *driver* for
each way into the framework. Its *table* imports no framework, and holds a `Target` made of `Row`s.
A row is one Python expression. The audit wraps it as `def call(data, *, axis): return ...`,
adds the top-level statements of the code that it and the driver need, and runs that text in a
sandbox. The same text starts the stand-alone script of each finding. docs/audit.md has an example.
"""

from ..judging.faults import FaultKind
from .adapters import Case as Case
from .adapters import Convention as Convention
from .adapters import Route as Route
from .adapters import Row as Row
from .adapters import Target as Target

ACCEPTED, DISAGREES, WRONG_VALUE = FaultKind.ACCEPTED, FaultKind.DISAGREES, FaultKind.WRONG_VALUE
CRASH, HANG = FaultKind.CRASH, FaultKind.HANG
MEMORY_FAULT, UNWRITTEN = FaultKind.MEMORY_FAULT, FaultKind.UNWRITTEN
