"""How likely the model finds given tokens, by the partial pass or, where that fails its check, by the plain one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from inspector.jobs import Steps, finish
from inspector.models import unembedding
from inspector.models.families import FAMILIES
from inspector.models.model import LanguageModel, per_model
from inspector.models.packed.check import long_attention_agrees
from inspector.models.packed.forward import KeyValues, PackedPass, embed
from inspector.models.packed.prefix_tree import Ints, Tree, pack, padded, prefix_tree
from inspector.models.runtime.hardware import is_out_of_memory

type Floats = NDArray[np.float64]

MIN_PREFIX = 32  # tokens; a shorter one is not worth keeping


@dataclass(frozen=True)
class Completion:
    context: Sequence[int]  # at least one token
    continuation: Sequence[int]

    def __post_init__(self) -> None:
        for name in "context", "continuation":  # so that it can be hashed
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @cached_property
    def inputs(self) -> list[int]:
        return [*self.context, *self.continuation[:-1]]


@dataclass
class Prefix:
    """The keys and values, by layer, of the tokens that the last batch's contexts began with."""

    ids: Sequence[int] = ()
    layers: Sequence[KeyValues] = ()


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))


def read_nodes(tree: Tree, requests: Sequence[Completion]) -> Ints:
    """The node that predicts each continuation token, request after request."""
    return np.concatenate(
        [
            row[len(request.context) - 1 :][: len(request.continuation)]
            for row, request in zip(tree.node, requests, strict=False)
        ]
    )


def _split(values: Tensor, requests: Sequence[Completion]) -> list[Floats]:
    ends = np.cumsum([len(request.continuation) for request in requests])
    return np.split(values.cpu().double().numpy(), ends[:-1])


def _first_keys(recorded: KeyValues | None, known: int, computed: KeyValues, length: int) -> KeyValues:
    """The keys and values of the first `length` tokens: `known` recorded ones, then those that were just computed."""
    keys, values = (
        torch.cat([old[:, :known], new[:, : length - known]], dim=1)
        for old, new in zip(recorded or computed, computed, strict=True)
    )
    return keys, values


def packed_log_probabilities(
    model: LanguageModel, requests: Sequence[Completion], prefix: Prefix | None = None, likeliest: bool = False
) -> Steps[list[Floats]]:
    """Each distinct token is computed once. A `prefix` is used as far as it matches, and updated for the next call."""
    contexts = {tuple(request.context[:-1]) for request in requests}
    shared = min(contexts)[: common_length(min(contexts), max(contexts))]  # the tree's first nodes
    known = common_length(shared, prefix.ids) if prefix else 0
    keep = prefix is not None and len(contexts) > 1 and len(shared) >= known + MIN_PREFIX

    tree = prefix_tree(padded([request.inputs for request in requests]))
    packing = pack(tree, np.arange(known, len(tree)))
    read, states = np.unique(packing.slot(read_nodes(tree, requests)), return_inverse=True)
    run = PackedPass(model, packing, read=read)
    kept = []
    hidden = embed(model, tree.value[packing.nodes], packing.positions)[None]  # [1, slot, width]
    for layer in range(model.info.layers):
        recorded = prefix.layers[layer] if prefix and known else None
        hidden, computed = run.block(layer, hidden, recorded)
        if keep:
            kept.append(_first_keys(recorded, known, computed, len(shared)))
        yield (layer + 1) / (model.info.layers + 1)
    if prefix and keep:
        prefix.ids = shared
        prefix.layers = kept
    tokens = model.tensor([token for request in requests for token in request.continuation])
    values = unembedding.log_probabilities(
        model, hidden[0, model.tensor(read)], model.tensor(states), tokens, likeliest
    )
    return _split(values, requests)


def plain_log_probabilities(
    model: LanguageModel, requests: Sequence[Completion], likeliest: bool = False
) -> Steps[list[Floats]]:
    values = []
    for done, request in enumerate(requests, 1):
        logits = model.network(model.tensor([request.inputs]), use_cache=False).logits[0, len(request.context) - 1 :]
        chosen = logits.float().log_softmax(dim=-1).gather(1, model.tensor(request.continuation)[:, None])[:, 0]
        values.append(torch.stack([chosen, logits.argmax(dim=1).float()], dim=1) if likeliest else chosen)
        yield done / len(requests)
    return _split(torch.cat(values), requests)


@per_model
def partial_pass_works(model: LanguageModel) -> bool:
    """Whether the partial pass gives what the model's own forward pass gives, on short and on long prompts."""
    if model.info.model_type not in FAMILIES:
        return False
    ids = model.tokenizer.encode("The old town lies on a river")[:7]
    requests = [Completion(ids[:2], ids[2:]), Completion(ids[:3], ids[:3])]  # a tree with one fork
    tolerance = 1e-2 if model.dtype.itemsize >= 4 else 0.5
    expected = np.concatenate(finish(plain_log_probabilities(model, requests)))
    try:
        actual = np.concatenate(finish(packed_log_probabilities(model, requests)))
        return np.allclose(actual, expected, rtol=0, atol=tolerance) and long_attention_agrees(model)
    except Exception as error:  # a block that refuses these arguments can raise anything
        if is_out_of_memory(error):
            raise
        return False
