"""Random small graphs, with subgraphs: formulas and requirements against onnxruntime."""

import os
import re
from contextlib import suppress
from itertools import count
from random import Random

import numpy as np
import onnx
import pytest

from shapeproof.ops.onnx import compare_models, infer_model
from shapeproof.ops.onnx.comparison.claims import Claims
from shapeproof.ops.onnx.graph.handlers import tensors
from shapeproof.shapes import ShapeError, evaluate

SEEDS = range(int(os.environ.get("RANDOM_GRAPHS", 25)))


class Builder:
    """Writes nodes in ONNX's text format. Each takes matrices and makes one."""

    def __init__(self, seed):
        self.random, self.serials = Random(seed), count()

    def node(self, lines, op, *inputs, attrs=""):
        name = f"v{next(self.serials)}"
        lines.append(f"{name} = {op}{attrs and f'<{attrs}>'}({', '.join(inputs)})")
        return name

    def integers(self, lines, *values):
        return self.node(lines, "Constant", attrs=f"value_ints = {list(values)}")

    def size(self, lines, matrices):
        """Returns a vector of one integer, computed from a size."""
        pick, axis = self.random.choice, self.random.randrange(2)
        size = self.node(lines, "Shape", pick(matrices), attrs=f"start = {axis}, end = {axis + 1}")
        step = pick(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", None])
        return self.node(lines, step, size, self.integers(lines, pick([1, 2, 3]))) if step else size

    def block(self, matrices, length, depth):
        lines, matrices = [], list(matrices)
        for _ in range(length):
            matrices.append(self.step(lines, matrices, depth))
        return " ".join(lines), matrices[-1]

    def step(self, lines, matrices, depth):
        pick, node = self.random.choice, lambda *parts, **attrs: self.node(lines, *parts, **attrs)
        x, other, axis = matrices[-1], pick(matrices), pick([0, 1])
        size, integers = lambda: self.size(lines, matrices), lambda *x: self.integers(lines, *x)
        kinds = ["Transpose", "Add", "MatMul", "Concat", "Slice", "Pad", "Tile", "Reshape"]
        match kind := pick(kinds + ["If", "Loop"] * (depth < 2)):
            case "Transpose":
                return node(kind, x)
            case "Add" | "MatMul":
                return node(kind, x, other)
            case "Concat":
                return node(kind, x, other, attrs=f"axis = {axis}")
            case "Slice":
                start, step = integers(pick([0, 1, -2])), integers(pick([1, 2]))
                return node(kind, x, start, size(), integers(axis), step)
            case "Pad":
                pads = node("Concat", integers(pick([0, 1])), size(), attrs="axis = 0")
                return node(kind, x, node("Abs", pads), '""', integers(axis))
            case "Tile":
                return node(kind, x, integers(pick([1, 2]), pick([1, 2])))
            case "Reshape":
                rest = pick([integers(-1), integers(-1), size()])
                return node(kind, x, node("Concat", size(), rest, attrs="axis = 0"))
            case "If":
                test = pick(["flag", node("Less", size(), size())])
                blocks = (self.block(matrices, 1, depth + 1) for _ in range(2))
                graphs = [f"g () => (float[] {out}) {{ {body} }}" for body, out in blocks]
                return node(kind, test, attrs="then_branch = {}, else_branch = {}".format(*graphs))
        i, go, on, state = (f"v{next(self.serials)}" for _ in range(4))
        body, out = self.block([*matrices, state], 1, depth + 1)
        graph = f"""g (int64 {i}, bool {go}, float[] {state}) => (bool {on}, float[] {out})
            {{ {on} = Identity({go}) {body} }}"""
        trips = node("Squeeze", node("Min", size(), integers(2)))
        return node(kind, trips, '""', x, attrs=f"body = {graph}")


def holds(conditions, sizes):
    return all(evaluate(stated.condition, sizes) for stated in conditions)


def compared_runs(seed, parse, real_shapes, inexact):
    """Returns the number of runs of one graph whose shapes were held against the formulas."""
    builder, compared = Builder(seed), 0
    body, out = builder.block(["a", "b"], 3, 0)
    model = parse(f"(float[N, M] a, float[M, K] b, bool flag) => (float[] {out}) {{ {body} }}")
    try:
        inference = infer_model(model)
    except ShapeError:
        inference = None
    for _ in range(6):
        sizes = {name: builder.random.choice([1, 1, 2, 2, 3, 4, 6]) for name in "NMK"}
        feeds = {"flag": np.array(builder.random.random() < 0.5)}
        try:
            real = real_shapes(model, sizes, feeds)
        except Exception:
            if inference and "flag" not in body and "Loop" not in body and not inference.unknowns:
                with suppress(ShapeError):
                    assert "onnxruntime" in str(inference.bind(sizes).assumes), (sizes, body)
            continue
        if any(0 in shape for shape in real.values()):
            continue  # onnxruntime checks little of an empty tensor
        assert inference, body
        inexact(inference.bind(sizes), sizes, real)
        if holds(inference.assumes, sizes):
            assert holds(inference.requires, sizes), (sizes, body)
            inexact(inference, sizes, real)
            compared += 1
    return compared


def test_formulas_and_requirements_agree_with_onnxruntime(parse, real_shapes, inexact):
    compared = sum(compared_runs(seed, parse, real_shapes, inexact) for seed in SEEDS)
    assert compared >= 2 * len(SEEDS)


def test_a_computed_code_that_is_taken_for_a_size_is_caught(
    parse, real_shapes, inexact, monkeypatch
):
    monkeypatch.setattr(tensors, "_may_be", lambda *_: False)
    with pytest.raises(ShapeError, match="Reshape"):
        for seed in range(25, 200):
            compared_runs(seed, parse, real_shapes, inexact)


def changed(body, random):
    """Returns the nodes with one constant or one axis changed."""
    found = random.choice(list(re.finditer(r"(?<=axis = )[01]|(?<=value_ints = \[)\d|$", body)))
    other = found[0] and str({"0": 1, "1": random.choice([0, 2])}.get(found[0], 1))
    return body[: found.start()] + other + body[found.end() :]


def compared_pair(seed, parse, real_shapes):
    """Returns the verdict on a graph and a changed one, once onnxruntime has borne it out."""
    builder = Builder(seed)
    body, out = builder.block(["a", "b"], 2, 0)
    inputs, bodies = (
        "float[N, M] a, float[M, K] b, bool flag",
        [body, changed(body, builder.random)],
    )
    models = [parse(f"({inputs}) => (float[] {out}) {{ {nodes} }}") for nodes in bodies]

    def run(model, point):
        with suppress(Exception):
            return real_shapes(model, point, {"flag": np.array(bool(point["flag"]))})

    def differ(point):
        """None where onnxruntime cannot tell, since it checks little of an empty tensor."""
        first, second = (run(model, point) for model in models)
        if any(0 in shape for shapes in (first, second) for shape in (shapes or {}).values()):
            return None
        return bool(first) and (not second or first[out] != second[out])

    try:
        found = compare_models(*models)
        onnx.shape_inference.infer_shapes(models[1], strict_mode="Loop" in body or "If" in body)
    except (ShapeError, onnx.shape_inference.InferenceError):
        return None  # onnxruntime loads no model with an invalid subgraph, even one that never runs
    if found.status == "refuted" and 0 not in (found.counterexample[x] for x in "NMK"):
        points = ({"flag": flag} | found.counterexample for flag in (0, 1))
        is_plain = "Loop" not in body and "If" not in body  # their empty tensors are not seen
        assert not is_plain or any(differ(point) is not False for point in points), (found, bodies)
    for _ in range(6 * (found.status == "proved")):
        point = {name: builder.random.choice([1, 2, 3, 4, 6]) for name in "NMK"}
        point["flag"] = builder.random.randrange(2)
        assert not (holds(found.assumes, point) and differ(point)), (point, bodies)
    return found.status


def test_comparisons_agree_with_onnxruntime(parse, real_shapes):
    statuses = [compared_pair(seed, parse, real_shapes) for seed in SEEDS]
    assert min(map(statuses.count, ("proved", "refuted"))) >= len(SEEDS) // 8


def test_a_comparison_that_ignores_the_outputs_is_caught(parse, real_shapes, monkeypatch):
    monkeypatch.setattr(Claims, "_match", lambda *_: None)
    with pytest.raises(AssertionError):
        for seed in range(100):
            compared_pair(seed, parse, real_shapes)
