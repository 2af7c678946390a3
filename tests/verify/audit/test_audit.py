"""The audit of a mock framework, which has a fault of each kind."""

import ast
import json
from pathlib import Path

import pytest

from shapeproof.reports import read_report
from shapeproof.verify.cli.audit import audit as command

pytestmark = pytest.mark.slow

PLANTED = {
    "maximum:kernel:lost-nan": "wrong value",
    "maximum:kernel:wrong-value:integer": "wrong value",
    "shift:kernel:wrong-value": "wrong value",
    "reverse:kernel:memory-fault": "memory fault",
    "collapse:buffered:unwritten-output:empty": "unwritten output",
    "stack:kernel:crash:empty": "crash",
    "invert:kernel:unchecked-no-permutation": "crash",
    "transpose:kernel:hang:scalar": "hang",
    "mv:kernel:unchecked-the-inner-sizes-and-must-be-equal": "invalid call accepted",
    "mv_shape:shape-function:wrong-size": "inference disagrees with the kernel",
    "broadcast:inference:wrong-size:empty": "inference disagrees with the kernel",
}


def check_each_fault_is_one_finding(report):
    assert {finding.id: finding.kind for finding in report.findings} == PLANTED
    assert len(report.findings) == len(PLANTED)


def check_findings_are_minimised(report):
    calls = {finding.id: finding.counterexample for finding in report.findings}
    assert calls["reverse:kernel:memory-fault"].shapes == [[1]]
    assert calls["stack:kernel:crash:empty"].shapes == [[0]]
    assert sorted(calls["broadcast:inference:wrong-size:empty"].shapes) == [[0], [1]]
    assert calls["mv_shape:shape-function:wrong-size"].shapes[0][0] == 977


def check_conventions_and_refusals_are_no_findings(report):
    listed = {(convention.op, convention.reason) for convention in report.conventions}
    assert listed == {("tile", "a count may be 0"), ("left_shift", "counts wrap")}
    assert {operator.name: operator.status for operator in report.operators}["tile"] == "passed"


def check_doubts_are_unknown(report):
    doubts = {x.name: y.reason for x in report.operators for y in x.checks if y.status == "unknown"}
    assert doubts.keys() == {"multiply", "minimum"}
    assert "too few" in doubts["multiply"]
    assert "fresh process" in doubts["minimum"]


def check_needless_doubts_are_settled(report):
    checks = {check.name: check for operator in report.operators for check in operator.checks}
    assert checks["rough, kernel"].status == "passed", "its script has the last word"
    assert checks["reluctant, kernel"].status == "passed"
    assert 10 < checks["reluctant, kernel"].cases < 20, "spare calls stop once enough have run"


def check_script(python, path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    assert not any(
        "shapeproof" in ast.dump(x) for x in nodes if isinstance(x, ast.Import | ast.ImportFrom)
    )
    assert python(path).returncode != 0
    mended = python(path, MOCKFRAME_FIXED="1")
    assert (mended.returncode, mended.stdout.splitlines()[-1]) == (0, "no fault"), mended.stderr


def test_planted_faults(audit, python, tmp_path):
    log, known = tmp_path / "loaded", tmp_path / "known.json"
    done = audit(tmp_path, "mock", "--write-baseline", known, MOCKFRAME_LOG=str(log))
    assert done.returncode == 3, done.stderr
    assert done.stdout.split()[0] not in log.read_text().split(), "only workers load a framework"
    report = read_report(tmp_path)
    check_each_fault_is_one_finding(report)
    check_findings_are_minimised(report)
    check_conventions_and_refusals_are_no_findings(report)
    check_doubts_are_unknown(report)
    check_needless_doubts_are_settled(report)
    for finding in report.findings:
        check_script(python, tmp_path / finding.reproducer)
    assert [finding["id"] for finding in json.loads(known.read_text())["findings"]] == sorted(
        PLANTED
    )
    check_baseline(audit, tmp_path, known)


def check_baseline(audit, folder, known):
    """It accepts the known, tries their calls again, and tells of the fixed."""
    baseline, new = json.loads(known.read_text()), "reverse:kernel:memory-fault"
    rare = {"id": "tile:kernel:wrong-value", "op": "tile", "attrs": {"reps": [1]}}
    rare |= {"shapes": [[977]], "dtypes": ["int8"], "values": [[1] * 977]}
    baseline["findings"] = [
        *(finding for finding in baseline["findings"] if finding["id"] != new),
        rare,
    ]
    known.write_text(json.dumps(baseline))
    again = audit(folder, "mock", "maximum", "rev*", "tile", "--baseline", known, "--seed", 5)
    report = read_report(folder)
    assert (again.returncode, report.fixed) == (1, [])
    assert [finding.id for finding in report.new_findings] == [new]
    assert len([finding for finding in report.findings if finding.accepted]) == 3

    mended = audit(folder, "mock", "paddle.mv", "--write-baseline", known, MOCKFRAME_FIXED="1")
    report, fixed = (
        read_report(folder),
        sorted(planted for planted in PLANTED if planted.startswith("mv")),
    )
    assert (mended.returncode, report.findings, report.fixed) == (0, [], fixed)
    assert "proved" in [check.status for check in report.operators[0].checks]
    kept = {finding["id"] for finding in json.loads(known.read_text())["findings"]}
    assert kept == {*PLANTED, rare["id"]} - {new, *fixed}


def test_a_baseline_of_format_1_accepts_the_findings_that_now_have_finer_kinds(audit, tmp_path):
    known = Path(__file__).with_name("baseline_format_1.json")
    done = audit(tmp_path, "mistyped", "--baseline", known)
    report = read_report(tmp_path)
    assert (done.returncode, report.fixed) == (0, []), done.stdout + done.stderr
    assert {finding.id: finding.kind for finding in report.findings} == {
        "flat:kernel:wrong-rank": "wrong shape",
        "flat:kernel:wrong-rank:scalar": "wrong shape",
        "wide:kernel:wrong-dtype": "wrong dtype",
        "in_place:kernel:memory-fault": "modified input",
        "stale:buffered:memory-fault": "memory fault",
    }
    assert [convention.reason for convention in report.conventions] == ["results are flat"]


def test_none_keeps_its_place_in_a_row_a_script_and_a_baseline(audit, python, tmp_path):
    known = tmp_path / "known.json"
    done = audit(tmp_path, "optional", "--write-baseline", known)
    assert done.returncode == 0, done.stdout + done.stderr
    (finding,) = read_report(tmp_path).findings
    assert finding.counterexample.call == "mock.either(None, float32[1])"
    check_script(python, tmp_path / finding.reproducer)
    assert json.loads(known.read_text())["findings"][0]["absent"] == [0]


def test_a_missing_framework_is_one_line(audit, tmp_path):
    done = audit(tmp_path, "absent")
    message = "verify-ops: auditing absent needs no-such-framework: pip install no-such-framework"
    assert (done.returncode, done.stderr) == (2, f"{message}\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["broken"], "mock_target:ROWS is no audit.Target"),
        (["moc"], "unknown target 'moc'; did you mean 'mock'"),
        (["mock", ["tiles"]], "unknown operator 'tiles' in mock; did you mean 'tile'"),
    ],
)
def test_bad_usage(monkeypatch, arguments, message):
    monkeypatch.syspath_prepend(Path(__file__).with_name("mock"))
    with pytest.raises(ValueError, match=message):
        command(*arguments)
