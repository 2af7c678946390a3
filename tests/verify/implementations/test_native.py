"""Kernels in C and in LLVM IR."""

import ctypes
import shutil
import subprocess
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import compute
from shapeproof.shapes import Size, ceil_divide
from shapeproof.verify.fuzzing import campaign

Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]
Step = Annotated[Size, ops.Integer(low=1, high=1000)]

SOURCE = r"""
#include <stdint.h>
#include <string.h>
#define STRIDED(name, body) void name(float *out, const float *x, int64_t n, int64_t step) { \
    int64_t kept = (n + step - 1) / step; \
    for (int64_t i = 0; i < kept; i++) { body; } }
#define COPY out[i] = x[i * step]
STRIDED(right, COPY)
STRIDED(unwritten, if (i != 2) COPY)
STRIDED(writes_after, COPY; if (kept == 3) out[kept] = 0)
STRIDED(writes_before, COPY; if (kept == 3) out[-1] = 0)
STRIDED(reads_after, COPY; if (n == 5) (void)((volatile float *)x)[n])
STRIDED(reads_before, COPY; if (n == 5) (void)((volatile float *)x)[-1])
STRIDED(overwrites, COPY; if (i == 1) ((float *)x)[0] = -7)
STRIDED(crashes, COPY; if (n > 4 && step > 1) *(volatile int *)0 = 0)
STRIDED(hangs, COPY; while (n > 2) (void)((volatile float *)x)[0])

/* The usual arguments, for `tile` of float32. */
void tile(const float *x, const int64_t *shape, int64_t rank, float *out, const int64_t *whole,
          int64_t out_rank, const int64_t *reps, int64_t count) {
    int64_t size = 1;
    for (int64_t axis = 0; axis < out_rank; axis++) size *= whole[axis];
    if (count && reps[count - 1] < 1) return;
    for (int64_t i = 0; i < size; i++) {
        int64_t rest = i, offset = 0, stride = 1;
        for (int64_t back = 1; back <= rank; back++) {
            offset += rest % whole[out_rank - back] % shape[rank - back] * stride;
            rest /= whole[out_rank - back], stride *= shape[rank - back];
        }
        out[i] = x[offset];
    }
}

int take(float *out, const float *x, int64_t n, const int64_t *at, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (at[i] < 0 || at[i] >= n) return 22;
        out[i] = x[at[i]];
    }
    return 0;
}

int scalars(float *out, int n, float a, double b, const char *text, void *none, char **buffers) {
    memcpy(out, buffers[1], 4 * n);
    return !(a == 0.5 && b == 0.1 && !strcmp(text, "same") && !none && buffers[0] == (char *)out);
}
"""
THREADED = """
void threaded(float *out, const float *x, long n, long step) {
    #pragma omp parallel for num_threads(2)
    for (long i = 0; i < (n + step - 1) / step; i++) out[i] = x[i * step];
}
"""
IR = """
define void @strided(ptr %out, ptr %x, i64 %n, i64 %step) {
entry:
  br label %test
test:
  %i = phi i64 [0, %entry], [%next, %body]
  %from = mul i64 %i, %step
  %more = icmp slt i64 %from, %n
  br i1 %more, label %body, label %done
body:
  %source = getelementptr float, ptr %x, i64 %from
  %target = getelementptr float, ptr %out, i64 %i
  %value = load float, ptr %source
  store float %value, ptr %target
  %next = add i64 %i, 1
  br label %test
done:
  ret void
}
"""


def build(folder, source, *flags):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    command = ["cc", "-O1", "-shared", "-fPIC", *flags, "-xc", "-", "-o", folder / "kernels.so"]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    if done.returncode and flags:
        pytest.skip(f"the C compiler does not take {flags}")
    assert done.returncode == 0, done.stderr
    return folder / "kernels.so"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("native"), SOURCE)


def strided(kernel=None, has_reference=True):
    @ops.operator
    def strided(x: Vector, *, step: Step):
        return x.like([ceil_divide(x.shape[0], step)])

    def reference(x, *, step):
        assert x.ndim == 1 and 1 <= step <= 1000
        return x[::step]

    if has_reference:
        strided.reference(reference)
    if kernel is not None:
        strided.kernel(kernel)
    return strided


