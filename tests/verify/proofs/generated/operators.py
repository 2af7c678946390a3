"""The grammar of whole operators: stages under conditions, a way to write, laws and a schedule."""

from dataclasses import dataclass, replace
from random import Random

from . import signatures
from .signatures import Signature
from .stages import BOUND, Stage, Stages, function, indented

MOST_PARAMETERS = 4
"""Each one multiplies the structures that the prover goes through."""
IMPORTS = """\
from contextlib import suppress
from typing import Annotated, Literal

from shapeproof import ops
from shapeproof.codegen import *
from shapeproof.shapes import *
"""
IS_STATIC = """\
def is_static(tensor):
    try:
        per_axis(int, tensor.shape)
    except TypeError:
        return False
    return True
"""
IS_DEEP = """\
def is_deep(tensor, rank):
    try:
        return tensor.rank > rank
    except:
        return False
"""
DRAFT = "generated.compute(lambda result, *inputs: compute(result.shape, lambda at: 0))\n"


@dataclass(frozen=True)
class Generated:
    """The source of an operator named `generated`."""

    declarations: str
    """Its rule, and perhaps a draft of its compute, which runs before it is replaced."""
    statements: str
    signatures: dict[str, Signature]
    has_wrong_schedule: bool

    def __str__(self):
        return f"{IMPORTS}\n{self.declarations}\n{self.statements}"


def generate_operator(seed):
    random = Random(seed)
    dtypes = random.choice([("int32",), ("int32",), ("float32",), ("int32", "float64")])
    fault_rate, treats_axes_alike = random.choice([0, 0.1, 0.25]), random.random() < 0.4
    while True:
        generated = _Operators(random, dtypes, fault_rate, treats_axes_alike).operator()
        signature = generated.signatures["generated"]
        if len(signature.inputs) + len(signature.attributes) <= MOST_PARAMETERS:
            return generated


