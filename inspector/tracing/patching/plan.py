"""Works out, layer by layer, which states of many restored runs really differ.

Each state gets a number, and two states share one when they are bound to be equal: same inputs at this token and at
all before it, and the same thing restored. Only distinct states are computed. Every shortcut follows from that rule:
tokens before the restored one and layers below it equal the corrupted run, windows that start together share their
first layers, and a restored first subject token follows the clean run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inspector.models.packed.prefix_tree import ABSENT, Ints, Packing, pack, padded, prefix_tree
from inspector.tracing.patching.setup import CLEAN, CORRUPTED, RESTORED, Patch, PromptPair

# What is done to a state. The frozen sublayers take the corrupted run's output, and the others the clean run's.
_NOTHING, _FROZEN_MLP, _FROZEN_ATTENTION, _HIDDEN, _MLP, _ATTENTION, _FIRST_HEAD = range(7)
_RESTORED = {"hidden": _HIDDEN, "mlp": _MLP, "attention": _ATTENTION}
_FROZEN = {None: _NOTHING, "mlp": _FROZEN_MLP, "attention": _FROZEN_ATTENTION}


@dataclass(frozen=True)
class Selection:
    """A sublayer runs on the `computed` slots, and slot i takes the output of `computed[source[i]]`."""

    computed: Ints
    source: Ints


@dataclass(frozen=True)
class LayerPlan:
    packing: Packing
    inputs: Ints  # [slot]: which output of the layer below each slot starts from
    mlp: Selection | None  # None: every slot computes its own
    attention: Selection | None
    heads: Ints  # [restored head, 3]: its slot, the clean slot that it is taken from, and its number
    read: Ints  # [run, answer token]: the slots that predict the answer


def first_states(fact: PromptPair) -> Ints:
    """The states entering layer 0 in the clean run, the corrupted one, and severed runs, numbered in that order."""
    length, (start, end), other = len(fact.request.inputs), fact.subject, len(fact.corrupted.inputs)
    changed = np.arange(start, other if fact.shift else end)  # what follows a subject of equal length is unchanged
    corrupted = np.arange(other)
    corrupted[changed] = length + np.arange(len(changed))
    severed = np.where(corrupted >= length, corrupted + len(changed) * fact.redrawn, corrupted)
    return padded([range(length), corrupted.tolist(), severed.tolist()])


def _selection(skipped: NDArray[np.bool_], source_slot: Ints) -> Selection | None:
    if not skipped.any():
        return None
    rank = np.cumsum(~skipped) - 1
    return Selection(np.nonzero(~skipped)[0], np.where(skipped, rank[source_slot], rank).clip(min=0))


def _describe(each: Patch) -> tuple[int, ...]:
    action = _RESTORED[each.kind] if each.head is None else _FIRST_HEAD + each.head
    return action, _FROZEN[each.frozen], each.token, each.layers.start, each.layers.stop


def plan_layers(fact: PromptPair, patches: Sequence[Patch], layers: int) -> Iterator[LayerPlan]:
    states = first_states(fact)[[CLEAN, CORRUPTED, *(CORRUPTED + bool(each.frozen) for each in patches)]]
    present, runs = states != ABSENT, RESTORED + np.arange(len(patches))
    clean_token = np.resize(fact.clean_token, states.shape[1])  # past the corrupted prompt's end, it is never used
    first_read = len(fact.corrupted.context) - 1 - fact.shift * (np.arange(len(states)) == CLEAN)
    read_tokens = first_read[:, None] + np.arange(len(fact.request.continuation))
    actions, elsewhere, tokens, starts, stops = np.array(list(map(_describe, patches))).T
    count = max(_FIRST_HEAD, int(actions.max()) + 1)

    for layer in range(layers):
        tree = prefix_tree(states)
        clean_node = tree.node[CLEAN, clean_token]
        done = np.zeros_like(states)
        done[runs, tokens] = np.where((starts <= layer) & (layer < stops), actions, elsewhere)
        # Taking a state from a run that has the very same one changes nothing.
        done[tree.node == np.where(done >= _HIDDEN, clean_node, tree.node[CORRUPTED])] = _NOTHING
        # A state is a node of the tree with what is done at it. A restored hidden state is the clean one.
        variants = np.where(done == _HIDDEN, clean_node * count, tree.node * count + done)
        distinct = np.unique(variants[present])
        # A node whose every run restores its hidden state still gives keys and values to later tokens.
        keys_only = np.setdiff1d(np.arange(len(tree)), distinct // count)
        distinct = np.union1d(distinct, keys_only * count)
        states = np.where(present, np.searchsorted(distinct, variants), ABSENT)
        read = np.take_along_axis(states, read_tokens, axis=1)
        packing = pack(tree, distinct // count)
        action = np.zeros(len(packing.nodes), dtype=np.int64)
        action[: len(distinct)] = distinct % count
        needed = np.zeros(len(packing.nodes), dtype=bool)
        needed[read if layer == layers - 1 else states[present]] = True
        positions, heads = packing.positions.ravel(), np.flatnonzero(action >= _FIRST_HEAD)
        source = np.where(action >= _HIDDEN, states[CLEAN, clean_token[positions]], states[CORRUPTED, positions])
        yield LayerPlan(
            packing,
            inputs=tree.value[packing.nodes],
            mlp=_selection(~needed | (action == _MLP) | (action == _FROZEN_MLP), source),
            attention=_selection(~needed | (action == _ATTENTION) | (action == _FROZEN_ATTENTION), source),
            heads=np.column_stack([heads, source[heads], action[heads] - _FIRST_HEAD]),
            read=read,
        )
