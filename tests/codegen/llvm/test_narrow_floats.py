"""float16 and bfloat16 are rounded correctly, on processors with F16C and without."""

import subprocess
import sys
from bisect import bisect_left
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from shapeproof.codegen import Function, arithmetic, compute, elementwise, placeholder, reduce_sum
from shapeproof.shapes import DType, ShapeError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NARROW = ["float16", "bfloat16"]


def every_value(dtype):
    return np.arange(2**16, dtype="uint16").view(DType(dtype))


def apply(formula, *arrays, checked=False):
    inputs = [placeholder(name, ["n"], array.dtype) for name, array in zip("ab", arrays)]  # noqa: B905
    return Function(inputs, elementwise(formula, *inputs), checked)(*arrays)


def assert_same(found, wanted):
    assert found.dtype == wanted.dtype
    is_nan = np.isnan(wanted)
    assert np.array_equal(np.isnan(found), is_nan)
    assert found[~is_nan].tobytes() == wanted[~is_nan].tobytes()


@cache
def magnitudes(dtype):
    """The finite values from 0 up, and then the power of two that stands for infinity."""
    values = every_value(dtype)[: 2**15].astype("float64")
    return [*values[np.isfinite(values)].tolist(), 2.0 ** DType(dtype).limits.maxexp]


def nearest(number, dtype):
    """The bits of the correctly rounded number, by exact arithmetic."""
    steps = magnitudes(dtype)
    above = min(max(bisect_left(steps, abs(number)), 1), len(steps) - 1)
    excess = 2 * abs(Fraction(number)) - Fraction(steps[above]) - Fraction(steps[above - 1])
    return above - (excess < 0 or (excess == 0 and above % 2)) | (number < 0) << 15


@pytest.mark.parametrize("checked", [True, False])
@pytest.mark.parametrize("source", ["float64", "float32", "int64", "uint64", "int32", "int16"])
@pytest.mark.parametrize("dtype", NARROW)
def test_a_cast_rounds_once(dtype, source, checked):
    steps = np.array(magnitudes(dtype))
    ties = (steps[1:] + steps[:-1]) / 2
    ties = np.concatenate([ties[:9], ties[::61], ties[-2:]])
    if source.startswith("float"):
        ties = np.concatenate([ties, -ties]).astype(source)
        numbers = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
    else:
        limits = DType(source).limits
        near = [sign * int(tie) + step for tie in ties for sign in (1, -1) for step in (-1, 0, 1)]
        held = [number for number in near if limits.min <= number <= limits.max]
        numbers = np.array([*held, limits.min, limits.max], source)
    found = apply(lambda value: value.cast(dtype), numbers, checked=checked)
    assert found.view("uint16").tolist() == [nearest(number, dtype) for number in numbers.tolist()]


@pytest.mark.parametrize("dtype", NARROW)
def test_no_nan_becomes_a_number(dtype):
    for source, bits in {"f4": [0x7F800001, 2**32 - 1], "f8": [0x7FF << 52 | 1, 2**64 - 1]}.items():
        nans = np.array(bits, source.replace("f", "u")).view(source)
        assert np.isnan(apply(lambda value: value.cast(dtype), nans)).all()


@pytest.mark.parametrize("target", ["float64", "float16", "bfloat16", "bool"])
@pytest.mark.parametrize("dtype", NARROW)
def test_every_value_is_converted(dtype, target):
    values = every_value(dtype)
    wanted = values.astype("float32").astype(DType(target))
    assert_same(apply(lambda value: value.cast(target), values), wanted)


@pytest.mark.parametrize("name", ["add", "multiply", "divide", "less", "not_equal"])
@pytest.mark.parametrize("dtype", NARROW)
def test_arithmetic_is_correctly_rounded(dtype, name):
    left = every_value(dtype)
    right = np.random.default_rng(0).permutation(left)
    exact = getattr(np, name)(left.astype("float64"), right.astype("float64"))
    wanted = exact if exact.dtype == bool else exact.astype(left.dtype)
    assert_same(apply(getattr(arithmetic, name), left, right), wanted)


def test_bfloat16_has_constants_sums_and_saturation():
    data = np.array([1.5, -300, np.nan], DType("bfloat16"))
    assert apply(lambda value: (value * 2).cast("int8"), data).tolist() == [3, -128, 0]
    a = placeholder("a", ["n"], "bfloat16")
    assert (
        Function([a], compute([], lambda _: reduce_sum(a.shape, a.__getitem__)))(data[:2]) == -298
    )


def test_a_dtype_that_only_inference_knows_is_refused():
    a = placeholder("a", ["n"], "int4")
    with pytest.raises(ShapeError, match="kernels do not run on int4"):
        Function([a], a + a)


WITHOUT_F16C = """
import sys, llvmlite.binding as llvm, pytest
features = llvm.get_host_cpu_features()
features.update({name: name in ("64bit", "cmov", "cx8", "sse", "sse2") for name in features})
llvm.get_host_cpu_features, llvm.get_host_cpu_name = lambda: features, lambda: "x86-64"
sys.exit(pytest.main([sys.argv[1], "-qx", "-k", "(float64 or add or nan) and not bfloat16"]))
"""


def test_the_oldest_x86_64_processor_has_no_f16c():
    import llvmlite.binding as llvm

    if "f16c" not in llvm.get_host_cpu_features():
        pytest.skip("this is no x86 processor")
    done = subprocess.run([sys.executable, "-c", WITHOUT_F16C, __file__], capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
