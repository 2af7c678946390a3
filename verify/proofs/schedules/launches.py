"""The check that scheduled programs can be lowered and launched.

Lowering takes longer than all the proofs of a program. It refuses one only for a construct that it
does not support, or for a name that has no value. So a program is lowered if it has such a name, or
a construct that has not yet been lowered in that kind of loop.
"""

from collections import defaultdict
from collections.abc import Collection

from ....codegen import ir
from ....codegen.kernel import require_launchable
from ....codegen.rewriting import parts
from ....shapes.symbolic.nodes import Expr, memoised, names_in


class Launches:
    def __init__(self) -> None:
        self._lowered: dict[str, set[object]] = defaultdict(set)

    def require(self, program: ir.Program, attributes: Collection[str]) -> None:
        """Raises what `require_launchable` does."""
        outline = _Outline(program, attributes)
        is_known = all(own <= self._lowered[kind] for kind, own in outline.constructs.items())
        if outline.has_unbound_name or not is_known:
            require_launchable(program, attributes)
            for kind, own in outline.constructs.items():
                self._lowered[kind] |= own


class _Outline:
    def __init__(self, program: ir.Program, attributes: Collection[str]) -> None:
        self.constructs: dict[str, set[object]] = defaultdict(set)
        """By the kind of the innermost loop around them."""
        self.has_unbound_name = False
        tensors = program.with_role("input", "mutated", "output")
        given = set(attributes).union(*(_contents(x.shape)[0] for x in tensors))
        for buffer in program.buffers:
            self.sizes(buffer.shape, given, self.constructs[""])
        for team in program.teams:
            self.sizes((team.work, *team.extents), given, self.constructs[""])
        self._known_shapes = {id(buffer.shape) for buffer in program.buffers}
        shares = (share.name for team in program.teams for share in team.shares)
        self.block(program.body, given.union(shares), self.constructs[""])

    def block(self, block: ir.Block, bound: set[str], found: set[object]) -> None:
        for statement in block:
            if isinstance(statement, ir.Loop):
                found.add(statement.kind)
                self.sizes((statement.extent,), bound, found)
                inside = bound | {statement.variable.name}
                self.block(statement.body, inside, self.constructs[statement.kind])
                continue
            found.add(type(statement))
            for term in ir.terms_of(statement):
                self.term(term, bound, found)
            match statement:
                case ir.Store():
                    self.element(statement, bound, found)
                case ir.If():
                    self.block(statement.body, bound, found)
                    self.block(statement.otherwise, bound, found)
                case ir.Let(named) | ir.Bind(named):
                    bound = bound | {named.name}

    def term(self, root: ir.Term, bound: set[str], found: set[object]) -> None:
        for term in ir.subterms(root):
            found.add((type(term), dtype := term.dtype.name))
            match term:
                case ir.Load():
                    self.element(term, bound, found)
                case ir.Apply():
                    found.add((term.primitive, dtype, *(x.dtype.name for x in term.operands)))
                case ir.Index(expression) | ir.Test(expression):
                    self.sizes((expression,), bound, found)
                case ir.Named():
                    self.has_unbound_name |= term.name not in bound
                case ir.Constant():
                    found.add((repr(term.value), dtype))

    def element(self, access: ir.Load | ir.Store, bound: set[str], found: set[object]) -> None:
        buffer = access.buffer
        found.add((buffer.role, buffer.dtype.name, buffer.strides is None))
        self.sizes(access.coordinates, bound, found)
        if id(buffer.shape) not in self._known_shapes:
            self.sizes(buffer.shape, bound, found)

    def sizes(self, expressions: tuple[Expr, ...], bound: set[str], found: set[object]) -> None:
        names, nodes = _contents(expressions)
        found |= nodes
        self.has_unbound_name |= not names <= bound


@memoised
def _contents(expressions: tuple[Expr, ...]) -> tuple[frozenset[str], frozenset[type]]:
    """Returns the names in some expressions, and the types of their nodes."""
    nodes = frozenset(type(part) for expression in expressions for part in parts(expression))
    return frozenset().union(*map(names_in, expressions)), nodes
