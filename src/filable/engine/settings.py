"""How the model is run. Nothing here imports torch."""

import re
from dataclasses import dataclass
from typing import Literal

# Part of every stored result's name. Raise it when a change to the engines moves results by more than rounding.
NUMERICS_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class EngineSettings:
    """`name` and `precision` can change a result; the others change only its cost."""

    name: Literal["native", "auto_circuit"] = "native"
    precision: Literal["fp32", "tf32", "bf16"] = "fp32"
    device: str = "auto"
    chunk_tokens: int | None = None  # tokens in one pass; None fits it to the device

    def __post_init__(self) -> None:
        if self.chunk_tokens is not None and self.chunk_tokens < 1:
            raise ValueError(f"engine.chunk_tokens={self.chunk_tokens} must be a whole number above 0")
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise ValueError(f"device={self.device} is not supported; use auto, cpu, cuda or cuda:N")
