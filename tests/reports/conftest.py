"""Reports to render: one of each kind, and one whose every string is hard to show."""

import dataclasses
from dataclasses import replace

import pytest

from shapeproof import reports
from shapeproof.reports import Check, Finding, ModelTensor, Mutant, OperatorResult, Report

AWKWARD = (
    "a<b>c</b>&amp;\"'|*d*```[e](f) @g [red]h[/red] {{ 1 }} ]]></td></script><!--"
    "\x00\x1b[2J\r\ud800\u202e\uffff é\n# i"
)
# Strings that choose among fixed words are not users' text.
_FIXED = {"status", "outcome", "role", "Check.kind", "Marked.reason"}


def _awkward(value):
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        free = [x for x in names if not {x, f"{type(value).__name__}.{x}"} & _FIXED]
        return replace(value, **{name: _awkward(getattr(value, name)) for name in free})
    if isinstance(value, dict):
        return {_awkward(key): _awkward(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_awkward(item) for item in value]
    return value + AWKWARD if isinstance(value, str) else value


def _counterexample(operator):
    return reports.Counterexample(
        operator,
        shapes=[[2, 3]],
        dtypes=["float32"],
        attrs={"fill": float("-inf"), "mode": "inf", "reps": [1, 2]},
        kind="unwritten",
        problem="`out[1, 5]` was never written",
        values=[[0.0, -0.0, 1.5, float("inf"), 2j, 2**63 - 1]],
        rule="float32[2, 6]",
        kernel="[[0, 1, 2, 0, 1, 2], [3, 4, 5, 3, 4, ?]]",
        reference="[[0, 1, 2, 0, 1, 2], [3, 4, 5, 3, 4, 5]]",
        marked=reports.Marked("out", [2, 6], "unwritten", [[1, 5]]),
        reproducer=f"check({operator!r}, reps=[1, 2])",
        replay="my replays/tile.json",
    )


def _passing(name, **changes):
    coverage = reports.Coverage(
        0.8, 0.2, 0.1, 6, {"reps >= 0": reports.Seen(160, 40)}, {"0": 5, "2": 195}, {"1": 7}, {}
    )
    checks = [
        Check("proof", "in-bounds", "proved", "any rank", cases=5, counts={"goals": 12}),
        Check("proof", "schedule", "skipped", "none", "the kernel has no schedule"),
        Check("proof", "count kept", "proved", "rank <= 4; up to 3 inputs", cases=5),
        Check("fuzz", "fuzz", "passed", "rank <= 4", cases=200, coverage=coverage),
    ]
    description = reports.Description(
        "Repeat a tensor.",
        "mine.py:7",
        {"x": "any tensor"},
        "tile(float32[A, B], reps=[2, R])",
        ["float32[2*A, B*R]"],
        ["R >= 0"],
        ["index < A"],
        "for i in range(2*A):\n    out[i] = x[i % A]",
    )
    return replace(OperatorResult(name, checks, description, 1.5), **changes)


def _refuted(name):
    check = Check("fuzz", "fuzz", "refuted", "rank <= 4", "", 9, _counterexample(name))
    return _passing(name, checks=[*_passing(name).checks[:-1], check])


def _audited(name, status):
    routes = {"eager": "passed", "meta": status}
    checks = [Check("fuzz", f"{name}, {x}", end, "rank <= 4", cases=9) for x, end in routes.items()]
    return OperatorResult(name, checks)


@pytest.fixture(scope="session")
def samples():
    passing = Report([_passing("flip"), _passing("take", cached=True)], 7, "quick", {"z3": "5.5"})
    undecided = Check("proof", "no-overflow", "unknown", "rank <= 4", "Z3 could not decide")
    failing = replace(
        passing,
        operators=[_passing("pad", checks=[undecided]), *passing.operators, _refuted("tile")],
    )
    mutants = reports.Mutants(
        [
            Mutant("flip", "`-` to `+`", "mine.py:8", "killed", "in-bounds"),
            Mutant("flip", "`min` to `max`", "mine.py:9", "survived"),
            Mutant("take", "0 to 1", "mine.py:20", "killed", "fuzz"),
            Mutant("take", "`<` to `<=`", "mine.py:21", "equivalent"),
        ]
    )
    found = _counterexample("tile")
    new = Finding(
        "tile", "crash", "scripts/a #1.py", "tile-crash", "Tile", "meta", "it dies", found
    )
    known = Finding("roll", "hang", "scripts/b.py", "roll-hang", problem="no end", accepted=True)
    audit = replace(
        passing,
        operators=[_audited("flip", "passed"), *(_audited(x, "refuted") for x in ("roll", "tile"))],
        target="torch",
        findings=[new, known],
        fixed=["flip-crash"],
        conventions=[
            reports.NotedConvention(x, "it wraps negative axes") for x in ("flip", "roll")
        ],
    )
    everything = replace(audit, operators=failing.operators, mutants=mutants, complete=False)
    return {
        "passing": passing,
        "failing": failing,
        "interrupted": replace(passing, complete=False),
        "empty": replace(passing, operators=[]),
        "mutation": replace(passing, operators=[], mutants=mutants),
        "audit": audit,
        "accepted": replace(audit, operators=audit.operators[:2], findings=[known]),
        "awkward": _awkward(everything),
    }


@pytest.fixture(scope="session")
def models():
    plain = reports.ModelReport(
        "net.onnx",
        [
            ModelTensor("image", "float32", ["batch size", "3", "H"], role="input"),
            ModelTensor("pooled", "float32", ["batch size", "(H + 3) // 4"], "pool1", "MaxPool"),
            ModelTensor("hits", "int64", ["2", "u0"], "find", "NonZero"),
            ModelTensor("scores", "float32", None, "last", "Custom", "output"),
        ],
        [reports.Constraint("H % 8 == 0", "split")],
        [reports.ModelUnknown("u0", "values", "find", "0 <= u0 <= batch_size*H")],
        {"batch_size": "batch size"},
        {"W": 3},
        {"onnx": "1.24"},
    )
    return {"model": plain, "awkward model": _awkward(plain)}


@pytest.fixture(scope="session")
def written(samples, models, tmp_path_factory):
    """The folder of each sample."""
    folders = {name: tmp_path_factory.mktemp("report") for name in samples | models}
    for name, report in samples.items():
        reports.write_report(report, folders[name])
    for name, model in models.items():
        reports.write_model_report(model, folders[name])
    return folders


@pytest.fixture(
    params=[
        "passing",
        "failing",
        "interrupted",
        "empty",
        "mutation",
        "audit",
        "accepted",
        "awkward",
    ]
)
def name(request):
    """The name of each sample in turn."""
    return request.param


@pytest.fixture
def awkward_as_shown():
    return (
        "a<b>c</b>&amp;\"'|*d*```[e](f) @g [red]h[/red] {{ 1 }} ]]></td></script><!--"
        r"\x00\x1b[2J\r\ud800\u202e\uffff é"
    )
