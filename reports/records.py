"""What a run found, as plain data. Every renderer works from these records."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod
from typing import Any, ClassVar, Literal

Status = Literal["proved", "passed", "refuted", "unknown", "skipped"]
FORMAT = 1
"""The version of `report.json`."""


@dataclass(frozen=True)
class Marked:
    """The elements of a tensor that are at fault."""

    tensor: str
    shape: list[int]
    reason: Literal["wrong", "unwritten", "out of range", "modified", "shared"]
    positions: list[list[int]]
    """At most a few hundred. One that is out of range lies outside `shape`."""


@dataclass(frozen=True)
class Launch:
    """What it takes, besides sizes and strides, to meet the fault of a Triton launcher again."""

    arguments: list[str]
    """The names of all arguments, in order. Those that are not in `attrs` are the tensors."""
    elements: list[list[list[int]]]
    """For each tensor, the offset and the value of each element that the fault depends on."""
    fills: list[int | None]
    """For each tensor, the value of its other elements, or None if any will do."""
    configs: list[int] = field(default_factory=list)
    """For each call of an autotuner, the position of its config."""
    device: dict[str, int] = field(default_factory=dict)
    position: int | None = None
    """Which of the call's launches is at fault."""
    kernel: str = ""
    programs: list[list[int]] = field(default_factory=list)


@dataclass(frozen=True)
class Counterexample:
    """The smallest failing call that was found, and what each statement said about it."""

    operator: str
    shapes: list[list[int]]
    dtypes: list[str]
    attrs: dict[str, Any]
    kind: str
    """The kind of fault, such as "wrong value" or "crash"; for a proof, the name of the check."""
    problem: str
    values: list[list[Any]] | None = None
    """Each input's elements in row-major order; a large input repeats them until it is full."""
    rule: str | None = None
    kernel: str | None = None
    reference: str | None = None
    marked: Marked | None = None
    reproducer: str = ""
    """Python that fails for as long as the fault is there."""
    replay: str = ""
    """The path of the file that `verify-ops replay` takes, if one was written."""
    absent: list[int] = field(default_factory=list)
    """The positions of the arguments that are None. They have no shape, dtype or values."""
    layouts: list[str] = field(default_factory=list)
    """How each input lies in memory, such as "transposed", unless all are dense."""
    strides: list[list[int]] = field(default_factory=list)
    """Each input's strides, in elements, where a proof chose them."""
    place: str = ""
    """The file and line of the kernel's statement that is at fault, where that is known."""
    statement: str = ""
    """The source text of that line."""
    launch: Launch | None = None

    @property
    def inputs(self) -> list[Any] | None:
        """The inputs as NumPy arrays, with None for those that are absent."""
        import ml_dtypes  # noqa: F401  # it gives NumPy the names of bfloat16 and the like
        import numpy as np  # rendering a report needs neither

        from .layouts import laid_out

        if self.values is None:
            return None
        dtypes = ("O" if dtype == "string" else dtype for dtype in self.dtypes)
        parts = zip(self.values, dtypes, self.shapes, strict=True)
        # With more than 2^31 elements, each input is one value, and is made without its memory.
        fill = np.broadcast_to if max(map(prod, self.shapes), default=0) > 2**31 else np.resize
        arrays = [fill(np.squeeze(np.array(x, dtype)), shape) for x, dtype, shape in parts]
        arrays[: len(self.layouts)] = map(laid_out, arrays, self.layouts)
        return self._with_absent(arrays)

    @property
    def call(self) -> str:
        types = [f"{dtype}{shape}" for dtype, shape in zip(self.dtypes, self.shapes, strict=True)]
        for position, layout in enumerate(self.layouts[: len(types)]):
            types[position] += f" {layout}" * (layout != "dense")
        for position, (strides, shape) in enumerate(zip(self.strides, self.shapes, strict=False)):
            dense = [prod(max(x, 1) for x in shape[axis + 1 :]) for axis in range(len(shape))]
            types[position] += f" with strides {strides}" * (strides != dense)
        attrs = [f"{name}={value!r}" for name, value in self.attrs.items()]
        return f"{self.operator}({', '.join([*map(str, self._with_absent(types)), *attrs])})"

    def _with_absent(self, arguments: list[Any]) -> list[Any]:
        for position in self.absent:
            arguments.insert(position, None)
        return arguments


@dataclass
class Seen:
    """In how many fuzz cases a requirement held, and in how many it failed."""

    held: int = 0
    failed: int = 0


