"""The check that scheduled programs can be lowered and launched.

Lowering takes longer than all the proofs of a program. It refuses one only for a construct that it
does not support, or for a name that has no value. So a program is lowered if it has a new set of
constructs, or any such name.
"""

from collections.abc import Collection

from ....codegen import ir
from ....codegen.kernel import require_launchable
from ....codegen.rewriting import parts
from ....shapes.symbolic.nodes import Expr, memoised, names_in


class Launches:
    def __init__(self) -> None:
        self._lowered: set[frozenset[object]] = set()

    def require(self, program: ir.Program, attributes: Collection[str]) -> None:
        """Raises what `require_launchable` does."""
        outline = _Outline(program, attributes)
        constructs = frozenset(outline.constructs)
        if outline.has_unbound_name or constructs not in self._lowered:
            require_launchable(program, attributes)
            self._lowered.add(constructs)


class _Outline:
    def __init__(self, program: ir.Program, attributes: Collection[str]) -> None:
        self.constructs: set[object] = set()
        self.has_unbound_name = False
        tensors = program.with_role("input", "mutated", "output")
        given = set(attributes).union(*(_contents(x.shape)[0] for x in tensors))
        for buffer in program.buffers:
            self.sizes(buffer.shape, given)
        for team in program.teams:
            self.sizes((team.work, *team.extents), given)
        self._known_shapes = {id(buffer.shape) for buffer in program.buffers}
        self.block(program.body, given.union(x.name for y in program.teams for x in y.shares))

    def block(self, block: ir.Block, bound: set[str]) -> None:
        for statement in block:
            if isinstance(statement, ir.Loop):
                self.constructs.add(statement.kind)
                self.sizes((statement.extent,), bound)
                self.block(statement.body, bound | {statement.variable.name})
                continue
            self.constructs.add(type(statement))
            for term in ir.terms_of(statement):
                self.term(term, bound)
            match statement:
                case ir.Store():
                    self.element(statement, bound)
                case ir.If():
                    self.block(statement.body, bound)
                    self.block(statement.otherwise, bound)
                case ir.Let(named) | ir.Bind(named):
                    bound = bound | {named.name}

    def term(self, root: ir.Term, bound: set[str]) -> None:
        for term in ir.subterms(root):
            self.constructs.add((type(term), term.dtype.name))
            match term:
                case ir.Load():
                    self.element(term, bound)
                case ir.Apply():
                    dtypes = (x.dtype.name for x in (term, *term.operands))
                    self.constructs.add((term.primitive, *dtypes))
                case ir.Index(expression) | ir.Test(expression):
                    self.sizes((expression,), bound)
                case ir.Named():
                    self.has_unbound_name |= term.name not in bound
                case ir.Constant():
                    self.constructs.add((repr(term.value), term.dtype.name))

    def element(self, access: ir.Load | ir.Store, bound: set[str]) -> None:
        buffer = access.buffer
        self.constructs.add((buffer.role, buffer.dtype.name, buffer.strides is None))
        self.sizes(access.coordinates, bound)
        if id(buffer.shape) not in self._known_shapes:
            self.sizes(buffer.shape, bound)

    def sizes(self, expressions: tuple[Expr, ...], bound: set[str]) -> None:
        names, nodes = _contents(expressions)
        self.constructs |= nodes
        self.has_unbound_name |= not names <= bound


@memoised
def _contents(expressions: tuple[Expr, ...]) -> tuple[frozenset[str], frozenset[type]]:
    """Returns the names in some expressions, and the types of their nodes."""
    nodes = frozenset(type(part) for expression in expressions for part in parts(expression))
    return frozenset().union(*map(names_in, expressions)), nodes
