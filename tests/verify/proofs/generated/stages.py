"""The grammar of stages. Each makes one tensor from the last, in the rule and in the compute."""

from dataclasses import dataclass, field
from itertools import count

from . import signatures
from .signatures import Input, Signature

BOUND = 3
"""The rank up to which the quick profile proves. Some planted faults begin just beyond it."""

# The least amount `k`, what the rule requires, the new size, and where element `i` comes from.
RESAMPLINGS = [
    (0, "", "n", "n - 1 - i"),
    (0, "", "minimum(n, {k})", "i"),
    (0, "{k} <= n", "n - {k}", "i + {k}"),
    (1, "", "ceil_divide(n, {k})", "i * {k}"),
    (1, "", "n // {k}", "i * {k} + {k} - 1"),
    (1, "", "n * {k}", "i // {k}"),
    (0, "", "n * {k}", "i % n"),
    (0, "", "n", "(i + {k}) % n"),
    (0, "n > 0", "n + 2 * {k}", "clamp(i - {k}, 0, n - 1)"),
]
SHRINKING = RESAMPLINGS[:5]

# The toolkit gives these names to tensors and variables of its own.
AWKWARD_NAMES = ["out", "out", "out", "i0", "t0", "k0", "v0", "scratch0", "share", "sums"]

# Ways to count the axes that have gone by: a definition, a reset, and the next count.
COUNTERS = [
    ("{0} = []", "{0}.clear()", "({0}.append(0) or len({0}))"),
    ("{0} = {{}}", "{0}.update(n=0)", "({0}.update(n={0}['n'] + 1) or {0}['n'])"),
    ("class {0}: pass", "{0}.n = 0", "(setattr({0}, 'n', {0}.n + 1) or {0}.n)"),
    ("", "{0} = iter(range(1, 999))", "next({0})"),
    ("", "{0} = []", "({0}.append(0) or len({0}))"),
]


@dataclass
class Stage:
    shape: str
    element: str
    """An expression in the coordinates `at`."""
    requirements: list[str] = field(default_factory=list)
    """Lines for the rule alone."""
    setup: list[str] = field(default_factory=list)
    """Lines for both statements."""
    rule_shape: str = ""
    """The rule's formula for the shape, if the compute cannot use it."""


