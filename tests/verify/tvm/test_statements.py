"""The front end against TVM itself: the accesses that it predicts are those that TVM makes."""

import ctypes
from collections import Counter
from itertools import count
from random import Random
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import ir
from shapeproof.shapes import DType, evaluate
from shapeproof.shapes.symbolic.evaluate import holds
from shapeproof.shapes.symbolic.nodes import number
from shapeproof.verify.proofs.walk import Access, walk

tvm = pytest.importorskip("tvm", reason="TVM is not installed")
import tvm_ffi  # noqa: E402
from tvm import s_tir, te, tirx, topi  # noqa: E402
from tvm.script import tirx as T  # noqa: E402

from shapeproof.verify.tvm.functions import Function  # noqa: E402

seen = set()
labels = []


@ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
def note(label, offset):
    """Each access then goes to the first element, so that a stray one does no harm."""
    seen.add((*labels[label], offset))
    return 0


NOTE = f"""
define i64 @note(i64 %label, i64 %offset) {{
  %function = inttoptr i64 {ctypes.cast(note, ctypes.c_void_p).value} to ptr
  %result = call i64 %function(i64 %label, i64 %offset)
  ret i64 %result
}}
"""


def watched(function):
    """TVM lowers the function to flat offsets, and each is then noted as it is worked out."""
    passes = s_tir.transform
    lowering = [
        passes.CanonicalizeLoop(),
        passes.LowerInitBlock(),
        passes.PlanAndUpdateBufferAllocationLocation(),
        passes.ConvertBlocksToOpaque(),
        passes.LowerOpaqueBlock(),
        tirx.transform.FlattenBuffer(),
    ]
    serial = tvm_ffi.structural_map(function.body, (tirx.For, as_serial))
    module = tvm.transform.Sequential(lowering)(tvm.IRModule({"main": function.with_body(serial)}))

    def noted(verb, buffer, indices):
        labels.append((verb, buffer.name))
        label = tirx.const(len(labels) - 1, "int64")
        return [tirx.call_extern("int64", "note", label, indices[0].astype("int64"))]

    body = tvm_ffi.structural_map(
        module["main"].body,
        [
            (
                tvm.ir.TensorLoad,
                lambda x: tirx.BufferLoad(x.source, noted("reads", x.source, x.indices)),
            ),
            (
                tirx.BufferStore,
                lambda x: tirx.BufferStore(x.buffer, x.value, noted("writes", x.buffer, x.indices)),
            ),
        ],
    )
    body = tirx.AttrStmt(0, "pragma_import_llvm", tvm.ir.StringImm(NOTE), body)
    return tvm.compile(module["main"].with_body(body), {"kind": "llvm", "opt-level": 0})


def real_accesses(built, shapes):
    seen.clear()
    built(*(tvm.runtime.tensor(np.ones(shape, "float32")) for shape in shapes))
    return set(seen)


def as_serial(loop):
    return tirx.For(loop.loop_var, loop.min, loop.extent, 0, loop.body, step=loop.step)


def predicted_accesses(function, shapes):
    buffers = [
        ir.Buffer(parameter.name, DType("float32"), tuple(map(number, shape)), "mutated")
        for parameter, shape in zip(function.params, shapes, strict=True)
    ]
    program = Function(function).translate(buffers).program
    return {
        (access.verb, access.buffer.name, evaluate(access.offset, values))
        for access in walk(program, lambda x: x)
        if isinstance(access, Access)
        for values in iterations(access.place.axes, {})
        if all(holds(fact, values) for fact in access.place.known)
    }


def iterations(axes, values):
    if not axes:
        yield values
    for at in range(evaluate(axes[0].extent, values)) if axes else ():
        yield from iterations(axes[1:], values | {axes[0].variable.name: at})


def shuffled(function, random):
    """Returns the function with random splits, fusions and orders of its last block's loops."""
    schedule = s_tir.Schedule(function)
    block = schedule.get_child_blocks(schedule.get_sblock("root"))[-1]
    for _ in range(4):
        loops = list(schedule.get_loops(block))
        at, step = random.randrange(len(loops)), random.choice(["split", "fuse", "reorder"])
        if step == "split":
            schedule.split(loops[at], random.choice([[None, 2], [None, 3], [2, None]]))
        elif step == "fuse":
            schedule.fuse(*loops[at : at + 3])
        else:
            schedule.reorder(*random.sample(loops, len(loops)))
    return schedule.mod["main"]


