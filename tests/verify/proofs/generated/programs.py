"""The grammar of loop programs such as a GPU launch has: grids, masks, strides and narrow indices.

Its expressions are text, in the sizes `n` and `m`, the block `b`, and the strides `s` and `t`.
"""

from dataclasses import dataclass
from random import Random

ARGUMENTS = ("n", "m", "b", "s", "t")


@dataclass(frozen=True)
class Nest:
    """Loops around one masked store to `out`, of `x` at the same place plus some reads of `out`."""

    loops: list[tuple[str, str, str]]
    """The variable, extent and kind of each."""
    mask: list[str]
    coordinates: str
    reads: list[tuple[str, str]]
    """The condition and the coordinates of each."""


@dataclass(frozen=True)
class Program:
    """Both of its tensors have the shape `(n, m)`."""

    facts: list[str]
    nests: list[Nest]
    is_strided: bool
    role: str
    largest: int
    """A value of `n` at which narrow indices may wrap."""


def generate_program(seed):
    return _Programs(Random(seed)).program()


class _Programs:
    def __init__(self, random):
        self.random, self.fault_rate = random, random.choice([0, 0.05, 0.15])
        self.is_narrow, self.is_strided = random.random() < 0.3, random.random() < 0.3
        # Z3 can take minutes over a product of a block and a stride that are both symbols.
        self.blocks = ["2", "4"] if self.is_strided else ["b", "b", "2", "4"]

    def either(self, right, *wrong):
        return self.random.choice(wrong) if self.random.random() < self.fault_rate else right

    def program(self):
        largest = self.random.choice([100, 120, 126, 127, 128, 129]) if self.is_narrow else 9
        facts = ["n >= 0", "m >= 0", self.either("b >= 1", "b >= 0"), "s >= 0", "t >= 0"]
        facts += [f"n <= {largest}", "m <= 5", "b <= 4"] if self.is_narrow else []
        if self.is_strided:
            dense = self.random.choice([["t == 1", "s >= m"], ["s == 1", "t >= n"]])
            facts += self.either(dense, dense[:1], ["t == 1", "s >= m - 1"], [])
        nests = [self.nest(serial) for serial in range(self.random.choice([1, 1, 2]))]
        role = self.random.choice(["output", "output", "output", "mutated"])
        return Program(facts, nests, self.is_strided, role, largest)

    def nest(self, serial):
        if self.random.random() < 0.2:
            loops, mask, flat = self.traversal("(n * m)", f"f{serial}")
            row, column = f"({flat}) // m", f"({flat}) % {self.either('m', 'n')}"
        else:
            loops, mask, row = self.traversal("n", f"i{serial}")
            inner, inner_mask, column = self.traversal("m", f"j{serial}")
            loops, mask = loops + inner, mask + inner_mask
        if self.random.random() < 0.15:
            loops.append((f"r{serial}", self.either("b", "b - 1")))  # a reduction
        self.random.shuffle(loops)
        concurrent = self.random.choice(["grid", "grid", "parallel"])
        depth = self.random.choice([0, 1, 1, 2, 4])
        kinds = [concurrent] * depth + ["serial"] * len(loops)
        at = f"{f'narrow({row})' if self.is_narrow else row}, {column}"
        neighbours = [
            (f"{row} > 0", f"{row} - 1, {column}"),
            (f"{column} > 0", f"{row}, {column} - 1"),
            (f"{column} + 1 < m", f"{row}, {column} + 1"),
        ]
        options = [[], [], [], [("n >= 0", at)], [self.random.choice(neighbours)]]
        kinded = [(*loop, kind) for loop, kind in zip(loops, kinds, strict=False)]
        return Nest(kinded, mask, at, self.random.choice(options))

    def traversal(self, size, name):
        """Returns the loops, the mask and the coordinate of one way to go through an axis."""
        outer, inner, block = f"{name}o", f"{name}i", self.random.choice(self.blocks)
        blocks = self.either(f"ceil_divide({size}, {block})", f"{size} // {block}")
        match self.random.choice(["direct", "direct", "reversed", "tiled", "tiled", "cyclic"]):
            case "direct":
                extent = self.either(size, f"{size} - 1", f"{size} + 1", f"minimum({size}, 3)")
                return [(name, extent)], [], self.either(name, f"{name} // 2", f"{name} % 2")
            case "reversed":
                return [(name, size)], [], f"{size} - {self.either('1', '0', '2')} - {name}"
            case "tiled":
                loops = [(outer, blocks), (inner, self.either(block, f"{block} + 1"))]
                index = f"{outer} * {self.either(block, f'({block} - 1)', '2')} + {inner}"
            case _:
                loops = [(outer, block), (inner, blocks)]
                index = f"{outer} + {inner} * {self.either(block, '2')}"
        tested = f"narrow({index})" if self.is_narrow else index
        return loops, self.either([f"{tested} < {size}"], [f"{tested} <= {size}"], []), index
