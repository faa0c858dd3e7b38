"""A loaded network with its tokenizer, and the names of its parts."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import Tensor, nn

from inspector.errors import InspectorError
from inspector.models.families import FAMILIES, Family
from inspector.models.info import ModelInfo
from inspector.models.runtime import compat, hardware, kernels, offload
from inspector.storage.hashing import sha256
from inspector.storage.scratch import Scratch
from inspector.text.tokenizer import Tokenizer

IDENTITY_SAMPLE = 4096  # values read from each tensor
MAX_CONTEXT = 4096  # eager attention needs memory in the square of this
_INCIDENTAL = ("transformers_version", "architectures", "dtype", "use_cache")  # in a config


def identity(network: nn.Module) -> str:
    """A digest of every tensor: the exact sum of each row's bit patterns, and a sample of its values.

    It uses bf16 values and no names, so it survives a change of precision or of transformers' version.
    """
    digests = []
    for path in [path for path, _ in network.named_parameters()]:
        owner, _, name = path.rpartition(".")
        parameter = offload.fetched(network.get_submodule(owner), name)
        bits = parameter.detach().to(torch.bfloat16).view(torch.int16).reshape(-1, *parameter.shape[-1:])
        sums = torch.cat([rows.sum(dim=-1, dtype=torch.int32).flatten() for rows in bits.split(256)])
        stride = bits.numel() // IDENTITY_SAMPLE | 1  # odd, so that it does not keep to one column
        sample = bits.flatten()[::stride]
        digests.append(sha256(sums.cpu().numpy().tobytes() + sample.cpu().numpy().tobytes()))
    return sha256(bytes.fromhex("".join(sorted(digests))))[:32]


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _settings(value) if isinstance(value, dict) else value
        for name, value in config.items()
        if name not in _INCIDENTAL and not str(name).startswith("_")
    }


def setup_digest(network: Any, tokenizer: Tokenizer, end_ids: set[int]) -> str:
    """Of all that a model's numbers depend on beside its weights. It is the same for any copy of its folder."""
    parts = _settings(network.config.to_dict()), tokenizer.definition, tokenizer.start_id, sorted(end_ids)
    return sha256(json.dumps(parts, sort_keys=True, default=str))[:16]


def _place_name(network: Any) -> str:
    device = hardware.device_name(network.device)
    if offload.runs_from_disk(network):
        return f"{device} + disk"
    return f"{device} + RAM" if offload.is_offloaded(network) else device


class LanguageModel:
    def __init__(self, network: Any, tokenizer: Any, name: str) -> None:
        """Take over a transformers causal language model: it is frozen and switched to the fast kernels."""
        self.network = network.eval().requires_grad_(False)
        network.set_attn_implementation("eager")
        config = network.config.get_text_config()
        self.device: torch.device = network.device
        self.dtype: torch.dtype = network.dtype
        self.offloaded = offload.is_offloaded(network)
        self.scratch: Scratch | None = None  # holds offloaded weights, and is removed with the model
        self.tokenizer = Tokenizer(tokenizer, min(getattr(config, "max_position_embeddings", MAX_CONTEXT), MAX_CONTEXT))
        ends = network.generation_config.eos_token_id
        self.end_ids = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        self.info = ModelInfo(
            name=name,
            identity=identity(network),
            model_type=network.config.model_type,
            parameters=network.num_parameters(),
            layers=config.num_hidden_layers,
            width=config.hidden_size,
            context=self.tokenizer.context,
            device=_place_name(network),
            precision=hardware.precision_name(self.dtype),
            setup=setup_digest(network, self.tokenizer, self.end_ids),
        )
        kernels.install(network)
        self.heads: int = getattr(config, "num_attention_heads", 1)
        self.logit_cap: float | None = getattr(config, "final_logit_softcapping", None)
        has_soft_cap = getattr(config, "attn_logit_softcapping", None)  # which torch's fused attention lacks
        self.can_fuse_attention = compat.can_switch_to_sdpa(network) and not has_soft_cap
        # Whatever is worked out from this model is kept here, so that none of it outlives the model.
        self.memo: dict[object, Any] = {}

    @property
    def family(self) -> Family:
        if self.info.model_type not in FAMILIES:
            known = ", ".join(dict.fromkeys(family.name for family in FAMILIES.values()))
            raise InspectorError(
                f"Models of type “{self.info.model_type}” can generate and run benchmarks, "
                f"but cannot be traced or edited. These families can: {known}."
            )
        return FAMILIES[self.info.model_type]

    @property
    def embedding(self) -> nn.Embedding:
        embedding: nn.Embedding = self.network.get_input_embeddings()
        return embedding

    def block(self, layer: int) -> nn.Module:
        block: nn.Module = self.network.get_submodule(f"{self.family.blocks}.{layer}")
        return block

    def attention_out(self, layer: int) -> nn.Module:
        return self.block(layer).get_submodule(self.family.attention_out)

    def mlp(self, layer: int) -> nn.Module:
        return self.block(layer).get_submodule(self.family.mlp)

    def mlp_out(self, layer: int) -> nn.Module:
        """The projection W that ROME treats as a memory."""
        if self.family.mlp_out is None:
            raise InspectorError(
                f"{self.family.name} is a mixture of experts, so it can be traced and benchmarked but not edited: "
                "its router sends a subject to different experts in different contexts, so no one matrix holds a fact."
            )
        return self.block(layer).get_submodule(self.family.mlp_out)

    def mlp_projections(self, layer: int) -> list[nn.Module]:
        """The output projection, and then those that feed it."""
        return [self.mlp_out(layer), *map(self.block(layer).get_submodule, self.family.mlp_in)]

    def projection(self, layer: int, part: int) -> nn.Module:
        return self.mlp_projections(layer)[part] if part else self.mlp_out(layer)

    @property
    def norms_mlp_output(self) -> bool:
        """Whether a norm stands between the MLP's output and the hidden state."""
        return bool(self.family.post_norms) or not getattr(self.network.config, "do_layer_norm_before", True)

    def added(self, layer: int) -> tuple[nn.Module, nn.Module]:
        """The modules whose outputs a layer's attention and MLP add to the hidden state."""
        attention, mlp = self.family.post_norms or (self.family.attention_out, self.family.mlp)
        return self.block(layer).get_submodule(attention), self.block(layer).get_submodule(mlp)

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values).to(self.device, non_blocking=self.device.type == "cuda")


def per_model[T](compute: Callable[[LanguageModel], T]) -> Callable[[LanguageModel], T]:
    """Like `functools.cache`, but the value is kept on the model, so that it does not outlive it."""

    @wraps(compute)
    def remembered(model: LanguageModel) -> T:
        if compute not in model.memo:
            model.memo[compute] = compute(model)
        value: T = model.memo[compute]
        return value

    return remembered
