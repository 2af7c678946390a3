import json
import os
import subprocess
import sys

import pytest

from shapeproof.reports import read_report
from shapeproof.verify.audit.aten.jobs import OverloadJob
from shapeproof.verify.audit.aten.kinds import META_STRIDES, UNCHECKED
from shapeproof.verify.audit.aten.names import overloads_matching
from shapeproof.verify.audit.baselines import BaselineEntry
from shapeproof.verify.isolation.sandbox import Sandbox
from shapeproof.verify.judging.faults import FaultKind

torch = pytest.importorskip("torch")


def audited(name, planted=None, seed=0, known=()):
    """A planted meta kernel cannot be wholly taken back, so it is planted in a fork."""
    job = OverloadJob(f"aten.{name}", "quick", seed, tuple(known))

    def run():
        library = torch.library.Library("aten", "IMPL")
        library.impl(name.removesuffix(".default"), planted, "Meta", allow_override=True)
        return job.run()

    if planted is None:
        return job.run()
    with Sandbox(run) as sandbox:
        return sandbox.call(120)


def ids(result, kind=FaultKind.DISAGREES):
    return {x.id.partition(":")[2] for x in result.findings if x.kind == kind}


def test_a_name_stands_for_its_overloads():
    assert {"aten.mm.default", "aten.mm.out"} <= set(overloads_matching("aten.mm"))
    assert overloads_matching("aten.mm.default") == ["aten.mm.default"]
    assert len(overloads_matching("aten.*")) > 2000
    with pytest.raises(ValueError, match=r"aten\.mm\.default"):
        overloads_matching("aten.mm.defualt")


@pytest.mark.parametrize(
    "name", ["from_file.default", "_print.default", "pin_memory.default", "record_stream.default"]
)
def test_what_touches_the_machine_is_left_out(name):
    result = audited(name)
    assert not result.checks
    assert "touches files" in result.conventions[0]


def test_a_right_overload_passes_and_a_dtype_that_the_cpu_lacks_is_a_convention():
    result = audited("avg_pool2d.default")
    assert (result.checks[0].status, result.findings) == ("passed", [])
    assert result.checks[0].counts["compared"] > 50
    assert any("lacks a dtype" in reason for reason in result.conventions)


def test_a_size_that_depends_on_the_elements_is_no_fault():
    result = audited("nonzero.default")
    assert not ids(result)
    assert any("depends on the elements" in reason for reason in result.conventions)


def lax_take(self, index):
    return self.new_empty(index.shape)


def test_a_wrong_dtype_has_one_id_on_two_seeds_and_is_fixed_once_it_is_gone():
    def always_float(self, index):
        return lax_take(self, index).float()

    first, second = (audited("take.default", always_float, seed) for seed in (0, 1))
    assert ids(first) == ids(second) == {"meta:wrong-dtype:other-dtype"}
    assert not ids(audited("take.default", known=map(BaselineEntry.of, first.findings)))


def test_a_meta_kernel_that_checks_nothing_is_of_a_lower_rank():
    result = audited("take.default", lax_take)
    assert not ids(result)
    assert any("index" in name for name in ids(result, FaultKind.ACCEPTED))


def test_a_backward_overload_is_judged_on_the_calls_that_autograd_makes():
    def contiguous(grad_output, self, *_):
        torch._check(grad_output.shape[0] > 0, lambda: "there is no batch")
        return self.new_empty(self.shape)

    result = audited("avg_pool2d_backward.default", contiguous)
    assert {"fake:wrong-strides:strided", "meta:refuses-there-is-no-batch"} <= ids(result)


def test_a_call_that_an_internal_overload_only_fails_to_refuse_is_of_a_lower_rank():
    def like_the_gradient(grad_output, output):
        return torch.empty_like(grad_output)  # the CPU broadcasts, but autograd never asks it to

    result = audited("tanh_backward.default", like_the_gradient)
    assert not any("shape" in name or "rank" in name for name in ids(result))
    assert any("shape" in name or "rank" in name for name in ids(result, UNCHECKED))


def test_a_meta_kernel_that_ends_the_process_is_a_crash():
    def aborts_on_bools(self, index):
        return os.abort() if self.dtype == torch.bool else lax_take(self, index)

    assert ids(audited("take.default", aborts_on_bools), FaultKind.CRASH) == {"meta:crash"}


def test_a_fault_that_needs_groups_is_reached():
    def forgets_groups(input, groups):
        return input.new_empty(input.shape[0], input.shape[1] // groups, *input.shape[2:])

    assert "meta:wrong-shape" in ids(audited("channel_shuffle.default", forgets_groups))


def test_strides_that_only_a_meta_tensor_gets_wrong_are_of_a_lower_rank():
    result = audited("reflection_pad2d.default")
    assert (ids(result), ids(result, META_STRIDES)) == (set(), {"meta:wrong-strides:strided"})


def test_an_out_is_taken_from_the_result():
    def never_resizes(self, mat2, *, out):
        return out

    assert "meta:wrong-rank" in ids(audited("mm.out", never_resizes))


def test_the_command_ranks_findings_writes_scripts_and_takes_a_baseline(audit, tmp_path):
    baseline = tmp_path / "known.json"
    chosen = "torch", "aten.upsample_nearest1d.default", "aten.mm.default", "aten.from_file"
    assert audit(tmp_path, *chosen, "--write-baseline", baseline).returncode == 0
    report = read_report(tmp_path)
    assert [x.name for x in report.operators] == sorted(chosen[1:3])
    assert [x.kind for x in report.findings[:2]] == [FaultKind.DISAGREES, FaultKind.ACCEPTED]
    script = tmp_path / report.findings[0].reproducer
    assert "shapeproof" not in script.read_text()
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (ended.returncode, "FAULT: " in ended.stderr) == (1, True)

    known = json.loads(baseline.read_text())
    dropped = known["findings"].pop(0)["id"]
    baseline.write_text(json.dumps(known))
    assert audit(tmp_path, *chosen, "--baseline", baseline).returncode == 1
    assert [x.id for x in read_report(tmp_path).new_findings] == [dropped]
