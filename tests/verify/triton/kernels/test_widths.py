"""The front end gives each integer the type that Triton's compiler gives it."""

import re

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton._C.libtriton import ir  # noqa: E402
from triton.backends.compiler import GPUTarget  # noqa: E402
from triton.compiler import ASTSource, make_backend  # noqa: E402
from triton.runtime.jit import create_function_from_signature  # noqa: E402

from shapeproof.shapes import evaluate  # noqa: E402
from shapeproof.shapes.symbolic.nodes import number, symbol  # noqa: E402
from shapeproof.verify.proofs.goals import Strided  # noqa: E402
from shapeproof.verify.triton.kernels import widths  # noqa: E402
from shapeproof.verify.triton.kernels.arguments import argument  # noqa: E402
from shapeproof.verify.triton.kernels.conversions import as_tensor  # noqa: E402
from shapeproof.verify.triton.kernels.recorder import Findings, Recorder  # noqa: E402
from shapeproof.verify.triton.kernels.walker import walk  # noqa: E402


@triton.jit
def integers(n, declared: tl.int64, C: tl.constexpr):
    pid, lanes = tl.program_id(0), tl.arange(0, 4)
    wide, byte, unsigned = pid.to(tl.int64), lanes.to(tl.int8), lanes.to(tl.uint32)
    assigned, counter, moved = C, pid + n, wide
    for i in range(pid, n, 2):
        counter = i
        moved += pid
    flag = lanes < n
    return (
        pid * 1024 + lanes, pid * n, n * 2, n + n, pid + declared, tl.num_programs(0) * pid,
        wide * C, assigned, pid + assigned, wide + assigned, counter, moved,
        byte + 1, byte + n, byte * byte, byte + pid,
        byte.to(tl.uint8) + byte, byte.to(tl.int16) + byte,
        unsigned + pid, unsigned + wide, unsigned + n, unsigned >> 1, pid << 2,
        wide << pid, pid << wide,
        pid // n, pid % n, wide // 2, tl.cdiv(n, 4), tl.cdiv(pid, n), tl.cdiv(wide, 4), -pid, ~byte,
        tl.minimum(pid, n), tl.minimum(byte, 3), tl.maximum(pid, C), min(pid, wide), max(pid, 1),
        tl.where(flag, 1, 0), tl.where(flag, byte, 0), tl.where(flag, C, 0), tl.where(flag, pid, n),
        flag + 1, flag * n, flag & flag, flag * byte, lanes & n, lanes | wide, byte ^ 1,
        tl.sum(flag), tl.sum(byte), tl.sum(lanes + wide), tl.cumsum(byte, 0), tl.max(byte),
        tl.argmax(lanes + wide, 0), tl.abs(byte), tl.full([4], 1, tl.int16), tl.zeros_like(byte),
        (lanes * 0.5).to(tl.int16), pid.to((pid + n).dtype), tl.multiple_of(pid * 8, 8),
    )  # fmt: skip


@triton.jit
def printed(n, declared: tl.int64, C: tl.constexpr):
    values = integers(n, declared, C)
    for position in tl.static_range(len(values)):
        tl.device_print("", values[position])


def compiled_types(*arguments):
    target = GPUTarget("cuda", 80, 32)
    backend, context = make_backend(target), ir.context()
    options = backend.parse_options({"sanitize_overflow": False})
    bind = create_function_from_signature(printed.signature, printed.params, backend)
    kinds = dict(zip(printed.arg_names, bind(*arguments)[1], strict=True))
    signature = {name: kind for name, (kind, _) in kinds.items()}
    constexprs = {name: value for name, (kind, value) in kinds.items() if kind == "constexpr"}
    ir.load_dialects(context)
    backend.load_dialects(context)
    module = ASTSource(printed, signature, constexprs).make_ir(
        target, options, backend.get_codegen_implementation(options), {}, context
    )
    prints = re.findall(
        r"tt\.print .*isSigned = array<i32: (\d)>.* : .*?i(\d+)", module.str_nodebug()
    )
    return [f"{'u' * (signed == '0' and bits != '1')}int{bits}" for signed, bits in prints]


@pytest.fixture(scope="module")
def symbolic_widths():
    tables, names = {}, ("n", "declared", "C")
    findings = Findings(Strided(sizes=names, tables=tables), tables)
    recorder = Recorder(findings, (number(8), number(1), number(1)))
    arguments = {x.name: argument(recorder, x, symbol(x.name)) for x in integers.params}
    return [as_tensor(recorder, value).width for value in walk(recorder, integers, arguments)]


@pytest.mark.parametrize(
    ("n", "constant"),
    [(1, 3), (7, 2**31 - 1), (2**31 - 1, 2**31), (2**31, 2**32), (-(2**31) - 1, 1)],
)
def test_each_width_is_that_of_the_compiled_kernel(n, constant, symbolic_widths):
    found = [widths.name_of(evaluate(x, {"n": n, "C": constant})) for x in symbolic_widths]
    assert found == compiled_types(n, 5, constant)
