"""Which loops may take their iterations in another order."""

from collections import Counter, defaultdict
from enum import IntEnum

from ...shapes.symbolic.nodes import Expr, names_in
from .. import ir
from ..rewriting import accesses, actions, names_defined, offset_from


class Order(IntEnum):
    FIXED = 0
    """An iteration may need what an earlier one wrote."""
    SUMMED = 1
    """Iterations meet only in sums, so another order changes only the rounding."""
    FREE = 2
    """No iteration touches what another writes."""


def orders(body: ir.Block) -> dict[Expr, Order]:
    """Returns the order that each loop needs, by its variable. In doubt it is the fixed one."""
    everywhere = Counter(load.buffer.name for load, _ in accesses(body))
    varying, found = names_defined(body), dict[Expr, Order]()
    for loop in ir.statements(body):
        if isinstance(loop, ir.Loop) and loop.variable not in found:
            shared = _shared_writes(loop.body, everywhere)
            for inner in ir.perfect_nest(loop):
                needs = (
                    Order.FREE if _is_apart(loads, inner.variable, varying) else otherwise
                    for loads, otherwise in shared
                )
                found[inner.variable] = min(needs, default=Order.FREE)
    return found


def _shared_writes(body: ir.Block, everywhere: Counter[str]) -> list[tuple[list[ir.Load], Order]]:
    """Returns the accesses to each written buffer that iterations share, and the order needed."""
    touched: dict[str, list[ir.Load]] = defaultdict(list)
    for load, _ in accesses(body):
        touched[load.buffer.name].append(load)
    stores = [action for action in actions(body) if isinstance(action, ir.Store)]
    sums = Counter(store.buffer.name for store in stores if ir.addend(store))
    return [
        (touched[name], Order.SUMMED if len(touched[name]) == 2 * sums[name] else Order.FIXED)
        for name, role in {store.buffer.name: store.buffer.role for store in stores}.items()
        if role != "local" or len(touched[name]) < everywhere[name]
    ]


def _is_apart(loads: list[ir.Load], variable: Expr, varying: set[str]) -> bool:
    """Says whether some axis tells the iterations apart, in the same way for every access."""
    buffer = loads[0].buffer
    if any(load.buffer != buffer for load in loads) or any(
        names_in(size) & varying for size in buffer.shape
    ):
        return False
    axes = zip(*(load.coordinates for load in loads), strict=True)
    offsets = (offset_from(axis[0], variable) for axis in axes if len(set(axis)) == 1)
    return any(offset is not None and varying.isdisjoint(names_in(offset)) for offset in offsets)
