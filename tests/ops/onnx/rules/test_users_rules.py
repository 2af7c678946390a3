"""Users' rules have the powers of the built-in ones."""

from typing import Annotated, Literal

import pytest

from shapeproof import ops
from shapeproof.ops.declaration.operator import declared
from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError


@pytest.fixture(autouse=True)
def _forgetting_rules():
    before = {name: list(operators) for name, operators in declared.items()}
    yield
    declared.clear()
    declared.update(before)


def output(parse, body, inputs="float[N, 6] x"):
    return infer_model(parse(f"({inputs}) => (float y) {{ {body} }}")).outputs["y"]


def test_strings_and_lists_of_them_and_of_floats(parse):
    @ops.operator("local.Tag")
    def tag(x: ops.Tensor, *, mode: str, names: list[str], scales: list[float]) -> ops.Tensor:
        return x.like([x.shape[0], len(mode), names.index("b"), int(sum(scales))])

    for scales in ("[1.5, 2.5]", "float[2] {1.5, 2.5}"):
        body = f'y = local.Tag<mode = "abc", names = ["a", "b"], scales = {scales}>(x)'
        assert str(output(parse, body)) == "float32[N, 3, 1, 4]"
    with pytest.raises(ShapeError, match="scales: expected a list of float, got the entry 'a'"):
        output(parse, 'y = local.Tag<mode = "", names = ["b"], scales = ["a"]>(x)')


def test_an_input_may_set_sizes_from_any_position(parse):
    @ops.operator("local.Fill")
    def fill(
        x: ops.Tensor,
        *,
        shape: Annotated[list[int], ops.FromInput(0)],
        more: Annotated[int, ops.FromInput(2)] | None = None,
    ) -> ops.Tensor:
        return x.like([*shape] if more is None else [*shape, more + 1])

    assert str(output(parse, "s = Shape(x) y = local.Fill(s, x)")) == "float32[N, 6]"
    body = "s = Shape(x) n = Size(x) y = local.Fill(s, x, n)"
    assert str(output(parse, body)) == "float32[N, 6, 6*N + 1]"
    unknown = output(parse, "y = local.Fill(s, x)", "float[N] x, int64[2] s")
    assert len(unknown.shape) == 2
    assert not any(size.is_Integer or str(size) == "N" for size in unknown.shape)


def test_a_structure_that_values_select_is_unknown_and_not_refused(parse):
    @ops.operator("local.Either")
    def either(x: ops.Tensor, *, way: Annotated[Literal[0, 1], ops.FromInput(1)]) -> ops.Tensor:
        return x.like(x.shape[way:])

    body = "one = Constant<value_int = 1>() y = local.Either(x, one)"
    assert str(output(parse, body)) == "float32[6]"
    assert output(parse, "y = local.Either(x, way)", "float[N, 6] x, int64 way") is None


def test_a_table_limits_its_positions(parse):
    @ops.operator("local.Lookup")
    def lookup(table: ops.Tensor, at: Annotated[ops.Tensor, ops.Input(indexes=("table", -1))]):
        return table.like(at.shape)

    model = parse("""(float[N] x, float[2, 9] t) => (float y) <int64 a = {0}, int64 b = {1}> {
        n = Size(x) at = Range(a, n, b) y = local.Lookup(t, at) }""")
    assert list(map(str, infer_model(model).requires)) == ["N <= 9"]


def test_a_table_must_be_an_input():
    def lookup(at: Annotated[ops.Tensor, ops.Input(indexes=("table", 0))]) -> ops.Tensor:
        return at

    with pytest.raises(TypeError, match="at indexes 'table', which is no input"):
        ops.operator(lookup)


@pytest.mark.parametrize("name", ["onnx.Plugin", "onnx.Relu", "com.microsoft.Gelu"])
def test_a_rule_may_be_of_any_domain_and_overrules_ours(parse, name):
    ops.operator(name)(lambda x: x.like(x.shape[::-1]))
    assert str(output(parse, f"y = {name.removeprefix('onnx.')}(x)")) == "float32[6, N]"
