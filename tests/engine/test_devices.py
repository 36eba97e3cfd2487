import subprocess
import sys

import pytest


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
