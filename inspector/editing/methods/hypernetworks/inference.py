"""Building, loading and applying a trained editor."""

from collections.abc import Sequence
from typing import NamedTuple

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from inspector.editing.interventions import MatrixUpdate, Site
from inspector.editing.methods.hypernetworks.networks import KnowledgeEditor, Mend, Plain, Shapes
from inspector.editing.methods.hypernetworks.recipes import LAYERS, Recipe, editor_path, trained
from inspector.editing.methods.hypernetworks.top_layers import Batch, Changes, States
from inspector.errors import InspectorError
from inspector.facts.ask import replaced_answer
from inspector.facts.fact import TokenizedFact
from inspector.models.likelihood import Completion
from inspector.models.model import LanguageModel, per_model
from inspector.models.runtime.kernels import as_matrix


class Wanted(NamedTuple):
    """An edit as these editors take it."""

    request: Completion
    words: Sequence[int]  # that KE reads


def wanted(model: LanguageModel, tokenized: TokenizedFact) -> Wanted:
    old = replaced_answer(model, tokenized).text.strip()
    text = f"{old} >> {tokenized.target.text.strip()} || {tokenized.prompt.text}".strip()
    return Wanted(Completion(tokenized.prompt.ids, tokenized.target.ids), model.tokenizer.encode(text))


def first_layer(model: LanguageModel) -> int:
    return max(model.info.layers - LAYERS, 0)


def shapes_for(model: LanguageModel, recipe: Recipe) -> Shapes:
    parts = range(len(model.mlp_projections(0)) if recipe.whole_mlp else 1)
    sites = [Site(layer, part) for layer in range(first_layer(model), model.info.layers) for part in parts]
    matrices = (as_matrix(each, each.get_parameter("weight")) for each in (model.projection(*site) for site in sites))
    return {site: (len(matrix), matrix.shape[1]) for site, matrix in zip(sites, matrices, strict=True)}


def untrained(model: LanguageModel, method: str, recipe: Recipe) -> Plain:
    shapes = shapes_for(model, recipe)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        editor = (
            Mend(shapes, recipe.rank) if method == "mend" else KnowledgeEditor(shapes, model.embedding.embedding_dim)
        )
    return editor.to(model.device)


@per_model
def _in_memory(model: LanguageModel) -> dict[str, tuple[int | None, Plain]]:
    """By method: its file's time, and the network."""
    return {}


def loaded(model: LanguageModel, method: str) -> Plain:
    """Kept in memory until its file changes."""
    path = editor_path(model.info.identity, method)
    stamp = path.stat().st_mtime_ns if path.exists() else None
    known = _in_memory(model)
    if stamp is None or method not in known or known[method][0] != stamp:
        editor = untrained(model, method, trained(model.info.identity, method).recipe)
        try:
            editor.load_state_dict(safetensors.torch.load_file(path))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise InspectorError(f"{path} is damaged. Train {method.upper()} afresh to replace it.") from error
        known[method] = stamp, editor.requires_grad_(False)
    return known[method][1]


def inputs_for(lower: States, sites: Sequence[Site], edits: Sequence[Wanted]) -> tuple[Changes, list[Tensor]]:
    """What an editor is given: each edit's gradient under the live weights, and its words."""
    model = lower.model
    gradients = Batch(lower, [each.request for each in edits], range(len(edits))).gradients(sites)
    return gradients, [model.embedding.weight[model.tensor(each.words)].float() for each in edits]


def updates_by(editor: Plain, model: LanguageModel, tokenized: TokenizedFact) -> list[MatrixUpdate]:
    changes = editor(*inputs_for(States(model, first_layer(model)), editor.sites, [wanted(model, tokenized)]))
    return [
        MatrixUpdate(
            site.layer, each.outputs.T.contiguous().cpu().numpy(), each.inputs.contiguous().cpu().numpy(), site.part
        )
        for site, each in sorted(changes.items())
    ]
