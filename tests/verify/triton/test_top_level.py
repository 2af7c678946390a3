"""A module may ask for the GPU at import, as Triton's tutorials do."""

import builtins
import re
import sys
from itertools import count

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

from shapeproof import verify  # noqa: E402
from shapeproof.verify.sources.modules import load  # noqa: E402
from shapeproof.verify.triton import devices, top_level  # noqa: E402

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the real GPU would answer")
SERIALS = count()
MODULE = """
import torch
import triton
import triton.language as tl
from shapeproof import verify

DEVICE = triton.runtime.driver.active.get_active_torch_device()
IS_HIP = triton.runtime.driver.active.get_current_target().backend == "hip"
properties = triton.runtime.driver.active.utils.get_device_properties(DEVICE.index)
{top}

@triton.jit
def kernel(out, n, step):
    for i in range(tl.program_id(0), n, step):
        tl.store(out + i, 1.0)

def ones(x):
    assert len(x) < 2**20
    out = torch.empty(len(x), device=DEVICE)
    kernel[({programs},)](out, len(x), {step})
    return out

{bottom}
triton.testing.perf_report([])(ones).run(print_data=True)
checks = verify.from_torch(ones, "float32[N]")
"""
STORED = 'NUM_SM = properties["multiprocessor_count"]'


@pytest.fixture
def covered(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def check(top, programs="NUM_SM", step="NUM_SM", bottom=""):
        path, real = tmp_path / f"tutorial{next(SERIALS)}.py", builtins.__import__
        path.write_text(MODULE.format(top=top, programs=programs, step=step, bottom=bottom))
        operator = load(str(path)).checks
        assert builtins.__import__ is real
        return verify.check_operator(operator, checks=["covered"])["covered"]

    yield check
    devices.HELD.clear()
    top_level.DOUBTS.clear()


def test_a_property_in_a_variable_may_have_any_value(covered):
    assert covered(STORED).status == "proved"
    found = covered(STORED, step="4").counterexample
    assert found.launch.device["multi_processor_count"] < 4
    del sys.modules[re.search(r"tutorial\d+", found.reproducer)[0]]
    with pytest.raises(AssertionError, match="nothing writes element"):
        exec(found.reproducer, {})


def test_so_may_one_that_a_launcher_reads_from_a_kept_record(covered):
    top = "properties = torch.cuda.get_device_properties(DEVICE)"
    assert covered(top, "properties.multi_processor_count", "4").status == "refuted"


@pytest.mark.parametrize(
    "top",
    [
        STORED + " * 1",
        STORED + "\nNUM_SM = min(NUM_SM, 4)",
        STORED.replace("NUM_SM", "SM") + "\nNUM_SM = (lambda: SM + 0)()",
        STORED + "\nKEPT = (lambda: [NUM_SM])()",
        "NUM_SM = 4 if torch.cuda.get_device_capability()[0] < 9 else 2",
    ],
)
def test_nothing_is_proved_from_what_was_computed_for_one_gpu(covered, top):
    result = covered(top, step="4" if "KEPT" not in top else "NUM_SM")
    assert result.status == "unknown" and "computes with the GPU's" in result.reason


def test_the_top_level_may_launch(covered):
    test = "assert ones(torch.rand(9, device=DEVICE)).tolist() == [1] * 9"
    assert covered("", "4", "4", test).status == "proved"
    assert "computes with the GPU's" in covered(STORED, bottom=test).reason
