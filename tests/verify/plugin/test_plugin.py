"""The pytest plugin, run on small projects of its own."""

import json
import multiprocessing
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from shapeproof import ops, verify
from shapeproof.ops.declaration.operator import PROOFS
from shapeproof.reports import read_report

HEAD = """\
import numpy as np
import pytest
from typing import Annotated
from shapeproof import ops, verify
from shapeproof.codegen import compute
Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]
"""
EVENS = """\
@ops.operator
def evens(x: Vector):
    return x.like([(x.shape[0] + 1) // 2])

@evens.compute
def _(out, x):
    return compute(out.shape, lambda at: x[2 * at[0]])

@evens.law("at least half")
def _(out, x):
    return 2 * out.shape[0] >= x.shape[0]

@evens.reference
def _(x):
    (size,) = x.shape
    return x[::2]
"""
GOOD = HEAD + EVENS
BAD = GOOD.replace("2 * at[0]", "2 * at[0] + 1")
UNPROVABLE = """\
@ops.operator
def branching(x: Vector):
    return x.like([1 if x.shape[0] > 2 else 2])
"""
HEAVY = ["sympy", "z3", "numpy", "llvmlite", "hypothesis"]


@pytest.fixture(scope="module", autouse=True)
def loaded():
    """Each session is forked from this process, and need not load it all again."""
    verify.check_operator(ops.get("tile"), checks=["fuzz"], profile="quick")


@pytest.fixture
def run(pytester, monkeypatch):
    """A pytest session in a fork, so that its operators, marks and imports end with it."""
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delenv("CI", raising=False)
    pytester.makepyprojecttoml('[tool.pytest.ini_options]\nshapeproof_profile = "quick"')

    def serve(connection, arguments):
        result = pytester.runpytest_inprocess(*arguments)
        connection.send((result.ret, result.outlines, result.errlines, result.duration))

    def session(*arguments, **modules):
        if modules:
            pytester.makepyfile(**modules)
        ours, theirs = multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(target=serve, args=(theirs, arguments))
        child.start()
        theirs.close()
        result = pytest.RunResult(*ours.recv())
        child.join()
        return result

    return session


def ids(result):
    return [line for line in result.outlines if "::" in line]


def test_each_check_of_a_declared_operator_is_a_test(run):
    names = [*PROOFS, "at-least-half", "fuzz"]
    assert ids(run("--co", "-q", test_x=GOOD)) == [f"test_x.py::evens::{x}" for x in names]
    run("--strict-markers", "-Werror").assert_outcomes(passed=9)


def test_operators_that_are_imported_named_or_unbound_are_collected_once(run):
    module = f"""{HEAD}
from library import evens
also = evens
test_tile = ops.get("tile")
for name in ("one", "my::two[2]"):
    ops.operator(name)(lambda x: x)
"""
    result = run("--co", "-q", "-k", "fuzz", "-Werror", library=GOOD, test_x=module)
    names = ["one", "my-two-2-", "evens", "tile"]
    assert ids(result) == [f"test_x.py::{name}::fuzz" for name in names]


def test_modules_that_hold_no_tests_give_none(run):
    assert run("--doctest-modules", library=GOOD).ret == pytest.ExitCode.NO_TESTS_COLLECTED
    assert run(test_x=f"{GOOD}__test__ = False").ret == pytest.ExitCode.NO_TESTS_COLLECTED


def test_a_failure_shows_the_authors_line_the_call_and_a_line_to_paste(run, pytester):
    result = run("test_x.py::evens::in-bounds", test_x=BAD)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [
            "*_ evens: in-bounds _*",
            "refuted: the kernel reads x[[]1], outside its shape [[]1]",
            "call:      evens(float32[[]1])",
            "test_x.py:11: the compute",
            "test_x.py:7: the rule",
            "FAILED test_x.py::evens::in-bounds - refuted: the kernel reads*",
        ]
    )
    result.stdout.no_re_match_line(r".*(items\.py|Traceback|CheckFailed|_pytest)")
    run("-k", "in-bounds", "--tb=line").stdout.fnmatch_lines(["*test_x.py:11: refuted: *"])


