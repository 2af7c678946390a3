"""Running a generated operator's text on one call, and noting the obligations that it breaks."""

import __future__

import ast
import math
from dataclasses import dataclass, field
from types import SimpleNamespace

from numpy import dtype as DType

from . import vocabulary
from .vocabulary import Observations, ShapeError, Tensor, loops, require


@dataclass
class Outcome:
    shape: tuple[int, ...] | None = None
    """That of the output, unless the rule refuses the call or divides by zero."""
    elements: list[float] | None = None
    """Those of the output, if the compute ran to its end."""
    faults: set[str] = field(default_factory=set)
    """The names of the checks that this call refutes."""
    is_beyond_limit: bool = False
    """Whether the output has 2^63 bytes, which every proof assumes that it does not."""
    observed: Observations = field(default_factory=Observations)


class _PlainPython(ast.NodeTransformer):
    """Turns what builds loops and choices into Python's own loops and choices."""

    latest_branch = None

    def visit_With(self, node):
        (item,) = self.generic_visit(node).items
        match item.context_expr:
            case ast.Call(ast.Name("loop" | "loops")):
                return ast.For(item.optional_vars, item.context_expr, node.body, [])
            case ast.Call(ast.Name("when"), [condition]):
                self.latest_branch = ast.If(condition, node.body, [])
                return self.latest_branch
            case ast.Call(ast.Name("otherwise")):
                self.latest_branch.orelse = node.body
                return None
        return node

    def visit_Call(self, node):
        match self.generic_visit(node):
            case ast.Call(ast.Name("select" | "where"), operands):
                return ast.IfExp(*operands)
        return node

    def visit_Compare(self, node):
        self.generic_visit(node)
        if not isinstance(node.ops[0], ast.Is | ast.IsNot):
            node.left, *node.comparators = map(_inspected, [node.left, *node.comparators])
        return node

    def visit_BinOp(self, node):
        if isinstance(self.generic_visit(node).op, ast.FloorDiv | ast.Mod):
            node.left, node.right = _inspected(node.left), _inspected(node.right)
        return node


def _inspected(operand):
    return ast.Call(ast.Name("inspected", ast.Load()), [operand], [])


class _Operator:
    """Stands for `ops.Operator`. A statement that is given again replaces the earlier one."""

    def __init__(self, rule, signature):
        self.rule, self.signature, self.kernel, self.laws = rule, signature, None, {}

    def compute(self, function):
        self.kernel = function

    def law(self, name):
        return lambda function: self.laws.update({name: function})

    def schedule(self, name):
        return lambda function: None

    def resolve(self, tensors, attrs):
        slots = list(zip(self.signature.slots(len(tensors)), tensors, strict=True))
        for slot, tensor in slots:
            require(slot.takes(tensor and tensor.shape), f"{slot.name} has the wrong rank")
        main = next(tensor for slot, tensor in slots if slot.name == "x")
        require(main.dtype.name in self.signature.dtypes, "x has the wrong dtype")
        return {x.name: x.resolve(attrs[x.name], main.rank) for x in self.signature.attributes}

    def __call__(self, *tensors, **attrs):
        return self.rule(*tensors, **self.resolve(tensors, attrs))


class Interpreter:
    def __init__(self, generated):
        def declare(rule):
            return _Operator(rule, generated.signatures[rule.__name__])

        tree = _PlainPython().visit(ast.parse(generated.declarations + generated.statements))
        flags = __future__.annotations.compiler_flag  # the signatures say what these do
        namespace = vars(vocabulary) | {"ops": SimpleNamespace(operator=declare)}
        exec(compile(ast.fix_missing_locations(tree), "<plain>", "exec", flags), namespace)
        self.operator = namespace["generated"]

    def tensors(self, call):
        """Returns the inputs of a call. Neighbouring elements differ, and so do the tensors."""

        def tensor(position, slot, shape):
            if slot.holds_indices:
                return Tensor(shape, DType("int32"), lambda offset: call.index)
            first = 7 * position + sum(shape)
            return Tensor(shape, DType(call.dtype), lambda offset: 1 + (first + offset) % 97)

        slots = self.operator.signature.slots(len(call.shapes))
        pairs = enumerate(zip(slots, call.shapes, strict=True))
        return [None if shape is None else tensor(at, slot, shape) for at, (slot, shape) in pairs]

    def run(self, call):
        outcome = self._run(call, wraps=False)
        if outcome.observed.has_overflowed and outcome.shape is not None and not outcome.faults:
            wrapped = self._run(call, wraps=True)
            is_alike = (wrapped.shape, wrapped.elements) == (outcome.shape, outcome.elements)
            if wrapped.shape is not None and not is_alike:
                outcome.faults.add("no-overflow")
        return outcome

    def _run(self, call, wraps):
        vocabulary.observed = Observations(wraps)
        outcome, tensors = Outcome(observed=vocabulary.observed), self.tensors(call)
        try:
            attrs = self.operator.resolve(tensors, call.attrs)
            result = self.operator.rule(*tensors, **attrs)
            if math.prod(max(size, 1) for size in result.shape) * result.dtype.itemsize >= 2**63:
                outcome.is_beyond_limit = True
                return outcome
            outcome.shape = result.shape
            if any(size < 0 for size in result.shape):
                outcome.faults.add("well-formed")
            outcome.faults |= self._broken_laws(result, tensors, attrs)
            if self.operator.kernel:
                self._compute(outcome, result.like(result.shape), tensors, attrs)
        except ShapeError:
            pass
        except ZeroDivisionError:
            outcome.faults.add("well-formed")
        if outcome.observed.has_left_bounds:
            outcome.faults.add("in-bounds")
        return outcome

    def _compute(self, outcome, result, tensors, attrs):
        if (returned := self.operator.kernel(result, *tensors, **attrs)) is not None:
            for at in loops(returned.shape):
                result[at] = returned[at]
        loops(result.shape)  # it notes an output that is too large to go through
        if not outcome.observed.has_skipped_iterations:
            outcome.elements = result.elements()
            if outcome.observed.has_used_unwritten or any(map(math.isnan, outcome.elements)):
                outcome.faults.add("covered")

    def _broken_laws(self, result, tensors, attrs):
        def holds(law, arbitrary):
            vocabulary.observed = Observations(arbitrary=arbitrary)
            try:
                return all(law(result, *tensors, **attrs))
            except (ShapeError, ZeroDivisionError):
                return False

        # Each `every` is compared with a size, so a law on it fails first at a small one or there.
        sizes = {*range(10), *result.shape, *(size for x in tensors if x for size in x.shape)}
        observed, broken = vocabulary.observed, set()
        for name, law in self.operator.laws.items():
            values = sizes if "every" in law.__code__.co_names else [0]
            if not all(holds(law, value) for value in values):
                broken.add(name)
        vocabulary.observed = observed
        return broken
