"""The terminal, Markdown and JUnit."""

import io
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from shapeproof import ops, reports
from shapeproof.ops.declaration.operator import PROOFS
from shapeproof.reports import summary
from shapeproof.reports.terminal import show_report
from shapeproof.reports.text import code_span, visible


def shown(report):
    console = Console(file=io.StringIO(), width=80, force_terminal=False)
    show_report(report, console)
    return console.file.getvalue()


def markdown_tokens(text):
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    return [token for block in blocks for token in block.children or [block]]


def test_the_verdicts(samples):
    assert {name: summary.headline(sample) for name, sample in samples.items()} == {
        "passing": "2 operators passed",
        "failing": "1 of 4 operators refuted",
        "interrupted": "Interrupted after 2 operators",
        "empty": "Nothing was checked",
        "mutation": "2 of 3 mutants killed (66.6%)",
        "audit": "1 new finding",
        "accepted": "No new findings",
        "awkward": "1 new finding",
    }
    undecided = replace(samples["failing"], operators=samples["failing"].operators[:2])
    assert summary.headline(undecided) == "1 of 2 operators unknown"


def test_every_obligation_is_explained():
    assert list(summary.OBLIGATIONS) == list(PROOFS)


@pytest.mark.parametrize("name", [*summary.OBLIGATIONS, "fuzz"])
def test_no_law_takes_the_name_of_a_check(name):
    with pytest.raises(ValueError, match="a law cannot be named"):
        ops.get("tile").law(name)


def test_every_form_says_what_a_pass_left_out(tmp_path):
    reason, counts = "there is no reference", {"discarded": 12}
    check = reports.Check("fuzz", "fuzz", "passed", "rank <= 3", reason, 90, counts=counts)
    results = [reports.OperatorResult(name, [check]) for name in ("one", "two")]
    reports.write_report(report := reports.Report(results, 0, "quick", {}), tmp_path)
    forms = {path.name: path.read_text("utf-8") for path in tmp_path.iterdir()}
    assert f"Left out:\n  one, two: {reason}\n" in shown(report)
    assert "one passed 90 12" in " ".join(shown(report).split())
    assert "0 unknown; 24 cases discarded" in shown(report)
    assert all(reason in text for text in forms.values())
    assert "24 fuzz cases discarded" in forms["report.md"]
    assert "it discarded 12 cases" in forms["junit.xml"] and "12 discarded" in forms["report.html"]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("passing", ["take passed 2/2 rank <= 4 200 cached", "2 passed, 0 refuted, 0 unknown; 1"]),
        (
            "failing",
            ["refuted tile: fuzz (mine.py:7)", "rule: float32[2, 6]", "replay: my replays"],
        ),
        ("failing", ["unknown pad: no-overflow", "Z3 could not decide"]),
        ("interrupted", ["(profile quick, seed 7); interrupted, so incomplete"]),
        ("mutation", ["flip 2 1 0 1", "1 in-bounds", "flip: `min` to `max` (mine.py:9)"]),
        ("audit", ["refuted Tile: crash (meta, as tile)", "script: scripts/a #1.py", "flip-crash"]),
        ("audit", ["roll accepted", "roll-hang: hang", "flip, roll: it wraps negative axes"]),
    ],
)
def test_the_terminal(name, lines, samples):
    found = [" ".join(line.split()) for line in shown(samples[name]).splitlines()]
    for line in lines:
        assert any(printed.startswith(line) or printed.endswith(line) for printed in found), line


@pytest.mark.parametrize(
    ("scopes", "expected"),
    [
        (["any rank", "rank <= 10", "rank <= 4; up to 3 inputs"], "rank <= 4"),
        (["rank <= 4", "rank <= 3; x of rank 5; op pinned"], "rank <= 3; x of rank 5"),
    ],
)
def test_the_scope_of_several_proofs(scopes, expected):
    checks = [reports.Check("proof", "a", "proved", scope) for scope in scopes]
    assert summary.narrowest_scope(checks) == expected


