"""An operator: a shape rule, a compute and a reference, each stated apart, and its laws."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any, Literal, TypeVar, overload

from ...shapes import ShapeError, Size
from ...shapes.limits import MAX_OUTPUTS, MAX_RANK
from ...shapes.rules.axes import Hidden, is_hidden, reveal
from ...shapes.rules.recording import may_be_caught, note_dtype
from ...shapes.rules.statements import fork
from .signature import Signature, check_dtypes, site_of, with_absent
from .tensor import Tensor, type_of
from .tolerances import Bound, StatedTolerance

Function = TypeVar("Function", bound=Callable[..., Any])
Kernel = TypeVar("Kernel")
Floats = Literal["exact", "rounded", "summed"]
PLAIN = "plain"
"""The name of the schedule that leaves the loops as they are written."""
PROOFS = (
    "satisfiable",
    "well-formed",
    "in-bounds",
    "covered",
    "no-overflow",
    "disjoint-writes",
    "schedule",
)
"""Every operator has these checks and `fuzz`, so no law can have such a name."""

declared: dict[str, list["Operator"]] = {}
"""Every operator that has been declared, by name, the latest last."""


@dataclass(frozen=True)
class Law:
    name: str
    statement: Callable[..., Any]
    subject: "Operator"
    """The operator over whose valid calls the law is stated."""
    on_values: bool


@dataclass(frozen=True)
class Statements:
    """The functions that an operator's decorators have added to its rule."""

    compute: Callable[..., Any] | None = None
    sizing: Callable[..., Any] | None = None
    kernel: Any = None
    reference: Callable[..., Any] | None = None
    values: Callable[..., Any] | None = None
    reference_validates: bool = True


