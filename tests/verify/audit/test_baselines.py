import json
from typing import Annotated

import pytest

from shapeproof import ops
from shapeproof.verify.audit.baselines import read_baseline

ENTRY = {"id": "a", "op": "reverse", "shapes": [[2]], "dtypes": ["float32"], "attrs": {"axis": 0}}
ENTRY |= {"values": [[1, {"float": "nan"}]]}
BASELINE = {"format": 1, "target": "mock", "findings": [ENTRY]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_is_read_however_it_is_saved(tmp_path, encoding):
    path = tmp_path / "known.json"
    path.write_text(json.dumps(BASELINE, indent=1), encoding, newline="\r\n")
    (known,) = read_baseline(path, "mock")
    assert (known.id, str(known.values)) == ("a", "[[1, nan]]")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "has format 2"),
        ({"target": "tvm"}, "is a baseline for 'tvm', not for 'mock'"),
        ({"findings": ["a"]}, "is damaged"),
        ({"findings": [ENTRY | {"attrs": {}}]}, "damaged: the attribute 'axis' is required"),
        ({"findings": [ENTRY | {"dtypes": ["real"]}]}, "damaged: unknown dtype 'real'"),
        ({"findings": [ENTRY | {"shapes": [[10**12]]}]}, "damaged: an input with values may"),
        ({"findings": [ENTRY | {"op": "revers"}]}, "did you mean 'reverse'"),
        ({"findings": [ENTRY | {"values": [[1, None]]}]}, r"entry a .* values\[0\]\[1\] is null"),
    ],
)
def test_a_damaged_baseline_is_refused(tmp_path, changes, message):
    path = tmp_path / "known.json"
    path.write_text(json.dumps(BASELINE | changes))
    with pytest.raises(ValueError, match=message):
        read_baseline(path, "mock")


def test_an_input_that_is_none_is_read_in_its_place(tmp_path):
    vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]

    @ops.operator
    def second_of(first: vector | None, second: vector):
        return second

    path, entry = tmp_path / "known.json", ENTRY | {"op": "second_of", "attrs": {}, "absent": [0]}
    path.write_text(json.dumps(BASELINE | {"findings": [entry]}))
    first, second = read_baseline(path, "mock")[0].example().arguments
    assert first is None and second.shape == (2,)
