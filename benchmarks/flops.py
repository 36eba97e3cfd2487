"""The arithmetic that work executes, and the most that these cores can do."""

import time
from collections.abc import Callable
from math import prod

import torch
from torch.utils.flop_counter import FlopCounterMode

from filable.engine.matrix import Matrix


def executed_flops(work: Callable[[], object]) -> int:
    """Matrix products only, two FLOPs a multiply-add. Attention, norms and activations count as nothing."""

    def linear(x: torch.Size, weight: torch.Size, *_: object, out_shape: torch.Size, **__: object) -> int:
        return 2 * prod(out_shape) * x[-1]

    with FlopCounterMode(display=False, custom_mapping={torch.ops.mkldnn._linear_pointwise: linear}) as counter:
        work()
    return counter.get_total_flops()


def matmul_ceiling(duration: float = 3.0) -> float:
    """FLOPs a second of one product of GPT-2's MLP shape, repeated on packed weights that stay in the cache."""
    x, matrix = torch.randn(1024, 768), Matrix(torch.randn(3072, 768))
    matrix.pack(writes=False, keep_parts=False)
    matrix.read(x)
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < duration:
        matrix.read(x)
        count += 1
    return count * 2 * x.numel() * 3072 / elapsed