def test_the_line_to_paste_fails_until_the_kernel_is_mended(run, pytester):
    """The kernel is given in another module than the rule."""
    module = "from library import evens\nevens.kernel(lambda x: x[::2] {})"
    library = GOOD.replace("@evens.compute\n", "")
    result = run("-rs", "-k", "fuzz or covered", library=library, test_x=module.format("+ 1"))
    result.assert_outcomes(failed=1, skipped=1)
    result.stdout.fnmatch_lines(["test_x.py:2: the kernel", "library.py:7: the rule"])
    result.stdout.fnmatch_lines(["SKIPPED [[]1] test_x.py:2: the kernel is not in our loop IR*"])
    (line,) = (x.removeprefix("reproduce: ") for x in result.outlines if x.startswith("reproduce"))
    run("check.py", check=f"def test_it():\n    {line}").assert_outcomes(failed=1)
    run("check.py", test_x=module.format("+ 0")).assert_outcomes(passed=1)


def test_selecting_stopping_and_running_the_last_failed(run):
    run("-k", "half or covered", test_x=BAD).assert_outcomes(passed=2, deselected=7)
    run("-m", "not shapeproof").assert_outcomes(deselected=9)
    run("-x").assert_outcomes(passed=2, failed=1)
    assert ids(run("--lf", "--co", "-q")) == ["test_x.py::evens::in-bounds"]
    assert run("--lf", test_x=GOOD).parseoutcomes()["passed"] == 1


def test_a_counterexample_is_tried_first_on_the_next_run(run, pytester):
    def session(*arguments, kernel="x[::2] + (len(x) > 4)", rule=GOOD):
        logged = f"print(len(x), file=open('calls.txt', 'a')) or ({kernel}).astype(x.dtype)"
        (log := pytester.path / "calls.txt").write_text("")
        result = run("-k", "fuzz", *arguments, test_x=f"{rule}evens.kernel(lambda x: {logged})")
        return result, log.read_text().split()

    assert len(set(session()[1])) > 1
    result, sizes = session("--shapeproof-seed=5")
    assert set(sizes) == {"5"}
    result.stdout.fnmatch_lines(["call:*evens(float32[[]5])", "*earlier run*"])
    result, sizes = session(kernel="x[::2]")
    result.assert_outcomes(passed=1)
    assert sizes[0] == "5" and len(set(sizes)) > 1
    # A stored call that no longer fits is passed over, and pytest's cache is not needed.
    session(kernel="x[::2]", rule=GOOD.replace("float32", "int8"))[0].assert_outcomes(passed=1)
    session("-p", "no:cacheprovider")[0].assert_outcomes(failed=1)


def test_unknown_fails_unless_the_user_opts_out(run, pytester):
    result = run("-k", "well-formed", test_x=HEAD + UNPROVABLE)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["unknown: *test_x.py:9*", "*--shapeproof-unknown=skip*"])
    pytester.makepyprojecttoml('[tool.pytest.ini_options]\nshapeproof_unknown = "skip"')
    result = run("-k", "well-formed", "-rs")
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["SKIPPED*unknown: *"])
    run("-k", "well-formed", "--shapeproof-unknown=fail").assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("os._exit(0)", "ends the process"),
        ("time.sleep(1000)", "does not return"),
        ("x.no_such_method()", "no_such_method"),
    ],
)
def test_a_broken_statement_fails_whatever_the_user_opts_out_of(run, pytester, fault, cause):
    module = f"""{HEAD}
import os, time
from shapeproof.verify.sources import watchdog
watchdog.SECONDS = 1
@ops.operator
def broken(x: Vector):
    {fault}
"""
    flags = ["--shapeproof-unknown=skip", "--shapeproof-out=out"]
    result = run("-k", "well-formed", *flags, test_x=module)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"refuted: *{cause}*test_x.py:13*"])
    assert read_report(pytester.path / "out").status == "refuted"


