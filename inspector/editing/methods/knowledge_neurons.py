"""Knowledge Neurons (Dai et al. 2022): find the neurons behind an answer, and turn their outputs to another."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor

from inspector.editing.results import Neuron, Update
from inspector.jobs import Steps
from inspector.models import unembedding
from inspector.models.hooks import changed_input
from inspector.models.model import LanguageModel
from inspector.models.packed.forward import PackedPass, embed
from inspector.models.packed.prefix_tree import pack, padded, prefix_tree
from inspector.text.prompts import Prompt

STEPS, THRESHOLD = 20, 0.2
SHIFT = 0.5  # λ₁ and λ₂. The 2 of the implementation that the ROME paper compares with wrecks gpt2


def attributions(model: LanguageModel, prompt: Prompt, token: int) -> Steps[Tensor]:
    """Integrated gradients of a token's probability for the neurons at the prompt's last token: [layer, neuron].

    A layer's activations w go from 0 to w together, and neuron i gets wᵢ/m · Σₖ ∂P(k/m · w)/∂wᵢ.
    """
    tree, layers = prefix_tree(padded([prompt.ids])), range(model.info.layers)
    whole, last = PackedPass(model, pack(tree)), PackedPass(model, pack(tree, np.array([len(tree) - 1])), STEPS)
    hidden, inputs, recorded = embed(model, tree.value[whole.packing.nodes], whole.packing.positions)[None], [], []
    for layer in layers:
        inputs.append(hidden[:, [len(tree) - 1]].repeat(STEPS, 1, 1))
        hidden, (keys, values) = whole.block(layer, hidden)
        recorded.append((keys.expand(STEPS, -1, -1, -1), values.expand(STEPS, -1, -1, -1)))

    @torch.enable_grad()
    def attribute(layer: int) -> Tensor:
        scaled = []

        def scale(activations: Tensor) -> Tensor:
            shares = torch.arange(1, STEPS + 1, device=model.device) / STEPS
            scaled.append((activations.reshape(STEPS, -1).float() * shares[:, None]).requires_grad_())
            return scaled[0].to(activations.dtype).view(activations.shape)

        hidden = inputs[layer]
        with changed_input(model.mlp_out(layer), scale):
            for above in layers[layer:]:
                hidden, _ = last.block(above, hidden, recorded[above])
        (gradients,) = torch.autograd.grad(
            unembedding.log_distribution(model, hidden[:, 0])[:, token].exp().sum(), scaled
        )
        return scaled[0][-1].detach() * gradients.mean(dim=0)

    found = []
    for layer in layers:
        found.append(attribute(layer))
        yield 1 - (1 - len(found) / len(layers)) ** 2
    return torch.stack(found)


def knowledge_neurons(scores: Tensor) -> tuple[Neuron, ...]:
    """Those above a share of the top score, strongest first."""
    chosen = (scores >= THRESHOLD * scores.max()) & (scores > 0)
    neurons = (
        Neuron(layer, index, score)
        for (layer, index), score in zip(chosen.nonzero().tolist(), scores[chosen].tolist(), strict=True)
    )
    return tuple(sorted(neurons, key=lambda neuron: -neuron.attribution))


def redirected(model: LanguageModel, prompt: Prompt, neurons: tuple[Neuron, ...], old: int, new: int) -> list[Update]:
    """Each neuron's output loses λ times the old token's embedding, and gains λ times the new one's.

    A neuron that speaks by being negative, as in a gated MLP, is turned the other way.
    """
    embeddings, updates = unembedding.directions(model, [old, new]), []
    shift = (SHIFT * (embeddings[1] - embeddings[0]))[:, None].cpu().numpy()

    def turn(layer: int, activations: Tensor) -> Tensor:
        signs = activations.flatten(0, -2)[-1:].sign().float().cpu().numpy()
        chosen = np.isin(range(signs.size), [neuron.index for neuron in neurons if neuron.layer == layer])
        updates.append(Update(layer, shift, signs * chosen))
        return activations

    with ExitStack() as hooks:
        for layer in {neuron.layer for neuron in neurons}:
            hooks.enter_context(changed_input(model.mlp_out(layer), partial(turn, layer)))
        model.network.base_model(model.tensor([prompt.ids]), use_cache=False)
    return updates