class Operator:
    """Made by `@operator`. Its methods are decorators that add the other statements.

    Each statement takes the inputs by position, and by name those attributes that it wants.
    """

    def __init__(self, rule: Callable[..., Any], name: str, floats: Floats, view: bool) -> None:
        self.name, self.rule, self.floats, self.is_view = name, rule, floats, view
        self.tolerance = StatedTolerance()
        self.__name__ = name  # decorators such as pytest's marks take it for a function by this
        self.signature = Signature.of(rule)
        self.module: str = _declaring_module(rule.__module__)
        """The module to load for it, which need not be that of a rule that a factory made."""
        self.stated_in: set[str] = set()
        """The modules that added a statement. A check of any of them includes this operator."""
        self.summary = inspect.getdoc(rule) or ""
        self.statements = Statements()
        self.revision = 0
        """It is part of the key of every cached trace and build, so that none outlives an edit."""
        self.schedules: dict[str, Callable[..., Any]] = {}
        """The first is the one that runs unless another is asked for."""
        self.laws: list[Law] = []
        self._giver: CodeType | None = None
        """The code of the module that gave the kernel."""
        declared.setdefault(name, []).append(self)

    def compute(self, function: Function) -> Function:
        """`function(out, *inputs)` returns the output's tensor expression, or writes into `out`."""
        self._state(compute=function)
        return function

    def kernel(self, function: Kernel) -> Kernel:
        """Adds a kernel from elsewhere, with or without a compute: `function(*arrays, **attrs)`.

        It is only given calls that the rule accepts. `verify` has adapters for native code.
        """
        giver = _running_module()
        if self.statements.kernel not in (None, function) and not _is_rerun(self._giver, giver):
            advice = "check the other with verify.check_kernel, or declare the operator again"
            raise ValueError(f"{self.name} already has a kernel: {advice}")
        self._state(kernel=function)
        self._giver = giver and giver.f_code
        # A replay must load the module that gives the kernel, which need not be the rule's.
        self.module = _declaring_module(self.module)
        return function

    def sizing(self, function: Function) -> Function:
        """`function(*inputs)` computes each `unknown` size of the rule, in a kernel of its own."""
        self._state(sizing=function)
        return function

    def schedule(self, name: str) -> Callable[[Function], Function]:
        """`function(schedule)` rearranges the compute's loops, in place of the default schedule."""
        if not isinstance(name, str) or name == PLAIN:
            raise TypeError(f'a schedule needs a name other than "{PLAIN}": `.schedule("tiled")`')

        def add(function: Function) -> Function:
            self.schedules[name] = function
            self._state()
            return function

        return add

    @overload
    def reference(self, function: Function, *, validates: bool = True) -> Function: ...
    @overload
    def reference(self, *, validates: bool) -> Callable[[Function], Function]: ...
    def reference(self, function: Any = None, *, validates: bool = True) -> Any:
        """`function(*arrays)` gives the answer in plain NumPy, or raises to refuse the call.

        It gets the attributes as the caller wrote them, and must check their ranges itself.
        With `validates=False`, it gets only the calls that the rule accepts.
        """
        if function is None:
            return partial(self.reference, validates=validates)
        self._state(reference=function, reference_validates=validates)
        return function

    def values(self, function: Function) -> Function:
        """`function(generator, *arrays)` returns arrays of the same types, with valid values.

        It helps the fuzzer where random values would almost never be accepted.
        """
        self._state(values=function)
        return function

    def law(self, name: str, also: Sequence["Operator"] = ()) -> Callable[[Function], Function]:
        """`function(out, *inputs)` returns conditions on sizes, to be proved for each valid call.

        It may apply other operators, whose requirements must then be proved too. The law counts
        among the checks of each operator in `also`.
        """
        return self._add_law(name, also, on_values=False)

    def value_law(
        self, name: str, also: Sequence["Operator"] = ()
    ) -> Callable[[Function], Function]:
        """`function(*arrays)` uses `ops.run`, and returns two results that must be the same."""
        return self._add_law(name, also, on_values=True)

    def __call__(self, *inputs: Tensor | None, **attrs: Any) -> Any:
        """Applies the rule, with its signature's checks, inside another rule or a law."""
        parsed = self.signature.parse(attrs)
        if codes := self.signature.codes(parsed):
            parsed = self.signature.map_numbers(parsed, lambda name, x: _coded(x, codes.get(name)))
        if may_be_caught():  # then a dtype that is refused here selects a branch of the caller
            for tensor in filter(None, inputs):
                note_dtype(type_of(tensor).dtype)
        return self.apply(inputs, parsed)[0]

    def apply(
        self,
        arguments: Sequence[Tensor | None],
        attrs: Mapping[str, Any],
        hidden: bool = False,
        checks_dtypes: bool = True,
    ) -> tuple[Any, dict[str, Any]]:
        """Returns the rule's result for parsed attributes, and those attributes as it saw them.

        With `hidden`, it sees stand-ins for its axes and lists.
        """
        inputs, absent = self.signature.present(arguments)
        slots = self.signature.slots(len(inputs), absent)
        if checks_dtypes:
            check_dtypes(slots, [type_of(tensor).dtype for tensor in inputs])
        ranks: list[Any] = [Hidden() if is_hidden(x.shape) else x.rank for x in inputs]
        site = site_of(slots, ranks, attrs, hidden)
        resolved = self.signature.resolve(site)
        result = self.rule(*with_absent(inputs, absent), **resolved)
        for name, attribute in self.signature.attributes.items():
            attribute.kind.confirm(attrs[name], name, site)
        require_few_outputs(len(outputs := as_outputs(result)))
        for output in outputs:
            if not isinstance(output, Tensor):
                raise TypeError(f"the rule of {self.name} returned {output!r}, which is no Tensor")
            if (rank := len(reveal(output.shape))) > MAX_RANK:
                raise ShapeError(f"an output would have rank {rank}; the limit is {MAX_RANK}")
        return result, resolved

    def variant(self, **statements: Any) -> "Operator":
        """Returns a copy with some statements replaced and no laws, which is not declared."""
        other = copy(self)
        other.statements, other.laws = replace(self.statements, **statements), []
        return other

    def tolerate(self, rtol: Bound, atol: Bound) -> "Operator":
        """States its tolerance, if either is given, so that its floats are no longer exact."""
        if tolerance := StatedTolerance(rtol, atol):
            self.tolerance = tolerance
            self.floats = "rounded" if self.floats == "exact" else self.floats
        return self

    def _state(self, **statements: Any) -> None:
        self.statements = replace(self.statements, **statements)
        self.stated_in = self.stated_in | {_declaring_module(self.module)}
        self.revision += 1

    def _add_law(
        self, name: str, also: Sequence["Operator"], on_values: bool
    ) -> Callable[[Function], Function]:
        if not isinstance(name, str):
            raise TypeError('a law needs a name: `.law("keeps every element")`')
        if name in (*PROOFS, "fuzz"):
            raise ValueError(f"a law cannot be named {name!r}, which is a check of every operator")

        def add(function: Function) -> Function:
            for owner in (self, *also):
                if any(law.name == name for law in owner.laws):
                    raise ValueError(f"{owner.name} already has a law named {name!r}")
                owner.laws.append(Law(name, function, self, on_values))
            self._state()
            return function

        return add

    def __repr__(self) -> str:
        return f"<operator {self.name}>"


