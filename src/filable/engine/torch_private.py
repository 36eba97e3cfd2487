"""All that the engine uses of torch's private API: oneDNN's products."""

import platform

import torch
from torch import Tensor

# oneDNN picks its kernels by instruction set. MKL, behind torch.mm, runs at under half that speed on AMD cores.
ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
ONEDNN_ACTIVATIONS = {
    "none": ("none", ""),
    "gelu": ("gelu", "none"),
    "gelu_tanh": ("gelu", "tanh"),
    "relu": ("relu", ""),
    "silu": ("swish", ""),
}
PACKED_ROWS = 256  # a hint: packed weights serve any number of rows


def uses_onednn(tensor: Tensor) -> bool:
    if not (ONEDNN and tensor.is_cpu):
        return False
    return tensor.dtype != torch.bfloat16 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    name, algorithm = ONEDNN_ACTIVATIONS[activation]
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, name, [], algorithm)


def packed(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), PACKED_ROWS)
