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
    """For each edit, the matrix Σ outputsᵢ inputsᵢᵀ over the rows that it owns."""

    inputs: Tensor  # [row, in]: u
    outputs: Tensor  # [row, out]: δ
    owners: Tensor  # [row]


Changes = Mapping[Site, Factors]


class States:
    """The input of one layer for whole sequences, under weights that do not change. Past the last layer, its output."""

    def __init__(self, model: LanguageModel, layer: int, below: "States | None" = None) -> None:
        self.model, self.layer, self._below = model, layer, below
        self._known: dict[tuple[int, ...], Tensor] = {}
        self._bytes = 0

    def of(self, rows: Sequence[Sequence[int]]) -> list[Tensor]:
        """Each [token, width]. A row's states do not depend on when it is first asked for, but for rounding."""
        found = {row: self._known.get(row) for row in map(tuple, rows)}
        if missing := [row for row, states in found.items() if states is None]:
            tree, below = prefix_tree(padded(missing)), self._below
            run = PackedPass(self.model, pack(tree))
            if below:
                hidden = _by_slot(below.of(missing), tree.node, run.packing.nodes)
            else:
                hidden = embed(self.model, tree.value[run.packing.nodes], run.packing.positions)[None]
            for layer in range(below.layer if below else 0, self.layer):
                hidden, _ = run.block(layer, hidden)
            for row, nodes in zip(missing, tree.node, strict=True):
                found[row] = own = hidden[0, self.model.tensor(nodes[: len(row)])]
                if self._bytes < CACHE_BYTES:
                    self._known[row], self._bytes = own, self._bytes + own.nbytes
        return [states for row in rows if (states := found[tuple(row)]) is not None]


def _by_slot(states: Sequence[Tensor], node: Ints, slots: Ints) -> Tensor:
    _, first = np.unique(node[node >= 0], return_index=True)
    return torch.cat(list(states))[torch.as_tensor(first[slots], device=states[0].device)][None]


class Batch:
    """Requests in one packed pass, each with the number of the edit whose weights it gets."""

    def __init__(self, lower: States, requests: Sequence[Completion], owners: Sequence[int]) -> None:
        self._model, self._first = model, _ = lower.model, lower.layer
        rows = [request.inputs for request in requests]
        tree = prefix_tree(
            padded([[owner * _OWNER + token for token in row] for owner, row in zip(owners, rows, strict=True)])
        )
        self._run = run = PackedPass(model, pack(tree))
        self._input = _by_slot(lower.of(rows), tree.node, run.packing.nodes)
        self._owners = model.tensor(tree.value[run.packing.nodes] // _OWNER)
        read = [
            nodes[len(each.context) - 1 : len(each.inputs)] for nodes, each in zip(tree.node, requests, strict=True)
        ]
        self._read = model.tensor(np.concatenate(read))
        self.targets = model.tensor([token for request in requests for token in request.continuation])
        self.lengths = [len(request.continuation) for request in requests]

    def log_distributions(self, changes: Changes) -> Tensor:
        """Before each token of each continuation: [token, vocabulary]."""

        def add(change: Factors, x: Tensor, y: Tensor) -> Tensor:
            weights = (x.flatten(0, -2).float() @ change.inputs.T) * (self._owners[:, None] == change.owners)
            return y + (weights @ change.outputs).view(y.shape).to(y.dtype)

        with ExitStack() as hooks:
            for site, change in changes.items():
                hooks.enter_context(changed_product(self._model.projection(*site), partial(add, change)))
            return self._forward()

    @torch.enable_grad()
    def gradients(self, sites: Sequence[Site]) -> dict[Site, Factors]:
        """Of each request's mean loss per token. Tokens that play no part are left out."""
        inputs, outputs = {}, {}

        def note(site: Site, x: Tensor, y: Tensor) -> Tensor:
            inputs[site], outputs[site] = x.detach(), y if y.requires_grad else y.requires_grad_()
            return y

        with ExitStack() as hooks:
            for site in sites:
                hooks.enter_context(changed_product(self._model.projection(*site), partial(note, site)))
            losses = -self._forward().gather(1, self.targets[:, None])[:, 0]
        total = torch.stack([each.mean() for each in losses.split(self.lengths)]).sum()
        factors = {}
        for site, gradient in zip(outputs, torch.autograd.grad(total, list(outputs.values())), strict=True):
            rows = (delta := gradient.flatten(0, -2).float()).any(dim=1)
            factors[site] = Factors(inputs[site].flatten(0, -2)[rows].float(), delta[rows], self._owners[rows])
        return factors

    def _forward(self) -> Tensor:
        hidden = self._input
        for layer in range(self._first, self._model.info.layers):
            hidden, _ = self._run.block(layer, hidden)
        return unembedding.log_distribution(self._model, hidden[0, self._read])
