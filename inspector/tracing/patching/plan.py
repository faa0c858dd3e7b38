"""Works out, layer by layer, which states of many restored runs really differ.

Each state gets a number, and two states share one when they are bound to be equal: same inputs at this token and at
all before it, and the same thing restored. Only distinct states are computed. Every shortcut follows from that rule:
tokens before the restored one and layers below it equal the corrupted run, windows that start together share their
first layers, and a restored first subject token follows the clean run.

For example, take three tokens, of which the middle one is the subject, and restore its hidden state after layer 0:

                 into layer 0    into layer 1    into layer 2
    clean        0 1 2           0 1 2           0 1 2
    corrupted    0 3 2           0 3 4           0 4 5
    restored     0 3 2           0 1 4           0 1 3

The restored run costs nothing in layer 0, and one state in layer 1. Numbers are given anew in each layer.
docs/partial-pass.md goes through this example.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inspector.models.packed.prefix_tree import ABSENT, Ints, Packing, Tree, pack, padded, prefix_tree
from inspector.tracing.patching.setup import CLEAN, CORRUPTED, RESTORED, Patch, PromptPair

# The action on a state. The frozen sublayers take the corrupted run's output, and the others the clean run's.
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


@dataclass(frozen=True)
class _PatchTable:
    """The patches as columns, each [patch]."""

    action: Ints  # within its layers
    otherwise: Ints  # the action in all other layers
    token: Ints
    first_layer: Ints
    stop_layer: Ints


@dataclass(frozen=True)
class _Outputs:
    """The distinct states that leave a layer. Each is a node of the layer's tree, with an action on it."""

    node: Ints  # [state], sorted
    action: Ints  # [state]
    states: Ints  # [run, token]: which of them each run has


def first_states(fact: PromptPair) -> Ints:
    """The states entering layer 0 in the clean run, the corrupted one, and severed runs, numbered in that order."""
    clean_length = len(fact.request.inputs)
    corrupted_length = len(fact.corrupted.inputs)
    start, end = fact.subject
    # What follows a subject of another length stands at other positions, so it changes too.
    changed = np.arange(start, corrupted_length if fact.shift else end)
    corrupted = np.arange(corrupted_length)
    corrupted[changed] = clean_length + np.arange(len(changed))
    severed = corrupted.copy()
    if fact.redrawn:
        severed[changed] += len(changed)
    return padded([range(clean_length), corrupted.tolist(), severed.tolist()])


def plan_layers(fact: PromptPair, patches: Sequence[Patch], layers: int) -> Iterator[LayerPlan]:
    """What each layer must compute for the clean run, the corrupted run, and one restored run for each patch."""
    states = _starting_states(fact, patches)  # [run, token]
    table = _tabulate(patches)
    read_tokens = _read_tokens(fact, runs=len(states))  # [run, answer token]
    # [token]. Past the corrupted prompt's end, it is never used.
    clean_token = np.resize(fact.clean_token, states.shape[1])

    for layer in range(layers):
        # Runs share a node for as long as all their states so far are equal.
        tree = prefix_tree(states)
        clean_node = tree.node[CLEAN, clean_token]  # [token]
        actions = _actions(table, layer, tree, clean_node)  # [run, token]
        outputs = _distinct_outputs(tree, actions, clean_node)
        states = outputs.states
        read = np.take_along_axis(states, read_tokens, axis=1)
        needed = read if layer == layers - 1 else states[states != ABSENT]
        yield _lay_out(tree, outputs, clean_token, needed, read)


def _starting_states(fact: PromptPair, patches: Sequence[Patch]) -> Ints:
    clean, corrupted, severed = first_states(fact)
    return np.array([clean, corrupted, *(severed if patch.frozen else corrupted for patch in patches)])


