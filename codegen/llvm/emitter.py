"""Writes the text of one LLVM function: registers, stack slots and structured control flow."""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")


class Register(NamedTuple):
    """A typed operand: a register or a literal."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


ARGUMENTS = Register("ptr", "%arguments")
REPORT = Register("ptr", "%report")
TASK = Register("i64", "%task")
VECTORISED = "; vectorised"
"""The first line of a module whose loops need no more work, which is most of LLVM's time."""


def integer(value: int, bits: int = 64) -> Register:
    """Returns a literal, wrapped to its width."""
    half = 1 << (bits - 1)
    return Register(f"i{bits}", str((value + half) % (2 * half) - half))


@dataclass
class Region:
    """The lines of one scope, and the registers that are usable throughout the rest of it."""

    lines: list[str] = field(default_factory=list)
    known: dict[Hashable, Register] = field(default_factory=dict)


class Emitter:
    def __init__(self) -> None:
        self.scopes = [Region()]
        self.declarations: dict[str, None] = {}
        self._serial = count()

    def line(self, text: str) -> None:
        self.scopes[-1].lines.append(f"  {text}")

    def emit(self, result: str, instruction: str) -> Register:
        register = Register(result, f"%r{next(self._serial)}")
        self.line(f"{register.name} = {instruction}")
        return register

    def unary(self, instruction: str, value: Register) -> Register:
        return self.emit(value.type, f"{instruction} {value}")

    def binary(self, instruction: str, left: Register, right: Register) -> Register:
        result = "i1" if instruction.startswith(("icmp", "fcmp")) else left.type
        return self.emit(result, f"{instruction} {left}, {right.name}")

    def select(self, test: Register, chosen: Register, otherwise: Register) -> Register:
        return self.emit(chosen.type, f"select {test}, {chosen}, {otherwise}")

    def convert(self, instruction: str, value: Register, target: str) -> Register:
        if value.type == target:
            return value
        return self.emit(target, f"{instruction} {value} to {target}")

    def call(
        self, result: str, function: str | Register, *operands: Register, flags: str = ""
    ) -> Register:
        """Calls an outside function, by its name or through a pointer."""
        if isinstance(function, str):
            types = ", ".join(operand.type for operand in operands)
            self.declarations[f"declare {result} @{function}({types})"] = None
            function = Register("ptr", f"@{function}")
        instruction = f"call {flags}{result} {function.name}({', '.join(map(str, operands))})"
        if result != "void":
            return self.emit(result, instruction)
        self.line(instruction)
        return Register(result, "")

    def load(self, result: str, pointer: Register) -> Register:
        return self.emit(result, f"load {result}, {pointer}")

    def store(self, value: Register, pointer: Register) -> None:
        self.line(f"store {value}, {pointer}")

    def element(self, kind: str, pointer: Register, offset: Register) -> Register:
        return self.emit("ptr", f"getelementptr {kind}, {pointer}, {offset}")

    def slot(self, kind: str, length: int = 1) -> Register:
        """Allocates stack memory. The optimiser turns a scalar one into registers."""
        register = Register("ptr", f"%s{next(self._serial)}")
        aligned = ", align 64" * (length > 1)  # so that no vector straddles two cache lines
        self.scopes[0].lines.insert(0, f"  {register.name} = alloca [{length} x {kind}]{aligned}")
        return register

    def find(self, key: Hashable) -> tuple[int, Register] | None:
        """Returns a register that is in scope, with the depth at which it was defined."""
        for depth, scope in enumerate(self.scopes):
            if key in scope.known:
                return depth, scope.known[key]
        return None

    @contextmanager
    def hoisted(self, depth: int) -> Iterator[None]:
        """Emit branch-free code into an outer scope, ahead of the construct that is open in it."""
        inner, self.scopes = self.scopes, self.scopes[: depth + 1]
        yield
        self.scopes = inner

    def branch(
        self,
        test: Register,
        chosen: Callable[[], None],
        otherwise: Callable[[], None] | None = None,
    ) -> None:
        label = next(self._serial)
        first, second = self._region(chosen), self._region(otherwise or (lambda: None))
        self.scopes[-1].lines += [
            f"  br {test}, label %then{label}, label %else{label}",
            *[f"then{label}:", *first, f"  br label %end{label}"],
            *[f"else{label}:", *second, f"  br label %end{label}"],
            f"end{label}:",
        ]

    def inline(self, fill: Callable[[], Result]) -> Result:
        """Emits straight-line code with a scope of its own."""
        self.scopes.append(Region())
        result, lines = fill(), self.scopes.pop().lines
        self.scopes[-1].lines += lines
        return result

    def loop(
        self, extent: Register, body: Callable[[Register], Register | None], is_scalar: bool = False
    ) -> None:
        """The body may return how many iterations it has taken, if that is not one."""
        label, counter = next(self._serial), self.slot("i64")
        hints = f", !llvm.loop !{label}" if is_scalar else ""
        if is_scalar:
            hint = '!{!"llvm.loop.isvectorized", i32 1}'
            self.declarations[f"!{label} = distinct !{{!{label}, {hint}}}"] = None
        index = Register("i64", f"%i{label}")
        steps = []
        lines = self._region(lambda: steps.append(body(index) or integer(1)))
        self.scopes[-1].lines += [
            f"  store i64 0, {counter}",
            f"  br label %head{label}",
            f"head{label}:",
            f"  {index.name} = load i64, {counter}",
            f"  %more{label} = icmp slt {index}, {extent.name}",
            f"  br i1 %more{label}, label %body{label}, label %end{label}",
            *[f"body{label}:", *lines],
            f"  %next{label} = add nuw nsw {index}, {steps[0].name}",
            f"  store i64 %next{label}, {counter}",
            f"  br label %head{label}{hints}",
            f"end{label}:",
        ]

    def leave_unless(self, test: Register, status: Callable[[], Register]) -> None:
        """Returns from the function, with what `status` emits, unless a test holds."""
        label = next(self._serial)
        leaving = self._region(lambda: self.line(f"ret {status()}"))
        self.line(f"br {test}, label %stay{label}, label %leave{label}")
        self.scopes[-1].lines += [f"leave{label}:", *leaving, f"stay{label}:"]

    def _region(self, fill: Callable[[], None]) -> list[str]:
        self.scopes.append(Region())
        fill()
        return self.scopes.pop().lines