def test_names_that_read_alike_give_different_tests(run):
    module = f"{GOOD}evens.law('at/least/half')(lambda out, x: False)"
    run("test_x.py::evens::at-least-half", test_x=module).assert_outcomes(passed=1)
    run("-k", "half").assert_outcomes(passed=1, failed=1)


def test_marks_apply_to_an_operator_or_to_some_of_its_checks(run):
    mark = '@pytest.mark.xfail(strict=True, raises=AssertionError, checks=["in-bounds", "fuzz"])\n'
    marked = BAD.replace("@ops.operator\n", mark + "@ops.operator\n")
    run(test_x=marked).assert_outcomes(passed=6, skipped=1, xfailed=2)
    mended = GOOD.replace("@ops.operator\n", "@ops.operator\n" + mark)
    run("-k", "bounds", test_x=mended).stdout.fnmatch_lines(["*XPASS(strict)*"])
    run(test_x=BAD + "pytest.mark.skip(reason='later')(evens)").assert_outcomes(skipped=9)
    run("-k", "bounds", test_x=BAD + "pytestmark = pytest.mark.xfail").assert_outcomes(xfailed=1)


@pytest.mark.parametrize(
    ("module", "complaint"),
    [
        (GOOD + "pytest.mark.xfail(checks='fuz')(evens)", "*check 'fuz'*did you mean 'fuzz'?"),
        (GOOD + EVENS, "*another operator in this module is also named 'evens'*"),
    ],
    ids=["check", "namesake"],
)
def test_a_mistake_in_a_module_is_named(run, module, complaint):
    result = run(test_x=module)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines([f"test_x.py:7: {complaint}"])


def test_a_pass_that_left_something_out_says_so(run):
    result = run("-k", "fuzz", test_x=GOOD.partition("@evens.reference")[0])
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["shapeproof: test_x.py::evens::fuzz passed, but *no reference*"])
    result.stdout.fnmatch_lines(["shapeproof: test_x.py::evens::fuzz tried *dtypes float32"])
    choosy = "def kernel(x):\n if len(x) == 3: raise verify.Unsupported\n return x[::2]\n"
    result = run("-k", "fuzz", test_x=f"{GOOD}{choosy}evens.kernel(kernel)")
    result.stdout.fnmatch_lines(["shapeproof: *fuzz passed, but it discarded * case*"])


def test_autouse_fixtures_run_first(run):
    module = f"""{GOOD}
steps = []
evens.kernel(lambda x: x[:: steps[0]])
@pytest.fixture(autouse=True)
def library():
    steps.append(2)
"""
    run("-k", "fuzz", test_x=module).assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("--shapeproof-profile=fast", "profile must be one of quick, default, deep, not 'fast'"),
        ("--shapeproof-seed=x", "the seed must be an integer"),
        ("--shapeproof-unknown=pass", "unknown must be one of fail, skip, not 'pass'"),
    ],
)
def test_a_bad_option_is_one_line(run, argument, complaint):
    result = run(argument)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"ERROR: shapeproof: {complaint}*"])


def test_settings_come_from_pyproject_and_flags_override_them(run, pytester, monkeypatch):
    settings = 'shapeproof_profile = "Quick"\nshapeproof_seed = 7\nshapeproof_out = "found"'
    pytester.makepyprojecttoml(f"[tool.pytest.ini_options]\n{settings}")
    pytester.makepyfile(test_x=GOOD)
    monkeypatch.chdir(pytester.mkdir("inner"))
    run("..", "-k", "fuzz")
    run("..", "-k", "fuzz", "--shapeproof-seed", "0", "--shapeproof-out", "here")
    first, second = (read_report(pytester.path / x) for x in ("found", "inner/here"))
    assert (first.profile, first.seed, second.seed) == ("quick", 7, 0)
    assert first.operators[0]["fuzz"].coverage != second.operators[0]["fuzz"].coverage


