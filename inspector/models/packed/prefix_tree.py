"""Sharing work between sequences that begin alike.

In a causal model, a token's state depends only on the tokens up to it. So sequences form a prefix tree, and each node
is computed once. This module lays the nodes out in rectangles that a stock transformer block accepts.
docs/partial-pass.md has a worked example.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.int64]
ABSENT = -1


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered depth first, so node j is node i or one of its ancestors exactly if j <= i < end[j]."""

    node: Ints  # [sequence, position], ABSENT past a sequence's end
    value: Ints  # [node]
    position: Ints  # [node]
    end: Ints  # [node]

    def __len__(self) -> int:
        return len(self.value)


def padded(sequences: Sequence[Sequence[int]]) -> Ints:
    rows = np.full((len(sequences), max(map(len, sequences))), ABSENT, dtype=np.int64)
    for row, sequence in zip(rows, sequences, strict=True):
        row[: len(sequence)] = sequence
    return rows


def prefix_tree(rows: Ints) -> Tree:
    """The tree of `padded` sequences. All arrays here are [row, position], with the rows sorted as in a dictionary."""
    order = np.lexsort(rows.T[::-1])
    ranked = rows[order]
    present = ranked != ABSENT
    branched = np.ones(rows.shape, dtype=bool)  # whether a row has left the row above by this position
    branched[1:] = np.logical_or.accumulate(ranked[1:] != ranked[:-1], axis=1)

    # A token past the branch is a new node. Any other has the node of the row above.
    new = branched & present
    numbers = np.where(new, np.cumsum(new).reshape(rows.shape) - 1, ABSENT)
    node = np.empty_like(rows)
    node[order] = np.where(present, np.maximum.accumulate(numbers, axis=0), ABSENT)

    # A subtree ends with the first node of the next row that branches off at or before its position.
    count = len(rows)
    next_branch = np.full(rows.shape, count)
    next_branch[:-1] = np.where(branched, np.arange(count)[:, None], count)[1:]
    next_branch = np.minimum.accumulate(next_branch[::-1], axis=0)[::-1]
    nodes_before_row = np.concatenate([[0], np.cumsum(new.sum(axis=1))])
    return Tree(node, value=ranked[new], position=np.nonzero(new)[1], end=nodes_before_row[next_branch[new]])


@dataclass(frozen=True)
class Packing:
    """Nodes cut into equal bins, each with the few keys that it attends to.

    Attention then costs a bin's width times its keys, instead of the square of all nodes, and nothing is padded but
    the end of the last bin.
    """

    nodes: Ints  # [slot]: the node that each slot computes; the last one repeats to fill its bin
    positions: Ints  # [bin, width]
    keys: Ints  # [bin, key]: indices into the slots, followed by the recorded keys
    key_positions: Ints  # [bin, key]
    visible: NDArray[np.bool_]  # [bin, width, key]

    def slot(self, nodes: Ints) -> Ints:
        return np.searchsorted(self.nodes, nodes)

    @property
    def is_plain(self) -> bool:
        """Whether each bin is one whole sequence, as in an ordinary batch."""
        in_order = np.array_equal(self.keys.ravel(), np.arange(len(self.nodes)))
        return in_order and bool((self.positions == np.arange(self.positions.shape[1])).all())


def _bin_shape(tree: Tree, slots: int) -> tuple[int, int]:
    """The number of bins and their width."""
    sequences, depth = tree.node.shape
    # Each bin gathers its ancestors anew, so deep trees get wide bins, and long unbranched runs wider ones.
    for_depth = min(depth // 2, 128)
    for_runs = slots // sequences
    widest = int(np.clip(max(for_depth, for_runs), 32, 512))
    if tree.node.size == len(tree) == slots:  # sequences of one length that share nothing get a bin each
        widest = max(widest, depth)
    bins = math.ceil(slots / widest)
    return bins, math.ceil(slots / bins)


def pack(tree: Tree, nodes: Ints | None = None) -> Packing:
    """Lay out `nodes` (sorted, repeats allowed; all by default). The others must have been recorded, in tree order."""
    all_nodes = np.arange(len(tree))
    nodes = all_nodes if nodes is None else nodes
    bins, width = _bin_shape(tree, len(nodes))
    nodes = np.concatenate([nodes, np.full(bins * width - len(nodes), nodes[-1])])  # [slot]

    # Slots first[j] up to last[j] are the ones that see node j.
    first = np.searchsorted(nodes, all_nodes)
    last = np.searchsorted(nodes, tree.end)

    # A bin's keys are the nodes that any of its slots sees.
    starts = np.arange(bins)[:, None] * width
    seen = (first < starts + width) & (last > starts) & (last > first)  # [bin, node]
    counts = seen.sum(axis=1)
    filled = np.arange(counts.max()) < counts[:, None]  # [bin, key]
    key_nodes = np.zeros(filled.shape, dtype=np.int64)
    key_nodes[filled] = np.nonzero(seen)[1]

    slots = (starts + np.arange(width))[:, :, None]  # [bin, width, 1]
    visible = filled[:, None] & (first[key_nodes[:, None]] <= slots) & (slots < last[key_nodes[:, None]])

    # A node's key comes from its first slot or, if it has none, from the recorded keys behind the slots.
    has_slot = nodes[np.minimum(first, len(nodes) - 1)] == all_nodes
    source = np.where(has_slot, first, len(nodes) + all_nodes)  # [node]
    return Packing(
        nodes,
        positions=tree.position[nodes].reshape(bins, width),
        keys=source[key_nodes],
        key_positions=tree.position[key_nodes],
        visible=visible,
    )
