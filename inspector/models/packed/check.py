"""Checking the partial pass on a long prompt, where attention takes other paths than on a short one.

Only attention depends on a prompt's length. So one layer of each kind is run, and only as far as its attention, which
costs a few percent of a whole pass.
"""

from contextlib import ExitStack
from functools import partial

import numpy as np
from torch import Tensor

from inspector.models.hooks import input_of, replaced_forward
from inspector.models.model import LanguageModel
from inspector.models.packed.forward import PackedPass, embed
from inspector.models.packed.prefix_tree import Ints, Packing, pack, padded, prefix_tree
from inspector.models.runtime import compat

LONG_PROMPT = 272  # tokens: past `MANY_KEYS`, and past a local window of 256
ORDINARY_TOKENS = 1000  # ids below this stand for no image or sound


def long_attention_agrees(model: LanguageModel) -> bool:
    """Whether attention gives the same in the partial pass as in the model's own, fused wherever it can be."""
    length = min(LONG_PROMPT, model.info.context)
    ids = np.random.RandomState(0).randint(min(ORDINARY_TOKENS, model.embedding.num_embeddings), size=length)
    tolerance = 1e-2 if model.dtype.itemsize >= 4 else 0.25
    for layer in _one_layer_of_each_kind(model):
        stock = _stock_attention(model, layer, ids)  # [token, width]
        for packing in _packings(ids):
            expected = stock[model.tensor(packing.nodes)]  # [slot, width]
            error = _packed_attention(model, layer, ids, packing) - expected
            if not error.norm() <= tolerance * expected.norm():  # also for NaN
                return False
    return True


def _one_layer_of_each_kind(model: LanguageModel) -> list[int]:
    kinds = list(getattr(model.network.config.get_text_config(), "layer_types", None) or ["all alike"])
    return [kinds.index(kind) for kind in dict.fromkeys(kinds[: model.info.layers])]


def _packings(ids: Ints) -> tuple[Packing, Packing]:
    """One whole sequence, as scoring has it, and several bins with nodes that repeat, as tracing has them."""
    whole = pack(prefix_tree(ids[None]))
    tree = prefix_tree(padded([ids.tolist(), ids[:1].tolist()]))  # with two rows, the bins are half as wide
    nodes = np.arange(len(tree))
    return whole, pack(tree, np.sort(np.concatenate([nodes, nodes[::16]])))


def _stock_attention(model: LanguageModel, layer: int, ids: Ints) -> Tensor:
    """What the heads of a layer write, if the layers below it are skipped."""
    with ExitStack() as stack:
        for lower in range(layer):
            stack.enter_context(replaced_forward(model.block(lower), lambda hidden, *_, **__: hidden))
        # In half precision, eager attention rounds large scores so coarsely that it is no measure for the fused kind.
        if model.can_fuse_attention and model.dtype.itemsize < 4:
            stack.enter_context(compat.sdpa_attention(model.network))
        run = partial(model.network.base_model, model.tensor(ids[None]), use_cache=False)
        return input_of(model.attention_out(layer), run).flatten(0, -2).float()


def _packed_attention(model: LanguageModel, layer: int, ids: Ints, packing: Packing) -> Tensor:
    hidden = embed(model, ids[packing.nodes], packing.positions)[None]
    run = partial(PackedPass(model, packing, always_fuse=True).block, layer, hidden)
    return input_of(model.attention_out(layer), run).flatten(0, -2).float()
