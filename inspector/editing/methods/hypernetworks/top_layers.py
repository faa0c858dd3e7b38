"""The last few layers, run for many edits at once, each on its own changed weights.

KE and MEND change nothing below them, so a sequence goes through the lower layers once. A change stays in two factors,
so that no matrix is ever built.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from inspector.editing.interventions import Site
from inspector.models import unembedding
from inspector.models.likelihood import Completion
from inspector.models.model import LanguageModel
from inspector.models.packed.forward import PackedPass, embed
from inspector.models.packed.prefix_tree import Ints, pack, padded, prefix_tree
from inspector.models.runtime.kernels import changed_product

CACHE_BYTES = 1e9
_OWNER = 1 << 32  # ids are offset by their edit's number, so that two edits never share a node


class Factors(NamedTuple):
    """For each edit, the matrix Σ δᵢuᵢᵀ over the rows i that it owns: a gradient, or a change of weights."""

    inputs: Tensor  # [row, in]: u
    outputs: Tensor  # [row, out]: δ
    owners: Tensor  # [row]: the number of its edit


type FactorsBySite = Mapping[Site, Factors]


class LayerInputs:
    """The input of one layer for whole sequences, under weights that do not change. Past the last layer, its output."""

    def __init__(self, model: LanguageModel, layer: int, below: "LayerInputs | None" = None) -> None:
        self.model = model
        self.layer = layer
        self._below = below  # those of a lower layer, to start from
        self._known: dict[tuple[int, ...], Tensor] = {}
        self._bytes = 0

    def of(self, rows: Sequence[Sequence[int]]) -> list[Tensor]:
        """Each [token, width]. A row's states do not depend on when it is first asked for, but for rounding."""
        distinct = dict.fromkeys(map(tuple, rows))
        found = {row: self._known[row] for row in distinct if row in self._known}
        if missing := [row for row in distinct if row not in found]:
            for row, states in zip(missing, self._computed(missing), strict=True):
                found[row] = states
                if self._bytes < CACHE_BYTES:
                    self._known[row] = states
                    self._bytes += states.nbytes
        return [found[tuple(row)] for row in rows]

    def _computed(self, rows: Sequence[Sequence[int]]) -> list[Tensor]:
        tree = prefix_tree(padded(rows))
        run = PackedPass(self.model, pack(tree))
        if self._below:
            first_layer = self._below.layer
            hidden = _by_slot(self._below.of(rows), tree.node, run.packing.nodes)
        else:
            first_layer = 0
            hidden = embed(self.model, tree.value[run.packing.nodes], run.packing.positions)[None]
        for layer in range(first_layer, self.layer):
            hidden, _ = run.block(layer, hidden)
        return [hidden[0, self.model.tensor(nodes[: len(row)])] for row, nodes in zip(rows, tree.node, strict=True)]


def _by_slot(states: Sequence[Tensor], node: Ints, slots: Ints) -> Tensor:
    """From each row's [token, width] to [1, slot, width]. A node takes its state from the first row that has it."""
    _, first = np.unique(node[node >= 0], return_index=True)
    return torch.cat(list(states))[torch.as_tensor(first[slots], device=states[0].device)][None]


class EditBatch:
    """Completions in one packed pass, each with its owner: the number of the edit whose weights it gets."""

    def __init__(self, lower: LayerInputs, completions: Sequence[Completion], owners: Sequence[int]) -> None:
        model = lower.model
        self._model = model
        self._first_layer = lower.layer
        rows = [completion.inputs for completion in completions]
        owned_rows = [[owner * _OWNER + token for token in row] for owner, row in zip(owners, rows, strict=True)]
        tree = prefix_tree(padded(owned_rows))
        self._run = PackedPass(model, pack(tree))
        slot_nodes = self._run.packing.nodes
        self._input = _by_slot(lower.of(rows), tree.node, slot_nodes)
        self._owners = model.tensor(tree.value[slot_nodes] // _OWNER)  # [slot]
        before_targets = [
            nodes[len(completion.context) - 1 : len(completion.inputs)]
            for nodes, completion in zip(tree.node, completions, strict=True)
        ]
        self._read_slots = model.tensor(np.concatenate(before_targets))
        self.targets = model.tensor([token for completion in completions for token in completion.continuation])
        self.lengths = [len(completion.continuation) for completion in completions]

    def log_distributions(self, changes: FactorsBySite) -> Tensor:
        """Before each token of each continuation: [token, vocabulary]."""

        def add(change: Factors, x: Tensor, y: Tensor) -> Tensor:
            """(W + Σ δᵢuᵢᵀ) x = y + Σ (uᵢᵀx) δᵢ, over the rows of the slot's own edit."""
            is_own = self._owners[:, None] == change.owners  # [slot, row]
            overlaps = (x.flatten(0, -2).float() @ change.inputs.T) * is_own
            return y + (overlaps @ change.outputs).view(y.shape).to(y.dtype)

        with ExitStack() as hooks:
            for site, change in changes.items():
                hooks.enter_context(changed_product(self._model.projection(*site), partial(add, change)))
            return self._forward()

    @torch.enable_grad()
    def gradients(self, sites: Sequence[Site]) -> dict[Site, Factors]:
        """∇W = Σ δuᵀ of each completion's mean loss per token, where u is a token's input and δ = ∂L/∂(Wu)."""
        inputs = {}
        outputs = {}

        def note(site: Site, x: Tensor, y: Tensor) -> Tensor:
            if not y.requires_grad:
                y.requires_grad_()
            inputs[site] = x.detach()
            outputs[site] = y
            return y

        with ExitStack() as hooks:
            for site in sites:
                hooks.enter_context(changed_product(self._model.projection(*site), partial(note, site)))
            losses = -self._forward().gather(1, self.targets[:, None])[:, 0]  # [token]
        total = torch.stack([own.mean() for own in losses.split(self.lengths)]).sum()
        factors = {}
        for site, gradient in zip(outputs, torch.autograd.grad(total, list(outputs.values())), strict=True):
            delta = gradient.flatten(0, -2).float()  # [slot, out]
            matters = delta.any(dim=1)  # tokens that play no part are left out
            u = inputs[site].flatten(0, -2)[matters].float()
            factors[site] = Factors(u, delta[matters], self._owners[matters])
        return factors

    def _forward(self) -> Tensor:
        hidden = self._input
        for layer in range(self._first_layer, self._model.info.layers):
            hidden, _ = self._run.block(layer, hidden)
        return unembedding.log_distribution(self._model, hidden[0, self._read_slots])
