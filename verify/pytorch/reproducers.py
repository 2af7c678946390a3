"""A failure as a short script in plain PyTorch, which fails for as long as the fault is there."""

import keyword
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...ops import Data
from ...reports.layouts import DENSE, strides_of
from ..fuzzing.data import Example
from ..judging.faults import SEEN_AS, Fault, FaultKind
from ..judging.outcomes import Verdict
from ..results.literals import pattern_of, source
from ..triton.importing import NEED_A_GPU
from .registry import BUILT_IN, body_of, fake_of, is_torch_op, name_of, overload_called

ON_A_GPU = 'torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")'
WATCHED = "from shapeproof.verify import watched"
ELSEWHERE = "wrong device elsewhere"
"""The symptom of a fake function that is right only for inputs on the CPU."""
_HELPERS = {
    "tensors(": """\
def tensors(result):
    leaves = torch.utils._pytree.tree_leaves(result)
    return [x if isinstance(x, torch.Tensor) else torch.tensor(x) for x in leaves
            if isinstance(x, (torch.Tensor, int, float))]""",
    "laid_out(": """\
def laid_out(x, strides, offset):
    memory = x.new_full([offset + 1 + sum(n * s - s for n, s in zip(x.shape, strides))], 99)
    places = torch.arange(len(memory)).as_strided(x.shape, strides, offset)
    memory[places.flatten()] = x.flatten()
    return memory.as_strided(x.shape, strides, offset)""",
    "guarded(": """\
def guarded(x, at_end):  # a copy beside a page that cannot be touched
    import ctypes, mmap
    size, page = x.untyped_storage().nbytes(), mmap.PAGESIZE
    room = (size // page + 1) * page
    memory = torch.frombuffer(mmap.mmap(-1, room + 2 * page), dtype=torch.uint8)
    for start in (0, page + room):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.data_ptr() + start), page, 0)
    part = memory[page + (room - size) * at_end :][:size]
    part.copy_(torch.empty(0, dtype=torch.uint8).set_(x.untyped_storage()))
    return part.view(x.dtype)[x.storage_offset() :].as_strided(x.shape, x.stride())""",
    "poisoned(": """\
def poisoned(byte):  # glibc fills what is allocated from here on
    import ctypes
    ctypes.CDLL(None).mallopt(-6, byte)
    torch.manual_seed(0)""",
    "faked(": """\
def faked(inputs, is_symbolic=False):
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv
    mode = FakeTensorMode(shape_env=ShapeEnv(duck_shape=False), allow_fallback_kernels=False)
    with torch._dispatch.python.enable_python_dispatcher(), mode:
        inputs = [mode.from_tensor(x, static_shapes=not is_symbolic) for x in inputs]
        return inputs, tensors(call(*inputs))""",
    "allows(": """\
def allows(said, size):  # a size that depends on values has a range
    if isinstance(said, int) or said.node.has_hint():
        return said == size
    return size in said.node.shape_env.bound_sympy(said.node.expr)""",
    "owner(": """\
def owner(x, others):
    return [y.untyped_storage()._cdata for y in others].index(x.untyped_storage()._cdata)""",
}
_ASPECTS = {
    "wrong dtype": "x.dtype",
    "wrong device": "x.device.type",
    "wrong strides": "[stride for stride, size in zip(x.stride(), x.shape) if size != 1]",
    "wrong offset": "x.storage_offset()",
    "wrong aliasing": "owner(x, given + outputs)",
    "wrong number": "x.item()",
}
"""By a fault's symptom, what of each output `x` is wrong, if not its shape."""


@dataclass(frozen=True)
class _Name:
    text: str

    def __repr__(self) -> str:
        return self.text


