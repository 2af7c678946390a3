"""`verify-ops infer MODEL`."""

import json
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from shapeproof.verify.cli.model import show_model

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
