"""An operator that is a PyTorch custom op, an overload or a function, with nothing restated."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from traceback import walk_stack
from types import ModuleType
from typing import Any

from ...ops.declaration.signature import suggestion
from ...ops.declaration.tolerances import Bound, StatedTolerance
from ...shapes import ShapeError
from ...shapes.symbolic.nodes import All, Expr, conjuncts, names_in
from ...shapes.symbolic.parser import parse_condition
from .parameters import REQUIRED, Parameter, from_schema, from_types
from .registry import body_of, defined_in, fake_of, name_of, overload_of

OBLIGATIONS = ("in-bounds", "covered", "disjoint-writes", "no-overflow")
FAKE, FUZZ = "fake", "fuzz"
CHECKS = (*OBLIGATIONS, FAKE, FUZZ)
_MADE = "__shapeproof_operators__"
"""The name under which a module lists those that were made while it was imported."""


@dataclass(frozen=True, eq=False, repr=False)
class TorchOperator:
    """Made by `from_torch`."""

    name: str
    function: Callable[..., Any]
    """What is called: the overload if there is one, or else the function that was given."""
    parameters: tuple[Parameter, ...]
    schema: Any = None
    reference: Callable[..., Any] | None = None
    size_facts: tuple[Expr, ...] = ()
    """Conditions on the types' symbols and on the ints, which are symbols by their names."""
    value_facts: Mapping[str, Expr] = field(default_factory=dict)
    """For a tensor, a condition on each of its elements, for which its name is the symbol."""
    tolerance: StatedTolerance = field(default_factory=StatedTolerance)
    is_strict: bool = False
    """Whether it is a fault that the fake function accepts a call which the kernel refuses."""
    module: str = "__main__"
    """The module to load for it."""
    made_at: tuple[str, int] | None = None

    @property
    def body(self) -> Callable[..., Any] | None:
        """The Python function that does the work. A kernel in C++ has none."""
        return self.function if self.schema is None else body_of(self.function)

    @property
    def fake(self) -> Callable[..., Any] | None:
        """The fake function, if one was registered from Python."""
        return None if self.schema is None else fake_of(self.function)

    @property
    def summary(self) -> str:
        return (self.body and inspect.getdoc(self.body)) or str(self.schema or "")

    @property
    def stated(self) -> list[str]:
        """What the author has said of the calls besides their types, for a scope to repeat."""
        contiguous = [f"{x.name} is contiguous" for x in self.parameters if x.is_contiguous]
        return [*map(str, (*self.size_facts, *self.value_facts.values())), *contiguous]

    def __repr__(self) -> str:
        return f"<operator {self.name}>"


def from_torch(
    function: Callable[..., Any],
    /,
    *types: Any,
    reference: Callable[..., Any] | None = None,
    where: str | Iterable[str] = (),
    contiguous: bool | str | Iterable[str] = False,
    strict: bool = False,
    rtol: Bound = None,
    atol: Bound = None,
    name: str | None = None,
) -> TorchOperator:
    """Makes an operator of a custom op, an overload in `torch.ops`, or a function on tensors.

    Each type is a tensor's, such as "float32[M, N]", or "int", "float", "bool" or a plain value.
    `where` states facts about sizes, ints and elements, such as "0 <= labels < V". `contiguous`
    names the tensors that always are, or is True for all. With `strict`, the fake function must
    refuse whatever the kernel refuses.
    """
    if not callable(function):
        raise TypeError(f"expected a PyTorch operator or a function, not {function!r}")
    if reference is not None and not callable(reference):
        raise TypeError(f"the reference must be a function, not {reference!r}")
    overload = overload_of(function)
    schema = None if overload is None else overload._schema
    name = name or name_of(overload or function)
    try:
        parameters = from_types(function, types) if schema is None else from_schema(schema, types)
        parameters = _made_contiguous(parameters, contiguous)
        facts = _facts([where] if isinstance(where, str) else where, parameters)
        for lacking in (x for x in parameters if x.kind == "pinned" and x.value is REQUIRED):
            raise ShapeError(f"no value can be made up for {lacking.name}: give one as its type")
    except ShapeError as error:
        raise error.within(name) from None
    caller = sys._getframe(1)
    frames = (frame for frame, _ in walk_stack(caller) if frame.f_code.co_name == "<module>")
    names = next(frames, caller).f_globals
    is_imported = names.get("__name__") != "__main__" and names.get("__name__") in sys.modules
    made: list[TorchOperator] = names.setdefault(_MADE, []) if is_imported else []
    made.append(
        TorchOperator(
            next(x for x in _numbered(name) if all(x != other.name for other in made)),
            overload or function,
            tuple(parameters),
            schema,
            reference,
            *facts,
            StatedTolerance(rtol, atol),
            strict,
            (names if is_imported else caller.f_globals).get("__name__", "__main__"),
            (caller.f_code.co_filename, caller.f_lineno),
        )
    )
    return made[-1]


