"""A fault that several checks find is shown once, at the statement that is wrong."""

import html
import inspect
import io
import re
from dataclasses import replace
from typing import Annotated

import pytest
from rich.console import Console

from shapeproof import ops, reports, verify
from shapeproof.codegen import compute, loop
from shapeproof.reports import matrix, summary
from shapeproof.reports.suspects import suspicion
from shapeproof.reports.terminal import show_report
from shapeproof.verify.results.replays import read_replay, with_replay_files

Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]


def same(x: Vector):
    return x.like(x.shape)


def longer(x: Vector):
    return x.like([x.shape[0] + 1])


def copying(out, x):
    return compute(out.shape, lambda at: x[at])


def shifted(out, x):
    return compute(out.shape, lambda at: x[at[0] + 1])


def halting(out, x):
    with loop(out.shape[0] // 2) as at:
        out[at] = x[at]


def misspelt(out, x):
    return x.shap


def reference(x):
    (_,) = x.shape
    return x


def doubling(x):
    return x * 2


def failures(rule, loops, kernel=None, reference=reference):
    operator = ops.operator(rule)
    operator.compute(loops)
    if reference:
        operator.reference(reference)
    if kernel:
        operator.kernel(kernel)
    result = verify.check_operator(operator, profile="quick")
    return summary.failures(reports.Report([result], 0, "quick", {}))


def lines(failure):
    places = filter(None, [failure.place, failure.notes["or at"]])
    return [int(place.rpartition(":")[2]) for place in places]


def line(function):
    return inspect.getsourcelines(function)[1]


@pytest.mark.parametrize(
    ("rule", "loops", "proof", "wrong"),
    [
        (same, shifted, "in-bounds", line(shifted)),
        (same, halting, "covered", line(halting)),
        (longer, copying, "in-bounds", line(longer)),
        (same, misspelt, "well-formed", line(misspelt) + 1),
    ],
)
def test_one_fault_is_shown_once_at_its_statement(rule, loops, proof, wrong):
    (failure,) = failures(rule, loops)
    assert failure.title.startswith(proof) and re.search("also in: .*fuzz", failure.explanation)
    assert (failure.status, lines(failure)) == ("refuted", [wrong])


def test_without_a_reference_either_statement_may_be_wrong():
    (failure,) = failures(longer, copying, reference=None)
    assert lines(failure) == [line(longer), line(copying)]


@pytest.mark.parametrize(
    ("name", "problem", "answers", "statements"),
    [
        ("fuzz", "under the tiled schedule, out[0] is 0", {}, ["schedule tiled"]),
        ("schedule", "a point is visited twice", {}, ["schedule rows", "schedule tiled"]),
        ("halves", "it does not hold", {}, ["law halves", "rule"]),
        ("fuzz", "", {"rule": "refuses: odd", "reference": "int8[1] = [1]"}, ["rule", "reference"]),
        ("fuzz", "", {"rule": "int8[1]", "reference": "refuses: odd"}, ["rule", "compute"]),
        ("fuzz", "", {"rule": "int8[1]", "reference": "int8[1], x becomes int8[2]"}, ["compute"]),
    ],
)
def test_the_other_suspects(name, problem, answers, statements):
    names = ["rule", "compute", "reference", "schedule rows", "schedule tiled", "law halves"]
    found = reports.Counterexample("copy", [], [], {}, "crash", problem, **answers)
    check = reports.Check("fuzz", name, "refuted", "", counterexample=found)
    assert suspicion(check, dict.fromkeys(names, "")).statements == statements


def test_a_fault_of_the_kernel_is_not_taken_for_the_computes():
    def guarded(out, x):  # only a proof sees this
        return compute(out.shape, lambda at: x[at[0] + at[0] // 2**40])

    first, second = failures(same, guarded, doubling)
    assert (first.title, lines(first)) == ("in-bounds", [line(guarded)])
    assert (second.title, lines(second)) == ("fuzz", [line(doubling), line(reference)])


def forms(result, folder):
    reports.write_report(report := reports.Report([result], 0, "quick", {}), folder)
    assert reports.read_report(folder) == report
    show_report(report, console := Console(file=io.StringIO()))
    pages = [
        (folder / name).read_text("utf-8") for name in ("report.html", "report.md", "junit.xml")
    ]
    return [console.file.getvalue(), *pages]


def test_every_form_shows_each_counterexample_with_its_own_replay_file(tmp_path):
    first = reports.Counterexample("copy", [[3]], ["int8"], {}, "wrong value", "it is off by one")
    second = replace(first, shapes=[[]], kind="invalid call accepted", problem="it takes a scalar")
    check = reports.Check("fuzz", "fuzz", "refuted", "", counterexample=first, further=[second])
    described = reports.Description(places={"rule": "mine.py:1", "kernel": "mine.py:5"})
    result = with_replay_files(reports.OperatorResult("copy", [check], described), None, tmp_path)
    paths = [tmp_path / name for name in ("copy-fuzz.json", "copy-fuzz,2.json")]
    assert [read_replay(path).counterexample for path in paths] == [first, second]
    for text in forms(result, tmp_path):
        assert text.index(first.problem) < text.index(second.problem)
        assert all(str(path) in text for path in paths)


def test_every_form_says_what_a_pass_tried(tmp_path):
    tried = {"int8": 9}, {"x": [8193, 129]}, {"dense": 5, "transposed": 4}
    coverage = reports.Coverage(1.0, 0.0, 0.0, 0, {}, {}, {}, *tried)
    check = reports.Check("fuzz", "fuzz", "passed", "", cases=9, coverage=coverage)
    for text in forms(reports.OperatorResult("copy", [check]), tmp_path):
        assert all(words in text for words in ("x[8193, 129]", "transposed", "int8"))


def test_a_launchers_fault_is_shown_once_at_the_kernels_line(tmp_path):
    found = reports.Counterexample(
        *("rows", [[2, 3]], ["float32"], {}, "disjoint-writes", "two programs meet"),
        marked=reports.Marked("out", [2], "shared", [[1]]),
        strides=[[4, 1]],
        place="rows.py:7",
        statement="tl.store(out, v, mask=i < n)",
        launch=reports.Launch(["x"], [[]], [None], programs=[[0, 0, 0], [1, 0, 0]]),
    )
    checks = [
        reports.Check("proof", "disjoint-writes", "refuted", "", counterexample=found),
        reports.Check("fuzz", "fuzz", "refuted", "", counterexample=replace(found, kind="race")),
    ]
    description = reports.Description(places={"kernel": "rows.py:12"})
    result = reports.OperatorResult("rows", checks, description)
    (failure,) = summary.of_checks(result, checks)
    assert failure.place == "rows.py:7"
    for text in map(html.unescape, forms(result, tmp_path)):
        assert found.statement in text and "rows(float32[2, 3] with strides [4, 1])" in text


def test_a_launchers_proofs_have_short_cells_and_its_fake_a_column():
    scope = "all sizes, strides and values of (x: float32[M, N]); on exact integers"
    result = reports.OperatorResult("rows", [reports.Check("proof", "fake", "proved", scope)])
    report = reports.Report([result], 0, "quick", {})
    assert list(matrix.columns(report)) == ["fake"]
    assert matrix.cell(report, result, "fake").note == "all sizes, strides and values"
