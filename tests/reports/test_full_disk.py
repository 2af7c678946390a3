"""A write that fails names its file, and leaves nothing behind."""

import errno
from pathlib import Path

import pytest

from shapeproof.reports.files import write_whole


def test_a_full_disk_names_the_report(tmp_path, monkeypatch):
    def fail(path, text, encoding):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fail)
    with pytest.raises(OSError, match=r"No space left on device.*/report\.json"):
        write_whole(tmp_path / "report.json", "{}")
    assert not list(tmp_path.iterdir())
