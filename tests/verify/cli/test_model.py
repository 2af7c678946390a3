"""`verify-ops infer MODEL`."""

import json
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import typer

from shapeproof.shapes import ShapeError
from shapeproof.verify.cli.compare import compare
from shapeproof.verify.cli.model import show_model
from shapeproof.verify.cli.values import parse_model_bindings

UNET = Path(__file__).parents[2] / "ops" / "onnx" / "models" / "unet.onnx"


def test_the_command_shows_and_writes_what_it_found(tmp_path, capsys):
    show_model(UNET, tmp_path / "out.onnx", {"batch": 2, "typo": 1}, tmp_path)
    printed = capsys.readouterr().out
    assert "input image: float32[2, 3, H, W]" in printed
    assert "requires H % 8 == 0, for node '/Concat_2' (Concat)" in printed
    assert "ignored typo" in printed
    assert onnx.load(tmp_path / "out.onnx").graph.value_info
    report = json.loads((tmp_path / "model.json").read_text())
    assert "W % 8 == 0" in [row["condition"] for row in report["constraints"]]


def test_the_command_offers_sizes_that_will_do():
    command = [
        Path(sys.executable).with_name("verify-ops"),
        "infer",
        UNET,
        "--bind",
        "batch=1,H=30,W=32",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "requires H % 8 == 0, but H = 30" in done.stderr
    assert "batch=1,H=32,W=32" in done.stderr


def test_assumptions_are_printed_and_written(tmp_path, capsys):
    show_model(UNET.with_name("pixel_shuffle.onnx"), None, {}, tmp_path)
    assert "assumes H <= 1048575, for node 'node_upsample_bicubic2d'" in capsys.readouterr().out
    assumptions = json.loads((tmp_path / "model.json").read_text())["assumptions"]
    assert "H <= 1048575" in [row["condition"] for row in assumptions]
    assert "H &lt;= 1048575" in (tmp_path / "model.html").read_text()


@pytest.mark.parametrize("name", ["model.json", "model.html"])
def test_only_a_report_of_ours_is_replaced(tmp_path, name):
    for _ in range(2):
        show_model(UNET, None, {}, tmp_path)
    (tmp_path / name).write_text(theirs := '{"format": 1, "modelTopology": {}}')
    with pytest.raises(OSError, match="not a report of ours"):
        show_model(UNET, None, {}, tmp_path)
    assert (tmp_path / name).read_text() == theirs


def saved(path, body, inputs="float[N, past] x"):
    header = '<ir_version: 10, opset_import: ["": 21, "local": 1]>'
    onnx.save(onnx.parser.parse_model(f"{header} g ({inputs}) => (float[] y) {{ {body} }}"), path)
    return path


def test_incomplete_requirements_are_printed_and_written(tmp_path, capsys):
    show_model(saved(tmp_path / "m.onnx", "a = Relu(x) y = local.Odd(a)"), None, {}, tmp_path)
    printed = capsys.readouterr().out
    assert "requirements are incomplete, since an operator has no rule: at node 1 (Odd)" in printed
    assert "1 of 2 computed tensors has an exact shape" in printed
    (gap,) = json.loads((tmp_path / "model.json").read_text())["incomplete"]
    assert (gap["cause"], gap["node"]) == ("unsupported", "node 1 (Odd)")
    assert "constraints are incomplete" in (tmp_path / "model.html").read_text()


def test_bind_takes_values(tmp_path, capsys):
    bindings = parse_model_bindings(["N=2, shape=[-1, 2, 3],on=True,", "rate=0.5,a b=1"])
    assert bindings == {"N": 2, "shape": [-1, 2, 3], "on": True, "rate": 0.5, "a b": 1}
    path = saved(tmp_path / "m.onnx", "y = Reshape(x, shape)", "float[N, 6] x, int64[3] shape")
    show_model(path, None, bindings, tmp_path)
    assert "output y: float32[2, 2, 3]" in capsys.readouterr().out
    for text in ("N=two", "N=[1,", "N=1,2"):
        with pytest.raises(ShapeError, match="--bind needs a number"):
            parse_model_bindings([text])
    with pytest.raises(ShapeError, match="the size N must be an integer"):
        show_model(path, None, {"N": [1]}, None)


def test_the_nearest_sizes_keep_an_empty_cache(tmp_path):
    body, inputs = "y = Concat<axis = 1>(x, z)", "float[N, past] x, float[1, 2] z"
    with pytest.raises(ShapeError, match=r"will do are N=1,past=0$"):
        show_model(saved(tmp_path / "m.onnx", body, inputs), None, {"N": 2, "past": 0}, None)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("y = Neg(x)", 0, "proved: the second model takes all"),
        ("y = Transpose(x)", 1, "refuted at N=1,past=2: the output 'y' is"),
        ("y = local.Odd(x)", 3, "unknown: there is no rule for the operator at node 0 (Odd)"),
    ],
)
def test_compare_exits_with_its_verdict(tmp_path, capsys, body, status, words):
    with pytest.raises(typer.Exit) as raised:
        compare(saved(tmp_path / "a.onnx", "y = Relu(x)"), saved(tmp_path / "b.onnx", body))
    assert raised.value.exit_code == status
    assert capsys.readouterr().out.startswith(words)