PROGRAMS = {
    "transpose": ([(3, 4, 5)], lambda x: topi.transpose(x, (2, 0, 1))),
    "reshape": ([(3, 4, 5)], lambda x: topi.reshape(x, (6, 10))),
    "tile": ([(2, 3)], lambda x: topi.tile(x, (2, 1, 3))),
    "slice": ([(7, 5)], lambda x: topi.strided_slice(x, [6, 1], [0, 5], [-2, 3])),
    "concatenate": ([(2, 3), (2, 1), (2, 2)], lambda *xs: topi.concatenate(xs, 1)),
    "matmul": ([(3, 5), (5, 2)], topi.matmul),
    "conv": ([(1, 2, 5), (2, 1, 2)], lambda x, w: topi.nn.conv(x, w, 2, (1, 2), 2, 2, "NCW")),
    "pool": ([(1, 2, 6)], lambda x: topi.nn.pool1d(x, [3], [2], [1], [1, 0], "avg", True)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_accesses_of_topi_under_random_schedules(name):
    shapes, make = PROGRAMS[name]
    sizes = {size: te.var(f"n{size}") for shape in shapes for size in shape if size > 2}
    is_symbolic = name in ("transpose", "tile", "matmul")
    inputs = [
        te.placeholder([sizes.get(x, x) if is_symbolic else x for x in shape], name=f"x{at}")
        for at, shape in enumerate(shapes)
    ]
    result = make(*map(te.placeholder, shapes))
    shapes = [*shapes, tuple(map(int, result.shape))]
    plain = te.create_prim_func([*inputs, make(*inputs)])
    for function in (plain, *(shuffled(plain, Random(seed)) for seed in range(2))):
        real = real_accesses(watched(function), shapes)
        assert real and predicted_accesses(function, shapes) == real


def test_the_accesses_of_each_kind_of_arithmetic_and_control():
    @T.prim_func(s_tir=True)
    def function(x: T.Buffer((1000,), "float32"), out: T.Buffer((100,), "float32")):
        for i in T.serial(-7, 8, step=3):
            out[i + 7] = x[20 + T.truncdiv(i, 2)] + x[40 + T.truncmod(i, 4)] + x[60 + i // -2]
            out[i + 27] = x[80 + i % -4] + x[100 + (i >> 1)] + x[140 + (i << 2)] + x[180 + (i & 7)]
            if i < 0 or i == 5:
                out[i + 47] = x[200 + T.min(i, -3)] + x[220 + T.max(i, -3)]
            else:
                out[i + 67] = T.if_then_else(not i > 2, x[240 + i], x[260 + T.Cast("int32", i > 1)])
            out[i + 87] = T.Select(i > 0, x[280 + i], 0.0)
            out[i + 88] = T.Select(i > 0, T.Select(i < 4, x[300 + i], 0.0), 1.0)

    shapes = [(1000,), (100,)]
    assert predicted_accesses(function, shapes) == real_accesses(watched(function), shapes)


@ops.operator
def same(x: Annotated[ops.Tensor, ops.Input("float32", rank=1)]):
    return x


def mutants(function):
    """Yields the function with each constant one more or one less, and each `<` a `<=`."""
    changes = [
        (tirx.IntImm, lambda x: tirx.IntImm(x.ty, x.value + 1) if x.value > 1 else x),
        (tirx.IntImm, lambda x: tirx.IntImm(x.ty, x.value - 1) if x.value > 1 else x),
        (tirx.LT, lambda x: tirx.LE(x.a, x.b)),
        (tirx.Add, lambda x: x.a),
    ]
    for kind, change in changes:
        for position in count():
            serials = count()

            def changed(node, change=change, position=position, serials=serials):
                return change(node) if next(serials) == position else node

            body = tvm_ffi.structural_map(function.body, (kind, changed))
            if next(serials) <= position:
                break
            if not tvm_ffi.structural_equal(body, function.body):
                yield function.with_body(body)


def test_no_mutant_that_running_shows_to_be_faulty_is_proved():
    n = te.var("n", "int64")
    x = te.placeholder((n,), name="x")
    out = te.compute((n,), lambda i: te.if_then_else(i + 2 < n, x[i + 2], x[i]), "out")
    schedule = s_tir.Schedule(te.create_prim_func([x, out]))
    schedule.split(*schedule.get_loops("out"), [None, 4])
    opaque = s_tir.transform.ConvertBlocksToOpaque()(schedule.mod)["main"]
    refuted = Counter()
    for function in mutants(opaque):
        variant = same.variant(kernel=verify.TVMFunction(function))
        result = verify.check_operator(variant, checks=["in-bounds", "covered"])
        built = watched(function)
        accesses = {size: real_accesses(built, [size, size]) for size in (1, 2, 3, 4, 5, 9, 13)}
        strays = any(not 0 <= at < size for size, made in accesses.items() for *_, at in made)
        misses = any(
            ("writes", "out", at) not in made
            for size, made in accesses.items()
            for at in range(size)
        )
        assert (result["in-bounds"].status == "refuted") == strays, function
        assert result["covered"].status != ("proved" if misses else "refuted"), function
        refuted.update(check.name for check in result.checks if check.status == "refuted")
    assert min(refuted["in-bounds"], refuted["covered"]) >= 4
