"""Reports on disk. A file appears whole or not at all."""

import json
import math
import os
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from .records import FORMAT, OperatorResult, Report


def as_json(value: Any) -> Any:
    """Records as strict JSON values, in which a float that is not finite is a string."""
    if is_dataclass(value):
        entries = {each.name: getattr(value, each.name) for each in fields(value)}
        has_status = isinstance(value, OperatorResult | Report)
        return as_json({"status": value.status, **entries} if has_status else entries)  # type: ignore[union-attr]
    if isinstance(value, dict):
        return {key: as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(each) for each in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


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


def write_report(report: Report, folder: Path) -> None:
    write_json(folder / "report.json", {"format": FORMAT, **as_json(report)})
