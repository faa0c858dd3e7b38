"""Sharing work between sequences that begin alike.

In a causal model, a token's state depends only on the tokens up to it. So sequences form a prefix tree, and each node
is computed once. This module lays the nodes out in rectangles that a stock transformer block accepts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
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
    order = np.lexsort(rows.T[::-1])
    ranked = rows[order]
    branched = np.ones(rows.shape, dtype=bool)  # whether a row has left the row above by this position
    branched[1:] = np.logical_or.accumulate(ranked[1:] != ranked[:-1], axis=1)
    new = branched & (ranked != ABSENT)
    numbers = np.where(new, np.cumsum(new).reshape(rows.shape) - 1, ABSENT)
    node = np.empty_like(rows)
    node[order] = np.where(ranked != ABSENT, np.maximum.accumulate(numbers, axis=0), ABSENT)

    # A subtree ends with the first node of the next row that branches off at or before its position.
    count = len(rows)
    next_branch = np.full(rows.shape, count)
    next_branch[:-1] = np.where(branched, np.arange(count)[:, None], count)[1:]
    next_branch = np.minimum.accumulate(next_branch[::-1], axis=0)[::-1]
    nodes_before_row = np.concatenate([[0], np.cumsum(new.sum(axis=1))])
    return Tree(node, ranked[new], np.nonzero(new)[1], nodes_before_row[next_branch[new]])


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


def pack(tree: Tree, nodes: Ints | None = None) -> Packing:
    """Lay out `nodes` (sorted, repeats allowed; all by default). The others must have been recorded, in tree order."""
    everything = np.arange(len(tree))
    nodes = everything if nodes is None else nodes
    # Each bin gathers its ancestors anew, so deep trees get wide bins, and long unbranched runs wider ones.
    widest = int(np.clip(max(min(tree.node.shape[1] // 2, 128), len(nodes) // len(tree.node)), 32, 512))
    if tree.node.size == len(tree) == len(nodes):  # sequences of one length that share nothing get a bin each
        widest = max(widest, tree.node.shape[1])
    bins = -(-len(nodes) // widest)
    width = -(-len(nodes) // bins)
    nodes = np.concatenate([nodes, np.full(bins * width - len(nodes), nodes[-1])])

    # Slots first[j] up to last[j] are the ones that see node j.
    first, last = np.searchsorted(nodes, everything), np.searchsorted(nodes, tree.end)
    starts = np.arange(bins)[:, None] * width
    seen = (first < starts + width) & (last > starts) & (last > first)
    counts = seen.sum(axis=1)
    filled = np.arange(counts.max()) < counts[:, None]
    key_nodes = np.zeros(filled.shape, dtype=np.int64)
    key_nodes[filled] = np.nonzero(seen)[1]

    slots = (starts + np.arange(width))[:, :, None]
    visible = filled[:, None] & (first[key_nodes[:, None]] <= slots) & (slots < last[key_nodes[:, None]])
    computed = nodes[np.minimum(first, len(nodes) - 1)] == everything
    source = np.where(computed, first, len(nodes) + everything)
    return Packing(
        nodes, tree.position[nodes].reshape(bins, width), source[key_nodes], tree.position[key_nodes], visible
    )
