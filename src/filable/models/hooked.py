"""TransformerLens's `HookedTransformer`, with its weights processed or as they came."""

import math
from collections.abc import Mapping
from typing import Any

from filable.errors import InputError
from filable.models.architecture import Architecture, Rotary
from filable.models.configs import activation_of, require
from filable.models.raw import Affine, RawLayer, RawModel, Tensors

_ABSENT = (
    *("attn_only", "use_local_attn", "scale_attn_by_inverse_layer_idx", "post_embedding_ln", "use_qk_norm"),
    *("use_normalization_before_and_after", "rotary_adjacent_pairs", "use_NTK_by_parts_rope", "load_in_4bit"),
)


def describe(config: Mapping[str, Any]) -> Architecture:
    require(config, **dict.fromkeys(_ABSENT, False), num_experts=None, attention_dir="causal", use_attn_scale=True)
    require(config, attn_scores_soft_cap=-1.0, output_logits_soft_cap=-1.0, attn_scale=math.sqrt(config["d_head"]))
    norm, positions = config["normalization_type"], config["positional_embedding_type"]
    if norm not in ("LN", "LNPre", "RMS", "RMSPre") or positions not in ("standard", "rotary"):
        raise InputError(f"a HookedTransformer with the norm {norm} and {positions} positions is not supported")
    return Architecture(
        family="hooked",
        **{key: config[key] for key in ("n_layers", "n_heads", "d_model", "d_head", "d_mlp", "eps", "gated_mlp")},
        n_kv_heads=config["n_key_value_heads"] or config["n_heads"],
        n_vocab=config["d_vocab"],
        n_context=config["n_ctx"],
        config_bos=None,
        activation=activation_of(config["act_fn"]),
        tied_embeddings=False,
        rms_norm=norm.startswith("RMS"),
        parallel_mlp=config["parallel_attn_mlp"],
        rotary=Rotary(dims=config["rotary_dim"], base=config["rotary_base"]) if positions == "rotary" else None,
    )


def read(shape: Architecture, tensors: Tensors) -> RawModel:
    width, tokens = shape.d_model, tensors.get("embed.W_E", shape.n_vocab, shape.d_model)

    def vector(name: str, size: int, absent: float = 0) -> Any:
        """Folding leaves a norm without tensors."""
        return tensors.get(name, size) if name in tensors else tokens.new_full((size,), absent)

    def norm(at: str) -> Affine:
        return Affine(vector(f"{at}.w", width, absent=1), vector(f"{at}.b", width))

    def linear(at: str, name: str, n_in: int, n_out: int) -> Affine:
        return Affine(tensors.get(f"{at}.W_{name}", n_in, n_out).T, vector(f"{at}.b_{name}", n_out))

    def projection(at: str, slot: str) -> Affine:
        is_grouped = f"{at}._W_{slot}" in tensors
        at, count = (f"{at}._", shape.n_kv_heads) if is_grouped else (f"{at}.", shape.n_heads)
        weight = tensors.get(f"{at}W_{slot}", count, width, shape.d_head).mT.flatten(0, 1)
        bias = tensors.get(f"{at}b_{slot}", count, shape.d_head).flatten()
        return Affine(weight, bias).for_each_head(count, shape.n_heads)

    def layer(at: str) -> RawLayer:
        out = tensors.get(f"{at}.attn.W_O", shape.n_heads, shape.d_head, width).flatten(0, 1).T
        ups = (linear(f"{at}.mlp", name, width, shape.d_mlp) for name in ("gate", "in")[not shape.gated_mlp :])
        return RawLayer(
            attention_norm=norm(f"{at}.ln1"),
            qkv=tensors.joined(*(projection(f"{at}.attn", slot) for slot in "QKV")),
            out=Affine(out, vector(f"{at}.attn.b_O", width)),
            mlp_norm=norm(f"{at}.ln2"),
            up=tensors.joined(*ups),
            down=linear(f"{at}.mlp", "out", shape.d_mlp, width),
        )

    return RawModel(
        tokens=tokens,
        positions=None if shape.rotary else tensors.get("pos_embed.W_pos", shape.n_context, width),
        layers=(layer(f"blocks.{index}") for index in range(shape.n_layers)),
        final_norm=norm("ln_final"),
        unembedding=linear("unembed", "U", width, shape.n_vocab),
    )
