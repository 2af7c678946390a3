import json
import signal
import sys
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest

from shapeproof.verify.cli import main

HALVE = """
from typing import Annotated

from helpers import count
from shapeproof.codegen import compute
from shapeproof.ops import Input, Tensor, operator


@operator
def halve(data: Annotated[Tensor, Input(rank=1)]):
    return data.like([count(data.shape[0])])


halve.compute(lambda out, data: compute(out.shape, lambda at: data[2 * at[0]]))


@halve.reference
def _(data):
    (_,) = data.shape
    return data[::2]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's folder, in which a rule calls a helper of another file."""

    def write(name, text):
        (tmp_path / name).write_text(dedent(text))

    def count_with(formula):
        write("helpers.py", f"def count(size):\n    return {formula}\n")

    def report():
        return json.loads((tmp_path / "reports/latest/report.json").read_text())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    write("mine.py", HALVE)
    count_with("size - size // 2")
    return SimpleNamespace(path=tmp_path, write=write, count_with=count_with, report=report)


@pytest.fixture
def command():
    return [str(Path(sys.executable).with_name("verify-ops"))]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `verify-ops` in this process, which spares each test the time to start one."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["verify-ops", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code or 0, out=out, err=err)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
