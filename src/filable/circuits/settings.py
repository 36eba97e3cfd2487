"""How the model is run. Nothing here imports torch."""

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
