"""A proof covers every mode and list that the signature allows, or its scope says otherwise."""

from typing import Annotated, Literal

import pytest

from shapeproof import ops, verify
from shapeproof.ops import Input, Integer, Integers, Tensor, operator
from shapeproof.shapes import FLOAT, Size, Sizes, require
from shapeproof.verify.scopes.domain import Domain

Vector = Annotated[Tensor, Input(rank=1)]


def well_formed(declared):
    return verify.check_operator(declared, checks=["well-formed"])["well-formed"]


def padding(kind, faulty_axis=None, each_axis=2):
    @operator
    def padded(x: Tensor, *, pads: Annotated[Sizes, kind] = ()):
        require(len(pads) in (0, each_axis * x.rank), "each axis needs its pads, or none does")
        sizes = enumerate(x.shape if pads else ())
        return x.like([n + pads[each_axis * at] - (at == faulty_axis) for at, n in sizes])

    return padded


@pytest.mark.parametrize(
    ("kind", "scope"),
    [
        (Integers(low=0), "rank <= 4; lists of <= 4 entries, and pads of 6 or 8"),
        (Integers(low=0, lengths=lambda site: [0, 2 * site.rank()]), "rank <= 4"),
    ],
)
def test_a_list_is_as_long_as_each_rank_needs(kind, scope):
    assert (well_formed(padding(kind)).status, well_formed(padding(kind)).scope) == (
        "proved",
        scope,
    )
    assert len(well_formed(padding(kind, faulty_axis=3)).counterexample.attrs["pads"]) == 8


def test_three_entries_for_each_axis_are_reached():
    found = well_formed(padding(Integers(low=0), faulty_axis=3, each_axis=3))
    assert len(found.counterexample.attrs["pads"]) == 12


def test_two_lists_that_must_be_long_together_are_reached():
    @operator
    def moved(x: Tensor, *, pads: Sizes, crops: Sizes):
        require(len(pads) == len(crops) == 2 * x.rank, "each axis needs two of each")
        return x.like([x.shape[0] - (x.rank == 3)] if x.rank else [])

    assert well_formed(moved).counterexample.shapes == [[0, 0, 0]]


def test_a_list_of_any_length_is_bounded_in_the_scope():
    @operator
    def filled(x: Vector, *, shape: Annotated[Sizes, Integers(low=0)]):
        return x.like(shape)

    assert well_formed(filled).scope == "rank <= 4; lists of <= 4 entries"


def pooling(ranks, loss=0):
    @operator
    def pooled(x: Tensor, *, mode: Literal["2d", "3d"]):
        require(x.rank == ranks[mode], "the rank must suit the mode")
        return x.like([x.shape[0] - loss * (mode == "3d")])

    return pooled


def test_a_mode_that_needs_a_higher_rank_is_proved_there():
    found = well_formed(pooling({"2d": 4, "3d": 5}))
    assert (found.status, found.scope) == ("proved", "rank <= 4; rank <= 5 with mode='3d'")
    assert well_formed(pooling({"2d": 4, "3d": 5}, loss=1)).counterexample.attrs == {"mode": "3d"}


def test_a_mode_with_no_valid_call_in_reach_is_not_proved():
    found = well_formed(pooling({"2d": 4, "3d": 9}))
    assert found.status == "unknown" and "no call with mode='3d' is valid" in found.reason


def test_an_optional_input_that_can_never_be_given_is_not_proved():
    @operator
    def biased(x: Vector, bias: Vector | None = None):
        if bias is not None:
            require(bias.shape[0] < 0, "a typo")
        return x

    assert "bias=<a tensor>" in well_formed(biased).reason


def test_a_mode_that_the_rule_does_not_support_is_no_false_alarm():
    @operator
    def normalised(x: Tensor, *, training: bool):
        require(not training, "only inference is supported")
        return x.like(x.shape[:1])

    found = well_formed(normalised)
    assert (found.status, found.scope) == ("proved", "rank <= 4; training=True is always refused")


def test_the_scope_names_the_dtypes_that_were_asked_for():
    assert Domain.of(ops.get("transpose"), 2, FLOAT[:2]).scope() == "rank <= 2; float16, float32"


@pytest.mark.parametrize(
    "hint",
    [
        bool | int,
        Literal[1, 2, 0, 3] | Size,
        float | int,
        Literal["same"] | Size,
        Size | None,
        Annotated[Size | None, Integer(low=0)],
    ],
)
def test_the_number_in_a_union_is_proved(hint):
    @operator
    def cropped(x: Vector, *, border: hint):
        return x.like([x.shape[0] - border]) if isinstance(border, Size) else x

    found = well_formed(cropped).counterexample
    assert ops.infer(cropped, f"bool{found.shapes[0]}", **found.attrs).outputs[0].shape[0] < 0


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Size | Literal["same"], "same"),
        (int | bool, True),
        (float | Literal["inf"], "inf"),
        (Annotated[Size | None, Integer(low=0)], None),
        (Literal["a", None], None),
        (ops.Axis | bool, False),
    ],
)
def test_the_option_in_a_union_is_proved(hint, value):
    @operator
    def cropped(x: Vector, *, option: hint):
        return x.like([x.shape[0] - (type(option) is type(value) and option == value)])

    assert well_formed(cropped).counterexample.attrs == {"option": value}


def test_a_member_that_no_value_reaches_is_not_proved():
    @operator
    def shadowed(x: Vector, *, where: ops.Axis | Size):
        return x

    found = well_formed(shadowed)
    assert found.status == "unknown" and "no value can reach `int`" in found.reason


def test_a_mode_that_ignores_a_list_does_not_hide_the_lengths_that_another_needs():
    @operator
    def padded(x: Tensor, *, pads: Sizes, automatic: bool):
        require(automatic or len(pads) == 2 * x.rank, "each axis needs two pads")
        return x.like([-(x.rank == 3 and not automatic)])

    assert len(well_formed(padded).counterexample.attrs["pads"]) == 6


@pytest.mark.parametrize("kind", [Literal[1, 3], Annotated[int, ops.Enumerated(lambda _: [1, 3])]])
def test_a_mode_gets_its_rank_although_the_rule_reads_a_dtype(kind):
    @operator
    def pooled(x: Annotated[Tensor, Input(FLOAT)], *, dimensions: kind):
        dtype = x.dtype
        require(x.rank == dimensions + 2, "there must be a batch, channels and the dimensions")
        return Tensor([size - (dimensions == 3) for size in x.shape], dtype)

    assert well_formed(pooled).counterexample.shapes == [[0] * 5]


@pytest.mark.parametrize("fits", [int.__eq__, int.__ge__])
def test_a_list_gets_its_length_although_the_rule_reads_a_dtype(fits):
    @operator
    def padded(x: Annotated[Tensor, Input(FLOAT)], *, pads: Sizes):
        dtype = x.dtype
        require(fits(len(pads), 2 * x.rank), "each axis needs two pads")
        return Tensor([2 - x.rank], dtype)

    assert len(well_formed(padded).counterexample.attrs["pads"]) == 6


def test_the_scope_says_that_a_long_list_has_no_codes():
    scope = Domain(padding(Integers(low=1, codes=[0])), 2)
    assert list(scope.structures()) and scope.scope().endswith("pads of 4 without codes")


def test_a_mode_that_refuses_only_hidden_shapes_is_not_always_refused():
    @operator
    def pooled(x: Tensor, *, is_3d: bool):
        require(not is_3d or (isinstance(x.shape, tuple) and x.rank == 5), "it needs rank 5")
        return x.like([-is_3d])

    assert well_formed(pooled).counterexample.shapes == [[0] * 5]