def arguments(out, x, step):
    return out, x, len(x), step


def fuzz(operator):
    return verify.check_operator(operator, checks=["fuzz"], profile="quick")["fuzz"]


@pytest.mark.parametrize(
    ("name", "problem", "size", "step"),
    [
        ("unwritten", "the kernel leaves out[2] unwritten", 3, 1),
        ("writes_after", "past the end of out", 3, 1),
        ("writes_before", "before the start of out", 3, 1),
        ("reads_after", "past the end of x", 5, 1),
        ("reads_before", "before the start of x", 5, 1),
        ("overwrites", "the kernel overwrites x[0]", 2, 1),
        ("crashes", "the kernel is killed by SIGSEGV", 5, 2),
    ],
)
def test_a_fault_is_named_at_its_smallest_call(library, name, problem, size, step):
    found = fuzz(strided(verify.CFunction(library, name, arguments))).counterexample
    assert problem in found.problem
    assert (found.shapes, found.attrs) == ([[size]], {"step": step})


def test_a_hang_shrinks(library, monkeypatch):
    monkeypatch.setattr(campaign, "_CONFIRMING_SECONDS", 0.5)
    monkeypatch.setattr(campaign, "_SHRINKING_SECONDS", 0.05)
    found = fuzz(strided(verify.CFunction(library, "hangs", arguments))).counterexample
    assert (found.kind, found.shapes, found.attrs) == ("hang", [[3]], {"step": 1})


def test_what_needs_our_ir_is_skipped_or_said_to_be_about_the_compute_alone(library):
    operator = strided(verify.CFunction(library, "right", arguments))
    alone = verify.check_operator(operator, checks=["in-bounds"], profile="quick")["in-bounds"]
    assert alone.status == "skipped" and "not in our loop IR" in alone.reason
    operator.compute(lambda out, x, step: compute(out.shape, lambda at: x[at[0] * step]))
    result = verify.check_operator(operator, profile="quick")
    assert result.status == "passed" and "the compute alone" in result["in-bounds"].scope


def test_without_a_reference_rule_and_kernel_are_checked_against_each_other(library):
    right, wrong = (
        fuzz(strided(verify.CFunction(library, name, arguments), has_reference=False))
        for name in ("right", "unwritten")
    )
    assert right.status == "passed" and "no reference, so values were not checked" in right.reason
    assert wrong.counterexample.problem == "the kernel leaves out[2] unwritten"


def test_the_usual_arguments_serve_any_rank(library, monkeypatch):
    monkeypatch.chdir(library.parent)
    kernel = verify.CFunction(library.name, "tile")
    assert verify.check_kernel("tile", kernel, dtypes=["f32"], profile="quick").status == "passed"


def test_the_line_to_paste_replays_an_adapter(library):
    right, wrong = (verify.CFunction(library, x, arguments) for x in ("right", "unwritten"))
    line = verify.check_kernel(strided(), wrong, profile="quick").counterexample.reproducer
    exec(line, {"adapter": right})
    with pytest.raises(AssertionError, match=r"leaves out\[2\] unwritten"):
        exec(line, {"adapter": wrong})


def test_a_status_refuses_a_call(library):
    @ops.operator
    def gather(x: Vector, at: Annotated[ops.Tensor, ops.Input(np.int64, positions=True)]):
        return x.like(at.shape)

    def glue(out, x, at):
        return out, x, len(x), at, at.size

    gather.kernel(verify.CFunction(library, "take", glue, status=True))
    assert fuzz(gather).status == "passed"
    gather.reference(lambda x, at: x[at] if x.ndim == 1 else 1 / 0)
    found = fuzz(gather).counterexample  # NumPy takes a negative index, and this kernel does not
    assert found.kind == "valid call refused" and "returns the status 22" in found.kernel


def test_each_kind_of_argument_arrives(library):
    def glue(out, x):
        return out, np.int32(len(x)), np.float32(0.5), 0.1, "same", None, [out, x]

    kernel = verify.CFunction(ctypes.CDLL(library), "scalars", glue, status=True)
    found = verify.check_kernel(strided(), kernel, attrs={"step": 1}, profile="quick")
    assert found.status == "passed"


