"""The accesses that the front end's programs make in one call, to compare with Triton's own."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy

from ....codegen import ir
from ....shapes.symbolic import nodes
from ....shapes.symbolic.nodes import Expr
from ...proofs.walk import Access, walk
from ..traces import Trace
from .programs import translation_of
from .values import UnmodelledError

_KINDS = {"reads": "load", "writes": "store", "updates": "atomic"}
_REDUCTIONS = {
    sympy.Add: np.add,
    sympy.Mul: np.multiply,
    sympy.Pow: np.power,
    nodes.Min: np.minimum,
    nodes.Max: np.maximum,
    nodes.All: np.logical_and,
    nodes.Any: np.logical_or,
}


class Predicted(NamedTuple):
    kind: str
    program: tuple[int, int, int]
    line: int
    memory: str
    offset: int


def predicted_accesses(
    trace: Trace, model: Mapping[str, int], values: Mapping[str, Sequence[int]] | None = None
) -> list[set[Predicted]]:
    """Returns the accesses of each launch. `values` has the integers in each memory.

    It raises `UnmodelledError` if they depend on something that is not modelled.
    """
    translation = translation_of(trace)
    given, memories = values or {}, translation.findings.memories.items()
    tables = {table: np.asarray(given[name], np.int64) for table, name in memories if name in given}
    found = []
    for walked in translation.launches:
        if walked.stop:
            raise UnmodelledError(walked.stop)
        iterations = _Iterations(model, tables, translation.findings.causes)
        points = (x for x in walk(walked.program, lambda x: x) if isinstance(x, Access))
        found.append({each for access in points for each in iterations.of(access)})
    return found


class _Iterations(NamedTuple):
    model: Mapping[str, int]
    tables: Mapping[str, Any]
    causes: Mapping[str, str]

    def of(self, access: Access) -> Iterator[Predicted]:
        """Keeps a column for each loop variable, with a row for each iteration that is reached."""
        place, columns = access.place, {"": np.zeros(1, np.int64)}
        for depth in range(len(place.axes) + 1):
            for branch in (branch for branch in place.branches if branch.depth == depth):
                kept = self._column(branch.test, columns).astype(bool)
                columns = {name: column[kept] for name, column in columns.items()}
            for variable, extent in place.axes[depth : depth + 1]:
                counts = np.maximum(self._column(extent, columns), 0)
                columns = {name: np.repeat(column, counts) for name, column in columns.items()}
                starts = np.repeat(np.cumsum(counts) - counts, counts)
                columns[variable.name] = np.arange(len(starts)) - starts
        assert access.buffer.placement is not None
        line, memory = place.branches[-1].statement.source.line, access.buffer.placement.memory
        programs = [columns.get(f"program {axis}", columns[""]).tolist() for axis in range(3)]
        offsets = self._column(access.offset, columns).tolist()
        for x, y, z, offset in zip(*programs, offsets, strict=True):
            yield Predicted(_KINDS[access.verb], (x, y, z), line.number, memory, offset)

    def _column(self, expression: Expr, columns: dict[str, Any]) -> Any:
        with np.errstate(divide="ignore"):
            return np.broadcast_to(self._value(expression, columns), columns[""].shape)

    def _value(self, expression: Expr, columns: dict[str, Any]) -> Any:
        if expression.is_Symbol:
            name = expression.name
            return columns[name] if name in columns else np.int64(self.model[name])
        if not expression.args:
            return np.int64(expression.p if expression.is_Integer else expression is nodes.TRUE)
        if isinstance(expression, ir.Lookup):
            if (name := expression.args[0].name) not in self.tables:
                raise UnmodelledError(self.causes.get(name, f"`{name}` is not given"))
            table = np.append(self.tables[name], 0)  # a lane that is masked off may be anywhere
            return table.take(self._value(expression.args[1], columns), mode="clip")
        operands = [self._value(operand, columns) for operand in expression.args]
        if isinstance(expression, nodes.Select):
            return np.where(*operands)
        return reduce(_REDUCTIONS.get(type(expression)) or type(expression).apply, operands)
