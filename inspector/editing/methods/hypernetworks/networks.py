"""The networks of the trained editors. Each turns an edit's gradient into a change of weights, both as two factors.

Their attributes' names are those of the tensors in a trained editor's file.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from inspector.editing.interventions import Site
from inspector.editing.methods.hypernetworks.top_layers import Factors, FactorsBySite

type Shapes = Mapping[Site, tuple[int, int]]  # each [out, in]


class Plain(nn.Module):
    """ΔW = −α∇W: the gradient step that the others learn to improve on. α is learnt for each matrix."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.sites = list(shapes)
        self.log_steps = nn.Parameter(torch.zeros(len(shapes)))  # [site]: log α

    def transformed(self, gradients: FactorsBySite, texts: Sequence[Tensor]) -> FactorsBySite:
        return gradients

    def observe(self, batches: Sequence[FactorsBySite]) -> None:
        """Take note of the size of some gradients, before training."""

    def forward(self, gradients: FactorsBySite, texts: Sequence[Tensor]) -> FactorsBySite:
        """`texts` are each edit in words, as [token, embedding]."""
        directions = self.transformed(gradients, texts)
        alpha = dict(zip(self.sites, self.log_steps.exp(), strict=True))
        return {site: factors._replace(outputs=-alpha[site] * factors.outputs) for site, factors in directions.items()}


class _Residual(nn.Module):
    """z + σ(s ⊙ (UVz + b) + o), which starts as the identity. Only s and o differ between layers."""

    def __init__(self, width: int, rank: int, layers: int, is_last: bool) -> None:
        super().__init__()
        self.v = nn.Linear(width, rank, bias=False)
        self.u = nn.Linear(rank, width)
        nn.init.xavier_uniform_(self.v.weight)
        nn.init.zeros_(self.u.weight)
        nn.init.zeros_(self.u.bias)
        self.scale = nn.Parameter(torch.ones(layers, width))
        self.offset = nn.Parameter(torch.zeros(layers, width))
        self.is_last = is_last  # and so has no σ

    def forward(self, z: Tensor, layers: Tensor) -> Tensor:
        """`z` is [row, width], and `layers` [row]."""
        change: Tensor = self.scale.index_select(0, layers) * self.u(self.v(z)) + self.offset.index_select(0, layers)
        if not self.is_last:
            change = change.clamp(min=0)  # unlike relu, it has a gradient at zero
        return z + change


def _joined(factors: Factors) -> Tensor:
    """z = (u, δ), as [row, in + out]."""
    return torch.cat([factors.inputs, factors.outputs], dim=1)


class _Transform(nn.Module):
    """MEND's g, for all matrices of one shape: z is standardised, and goes through two residual blocks."""

    mean: Tensor  # [site, in + out]
    deviation: Tensor

    def __init__(self, sites: Sequence[Site], shape: tuple[int, int], rank: int) -> None:
        super().__init__()
        self.sites = sites
        width = sum(shape)
        self.blocks = nn.ModuleList(
            _Residual(width, min(rank, width), len(sites), is_last) for is_last in (False, True)
        )
        self.register_buffer("mean", torch.zeros(len(sites), width))
        self.register_buffer("deviation", torch.ones(len(sites), width))

    def observe(self, batches: Sequence[FactorsBySite]) -> None:
        for index, site in enumerate(self.sites):
            z = torch.cat([_joined(gradients[site]) for gradients in batches])
            self.mean[index] = z.mean(dim=0)
            self.deviation[index] = z.std(dim=0, correction=0) + 1e-7

    def forward(self, gradients: FactorsBySite) -> dict[Site, Factors]:
        own = [gradients[site] for site in self.sites]
        layers = torch.cat([torch.full_like(factors.owners, index) for index, factors in enumerate(own)])  # [row]
        z = torch.cat(list(map(_joined, own)))  # [row, in + out]
        z = (z - self.mean[layers]) / self.deviation[layers]
        for block in self.blocks:
            z = block(z, layers)
        by_site = z.split([len(factors.owners) for factors in own])
        in_width = own[0].inputs.shape[1]
        return {
            site: Factors(rows[:, :in_width], rows[:, in_width:], factors.owners)
            for site, rows, factors in zip(self.sites, by_site, own, strict=True)
        }


