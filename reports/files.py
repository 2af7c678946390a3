"""Reports on disk. A file appears whole or not at all."""

import json
import os
from pathlib import Path
from typing import Any

from .documents import Record, as_json, from_json
from .records import FORMAT, ModelReport, Report

__all__ = ["as_json", "from_json"]


def write_whole(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, document: Any) -> None:
    write_whole(path, json.dumps(as_json(document), indent=1, allow_nan=False) + "\n")


def read_record(record: type[Record], path: Path, version: int = FORMAT) -> Record:
    """The record in a JSON file whose `"format"` is `version`. A damaged one is a ValueError."""
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    found = document.get("format") if isinstance(document, dict) else None
    if found != version:
        stated = "no format number" if found is None else f"format {found!r}"
        raise ValueError(f"{path} has {stated}, and this version reads format {version}")
    try:
        return from_json(record, document)
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def read_report(path: Path) -> Report:
    """The report in a `report.json`, or in the folder that holds one."""
    return read_record(Report, path / "report.json" if path.is_dir() else path)


def write_report(report: Report, folder: Path) -> None:
    write_json(folder / "report.json", {"format": FORMAT, **as_json(report)})


def write_model_report(record: ModelReport, folder: Path) -> None:
    write_json(folder / "model.json", {"format": FORMAT, **as_json(record)})
