"""Reading keys, the inputs of an MLP's output projection, at the ends of token sequences."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from inspector.jobs import Steps
from inspector.models.hooks import changed_output
from inspector.models.model import LanguageModel
from inspector.models.packed.forward import PackedPass, embed
from inspector.models.packed.prefix_tree import pack, padded, prefix_tree
from inspector.models.runtime import hardware

type Row = Sequence[int]


def _read(model: LanguageModel, rows: Sequence[Row], module: nn.Module, last_layer: int) -> tuple[Tensor, Tensor]:
    tree = prefix_tree(padded(rows))
    run = PackedPass(model, pack(tree))
    ends = model.tensor(tree.node.max(axis=1))  # [row]: the node of its last token
    keys = []

    def note(inputs: Tensor, values: Tensor) -> Tensor:
        keys.append(inputs.flatten(0, -2)[ends])
        return values

    hidden = embed(model, tree.value[run.packing.nodes], run.packing.positions)[None]
    with changed_output(module, note):
        for layer in range(last_layer + 1):
            hidden, _ = run.block(layer, hidden)
    return keys[0].float(), hidden[0, ends].float()


def read_ends(
    model: LanguageModel, rows: Sequence[Row], layer: int, last_layer: int | None = None
) -> Steps[tuple[Tensor, Tensor]]:
    """At each row's last token, the key in `layer` and the hidden state after `last_layer`: [row, in], [row, out]."""
    return _read_all(model, rows, model.mlp_out(layer), layer if last_layer is None else last_layer)


def read_mlp_inputs(model: LanguageModel, rows: Sequence[Row], layer: int) -> Steps[Tensor]:
    """At each row's last token: [row, width]."""
    inputs, _ = yield from _read_all(model, rows, model.projection(layer, 1), layer)
    return inputs


def _read_all(
    model: LanguageModel, rows: Sequence[Row], module: nn.Module, last_layer: int
) -> Steps[tuple[Tensor, Tensor]]:
    fitting = max(hardware.chunk_tokens(model.device, model.info.width) // max(map(len, rows)), 1)
    batch = 2 * fitting  # most rows are shorter than the longest, and share their beginnings
    parts = []
    for start in range(0, len(rows), batch):
        parts.append(_read(model, rows[start : start + batch], module, last_layer))
        yield min((start + batch) / len(rows), 1)
    keys, states = map(torch.cat, zip(*parts, strict=True))
    return keys, states


def whitened(factor: Tensor, keys: Tensor) -> Tensor:
    """L⁻¹k for each of [key, width], where C = L Lᵀ: in these coordinates C is the identity."""
    columns: Tensor = torch.linalg.solve_triangular(factor, keys.T, upper=False)
    return columns.T


def unwhitened(factor: Tensor, directions: Tensor) -> Tensor:
    """L⁻ᵀz for each of [direction, width], so that a whitened key k becomes C⁻¹k."""
    columns: Tensor = torch.linalg.solve_triangular(factor.T, directions.T, upper=True)
    return columns.T
