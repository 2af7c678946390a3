"""Launchers are told of a CUDA device, and PyTorch is not."""

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

from shapeproof.verify.triton.devices import pretending  # noqa: E402


def test_tensors_claim_the_device_and_work():
    with pretending({}):
        x = torch.ones(2, device="cuda")
        made = [x, x.cuda(), x.to("cuda:0"), x.to(x.device), x.to(x), x.new_ones(2, device=0)]
        assert all(y.is_cuda and y.device.type == "cuda" and y.get_device() == 0 for y in made)
        with torch.cuda.device(x.device), torch.cuda.stream(torch.cuda.current_stream()):
            total = sum(made)
    assert total.is_cpu and total.tolist() == [6, 6]


def test_pytorch_and_triton_give_the_same_properties():
    with pretending({"multi_processor_count": 7, "major": 9}):
        driver = triton.runtime.driver.active
        assert driver.utils.get_device_properties(0)["multiprocessor_count"] == 7
        assert torch.cuda.get_device_properties("cuda").multi_processor_count == 7
        assert torch.cuda.get_device_capability() == (9, 0)
        assert driver.get_current_target().arch == 90
        assert torch.cuda.is_available()