def reproducer(
    function: Any,
    bind: Callable[[list[Any]], tuple[list[Any], dict[str, Any]]],
    names: Sequence[str],
    example: Example,
    verdict: Verdict,
    configs: int | None = None,
) -> str:
    """`bind` puts the example's tensors, which have these `names`, among the other arguments.

    Only a Triton launcher has `configs`. No plain run shows what the interpreter saw it access.
    """
    assert verdict.fault is not None
    names = list(map(_identifier, names))
    positional, keywords = bind(list(map(_Name, names)))
    given = [*map(source, positional), *(f"{key}={source(x)}" for key, x in keywords.items())]
    imported, callee = spelling(function)
    tensors = map(_tensor, example.arrays, example.layouts or [DENSE] * len(names))
    is_watched = configs is not None and verdict.fault.kind in SEEN_AS.values()
    callee = f"watched({callee}, configs={configs})" if is_watched else callee
    setting = WATCHED if is_watched else ON_A_GPU * (configs is not None)
    body = [
        f"def call({', '.join(names)}):\n    return {callee}({', '.join(given)})",
        "def inputs():\n    return [" + ",\n            ".join(tensors) + "]",
        *(["call(*inputs())"] if is_watched else _assertions(verdict.fault, names, verdict)),
    ]
    for use, helper in reversed(_HELPERS.items()):
        body = [helper, *body] if any(use in line for line in body) else body
    return "\n".join(filter(None, ["import torch", imported, setting, *body]))


def spelling(function: Any) -> tuple[str, str]:
    """Returns the import that a call of the function needs, if one is known, and the callee."""
    if is_torch_op(function):
        overload = overload_called(function) or function
        made = body_of(overload) or fake_of(overload) if overload_called(function) else None
        module = (
            getattr(made, "__module__", None)
            if str(overload).split(".")[0] not in BUILT_IN
            else None
        )
        return _importing(module, f"import {module}"), f"torch.ops.{overload}"
    owner = getattr(function, "__self__", None)  # as of `Function.apply`
    target = owner if isinstance(owner, type) else function
    module = sys.modules.get(getattr(target, "__module__", ""))
    for key in (key for key, value in vars(module).items() if value is target) if module else ():
        callee = key if target is function else f"{key}.{function.__name__}"
        return _importing(target.__module__, f"from {target.__module__} import {key}"), callee
    name = name_of(function)
    return "", "function" if name == "lambda" else name


def _importing(module: str | None, statement: str) -> str:
    """A module that asks for a GPU at import can be loaded without one only by us."""
    loading = f"from shapeproof.verify.sources.modules import load; load({module!r}); "
    return "" if module in (None, "__main__") else loading * (module in NEED_A_GPU) + statement


def _identifier(name: str) -> str:
    plain = re.sub(r"\W+", "_", name).strip("_")
    return plain + "_" * (keyword.iskeyword(plain) or plain == "torch")


def _tensor(array: Data, layout: str) -> str:
    dtype = "" if array.dtype.name == "float32" else f", dtype=torch.{array.dtype.name}"
    shape, pattern = list(array.shape), pattern_of(array)
    if array.size == 0:
        return f"torch.empty({shape}{dtype})"
    typed = f", dtype=torch.{array.dtype.name}"
    text = f"torch.tensor({source(array.tolist())}{typed})"
    if pattern.size < array.size:
        text = f"torch.tensor({source(pattern.tolist())}{typed})"
        text += f".repeat({-(-array.size // pattern.size)})[:{array.size}].view({shape})"
    strides, offset = strides_of(array, layout)
    return text if layout == DENSE else f"laid_out({text}, {strides}, {offset})"


def _assertions(fault: Fault, names: Sequence[str], verdict: Verdict) -> Iterator[str]:
    kind, is_of_fake = fault.kind, "the fake function" in fault.problem
    if kind == FaultKind.ACCEPTED:
        accepting = "faked(inputs())" if is_of_fake else "call(*inputs())"
        yield f"try:\n    {accepting}\nexcept Exception:\n    pass"
        yield "else:\n    raise AssertionError('an invalid call is accepted')"
    elif is_of_fake or kind == FaultKind.DISAGREES:
        yield from _of_fake(fault)
    elif kind == FaultKind.BROKEN_SCHEMA:
        yield "from torch._subclasses.schema_check_mode import SchemaCheckMode"
        yield "given = inputs()\nwith SchemaCheckMode():\n    result = call(*given)"
        yield from ["assert result is not None"] * ("returns None" in fault.problem)
    elif kind == FaultKind.MODIFIED_INPUT and fault.marked:
        position = names.index(_identifier(fault.marked.tensor))
        yield f"call(*(given := inputs()))\nassert given[{position}].equal(inputs()[{position}])"
    elif kind == FaultKind.UNWRITTEN or "two runs differ" in fault.problem:
        yield "runs = [poisoned(byte) or tensors(call(*inputs())) for byte in (0x5A, 0xA4) * 8]"
        yield "for run in runs:\n    torch.testing.assert_close(run, runs[0], equal_nan=True)"
    elif kind == FaultKind.MEMORY_FAULT and "between the elements" in fault.problem:
        yield "call(*(given := inputs()))\nfor after, before in zip(given, inputs()):"
        yield "    if after._base is not None and 0 not in after.stride():"
        yield "        before.copy_(after)\n        assert after._base.equal(before._base)"
    elif kind == FaultKind.MEMORY_FAULT:
        yield "for at_end in (True, False):\n    call(*(guarded(x, at_end) for x in inputs()))"
    elif kind == FaultKind.LAYOUT:
        yield "given, dense = inputs(), [x.new_empty(x.shape).copy_(x) for x in inputs()]"
        yield "got, wanted = tensors(call(*given)) + given, tensors(call(*dense)) + dense"
        yield "torch.testing.assert_close(got, wanted, equal_nan=True)"
    elif kind in (FaultKind.WRONG_VALUE, FaultKind.WRONG_SHAPE, FaultKind.WRONG_DTYPE):
        yield from _of_result(fault, names, verdict)
    else:
        yield "call(*inputs())"


