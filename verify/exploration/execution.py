"""A run on symbolic integers, with an eye on what those integers cannot notice themselves."""

from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from ...shapes import Size
from ...shapes.symbolic.evaluate import evaluate
from ...shapes.symbolic.nodes import Expr, symbol
from .bytecode import ATTRIBUTE_LOADS, UNKNOWN, Activation, Operand
from .containers import SymbolicSet
from .integers import SymbolicInt, active
from .monitor import Monitor
from .path import IN_A_SET, READS_TEXT, UNSTEADY, Branching, Inputs, Start, distinct
from .stand_ins import BY_IDENTITY, stand_in


class Execution(Branching):
    """One path. Its `result` has an expression in place of each symbolic integer."""

    def __init__(self, function: Callable[..., Any], inputs: Inputs, start: Start) -> None:
        super().__init__(inputs, start)
        self.function = function
        self._replaced: tuple[dict[str, Any], str, Any] | None = None
        self._just_stored: Operand | None = None
        """The store of a set of sizes, whose variable then gets our kind of set."""
        token = active.set(self)
        try:
            numbers = {name: SymbolicInt(Size(symbol(name))) for name in inputs.names}
            self.run(function, inputs.arguments(numbers))
        finally:
            active.reset(token)
            self._restore()
        self._symbolic_result = self.result
        self.result = self._result_with(lambda size: size)
        if len(self.conditions) < len(start.prefix):
            self.note_doubt(UNSTEADY)
        if self.refusing_depth and (self.has_recovered or self.refusal is None):
            self.note_doubt("cannot follow an exception that a library swallows")

    @property
    def summary(self) -> object:
        return self.conditions, self.refusal is None, repr(self.result)

    def replays(self) -> bool:
        """Returns whether plain integers run the same instructions, to the same end."""
        self.replay = replay = Monitor().run(
            self.function, self.inputs.arguments(distinct(self.model))
        )
        if replay.doubt or replay.footprint != self.footprint:
            return False
        if self.refusal is not None or replay.refusal is not None:
            is_same = self.refusing_depth or type(self.refusal) is type(replay.refusal)
            return bool(is_same) and replay.refusal is not None
        return repr(self._result_with(lambda x: evaluate(x, self.model))) == repr(replay.result)

    def observe(self, activation: Activation, event: str, value: Any) -> None:
        if self._replaced:
            self._restore()
        if stored := self._just_stored:
            variables, name = stored.frame.f_locals, stored.instruction.argument
            variables[name], self._just_stored = SymbolicSet(variables[name]), None
        if self.refusing_depth:
            return
        if event == "opcode":
            activation.advance()
            self._inspect(activation.running)
        texts = self._messages
        if texts.operands and not texts.observe(self.activations, activation.running, event, value):
            self.note_doubt(READS_TEXT)

    def stand_in(self, function: object) -> Callable[..., Any] | None:
        """Returns our version of a function that a global name stands for."""
        return stand_in(function)

    def _inspect(self, running: Operand) -> None:
        name = running.instruction.name
        if name == "LOAD_GLOBAL":
            self._replace(running)
        elif name == "IS_OP":
            kinds = set(map(_possible_type, running.inputs))
            if SymbolicInt in kinds and kinds <= {SymbolicInt, int}:
                self.note_doubt("cannot follow `is` between what may be sizes")
        elif (callee := running.callee) and not _is_global(callee) and running.calls(*BY_IDENTITY):
            self.note_doubt(f"cannot follow `{callee.value.__name__}` through a variable")
        if self._unhashed and not self._unhashed.isdisjoint(running.inputs):
            if running.frame.f_code.co_name == "<setcomp>":  # it has a frame up to Python 3.11
                self._unhashed.add(self.activations[-2].running)
            elif name == "STORE_FAST":
                self._just_stored = running
            elif not (running.calls(len) and running.inputs[0].instruction.loads_callee):
                self.note_doubt(f"cannot follow {IN_A_SET}")

    def _replace(self, load: Operand) -> None:
        """Makes a global name stand for our version of a function, for this one instruction."""
        value, later, found = load.value, load.instruction.next, None
        if later and later.name in ATTRIBUTE_LOADS:
            member = vars(value).get(later.argument) if type(value) is ModuleType else None
            if ours := self.stand_in(member):
                found = SimpleNamespace(**{later.argument: ours})
        elif load.instruction.loads_callee:
            found = self.stand_in(value)  # type: ignore[assignment]
        if found is not None:
            names, name = load.frame.f_globals, load.instruction.argument
            self._replaced, names[name] = (names, name, names.get(name, UNKNOWN)), found

    def _restore(self) -> None:
        if self._replaced:
            (names, name, value), self._replaced = self._replaced, None
            if value is UNKNOWN:
                del names[name]
            else:
                names[name] = value

    def _result_with(self, change: Callable[[Expr], Any]) -> Any:
        def changed(value: Any) -> Any:
            if type(value) is list:
                return list(map(changed, value))
            is_ours = type(value) is SymbolicInt and value._path is self
            return change(value._held.expression) if is_ours else value

        return changed(self._symbolic_result)


def _possible_type(operand: Operand) -> type:
    if operand.calls(type) or operand.instruction.argument in ("__class__", "dtype"):
        return type
    return SymbolicInt if operand.value is UNKNOWN else type(operand.value)


def _is_global(callee: Operand) -> bool:
    """Returns whether it is a global name, or its attribute, for which there may be a stand-in."""
    return (callee.inputs or [callee])[0].instruction.name == "LOAD_GLOBAL"