def test_a_kernel_that_has_used_openmp_does_not_hang_after_the_fork(tmp_path):
    library, one = ctypes.CDLL(build(tmp_path, THREADED, "-fopenmp")), ctypes.c_long(1)
    library.threaded((ctypes.c_float * 1)(), (ctypes.c_float * 1)(), one, one)
    verify.replay(
        strided(verify.CFunction(library, "threaded", arguments)), np.ones(9, "f"), step=2
    )


def test_llvm_ir_passes_and_an_overrun_in_it_is_caught():
    assert fuzz(strided(verify.LLVMFunction(IR, "strided", arguments))).status == "passed"
    wrong = verify.LLVMFunction(IR.replace("slt", "sle"), "strided", arguments)
    found = verify.check_kernel(strided(), wrong, profile="quick").counterexample
    assert found.shapes == [[0]] and "past the end" in found.problem


def test_dispatch_chooses_a_build_for_each_call_or_none():
    builds = {
        np.dtype(dtype): verify.LLVMFunction(
            IR.replace("float", element), "strided", lambda out, x: (out, x, x.size, 1)
        )
        for dtype, element in [("float32", "float"), ("int64", "i64"), ("int16", "i8")]
    }
    kernel = verify.Dispatch(lambda x: builds.get(x.dtype))
    options = {"attrs": {"reps": []}, "profile": "quick"}
    found = verify.check_kernel("tile", kernel, dtypes=["f32", "i64", "u8"], **options)
    assert found.status == "passed"
    assert verify.check_kernel("tile", kernel, **options).counterexample.dtypes == ["int16"]
    assert verify.check_kernel("tile", kernel, dtypes=["u8"], **options).status == "unknown"


@pytest.mark.parametrize(
    ("glue", "problem"),
    [
        (lambda x: (x,), "`arguments` raised TypeError"),
        (lambda out, x: out, "`arguments` must return a tuple"),
        (lambda out, x: (out, {}), "a dict cannot be passed to native code"),
        (lambda out, x: (out, [0.5]), "argument 2 must hold only integers, or only arrays"),
    ],
)
def test_a_mistake_in_the_glue_is_not_taken_for_a_refusal(glue, problem):
    with pytest.raises(AssertionError, match=problem):
        verify.replay(strided(verify.LLVMFunction(IR, "strided", glue)), "float32[1]", step=1)


def test_what_cannot_be_loaded_is_refused_at_once(library):
    with pytest.raises(ValueError, match=r"kernels\.so has no function 'absent'"):
        verify.CFunction(library, "absent")
    with pytest.raises(OSError, match=r"absent\.so"):
        verify.CFunction("absent.so", "right")
    with pytest.raises(ValueError, match=r"cannot compile 'strided': .*:8:\d+: .*expected"):
        verify.LLVMFunction(IR.replace("slt", "less"), "strided")
    with pytest.raises(ValueError, match=r"cannot compile 'absent': .*absent"):
        verify.LLVMFunction(IR, "absent")


CHOOSE = """
declare ptr @memcpy(ptr, ptr, i64)
define void @choose(ptr %a, ptr %a_shape, i64 %a_rank, ptr %b, ptr %b_shape, i64 %b_rank,
                    ptr %unused, ptr %unused_shape, i64 %unused_rank,
                    ptr %out, ptr %shape, i64 %rank) {
  %has_a = icmp ne ptr %a, null
  %source = select i1 %has_a, ptr %a, ptr %b
  %size = load i64, ptr %shape
  %bytes = mul i64 %size, BYTES
  call ptr @memcpy(ptr %out, ptr %source, i64 %bytes)
  ret void
}
"""
Half = Annotated[ops.Tensor, ops.Input("bfloat16", rank=1)]


@pytest.mark.parametrize(("itemsize", "status"), [("2", "passed"), ("1", "refuted")])
def test_an_input_that_is_not_given_is_null_in_its_own_place(itemsize, status):
    @ops.operator
    def first_given(a: Half | None, b: Half, unused: Half | None = None):
        return b if a is None else a

    @first_given.reference
    def _(a, b, unused=None):
        assert all(array is None or array.ndim == 1 for array in (a, b, unused))
        return b if a is None else a

    kernel = verify.LLVMFunction(CHOOSE.replace("BYTES", itemsize), "choose")
    assert verify.check_kernel(first_given, kernel, profile="quick").status == status