def made_in(module: ModuleType) -> list[TorchOperator]:
    """Returns those that `from_torch` made while a module was imported, and those that it names."""
    # `isinstance` would wake a lazy proxy.
    named = [value for value in vars(module).values() if type(value) is TorchOperator]
    return list(dict.fromkeys([*vars(module).get(_MADE, ()), *named]))


def custom_ops_of(module: ModuleType) -> list[TorchOperator]:
    """Returns an operator for each custom op that a module defines, and has made none of."""
    taken = [operator.function for operator in made_in(module)]
    return [
        TorchOperator(
            name_of(overload),
            overload,
            tuple(from_schema(overload._schema, ())),
            overload._schema,
            module=module.__name__,
        )
        for overload in defined_in(module)
        if overload not in taken
    ]


def _numbered(name: str) -> Iterator[str]:
    """Reports and replay files go by the name, and a function may be given with several types."""
    yield name
    yield from (f"{name}-{serial}" for serial in count(2))


def _made_contiguous(
    parameters: Sequence[Parameter], contiguous: bool | str | Iterable[str]
) -> list[Parameter]:
    tensors = [parameter.name for parameter in parameters if parameter.kind == "tensor"]
    if isinstance(contiguous, bool):
        contiguous = tensors * contiguous
    names = [contiguous] if isinstance(contiguous, str) else list(contiguous)
    for name in (name for name in names if name not in tensors):
        raise ShapeError(f"contiguous: there is no tensor {name!r}{suggestion(name, tensors)}")
    return [replace(x, is_contiguous=x.name in names) for x in parameters]


def _facts(
    texts: Iterable[str], parameters: Sequence[Parameter]
) -> tuple[tuple[Expr, ...], dict[str, Expr]]:
    """Returns the conditions on sizes and ints, and the condition on each tensor's elements."""
    types = [parameter.type for parameter in parameters if parameter.type is not None]
    sizes = {name for x in types for size in x.shape + (x.strides or ()) for name in names_in(size)}
    ints = {x.name for x in parameters if x.kind == "int" and not x.is_list}
    tensors = {parameter.name for parameter in parameters if parameter.kind == "tensor"}
    for name in sorted(sizes.intersection(x.name for x in parameters) - ints):
        raise ShapeError(f"{name} is both a size and an argument that is no int")
    of_sizes: list[Expr] = []
    of_values: dict[str, list[Expr]] = {}
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f'a fact is text, such as "0 <= labels < V", not {text!r}')
        for fact in conjuncts(parse_condition(text)):
            for name in sorted(names_in(fact) - (known := sizes | ints | tensors)):
                hint = suggestion(name, sorted(known))
                raise ShapeError(f"in {text!r}, {name} is no size, int or tensor{hint}")
            if len(about := names_in(fact) & tensors) > 1:
                raise ShapeError(f"`{fact}` is about two tensors, but a fact can bound only one")
            (of_values.setdefault(min(about), []) if about else of_sizes).append(fact)
    return tuple(of_sizes), {name: All(*facts) for name, facts in of_values.items()}