def _of_fake(fault: Fault) -> Iterator[str]:
    if fault.kind == FaultKind.FIXED_SIZE:
        yield "fakes, _ = faked(inputs(), is_symbolic=True)"
        yield "sizes = [n for x in fakes for n in x.shape if not isinstance(n, int)]"
        yield "guards = [guard.expr for guard in sizes[0].node.shape_env.guards] if sizes else []"
        yield "fixed = [x for x in guards if x.is_Equality and x.rhs.is_number]"
        yield "assert sizes and not fixed, fixed"
        return
    if fault.symptom == ELSEWHERE and fault.elements:
        position, follows = fault.elements
        yield f"fake = tensors(call(*(x.to('meta') for x in inputs())))[{position}]"
        yield f"assert {'' if follows else 'not '}fake.is_meta, fake.device"
        return
    is_symbolic = fault.symptom == "wrong on symbols"
    aspect = _ASPECTS.get(fault.symptom, "list(x.shape)")
    yield f"def shown(given, outputs):\n    return [{aspect} for x in outputs]"
    yield f"fake = shown(*faked(inputs(){', is_symbolic=True' * is_symbolic}))"
    yield "real = shown(given := inputs(), tensors(call(*given)))"
    test = "fake == real"
    if "earlier dynamic size" in fault.problem:
        yield "known, pairs = {}, zip(sum(fake, []), sum(real, []))"
        test = "all(known.setdefault(str(said), size) == size for said, size in pairs)"
    elif fault.symptom not in _ASPECTS and re.search(r"\d\.\.\d|refuses", fault.problem):
        test = "all(allows(*pair) for pair in zip(sum(fake, []), sum(real, [])))"
    yield f"assert {test}, f'the fake gives {{fake}}, but the kernel {{real}}'"


def _of_result(fault: Fault, names: Sequence[str], verdict: Verdict) -> Iterator[str]:
    yield "results = tensors(call(*(given := inputs())))"
    answer = verdict.reference if verdict.reference and verdict.reference.accepts else None
    if fault.elements is None or answer is None or verdict.kernel is None:
        types = [
            (list(shape or ()), f"torch.{dtype}")
            for shape, dtype in (answer.types if answer else verdict.types) or ()
        ]
        yield "types = [(list(x.shape), str(x.dtype)) for x in results]"
        yield f"assert types == {types}, types"
        return
    (position, wrong), run = fault.elements, verdict.kernel
    name, wanted = list(answer.results.items())[position]
    at = [int(index) for index in np.argwhere(wrong)[0]]
    if name not in answer.mutated and not run.outputs:  # it fills what its reference returns
        name = list(run.mutated)[position]
    got, right = run.results[name][tuple(at)].item(), wanted[tuple(at)].item()
    holder = (
        f"given[{list(run.inputs).index(name)}]" if name in run.mutated else f"results[{position}]"
    )
    yield f"got = {holder}{at or ''}.item()"
    if np.isfinite(right) and isinstance(right, float):
        allowed = abs(got - right) / 2 if np.isfinite(got) else abs(right) / 8 + 1
        yield f"assert abs(got - {right!r}) <= {allowed:.2g}, got"
    else:
        yield f"assert {'got != got' if right != right else f'got == {source(right)}'}, got"
