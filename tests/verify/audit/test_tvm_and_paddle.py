"""The TVM and Paddle targets: their tables, and short audits where the framework is installed."""

from importlib.util import find_spec

import pytest

from shapeproof import ops
from shapeproof.reports import read_report
from shapeproof.verify.audit.programs import program
from shapeproof.verify.audit.targets import target_named


def needs(module, package):
    return pytest.mark.skipif(not find_spec(module), reason=f"needs `pip install {package}`")


@pytest.mark.parametrize("name", ["tvm", "paddle"])
def test_each_row_is_python_over_attributes_that_exist(name):
    target = target_named(name)
    for row in target.rows:
        operator = ops.get(row.op)
        assert row.attrs.keys() <= operator.signature.attributes.keys()
        compile(program(target, row, operator, target.routes_of(row)), row.op, "exec")


def test_the_tables_cover_the_catalogue():
    assert len(target_named("tvm").operators) >= 60
    wanted = {name for name in ops.names() if name.startswith(("paddle.", "cinn."))}
    assert wanted - set(target_named("paddle").operators) == {"cinn.layout_transform"}


@needs("tvm", "apache-tvm")
def test_tvm(audit, tmp_path):
    done = audit(tmp_path, "tvm", "broadcast_to", "log_add_exp", "left_shift", "squeeze")
    assert done.returncode == 1, done.stderr
    report = read_report(tmp_path)
    assert {finding.id for finding in report.findings} >= {
        "broadcast_to:symbolic-relax-kernel:memory-fault",
        "log_add_exp:topi-kernel:needless-infinity",
    }
    differing = {"left_shift", "squeeze"}
    assert {convention.op for convention in report.conventions} == differing
    assert {
        operator.name for operator in report.operators if operator.status == "passed"
    } == differing


@needs("tvm", "apache-tvm")
def test_topi_is_proved_up_to_the_size_at_which_it_breaks(audit, tmp_path):
    done = audit(tmp_path, "tvm", "transpose")
    assert done.returncode == 0, done.stdout + done.stderr
    (operator,) = read_report(tmp_path).operators
    *wide, narrow = (check for check in operator.checks if check.kind == "proof")
    assert wide and all((check.status, check.reason) == ("proved", "") for check in wide)
    assert narrow.scope.endswith("tensors of <= 2147483648 elements")
    assert "does not fit int32" in narrow.reason


@needs("paddle", "paddlepaddle")
def test_paddle(audit, tmp_path):
    done = audit(tmp_path, "paddle", "paddle.triangular_solve", "paddle.compare_all", "paddle.mv")
    assert done.returncode == 1, done.stderr
    report = read_report(tmp_path)
    assert {(finding.op, finding.kind) for finding in report.findings} >= {
        ("paddle.triangular_solve", "invalid call accepted"),
        ("paddle.compare_all", "inference disagrees with the kernel"),
    }
    assert {operator.name: operator.status for operator in report.operators}[
        "paddle.mv"
    ] == "passed"
    assert "paddle.compare_all" in {convention.op for convention in report.conventions}
