"""GPT-NeoX and Pythia: rotary positions on part of each head, and the MLP beside attention or after it."""

from collections.abc import Mapping
from typing import Any

from filable.models.architecture import Architecture
from filable.models.configs import activation_of, rotary_of, sizes_of
from filable.models.raw import Affine, RawLayer, RawModel, Tensor, Tensors


def describe(config: Mapping[str, Any]) -> Architecture:
    sizes = sizes_of(config)
    return Architecture(
        family="gpt_neox",
        **sizes,
        config_bos=config.get("bos_token_id", 0),
        attention_bias=config.get("attention_bias", True),
        activation=activation_of(config.get("hidden_act", "gelu")),
        eps=config.get("layer_norm_eps", 1e-5),
        parallel_mlp=config.get("use_parallel_residual", True),
        rotary=rotary_of(config, sizes["d_head"], config.get("rotary_pct", 0.25), config.get("rotary_emb_base", 1e4)),
    )


def read(shape: Architecture, tensors: Tensors) -> RawModel:
    return RawModel(
        tokens=(tokens := tensors.get("embed_in.weight", shape.n_vocab, shape.d_model)),
        positions=None,
        layers=(_layer(shape, tensors, index) for index in range(shape.n_layers)),
        final_norm=tensors.affine("final_layer_norm", shape.d_model),
        unembedding=tensors.unembedding("embed_out", tokens, shape.tied_embeddings),
    )


def _layer(shape: Architecture, tensors: Tensors, index: int) -> RawLayer:
    at, width = f"layers.{index}", shape.d_model

    def by_slot(by_head: Tensor) -> Tensor:
        return by_head.unflatten(0, (shape.n_heads, 3, -1)).transpose(0, 1).flatten(0, 2)

    qkv = tensors.affine(f"{at}.attention.query_key_value", 3 * width, width, biased=shape.attention_bias)
    return RawLayer(
        attention_norm=tensors.affine(f"{at}.input_layernorm", width),
        qkv=Affine(by_slot(qkv.weight), by_slot(qkv.bias)),
        out=tensors.affine(f"{at}.attention.dense", width, width, biased=shape.attention_bias),
        mlp_norm=tensors.affine(f"{at}.post_attention_layernorm", width),
        up=tensors.affine(f"{at}.mlp.dense_h_to_4h", shape.d_mlp, width),
        down=tensors.affine(f"{at}.mlp.dense_4h_to_h", width, shape.d_mlp),
    )
