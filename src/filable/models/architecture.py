"""A transformer's description."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from filable.models.graph import Graph


@dataclass(frozen=True, kw_only=True)
class Rotary:
    dims: int
    base: float
    factor: float = 1.0  # how much the slow frequencies are stretched
    band: tuple[float, float] | None = None  # Llama 3's wavelengths between which the stretch fades in; None: all


@dataclass(frozen=True, kw_only=True)
class Architecture:
    family: str
    n_layers: int
    n_heads: int
    n_kv_heads: int
    d_model: int
    d_head: int
    d_mlp: int
    n_vocab: int
    n_context: int
    config_bos: Any  # as config.json has it, which is often wrong: the tokenizer has the last word
    activation: str
    eps: float
    tied_embeddings: bool
    rms_norm: bool = False
    gated_mlp: bool = False
    parallel_mlp: bool = False
    rotary: Rotary | None = None  # None: learned position embeddings
    attention_bias: bool = True
    mlp_bias: bool = True

    @property
    def identity(self) -> str:
        """Its part of a checkpoint's digest. Every store rests on this text: add a key only where it is set."""
        rope = self.rotary
        values = {
            "family": repr(self.family),
            "n_layers": self.n_layers,
            "n_heads": self.n_heads,
            "n_kv_heads": self.n_kv_heads,
            "d_model": self.d_model,
            "d_head": self.d_head,
            "d_mlp": self.d_mlp,
            "n_vocab": self.n_vocab,
            "n_context": self.n_context,
            "bos_token": self.config_bos,
            "activation": repr(self.activation),
            "eps": self.eps,
            "tied_embeddings": self.tied_embeddings,
            "rms_norm": self.rms_norm,
            "gated_mlp": self.gated_mlp,
            "parallel_mlp": self.parallel_mlp,
            "rotary": rope and f"Rotary(dims={rope.dims}, base={rope.base}, factor={rope.factor}, band={rope.band})",
        }
        return f"Architecture({', '.join(f'{key}={value}' for key, value in values.items())})"

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.n_layers, self.n_heads, self.parallel_mlp)

    @property
    def layer_weights(self) -> int:
        """Matrix entries in one layer, with keys and values counted once per query head."""
        return self.d_model * (4 * self.n_heads * self.d_head + (2 + self.gated_mlp) * self.d_mlp)
