"""Proving a program, whatever it was made from."""

from collections.abc import Callable, Iterable, Sequence

from ...codegen import ir
from .coverage import covered
from .goals import Assumptions, Goal, Strided
from .obligations import in_bounds, no_overflow, well_formed
from .offsets.obligations import offset_goals
from .proof import Proof
from .races import disjoint_writes
from .walk import Access, Point, walk

Obligation = Callable[[ir.Program, list[Point], Assumptions], Iterable[Goal]]
OBLIGATIONS: dict[str, Obligation] = {
    "well-formed": well_formed,
    "in-bounds": lambda _, points, assumptions: in_bounds(assumptions.facts, points),
    "covered": covered,
    "no-overflow": lambda _, points, assumptions: no_overflow(assumptions.facts, points),
    "disjoint-writes": lambda _, points, assumptions: disjoint_writes(assumptions.facts, points),
}


def prove(
    program: ir.Program, assumptions: Assumptions, proofs: Sequence[Proof] | None = None
) -> dict[str, Proof]:
    """Proves each obligation for all the arguments that meet the assumptions.

    With `proofs`, it adds this program's goals to those, as when one call runs several programs.
    All but `no-overflow` take integers to be exact. Under `Strided` assumptions, each buffer has a
    placement and is addressed by offsets.
    """
    proofs = list(map(Proof, OBLIGATIONS)) if proofs is None else proofs
    points = walk(program, assumptions.resolved)
    for proof in proofs:
        if isinstance(assumptions, Strided):
            proof.decide(offset_goals(proof.name, program, points, assumptions), assumptions)
        else:
            proof.decide(OBLIGATIONS[proof.name](program, points, assumptions), assumptions)
        if proof.name == "in-bounds":
            accesses = [point for point in points if isinstance(point, Access)]
            proof.counts["accesses"] += sum(access.buffer.role != "local" for access in accesses)
            proof.counts["guarded_accesses"] += sum(x.depends_on_values for x in accesses)
    return {proof.name: proof for proof in proofs}
