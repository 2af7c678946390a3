"""Holding each verdict of `prove(program, assumptions)` against brute force."""

from collections import defaultdict
from functools import cache, reduce
from itertools import product
from math import prod
from typing import NamedTuple

from shapeproof import shapes
from shapeproof.codegen import ir
from shapeproof.shapes.symbolic.nodes import number, symbol
from shapeproof.verify.proofs.goals import Assumptions, extent_of
from shapeproof.verify.proofs.programs import prove

from . import vocabulary
from .findings import Findings
from .programs import ARGUMENTS, generate_program

_MOST_ITERATIONS = 5000
_compiled = cache(lambda text: compile(text, "<expression>", "eval"))


def examine_programs(seeds):
    findings = Findings()
    for seed in seeds:
        program = generate_program(seed)
        runs = [_Run(program, arguments) for arguments in _small_arguments(program)]
        findings.counts.update({"programs": 1, "calls brute-forced": len(runs)})
        for name, proof in prove(*_as_loop_ir(program)).items():
            findings.verdicts[name, proof.status] += 1
            faulty = [run.arguments for run in runs if name in run.faults]
            if proof.status == "proved" and faulty:
                findings.contradict(seed, "false proof", name, faulty[0])
            elif proof.status == "refuted":
                arguments = {argument: proof.model.get(argument, 0) for argument in ARGUMENTS}
                is_confirmed = _is_valid(program, arguments) and _Run(program, arguments).shows(
                    name
                )
                findings.note_counterexample(seed, name, is_confirmed, (arguments, proof.violation))
                findings.note_search(bool(faulty))
    return findings


def _small_arguments(program):
    shapes = [*product((0, 1, 2, 3, 5), (0, 1, 2, 5)), (program.largest, 1)]
    for (n, m), b in product(shapes, range(4)):
        strides = {(m, 1), (1, n), (m + 1, 1), (m - 1, 1), (1, 1), (0, 0)}
        for s, t in sorted(strides) if program.is_strided else [(0, 0)]:
            if _is_valid(program, arguments := dict(zip(ARGUMENTS, (n, m, b, s, t), strict=True))):
                yield arguments


def _is_valid(program, arguments):
    return all(eval(_compiled(fact), {}, arguments) for fact in program.facts)


class _Access(NamedTuple):
    is_write: bool
    path: tuple
    """The variable, kind and iteration of each loop around it."""


class _Run:
    """One run of a program on plain integers. `faults` names the obligations that it breaks."""

    def __init__(self, program, arguments):
        self.program, self.arguments, self.faults = program, arguments, set()
        self.names = vars(vocabulary) | arguments | {"narrow": self.narrow}
        self.by_element, self.by_address = defaultdict(list), defaultdict(list)
        self.iterations_left = _MOST_ITERATIONS
        vocabulary.observed = self.observed = vocabulary.Observations()
        try:
            for nest in program.nests:
                self.enter(nest, nest.loops, ())
        except ZeroDivisionError:
            self.faults.add("well-formed")
            return
        elements = self.by_element.items()
        written = [at for at, accesses in elements if any(x.is_write for x in accesses)]
        is_whole = len(written) == prod(arguments[size] for size in "nm")
        if program.role == "output" and not is_whole and self.iterations_left:
            self.faults.add("covered")

    def shows(self, name):
        """Returns whether the run breaks an obligation, or None if it was too long to tell."""
        is_overflow = name == "no-overflow" and self.observed.has_overflowed
        if is_overflow or not self.faults.isdisjoint({name, "well-formed"}):
            return True
        return False if self.iterations_left else None

    def value(self, text):
        return eval(_compiled(text), self.names)

    def narrow(self, value):
        if not -128 <= value < 128:
            self.faults.add("no-overflow")
        return value

    def enter(self, nest, loops, path):
        if loops:
            (variable, extent, kind), *inner = loops
            for iteration in range(self.value(extent)):
                if not self.iterations_left:
                    return
                self.iterations_left -= 1
                self.names[variable] = iteration
                self.enter(nest, inner, (*path, (variable, kind, iteration)))
        elif all(map(self.value, nest.mask)):
            for condition, coordinates in nest.reads:
                if self.value(condition):
                    self.touch(self.value(coordinates), _Access(False, path))
            self.touch(self.value(nest.coordinates), _Access(True, path))

    def touch(self, at, access):
        (row, column), (n, m, _, s, t) = at, self.arguments.values()
        others = self.by_address[row * s + column * t if self.program.is_strided else at]
        if any((access.is_write or x.is_write) and _are_concurrent(x, access) for x in others):
            self.faults.add("disjoint-writes")
        others.append(access)
        if not (0 <= row < n and 0 <= column < m):
            self.faults.add("in-bounds")
            return
        earlier = self.by_element[at]
        is_set = any(x.is_write and not _are_concurrent(x, access) for x in earlier)
        if self.program.role == "output" and not (access.is_write or is_set):
            self.faults.add("covered")
        earlier.append(access)


def _are_concurrent(first, second):
    """Returns whether the outermost loop in which two accesses differ runs them at once."""
    for one, other in zip(first.path, second.path, strict=False):
        if one != other:
            return one[0] == other[0] and one[1] != "serial"
    return False


def _as_loop_ir(program):
    """Returns the arguments of `prove`."""
    variables = [variable for nest in program.nests for variable, _, _ in nest.loops]
    names = vars(shapes) | {name: shapes.Size(symbol(name)) for name in (*ARGUMENTS, *variables)}
    names["narrow"] = lambda size: shapes.Size(ir.Narrow(size.expression, number(8)))

    def expression(text):
        value = eval(_compiled(text), names)
        return (value if isinstance(value, shapes.Condition) else shapes.Size(value)).expression

    def expressions(text):
        return tuple(size.expression for size in eval(_compiled(text), names))

    shape, strides = expressions("n, m"), expressions("s, t") if program.is_strided else None
    x = ir.Buffer("x", ir.INDEX, shape, "input")
    out = ir.Buffer("out", ir.INDEX, shape, program.role, strides=strides)

    def statement(nest):
        def added(total, read):
            load, zero = ir.Load(out, expressions(read[1])), ir.Constant(0, ir.INDEX)
            chosen = ir.Choose(ir.Test(expression(read[0])), load, zero)
            return ir.Apply("add", (total, chosen), ir.INDEX)

        at = expressions(nest.coordinates)
        built = ir.Store(out, at, reduce(added, nest.reads, ir.Load(x, at)))
        for condition in reversed(nest.mask):
            built = ir.If(ir.Test(expression(condition)), (built,))
        for variable, extent, kind in reversed(nest.loops):
            built = ir.Loop(symbol(variable), expression(extent), (built,), kind)
        return built

    facts, tensors = tuple(map(expression, program.facts)), (extent_of(shape, ir.INDEX),)
    assumptions = Assumptions(facts, tensors, integers=expressions("b, s, t"))
    return ir.Program("generated", (x, out), tuple(map(statement, program.nests))), assumptions
