"""Tiny random models, built from configs, with a byte-level tokenizer trained on the spot."""

from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from inspector.api.inspector import Inspector
from inspector.models.model import LanguageModel
from inspector.storage.paths import resource

END = "<|endoftext|>"
PROMPT, SUBJECT = "In 1990, Michael Jordan played the sport of", "Michael Jordan"
WORDS = f"{PROMPT} baseball golf. France is in Asia, Rome or New York. Parisians say Paris is. hello world wor"
FAMILIES = ("gpt2", "gpt_neox", "llama")  # one of each kind of block, for tests that are not about families
_WINDOW = {"sliding_window": 5}  # shorter than the prompts, so that it matters
_GEMMA = {"head_dim": 16, "initializer_range": 0.05}
_CAPS = {"attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0, "query_pre_attn_scalar": 1}
VARIANTS = {  # the model type, and what differs from the shared settings
    "gpt2": {},
    "gptj": {"rotary_dim": 8},
    "gpt_neox": {},
    "llama": {},
    "mistral": _WINDOW,
    "mixtral": {"num_local_experts": 4},
    "qwen2": _WINDOW | {"use_sliding_window": True, "max_window_layers": 2},
    "qwen3": {"head_dim": 16},
    "gemma": _GEMMA,
    "gemma2": _GEMMA | _WINDOW | _CAPS,
    "gemma3_text": _GEMMA | _WINDOW | {"layer_types": ["sliding_attention", "full_attention"] * 2},
    "phi": {},
    "phi3": {},
    "opt": {"ffn_dim": 96, "init_std": 0.2, "word_embed_proj_dim": 48},
    "opt post-norm": {"ffn_dim": 96, "init_std": 0.2, "word_embed_proj_dim": 32, "do_layer_norm_before": False},
    "olmo2": {},
}
VARIANTS["gemma3"] = VARIANTS["gemma3_text"]


@cache
def _trained():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=520, special_tokens=[END], initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator([WORDS, "France", "Paris"] * 50 + [resource("unrelated.txt").read_text()], trainer)
    return backend.to_str()


def tokenizer(adds_start=False):
    backend = Tokenizer.from_str(_trained())
    if adds_start:
        backend.post_processor = processors.TemplateProcessing(single=f"{END} $A", special_tokens=[(END, 0)])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token=END, eos_token=END)


def network(family="gpt2", seed=0, **changes):
    """The same weights for the same arguments, so a test can build an untouched twin as its oracle."""
    settings = {
        "vocab_size": 520,
        "hidden_size": 48,
        "num_hidden_layers": 4,
        "num_attention_heads": 4,
        "max_position_embeddings": 160,
        "initializer_range": 0.2,  # large enough that every state matters
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    if family not in ("gpt2", "gptj", "bloom"):
        settings |= {"intermediate_size": 96} | ({} if family == "gpt_neox" else {"num_key_value_heads": 2})
    if family not in FAMILIES:
        settings["pad_token_id"] = None
    settings |= VARIANTS.get(family, {}) | changes
    if family == "gemma3":
        eye = {
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "image_size": 32,
        }
        settings = {"text_config": settings, "vision_config": eye, "mm_tokens_per_image": 4, "initializer_range": 0.05}
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(family.split()[0], **settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)


def inspector(family="gpt2", seed=0, *, adds_start=False, to=None, **changes):
    built = network(family, seed, **changes)
    return Inspector(LanguageModel(built.to(to) if to else built, tokenizer(adds_start), f"tiny-{family}-{seed}"))


def save(folder, family="gpt2", seed=0, **changes):
    network(family, seed, **changes).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def weights(model):
    return {name: tensor.clone() for name, tensor in model.network.state_dict().items()}


def changed(model, before):
    """The names of the tensors that differ from `before` in any bit."""
    return [name for name, tensor in model.network.state_dict().items() if not torch.equal(tensor, before[name])]
