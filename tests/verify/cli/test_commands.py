"""`list`, `show` and `infer`, and bad input to every command."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from shapeproof.verify.cli.values import parse_duration

SHAPES = ["0,-1", "[0,-1]", "(0, -1)", " 0 , -1 ", "[0, -1,]", "N,-1", "[ 0 -1]", "N -1", '"0, -1"']
SHAPES += ["0,\u22121", "\u201c[0, \u20131]\u201d"]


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


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("declared", ["float32[N,3,H,W]", " F32 [ N, 3, H, W ] ", "'f32[N,3,H,W]'"])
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
        ("add i8[N, 1] i8[3]", "int8[N, 3]\n"),
        ("tile i8[N\u00d72] --attr reps=1", "int8[2*N]\n"),
        ("tile i8[N] --attr reps=1 --bind n=3", "int8[N]\nignored n: no size depends on it\n"),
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
        ("infer tile f32[N] --attr reps=2 --bind N=1,N=2", "N is given twice"),
        ("infer tile f32[N] --attr reps=2 --attr reps=3", "reps is given twice"),
        ("infer tile f32[N] --attr reps=9**9**9", "from 0 to 64"),
        ("infer tile f32[N] reps=2", "write --attr before"),
        ("infer net.onnx f32[N]", "give a model sizes with --bind"),
        ("empty.py", "with --module"),
        ("lst", "start with `verify-ops list`"),
        ("--jobs 1 mutate tile", "start with `verify-ops mutate`"),
        ("--module=", "name is empty"),
        ("--module empty.py --module=broken.py", "give --module once"),
        ("--module ./", "the folder has no __init__.py"),
        ("tile --out empty.py", "a file has that name"),
        ("replay moved.json", "no such file; say where the operator is with --module"),
        ("replay null.json", "null.json: values[0][0] is null, which is no float32"),
        ("--module absent.py", "no such file"),
        ("--module absent", "No module named 'absent'"),
        ("--module broken.py", "SyntaxError"),
        ("--module failing.py", "ZeroDivisionError: division by zero (failing.py:2)"),
        ("--module leaving.py", "SystemExit"),
        ("--module leaving_at_once.py", "SystemExit: 0 (leaving_at_once.py:2)"),
        ("--module twice.py", "twice.py:3: another operator in this module is also named 'two'"),
        ("show --module quitting.py quits", "a statement ends the process: SystemExit"),
        ("infer --module quitting.py quits i8[]", "a statement ends the process: SystemExit"),
        ("mutate --module twice.py", "also named 'two'"),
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
    stored = json.loads(Path(__file__).with_name("replay_format_1.json").read_text())
    call = stored["counterexample"] | {"attrs": {"reps": [1]}, "values": [[None]]}
    files = {
        "moved.json": json.dumps(stored),
        "null.json": json.dumps(
            {"format": 1, "operator": "tile", "check": "fuzz", "counterexample": call}
        ),
        "broken.py": "def (",
        "failing.py": "\n1 / 0",
        "leaving.py": "raise SystemExit(0)",
        "leaving_at_once.py": "from os import _exit\n_exit(0)",
        "twice.py": "from shapeproof import ops\nfor _ in 'ab':\n ops.operator('two')(lambda x: x)",
        "quitting.py": "import sys, shapeproof.ops as o\no.operator('quits')(lambda x: sys.exit())",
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


def test_arithmetic_in_a_list_is_not_cut_at_its_spaces(cli):
    for text, size in {"5 - 2": 3, "[5 - 2]": 3, "1 if N > 0 else 1": 1}.items():
        assert cli("infer", "tile", "i8[1]", "--attr", f"reps={text}").out == f"int8[{size}]\n"


def test_version(cli):
    assert cli("--version").out == f"shapeproof {version('shapeproof')}\n"


def test_durations():
    typed = ["90", "90s", "1.5 Min", "1m30s", "0.025h", "90 seconds"]
    assert [parse_duration(text) for text in typed] == [90] * len(typed)
    for text in ["", "-1", "5ms", "h", "1w"]:
        with pytest.raises(ValueError, match="duration"):
            parse_duration(text)


def test_help_loads_nothing_heavy():
    program = (
        "import sys, atexit; from shapeproof.verify.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    shown = subprocess.check_output([sys.executable, "-P", "-c", program, "--help"], text=True)
    assert "--profile" in shown and "replay" in shown
    assert not {"sympy", "z3", "llvmlite", "hypothesis", "numpy"} & set(shown.split())
