import subprocess
import sys

import pytest
import torch
from depth import usually

from synthetic.device import StandIn
from synthetic.runs import SMALL_MODELS, largest_differences


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("torch.backends.cuda.matmul.fp32_precision", "tf32"),
        ("torch.backends.mkldnn.matmul.fp32_precision", "bf16"),
        ("torch.backends.fp32_precision", "tf32"),
        ("torch.backends.cuda.matmul.allow_tf32", True),
    ],
)
def test_a_callers_precision_reaches_no_result_and_is_put_back(setting, value):
    script = f"""
import torch
from filable.engine.devices import arithmetic

backends = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul
{setting} = {value!r}
before = [each.fp32_precision for each in backends]
with arithmetic("fp32"):
    assert [each.fp32_precision for each in backends] == ["ieee", "ieee"]
assert {setting} == {value!r} and [each.fp32_precision for each in backends] == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("family", usually(SMALL_MODELS, ["gpt2", "llama", "gemma3_text"]))
def test_every_path_runs_on_another_device_with_the_results_of_the_cpu(family):
    with StandIn() as device:
        differences = largest_differences(SMALL_MODELS[family], "meta")
    assert {name: each for name, each in differences.items() if not each < 1e-4} == {}
    assert 0 < 100 * device.waits < device.launches


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: x + torch.ones(3), "mixes devices"),
        (lambda x: x[torch.arange(2)], "mixes devices"),
        (lambda x: x.sum().item(), "read the device"),
        (lambda x: bool(x.any()), "read the device"),
        (lambda x: x[x > 0], "read the device"),
        (lambda x: x.nonzero(), "read the device"),
    ],
)
def test_the_stand_in_refuses_what_would_fail_or_stall_on_a_gpu(fault, message):
    with StandIn() as device:
        x = torch.ones(3).to("meta", non_blocking=True)
        assert (x * 2).view(1, 3).cpu().tolist() == [[2, 2, 2]] and (device.launches, device.waits) == (3, 1)
        with pytest.raises(RuntimeError, match=message):
            fault(x)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_gives_the_results_of_the_cpu():
    for shape in SMALL_MODELS.values():
        assert all(each < 1e-4 for each in largest_differences(shape, "cuda").values())
