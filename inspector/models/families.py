"""Where each family of models keeps the modules that tracing and editing touch."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Family:
    name: str
    # Paths from the whole network.
    blocks: str = "model.layers"
    before_head: tuple[str, ...] = ("model.norm",)  # those that a model has are applied in turn
    # Paths from one block.
    attention_out: str = "self_attn.o_proj"
    mlp_out: str | None = "mlp.down_proj"  # None for a mixture of experts, which has no single one
    mlp_in: tuple[str, ...] = ("mlp.gate_proj", "mlp.up_proj")
    mlp: str = "mlp"
    post_norms: tuple[str, str] | None = None  # after attention and MLP, before their outputs join the hidden state


_POST_NORMS = "post_attention_layernorm", "post_feedforward_layernorm"
_GEMMA_3 = Family("Gemma 3", post_norms=_POST_NORMS)

# Keyed by the `model_type` in config.json.
FAMILIES = {
    "gpt2": Family("GPT-2", "transformer.h", ("transformer.ln_f",), "attn.c_proj", "mlp.c_proj", ("mlp.c_fc",)),
    "gptj": Family("GPT-J", "transformer.h", ("transformer.ln_f",), "attn.out_proj", "mlp.fc_out", ("mlp.fc_in",)),
    "gpt_neox": Family(
        "NeoX",
        "gpt_neox.layers",
        ("gpt_neox.final_layer_norm",),
        "attention.dense",
        "mlp.dense_4h_to_h",
        ("mlp.dense_h_to_4h",),
    ),
    "llama": Family("Llama"),
    "mistral": Family("Mistral"),
    "mixtral": Family("Mixtral", mlp_out=None),
    "qwen2": Family("Qwen2"),
    "qwen3": Family("Qwen3"),
    "gemma": Family("Gemma"),
    "gemma2": Family("Gemma 2", post_norms=_POST_NORMS),
    "gemma3_text": _GEMMA_3,
    "gemma3": replace(_GEMMA_3, blocks="model.language_model.layers", before_head=("model.language_model.norm",)),
    "phi": Family(
        "Phi",
        before_head=("model.final_layernorm",),
        attention_out="self_attn.dense",
        mlp_out="mlp.fc2",
        mlp_in=("mlp.fc1",),
    ),
    "phi3": Family("Phi-3", mlp_in=("mlp.gate_up_proj",)),
    "opt": Family(
        "OPT",
        "model.decoder.layers",
        ("model.decoder.final_layer_norm", "model.decoder.project_out"),
        "self_attn.out_proj",
        mlp_out="fc2",
        mlp_in=("fc1",),
        mlp="fc2",
    ),
    "olmo2": Family("OLMo 2", post_norms=_POST_NORMS),
}
