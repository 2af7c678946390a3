"""The names of files, and writes that fail."""

import errno
from pathlib import Path

import pytest

from shapeproof import reports
from shapeproof.reports import pages
from shapeproof.reports.files import file_name, write_whole


def test_a_full_disk_names_the_report(tmp_path, monkeypatch):
    def fail(path, text, encoding):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fail)
    with pytest.raises(OSError, match=r"No space left on device.*/report\.json"):
        write_whole(tmp_path / "report.json", "{}")
    assert not list(tmp_path.iterdir())


def test_any_names_give_a_file_of_their_own(tmp_path):
    long = [letter * 300 + end for letter in "a\u044f\u5f62\U0001f600" for end in "12"]
    words = ["", ".", "..", "a", "a-b", "b-a", "b", "a b", "a+b", "a/b", "\0", "\ud800", *long]
    names = [file_name(first, second) for first in words for second in words]
    for group in (names, [file_name(word) for word in words]):
        assert len(set(group)) == len(group)
        assert all(
            len(name.encode()) <= 120 and (tmp_path / name).parent == tmp_path for name in group
        )
        assert not any(name.startswith(".") for name in group)
    assert file_name("onnx.Pad", "in-bounds") == "onnx.Pad-in-bounds"


def test_the_longest_name_that_a_folder_takes_is_written(tmp_path):
    write_whole(path := tmp_path / ("\U0001f600" * 63), "text")
    assert path.read_text() == "text"


def test_a_form_that_cannot_be_made_costs_only_itself(samples, tmp_path, monkeypatch):
    reports.write_report(samples["passing"], tmp_path)
    render = pages.render
    monkeypatch.setattr(pages, "render", lambda name, record: render(name.rstrip("d"), record))
    with pytest.raises(OSError, match=r"report\.md is left out"):
        reports.write_report(samples["failing"], tmp_path)
    assert reports.read_report(tmp_path) == samples["failing"]
    assert {path.name for path in tmp_path.iterdir()} == {"report.json", "report.html", "junit.xml"}