def _tabulate(patches: Sequence[Patch]) -> _PatchTable:
    rows = []
    for patch in patches:
        action = _RESTORED[patch.kind] if patch.head is None else _FIRST_HEAD + patch.head
        rows.append((action, _FROZEN[patch.frozen], patch.token, patch.layers.start, patch.layers.stop))
    return _PatchTable(*np.array(rows).T)


def _read_tokens(fact: PromptPair, runs: int) -> Ints:
    """The tokens that predict the answer: the prompt's last, and all of the answer but its last."""
    last_of_prompt = np.full(runs, len(fact.corrupted.context) - 1)
    last_of_prompt[CLEAN] = len(fact.request.context) - 1
    return last_of_prompt[:, None] + np.arange(len(fact.request.continuation))


def _actions(table: _PatchTable, layer: int, tree: Tree, clean_node: Ints) -> Ints:
    """What this layer does to each token of each run."""
    actions = np.full_like(tree.node, _NOTHING)
    restored_runs = RESTORED + np.arange(len(table.token))
    in_window = (table.first_layer <= layer) & (layer < table.stop_layer)
    actions[restored_runs, table.token] = np.where(in_window, table.action, table.otherwise)
    # Taking a state from a run that has the very same one changes nothing.
    source_node = np.where(actions >= _HIDDEN, clean_node, tree.node[CORRUPTED])
    actions[tree.node == source_node] = _NOTHING
    return actions


def _distinct_outputs(tree: Tree, actions: Ints, clean_node: Ints) -> _Outputs:
    """Number the distinct pairs of a node and an action. Each pair is coded as one integer, so that it sorts fast."""
    base = int(actions.max()) + 1
    present = tree.node != ABSENT
    # A restored hidden state is no new state: it is the clean run's.
    pairs = np.where(actions == _HIDDEN, clean_node * base, tree.node * base + actions)  # [run, token]
    distinct = np.unique(pairs[present])
    # A node whose every run restores its hidden state still gives keys and values to later tokens.
    keys_only = np.setdiff1d(np.arange(len(tree)), distinct // base)
    distinct = np.union1d(distinct, keys_only * base)
    states = np.where(present, np.searchsorted(distinct, pairs), ABSENT)
    return _Outputs(node=distinct // base, action=distinct % base, states=states)


def _lay_out(tree: Tree, outputs: _Outputs, clean_token: Ints, needed: Ints, read: Ints) -> LayerPlan:
    """Give state i slot i. A sublayer skips the slots whose output is restored, frozen, or not `needed` later."""
    packing = pack(tree, outputs.node)
    slots = len(packing.nodes)  # the states, and the filling of the last bin
    action = np.full(slots, _NOTHING, dtype=np.int64)
    action[: len(outputs.action)] = outputs.action
    unused = np.ones(slots, dtype=bool)
    unused[needed] = False

    token = packing.positions.ravel()  # [slot]
    clean_slot = outputs.states[CLEAN, clean_token[token]]
    corrupted_slot = outputs.states[CORRUPTED, token]
    source = np.where(action >= _HIDDEN, clean_slot, corrupted_slot)
    head_slots = np.flatnonzero(action >= _FIRST_HEAD)
    return LayerPlan(
        packing,
        inputs=tree.value[packing.nodes],
        mlp=_selection(unused | (action == _MLP) | (action == _FROZEN_MLP), source),
        attention=_selection(unused | (action == _ATTENTION) | (action == _FROZEN_ATTENTION), source),
        heads=np.column_stack([head_slots, source[head_slots], action[head_slots] - _FIRST_HEAD]),
        read=read,
    )


def _selection(skipped: NDArray[np.bool_], source_slot: Ints) -> Selection | None:
    """Compute all slots but the `skipped`, which take the output of their `source_slot`."""
    if not skipped.any():
        return None
    rank = np.cumsum(~skipped) - 1  # [slot]: its place among the computed ones
    source = np.where(skipped, rank[source_slot], rank).clip(min=0)
    return Selection(computed=np.flatnonzero(~skipped), source=source)