class Lanewise(Emitter):
    """Emits code that is written for scalars on vectors. Its registers have their lanes' type."""

    def __init__(self, code: Emitter, count: int) -> None:
        self.code, self.count = code, count

    def vector(self, lane: Register) -> Register:
        name = lane.name if lane.name.startswith("%") else f"splat ({lane})"
        return Register(f"<{self.count} x {lane.type}>", name)

    def unary(self, instruction: str, value: Register) -> Register:
        return lane_of(self.code.unary(instruction, self.vector(value)))

    def binary(self, instruction: str, left: Register, right: Register) -> Register:
        result = self.code.binary(instruction, self.vector(left), self.vector(right))
        return Register("i1" if result.type == "i1" else left.type, result.name)

    def select(self, test: Register, chosen: Register, otherwise: Register) -> Register:
        return lane_of(self.code.select(*map(self.vector, (test, chosen, otherwise))))

    def convert(self, instruction: str, value: Register, target: str) -> Register:
        kind = f"<{self.count} x {target}>"
        return lane_of(self.code.convert(instruction, self.vector(value), kind))

    def call(
        self, result: str, function: str | Register, *operands: Register, flags: str = ""
    ) -> Register:
        name = re.sub(r"\.(?=[if]\d+\b)", f".v{self.count}", str(function))
        kind, vectors = f"<{self.count} x {result}>", map(self.vector, operands)
        return lane_of(self.code.call(kind, name, *vectors, flags=flags))


def lane_of(vector: Register) -> Register:
    return Register(vector.type.strip("<>").split()[-1], vector.name)