@dataclass(frozen=True)
class Coverage:
    """What the fuzzer tried. The shares are of all cases, and an empty case is a valid one."""

    valid: float
    invalid: float
    empty: float
    optimised: int
    """The number of cases that ran in the optimised build."""
    requirements: dict[str, Seen]
    ranks: dict[str, int]
    sizes: dict[str, int]
    dtypes: dict[str, int]
    largest: dict[str, list[int]] = field(default_factory=dict)
    """For each input, the largest size on each axis."""
    layouts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Check:
    kind: Literal["proof", "fuzz"]
    name: str
    status: Status
    scope: str
    reason: str = ""
    """Why it is unknown or skipped, or what a check that passed left out."""
    cases: int = 0
    """The calls that were fuzzed, or the structures that were proved."""
    counterexample: Counterexample | None = None
    counts: dict[str, int] = field(default_factory=dict)
    """Such as a proof's "goals", or the fuzz cases that were "compared" or "discarded"."""
    coverage: Coverage | None = None
    further: list[Counterexample] = field(default_factory=list)
    """The faults of other kinds that were found, besides the first."""

    @property
    def counterexamples(self) -> list[Counterexample]:
        return [] if self.counterexample is None else [self.counterexample, *self.further]

    def __bool__(self) -> bool:
        return self.status in ("proved", "passed")


@dataclass(frozen=True)
class Description:
    """An operator as its declaration states it. The formulas are those of one typical call."""

    summary: str = ""
    location: str = ""
    signature: dict[str, str] = field(default_factory=dict)
    call: str = ""
    outputs: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    guards: list[str] = field(default_factory=list)
    """What the kernel checks at run time."""
    loop_ir: str = ""
    places: dict[str, str] = field(default_factory=dict)
    """The file and line of each statement, under a name such as "compute" or "law NAME"."""


@dataclass(frozen=True)
class OperatorResult:
    name: str
    checks: list[Check]
    description: Description = field(default_factory=Description)
    seconds: float = 0.0
    cached: bool = False
    """Whether this is the stored result of an earlier run."""
    derived: ClassVar = ("status",)
    """The properties that are written to JSON beside the fields."""

    @property
    def status(self) -> Status:
        return overall(check.status for check in self.checks)

    @property
    def counterexample(self) -> Counterexample | None:
        return next((check.counterexample for check in self.checks if check.counterexample), None)

    def __bool__(self) -> bool:
        """It is false if all checks were skipped, since then nothing speaks for the operator."""
        return self.status == "passed" and any(self.checks)

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]


@dataclass(frozen=True)
class Mutant:
    operator: str
    change: str
    """What was changed, such as "`min` to `max`"."""
    location: str
    outcome: Literal["killed", "equivalent", "survived"]
    killed_by: str = ""
    """The name of the check that killed it."""


@dataclass(frozen=True)
class Mutants:
    """The mutants that were built. The counts follow from the list."""

    items: list[Mutant]
    derived: ClassVar = ("total", "killed", "equivalent")

    @property
    def total(self) -> int:
        return len(self.items)

    @property
    def killed(self) -> int:
        return sum(mutant.outcome == "killed" for mutant in self.items)

    @property
    def equivalent(self) -> int:
        return sum(mutant.outcome == "equivalent" for mutant in self.items)

    @property
    def survivors(self) -> list[Mutant]:
        return [mutant for mutant in self.items if mutant.outcome == "survived"]


@dataclass(frozen=True)
class Finding:
    """A fault in an audited framework."""

    op: str
    """Our name for the operator."""
    kind: str
    reproducer: str
    """The path of a stand-alone script, relative to the report."""
    id: str
    """What a baseline lists. It stays the same from run to run."""
    framework_op: str = ""
    route: str = ""
    """The way into the framework, such as "meta" or "relax symbolic"."""
    problem: str = ""
    counterexample: Counterexample | None = None
    accepted: bool = False
    """Whether the baseline lists it. Otherwise it is new."""


@dataclass(frozen=True)
class NotedConvention:
    """Behaviour that differs from ours, and that the framework intends."""

    op: str
    reason: str


@dataclass(frozen=True)
class Report:
    operators: list[OperatorResult]
    seed: int
    profile: str
    versions: dict[str, str]
    complete: bool = True
    """False if the run was interrupted, so that some operators are missing."""
    mutants: Mutants | None = None
    target: str = ""
    """The framework that was audited."""
    findings: list[Finding] | None = None
    fixed: list[str] = field(default_factory=list)
    """The ids in the baseline that were looked for and no longer found."""
    conventions: list[NotedConvention] = field(default_factory=list)
    derived: ClassVar = ("status",)

    @property
    def status(self) -> Status:
        statuses = [check.status for result in self.operators for check in self.deciding(result)]
        if self.new_findings:
            statuses.append("refuted")
        return overall(statuses if self.complete else [*statuses, "unknown"])

    def __bool__(self) -> bool:
        return self.status == "passed" and bool(self.operators or self.mutants)

    @property
    def new_findings(self) -> list[Finding]:
        return [finding for finding in self.findings or [] if not finding.accepted]

    def findings_of(self, operator: str) -> list[Finding]:
        return [finding for finding in self.findings or [] if finding.op == operator]

    def deciding(self, result: OperatorResult) -> list[Check]:
        """Returns an operator's checks, less the refuted ones if findings stand for those."""
        has_findings = bool(self.findings_of(result.name))
        return [
            check for check in result.checks if not (has_findings and check.status == "refuted")
        ]


def overall(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    return "refuted" if "refuted" in found else "unknown" if "unknown" in found else "passed"