class Stages:
    """Draws stages, and adds the parameters that they need to a signature."""

    def __init__(self, random, dtypes, fault_rate, treats_axes_alike, outer=None):
        self.random, self.fault_rate, self.treats_axes_alike = random, fault_rate, treats_axes_alike
        self.serials = outer.serials if outer else count(1)
        self.definitions = outer.definitions if outer else []
        self.signatures = outer.signatures if outer else {}
        self.unused_names = list(AWKWARD_NAMES)
        self.has_statements = False
        """Whether an element takes a loop or a guard, which no `where` around it would skip."""
        limited = [(1, 64), (2, 64), (0, BOUND), (0, BOUND + 1), (1, 1), (2, 2)]
        ranks = (0, 64) if treats_axes_alike or self.chance(0.4) else random.choice(limited)
        self.signature = Signature([Input("x", str(list(dtypes)), *ranks)], [], dtypes)

    def parameter_name(self, stem):
        if self.chance(0.8):
            return self.name(stem)
        name = self.random.choice(self.unused_names)
        self.unused_names = [other for other in self.unused_names if other != name]
        return name

    def name(self, stem):
        return f"{stem}{next(self.serials)}"

    def chance(self, probability):
        return self.random.random() < probability

    def is_faulty(self):
        return self.chance(self.fault_rate)

    def off_by_one(self, expression, tensor=None):
        """Returns the expression, or at times one that is wrong: always, or at a high rank."""
        if not self.is_faulty():
            return expression
        error = f"int({tensor}.rank > {self.threshold()})" if tensor and self.chance(0.7) else "1"
        return f"({expression} {self.random.choice('+-')} {error})"

    def threshold(self):
        return self.random.choice([1, BOUND - 1, BOUND, BOUND, BOUND + 1])

    def require(self, condition):
        """Returns the line that requires a condition, unless it is forgotten."""
        return [] if not condition or self.is_faulty() else [self.always_require(condition)]

    def always_require(self, condition):
        return f"require({condition}, '{self.name('requirement ')}')"

    def attribute(self, make, stem, *arguments):
        self.signature.attributes.append(make(self.parameter_name(stem), *arguments))
        return self.signature.attributes[-1].name

    def widen(self, make, *arguments):
        """Makes the latest attribute a union with another kind."""
        general = self.signature.attributes.pop()
        special = make(general.name, *arguments)
        self.signature.attributes.append(signatures.union(general, special, self.chance(0.5)))

    def input(self, dtypes=None, **options):
        name, (dtype, *others) = self.parameter_name("input"), self.signature.dtypes
        dtypes = dtypes or ("like='x'" if others else repr(dtype))
        self.signature.inputs.append(Input(name, dtypes, **options))
        return name

    def amount(self, least):
        """Returns an expression that should be at least `least`."""
        kinds = ["constant", "constant", "number", "number", "none", "bool", "word", "code", "list"]
        kind = self.random.choice(kinds)
        constant = least - 1 if self.is_faulty() else least + self.random.randrange(3)
        if kind == "constant":
            return str(max(constant, least))
        low, high = least - self.is_faulty(), self.random.choice([9, 9, None])
        code = self.random.choice([least - 1, least]) if kind == "code" else None
        k = self.attribute(signatures.number, "k", low, high, code)
        match kind:
            case "none":
                self.widen(signatures.choice, None)
                return f"({constant} if {k} is None else {k})"
            case "word":
                self.widen(signatures.choice, "same")
                return f"({constant} if isinstance({k}, str) else {k})"
            case "bool":
                self.widen(signatures.choice, False, True)
                return f"({least} + {k} if isinstance({k}, bool) else {k})"
            case "list":
                self.widen(signatures.numbers, low)
                return f"(total({k}[:1] or [{constant}]) if isinstance({k}, tuple) else {k})"
            case "code":
                return f"({constant} if isinstance({k}, int) else {k})"
        return k

    def resampling(self, table, tensor=None, amount=None):
        """Returns a requirement, a size and an index, in terms of the size `n` and position `i`."""
        least, *formulas = self.random.choice(table)
        k = (amount or self.amount)(least) if "{k}" in "".join(formulas) else ""
        condition, size, index = (formula.format(k=k) for formula in formulas)
        return self.require(condition), self.off_by_one(size), self.off_by_one(index, tensor)

    def one_axis(self, y):
        """Returns an axis of `y`, and the requirement that it has that axis."""
        is_constant = self.chance(0.4)
        axis = (
            self.random.choice("00013") if is_constant else self.attribute(signatures.axis, "axis")
        )
        return axis, [self.always_require(f"{axis} < {y}.rank")]

    def other_rank(self):
        """Returns the highest rank of a further input. Each rank multiplies the prover's work."""
        return 64 if self.treats_axes_alike else self.random.choice([1, 2])

    def every_axis(self, y, table=RESAMPLINGS):
        requirements, size, index = self.resampling(table)
        return Stage(
            f"per_axis(lambda n: {size}, {y}.shape)",
            f"{y}[along({y}.shape, lambda n, i: {index}, at)]",
            [f"per_axis(lambda n: {line}, {y}.shape)" for line in requirements],
        )

    def marked_axes(self, y, table=RESAMPLINGS):
        kind, other_kind = self.random.sample([signatures.axis, signatures.axes], 2)
        axes = self.attribute(kind, "axis")
        if self.chance(0.2):
            self.widen(other_kind)
        requirements, size, index = self.resampling(table)
        marked = f"marks({y}.shape, {axes})"
        return Stage(
            f"per_axis(lambda n, m: select(m, {size}, n), {y}.shape, {marked})",
            f"{y}[along({y}.shape, lambda n, m, i: select(m, {index}, i), {marked}, at)]",
            [f"per_axis(lambda n: {line}, {y}.shape)" for line in requirements],
        )

    def listed_axes(self, y):
        """Returns a stage that takes an amount for each axis from a list."""
        least = self.random.randrange(2)
        amounts = self.attribute(signatures.numbers, "amounts", least - self.is_faulty())
        table = [row for row in RESAMPLINGS if row[0] <= least]
        requirements, size, index = self.resampling(table, amount=lambda least: "k")
        return Stage(
            f"along({y}.shape, lambda n, k: {size}, {amounts})",
            f"{y}[along({y}.shape, lambda n, k, i: {index}, {amounts}, at)]",
            [f"along({y}.shape, lambda n, k: {line}, {amounts})" for line in requirements],
        )

    def counted_axes(self, y):
        """Returns a stage whose per-axis rule keeps state, and changes a late axis."""
        name = self.name("counter")
        definition, reset, position = (x.format(name) for x in self.random.choice(COUNTERS))
        self.definitions.append(definition)
        size = f"n {self.random.choice('+-')} int({position} > {self.threshold()})"
        return Stage(f"per_axis(lambda n: {size}, {y}.shape)", f"{y}[at]", setup=[reset])

    def sliced_axis(self, y, table=RESAMPLINGS, axis=None):
        axis, has_axis = (
            (axis, [self.always_require(f"{axis} < {y}.rank")]) if axis else self.one_axis(y)
        )
        requirements, size, index = self.resampling(table, y)
        n = f"{y}.shape[{axis}]"
        return Stage(
            _replaced(f"{y}.shape", axis, f"(lambda n: {size})({n})"),
            f"{y}[{_replaced('at', axis, f'(lambda n, i: {index})({n}, at[{axis}])')}]",
            [*has_axis, *(f"(lambda n: {line})({n})" for line in requirements)],
        )

    def pad(self, y):
        per_axis, default = self.random.choice([1, 2]), self.random.choice(["", " = ()"])
        pads = self.attribute(signatures.numbers, "pads", 0, per_axis, self.chance(0.3), default)
        full, source = self.name("full"), f"[i - p for i, p in zip(at, {pads} or [0] * len(at))]"
        tested = f"[:{self.threshold()}]" if self.chance(3 * self.fault_rate) else ""
        inside = f"all_of(within(i, n) for i, n in zip({source}{tested}, {y}.shape))"
        return Stage(
            f"[n + total({full}[a :: {y}.rank]) for a, n in enumerate({y}.shape)]",
            f"where({inside}, {y}[{source}], 0)",
            [self.always_require(f"len({pads}) in (0, {per_axis} * {y}.rank)")],
            [f"{full} = tuple({pads})"],
        )

    def transpose(self, y):
        kept = self.threshold() if self.is_faulty() else 64
        order = f"[*at[:{kept}][::-1], *at[{kept}:]]"
        return Stage(f"{y}.shape[::-1]", f"{y}[{order}]")

    def reduction(self, y):
        self.has_statements = True
        axis, has_axis = self.one_axis(y)
        extent, keeps = self.off_by_one(f"{y}.shape[{axis}]", y), self.random.randrange(2)
        source = f"{y}[[*at[:{axis}], r[0], *at[{axis} + {keeps} :]]]"
        shape = _replaced(f"{y}.shape", axis, f"*[1] * {keeps}")
        return Stage(shape, f"reduce_sum([{extent}], lambda r: {source})", has_axis)

    def gather(self, y):
        self.has_statements = True
        axis, has_axis = self.one_axis(y)
        indices = self.input(dtypes="'int32'", min_rank=1, max_rank=1, holds_indices=True)
        value, n = f"{indices}[at[{axis}]]", self.off_by_one(f"{y}.shape[{axis}]", y)
        index, condition = self.random.choice(
            [
                (f"checked_index({value}, {n}, at)", ""),
                (f"as_index({value}) % {n}", f"{y}.shape[{axis}] > 0"),
                (f"clamp(as_index({value}), 0, {n} - 1)", f"{y}.shape[{axis}] > 0"),
            ]
        )
        shape = _replaced(f"{y}.shape", axis, f"{indices}.shape[0]")
        element = f"{y}[{_replaced('at', axis, index)}]"
        return Stage(shape, element, [*has_axis, *self.require(condition)])

    def concatenation(self, y):
        other, seam = self.input(min_rank=1, max_rank=2), self.off_by_one(f"{y}.shape[0]", y)
        second = f"{other}[[at[0] - {y}.shape[0], *at[1:]]]"
        return Stage(
            f"[{y}.shape[0] + {other}.shape[0], *{y}.shape[1:]]",
            f"where(at[0] < {seam}, {y}[at], {second})",
            [
                self.always_require(f"{y}.rank == {other}.rank"),
                *self.require(f"same_sizes({y}.shape[1:], {other}.shape[1:])"),
            ],
        )

    def addition(self, y):
        other = self.input(is_optional=self.chance(0.5), max_rank=self.other_rank())
        is_checked = not self.chance(2 * self.fault_rate)
        check = f"require_broadcasts_to({other}.shape, {y}.shape)" if is_checked else "pass"
        alone = f"{y}[along({y}.shape, lambda n, i: {self.off_by_one('i')}, at)]"
        return Stage(
            f"{y}.shape",
            f"{alone} if {other} is None else {y}[at] + {other}.broadcast(at)",
            [f"if {other} is not None: {check}"],
        )

    def broadcast(self, y):
        other = self.input(max_rank=self.other_rank())
        stretched = f"per_axis(lambda a, b: select(a == 1, b, a), {y}.shape, {other}.shape)"
        checked = "" if self.is_faulty() else f"broadcast({y}.shape, {other}.shape)"
        return Stage(stretched, f"{y}.broadcast(at) + {other}.broadcast(at)", rule_shape=checked)

    def variadic_sum(self, y):
        if any(tensor.is_variadic for tensor in self.signature.inputs):
            return self.transpose(y)
        parts = self.input(is_variadic=True, max_rank=self.random.choice([0, 1]))
        checked = f"{parts}[:{self.threshold()}]" if self.is_faulty() else parts
        return Stage(
            f"{y}.shape",
            f"sum((part.broadcast(at) for part in {parts}), {y}[at])",
            [f"for part in {checked}: require_broadcasts_to(part.shape, {y}.shape)"],
        )

    def stage(self, y):
        alike = {
            self.every_axis: 4,
            self.marked_axes: 3,
            self.listed_axes: 1,
            self.counted_axes: 1,
            self.addition: 3,
            self.broadcast: 1,
        }
        positional = {
            self.sliced_axis: 5,
            self.pad: 0 if self.has_statements else 5,
            self.transpose: 2,
            self.reduction: 4,
            self.gather: 3,
            self.concatenation: 0 if self.has_statements else 2,
            self.variadic_sum: 2,
        }
        weights = alike if self.treats_axes_alike else alike | positional
        return self.random.choices([*weights], [*weights.values()])[0](y)

    def declare_inner(self):
        """Declares another operator, which shrinks its input. Returns its name."""
        dtypes = self.signature.dtypes[-1:] if self.chance(0.3) else self.signature.dtypes
        inner = Stages(self.random, dtypes, 0, treats_axes_alike=False, outer=self)
        stage = self.random.choice([inner.every_axis, inner.marked_axes])("x", SHRINKING)
        name, body = self.name("inner"), [*stage.requirements, f"return x.like({stage.shape})"]
        self.signatures[name] = inner.signature
        self.definitions.append(function("ops.operator", name, inner.signature, body))
        return name

    def apply(self, inner, y):
        """Returns a call of another operator, whose attributes are constants or sizes."""
        arguments = [y]
        for attribute in self.signatures[inner].attributes:
            size = f"total({y}.shape[:1])"
            constants = [repr(x) for x in attribute.options(3) if x not in (-2, 2**62, 2**63 - 1)]
            is_size = attribute.is_numeric and self.chance(0.3)
            arguments.append(
                f"{attribute.name}={size if is_size else self.random.choice(constants)}"
            )
        return f"{inner}({', '.join(arguments)})"

    def application(self, y, inner):
        """Returns a last stage, whose shape is what another operator's rule gives."""
        index = self.off_by_one("i", y)
        element = f"{y}[along({y}.shape, lambda n, i: {index}, at)]"
        return Stage("result.shape", element, rule_shape=f"{self.apply(inner, y)}.shape")


def _replaced(sequence, axis, entry):
    return f"[*{sequence}[:{axis}], {entry}, *{sequence}[{axis} + 1 :]]"


def indented(lines):
    return [f"    {line}" for line in lines]


def function(decorator, name, parameters, body):
    return "\n".join([f"@{decorator}", f"def {name}({parameters}):", *indented(body), ""])
