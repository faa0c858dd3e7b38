"""Building, loading and applying a trained editor's network."""

from collections.abc import Sequence
from typing import NamedTuple

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from inspector.editing.interventions import MatrixUpdate, Site
from inspector.editing.methods.hypernetworks.networks import KnowledgeEditor, Mend, Plain, Shapes
from inspector.editing.methods.hypernetworks.recipes import LAYERS, Recipe, damaged, editor_path, trained
from inspector.editing.methods.hypernetworks.top_layers import EditBatch, FactorsBySite, LayerInputs
from inspector.facts.ask import replaced_answer
from inspector.facts.fact import TokenizedFact
from inspector.models.likelihood import Completion
from inspector.models.model import LanguageModel, per_model
from inspector.models.runtime.kernels import as_matrix


class EditInput(NamedTuple):
    """A fact as these editors take it."""

    completion: Completion  # whose loss gives the gradient
    words: Sequence[int]  # that KE reads: "old >> new || prompt"


def edit_input(model: LanguageModel, tokenized: TokenizedFact) -> EditInput:
    old = replaced_answer(model, tokenized).text.strip()
    text = f"{old} >> {tokenized.target.text.strip()} || {tokenized.prompt.text}".strip()
    return EditInput(Completion(tokenized.prompt.ids, tokenized.target.ids), model.tokenizer.encode(text))


def first_layer(model: LanguageModel) -> int:
    return max(model.info.layers - LAYERS, 0)


def shapes_for(model: LanguageModel, recipe: Recipe) -> Shapes:
    """Of the matrices that are edited."""
    parts = len(model.mlp_projections(0)) if recipe.whole_mlp else 1
    shapes = {}
    for layer in range(first_layer(model), model.info.layers):
        for part in range(parts):
            projection = model.projection(layer, part)
            out_width, in_width = as_matrix(projection, projection.get_parameter("weight")).shape
            shapes[Site(layer, part)] = out_width, in_width
    return shapes


def untrained(model: LanguageModel, method: str, recipe: Recipe) -> Plain:
    """Always with the same random weights."""
    shapes = shapes_for(model, recipe)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if method == "mend":
            return Mend(shapes, recipe.rank).to(model.device)
        return KnowledgeEditor(shapes, model.embedding.embedding_dim).to(model.device)


class _Loaded(NamedTuple):
    modified: int | None  # its file's time
    network: Plain


@per_model
def _in_memory(model: LanguageModel) -> dict[str, _Loaded]:
    return {}


def loaded(model: LanguageModel, method: str) -> Plain:
    """Kept in memory until its file changes."""
    path = editor_path(model.info.identity, method)
    modified = path.stat().st_mtime_ns if path.exists() else None
    known = _in_memory(model)
    if modified is None or method not in known or known[method].modified != modified:
        network = untrained(model, method, trained(model.info.identity, method).recipe)
        try:
            network.load_state_dict(safetensors.torch.load_file(path))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise damaged(path, method) from error
        known[method] = _Loaded(modified, network.requires_grad_(False))
    return known[method].network


def inputs_for(
    lower: LayerInputs, sites: Sequence[Site], edits: Sequence[EditInput]
) -> tuple[FactorsBySite, list[Tensor]]:
    """What a network is given: each edit's gradient under the live weights, and its words as [token, embedding]."""
    model = lower.model
    gradients = EditBatch(lower, [edit.completion for edit in edits], range(len(edits))).gradients(sites)
    return gradients, [model.embedding.weight[model.tensor(edit.words)].float() for edit in edits]


def updates_by(network: Plain, model: LanguageModel, tokenized: TokenizedFact) -> list[MatrixUpdate]:
    lower = LayerInputs(model, first_layer(model))
    changes = network(*inputs_for(lower, network.sites, [edit_input(model, tokenized)]))
    updates = []
    for site, change in sorted(changes.items()):
        left = change.outputs.T.contiguous().cpu().numpy()  # [out, rank]
        right = change.inputs.contiguous().cpu().numpy()  # [rank, in]
        updates.append(MatrixUpdate(site.layer, left, right, site.part))
    return updates
