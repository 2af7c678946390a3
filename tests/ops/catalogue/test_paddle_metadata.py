"""Layouts and LoDs reach the outputs, and checks on unknown sizes are deferred, never dropped."""

import pytest

from shapeproof import ops
from shapeproof.shapes import ShapeError, TensorType, Undecided, parse_type

PAIR = ["f32[3, 3]", "f32[3, 3]"]

# For each output, the positions of the inputs whose layout and LoD it takes.
SOURCES = [
    ("compare", ["f32[2, 3]", "f32[3]"], {"op": "equal"}, [(0, 0)]),
    ("compare_all", PAIR, {}, [(None, 0)]),
    ("dot", PAIR, {}, [(0, None)]),
    ("matmul", PAIR, {}, [(0, None)]),
    ("elementwise", ["f32[3]", "f32[2, 3]"], {"op": "add"}, [(0, 0)]),
    ("huber_loss", PAIR, {}, [(None, 0), (None, None)]),
    ("triangular_solve", PAIR, {}, [(1, 1)]),
    ("index_sample", ["f32[3, 3]", "i32[3, 2]"], {}, [(None, 1)]),
    ("cross", PAIR, {}, [(0, 0)]),
    ("atan2", ["i32[3]", "i32[3]"], {}, [(0, 0)]),
    ("bce_loss", PAIR, {}, [(None, 0)]),
    ("bincount", ["i32[3]", "f32[3]"], {}, [(None, 0)]),
    ("dist", PAIR, {}, [(None, None)]),
    ("gather_nd", ["f32[3, 3]", "i32[3, 1]"], {}, [(None, 0)]),
    ("gather_tree", ["i32[3, 1, 2]", "i32[3, 1, 2]"], {}, [(None, None)]),
    ("mv", ["f32[3, 3]", "f32[3]"], {}, [(0, 0)]),
]


@pytest.mark.parametrize(("name", "types", "attrs", "sources"), SOURCES)
def test_metadata_comes_from_the_named_input(name, types, attrs, sources):
    layouts, lods = {0: "NCHW", 1: "NHWC", None: None}, {0: ((0, 3),), 1: ((0, 1, 3),), None: ()}
    parsed = enumerate(map(parse_type, types))
    inputs = [
        TensorType(tensor.shape, tensor.dtype, layouts[at], lods[at]) for at, tensor in parsed
    ]
    outputs = ops.infer(f"paddle.{name}", *inputs, **attrs).bind({}).outputs
    expected = [(layouts[layout], lods[lod]) for layout, lod in sources]
    assert [(output.layout, output.lod) for output in outputs] == expected


def test_every_paddle_operator_has_its_metadata_tested():
    names = {name for name in ops.names() if name.startswith("paddle.")}
    assert names == {f"paddle.{case[0]}" for case in SOURCES}


# The first output, then a value of N that the deferred check accepts and one that it refuses.
DEFERRED = [
    ("paddle.compare", ["f32[N, 1]", "f32[4, M]"], {"op": "equal"}, "bool[4, M]", 1, 3),
    ("paddle.compare", ["f32[N]", "f32[4]"], {"op": "equal", "axis": 7}, "bool[4]", 4, 1),
    (
        "paddle.elementwise",
        ["f32[4, 3]", "f32[N]"],
        {"op": "add", "axis": 0},
        "float32[4, 3]",
        1,
        3,
    ),
    ("paddle.dot", ["f32[N, K]", "f32[4, K]"], {}, "float32[4, 1]", 4, 1),
    ("paddle.matmul", ["f32[B, 2, N]", "f32[5, 4, 3]"], {}, "float32[5, 2, 3]", 4, 1),
    ("paddle.huber_loss", ["f32[N, 2]", "f32[4, M]"], {}, "float32[4, 2]", 4, 1),
    ("paddle.triangular_solve", ["f32[N, 4]", "f32[M, K]"], {}, "float32[4, K]", 4, 3),
    ("paddle.index_sample", ["f32[4, M]", "i32[N, K]"], {}, "float32[4, K]", 4, 1),
    ("paddle.cross", ["f32[N, 2]", "f32[N, M]"], {}, "float32[3, 2]", 3, 2),
    ("paddle.cross", ["f32[3, N]", "f32[3, N]"], {"axis": 1}, "float32[3, 3]", 3, 2),
    ("paddle.atan2", ["i32[N]", "i32[4]"], {}, "float64[4]", 4, 1),
    ("paddle.bce_loss", ["f32[N]", "f32[4]"], {}, "float32[4]", 4, 1),
    ("paddle.bincount", ["i32[N]", "f32[4]"], {}, "float32[bins]", 4, 1),
    ("paddle.dist", ["f32[N]", "f32[1]"], {}, "float32[1]", 2, 0),
    ("paddle.gather_tree", ["i32[N, B, 2]", "i32[4, B, W]"], {}, "int32[4, B, 2]", 4, 1),
    ("paddle.mv", ["f32[M, N]", "f32[4]"], {}, "float32[M]", 4, 1),
    ("cinn.mul", ["f32[M, N, 2]", "f32[8, 5]"], {}, "float32[M, 5]", 4, 8),
    ("cinn.gather", ["f32[4, M]", "i32[N, K]"], {"axis": 1}, "float32[4, K]", 1, 2),
    ("cinn.scatter_add", ["f32[N, M]", "f32[4, K]", "i32[K]"], {"axis": 1}, "float32[4, M]", 4, 1),
]


@pytest.mark.parametrize(("name", "types", "attrs", "output", "good", "bad"), DEFERRED)
def test_a_check_on_an_unknown_size_is_deferred(name, types, attrs, output, good, bad):
    inference = ops.infer(name, *types, **attrs)
    assert str(inference.outputs[0]) == output
    inference.bind({"N": good})
    with pytest.raises(ShapeError, match=name):
        inference.bind({"N": bad})


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("huber_loss", ["f32[?, 2]", "f32[4, 3]"]),
        ("matmul", ["f32[2, ?, ?]", "f32[3, ?, ?]"]),
        ("triangular_solve", ["f32[?, 3]", "f32[4, 1]"]),
        ("cross", ["f32[?, 2]", "f32[4, ?]"]),
        ("dist", ["f32[?, 0]", "f32[?, ?]"]),
    ],
)
def test_an_unknown_size_hides_no_conflict_between_known_ones(name, types):
    with pytest.raises(ShapeError):
        ops.infer(f"paddle.{name}", *types)


def test_compare_all_checks_only_ranks():
    assert ops.infer("paddle.compare_all", "f32[N, 2]", "f32[3]").requires == ()


def test_gather_nd_needs_the_length_of_a_tuple():
    with pytest.raises(Undecided):
        ops.infer("paddle.gather_nd", "f32[4, 5]", "i32[N, K]")
