"""The networks of the trained editors. Each turns an edit's gradient into a change of weights, both as two factors."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from inspector.editing.interventions import Site
from inspector.editing.methods.hypernetworks.top_layers import Changes, Factors

Shapes = Mapping[Site, tuple[int, int]]  # each [out, in]


class Plain(nn.Module):
    """W − α∇W: the gradient step that the others learn to improve on. α is learnt for each matrix."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.sites = list(shapes)
        self.log_steps = nn.Parameter(torch.zeros(len(shapes)))

    def transformed(self, gradients: Changes, texts: Sequence[Tensor]) -> Changes:
        return gradients

    def observe(self, gradients: Sequence[Changes]) -> None:
        """Take note of some gradients, before training."""

    def forward(self, gradients: Changes, texts: Sequence[Tensor]) -> Changes:
        """`texts` are each edit in words, as [token, embedding]."""
        changes, steps = self.transformed(gradients, texts), dict(zip(self.sites, self.log_steps.exp(), strict=True))
        return {site: each._replace(outputs=-steps[site] * each.outputs) for site, each in changes.items()}


class _Residual(nn.Module):
    """z + σ(s ⊙ (UVz + b) + o), which starts as the identity. Only s and o differ between layers."""

    def __init__(self, width: int, rank: int, layers: int, is_last: bool) -> None:
        super().__init__()
        self.v, self.u = nn.Linear(width, rank, bias=False), nn.Linear(rank, width)
        nn.init.xavier_uniform_(self.v.weight)
        nn.init.zeros_(self.u.weight)
        nn.init.zeros_(self.u.bias)
        self.scale, self.offset = nn.Parameter(torch.ones(layers, width)), nn.Parameter(torch.zeros(layers, width))
        self.is_last = is_last

    def forward(self, z: Tensor, layers: Tensor) -> Tensor:
        change: Tensor = self.scale.index_select(0, layers) * self.u(self.v(z)) + self.offset.index_select(0, layers)
        return z + (change if self.is_last else change.clamp(min=0))  # unlike relu, it has a gradient at zero


class _Transform(nn.Module):
    """MEND's g, for all matrices of one shape."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, sites: Sequence[Site], shape: tuple[int, int], rank: int) -> None:
        super().__init__()
        self.sites, width = sites, sum(shape)
        self.blocks = nn.ModuleList(
            _Residual(width, min(rank, width), len(sites), is_last) for is_last in (False, True)
        )
        self.register_buffer("mean", torch.zeros(len(sites), width))
        self.register_buffer("deviation", torch.ones(len(sites), width))

    def observe(self, gradients: Sequence[Changes]) -> None:
        for at, site in enumerate(self.sites):
            rows = torch.cat([torch.cat(each[site][:2], dim=1) for each in gradients])
            self.mean[at], self.deviation[at] = rows.mean(dim=0), rows.std(dim=0, correction=0) + 1e-7

    def forward(self, gradients: Changes) -> dict[Site, Factors]:
        own = [gradients[site] for site in self.sites]
        layers = torch.cat([torch.full_like(each.owners, at) for at, each in enumerate(own)])
        z = (torch.cat([torch.cat(each[:2], dim=1) for each in own]) - self.mean[layers]) / self.deviation[layers]
        for block in self.blocks:
            z = block(z, layers)
        parts, width = z.split([len(each.owners) for each in own]), own[0].inputs.shape[1]
        return {
            site: Factors(part[:, :width], part[:, width:], each.owners)
            for site, part, each in zip(self.sites, parts, own, strict=True)
        }


class Mend(Plain):
    """Mitchell et al. 2022: ∇W = Σ δuᵀ becomes Σ δ̃ũᵀ, with (ũ, δ̃) = g(u, δ) for each token."""

    def __init__(self, shapes: Shapes, rank: int) -> None:
        super().__init__(shapes)
        alike = {shape: [site for site in shapes if shapes[site] == shape] for shape in shapes.values()}
        self.transforms = nn.ModuleList(_Transform(sites, shape, rank) for shape, sites in alike.items())

    def observe(self, gradients: Sequence[Changes]) -> None:
        for transform in self.transforms:
            assert isinstance(transform, _Transform)
            transform.observe(gradients)

    def transformed(self, gradients: Changes, texts: Sequence[Tensor]) -> Changes:
        return {site: each for transform in self.transforms for site, each in transform(gradients).items()}


class KnowledgeEditor(Plain):
    """De Cao et al. 2021: an LSTM reads the edit, and ΔW = σ(η) · (softmax(α)γᵀ ⊙ ∇W + softmax(β)δᵀ).

    Here softmax is scaled to a mean of 1 and γ starts at 1, so that training starts from a plain gradient step.
    """

    HIDDEN, CONDITION = 128, 1024

    def __init__(self, shapes: Shapes, embedding: int) -> None:
        super().__init__(shapes)
        self.reader = nn.LSTM(embedding, self.HIDDEN, bidirectional=True)
        self.condition = nn.Sequential(nn.Linear(2 * self.HIDDEN, self.CONDITION), nn.Tanh())
        self.heads = nn.ModuleList(self._head(2 * sum(shape) + 1) for shape in shapes.values())
        self.register_buffer("sizes", torch.ones(len(shapes), 2))  # typical entries of u and δ, as units for the shift

    def _head(self, outputs: int) -> nn.Module:
        last = nn.Linear(self.HIDDEN, outputs)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        return nn.Sequential(nn.Linear(self.CONDITION, self.HIDDEN), nn.Tanh(), last)

    def observe(self, gradients: Sequence[Changes]) -> None:
        for sizes, site in zip(self.get_buffer("sizes"), self.sites, strict=True):
            sizes.copy_(torch.stack([torch.cat([each[site][side] for each in gradients]).std() for side in (0, 1)]))

    def transformed(self, gradients: Changes, texts: Sequence[Tensor]) -> Changes:
        _, (ends, _) = self.reader(pack_sequence(list(texts), enforce_sorted=False))
        condition, changes = self.condition(torch.cat(list(ends), dim=1)), {}
        edits = torch.arange(len(texts), device=condition.device)
        for site, head, sizes in zip(self.sites, self.heads, self.get_buffer("sizes"), strict=True):
            u, gradient, owners = gradients[site]
            wide, high = u.shape[1], gradient.shape[1]
            alpha, beta, gamma, delta, eta = head(condition).split([wide, wide, high, high, 1], dim=1)
            # A product of two vectors scales each factor, and the shift is one more row: the rank stays low.
            inputs = torch.cat(
                [u * (wide * alpha.softmax(dim=1)).index_select(0, owners), sizes[0] * wide * beta.softmax(dim=1)]
            )
            outputs = torch.cat([gradient * (1 + gamma).index_select(0, owners), sizes[1] * delta / wide**0.5])
            owners = torch.cat([owners, edits])
            changes[site] = Factors(inputs, eta.sigmoid().index_select(0, owners) * outputs, owners)
        return changes
