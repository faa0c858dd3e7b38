"""Knowledge Neurons (Dai et al. 2022): find the neurons behind an answer, and turn their outputs to another."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from inspector.editing.edited_model import EditedModel
from inspector.editing.interventions import MatrixUpdate
from inspector.editing.methods.editor import Editor, setting
from inspector.editing.results import Neuron, Optimisation, Written
from inspector.errors import InspectorError
from inspector.facts.ask import replaced_answer
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Job, Steps
from inspector.models import unembedding
from inspector.models.hooks import changed_input
from inspector.models.model import LanguageModel
from inspector.models.packed.forward import PackedPass, embed
from inspector.models.packed.prefix_tree import pack, padded, prefix_tree
from inspector.text.prompts import Prompt


@dataclass(frozen=True, kw_only=True)
class KnowledgeNeurons(Editor):
    name = "kn"
    title = "KN"
    about = "Knowledge Neurons: turns the outputs of the few neurons behind the old answer"

    integration_steps: int = setting(20, "number of integration steps", 1, 1000)
    threshold: float = setting(0.2, "share of the top attribution that a neuron needs", 0, 1)
    # λ₁ and λ₂. The 2 of the implementation that the ROME paper compares with wrecks gpt2.
    strength: float = setting(0.5, "strength λ")

    def write(self, base: EditedModel, fact: TokenizedFact) -> Job[Written]:
        model = base.model
        new = fact.target.ids[0]
        with base.live():
            old = replaced_answer(model, fact).ids[0]
        if old == new:
            raise InspectorError(
                "KN changes only an answer's first token, and here the old and the new one are the same."
            )
        attributing = attributions(model, fact.prompt, old, self.integration_steps)
        scores = yield from base.run_steps(attributing, "Finding the neurons")
        if not (found := knowledge_neurons(scores, self.threshold)):
            raise InspectorError("No neuron raises the old answer, so KN has nothing to change.")
        with base.live():
            updates = redirected(model, fact.prompt, found, old, new, self.strength)
        return Written(updates, Optimisation(neurons=found))


def attributions(model: LanguageModel, prompt: Prompt, token: int, steps: int) -> Steps[Tensor]:
    """Integrated gradients of a token's probability for the neurons at the prompt's last token: [layer, neuron].

    A layer's activations w go from 0 to w together, and neuron i gets wᵢ/m · Σₖ ∂P(k/m · w)/∂wᵢ.
    """
    tree = prefix_tree(padded([prompt.ids]))
    layers = range(model.info.layers)
    whole = PackedPass(model, pack(tree))
    last = PackedPass(model, pack(tree, np.array([len(tree) - 1])), steps)
    hidden = embed(model, tree.value[whole.packing.nodes], whole.packing.positions)[None]
    inputs = []  # for each layer, the last token's, as [step, 1, width]
    recorded = []
    for layer in layers:
        inputs.append(hidden[:, [len(tree) - 1]].repeat(steps, 1, 1))
        hidden, (keys, values) = whole.block(layer, hidden)
        recorded.append((keys.expand(steps, -1, -1, -1), values.expand(steps, -1, -1, -1)))

    @torch.enable_grad()
    def attribute(layer: int) -> Tensor:
        scaled = []

        def scale(activations: Tensor) -> Tensor:
            shares = torch.arange(1, steps + 1, device=model.device) / steps  # k/m
            scaled.append((activations.reshape(steps, -1).float() * shares[:, None]).requires_grad_())
            return scaled[0].to(activations.dtype).view(activations.shape)

        hidden = inputs[layer]
        with changed_input(model.mlp_out(layer), scale):
            for above in layers[layer:]:
                hidden, _ = last.block(above, hidden, recorded[above])
        probabilities = unembedding.log_distribution(model, hidden[:, 0])[:, token].exp()  # [step]: P(k/m · w)
        (gradients,) = torch.autograd.grad(probabilities.sum(), scaled)  # [step, neuron]
        w = scaled[0][-1].detach()
        return w * gradients.mean(dim=0)

    found = []
    for layer in layers:
        found.append(attribute(layer))
        yield 1 - (1 - len(found) / len(layers)) ** 2  # a higher layer has fewer above it to run
    return torch.stack(found)


def knowledge_neurons(scores: Tensor, threshold: float) -> tuple[Neuron, ...]:
    """Those above a share of the top score, strongest first."""
    chosen = (scores >= threshold * scores.max()) & (scores > 0)
    neurons = (
        Neuron(layer, index, score)
        for (layer, index), score in zip(chosen.nonzero().tolist(), scores[chosen].tolist(), strict=True)
    )
    return tuple(sorted(neurons, key=lambda neuron: -neuron.attribution))


def redirected(
    model: LanguageModel, prompt: Prompt, neurons: tuple[Neuron, ...], old: int, new: int, strength: float
) -> list[MatrixUpdate]:
    """Each neuron's output loses λ times the old token's embedding, and gains λ times the new one's.

    A neuron that speaks by being negative, as in a gated MLP, is turned the other way.
    """
    old_embedding, new_embedding = unembedding.directions(model, [old, new])
    shift = (strength * (new_embedding - old_embedding))[:, None].cpu().numpy()  # [out, 1]
    updates = []

    def turn(layer: int, activations: Tensor) -> Tensor:
        signs = activations.flatten(0, -2)[-1:].sign().float().cpu().numpy()  # [1, neuron], at the last token
        chosen = np.isin(range(signs.size), [neuron.index for neuron in neurons if neuron.layer == layer])
        updates.append(MatrixUpdate(layer, shift, signs * chosen))
        return activations

    with ExitStack() as hooks:
        for layer in {neuron.layer for neuron in neurons}:
            hooks.enter_context(changed_input(model.mlp_out(layer), partial(turn, layer)))
        model.network.base_model(model.tensor([prompt.ids]), use_cache=False)
    return updates
