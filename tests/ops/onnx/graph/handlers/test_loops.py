"""Loops whose sizes have no formula, and loops inside loops."""

import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.ops.onnx.graph.handlers import loops
from shapeproof.shapes import ShapeError

DOUBLE = "on = Identity(go) t = Concat<axis = 0>(s, s)"


def looping(body, trips="n", after="y = Identity(last)", results="", outputs="last"):
    return f"""(float[N] x, int64 m) => (float[] y)
        <int64 three = {{3}}, int64 limit = {{20}}, bool yes = {{1}},
        float[6] table = {{1, 2, 3, 4, 5, 6}}>
        {{ n = Size(x) {outputs} = Loop({trips}, yes, x) <body = step (int64 i, bool go, float[] s)
            => (bool on, float[] t {results}) {{ {body} }}> {after} }}"""


def causes(inference):
    return {gap.cause for gap in inference.unknowns}


@pytest.mark.parametrize(
    ("body", "trips", "size"),
    [
        (DOUBLE, "n", 24),
        ("t = Concat<axis = 0>(s, s) k = Size(t) on = Less(k, limit)", '""', 24),
        ("on = Less(i, three) t = Concat<axis = 0>(s, x)", "n", 12),
        ("""on = Identity(go) r = Range(i, n, three) f = Cast<to = 1>(r)
            t = Concat<axis = 0>(s, f)""", "n", 6),
    ],
)  # fmt: skip
def test_bind_gives_numbers_where_the_sizes_settle_a_loop(confirmed, body, trips, size):
    inference = confirmed(looping(body, trips), {"N": 1}, {"N": 3}, {"N": 6})
    assert causes(inference) == {"inexpressible"}
    assert inference.bind({"N": 3}).outputs["y"].shape == (size,)


@pytest.mark.parametrize(
    ("body", "trips"),
    [
        (DOUBLE, "m"),
        ("t = Concat<axis = 0>(s, s) k = ArgMax<keepdims = 0>(t) on = Less(k, three)", "n"),
        ("on = Identity(go) t = Unique(s)", "n"),
    ],
)
def test_values_are_blamed_only_where_they_count(parse, body, trips):
    inference = infer_model(parse(looping(body, trips)))
    assert causes(inference) == causes(inference.bind({"N": 3})) == {"values"}


def test_a_short_loop_of_a_fixed_length_has_a_formula(confirmed):
    assert str(confirmed(looping(DOUBLE, "three"), {"N": 2}).outputs["y"]) == "float32[8*N]"


def test_a_list_of_growing_items_gets_numbers(confirmed):
    inference = confirmed(
        """(float[N] x) => (float[] y) { n = Size(x) none = SequenceEmpty()
        last, list = Loop(n, "", x, none) <body = b (int64 i, bool go, float[] s, seq(float[]) l)
            => (bool on, float[] t, seq(float[]) k) {
            on = Identity(go) t = Concat<axis = 0>(s, x) k = SequenceInsert(l, t) }>
        y = ConcatFromSequence<axis = 0>(list) }""",
        {"N": 3},
    )
    assert causes(inference) == {"inexpressible"}
    assert inference.bind({"N": 3}).outputs["y"].shape == (27,)


def test_a_state_that_grows_evenly_gives_a_requirement(confirmed):
    body = "on = Identity(go) t = Concat<axis = 0>(s, x) k = Size(s) g = Gather(table, k)"
    inference = confirmed(looping(body), {"N": 2}, {"N": 3})
    assert (list(map(str, inference.requires))[-1], inference.incomplete) == ("N**2 <= 5", ())


def test_bind_checks_each_iteration_where_the_requirements_are_incomplete(confirmed):
    inference = confirmed(looping(f"{DOUBLE} k = Size(s) g = Gather(table, k)"), {"N": 2}, {"N": 3})
    assert [gap.cause for gap in inference.incomplete] == ["inexpressible"]
    assert not inference.bind({"N": 2}).incomplete


def test_a_scan_output_must_keep_its_shape(confirmed):
    text = looping(f"{DOUBLE} r = Neg(s)", results=", float[] r", outputs="last, rows")
    inference = confirmed(text, {"N": 1}, {"N": 2})
    assert inference.bind({"N": 1}).types["rows"].shape == (1, 1)
    with pytest.raises(ShapeError, match="must keep its shape"):
        inference.bind({"N": 2})


def test_a_loop_that_never_ends_is_given_up(parse, monkeypatch):
    monkeypatch.setattr(loops, "UNROLLED_NODES_IF_BOUND", 300)
    for body in (DOUBLE, "on = Identity(go) t = Concat<axis = 0>(s, x)"):
        assert causes(infer_model(parse(looping(body, '""'))).bind({"N": 1})) == {"inexpressible"}


def nested(parse, depth, innermost):
    nodes = parse(f"(float x) => (float y) {{ t0 = {innermost} }}").graph.node
    for k in range(depth):
        (outer,) = parse(f"""(float x) => (float y) {{ t{k + 1} = Loop(n, "", s{k + 1}) <body = b (
            int64 i{k}, bool go{k}, float[] s{k}) => (bool on{k}, float[] t{k})
            {{ on{k} = Identity(go{k}) g{k} = Gather(s{k}, i{k}) }}> }}""").graph.node
        outer.attribute[0].g.node.extend(nodes)
        nodes = [outer]
    model = parse(f"(float[N] x) => (float[] t{depth}) {{ n = Size(x) s{depth} = Relu(x) }}")
    model.graph.node.extend(nodes)
    return model


def test_nested_loops_are_each_visited_twice(parse):
    inference = infer_model(nested(parse, 20, "Concat<axis = 0>(s0, x)"))
    assert str(inference.outputs["t20"]) == "float32[N**21 + N]"
    assert inference.state.notes.visits <= 2 * (3 * 20 + 3)


def test_nested_loops_get_numbers(parse, real_shapes):
    model = nested(parse, 3, "Concat<axis = 0>(s0, s0)")
    assert (
        infer_model(model).bind({"N": 2}).outputs["t3"].shape == real_shapes(model, {"N": 2})["t3"]
    )
