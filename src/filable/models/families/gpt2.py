"""GPT-2: learned positions and layer norm."""

from collections.abc import Mapping
from typing import Any

from filable.models.architecture import Architecture
from filable.models.configs import activation_of, require
from filable.models.raw import RawLayer, RawModel, Tensors


def describe(config: Mapping[str, Any]) -> Architecture:
    require(config, scale_attn_weights=True, scale_attn_by_inverse_layer_idx=False)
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
        activation=activation_of(config.get("activation_function", "gelu_new")),
        eps=config.get("layer_norm_epsilon", 1e-5),
        tied_embeddings=config.get("tie_word_embeddings", True),
    )


def read(shape: Architecture, tensors: Tensors) -> RawModel:
    return RawModel(
        tokens=(tokens := tensors.get("wte.weight", shape.n_vocab, shape.d_model)),
        positions=tensors.get("wpe.weight", shape.n_context, shape.d_model),
        layers=(_layer(shape, tensors, index) for index in range(shape.n_layers)),
        final_norm=tensors.affine("ln_f", shape.d_model),
        unembedding=tensors.unembedding("lm_head", tokens, shape.tied_embeddings),
    )


def _layer(shape: Architecture, tensors: Tensors, index: int) -> RawLayer:
    at, width = f"h.{index}", shape.d_model
    return RawLayer(
        attention_norm=tensors.affine(f"{at}.ln_1", width),
        qkv=tensors.affine(f"{at}.attn.c_attn", 3 * width, width, transposed=True),
        out=tensors.affine(f"{at}.attn.c_proj", width, width, transposed=True),
        mlp_norm=tensors.affine(f"{at}.ln_2", width),
        up=tensors.affine(f"{at}.mlp.c_fc", shape.d_mlp, width, transposed=True),
        down=tensors.affine(f"{at}.mlp.c_proj", width, shape.d_mlp, transposed=True),
    )
