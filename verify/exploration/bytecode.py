"""What can be read off a function's bytecode. No source is needed, so `exec` and lambdas work."""

import dis
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

UNKNOWN: Any = object()
ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
EXITS = ("RETURN_VALUE", "RETURN_CONST", "YIELD_VALUE")
_PREFIXES = ("EXTENDED_ARG", "PRECALL")
_NO_FALL_THROUGH = ("RETURN_VALUE", "RETURN_CONST", "RAISE_", "RERAISE", "JUMP_FOR", "JUMP_BACK")
_NO_RESULT = (
    *("LOAD_", "PUSH_NULL", "STORE_", "DELETE_", "POP_", "JUMP_", "END_", "RAISE_", "RERAISE"),
    *("NOP", "NOT_TAKEN", "RESUME", "KW_NAMES", "LIST_APPEND", "LIST_EXTEND", "SET_ADD", "COPY"),
    *("SWAP", "SET_UPDATE", "MAP_ADD", "DICT_"),
)
"""These compute nothing from the stack, so they take only as much as it shrinks by."""


@dataclass(eq=False)
class Instruction:
    name: str
    """That of the opcode, or for arithmetic the operator, such as `%`."""
    argument: Any
    line: int
    taken: int
    """The number of entries that it takes off the stack."""
    loads_callee: bool
    next: "Instruction | None"
    depth: int = -1
    """That of the stack before it runs."""
    handler: "Instruction | None" = None
    handler_depth: int = 0
    may_return: bool = False
    """If not, its function can only raise from here on."""

    @property
    def variables(self) -> tuple[str, ...]:
        return self.argument if isinstance(self.argument, tuple) else (self.argument,)


@lru_cache(maxsize=1024)
def instructions_of(code: CodeType) -> dict[int, Instruction]:
    """Returns the instructions by offset. A prefix counts as the instruction that it belongs to."""
    listed = list(dis.get_instructions(code))
    found: dict[int, Instruction] = {}
    edges: dict[Instruction, list[tuple[int, int]]] = {}  # offsets, with the change in depth
    later: Any = None
    for raw, after in zip(listed[::-1], [None, *listed[:0:-1]], strict=True):
        effect = 1 if raw.opname == "RETURN_GENERATOR" else _effect(raw, jump=False)
        if raw.opname in _PREFIXES:
            later.taken -= effect
            edges[later] = [(offset, change + effect) for offset, change in edges[later]]
        else:
            later = _instruction(raw, effect, later)
            falls_through = after and not raw.opname.startswith(_NO_FALL_THROUGH)
            edges[later] = [(after.offset, effect)] if after and falls_through else []
            if raw.opcode in dis.hasjrel:
                edges[later].append((raw.argval, _effect(raw, jump=True)))
        found[raw.offset] = later
    waiting = [(0, 0)]
    for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        waiting.append((entry.target, entry.depth + 1 + entry.lasti))
        for offset in found.keys() & range(entry.start, entry.end):
            found[offset].handler, found[offset].handler_depth = found[entry.target], entry.depth
    callers: dict[Instruction | None, list[Instruction]] = {}
    for offset, depth in waiting:
        if (instruction := found[offset]).depth < 0:
            instruction.depth = depth
            waiting += [(target, depth + change) for target, change in edges[instruction]]
            for successor in (instruction.handler, *(found[at] for at, _ in edges[instruction])):
                callers.setdefault(successor, []).append(instruction)
    returning = [instruction for instruction in edges if instruction.name in EXITS]
    for instruction in returning:
        if not instruction.may_return:
            instruction.may_return = True
            returning += callers.get(instruction, [])
    return found


def _effect(raw: dis.Instruction, jump: bool) -> int:
    return dis.stack_effect(raw.opcode, raw.arg, jump=jump)


def _instruction(raw: dis.Instruction, effect: int, later: Instruction | None) -> Instruction:
    name = raw.argrepr if raw.opname == "BINARY_OP" else raw.opname
    if name.startswith("BUILD_"):
        taken = 1 - effect
    elif name.startswith(_NO_RESULT) and name not in (*ATTRIBUTE_LOADS, "STORE_FAST_LOAD_FAST"):
        taken = max(-effect, 0)
    else:
        taken = 3 if name == "LOAD_SUPER_ATTR" else max(1 - effect, 1)
    line = (raw.positions and raw.positions.lineno) or 0
    return Instruction(name, raw.argval, line, taken, name == "LOAD_GLOBAL" and effect == 2, later)


@dataclass(eq=False, slots=True)
class Operand:
    """An entry of a frame's stack, which Python does not show, as the expression that made it."""

    instruction: Instruction
    frame: FrameType
    inputs: Sequence["Operand"] = ()
    position: int = -1
    """Which one it is, of two variables that one instruction loads."""
    returned: Any = UNKNOWN
    """What a call gave, where that matters and was seen."""

    @property
    def value(self) -> Any:
        """That of a constant or a dotted name. Any other is UNKNOWN."""
        name, argument, frame = self.instruction.name, self.instruction.argument, self.frame
        if name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            return argument
        if name == "LOAD_GLOBAL":
            return frame.f_globals.get(argument, frame.f_builtins.get(argument, UNKNOWN))
        if "LOAD_FAST" in name or name in ("LOAD_DEREF", "LOAD_NAME"):
            variable, code = self.instruction.variables[self.position], frame.f_code
            is_cell = "FAST" in name and variable in code.co_cellvars + code.co_freevars
            return UNKNOWN if is_cell else frame.f_locals.get(variable, UNKNOWN)
        if name in ("LOAD_ATTR", "LOAD_METHOD") and (owner := self.inputs[0].value) is not UNKNOWN:
            value = inspect.getattr_static(owner, argument, UNKNOWN)
            return UNKNOWN if inspect.isdatadescriptor(value) else value
        return self.returned

    @property
    def callee(self) -> "Operand | None":
        """What is called, if this is a call. A placeholder lies before or after it."""
        if self.instruction.name not in CALLS:
            return None
        first = self.inputs[0].instruction
        return self.inputs[first.loads_callee or first.name == "PUSH_NULL"]

    def calls(self, *functions: object) -> bool:
        """Returns whether this is a call of one of the functions."""
        called = self.callee.value if self.callee else UNKNOWN
        return any(called is function for function in functions)


class Activation:
    """One frame of the function, or of Python code that it calls, with a model of its stack."""

    def __init__(self, frame: FrameType) -> None:
        self.frame, self.instructions = frame, instructions_of(frame.f_code)
        self.instruction = self.instructions[0]
        self.stack: list[Operand] = []
        self.running = Operand(self.instruction, frame)
        """The result that the instruction is about to give."""

    def advance(self) -> None:
        """Brings the stack up to `instruction`, and takes off that instruction's inputs."""
        stack, done, instruction = self.stack, self.running, self.instruction
        last = done.instruction
        if instruction is last.handler:
            stack[last.handler_depth :], done = [], Operand(instruction, self.frame)
        elif last.name == "COPY":
            done = stack[-last.argument]
        elif last.name == "SWAP":
            stack[-1], stack[-last.argument] = stack[-last.argument], stack[-1]
        elif last.name.startswith("LOAD_FAST") and len(last.variables) == 2:
            stack.append(Operand(last, self.frame, position=0))
        stack += [done] * (instruction.depth - len(stack))
        kept = max(instruction.depth - instruction.taken, 0)
        self.running = Operand(instruction, self.frame, stack[kept : instruction.depth])
        del stack[kept:]