def test_one_cause_is_shown_once(samples):
    reasons = {"a": "it raised", "b": "it gave up", "c": "it raised"}
    checks = [reports.Check("proof", x, "unknown", "", reason) for x, reason in reasons.items()]
    text = shown(replace(samples["empty"], operators=[reports.OperatorResult("f", checks)]))
    assert "unknown f: a, c\n  it raised\n\nunknown f: b\n  it gave up\n\n0 passed" in text


def test_the_whole_catalogue_takes_a_line_an_operator(samples):
    cached = samples["passing"].operators[1]
    report = replace(samples["passing"], operators=[replace(cached, name=x) for x in ops.names()])
    _, *rows, _, _ = lines = shown(report).splitlines()
    assert [row.split()[0] for row in rows] == list(ops.names())
    assert max(map(len, lines)) <= 80


def test_text_stays_text_in_the_terminal(samples, awkward_as_shown):
    text = shown(samples["awkward"])
    assert text.replace("\n", "").isprintable()
    assert f"refuted Tile{awkward_as_shown}\\n# i: crash" in text


def test_a_reproducer_means_the_same_once_it_is_visible():
    name = "a\x1b\u202e\U000e0001\té"
    assert eval(visible(f"'{name}'")) == name


def test_junit_fails_exactly_if_the_run_does(name, samples, written):
    root = ElementTree.parse(written[name] / "junit.xml").getroot()
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    counts = {key: len(root.findall(f".//{tag}")) for key, tag in tags.items()}
    for element in (root, root.find("testsuite")):
        assert {key: int(element.get(key)) for key in tags} == counts
    status = "refuted" if counts["failures"] else "unknown" if counts["errors"] else "passed"
    assert status == samples[name].status


def test_junit_explains_a_failure(written, awkward_as_shown):
    case = ElementTree.parse(written["failing"] / "junit.xml").find(".//testcase[failure]")
    assert (case.get("classname"), case.get("name")) == ("tile", "fuzz")
    assert case[0].get("message") == "`out[1, 5]` was never written"
    assert "reproduce: check('tile', reps=[1, 2])" in case[0].text
    case = ElementTree.parse(written["awkward"] / "junit.xml").find(".//testcase[failure]")
    assert case[0].get("message") == f"it dies{awkward_as_shown}"


def test_markdown_opens_on_the_verdict(written):
    text = (written["failing"] / "report.md").read_text("utf-8")
    assert text.startswith("## ❌ shapeproof: 1 of 4 operators refuted\n")
    assert "| 2 | 1 | 1 | 6 of 7 | 409 |" in text
    assert text.index("**refuted** `tile`") < text.index("**unknown** `pad`")
    assert "Profile `quick`, seed 7, `z3 5.5`." in text
    assert "**Incomplete.**" in (written["interrupted"] / "report.md").read_text("utf-8")


def test_text_stays_text_in_markdown(written, awkward_as_shown):
    tokens = markdown_tokens((written["awkward"] / "report.md").read_text("utf-8"))
    assert {x.type for x in tokens if "@g" in x.content} == {"code_inline", "fence"}
    assert not {x.type for x in tokens} & {"html_block", "html_inline", "link_open", "em_open"}
    assert f"Tile{awkward_as_shown}\\n# i" in [x.content for x in tokens]


@pytest.mark.parametrize("text", ["`", "``a`", " a ", "a\\", "<b>", "a ` b"])
def test_a_code_span_holds_exactly_its_text(text):
    (span,) = [x for x in markdown_tokens(f"- {code_span(text)}") if x.content]
    assert (span.type, span.content) == ("code_inline", text)


def test_markdown_fits_a_comment_whatever_failed(samples, tmp_path):
    long = "`" * 2000
    report = replace(
        samples["empty"],
        findings=[reports.Finding(*[long] * 7, accepted=accepted) for accepted in (True, False)]
        * 40,
        mutants=reports.Mutants([reports.Mutant(long, long, long, "survived")] * 40),
        fixed=[long] * 40,
        conventions=[reports.NotedConvention(long, f"{long}{x}") for x in range(40)],
    )
    reports.write_report(report, tmp_path)
    text = (tmp_path / "report.md").read_text("utf-8")
    assert len(text) < 65_536
    assert "… and 25 more, in `report.html`." in text