class Mend(Plain):
    """Mitchell et al. 2022: ∇W = Σ δuᵀ becomes Σ δ̃ũᵀ, with (ũ, δ̃) = g(u, δ) for each token."""

    def __init__(self, shapes: Shapes, rank: int) -> None:
        super().__init__(shapes)
        by_shape = {shape: [site for site in shapes if shapes[site] == shape] for shape in shapes.values()}
        self.transforms = nn.ModuleList(_Transform(sites, shape, rank) for shape, sites in by_shape.items())

    def observe(self, batches: Sequence[FactorsBySite]) -> None:
        for transform in self.transforms:
            assert isinstance(transform, _Transform)
            transform.observe(batches)

    def transformed(self, gradients: FactorsBySite, texts: Sequence[Tensor]) -> FactorsBySite:
        return {site: factors for transform in self.transforms for site, factors in transform(gradients).items()}


class KnowledgeEditor(Plain):
    """De Cao et al. 2021: an LSTM reads the edit, and ΔW = σ(η) · (softmax(α)γᵀ ⊙ ∇W + softmax(β)δᵀ).

    Here softmax is scaled to a mean of 1 and γ starts at 1, so that training starts from a plain gradient step.
    """

    HIDDEN = 128
    CONDITION = 1024

    def __init__(self, shapes: Shapes, embedding: int) -> None:
        super().__init__(shapes)
        self.reader = nn.LSTM(embedding, self.HIDDEN, bidirectional=True)
        self.condition = nn.Sequential(nn.Linear(2 * self.HIDDEN, self.CONDITION), nn.Tanh())
        self.heads = nn.ModuleList(self._head(2 * sum(shape) + 1) for shape in shapes.values())
        # [site, 2]: typical entries of the gradient's two factors, as units for the shift.
        self.register_buffer("sizes", torch.ones(len(shapes), 2))

    def _head(self, outputs: int) -> nn.Module:
        last = nn.Linear(self.HIDDEN, outputs)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        return nn.Sequential(nn.Linear(self.CONDITION, self.HIDDEN), nn.Tanh(), last)

    def observe(self, batches: Sequence[FactorsBySite]) -> None:
        for sizes, site in zip(self.get_buffer("sizes"), self.sites, strict=True):
            sizes[0] = torch.cat([gradients[site].inputs for gradients in batches]).std()
            sizes[1] = torch.cat([gradients[site].outputs for gradients in batches]).std()

    def transformed(self, gradients: FactorsBySite, texts: Sequence[Tensor]) -> FactorsBySite:
        _, (ends, _) = self.reader(pack_sequence(list(texts), enforce_sorted=False))  # [direction, edit, hidden]
        condition = self.condition(torch.cat(list(ends), dim=1))  # [edit, condition]
        return {
            site: _gated_and_shifted(gradients[site], head(condition), sizes)
            for site, head, sizes in zip(self.sites, self.heads, self.get_buffer("sizes"), strict=True)
        }


def _gated_and_shifted(gradient: Factors, predicted: Tensor, sizes: Tensor) -> Factors:
    """KE's formula for one matrix. `predicted` holds α and β, [edit, in], γ and δ, [edit, out], and η, [edit, 1]."""
    in_width = gradient.inputs.shape[1]
    out_width = gradient.outputs.shape[1]
    alpha, beta, gamma, delta, eta = predicted.split([in_width, in_width, out_width, out_width, 1], dim=1)
    input_size, output_size = sizes
    # A product of two vectors scales each factor, and the shift is one more row for each edit: the rank stays low.
    gated_inputs = gradient.inputs * (in_width * alpha.softmax(dim=1)).index_select(0, gradient.owners)
    shift_inputs = input_size * in_width * beta.softmax(dim=1)
    gated_outputs = gradient.outputs * (1 + gamma).index_select(0, gradient.owners)
    shift_outputs = output_size * delta / in_width**0.5
    inputs = torch.cat([gated_inputs, shift_inputs])
    outputs = torch.cat([gated_outputs, shift_outputs])
    owners = torch.cat([gradient.owners, torch.arange(len(predicted), device=predicted.device)])
    return Factors(inputs, eta.sigmoid().index_select(0, owners) * outputs, owners)
