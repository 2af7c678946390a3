"""Reports on disk. A file appears whole or not at all."""

import json
import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus
from uuid import uuid4

from . import models, records
from .documents import Record, as_json, from_json
from .models import ModelReport
from .records import Report

_LONGEST_NAME = 120
"""In bytes, since a quoted name is ASCII. Some file systems take no more than 143."""


def file_name(*names: str) -> str:
    """Returns one short component of a path, which no other names give. It takes a suffix."""
    *first, last = (quote_plus(name, errors="surrogatepass") for name in names)
    whole = re.sub(r"^\.", "%2E", "-".join([*(name.replace("-", "%2D") for name in first), last]))
    if 0 < len(whole) <= _LONGEST_NAME:
        return whole
    return f"{whole[: _LONGEST_NAME - 33]}@{sha256(whole.encode()).hexdigest()[:32]}"


def write_together(texts: Mapping[Path, str]) -> None:
    """No file is replaced until all are written, so a full disk leaves the old ones alone."""
    partials = {path: path.with_name(f".{path.name[:20]}.{uuid4().hex}") for path in texts}
    with ExitStack() as cleanup:
        for path, partial in partials.items():
            require_replaceable(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            cleanup.callback(partial.unlink, missing_ok=True)
            try:
                partial.write_text(texts[path], encoding="utf-8")
            except OSError as error:  # a full disk names no file
                raise OSError(error.errno, error.strerror, str(path)) from None
        for path, partial in partials.items():
            partial.replace(path)


def require_replaceable(path: Path) -> None:
    """Renaming a file onto a device or a pipe, such as /dev/null, would destroy that."""
    if path.exists() and not path.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")


def write_whole(path: Path, text: str) -> None:
    write_together({path: text})


def write_json(path: Path, document: Any) -> None:
    write_whole(path, _json_text(document))


def read_record(record: type[Record], path: Path, version: int) -> Record:
    """Returns the record in a JSON file of that `"format"`. A damaged one is a ValueError."""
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


def read_report(path: Path | str) -> Report:
    """Returns the report in a `report.json`, or in the folder that holds one."""
    path = Path(path)
    return read_record(Report, path / "report.json" if path.is_dir() else path, records.FORMAT)


def write_report(report: Report, folder: Path | str) -> None:
    """Writes `report.json`, `report.html`, `report.md` and `junit.xml`."""
    names = "report.json", "report.html", "report.md", "junit.xml"
    _write_forms(report, records.FORMAT, folder, *names)


def write_model_report(record: ModelReport, folder: Path | str) -> None:
    """Writes `model.json` and `model.html`. Other tools use those names, and theirs must stay."""
    for path in (Path(folder, "model.json"), Path(folder, "model.html")):
        if path.is_file() and not _is_model_report(path):
            raise OSError(f"cannot write {path}: the file there is not a report of ours")
    _write_forms(record, models.FORMAT, folder, "model.json", "model.html")


def _is_model_report(path: Path) -> bool:
    if path.suffix == ".html":
        return "shapeproof · inferred shapes".encode() in path.read_bytes()
    with suppress(ValueError):
        return bool(read_record(ModelReport, path, models.FORMAT))
    return False


def _write_forms(
    record: Report | ModelReport, version: int, folder: Path | str, data: str, *pages: str
) -> None:
    from .pages import render  # Jinja is not needed to make or to read records

    # Only a mutation run has the key "mutants", and only an audit "findings".
    entries = {key: value for key, value in as_json(record).items() if value is not None}
    document, texts, problems = {"format": version, **entries}, {}, []
    for name in (data, *pages):
        try:
            require_replaceable(path := Path(folder, name))
            texts[path] = _json_text(document) if name == data else render(name, record)
        except Exception as error:
            problems.append(f"{name} is left out: {error}")
            if path.is_file():
                path.unlink()  # an earlier run's would be taken for this one's
    write_together(texts)
    if problems:
        raise OSError("; ".join(problems))


def _json_text(document: Any) -> str:
    return json.dumps(as_json(document), indent=1, allow_nan=False) + "\n"
