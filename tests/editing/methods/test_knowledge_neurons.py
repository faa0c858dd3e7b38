from functools import partial

import pytest
import torch

from inspector import InspectorError
from inspector.editing.methods import knowledge_neurons
from inspector.facts.fact import tokenize_fact
from inspector.jobs import finish
from inspector.models.hooks import input_of
from tests import tiny
from tests.support.editing import twin_of


@pytest.mark.parametrize("family", [*tiny.FAMILIES, "opt post-norm", "gemma2"])
def test_attributions_are_integrated_gradients(family):
    lm = tiny.inspector(family)
    prompt = lm.model.tokenizer.prompt(tiny.PROMPT)
    found = finish(knowledge_neurons.attributions(lm.model, prompt, 7, steps=20))
    for layer in 0, 3:
        twin, module = twin_of(lm, lm.model.mlp_out(layer), family)
        total = 0
        for step in range(1, 21):
            scales = torch.full((found.shape[1],), step / 20, requires_grad=True)

            def scale(_, inputs, scales=scales):
                rows = inputs[0].flatten(0, -2)
                return torch.cat([rows[:-1], rows[-1:] * scales]).view(inputs[0].shape)

            with module.register_forward_pre_hook(scale):
                twin(torch.tensor([prompt.ids])).logits[0, -1].softmax(-1)[7].backward()
            total = total + scales.grad / 20
        assert torch.allclose(found[layer], total, atol=1e-3 * total.abs().max())


def test_kn_turns_exactly_the_neurons_that_it_found(lm, run):
    before, old = tiny.weights(lm.model), lm.predict(tiny.PROMPT)[0].answer.ids[0]
    scores = finish(knowledge_neurons.attributions(lm.model, lm.model.tokenizer.prompt(tiny.PROMPT), old, steps=20))
    result = lm.edit(tiny.PROMPT, "golf", method="kn", keep_harmful=True)
    found = {(neuron.layer, neuron.index) for neuron in result.optimisation.neurons}
    assert found == set(map(tuple, (scores >= 0.2 * scores.max()).nonzero().tolist()))
    embeddings, new = before["lm_head.weight"], tokenize_fact(lm.model.tokenizer, result.fact).target.ids[0]
    for layer in range(4):
        moved = lm.model.mlp_out(layer).weight - before[f"transformer.h.{layer}.mlp.c_proj.weight"]
        twin, module = twin_of(lm, lm.model.mlp_out(layer), "gpt2")
        signs = input_of(module, partial(twin, torch.tensor([lm.model.tokenizer.encode(tiny.PROMPT)])))[0, -1].sign()
        chosen = torch.tensor([(layer, at) in found for at in range(len(moved))])
        expected = torch.outer(signs * chosen, 0.5 * (embeddings[new] - embeddings[old]))
        assert torch.allclose(moved, expected, atol=1e-6)
    output = run("edit", tiny.PROMPT, "--target", "golf", "--method", "KN", "--keep-harmful", "--no-card", "--json")
    assert {(neuron["layer"], neuron["index"]) for neuron in output["neurons"]} == found
    with pytest.raises(InspectorError, match="own layers"):
        lm.edit(tiny.PROMPT, "golf", method="kn", layer=1)


@pytest.mark.real
def test_kn_moves_gpt2_from_the_old_answer_towards_the_new(real):
    lm, prompt = real(), "For years, Steve Jobs was the head of"
    old = lm.predict(prompt)[0]
    result = lm.edit(prompt, "Microsoft", method="kn")
    assert result.p_target_after > 1.5 * result.p_target_before
    assert next((new.probability for new in lm.predict(prompt) if new.answer == old.answer), 0) < old.probability
