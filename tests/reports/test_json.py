import dataclasses
import errno
import json
import math
import os
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

from shapeproof import reports
from shapeproof.reports import Check, Counterexample, as_json, from_json, read_report
from shapeproof.reports.files import read_record
from shapeproof.verify.results.replays import Replay

STORED = Path(__file__).with_name("format_1.json")


def schema(name):
    return json.loads((files(reports) / "schemas" / f"{name}.schema.json").read_text())


def validate(document, name="report"):
    jsonschema.Draft202012Validator(schema(name)).validate(document)


def load(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def test_a_report_meets_the_schema_and_reads_back(name, samples, written):
    validate(load(written[name] / "report.json"))
    assert read_report(written[name]) == samples[name]


def test_a_model_report_meets_the_schema_and_reads_back(models, written):
    for name, model in models.items():
        document = load(written[name] / "model.json")
        validate(document, "model")
        assert from_json(reports.ModelReport, document) == model


@pytest.mark.parametrize(("name", "root"), [("report", "Report"), ("model", "ModelReport")])
def test_the_schema_describes_every_field(name, root):
    whole = schema(name)
    jsonschema.Draft202012Validator.check_schema(whole)
    for title, part in {root: whole, **whole["$defs"]}.items():
        if title != "Value":
            record = getattr(reports, title)
            names = {*getattr(record, "derived", ()), *(x.name for x in dataclasses.fields(record))}
            assert part["properties"].keys() - {"format"} == names


def test_the_contract(written):
    document = load(written["awkward"] / "report.json")
    assert document["format"] == 1
    assert [operator["status"] for operator in document["operators"]] == [
        "unknown",
        "passed",
        "passed",
        "refuted",
    ]
    assert document["mutants"].items() >= {"total": 4, "killed": 2, "equivalent": 1}.items()
    finding = load(written["audit"] / "report.json")["findings"][0]
    assert finding.items() >= {"op": "tile", "kind": "crash"}.items()
    assert not load(written["passing"] / "report.json").keys() & {"mutants", "findings"}


def test_only_what_is_new_or_undecided_keeps_a_run_from_passing(samples):
    failed = {name: sample.status for name, sample in samples.items() if sample.status != "passed"}
    assert failed == {
        "failing": "refuted",
        "interrupted": "unknown",
        "audit": "refuted",
        "awkward": "refuted",
    }


def test_a_baseline_excuses_neither_an_unknown_nor_another_operator(samples):
    accepted, (undecided, _, _, refuted) = samples["accepted"], samples["failing"].operators
    roll = dataclasses.replace(undecided, name="roll")
    assert dataclasses.replace(accepted, operators=[roll]).status == "unknown"
    assert dataclasses.replace(accepted, operators=[refuted]).status == "refuted"


def test_a_report_of_format_1_always_opens(tmp_path):
    """Never edit or regenerate the stored file."""
    validate(load(STORED))
    report = read_report(STORED)
    assert (report.status, report.mutants.killed, len(report.findings)) == ("refuted", 2, 2)
    assert report.operators[-1].counterexample.attrs["fill"] == -math.inf
    reports.write_report(report, tmp_path)
    assert read_report(tmp_path) == report


def test_a_model_report_of_format_1_always_opens():
    """Never edit or regenerate the stored file."""
    document = load(STORED.with_name("model_format_1.json"))
    validate(document, "model")
    model = from_json(reports.ModelReport, document)
    assert model.constraints == [reports.Constraint("H % 8 == 0", "split")]
    assert (model.tensors[0].shape, model.unknowns[0].cause) == (["batch size", "H"], "values")


def leaves(value, path=()):
    if isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for key, item in entries for leaf in leaves(item, (*path, key))}
    return {(path, value)}


@pytest.mark.parametrize(
    ("record", "path"),
    [
        (reports.Report, STORED),
        (reports.ModelReport, STORED.with_name("model_format_1.json")),
        (Replay, STORED.parents[1] / "verify/cli/replay_format_1.json"),
    ],
    ids=["report", "model", "replay"],
)
def test_nothing_in_a_file_of_format_1_is_dropped(record, path):
    kept = as_json(read_record(record, path, 1))
    assert leaves(load(path)) - leaves(kept) == {(("format",), 1)}


def test_numbers_that_json_lacks_come_back_as_numbers():
    values = [math.nan, -math.inf, -0.0, complex(math.nan, -1), "nan", True, 1, 1.0]
    found = Counterexample("f", [], [], {"a": values, "b": math.nan}, "", "", [values])
    text = json.dumps(as_json(found), allow_nan=False)
    assert repr(from_json(Counterexample, json.loads(text))) == repr(found)


def test_keys_of_a_later_version_are_ignored():
    document = {"kind": "fuzz", "name": "n", "status": "passed", "scope": "s", "later": 1}
    assert from_json(Check, document) == Check("fuzz", "n", "passed", "s")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("status", "fine", r"checks\[3\]\.status must be one of proved, .*, not 'fine'"),
        ("status", [], "status must be one of"),
        ("cases", "9", "cases must be an integer, not '9'"),
        ("cases", True, "cases must be an integer, not True"),
        ("name", None, "name must be a string, not None"),
        ("counts", {"goals": 1.5}, r"counts\['goals'\] must be an integer"),
        ("counterexample", [], "counterexample must be an object"),
        ("counterexample", {}, "counterexample has no 'operator'"),
    ],
)
def test_the_reader_and_the_schema_refuse_a_damaged_report(key, value, message, tmp_path):
    document = load(STORED)
    document["operators"][-1]["checks"][3][key] = value
    (tmp_path / "report.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"report.json is damaged: .*{message}"):
        read_report(tmp_path)
    with pytest.raises(jsonschema.ValidationError):
        validate(document)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not JSON"),
        (b'{"format": 1, "oper', "is not JSON"),
        (b"\x80\x81", "is not JSON"),
        (b"[" * 100_000, "is not JSON"),
        (b"[]", "has no format number"),
        (b'{"format": 2}', "has format 2, and this version reads format 1"),
        (b'{"format": 1}', "Report has no 'operators'"),
    ],
    ids=lambda text: text[:24],
)
def test_a_file_that_is_no_report(content, message, tmp_path):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_report(tmp_path)


def test_a_pipe_or_a_device_is_never_replaced(samples, tmp_path):
    os.mkfifo(tmp_path / "junit.xml")
    with pytest.raises(OSError, match=r"junit\.xml: it is not a regular file"):
        reports.write_report(samples["passing"], tmp_path)
    assert (tmp_path / "junit.xml").is_fifo() and read_report(tmp_path) == samples["passing"]


def test_a_damaged_number_is_named():
    document = as_json(Counterexample("f", [], [], {"a": [{"float": "many"}]}, "", ""))
    with pytest.raises(ValueError, match=r"attrs\['a'\] must be a number"):
        from_json(Counterexample, document)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_by_an_editor(encoding, tmp_path):
    (tmp_path / "report.json").write_text(STORED.read_text(), encoding, newline="\r\n")
    assert read_report(tmp_path) == read_report(STORED)


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_last_report(fault, samples, tmp_path, monkeypatch):
    def write_half(path, text, **options):
        path.write_bytes(text[:20].encode())
        if "junit" in path.name:
            raise fault

    reports.write_report(samples["passing"], tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert before.keys() == {"report.json", "report.html", "report.md", "junit.xml"}
    monkeypatch.setattr(Path, "write_text", write_half)
    with pytest.raises(type(fault)):
        reports.write_report(samples["failing"], tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
