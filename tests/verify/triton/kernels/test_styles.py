"""Correct kernels of many styles are proved, and a slip in one is refuted and seen by running."""

import importlib.util
import inspect

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

from shapeproof import verify  # noqa: E402
from shapeproof.verify.pytorch.operator import OBLIGATIONS  # noqa: E402

from .styles import CASES  # noqa: E402

BOUNDS, COVERED, RACE, OVERFLOW = "in-bounds", "covered", "disjoint-writes", "no-overflow"
SLIPS = [
    ("grouped", "min(down - first, GROUP)", "GROUP", COVERED),
    ("grouped", "(tile_n * BN + tl.arange(0, BN)) % N", "tile_n * BN + tl.arange(0, BN)", BOUNDS),
    ("grouped", "first + turn % height", "first + turn // GROUP % height", RACE),
    ("grouped", "<= 2**15", "<= 2**16", OVERFLOW),
    ("persistent_product", "SMS=132", "SMS=2", RACE),
    ("persistent_product", "min(132, tiles)", "min(4, tiles)", COVERED),
    ("split_k", "c = a.new_zeros", "c = a.new_empty", COVERED),
    ("split_k", "tl.atomic_add(c", "tl.store(c", RACE),
    (
        "batched",
        "tl.load(right, boundary_check=(0, 1)",
        "tl.load(right, boundary_check=(1,)",
        BOUNDS,
    ),
    ("causal", "z, h = both // H, both % H", "z, h = both % H, both // H", BOUNDS),
    ("causal", "lse + both * S + rows", "lse + h * S + rows", RACE),
    ("causal", "lse + both * S + rows", "lse + h * S + rows", COVERED),
    ("convolution", "(v >= 0) & (v < W)", "(v < W)", BOUNDS),
    ("unpack", "== triton.cdiv(K, 32)", "== K // 32", BOUNDS),
    ("max_pool", "i // OW % OH", "i // OW % H", BOUNDS),
    ("average_pool", "+ oh * OW + ow", "+ oh * OH + ow", COVERED),
    ("average_pool", "(W - size) // step + 1", "triton.cdiv(W - size, step) + 1", BOUNDS),
    ("to_channels_last", "(batch * H + h) * W + w", "(batch * H + h) * H + w", RACE),
    ("reflect", "0 <= pad < N", "0 <= pad <= N", BOUNDS),
    ("flip_and_roll", "shift % N", "shift", BOUNDS),
    ("rotate", "D % 2 == 0 and ", "", COVERED),
    ("interleave", "2 * i + 1", "2 * i + 2", RACE),
    ("unrolled", "program_id(0) * TIMES + step", "program_id(0) + step", COVERED),
    ("grid_stride", "min(triton.cdiv(n, 32), 100)", "min(n // 32, 100)", COVERED),
    ("grid_stride", "tl.num_programs(0) * B", "128 * B", COVERED),
    ("grid_stride", "start += tl.num_programs(0) * B", "start += 2**31 - 64", OVERFLOW),
    ("copy_rows", "triton.cdiv(M, 24)", "M // 24", COVERED),
    ("copy_rows", "        out += N\n", "        out += B\n", BOUNDS),
    ("triangle", "        tl.store(out + rows * N + columns, 0.0, mask)\n", "", COVERED),
    ("index_add", "row < 0 or row >= V", "row >= V", BOUNDS),
    ("ones_like", "1.0, i < n", "1.0, i <= n", BOUNDS),
    ("ones_like", "1.0, i < n", "1.0, i < n - 1", COVERED),
    ("cumsum", "- 1, -1, -1)", "- 1, 0, -1)", COVERED),
    (
        "middle_sum",
        "(tl.program_id(0) // blocks).to(tl.int64)",
        "tl.program_id(0) // blocks",
        OVERFLOW,
    ),
    ("group_norm", "C % groups == 0 and ", "", COVERED),
    ("two_passes", "(within < share) & (i < n)", "i < n", RACE),
    ("cross_entropy", "IGNORED=-1", "IGNORED=-100", BOUNDS),
    ("segment_sum", "len(starts) - 1", "len(starts)", BOUNDS),
]


def operator_of(cases, name):
    launcher, types, options = cases[name]
    return verify.from_torch(launcher, *types, **options)


@pytest.mark.parametrize("name", CASES)
def test_a_correct_launcher_is_proved(name):
    result = verify.check_operator(operator_of(CASES, name), checks=OBLIGATIONS)
    expected = dict.fromkeys(OBLIGATIONS, "proved")
    if name in ("split_k", "index_add", "append", "diagonal"):  # nothing starts uninitialised
        expected[COVERED] = "skipped"
    assert {check.name: check.status for check in result.checks} == expected


@pytest.mark.parametrize(("name", "old", "new", "obligation"), SLIPS)
def test_a_slip_is_refuted(name, old, new, obligation, tmp_path):
    source, path = inspect.getsource(inspect.getmodule(CASES[name][0])), tmp_path / "slipped.py"
    assert old in source
    path.write_text(source.replace(old, new))
    specification = importlib.util.spec_from_file_location("slipped", path)
    specification.loader.exec_module(module := importlib.util.module_from_spec(specification))
    check = verify.check_operator(operator_of(module.CASES, name), checks=[obligation])[obligation]
    assert check.status == "refuted", check.reason