@overload
def operator(rule: Callable[..., Any], /) -> Operator: ...
@overload
def operator(
    name: str | None = None,
    /,
    *,
    floats: Floats = "exact",
    view: bool = False,
    rtol: Bound = None,
    atol: Bound = None,
) -> Callable[[Callable[..., Any]], Operator]: ...
def operator(
    first: Any = None,
    /,
    *,
    floats: Floats = "exact",
    view: bool = False,
    rtol: Bound = None,
    atol: Bound = None,
) -> Any:
    """Declare an operator by its shape rule: `@operator`, or `@operator("name", ...)`.

    `floats` says how its float results compare with the reference's: "exact"; "rounded", within
    a few last digits; or "summed", in any order. A `view` returns its first input's memory.
    `rtol` and `atol` take the place of the tolerance that is measured for each case.
    """

    def declare(rule: Callable[..., Any]) -> Operator:
        name = first if isinstance(first, str) else rule.__name__
        return Operator(rule, name, floats, view).tolerate(rtol, atol)

    return declare(first) if callable(first) else declare


def as_outputs(result: Any) -> list[Any]:
    """Returns one result or several, as a list."""
    return list(result) if isinstance(result, list | tuple) else [result]


def require_few_outputs(count: int) -> None:
    """A rule whose attribute is the number of outputs calls this before it builds them."""
    if count > MAX_OUTPUTS:
        raise ShapeError(f"there would be {count} outputs; the limit is {MAX_OUTPUTS}")


def invoke(function: Callable[..., Any], arguments: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
    """Calls one of an operator's statements with those attributes that it names."""
    wanted = _keywords(function, len(arguments))
    return function(*arguments, **{k: v for k, v in attrs.items() if wanted is None or k in wanted})


@cache
def _keywords(function: Callable[..., Any], positional: int) -> frozenset[str] | None:
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return frozenset(
        parameter.name
        for position, parameter in enumerate(parameters)
        if parameter.kind is parameter.KEYWORD_ONLY or position >= positional
    )


def _running_module() -> FrameType | None:
    """Returns the frame of the module whose import is running, if any is."""
    frames = (frame for frame, _ in walk_stack(sys._getframe()))
    return next((frame for frame in frames if frame.f_code.co_name == "<module>"), None)


def _declaring_module(default: str) -> str:
    name = frame.f_globals.get("__name__") if (frame := _running_module()) else None
    return str(name) if name in sys.modules and name != "__main__" else default


def _is_rerun(earlier: CodeType | None, running: FrameType | None) -> bool:
    """Says whether a module's file is being run again, as by a reload or under a second name."""
    if earlier is None or running is None or running.f_code is earlier:
        return False
    files = earlier.co_filename, running.f_code.co_filename
    return all(map(os.path.isfile, files)) and os.path.samefile(*files)


def _coded(number: Any, codes: Sequence[int] | None) -> Any:
    """A symbolic size that equals a code is that code, as it would be on numbers."""
    return next((code for code in codes or () if fork(Size(number) == code)), number)
