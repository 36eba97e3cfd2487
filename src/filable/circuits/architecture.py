"""A transformer's description, read from its Hugging Face `config.json`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from filable.circuits.graph import Graph
from filable.errors import InputError

ACTIVATIONS = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}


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


def describe(config: Mapping[str, Any]) -> Architecture:
    """Keys that a config omits take the defaults of the family's class in `transformers`."""
    family = config.get("model_type")
    if family not in FAMILIES:
        raise InputError(f"the architecture {family!r} is not supported; the families are {', '.join(FAMILIES)}")
    _require(config, quantization_config=None, pruned_heads={}, add_cross_attention=False)
    try:
        architecture = FAMILIES[family](config)
    except KeyError as error:
        raise InputError(f"the model's config.json lacks {error}") from None
    if not architecture.graph.ladder:
        raise InputError(f"the model has {architecture.graph.n_edges} edges; the smallest circuit needs 30 or more")
    return architecture


def _gpt2(config: Mapping[str, Any]) -> Architecture:
    _require(config, scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False)
    return Architecture(
        family="gpt2",
        n_layers=config["n_layer"],
        n_heads=config["n_head"],
        n_kv_heads=config["n_head"],
        d_model=config["n_embd"],
        d_head=config["n_embd"] // config["n_head"],
        d_mlp=config.get("n_inner") or 4 * config["n_embd"],
        n_vocab=config["vocab_size"],
        n_context=config["n_positions"],
        config_bos=config.get("bos_token_id", 50256),
        activation=_activation(config.get("activation_function", "gelu_new")),
        eps=config.get("layer_norm_epsilon", 1e-5),
        tied_embeddings=config.get("tie_word_embeddings", True),
    )


def _gpt_neox(config: Mapping[str, Any]) -> Architecture:
    sizes = _sizes(config)
    return Architecture(
        family="gpt_neox",
        **sizes,
        config_bos=config.get("bos_token_id", 0),
        attention_bias=config.get("attention_bias", True),
        activation=_activation(config.get("hidden_act", "gelu")),
        eps=config.get("layer_norm_eps", 1e-5),
        parallel_mlp=config.get("use_parallel_residual", True),
        rotary=_rotary(config, sizes["d_head"], config.get("rotary_pct", 0.25), config.get("rotary_emb_base", 1e4)),
    )


def _llama(config: Mapping[str, Any]) -> Architecture:
    sizes = _sizes(config)
    return Architecture(
        family="llama",
        **sizes,
        config_bos=config.get("bos_token_id", 1),
        attention_bias=config.get("attention_bias", False),
        mlp_bias=config.get("mlp_bias", False),
        activation=_activation(config.get("hidden_act", "silu")),
        eps=config.get("rms_norm_eps", 1e-6),
        rms_norm=True,
        gated_mlp=True,
        rotary=_rotary(config, sizes["d_head"], 1.0, config.get("rope_theta", 1e4)),
    )


FAMILIES: dict[str, Callable[[Mapping[str, Any]], Architecture]] = {
    "gpt2": _gpt2,
    "gpt_neox": _gpt_neox,
    "llama": _llama,
}


def _sizes(config: Mapping[str, Any]) -> dict[str, Any]:
    n_heads = config["num_attention_heads"]
    return {
        "n_layers": config["num_hidden_layers"],
        "n_heads": n_heads,
        "n_kv_heads": config.get("num_key_value_heads") or n_heads,
        "d_model": config["hidden_size"],
        "d_head": config.get("head_dim") or config["hidden_size"] // n_heads,
        "d_mlp": config["intermediate_size"],
        "n_vocab": config["vocab_size"],
        "n_context": config.get("max_position_embeddings", 2048),
        "tied_embeddings": config.get("tie_word_embeddings", False),
    }


def _rotary(config: Mapping[str, Any], d_head: int, share: float, base: float) -> Rotary:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}  # transformers 5, then 4
    dims, base = int(d_head * rope.get("partial_rotary_factor", share)), rope.get("rope_theta", base)
    match rope.get("rope_type", rope.get("type", "default")):
        case "default":
            return Rotary(dims=dims, base=base)
        case "linear":
            return Rotary(dims=dims, base=base, factor=rope["factor"])
        case "llama3":
            context = rope["original_max_position_embeddings"]
            band = (context / rope["high_freq_factor"], context / rope["low_freq_factor"])
            return Rotary(dims=dims, base=base, factor=rope["factor"], band=band)
        case other:
            raise InputError(f"rotary scaling of type {other!r} is not supported")


def _activation(name: str) -> str:
    if name not in ACTIVATIONS:
        raise InputError(f"the activation {name!r} is not supported; those that are: {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]


def _require(config: Mapping[str, Any], **expected: object) -> None:
    for key, value in expected.items():
        if config.get(key, value) != value:
            raise InputError(f"models with {key}={config[key]!r} are not supported")
