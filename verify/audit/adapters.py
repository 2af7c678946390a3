"""What an adapter says about a framework."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...ops import Data
from ...ops.declaration.operator import Floats


@dataclass(frozen=True)
class Case:
    """A call, as a predicate sees it. Each input and attribute is there by name: `case.axis`."""

    inputs: Sequence[Data]
    named: Mapping[str, Any]
    refusal: str | None = None
    """Our reason for refusing the call, as the template of its message. None if it is valid."""
    by_values: bool = False
    """Whether only the inputs' values make it invalid."""
    route: str = ""
    """This and `problem` are there for a convention, which judges a fault."""
    problem: str = ""

    def __getattr__(self, name: str) -> Any:
        if name not in self.named:
            raise AttributeError(f"the call has no input or attribute {name!r}")
        return self.named[name]


@dataclass(frozen=True)
class Convention:
    """Behaviour that differs from ours, and that the framework documents or plainly intends."""

    kind: str
    """The kind of fault that it would otherwise be. A wrong value covers a wrong type too."""
    when: Callable[[Case], Any]
    """For a wrong value it may return a mask, to excuse only those elements of the output."""
    reason: str


@dataclass(frozen=True)
class Route:
    """A way into the framework."""

    name: str
    """With underscores for spaces, it names the driver too."""
    _: KW_ONLY
    infers: bool = False
    kernel: "Route | None" = None
    """What an inference must agree with. With none, it must agree with our operator."""
    like: "Route | None" = None
    """A route that shares code with this one. A fault that both show is reported for that one."""
    refuses: Literal["values", "shapes", "nothing"] = "values"
    """The invalid calls that it must refuse: all, those whose shapes show it, or none.

    An inference is never expected to look at values. No route may crash on any call.
    """
    only: Callable[[Case], Any] | None = None
    """The calls that it is given, where it leaves some checks to its caller."""
    share: float = 1.0
    """The part of a row's calls, and of the usual steps of minimising, that it can afford."""
    seconds: float = 5.0
    """The CPU time after which a call is a hang."""
    is_rough: bool = False
    """Whether the search has a cheaper build than the script, whose word is then final."""
    allocates: bool = False
    alignment: int = 1
    """In bytes, where its buffers need more than their dtype's."""
    takes_shapes: bool = False
    """Whether `call` is a Python function of lists of sizes, for `check_shape_fn` to search."""
    prim_func: str = ""
    """The name of a driver that returns the kernel as TVM's PrimFunc, to be proved."""

    def takes(self, case: Case) -> bool:
        return self.only is None or bool(self.only(case))

    @property
    def driver(self) -> str:
        return self.name.replace(" ", "_")


@dataclass(frozen=True)
class Row:
    """One of our operators, in the framework's words. An operator may have several rows."""

    op: str
    framework_op: str
    code: str | Mapping[Route, str]
    """An expression, or one for each route."""
    _: KW_ONLY
    routes: Sequence[Route] | None = None
    """By default, those that `code` lists, or else the target's."""
    dtypes: Sequence[object] | None = None
    """Those of the data inputs. By default, the target's."""
    index_dtypes: Sequence[object] | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """Attributes that are pinned."""
    max_rank: int | None = None
    only: Callable[[Case], Any] | None = None
    """The calls that the expression can state."""
    effort: float = 1.0
    """A factor on the number of calls."""
    floats: Floats | None = None
    """How float results compare, if not as our operator says."""
    uses_reference: bool = True
    """False where our reference is the framework itself. Only our rule is then asked."""
    conventions: Sequence[Convention] = ()
    family: str = ""
    """A name for code that rows share. Their like faults are one finding, wrong values aside."""


@dataclass(frozen=True)
class Target:
    name: str
    code: Path
    packages: Sequence[str]
    """The distributions that it needs, as pip names them."""
    routes: Sequence[Route]
    rows: Sequence[Row]
    _: KW_ONLY
    dtypes: Sequence[object] | None = None
    index_dtypes: Sequence[object] | None = None
    conventions: Sequence[Convention] = ()
    """Those of every row."""
    preload: Sequence[str] = ()
    """Modules that the framework imports on first use, which every new sandbox would do again."""
    internal_error: str = ""
    """A regular expression for the exceptions that are no clean refusal, and count as crashes."""

    @property
    def operators(self) -> list[str]:
        return list(dict.fromkeys(row.op for row in self.rows))

    def routes_of(self, row: Row) -> Sequence[Route]:
        return row.routes or (self.routes if isinstance(row.code, str) else list(row.code))