def test_a_report_does_not_pass_what_was_not_run(run, pytester):
    run("-k", "covered", "--shapeproof-out=out", test_x=BAD)
    report = read_report(pytester.path / "out")
    assert (report.status, report.operators[0]["covered"].status) == ("unknown", "proved")
    run("-k", "nothing", "--shapeproof-out=out")
    assert read_report(pytester.path / "out") == report
    run("-x", "--shapeproof-out=out")
    assert not read_report(pytester.path / "out").complete


def test_a_folder_that_cannot_be_written_is_an_error(run):
    result = run("-k", "covered", "--shapeproof-out=test_x.py/out", test_x=GOOD)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stdout.fnmatch_lines(["shapeproof: cannot write to the folder *out: Not a directory"])


def test_xdist_junit_and_verify_ops_all_give_the_same_results(run, pytester):
    result = run("-n2", "--shapeproof-out=out", "--junitxml=pytest.xml", test_x=BAD)
    result.assert_outcomes(passed=6, failed=2, skipped=1)
    result.stdout.fnmatch_lines(["test_x.py:11: the compute"])
    out = pytester.path / "out"
    written = {"report.json", "report.html", "report.md", "junit.xml", "replay"}
    assert {file.name for file in out.iterdir()} == written
    cases = ElementTree.parse(pytester.path / "pytest.xml").iter("testcase")
    failures = {x.get("name"): y.get("message") for x in cases for y in x.iter("failure")}
    assert failures.keys() == {"in-bounds", "fuzz"}
    assert all(failure.startswith("refuted: the kernel reads") for failure in failures.values())

    def summary(folder):
        (operator,) = read_report(folder).operators
        return [(x.name, x.status, x.scope, x.cases, x.coverage) for x in operator.checks]

    command = "from shapeproof.verify.cli import main; main()"
    arguments = ["--module", "test_x.py", "--profile", "quick", "--out", "cli"]
    assert subprocess.run([sys.executable, "-c", command, *arguments]).returncode == 1
    assert summary(out) == summary(pytester.path / "cli")
    assert json.loads((out / "replay/evens-fuzz.json").read_text())["module"] == "test_x.py"


def test_the_settings_of_hypothesis_change_nothing_of_ours(run, pytester):
    own = """
from hypothesis import given
from shapeproof.verify.strategies import calls
@given(calls(evens))
def test_own(call):
    assert call.inputs[0].ndim == 1
"""
    pytester.makeconftest(
        "from hypothesis import settings\n"
        "settings.register_profile('odd', max_examples=2, deadline=None, derandomize=False)"
    )
    run("-k", "fuzz", "--shapeproof-out=plain", test_x=GOOD + own)
    flags = ["--hypothesis-profile=odd", "--hypothesis-seed=3", "--hypothesis-show-statistics"]
    result = run("-k", "fuzz or own", "--shapeproof-out=odd", "-Werror", *flags)
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["test_x.py::test_own:", "*max_examples=2*"])
    plain, odd = (read_report(pytester.path / x).operators[0]["fuzz"] for x in ("plain", "odd"))
    assert plain == odd


def test_an_idle_plugin_imports_nothing_heavy_and_leaves_no_trace(pytester):
    pytester.makepyfile(
        ops="def refuse():\n    assert 1 == 2",
        test_x=f"""
import sys, pytest, ops
def test_it(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("shapeproof.verify.plugin")
    assert not set({HEAVY}) & set(sys.modules)
    with pytest.raises(AssertionError, match="^$"):  # the user's own `ops` is not rewritten
        ops.refuse()
""",
    )
    result = pytester.runpytest_subprocess("-Werror", "-q")
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*shapeproof*")
    assert not list(pytester.path.rglob("*shapeproof*"))