class _Operators(Stages):
    def operator(self):
        has_compute = self.chance(0.8)
        inner = self.declare_inner() if self.chance(0.35) else None
        makers = [self.stage] * self.random.choice([1, 1, 1, 2])
        if inner and self.chance(0.6):
            makers[-1] = lambda y: self.application(y, inner)
        y, rule, kernel = "x", [], []
        for make in makers:
            branches = self.branches(y, make, has_compute)
            source, y = y, self.name("y")
            for header, stage in branches:
                shape = stage.rule_shape or stage.shape
                lines = [*stage.requirements, *stage.setup, f"{y} = {source}.like({shape})"]
                rule += _under(header, lines)
                tensor = f"{y} = compute({stage.shape}, lambda at: {stage.element})"
                kernel += _under(header, [*stage.setup, tensor])
        self.order_inputs()
        self.signatures["generated"] = self.signature
        parameters = f"result, {self.signature.names()}"
        statements = [
            function(f"generated.law('law {serial}')", "_", parameters, self.law(inner))
            for serial in range(self.random.choice([0, 1, 1, 2]))
        ]
        schedule = self.schedule() if has_compute and self.chance(0.4) else []
        if has_compute:
            statements.append(
                function("generated.compute", "_", parameters, kernel + self.writes(y))
            )
        if schedule:
            statements.append(function("generated.schedule('drawn')", "_", "schedule", schedule))
        declaration = function("ops.operator", "generated", self.signature, [*rule, f"return {y}"])
        draft = DRAFT if has_compute and self.chance(0.1) else ""
        declarations = "\n".join(filter(None, [*self.definitions, declaration, draft]))
        is_wrong = any("knowing" in line and ">=" in line for line in schedule)
        return Generated(declarations, "\n".join(statements), self.signatures, is_wrong)

    def branches(self, y, make, has_compute):
        """Returns one stage, or two, each with the line that heads its branch."""
        kinds = [*["always"] * 6, "flag", "flag", "mode", "axis", "axis", "rank", "rank", "dtype"]
        # Only a rule can decide, or catch a refusal.
        kind = self.random.choice(
            kinds if has_compute else [*kinds, *["decide", "static", "try"] * 2]
        )
        if kind == "always":
            return [("", make(y))]
        other = self.every_axis(y) if self.chance(0.5) else Stage(f"{y}.shape", f"{y}[at]")
        match kind:
            case "try":
                return [("try:", make(y)), ("except ShapeError:", other)]
            case "axis":
                axis = self.attribute(signatures.axis, "axis")
                self.widen(signatures.choice, None)
                tests = [f"isinstance({axis}, int)", f"type({axis}) is int", f"{axis} is not None"]
                test = self.random.choice(tests)
                return [(f"if {test}:", self.sliced_axis(y, axis=axis)), ("else:", other)]
            case "flag":
                test = self.attribute(signatures.choice, "flag", False, True)
            case "mode":
                test = f"{self.attribute(signatures.choice, 'mode', 'a', 'b', 'c')} == 'c'"
            case "rank":
                self.definitions.append(IS_DEEP)
                deep = f"{y}.rank > {(rank := self.threshold())}"
                tests = [deep, f"is_deep({y}, {rank})", f"isinstance({y}.shape, tuple) and {deep}"]
                test = self.random.choice(tests)
            case "dtype":
                test = "x.dtype.itemsize == 8"
            case "decide":
                test = f"decide(total({y}.shape) > 2)"
            case _:
                self.definitions.append(IS_STATIC)
                test = f"is_static({y})"
        stage = make(y)
        if kind == "mode" and self.chance(0.3):  # like a layout that only high ranks have
            stage.requirements.insert(0, self.always_require(f"{y}.rank > {BOUND}"))
        return [(f"if {test}:", stage), ("else:", other)]

    def order_inputs(self):
        if len(self.signature.dtypes) == 1:  # else the others are `like` x, which must come first
            self.random.shuffle(self.signature.inputs)
        self.signature.inputs.sort(key=lambda tensor: tensor.is_variadic)
        if (last := self.signature.inputs[-1]).is_optional:
            self.signature.inputs[-1] = replace(last, has_default=self.chance(0.5))

    def writes(self, y):
        """Returns the lines that put the tensor `y` into the output."""

        def mapped(formula):
            return f"along(result.shape, lambda n, i: {formula}, at)"

        def nest(*body, size="n"):
            return [f"with loops(per_axis(lambda n: {size}, result.shape)) as at:", *indented(body)]

        whole, copy = f"compute(result.shape, lambda at: {y}[at])", f"result[at] = {y}[at]"
        if self.chance(0.35):
            return [f"return {whole}"]
        clear = [] if self.chance(3 * self.fault_rate) else nest("result[at] = 0")
        flat = f"with loop({self.off_by_one('product(result.shape)')}) as i: result.flat[i] = 0"
        mirrored, half = mapped(self.off_by_one("n - 1 - i")), mapped("i // 2")
        cut = self.off_by_one("1")
        rest = [] if self.is_faulty() else ["with otherwise(): result[at] = 0"]
        held = ["old = scratch(result.shape, result.dtype)", *nest("old[at] = result[at]")]
        alike = [
            nest(copy, size=self.off_by_one("n", "result")),
            nest(f"result[{mirrored}] = {y}[at]"),
            [
                *nest(f"result[{mapped('2 * i')}] = {y}[at]", size="ceil_divide(n, 2)"),
                *nest(f"result[{mapped('2 * i + 1')}] = {y}[at]", size="n // 2"),
            ],
            [*clear, f"return result + {whole}"],
            [*clear, f"return result + {whole}"],
            [*clear, *nest(f"result[at] += {y}[at]")],
            [*clear, *nest("old = Local(result[at])", f"result[at] = old.value + {y}[at]")],
            [*clear, *held, *nest(f"result[at] = old[at] + {y}[at]")],
            [*clear, *nest(f"result.accumulate({half}, {y}[at])")],
            [*clear, *nest(f"result[{half}] = {y}[at]")],
            [*clear, *nest(f"result[at] = {y}[at] + result[{mapped('maximum(i - 1, 0)')}]")],
            [*nest(f"result[at] += {y}[at]"), *nest(copy)],
            nest(f"with when({y}[at] > 5): {copy}", *rest),
        ]
        positional = [
            nest(f"with when(total(at) < 1): {copy}", f"with when(total(at) >= {cut}): {copy}"),
            [flat, *nest(f"result.accumulate(at, {y}[at])")],
        ]
        return self.random.choice(alike if self.treats_axes_alike else alike + 2 * positional)

    def law(self, inner):
        """Returns the body of a law. Nothing sees to it that the law is true."""
        left, right = "result", "x"
        if inner and self.chance(0.8):
            left, right = self.random.choice(["result", "x"]), self.apply(inner, "x")
        sign = self.random.choice(["<=", ">=", ">=", "=="])
        first, second = (f"within(i, total({tensor}.shape[:1]))" for tensor in (left, right))
        per_axis = [f"return per_axis(lambda a, b: a {sign} b, {left}.shape, {right}.shape)"]
        options = [
            per_axis,
            [f"yield {left}.rank {sign} {right}.rank"],
            ["yield result.rank >= 0", f"yield total({left}.shape) {sign} total({right}.shape)"],
            ["i = every('i')", f"yield implies({first}, {second})"],
        ]
        return per_axis if self.treats_axes_alike else self.random.choice(options)

    def schedule(self):
        """Returns the body of a schedule. A step that does not fit the loops is left out."""
        lines = []
        for _ in range(self.random.randint(1, 4)):
            position, factor = self.random.choice([0, 0, 1, -2, -1]), self.random.choice([2, 3, 4])
            loop, inner = f"schedule.loops[{position}]", f"schedule.loops[{position + 1}]"
            extent, sign = f"schedule.extent({loop})", ">=" if self.is_faulty() else "=="
            steps = [
                f"split({loop}, {factor})",
                f"reorder(*schedule.split({loop}, {factor})[:1], {inner})",
                f"reorder({inner}, {loop})",
                f"fuse({loop}, {inner})",
                *[f"parallel({loop})"] * 3,
                "vectorise(schedule.loops[-1])",
                f"vectorise(schedule.split(schedule.loops[-1], {factor})[1])",
                f"unroll(schedule.split({loop}, {factor})[1])",
                f"distribute({loop})",
                f"partition({loop}, Size({loop}) < {factor})",
                f"specialise({loop}, {extent} {sign} 2, knowing=[({extent}, 2)])",
                f"accumulate(schedule.loops[-1], schedule.split(schedule.loops[-1], {factor})[1:])",
                f"pack('x', (inner := schedule.split(schedule.loops[-1], {factor})[1]), [inner])",
            ]
            step = f"schedule.{self.random.choice(steps)}"
            lines += ["with suppress(ScheduleError, IndexError):", *indented([step])]
        return lines


def _under(header, lines):
    return [header, *indented(lines)] if header else lines
