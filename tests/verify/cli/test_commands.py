"""`list`, `show` and `infer`, and bad input to every command."""

import json
import subprocess
import sys

import pytest

from shapeproof.verify.cli.values import parse_duration


def test_list(cli):
    assert len(cli("list").out.splitlines()) == 111
    assert [line.split()[0] for line in cli("list", "cum*").out.splitlines()] == [
        "cumprod",
        "cumsum",
    ]


def test_show(cli):
    shown = cli("show", "tile").out
    assert "data.shape[0]*reps[0]" in shown and "reps[0] >= 1" in shown and "for " in shown
    assert "define " not in shown and "define " in cli("show", "tile", "--llvm").out


@pytest.mark.parametrize("shape", ["0,-1", "[0,-1]", "(0, -1)", " 0 , -1 ", "[0, -1,]", "N,-1"])
@pytest.mark.parametrize("declared", ["float32[N,3,H,W]", " F32 [ N, 3, H, W ] "])
def test_infer_takes_what_people_type(cli, declared, shape):
    done = cli("infer", "reshape", declared, "--attr", f"newshape={shape}", "--bind", "N=2")
    assert (done.status, done.out) == (0, "float32[2, 3*H*W]\n")


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("tile i8[lambda] --attr reps=2", "int8[2*lambda]\n"),
        ("tile i8[S,E] --attr reps=", "int8[S, E]\n"),
        ("tile i8[I] --attr reps=min(a,3),1", "int8[min(3, a), I]\nrequires a >= 1\n"),
        (
            "split i8[N] --attr indices_or_sections=2",
            "int8[N // 2]\n" * 2 + "requires N % 2 == 0\n",
        ),
        ("split i8[5] --attr indices_or_sections=[2]", "int8[2]\nint8[3]\n"),
        ("cumsum i8[2,3] --attr axis=null --attr exclusive=True", "int8[6]\n"),
        ("cumsum i8[2,3] --attr axis=-1 --attr exclusive=true", "int8[2, 3]\n"),
        ("cast i8[] --attr dtype='Float32'", "float32[]\n"),
    ],
)
def test_infer(cli, arguments, shown):
    assert cli("infer", *arguments.split()).out == shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tiel", "did you mean 'tile'"),
        ("nothing*", "unknown operator 'nothing*'"),
        ("show tiel", "did you mean 'tile'"),
        ("infer tile f32[2] --attr rep=2", "did you mean 'reps'"),
        ("infer tile f32[2] --attr reps", "expected NAME=VALUE"),
        ("infer tile f32[2] --attr reps=1.5", "reps"),
        ("infer tile f32[2] --attr reps=0", "must be >= 1"),
        ("infer tile f32[2 --attr reps=2", "f32[2"),
        ("infer tile float33[2] --attr reps=2", "unknown dtype 'float33'"),
        ("infer tile f32[9**9**9**9] --attr reps=2", "from 0 to 64"),
        ("infer tile f32[N] --attr reps=2 --bind N=x", "needs an integer"),
        ("--module absent.py", "no such file"),
        ("--module absent", "No module named 'absent'"),
        ("--module broken.py", "SyntaxError"),
        ("--module failing.py", "ZeroDivisionError: division by zero (failing.py:2)"),
        ("--module leaving.py", "SystemExit"),
        ("--module empty.py", "declares no operator"),
        ("tile --out empty.py/inside", "cannot write to the folder"),
        ("tile --time soon", "needs a duration"),
        ("replay absent.json", "absent.json: No such file"),
        ("replay empty.py", "is not JSON"),
        ("replay later.json", "format 99"),
        ("replay partial.json", "damaged"),
    ],
)
def test_bad_input_gives_one_line(cli, tmp_path, arguments, message):
    files = {
        "broken.py": "def (",
        "failing.py": "\n1 / 0",
        "leaving.py": "raise SystemExit(0)",
        "empty.py": "",
        "later.json": json.dumps({"format": 99}),
        "partial.json": json.dumps({"format": 1, "operator": "tile"}),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = cli(*arguments.split())
    assert (done.status, done.out) == (2, "")
    assert message in done.err and len(done.err.splitlines()) == 1


@pytest.mark.parametrize("arguments", ["--profile slow", "--jobs 0", "--sead 1", "show"])
def test_bad_usage(cli, arguments):
    done = cli(*arguments.split())
    assert done.status == 2 and "Error" in done.err


def test_durations():
    typed = ["90", "90s", "1.5 Min", "1m30s", "0.025h", "90 seconds"]
    assert [parse_duration(each) for each in typed] == [90] * len(typed)
    for each in ["", "-1", "5ms", "h", "1w"]:
        with pytest.raises(ValueError, match="duration"):
            parse_duration(each)


def test_help_loads_nothing_heavy():
    program = (
        "import sys, atexit; from shapeproof.verify.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    shown = subprocess.check_output([sys.executable, "-P", "-c", program, "--help"], text=True)
    assert "--profile" in shown and "replay" in shown
    assert not {"sympy", "z3", "llvmlite", "hypothesis", "numpy"} & set(shown.split())
